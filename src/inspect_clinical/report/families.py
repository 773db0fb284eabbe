"""How each kind of task is measured, and what a missing answer may cost in a comparison."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from inspect_clinical.icu.terms import Task
from inspect_clinical.metrics.bootstrap import REPLICATES, Indices, Measure
from inspect_clinical.replies.status import Status
from inspect_clinical.report.runs import Section
from inspect_clinical.scorers import figures
from inspect_clinical.scorers.clinicbench import measures as clinicbench
from inspect_clinical.scorers.figures import MeasureOf, count_clusters
from inspect_clinical.scorers.icu.measures import MEASURES, Measures, arrays
from inspect_clinical.scorers.metric_models import METRICS
from inspect_clinical.scorers.perplexity import perplexity_measure
from inspect_clinical.scorers.rows import Row

_PERPLEXITIES = ("word_perplexity", "byte_perplexity", "bits_per_byte")
LOWER_IS_BETTER = frozenset({"mae", "mse", "mape", *_PERPLEXITIES, *clinicbench.LOWER_IS_BETTER})

# The trapezoid `auprc` is not here: it rewards ties, so a verdict on it could crown a constant.
_RISK = ("auroc", "average_precision", "min_se_ppv", "brier")
_ICU = {
    "length_of_stay": ("mae", "kappa", "mse", "mape"),
    "phenotyping": ("macro_auroc", "micro_auroc", "weighted_auroc"),
}


@dataclass(frozen=True)
class Family:
    """A task's measures.

    Attributes:
        measure_of: The figures that its log shows.
        compared: Those that get verdicts, the headline first.
        penalised: Used in place of `measure_of` to compare a run that has missing answers.
        worst: What a winner with missing answers must also win under.
        units: How many independent units stand behind a figure.
        rule: The sentence that tells a reader what a missing answer costs.
    """

    measure_of: MeasureOf
    compared: Sequence[str]
    rule: str
    replicates: int = REPLICATES
    penalised: MeasureOf | None = None
    worst: MeasureOf | None = None
    units: Callable[[Sequence[Row]], int] = count_clusters

    @property
    def headline(self) -> str:
        return self.compared[0]

    def inputs(self, metric: str, row: Row) -> list[Any]:
        """The statistics of a row that can move a compared measure from one model to another."""
        names = (metric, "prediction", "loglikelihood", "correct", "tp", "fp", "fn")
        return [row.stats.get(name) or 0 for name in names]


def has_missing(rows: Sequence[Row]) -> bool:
    """Whether any answer, or any part of one, is missing."""
    return any(r.status != Status.ANSWERED or np.any(r.stats.get("filled", ())) for r in rows)


def family_of(section: Section) -> Family:
    """The measures of a section's task."""
    if section.task == "mimic_repsum":
        return _repsum([row for run in section.runs for row in run.rows])
    if section.task == "mimic_repsum_perplexity":
        return Family(perplexity_measure, _PERPLEXITIES, "Every scored sample has a likelihood.")
    if section.task.startswith("icu_"):
        return _icu(cast(Task, section.task.removeprefix("icu_")))
    headline = section.facts["headline"]
    if not headline.endswith("_f1"):
        return Family(clinicbench.measure_of, [headline], "A missing answer scores zero.")

    def strict(rows: Sequence[Row], indices: Indices, clusters: int) -> Measure:
        measure = clinicbench.measure_of(rows, indices, clusters)
        return lambda counts: {headline: measure(counts)[f"{headline}_strict"]}

    rule = (
        "A missing answer is an empty set. A verdict must also hold with each of the winner's "
        "missing answers counted as at least one error."
    )
    return Family(clinicbench.measure_of, [headline], rule, worst=strict)


def _repsum(every: Sequence[Row]) -> Family:
    names = [name for name in METRICS if any(name in row.stats for row in every)]
    # BLEURT has no floor, so its worst is the lowest that any of these runs got.
    floors = {name: min(0, *(row.stats.get(name) or 0 for row in every)) for name in names}

    def penalised(rows: Sequence[Row], indices: Indices, clusters: int) -> Measure:
        filled = [
            row
            if row.status == Status.ANSWERED
            else replace(row, stats={name: floors[name] for name in names if name in row.stats})
            for row in rows
        ]
        return figures.means_of(names)(filled, indices, clusters)

    rule = (
        "As in lm-eval, a model's own figures leave out its missing answers. "
        "In comparisons a missing answer takes the worst score."
    )
    return Family(figures.means_of(names), names, rule, penalised=penalised)


def _icu(task: Task) -> Family:
    measures = MEASURES[task]
    rule = (
        "A missing answer takes the training prevalence or median. A verdict must also hold with "
        "the winner's missing answers filled in at their worst."
    )
    return Family(
        measures.of_rows,
        _ICU.get(task, _RISK),
        rule,
        measures.replicates,
        worst=_worst_hours(measures) if task == "length_of_stay" else _worst_risks(measures),
        units=count_clusters if task in _ICU else _rarer_class,
    )


def _rarer_class(rows: Sequence[Row]) -> int:
    """A ranking of thousands of patients rests on the few who had the outcome."""
    return min(count_clusters([row for row in rows if row.stats["label"] == y]) for y in (0, 1))


def _filled(rows: Sequence[Row]) -> Any:
    return figures.column(rows, "filled") > 0


def _worst_risks(measures: Measures) -> MeasureOf:
    def worst(rows: Sequence[Row], indices: Indices, clusters: int) -> Measure:
        (labels, scores), filled = arrays(rows), _filled(rows)
        # Past 0 and 1, so that it does not even tie with an answer. Brier needs a probability.
        ranking, error = (
            measures.of_arrays(labels, np.where(filled, wrong, scores), indices, clusters)
            for wrong in (2 - 3 * labels, 1 - labels)
        )
        if labels.ndim > 1:
            return ranking
        return lambda counts: ranking(counts) | {"brier": error(counts)["brier"]}

    return worst


def _worst_hours(measures: Measures) -> MeasureOf:
    def worst(rows: Sequence[Row], indices: Indices, clusters: int) -> Measure:
        labels, hours = arrays(rows)
        # Hours have no upper end, so the longest stay here stands in for one.
        longest = max(labels.max(), hours[_filled(rows)].max(initial=0))
        wrong = np.where(labels > longest / 2, 0, longest)
        return measures.of_arrays(labels, np.where(_filled(rows), wrong, hours), indices, clusters)

    return worst
