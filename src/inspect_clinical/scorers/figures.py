"""From rows to a log's figures: estimates, intervals, status shares and breakdowns."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from inspect_clinical._inspect import mid_run
from inspect_clinical.metrics import bootstrap
from inspect_clinical.metrics.bootstrap import Floats, Indices, Measure
from inspect_clinical.metrics.means import nanmeans
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.rows import Row

MeasureOf = Callable[[Sequence[Row], Indices, int], Measure]
"""Builds a measure from one epoch's rows, their cluster indices and the number of clusters."""


def measure_rows(rows: Sequence[Row], measure_of: MeasureOf) -> tuple[Measure, int]:
    """A measure over all epochs, and its number of clusters.

    Each epoch is measured alone and the figures are averaged. A draw takes a cluster with all its
    epochs, so repeating a run does not narrow an interval.
    """
    indices, clusters = bootstrap.cluster_indices([row.cluster for row in rows])
    epochs = np.array([row.epoch for row in rows])
    members = [np.flatnonzero(epochs == epoch) for epoch in np.unique(epochs)]
    parts = [
        measure_of([rows[i] for i in part.tolist()], indices[part], clusters) for part in members
    ]

    def averaged(counts: Floats) -> dict[str, Floats]:
        results = [part(counts) for part in parts]
        stacks = {name: np.array([result[name] for result in results]) for name in results[0]}
        return {
            name: bootstrap.ratio(np.nansum(stack, axis=0), (~np.isnan(stack)).sum(axis=0))
            for name, stack in stacks.items()
        }

    return (parts[0] if len(parts) == 1 else averaged), clusters


def estimates(rows: Sequence[Row], measure_of: MeasureOf) -> dict[str, float]:
    """The figures alone."""
    return bootstrap.estimate(*measure_rows(rows, measure_of))


def intervals(
    rows: Sequence[Row],
    measure_of: MeasureOf,
    replicates: int = bootstrap.REPLICATES,
    count_undefined: bool = False,
) -> dict[str, float]:
    """`<name>_ci_low` and `<name>_ci_high` for each figure. The live display gets none.

    `count_undefined` adds `<name>_undefined_replicates` where an interval leaves some out.
    """
    if mid_run():
        return {}
    measure, clusters = measure_rows(rows, measure_of)
    figures = {}
    for name, values in bootstrap.resample(
        measure, bootstrap.draw_counts(clusters, replicates)
    ).items():
        # One cluster resamples to itself, which would claim certainty.
        bounds = bootstrap.interval(values) if clusters > 1 else (math.nan, math.nan)
        figures[f"{name}_ci_low"], figures[f"{name}_ci_high"] = bounds
        if count_undefined and 0 < (lost := int(np.isnan(values).sum())) < replicates:
            figures[f"{name}_undefined_replicates"] = lost
    return figures


def shares(rows: Sequence[Row]) -> dict[str, float]:
    """The number of samples, and each status's share."""
    counts = Counter(row.status for row in rows)
    return {
        "n": count(rows),
        **{status.value: counts[status] / len(rows) for status in Status},
        "budget_extended": sum(row.extended for row in rows) / len(rows),
    }


def of_group(group: str, value: object) -> str:
    """What follows a figure's name for one group, as in `rougeL(language=de)`."""
    # Inspect's terminal display reads square brackets as markup, and would drop the group's name.
    return f"({group}={value})".replace("[", "(").replace("]", ")")


def breakdown(rows: Sequence[Row], measure_of: MeasureOf, names: Sequence[str]) -> dict[str, float]:
    """The named figures and `n` for each group. The live display gets none."""
    members: dict[str, list[Row]] = {}
    for row in [] if mid_run() else rows:
        for group, value in row.groups.items():
            members.setdefault(of_group(group, value), []).append(row)
    figures: dict[str, float] = {}
    for label, part in sorted(members.items()):
        found = estimates(part, measure_of)
        figures |= {name + label: found[name] for name in names} | {f"n{label}": count(part)}
    return figures


def count(rows: Iterable[Row]) -> int:
    """How many samples the rows are of."""
    return len({row.id for row in rows})


def count_clusters(rows: Iterable[Row]) -> int:
    """How many clusters the rows are of."""
    return len({row.cluster for row in rows})


def column(rows: Sequence[Row], name: str) -> Floats:
    """One statistic, with NaN where it is undefined."""
    return np.array([row.stats.get(name) for row in rows], dtype=np.float64)


def means_of(names: Sequence[str]) -> MeasureOf:
    """The nanmeans of the statistics of these names."""
    return lambda rows, indices, clusters: nanmeans(
        {name: column(rows, name) for name in names}, indices, clusters
    )
