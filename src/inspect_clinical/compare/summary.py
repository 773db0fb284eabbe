"""One arm's figures, as its log would give them had it been one run."""

import math
import statistics
from dataclasses import dataclass

from inspect_clinical.compare.arms import Arm
from inspect_clinical.compare.names import served_name
from inspect_clinical.metrics.binary import label_figure
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.figures import Figure, Resampler, estimates, measure, shares
from inspect_clinical.scorers.prediction import Prediction, arrays
from inspect_clinical.scorers.probability import Probabilities, Probability
from inspect_clinical.scorers.rows import Row, epochs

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


@dataclass(frozen=True)
class ArmSummary:
    """An arm's line in the tables.

    Attributes:
        figures: Those with intervals.
        shares: Each status's, and those of replies that were cut, capped or given more tokens.
        phenotypes: Each phenotype's AUROC, in the order of the answer type's.
        standing: The headline as comparisons count it, with higher better. It orders the arms.
        few: Whether it rests on so few patients, or cases, that its intervals are too narrow.
        cases: For a risk task, the samples that had the outcome.
    """

    arm: Arm
    figures: dict[str, Figure]
    shares: dict[str, float]
    phenotypes: list[Figure]
    distinct_scores: int | None
    usage: Usage
    standing: float
    few: bool
    cases: list[Row] | None


def summarise(arm: Arm, answer: Answer, resampler: Resampler) -> ArmSummary:
    """Measure an arm on all its samples."""
    rows, headline = arm.rows, answer.headline
    figures = measure(answer, rows, resampler, (arm, arm.ids))
    phenotypes, distinct, cases = [], None, None
    if isinstance(answer, Probabilities):
        phenotypes = [figures.pop(label_figure(i)) for i in range(len(answer.phenotypes))]
    if isinstance(answer, Prediction):
        distinct = int(answer.counts(*arrays(epochs(rows)[0]))["distinct_scores"])
    if isinstance(answer, Probability):
        cases = [row for row in arm.by_patient if row.stats["label"]]
    standing = estimates(rows, answer.standing())[headline.name]
    if math.isnan(standing):
        standing = -math.inf
    elif headline.lower_is_better:
        standing = -standing
    few = answer.units(rows) < FEW_UNITS
    return ArmSummary(
        arm, figures, shares(answer, rows), phenotypes, distinct, _usage(arm), standing, few, cases
    )


def _usage(arm: Arm) -> Usage:
    results, settings = arm.results, arm.generation.settings
    seconds = [result.seconds for result in results if result.seconds is not None]
    costs = [x.usage.total_cost for x in results if x.usage.total_cost is not None]
    effort = settings.get("reasoning_effort") or settings.get("reasoning_tokens")
    return Usage(
        None if arm.is_baseline else settings.get("max_tokens"),
        str(effort) if effort else None,
        sum(result.input_tokens for result in results),
        sum(result.usage.output_tokens for result in results),
        statistics.median(seconds) if seconds and not arm.is_baseline else None,
        sum(costs) if costs else None,
        sorted({served_name(result.served_by) for result in results if result.served_by}),
    )
