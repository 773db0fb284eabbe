"""A report's folder, with `results.csv` and `comparisons.csv` at full precision."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from inspect_clinical._files import write_file
from inspect_clinical.comparison.analysis import Analysis, Report
from inspect_clinical.comparison.arms import Listing
from inspect_clinical.comparison.pairs import Difference
from inspect_clinical.comparison.summary import ArmSummary
from inspect_clinical.report.documents import latex, markdown
from inspect_clinical.report.page import page
from inspect_clinical.scorers.figures import Figure
from inspect_clinical.scorers.rows import of_group

# Programs read these by place, so new ones go at the end.
_LABELS = ("variant", "data", "synthetic", "signature")
_USAGE = (
    *("token_budget", "input_tokens", "output_tokens", "median_seconds", "cost"),
    *("judge_input_tokens", "judge_output_tokens", "judge_cost"),
)
_RESULTS = ("task", "model", "metric", "value", "ci_low", "ci_high", "n", *_LABELS, "notes", "arm")
_COMPARISONS = (
    *("task", "metric", "model_a", "model_b", "difference", "ci_low", "ci_high", "p_holm"),
    *("verdict", "n", "p", "detectable_difference", "note", *_LABELS, "arm_a", "arm_b"),
)


def write_report(report: Report, out: Path) -> Path:
    """Write every format, and return the page."""
    # All are made before any is written, so that a failure leaves the old set whole.
    files = {
        "results.csv": csv_text(_RESULTS, _results(report)),
        "comparisons.csv": csv_text(_COMPARISONS, _comparisons(report)),
        "results.md": markdown(report),
        "results.tex": latex(report),
        "index.html": page(report),
    }
    for name, text in files.items():
        write_file(out / name, text)
    return out / "index.html"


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


def _results(report: Report) -> Iterator[list[object]]:
    for analysis in report.analyses:
        for index, summary in enumerate(analysis.summaries):
            for listing in summary.arm.listings:
                for name, figure in _figures(analysis, index, summary):
                    yield [
                        *(analysis.section.task, listing.model, name),
                        *(figure.value, figure.low, figure.high, figure.n),
                        *_labels(analysis, listing.variant, listing.signature),
                        *("; ".join(summary.arm.notes), summary.arm.label),
                    ]


def _comparisons(report: Report) -> Iterator[list[object]]:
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
                    *(pair.a.label, pair.b.label),
                ]


def _listed(pair: Difference) -> list[tuple[Listing, Listing]]:
    """A pair stands under each signature that both arms have, and otherwise once."""
    shared = [
        (a, b) for a in pair.a.listings for b in pair.b.listings if a.signature == b.signature
    ]
    return shared or [(pair.a.listings[-1], pair.b.listings[-1])]


def _figures(analysis: Analysis, index: int, summary: ArmSummary) -> Iterator[tuple[str, Figure]]:
    yield from summary.figures.items()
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


def _labels(analysis: Analysis, variant: str, signature: str) -> tuple[str, ...]:
    data = analysis.section.facts["data"]
    return variant, data["name"], "SYNTHETIC" if data["synthetic"] else "", signature
