"""One run's figures, as its log would give them had it been one run."""

import math
import statistics
from dataclasses import dataclass

from inspect_clinical.icu.terms import TASKS
from inspect_clinical.replies.status import Status
from inspect_clinical.report.families import LOWER_IS_BETTER, Family
from inspect_clinical.report.names import served_name
from inspect_clinical.report.resampling import Figure, Resampler
from inspect_clinical.report.runs import Run, Section
from inspect_clinical.scorers import figures
from inspect_clinical.scorers.icu.measures import arrays, counts
from inspect_clinical.scorers.rows import Row

THIN = 10


@dataclass(frozen=True)
class Usage:
    """What a run was allowed and what it spent; None where the log does not say."""

    token_budget: int | None
    reasoning_effort: str | None
    input_tokens: int
    output_tokens: int
    median_seconds: float | None
    cost: float | None
    served_by: list[str]


@dataclass(frozen=True)
class Summary:
    """A run's line in the tables.

    Attributes:
        figures: Those with intervals.
        shares: Each status's, and those of replies that were cut, capped or given more tokens.
        labels: Each phenotype's AUROC, in the order of the rows' `phenotypes`.
        merit: The headline as comparisons count it, with higher better. It orders the runs.
        thin: Whether it rests on so few patients, or cases, that its intervals are too narrow.
        cases: For a risk task, the samples that had the outcome.
    """

    run: Run
    figures: dict[str, Figure]
    shares: dict[str, float]
    labels: list[Figure]
    distinct_scores: int | None
    usage: Usage
    merit: float
    thin: bool
    cases: list[Row] | None


def summarise(run: Run, section: Section, family: Family, resampler: Resampler) -> Summary:
    """Measure a run on all its samples."""
    rows, headline = run.rows, family.headline
    answered = [row for row in rows if row.status == Status.ANSWERED]
    found = resampler.of_run(run, run.ids, family.measure_of)

    def size(name: str) -> int:
        if family.penalised:
            return figures.count(row for row in rows if row.stats.get(name) is not None)
        return figures.count(answered if name.endswith("_answered") else rows)

    measured = {
        name: found.figure(name, size(name), family.replicates)
        for name in found.estimates
        if not family.penalised or name in rows[0].stats
    }
    labels = [measured.pop(name) for name in list(measured) if name.startswith("auroc_")]
    distinct = None
    if task := next((task for task in TASKS if section.task == f"icu_{task}"), None):
        first = [row for row in rows if row.epoch == rows[0].epoch]
        distinct = int(counts(task, *arrays(first))["distinct_scores"])
        alone = measured[headline] if answered else Figure(math.nan, n=0)
        if 0 < len(answered) < len(rows):
            part = resampler.of_rows(answered, family.measure_of)
            alone = part.figure(headline, figures.count(answered), family.replicates)
        measured[f"{headline}_answered"] = alone
    shares = {name: share for name, share in figures.shares(rows).items() if name != "n"}
    for flag in ("cut", "capped", "filled"):
        if flag in rows[0].stats:
            shares[flag] = float(figures.column(rows, flag).mean())
    merit = found.estimates[headline]
    # Failing where there is nothing to find costs plain F1 nothing.
    merit = found.estimates.get(f"{headline}_strict", merit)
    if family.penalised:
        merit = figures.estimates(rows, family.penalised)[headline]
    merit = -math.inf if math.isnan(merit) else -merit if headline in LOWER_IS_BETTER else merit
    cases = [r.row for r in run.results if r.row.stats["label"]] if headline == "auroc" else None
    thin = family.units(rows) < THIN
    return Summary(run, measured, shares, labels, distinct, _usage(run), merit, thin, cases)


def _usage(run: Run) -> Usage:
    seconds = [result.seconds for result in run.results if result.seconds is not None]
    costs = [result.cost for result in run.results if result.cost is not None]
    effort = run.settings.get("reasoning_effort") or run.settings.get("reasoning_tokens")
    return Usage(
        None if run.is_baseline else run.settings.get("max_tokens"),
        str(effort) if effort else None,
        sum(result.input_tokens for result in run.results),
        sum(result.output_tokens for result in run.results),
        statistics.median(seconds) if seconds and not run.is_baseline else None,
        sum(costs) if costs else None,
        sorted({served_name(result.served_by) for result in run.results if result.served_by}),
    )
