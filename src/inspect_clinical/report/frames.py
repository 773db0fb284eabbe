"""`results` and `comparisons`, at full precision: as frames, and as CSV."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from inspect_clinical.comparison.analysis import Analysis, Report
from inspect_clinical.comparison.arms import Listing
from inspect_clinical.comparison.pairs import Difference
from inspect_clinical.comparison.summary import ArmSummary
from inspect_clinical.scorers.figures import Figure
from inspect_clinical.scorers.rows import of_group

Columns = Mapping[str, type[pl.DataType]]

_USAGE = (
    *("token_budget", "input_tokens", "output_tokens", "median_seconds", "cost"),
    *("judge_input_tokens", "judge_output_tokens", "judge_cost"),
)
_LABELS = ("variant", "data", "synthetic", "signature")
_TYPES: Columns = {
    **dict.fromkeys(("value", "ci_low", "ci_high", "difference", "p", "p_holm"), pl.Float64),
    **dict.fromkeys(("detectable_difference", "margin"), pl.Float64),
    **dict.fromkeys(("n", "n_needed", "n_for_margin"), pl.Int64),
    "within_margin": pl.Boolean,
}


def _columns(*names: str) -> Columns:
    return {name: _TYPES.get(name, pl.String) for name in names}


# Programs read these by place, so new ones go at the end.
RESULTS = _columns(
    "task", "model", "metric", "value", "ci_low", "ci_high", "n", *_LABELS, "notes", "arm"
)
COMPARISONS = _columns(
    *("task", "metric", "model_a", "model_b", "difference", "ci_low", "ci_high", "p_holm"),
    *("verdict", "n", "p", "detectable_difference", "note", *_LABELS, "arm_a", "arm_b"),
    *("within_margin", "n_needed", "margin", "n_for_margin", "family"),
)


def frame(columns: Columns, rows: Iterable[Sequence[object]]) -> pl.DataFrame:
    """Rows as a frame, with null for an undefined value."""
    return pl.DataFrame(list(rows), columns, orient="row").fill_nan(None)


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table in which no text can be taken for a formula."""
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in (header, *rows))
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return ""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def result_rows(report: Report) -> Iterator[list[object]]:
    """A row of `RESULTS` for each figure of each arm."""
    for analysis in report.analyses:
        for index, summary in enumerate(analysis.summaries):
            for listing in summary.arm.listings:
                for name, figure in _figures(analysis, index, summary):
                    notes = [*summary.arm.notes, *_why_undefined(analysis, index, name, figure)]
                    yield [
                        *(analysis.section.task, listing.model, name),
                        *(figure.value, figure.low, figure.high, figure.n),
                        *_labels(analysis, listing.variant, listing.signature),
                        *("; ".join(notes), summary.arm.label),
                    ]


def comparison_rows(report: Report) -> Iterator[list[object]]:
    """A row of `COMPARISONS` for each pair of arms on each measure."""
    for analysis in report.analyses:
        for pair in analysis.differences:
            for a, b in _listed(pair):
                same = a.signature == b.signature
                variant = a.variant if same else f"{a.variant} against {b.variant}"
                yield [
                    *(analysis.section.task, pair.measure.name, a.model, b.model),
                    *(pair.figure.value, pair.figure.low, pair.figure.high, pair.p_holm),
                    *(pair.verdict, pair.figure.n, pair.p, pair.detectable, pair.note),
                    *_labels(analysis, variant, a.signature if same else ""),
                    *(pair.a.label, pair.b.label, pair.within_margin, pair.n_needed),
                    *(pair.margin, pair.n_for_margin, pair.family),
                ]


def _listed(pair: Difference) -> list[tuple[Listing, Listing]]:
    """A pair stands under each signature that both arms have, and otherwise once."""
    shared = [
        (a, b) for a in pair.a.listings for b in pair.b.listings if a.signature == b.signature
    ]
    return shared or [(pair.a.listings[-1], pair.b.listings[-1])]


def _figures(analysis: Analysis, index: int, summary: ArmSummary) -> Iterator[tuple[str, Figure]]:
    yield from summary.figures.items()
    for external in (x for x in analysis.externals if x.arm is summary.arm):
        yield from ((f"{name}_at_home", figure) for name, figure in external.home.items())
    usage, size = summary.usage, len(summary.arm.ids)
    plain = {**summary.shares, "distinct_scores": summary.distinct_scores}
    plain |= {name: getattr(usage, name) for name in _USAGE}
    for name, value in plain.items():
        if value is not None:
            yield name, Figure(value, n=size)
    for (finding, kind), count in sorted(analysis.errors[index].errors.items()):
        if count:
            name = f"{kind}_count{of_group('finding', finding)}"
            yield name, Figure(count, n=len(summary.arm.rows))
    for alerts in (alerts for alerts in analysis.views.alerts if alerts.arm == index):
        for name, value in (("sensitivity", alerts.sensitivity), ("ppv", alerts.ppv)):
            yield name + of_group("alerts", alerts.budget), Figure(value, n=size)
    for breakdown in analysis.breakdowns:
        for group in breakdown.groups:
            if figure := group.figures[index]:
                yield breakdown.metric + of_group(breakdown.by, group.name), figure
    if analysis.ward:
        own = analysis.ward.arms[index]
        yield from own.figures.items()
        for name, figure in own.differences.items():
            figure_name, bracket, target = name.partition("(")
            yield f"{figure_name}_difference{bracket}{target}", figure
    for risks in analysis.risk_groups:
        for name, figure in risks.arms[index].items():
            yield name + of_group(risks.by, risks.name), figure


def _why_undefined(analysis: Analysis, index: int, name: str, figure: Figure) -> list[str]:
    reason = analysis.summaries[index].undefined.get(name)
    if analysis.ward and name in (own := analysis.ward.arms[index]).figures:
        reason = own.reason(name)
    return [f"undefined: {reason}"] if reason and math.isnan(figure.value) else []


def _labels(analysis: Analysis, variant: str, signature: str) -> tuple[str, ...]:
    data = analysis.section.facts["data"]
    return variant, data["name"], "SYNTHETIC" if data["synthetic"] else "", signature
