"""The one route from rows to figures, for a log and for a report."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inspect_clinical.metrics import Floats, Statistic, bootstrap
from inspect_clinical.replies.status import FORMAT, Status
from inspect_clinical.scorers.answer import Answer, Estimator
from inspect_clinical.scorers.prediction import Prediction
from inspect_clinical.scorers.rows import Row, column, count, of_group
from inspect_clinical.scorers.structured import SCHEMA

# Drawing can cost more than measuring, so draws are kept, a byte a count, up to this many.
_KEPT_COUNTS = 120_000_000


@dataclass(frozen=True)
class Figure:
    """A value with its 95% interval and its number of samples. NaN is undefined."""

    value: float
    low: float = math.nan
    high: float = math.nan
    n: int | None = None
    # The replicates that the interval leaves out, since the figure is undefined in them.
    lost: int = 0


@dataclass(frozen=True)
class Resampled:
    """Each figure's estimate and replicates."""

    estimates: dict[str, float]
    replicates: dict[str, Floats]
    clusters: int

    def figure(self, name: str, n: int, draws: int | None = None) -> Figure:
        """One figure, with the interval of the first `draws` replicates."""
        drawn = self.replicates[name][:draws]
        # One cluster resamples to itself, which would claim certainty.
        bounds = bootstrap.interval(drawn) if self.clusters > 1 else (math.nan, math.nan)
        return Figure(self.estimates[name], *bounds, n, int(np.isnan(drawn).sum()))


class Resampler:
    """Rows of the same clusters get the same draws, which is what pairs two arms."""

    def __init__(self, replicates: int) -> None:
        self._replicates = replicates
        self._draws: tuple[int, list[NDArray[np.uint8]]] = (0, [])
        self._done: dict[tuple[Hashable, Estimator], Resampled] = {}

    def of(self, rows: Sequence[Row], estimator: Estimator, key: Hashable = None) -> Resampled:
        """The figures of some rows. With a `key` that names the rows, they are made only once."""
        if key is None or (key, estimator) not in self._done:
            statistic, clusters = statistic_of(rows, estimator)
            replicates = bootstrap.resample(statistic, self._counts(clusters))
            found = Resampled(bootstrap.estimate(statistic, clusters), replicates, clusters)
            self._done[key, estimator] = found
        return self._done[key, estimator]

    def _counts(self, clusters: int) -> Iterator[Floats]:
        fresh = bootstrap.draw_counts(clusters, self._replicates)
        if clusters * self._replicates > _KEPT_COUNTS:
            return fresh
        if self._draws[0] != clusters:
            self._draws = clusters, [block.astype(np.uint8) for block in fresh]
        return (block.astype(np.float64) for block in self._draws[1])


def statistic_of(rows: Sequence[Row], estimator: Estimator) -> tuple[Statistic, int]:
    """A statistic over all epochs, and its number of clusters.

    Each epoch is measured alone and the figures are averaged. A draw takes a cluster with all its
    epochs, so repeating a run does not narrow an interval.
    """
    indices, clusters = bootstrap.cluster_indices([row.cluster for row in rows])
    epochs = np.array([row.epoch for row in rows])
    members = [np.flatnonzero(epochs == epoch) for epoch in np.unique(epochs)]
    parts = [estimator([rows[i] for i in x.tolist()], indices[x], clusters) for x in members]

    def averaged(counts: Floats) -> dict[str, Floats]:
        results = [part(counts) for part in parts]
        stacks = {name: np.array([result[name] for result in results]) for name in results[0]}
        return {
            name: bootstrap.ratio(np.nansum(stack, axis=0), (~np.isnan(stack)).sum(axis=0))
            for name, stack in stacks.items()
        }

    return (parts[0] if len(parts) == 1 else averaged), clusters


def estimates(rows: Sequence[Row], estimator: Estimator) -> dict[str, float]:
    """The figures without their intervals."""
    return bootstrap.estimate(*statistic_of(rows, estimator))


def measure(
    answer: Answer, rows: Sequence[Row], resampler: Resampler, key: Hashable = None
) -> dict[str, Figure]:
    """Every figure that has an interval, the headline first. `key` is the resampler's."""
    found = resampler.of(rows, answer.statistic, key)
    figures = {
        name: found.figure(name, answer.size(name, rows), answer.draws)
        for name in found.estimates
        if any(answer.has(name, row) for row in rows)
    }
    if isinstance(answer, Prediction):
        # Filled-in answers are scored, so the headline is also given without them.
        name, answered = answer.headline.name, [row for row in rows if row.answered]
        alone = figures[name] if answered else Figure(math.nan, n=0)
        if 0 < len(answered) < len(rows):
            part = resampler.of(answered, answer.statistic)
            alone = part.figure(name, count(answered), answer.draws)
        figures[f"{name}_answered"] = alone
    return figures


def shares(answer: Answer, rows: Sequence[Row]) -> dict[str, float]:
    """Each status's share, and those of what else befell a prompt or a reply."""
    statuses = Counter(row.status for row in rows)
    found = {
        **{status.value: statuses[status] / len(rows) for status in Status},
        "budget_extended": sum(row.extended for row in rows) / len(rows),
    }
    for flag in (flag for flag in answer.flags if all(flag in row.stats for row in rows)):
        found[flag] = float(column(rows, flag).mean())
    if all(row.rule is not None for row in rows):
        found["prompt_cut"] = sum(row.prompt_cut for row in rows) / len(rows)
        found["fallback"] = sum(row.rule not in ("", FORMAT, SCHEMA) for row in rows) / len(rows)
    return found


def live_figures(answer: Answer, rows: Sequence[Row]) -> dict[str, float]:
    """What the display shows while a run goes on. It must be quick, so it has no interval."""
    name = answer.headline.name
    return {name: estimates(rows, answer.statistic)[name], "n": count(rows), **shares(answer, rows)}


def log_figures(answer: Answer, rows: Sequence[Row], excluded: int | None) -> dict[str, float]:
    """Every figure of a log, by name and with the headline first."""
    figures = measure(answer, rows, Resampler(answer.draws))
    result = {name: figure.value for name, figure in figures.items()}
    result |= {"n": count(rows), **shares(answer, rows)}
    if excluded is not None:
        result["excluded"] = excluded
    for name, figure in figures.items():
        result |= {f"{name}_ci_low": figure.low, f"{name}_ci_high": figure.high}
    if not isinstance(answer, Prediction):
        return result | _by_group(answer, rows) | answer.details(rows)
    alone = f"{answer.headline.name}_answered"
    result[f"{alone}_n"] = figures.pop(alone).n or 0
    for name, figure in figures.items():
        if 0 < figure.lost < answer.draws:
            result[f"{name}_undefined_replicates"] = figure.lost
    return result | answer.details(rows)


def _by_group(answer: Answer, rows: Sequence[Row]) -> dict[str, float]:
    members: dict[str, list[Row]] = {}
    for row in rows:
        for group, value in row.groups.items():
            members.setdefault(of_group(group, value), []).append(row)
    result: dict[str, float] = {}
    for label, part in sorted(members.items()):
        found = estimates(part, answer.statistic)
        result |= {each.name + label: found[each.name] for each in answer.measures}
        result[f"n{label}"] = count(part)
    return result
