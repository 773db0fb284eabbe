"""Strings and arrays to numbers and intervals. Nothing here knows of Inspect."""
