"""Each arm's figures, as its log would give them."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from inspect_clinical.comparison.arms import Arm, Section
from inspect_clinical.comparison.suppression import (
    SMALLEST_GROUP,
)
from inspect_clinical.metrics.binary import label_figure
from inspect_clinical.scorers.answer import Answer, Measure
from inspect_clinical.scorers.figures import Figure, Resampler, estimates, measure, shares
from inspect_clinical.scorers.judged import SPENT
from inspect_clinical.scorers.prediction import Prediction, arrays
from inspect_clinical.scorers.probability import CALIBRATION, Probabilities, Probability
from inspect_clinical.scorers.rows import Row, count, count_clusters, epochs
from inspect_clinical.solvers.names import served_name

FEW_UNITS = 10


@dataclass(frozen=True)
class Usage:
    """What an arm was allowed and what it spent; None where the log does not say."""

    token_budget: int | None
    reasoning_effort: str | None
    input_tokens: int
    output_tokens: int
    median_seconds: float | None
    cost: float | None
    served_by: list[str]
    judge_input_tokens: int | None = None
    judge_output_tokens: int | None = None
    judge_cost: float | None = None


@dataclass(frozen=True)
class ArmSummary:
    """An arm's line in the tables.

    Attributes:
        figures: Those with intervals.
        shares: Each status's, and those of replies that were cut, capped or given more tokens.
        phenotypes: Each phenotype's AUROC, in the order of the answer type's.
        standings: Each leading measure as comparisons count it, with higher better.
        few: Whether it rests on so few patients, or cases, that its intervals are too narrow.
        cases: For a risk task, the samples that had the outcome.
        undefined: The reason for each calibration figure that has no value.
    """

    arm: Arm
    figures: dict[str, Figure]
    shares: dict[str, float]
    phenotypes: list[Figure]
    distinct_scores: int | None
    usage: Usage
    standings: dict[str, float]
    few: bool
    cases: list[Row] | None
    undefined: dict[str, str]


def summarise(
    arm: Arm, answer: Answer, resampler: Resampler, leading: Sequence[Measure] = ()
) -> ArmSummary:
    """Measure an arm on all its samples. A study may have other `leading` measures."""
    rows = arm.rows
    figures = measure(answer, rows, resampler, (arm, arm.ids))
    phenotypes, distinct, cases = [], None, None
    if isinstance(answer, Probabilities):
        phenotypes = [figures.pop(label_figure(i)) for i in range(len(answer.phenotypes))]
    if isinstance(answer, Prediction):
        distinct = int(answer.counts(*arrays(epochs(rows)[0]))["distinct_scores"])
    if isinstance(answer, Probability):
        cases = [row for row in arm.by_patient if row.stats["label"]]
    standings = {each.name: _standing(rows, answer, each) for each in leading or answer.leading}
    few = answer.units(rows) < FEW_UNITS
    lacking = [x for x in CALIBRATION if x in figures and math.isnan(figures[x].value)]
    reasons = answer.undefined(rows) if lacking else {}
    undefined = {name: reasons[name] for name in lacking if name in reasons}
    measured = figures, shares(answer, rows), phenotypes, distinct
    return ArmSummary(arm, *measured, _usage(arm), standings, few, cases, undefined)


def _standing(rows: Sequence[Row], answer: Answer, measure: Measure) -> float:
    value = estimates(rows, answer.standing(measure))[measure.name]
    if math.isnan(value):
        return -math.inf
    return -value if measure.lower_is_better else value


def _usage(arm: Arm) -> Usage:
    results, settings = arm.results, arm.generation.settings
    seconds = [result.seconds for result in results if result.seconds is not None]
    costs = [x.usage.total_cost for x in results if x.usage.total_cost is not None]
    effort = settings.get("reasoning_effort") or settings.get("reasoning_tokens")
    judges = [[row.stats.get(f"judge_{name}") for row in arm.rows] for name in SPENT]
    return Usage(
        None if arm.is_baseline else settings.get("max_tokens"),
        str(effort) if effort else None,
        sum(result.input_tokens for result in results),
        sum(result.usage.output_tokens for result in results),
        statistics.median(seconds) if seconds and not arm.is_baseline else None,
        sum(costs) if costs else None,
        sorted({served_name(result.served_by) for result in results if result.served_by}),
        *(sum(filter(None, spent)) or None for spent in judges),
    )


def too_few(section: Section, rows: Iterable[Row]) -> bool:
    """Whether these rows are of so few patients that showing them could single one out."""
    return section.restricted and count_clusters(rows) < SMALLEST_GROUP


def count_text(section: Section, rows: Sequence[Row]) -> str:
    """A count of samples as it may be shown."""
    return "few" if rows and too_few(section, rows) else f"{count(rows):,}"
