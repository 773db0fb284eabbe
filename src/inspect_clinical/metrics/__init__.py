"""Strings and arrays to numbers and intervals. Nothing here knows of Inspect.

Wherever they are arguments, `indices` holds each row's cluster and `clusters` is the number of
clusters, both from `bootstrap.cluster_indices`.
"""

REPLICATES = 10_000
"""The bootstrap's usual number of draws. It stands here so that naming it loads no NumPy."""
