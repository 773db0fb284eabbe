"""The LSTMs' input: one row an hour, gaps filled forward, categories one-hot, then masks.

Row `t - 1` depends on nothing after hour `t`. So a whole stay is discretized once, from its row
of `cohort.stays`, and its first `t` rows are the input of its sample at hour `t`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import EPS, Variable
from inspect_clinical.icu.windows import Batch
from inspect_clinical.metrics import Floats, Indices

_BATCH_SAMPLES = 256
_LEAST_DEVIATION = 2e-7


@dataclass(frozen=True)
class Columns:
    """The columns of a discretized stay: 76 for the benchmark's 17 variables."""

    names: tuple[str, ...]
    # The columns that hold a number, which are the ones to standardise.
    continuous: tuple[int, ...]
    channels: tuple[tuple[int, ...], ...]  # For each variable, its columns and then its mask.


def columns(variables: Sequence[Variable]) -> Columns:
    """The names and roles of the columns that `discretize` gives for these variables."""
    names: list[str] = []
    groups = []
    for variable in variables:
        own = [f"{variable.name}->{level.text}" for level in variable.levels] or [variable.name]
        groups.append(range(len(names), len(names) + len(own)))
        names += own
    return Columns(
        (*names, *(f"mask->{variable.name}" for variable in variables)),
        tuple(group[0] for group, v in zip(groups, variables, strict=True) if not v.levels),
        tuple((*group, len(names) + index) for index, group in enumerate(groups)),
    )


def discretize(
    cohort: Cohort, samples: pl.DataFrame, dtype: DTypeLike = np.float32
) -> list[NDArray[Any]]:
    """An array of hours by columns for each row of `samples`, not standardised.

    Samples of one stay are views of the same memory, so the arrays are read-only.
    """
    found = dict(iter_discretized(cohort, samples, dtype))
    return [found[row] for row in range(len(samples))]


def iter_discretized(
    cohort: Cohort, samples: pl.DataFrame, dtype: DTypeLike = np.float32
) -> Iterator[tuple[int, NDArray[Any]]]:
    """Like `discretize`, in bounded memory: each position in `samples` with its array."""
    for batch in cohort.batches(samples, _BATCH_SAMPLES):
        bins = np.maximum((batch.hours + 1 - EPS).astype(np.intp), 1)
        longest = np.zeros(len(batch.starts) - 1, np.intp)
        np.maximum.at(longest, batch.stay, bins)
        firsts = np.cumsum(longest) - longest
        grid = _grid(batch, longest, cohort.variables, dtype)
        grid.flags.writeable = False
        for row, stay, hours, count in zip(batch.rows, batch.stay, batch.hours, bins, strict=True):
            # A sample that ends within an hour must not share that hour with a later sample.
            times = batch.readings.hours[batch.starts[stay] : batch.starts[stay + 1]]
            if hours < count and len(times) and times[-1] > hours + EPS:
                yield int(row), discretize(cohort, samples[int(row)], dtype)[0]
            else:
                yield int(row), grid[firsts[stay] : firsts[stay] + count]


@np.errstate(over="ignore", invalid="ignore")
def scale_of(cohort: Cohort, samples: pl.DataFrame) -> dict[str, Floats]:
    """Each column's `mean` and `deviation`, over all hours of `samples`.

    One-hot columns and masks get 0 and 1. A number that never varies gets an infinite deviation,
    so that it will always be 0.
    """
    layout = columns(cohort.variables)
    numbers = list(layout.continuous)
    normal = np.array([v.normal for v in cohort.variables if not v.levels])
    count, total, squares = 0, np.zeros(len(numbers)), np.zeros(len(numbers))
    for _, grid in iter_discretized(cohort, samples, np.float64):
        offsets = grid[:, numbers] - normal
        count += len(offsets)
        total += offsets.sum(axis=0)
        squares += (offsets * offsets).sum(axis=0)
    mean, deviation = np.zeros(len(layout.names)), np.ones(len(layout.names))
    mean[numbers] = normal + total / max(count, 1)
    variance = (squares - total * total / max(count, 1)) / max(count - 1, 1)
    deviation[numbers] = np.sqrt(np.maximum(variance, 0))
    return {"mean": mean, "deviation": np.where(deviation < _LEAST_DEVIATION, np.inf, deviation)}


def _grid(batch: Batch, lengths: Indices, variables: Sequence[Variable], dtype: Any) -> Floats:
    layout, firsts = columns(variables), np.cumsum(lengths) - lengths
    readings, sizes = batch.readings, np.diff(batch.starts)
    hour = np.minimum((readings.hours - EPS).astype(np.intp), np.repeat(lengths - 1, sizes))
    # Readings are in order of stay and time, so the latest one has the highest index.
    latest = np.full((len(variables), lengths.sum()), -1)
    cells = (readings.variable, hour + np.repeat(firsts, sizes))
    np.maximum.at(latest, cells, np.arange(len(readings)))
    grid = np.zeros((latest.shape[1], len(layout.names)), dtype)
    grid[:, -len(variables) :] = (latest >= 0).T
    latest = np.maximum.accumulate(latest, axis=1)
    known = latest >= np.repeat(batch.starts[:-1], lengths)
    # The padding gives index -1 something to point at when there is no reading at all.
    values, levels = np.append(readings.value, 0), np.append(readings.level, 0)
    for index, (variable, channel) in enumerate(zip(variables, layout.channels, strict=True)):
        if variable.levels:
            level = np.where(known[index], levels[latest[index]], int(variable.normal))
            grid[np.arange(len(grid)), channel[0] + level] = 1
        else:
            grid[:, channel[0]] = np.where(known[index], values[latest[index]], variable.normal)
    return grid
