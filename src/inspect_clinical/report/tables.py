"""The tables that the page, the Markdown and the LaTeX share, as plain text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from inspect_clinical.replies.status import Status
from inspect_clinical.report import wording
from inspect_clinical.report.analysis import Analysis
from inspect_clinical.report.compare import Comparison
from inspect_clinical.report.groups import SMALLEST_GROUP, Breakdown, count_text
from inspect_clinical.report.resampling import Figure
from inspect_clinical.scorers.figures import count_clusters

_SHARES = {
    "budget_extended": "given more tokens to reason",
    "capped": "reached the token cap",
    "cut": "cut at a blank line",
    "filled": "predictions filled in",
}


@dataclass(frozen=True)
class Table:
    """Rows of text, or of figures that a format sets in its own way."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Figure]]
    note: str = ""


def figures_table(analysis: Analysis) -> Table:
    """Every figure down the side, and every run across."""
    summaries, family = analysis.summaries, analysis.family
    names = dict.fromkeys([family.headline, *(name for s in summaries for name in s.figures)])
    rows: list[Sequence[str | Figure]] = [
        [name, *(s.figures.get(name, "not computed") for s in summaries)] for name in names
    ]

    def add(name: str, cells: Sequence[object]) -> None:
        if any(cells):
            rows.append([name, *("-" if cell is None else str(cell) for cell in cells)])

    add("samples", [f"{len(s.run.ids):,}" for s in summaries])
    clusters = [count_clusters(s.run.rows) for s in summaries]
    if clusters != [len(s.run.ids) for s in summaries]:
        add("clusters resampled", [f"{count:,}" for count in clusters])
    add(
        "cases",
        [None if s.cases is None else count_text(analysis.section, s.cases) for s in summaries],
    )
    add("distinct scores", [s.distinct_scores and f"{s.distinct_scores:,}" for s in summaries])
    for name in summaries[0].shares:
        if name == Status.ANSWERED or any(s.shares.get(name) for s in summaries):
            add(_SHARES.get(name, name), [wording.share(s.shares.get(name, 0)) for s in summaries])
    used = [None if s.run.is_baseline else s.usage for s in summaries]
    add("token budget", [u and u.token_budget for u in used])
    add("reasoning effort", [u and (u.reasoning_effort or "default") for u in used])
    add("tokens in / out", [u and f"{u.input_tokens:,} / {u.output_tokens:,}" for u in used])
    seconds = [u and u.median_seconds for u in used]
    add("median latency", [None if x is None else f"{x:.2f} s" for x in seconds])
    costs = [s.usage.cost and s.usage.cost / len(s.run.rows) * 1000 for s in summaries]
    add("cost per 1,000 samples", [None if x is None else f"${x:,.2f}" for x in costs])
    note = f"{family.rule} A status that is not listed did not occur."
    if "auprc" in names:
        note += " auprc is the benchmark's trapezoid, which rewards ties; read average_precision."
    return Table("Figures", ["", *(s.run.label for s in summaries)], rows, note)


def comparisons_table(caption: str, comparisons: Sequence[Comparison]) -> Table:
    """Pairs of runs, one a row."""
    header = ("measure", "A", "B", "A minus B", "n", "p (Holm)", "could show", "verdict")
    rows: list[Sequence[str | Figure]] = [
        [
            c.metric,
            c.a.label,
            c.b.label,
            c.difference,
            f"{c.difference.n:,}",
            wording.p_text(c.p_holm),
            wording.number(c.detectable).replace("undefined", "-"),
            {"a_better": "A is better", "b_better": "B is better"}.get(c.verdict, "cannot tell")
            + (f" ({c.note})" if c.note else ""),
        ]
        for c in comparisons
    ]
    return Table(caption, header, rows)


def breakdown_table(analysis: Analysis, breakdown: Breakdown) -> Table:
    """Groups down the side, with their sizes."""
    cases = any(group.cases for group in breakdown.groups)
    rows: list[Sequence[str | Figure]] = []
    for group in breakdown.groups:
        sizes = sorted({figure.n or 0 for figure in group.figures if figure})
        size = " to ".join(f"{n:,}" for n in dict.fromkeys((sizes[0], sizes[-1])))
        cells = [figure or "-" for figure in group.figures]
        rows.append([group.name, size, *[group.cases or ""] * cases, *cells])
    header = [breakdown.by, "n", *["cases"] * cases, *(run.label for run in analysis.section.runs)]
    values = [figure.value for group in breakdown.groups for figure in group.figures if figure]
    notes = [
        "AUROC is undefined in a group that has no cases, or only cases."
        * (breakdown.metric == "auroc" and any(map(math.isnan, values))),
        f"Groups withheld for having under {SMALLEST_GROUP} patients: {breakdown.withheld}."
        * bool(breakdown.withheld),
        f'"Few" is under {SMALLEST_GROUP} patients.'
        * any(group.cases == "few" for group in breakdown.groups),
    ]
    caption = f"{wording.MEASURES.get(breakdown.metric, breakdown.metric)} by {breakdown.by}"
    return Table(caption[0].upper() + caption[1:], header, rows, " ".join(filter(None, notes)))


def alerts_table(analysis: Analysis) -> Table:
    """Sensitivity and PPV at each alert budget."""
    runs = analysis.section.runs
    rows = [
        [
            f"{alerts.budget * 100:g}%",
            runs[alerts.run].label,
            f"{alerts.alerts:,.0f}",
            wording.number(alerts.sensitivity),
            wording.number(alerts.ppv),
        ]
        for alerts in sorted(analysis.bedside.alerts, key=lambda a: (a.budget, a.run))
    ]
    header = ("budget", "model", "alerts", "sensitivity", "PPV")
    note = "The budget is the share of samples with the highest scores. Ties are split evenly."
    return Table("At an alert budget", header, rows, note)


def section_tables(analysis: Analysis) -> list[Table]:
    """A section's tables in reading order, without the comparisons on its lesser measures."""
    pairs = comparisons_table("Paired differences", analysis.headline_pairs)
    tables = [figures_table(analysis), pairs, alerts_table(analysis)]
    tables += [breakdown_table(analysis, breakdown) for breakdown in analysis.breakdowns]
    return [table for table in tables if table.rows or table.note.startswith("Groups")]
