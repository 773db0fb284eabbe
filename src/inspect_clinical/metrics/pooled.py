"""Figures that are ratios of sums over samples: pooled F1 and calibration."""

from collections.abc import Callable, Mapping

import numpy as np

from inspect_clinical.metrics.bootstrap import Floats, Indices, Statistic, cluster_sums, ratio

BINS = 10
CONFIDENT = 0.8


def ratios(
    parts: Mapping[str, tuple[Floats, Floats]], indices: Indices, clusters: int
) -> Statistic:
    """For each name, the sum of its numerators over the sum of its denominators."""
    total = _summer(
        np.column_stack([x for pair in parts.values() for x in pair]), indices, clusters
    )

    def measure(counts: Floats) -> dict[str, Floats]:
        sums = total(counts)
        return dict(zip(parts, ratio(sums[::2], sums[1::2]), strict=True))

    return measure


def calibration(confidence: Floats, correct: Floats, indices: Indices, clusters: int) -> Statistic:
    """`calibration_error`, `brier` and `confident_wrong`, over the confidences that are not NaN.

    The error is the gap between confidence and accuracy in ten equal bins, weighted by their sizes.
    A bin holds its lower edge, and the last holds 1 too.
    """
    stated = ~np.isnan(confidence)
    sure = np.where(stated, confidence, 0.0).round(9)
    gap = stated * (sure - correct)
    bins = np.minimum((sure * BINS).round(9).astype(int), BINS - 1)
    columns = [
        stated,
        gap**2,
        (sure >= CONFIDENT) * (1 - correct),
        gap[:, None] * np.eye(BINS)[bins],
    ]
    total = _summer(np.column_stack(columns), indices, clusters)

    def measure(counts: Floats) -> dict[str, Floats]:
        size, squares, wrong, *gaps = total(counts)
        return {
            "calibration_error": ratio(np.abs(gaps).sum(axis=0), size),
            "brier": ratio(squares, size),
            "confident_wrong": ratio(wrong, size),
        }

    return measure


def _summer(values: Floats, indices: Indices, clusters: int) -> Callable[[Floats], Floats]:
    sums = cluster_sums(values, indices, clusters)
    return lambda counts: (counts @ sums).T
