"""Generation, log-likelihood and the data guard."""
