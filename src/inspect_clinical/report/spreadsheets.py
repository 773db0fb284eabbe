"""`results.csv` and `comparisons.csv`, at full precision."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence

from inspect_clinical.report.analysis import Analysis, Report
from inspect_clinical.report.resampling import Figure
from inspect_clinical.report.summary import Summary
from inspect_clinical.scorers.figures import of_group

_SECTION = ("variant", "data", "synthetic", "signature")
_RESULTS = ("task", "model", "metric", "value", "ci_low", "ci_high", "n", *_SECTION, "notes")
_COMPARISONS = (
    *("task", "metric", "model_a", "model_b", "difference", "ci_low", "ci_high", "p_holm"),
    *("verdict", "n", "p", "detectable_difference", "note", *_SECTION),
)


def results_csv(report: Report) -> str:
    """One row for each run and figure."""
    rows = (
        [
            *(analysis.section.task, summary.run.label, name),
            *(figure.value, figure.low, figure.high, figure.n),
            *(*_section(analysis), "; ".join(summary.run.notes)),
        ]
        for analysis in report.analyses
        for index, summary in enumerate(analysis.summaries)
        for name, figure in _figures(analysis, index, summary)
    )
    return _csv(_RESULTS, rows)


def comparisons_csv(report: Report) -> str:
    """One row for each pair and measure."""
    rows = (
        [
            *(analysis.section.task, c.metric, c.a.label, c.b.label),
            *(c.difference.value, c.difference.low, c.difference.high, c.p_holm, c.verdict),
            *(c.difference.n, c.p, c.detectable, c.note, *_section(analysis)),
        ]
        for analysis in report.analyses
        for c in analysis.comparisons
    )
    return _csv(_COMPARISONS, rows)


def _figures(analysis: Analysis, index: int, summary: Summary) -> Iterator[tuple[str, Figure]]:
    yield from summary.figures.items()
    usage = summary.usage
    plain = {
        **summary.shares,
        "distinct_scores": summary.distinct_scores,
        "token_budget": usage.token_budget,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "median_seconds": usage.median_seconds,
        "cost": usage.cost,
    }
    for name, value in plain.items():
        if value is not None:
            yield name, Figure(value, n=len(summary.run.ids))
    for alerts in (alerts for alerts in analysis.bedside.alerts if alerts.run == index):
        for name, value in (("sensitivity", alerts.sensitivity), ("ppv", alerts.ppv)):
            yield name + of_group("alerts", alerts.budget), Figure(value, n=len(summary.run.ids))
    for breakdown in analysis.breakdowns:
        for group in breakdown.groups:
            if figure := group.figures[index]:
                yield breakdown.metric + of_group(breakdown.by, group.name), figure


def _section(analysis: Analysis) -> tuple[str, ...]:
    section = analysis.section
    synthetic = "SYNTHETIC" if section.synthetic else ""
    return section.variant, section.facts["data"]["name"], synthetic, section.facts["signature"]


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([_cell(value) for value in row] for row in rows)])
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    # A spreadsheet would run such text as a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
