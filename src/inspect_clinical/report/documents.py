"""`results.md` and `results.tex`. Every name goes through the format's escaping."""

from inspect_clinical.comparison.analysis import Analysis, Report
from inspect_clinical.report import wording
from inspect_clinical.report.escaping import as_latex, as_markdown
from inspect_clinical.report.methods import methods
from inspect_clinical.report.tables import errors_table, section_tables
from inspect_clinical.report.text_table import TextTable, in_parts

SYNTHETIC = "SYNTHETIC DATA: figures so marked come from invented records, and are not evidence."

# The lines of one table that fit on an article's page, under a long caption.
_MOST_LINES = 32
_TABLE = r"""\begin{table}[htbp]
\centering\footnotesize
\caption{%s}
\smallskip
\begin{tabular}{p{0.34\linewidth}lrr}
\hline
Model & Value (95\%% CI) & $n$ & Answered \\
%s
\hline
\end{tabular}
\end{table}"""


def markdown(report: Report) -> str:
    """The verdicts, the tables and the methods."""
    blocks = [f"# {as_markdown(report.title or wording.UNTITLED)}"]
    if any(report.synthetic):
        blocks.append(f"**{SYNTHETIC}**")
    if report.remarks:
        blocks.append("\n".join(f"- {as_markdown(remark)}" for remark in report.remarks))
    for analysis in report.analyses:
        blocks.append(f"## {as_markdown(analysis.title)}")
        for view in analysis.by_measure:
            if reversed_ranks := wording.disagreement(view):
                blocks.append(f"**{as_markdown(reversed_ranks)}**")
            verdict, sentences = wording.outcome(view)
            details = as_markdown(" ".join([*sentences, wording.scope(view)]))
            blocks.append(f"**{as_markdown(verdict)}.** {details}")
        errors = [table for table in [errors_table(analysis)] if table.rows]
        blocks += map(_markdown_table, [*errors, *section_tables(analysis)])
    return "\n\n".join([*blocks, "## Methods", *map(as_markdown, methods(report))]) + "\n"


def _markdown_table(table: TextTable) -> str:
    lines = [
        [as_markdown(wording.with_span(cell)) for cell in row]
        for row in (table.header, *table.rows)
    ]
    lines.insert(1, ["---"] * len(table.header))
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines) if table.rows else ""
    blocks = (f"### {as_markdown(table.caption)}", body, as_markdown(table.note))
    return "\n\n".join(filter(None, blocks))


def latex(report: Report) -> str:
    """A table for each section, and one before it for clinical errors. It needs no package."""
    tables: list[str] = []
    for views in (analysis.by_measure for analysis in report.analyses):
        firsts = {view.headline.clinical: view for view in reversed(views)}
        tables += (table for view in reversed(firsts.values()) for table in _latex_tables(view))
    return "\n\n".join(tables) + "\n"


def _latex_tables(analysis: Analysis) -> list[str]:
    leader, blocks = analysis.leader(), []
    won = [pair for pair in analysis.differences if pair.winner is leader]
    beaten = {(pair.measure.name, pair.b if pair.a is leader else pair.a) for pair in won}
    # One block for each measure, since seven intervals do not fit across a page.
    measures, is_clinical = analysis.section.answer.measures, analysis.headline.clinical
    for name in (x.name for x in measures if x.clinical == is_clinical and not x.minor):
        lines = [r"\hline", _line(rf"\multicolumn{{4}}{{l}}{{\textit{{{as_latex(name)}}}}}")]
        for summary in analysis.ranked:
            figure, answered = summary.figures.get(name), wording.share(summary.shares["answered"])
            value = as_latex(wording.with_span(figure))
            value += r"$^\dagger$" if (name, summary.arm) in beaten else ""
            size = f"{figure.n:,}" if figure else ""
            label = r"\raggedright " + as_latex(summary.arm.label, breakable=True)
            lines.append(_line(label, value, size, as_latex(answered)))
        blocks.append("\n".join(lines))
    caption = [
        f"{analysis.title}. {wording.scope(analysis)}",
        *([SYNTHETIC] if analysis.section.synthetic else []),
        *analysis.section.notes,
        *(wording.validity(analysis) if is_clinical else []),
        *filter(None, [wording.disagreement(analysis)]),
        f"{analysis.headline.missing.sentence} Intervals are unadjusted.",
    ]
    mark = rf" $\dagger$: worse than {as_latex(leader.label)} (paired, Holm $p<0.05$)."
    whole = as_latex(" ".join(caption)) + (mark if beaten else "")
    parts = in_parts(blocks, max(_MOST_LINES // (len(analysis.summaries) + 1), 1))
    later = as_latex(f"{analysis.title}, continued.") + (mark if beaten else "")
    return [_TABLE % (later if n else whole, "\n".join(part)) for n, part in enumerate(parts)]


def _line(*cells: str) -> str:
    return " & ".join(cells) + r" \\"
