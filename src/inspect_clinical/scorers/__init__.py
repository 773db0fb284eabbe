"""One module for each answer type, and the one route from their scores to figures.

Tasks are declared from the answer types whenever Inspect starts, so these modules import NumPy
and the readers only inside functions.
"""
