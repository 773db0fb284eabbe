"""A model as the judge of a summary: what it is asked, and how its answer is checked."""
