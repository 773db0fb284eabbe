"""From logs to the score table, and from that to figures, paired tests and verdicts."""
