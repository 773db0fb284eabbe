"""The one resampler: a seeded percentile bootstrap over clusters.

A replicate is a row of counts, one per cluster, so no sample is copied or scored again. Two models
on the same clusters and seed get the same rows, which is what pairs a comparison.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspect_clinical.metrics import REPLICATES, Floats, Indices, Statistic

# Cells of counts per block: small enough to stay in the processor's cache.
_BLOCK = 250_000

# Clusters per stretch of a long replicate: as many as 16 random bits can choose from.
_STRETCH = 2**16


def cluster_indices(clusters: Sequence[Any] | NDArray[Any]) -> tuple[Indices, int]:
    """Number each sample's cluster in sorted order, so that sample order changes no draw."""
    names, indices = np.unique(np.asarray(clusters), return_inverse=True)
    return indices, len(names)


def cluster_sums(values: Floats, indices: Indices, clusters: int) -> Floats:
    """Add up per-sample statistics, of shape (samples, ...), within each cluster."""
    sums = np.zeros((clusters, *values.shape[1:]))
    for column in np.ndindex(values.shape[1:]):
        # Adding in sorted order keeps even the last digit independent of sample order.
        terms = values[:, *column]
        order = np.argsort(terms)
        sums[:, *column] = np.bincount(indices[order], terms[order], clusters)
    return sums


def draw_counts(clusters: int, replicates: int = REPLICATES, seed: int = 0) -> Iterator[Floats]:
    """Yield blocks of replicates: how often each cluster is drawn, with replacement."""
    generator = np.random.default_rng(seed)
    size = _BLOCK // clusters
    if size < 2:
        yield from (_long_replicate(generator, clusters) for _ in range(replicates))
        return
    for start in range(0, replicates, size):
        rows = min(size, replicates - start)
        draws = generator.integers(0, clusters, (rows, clusters))
        draws += np.arange(rows)[:, None] * clusters
        counts = np.bincount(draws.ravel(), minlength=rows * clusters)
        yield counts.reshape(rows, clusters).astype(np.float64)


def _long_replicate(generator: np.random.Generator, clusters: int) -> Floats:
    """Share the draws among stretches, then draw within each: the same law, but in cache."""
    counts = np.zeros((1, clusters))
    stretches = np.split(counts[0], range(_STRETCH, clusters, _STRETCH))
    shares = generator.multinomial(clusters, [len(stretch) / clusters for stretch in stretches])
    for stretch, share in zip(stretches, shares, strict=True):
        if len(stretch) == _STRETCH:
            draws = generator.bit_generator.random_raw(share // 4 + 1).view(np.uint16)[:share]
        else:
            draws = generator.integers(0, len(stretch), share)
        np.add.at(stretch, draws, 1.0)
    return counts


def estimate(measure: Statistic, clusters: int) -> dict[str, float]:
    """The figures on the data as it is."""
    return {name: float(value[0]) for name, value in measure(np.ones((1, clusters))).items()}


def resample(measure: Statistic, draws: Iterable[Floats]) -> dict[str, Floats]:
    """Each figure's value in every replicate."""
    blocks = [measure(counts) for counts in draws]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def interval(replicates: Floats) -> tuple[float, float]:
    """The 2.5 and 97.5 percentiles of the replicates in which the figure is defined."""
    defined = replicates[~np.isnan(replicates)]
    if not defined.size:
        return float("nan"), float("nan")
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, with NaN for an empty denominator."""
    undefined = np.full(np.broadcast_shapes(numerator.shape, denominator.shape), np.nan)
    quotient: Floats = np.divide(numerator, denominator, out=undefined, where=denominator != 0)
    return quotient
