"""From an ICU run's rows to the figures in its log."""

import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np

from inspect_clinical._inspect import mid_run
from inspect_clinical.icu.terms import Task
from inspect_clinical.metrics.bootstrap import Indices, Measure
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers import figures
from inspect_clinical.scorers.icu.measures import MEASURES, ONE_CLUSTER, arrays, clustered, counts
from inspect_clinical.scorers.rows import Row

logger = logging.getLogger(__name__)


def results(task: Task, rows: Sequence[Row], resample: str) -> dict[str, float]:
    """Every figure. The live display gets only the headline and the shares."""
    measures, rows = MEASURES[task], clustered(rows, resample)
    found = figures.estimates(rows, measures.of_rows)
    if mid_run():
        return {measures.headline: found[measures.headline]} | figures.shares(rows)
    found |= figures.intervals(rows, measures.of_rows, measures.replicates, count_undefined=True)
    alone, why = _answered_alone(task, rows, found)
    found = {measures.headline: found[measures.headline]} | alone | found
    found |= _counts(task, rows) | figures.shares(rows)

    reasons = _reasons(task, rows) | why
    if figures.count_clusters(rows) < 2:
        reasons["intervals"] = ONE_CLUSTER
    _warn(reasons, found)
    # A log's figures can only be numbers, so each reason is the name of one.
    return found | {f"{name} undefined: {reason}": 1 for name, reason in reasons.items()}


def _reasons(task: Task, rows: Sequence[Row]) -> dict[str, str]:
    """Why figures are undefined. One that any epoch defines is not."""
    each = [MEASURES[task].undefined(*arrays(epoch)) for epoch in _epochs(rows)]
    return {name: why for name, why in each[0].items() if all(name in other for other in each)}


def _epochs(rows: Sequence[Row]) -> list[list[Row]]:
    epochs = sorted({row.epoch for row in rows})
    return [[row for row in rows if row.epoch == epoch] for epoch in epochs]


def _answered_alone(
    task: Task, rows: Sequence[Row], found: Mapping[str, float]
) -> tuple[dict[str, float], dict[str, str]]:
    """The headline without the samples that were filled in, and its reason if it has no value."""
    measures, headline = MEASURES[task], MEASURES[task].headline
    answered = [row for row in rows if row.status == Status.ANSWERED]

    def headline_of(part: Sequence[Row], indices: Indices, clusters: int) -> Measure:
        measure = measures.of_rows(part, indices, clusters)
        return lambda draws: {headline: measure(draws)[headline]}

    if not answered:
        found = {}
    elif len(answered) < len(rows):
        found = figures.estimates(answered, headline_of)
        found |= figures.intervals(answered, headline_of, measures.replicates)
    name = f"{headline}_answered"
    alone = {name + end: found.get(headline + end, math.nan) for end in ("", "_ci_low", "_ci_high")}
    reason = _reasons(task, answered).get(headline) if answered else "no sample was answered"
    return alone | {f"{name}_n": figures.count(answered)}, {name: reason} if reason else {}


def _counts(task: Task, rows: Sequence[Row]) -> dict[str, float]:
    each = [counts(task, *arrays(epoch)) for epoch in _epochs(rows)]
    found = {name: float(np.mean([epoch[name] for epoch in each])) for name in each[0]}
    found["filled"] = float(figures.column(rows, "filled").mean())
    if task == "phenotyping":
        answered = (row for row in rows if row.status == Status.ANSWERED)
        found["phenotypes_left_out"] = sum(sum(row.stats["filled"]) for row in answered) / len(each)
    return found


def _warn(reasons: Mapping[str, str], found: Mapping[str, float]) -> None:
    for reason in dict.fromkeys(reasons.values()):
        names = ", ".join(name for name in reasons if reasons[name] == reason)
        logger.warning(f"Undefined, because {reason}: {names}.")
    if found["filled"]:
        logger.warning(
            f"{found['filled']:.1%} of the predictions were missing, and were filled in with the "
            "training prevalence or median. The figure that ends in _answered leaves out the "
            "samples that have no answer."
        )
