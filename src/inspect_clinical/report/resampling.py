"""Replicates for one section, made once and shared by its intervals and its comparisons."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inspect_clinical.metrics import bootstrap
from inspect_clinical.metrics.bootstrap import Floats
from inspect_clinical.report.runs import Run
from inspect_clinical.scorers.figures import MeasureOf, measure_rows
from inspect_clinical.scorers.rows import Row

# Drawing can cost more than measuring, so draws are kept, a byte a count, up to this many.
_KEPT_COUNTS = 120_000_000


@dataclass(frozen=True)
class Figure:
    """A value with its 95% interval and its number of samples. NaN is undefined."""

    value: float
    low: float = math.nan
    high: float = math.nan
    n: int | None = None


@dataclass(frozen=True)
class Resampled:
    """Each figure's estimate and replicates."""

    estimates: dict[str, float]
    replicates: dict[str, Floats]
    clusters: int

    def figure(self, name: str, n: int, replicates: int | None = None) -> Figure:
        """One figure, with the interval of the first `replicates` draws."""
        if self.clusters < 2:
            return Figure(self.estimates[name], n=n)
        return Figure(
            self.estimates[name], *bootstrap.interval(self.replicates[name][:replicates]), n
        )


class Resampler:
    """Runs on the same samples get the same draws, which pairs them."""

    def __init__(self, replicates: int) -> None:
        self._replicates = replicates
        self._draws: tuple[int, list[NDArray[np.uint8]]] = (0, [])
        self._done: dict[tuple[str, frozenset[str], MeasureOf], Resampled] = {}

    def of_run(self, run: Run, ids: frozenset[str], measure_of: MeasureOf) -> Resampled:
        """A run's figures on these of its samples."""
        key = run.label, ids, measure_of
        if key not in self._done:
            self._done[key] = self.of_rows([row for row in run.rows if row.id in ids], measure_of)
        return self._done[key]

    def of_rows(self, rows: Sequence[Row], measure_of: MeasureOf) -> Resampled:
        """The figures of any rows."""
        measure, clusters = measure_rows(rows, measure_of)
        replicates = bootstrap.resample(measure, self._counts(clusters))
        return Resampled(bootstrap.estimate(measure, clusters), replicates, clusters)

    def _counts(self, clusters: int) -> Iterator[Floats]:
        fresh = bootstrap.draw_counts(clusters, self._replicates)
        if clusters * self._replicates > _KEPT_COUNTS:
            return fresh
        if self._draws[0] != clusters:
            self._draws = clusters, [block.astype(np.uint8) for block in fresh]
        return (block.astype(np.float64) for block in self._draws[1])
