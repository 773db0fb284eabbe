"""Means that leave out NaN, and their standard errors."""

from collections.abc import Mapping

import numpy as np

from inspect_clinical.metrics.bootstrap import Floats, Indices, Statistic, cluster_sums, ratio


def nanmeans(columns: Mapping[str, Floats], indices: Indices, clusters: int) -> Statistic:
    """The mean of each column's defined values, so each has its own denominator."""
    values = np.column_stack(list(columns.values()))
    defined = ~np.isnan(values)
    totals = cluster_sums(np.where(defined, values, 0.0), indices, clusters)
    sizes = cluster_sums(defined.astype(np.float64), indices, clusters)

    def measure(counts: Floats) -> dict[str, Floats]:
        return dict(zip(columns, ratio(counts @ totals, counts @ sizes).T, strict=True))

    return measure


def standard_error(values: Floats, indices: Indices) -> float:
    """The clustered standard error of a nanmean; with one sample a cluster, the usual one."""
    defined = ~np.isnan(values)
    values, indices = values[defined], indices[defined]
    clusters = len(np.unique(indices))
    if clusters < 2:
        return float("nan")
    residuals = np.bincount(indices, weights=values - values.mean())
    return float(np.sqrt(clusters / (clusters - 1) * (residuals**2).sum()) / len(values))
