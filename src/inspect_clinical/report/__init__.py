"""A comparison as a page, tables and LaTeX, and the score table as a file. It only renders."""
