"""Figures that are ratios of sums over samples: means, pooled F1, calibration and perplexity."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from inspect_clinical.metrics import Floats, Indices, Statistic
from inspect_clinical.metrics.bootstrap import cluster_sums, ratio

BINS = 10
CONFIDENT = 0.8


def ratios(
    parts: Mapping[str, tuple[Floats, Floats]], indices: Indices, clusters: int
) -> Statistic:
    """For each name, the sum of its numerators over the sum of its denominators."""
    columns = [column for pair in parts.values() for column in pair]
    totals = cluster_sums(np.column_stack(columns), indices, clusters)

    def measure(counts: Floats) -> dict[str, Floats]:
        sums = (counts @ totals).T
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
    totals = cluster_sums(np.column_stack(columns), indices, clusters)

    def measure(counts: Floats) -> dict[str, Floats]:
        size, squares, wrong, *gaps = (counts @ totals).T
        return {
            "calibration_error": ratio(np.abs(gaps).sum(axis=0), size),
            "brier": ratio(squares, size),
            "confident_wrong": ratio(wrong, size),
        }

    return measure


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


def rolling_windows(
    tokens: Sequence[int], prefix: int, length: int
) -> Iterator[tuple[list[int], int]]:
    """Yield (ids, n): score the last n ids, each given all before it. Every token is scored once.

    The model reads `ids[:-1]`, at most `length` tokens; a short last block gets extra context.
    """
    sequence = [prefix, *tokens]
    for start in range(0, len(tokens), length):
        end = min(start + length, len(tokens))
        yield sequence[max(0, end - length) : end + 1], end - start


def count_words(text: str) -> int:
    """Pieces between runs of whitespace. lm-eval counts the empty ones at either end too."""
    return len(re.split(r"\s+", text))


def perplexities(sums: Floats, indices: Indices, clusters: int) -> Statistic:
    """Corpus figures from each sample's (log-likelihood, words, bytes)."""
    totals = cluster_sums(sums, indices, clusters)

    def measure(counts: Floats) -> dict[str, Floats]:
        likelihood, words, size = (counts @ totals).T
        per_byte = ratio(-likelihood, size)
        with np.errstate(over="ignore"):
            return {
                "word_perplexity": np.exp(ratio(-likelihood, words)),
                "byte_perplexity": np.exp(per_byte),
                "bits_per_byte": per_byte / math.log(2),
            }

    return measure
