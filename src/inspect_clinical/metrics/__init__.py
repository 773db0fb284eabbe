"""Strings and arrays to numbers and intervals. Nothing here knows of Inspect."""

REPLICATES = 10_000
"""The bootstrap's usual number of draws. It stands here so that naming it loads no NumPy."""
