"""The linear baselines' features: six statistics of seven parts of each variable's series."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from inspect_clinical._messages import progress
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import EPS, Variable
from inspect_clinical.icu.windows import Batch, ranges
from inspect_clinical.metrics import Floats, Indices

_PERCENTS = np.array([10, 25, 50])
_PARTS = ("all", *(f"{end} {p}%" for end in ("first", "last") for p in _PERCENTS))
_STATISTICS = ("min", "max", "mean", "std", "skew", "count")
_BATCH_FEATURES = 1_000_000
# Few enough values for the temporaries to stay in the processor's cache.
_CHUNK_VALUES = 30_000


def feature_names(variables: Sequence[Variable]) -> list[str]:
    """The name of each column: 714 for the benchmark's 17 variables."""
    return [f"{v.name}: {s} of {part}" for v in variables for part in _PARTS for s in _STATISTICS]


def features(cohort: Cohort, samples: pl.DataFrame) -> NDArray[np.float32]:
    """One row of features for each row of `samples`. A variable not yet observed gives NaN."""
    matrix = np.empty((len(samples), len(feature_names(cohort.variables))), np.float32)
    for rows, values in iter_features(cohort, samples):
        matrix[rows] = values
    return matrix


def iter_features(
    cohort: Cohort, samples: pl.DataFrame
) -> Iterator[tuple[Indices, NDArray[np.float32]]]:
    """Like `features`, a few megabytes at a time: positions in `samples`, and their features."""
    size = max(1, _BATCH_FEATURES // len(feature_names(cohort.variables)))
    with progress("Computing features", len(samples)) as advance:
        for batch in cohort.batches(samples, size):
            yield batch.rows, _of_batch(batch, len(cohort.variables))
            advance(len(batch.rows))


def _of_batch(batch: Batch, width: int) -> NDArray[np.float32]:
    stay = np.repeat(np.arange(len(batch.starts) - 1), np.diff(batch.starts))
    series = stay * width + batch.readings.variable
    order = np.argsort(series, kind="stable")
    hours, values = batch.readings.hours[order], batch.readings.value[order]
    # Complex numbers sort by one part and then the other: an exact search within each series.
    keys = series[order] + 1j * hours

    wanted = (batch.stay[:, None] * width + np.arange(width)).ravel()
    stops = np.searchsorted(keys, wanted + 1j * np.repeat(batch.hours + EPS, width), "right")
    seen = stops > np.searchsorted(series[order], wanted)
    # A series that gained no reading since the hour before is worked out once.
    stop, which = np.unique(stops[seen], return_inverse=True)
    own = series[order][stop - 1]
    start = np.searchsorted(series[order], own)

    first, last = hours[start, None], hours[stop - 1, None]
    share = (last - first) * _PERCENTS / 100
    lows = np.repeat(start[:, None], len(_PARTS), axis=1)
    highs = np.repeat(stop[:, None], len(_PARTS), axis=1)
    early = np.searchsorted(keys, own[:, None] + 1j * (first + share + EPS))
    highs[:, 1:4] = np.minimum(early, stop[:, None])
    lows[:, 4:] = np.searchsorted(keys, own[:, None] + 1j * (last - share - EPS), "right")

    each = len(_PARTS) * len(_STATISTICS)
    result = np.full((len(wanted), each), np.nan, np.float32)
    result[seen] = _statistics(values, lows.ravel(), highs.ravel()).reshape(-1, each)[which]
    return result.reshape(len(batch.rows), -1)


def _statistics(values: Floats, lows: Indices, highs: Indices) -> NDArray[np.float32]:
    """The statistics of many slices, none empty.

    Running sums would be quicker, but one absurd reading would cancel away every later digit.
    """
    counts = highs - lows
    result = np.empty((len(counts), len(_STATISTICS)), np.float32)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _CHUNK_VALUES, prepend=-1))
    for begin, end in pairwise([*cuts, len(counts)]):
        count = counts[begin:end]
        starts = np.cumsum(count) - count
        taken = values[ranges(lows[begin:end], count)]
        low, high = np.minimum.reduceat(taken, starts), np.maximum.reduceat(taken, starts)
        mean = np.where(low == high, low, np.add.reduceat(taken, starts) / count)
        taken -= np.repeat(mean, count)
        powers = taken * taken
        m2 = np.add.reduceat(powers, starts) / count
        powers *= taken
        m3 = np.add.reduceat(powers, starts) / count
        std = np.sqrt(m2)
        skew = np.divide(m3, m2 * std, out=np.zeros_like(m2), where=m2 > (1e-15 * mean) ** 2)
        result[begin:end] = np.column_stack([low, high, mean, std, skew, count])
    return result
