"""`results.md` and `results.tex`. Every name goes through the format's escaping."""

import re

from inspect_clinical.comparison.analysis import Analysis, Report
from inspect_clinical.report import wording
from inspect_clinical.report.methods import methods
from inspect_clinical.report.tables import TextTable, errors_table, section_tables

SYNTHETIC = "SYNTHETIC DATA: figures so marked come from invented records, and are not evidence."

_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break, LaTeX would read these as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_TABLE = r"""\begin{table}[htbp]
\centering\footnotesize
\caption{%s}
\begin{tabular}{llrr}
\hline
Model & Value (95\%% CI) & $n$ & Answered \\
%s
\hline
\end{tabular}
\end{table}"""


def markdown(report: Report) -> str:
    """The verdicts, the tables and the methods."""
    blocks = ["# Model comparison"]
    if any(report.synthetic):
        blocks.append(f"**{SYNTHETIC}**")
    if report.remarks:
        blocks.append("\n".join(f"- {_markdown(remark)}" for remark in report.remarks))
    for analysis in report.analyses:
        blocks.append(f"## {_markdown(analysis.title)}")
        for view in analysis.by_measure:
            if reversed_ranks := wording.disagreement(view):
                blocks.append(f"**{_markdown(reversed_ranks)}**")
            verdict, sentences = wording.outcome(view)
            details = _markdown(" ".join([*sentences, wording.scope(view)]))
            blocks.append(f"**{_markdown(verdict)}.** {details}")
        errors = [table for table in [errors_table(analysis)] if table.rows]
        blocks += map(_markdown_table, [*errors, *section_tables(analysis)])
    return "\n\n".join([*blocks, "## Methods", *map(_markdown, methods(report))]) + "\n"


def _markdown_table(table: TextTable) -> str:
    lines = [
        [_markdown(wording.with_span(cell)) for cell in row] for row in (table.header, *table.rows)
    ]
    lines.insert(1, ["---"] * len(table.header))
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines) if table.rows else ""
    blocks = (f"### {_markdown(table.caption)}", body, _markdown(table.note))
    return "\n\n".join(filter(None, blocks))


def _markdown(text: str) -> str:
    text = wording.one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # An underscore inside a word is plain text already.
    return re.sub(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|^[#+-]", r"\\\g<0>", text)


def latex(report: Report) -> str:
    """A table for each section, and one before it for clinical errors. It needs no package."""
    tables: list[str] = []
    for views in (analysis.by_measure for analysis in report.analyses):
        firsts = {view.headline.clinical: view for view in reversed(views)}
        tables += map(_latex_table, reversed(firsts.values()))
    return "\n\n".join(tables) + "\n"


def _latex_table(analysis: Analysis) -> str:
    leader, lines = analysis.leader(), []
    won = [pair for pair in analysis.differences if pair.winner is leader]
    beaten = {(pair.measure.name, pair.b if pair.a is leader else pair.a) for pair in won}
    # One block for each measure, since seven intervals do not fit across a page.
    measures, is_clinical = analysis.section.answer.measures, analysis.headline.clinical
    for name in (x.name for x in measures if x.clinical == is_clinical and not x.minor):
        lines += [r"\hline", _line(rf"\multicolumn{{4}}{{l}}{{\textit{{{_latex(name)}}}}}")]
        for summary in analysis.ranked:
            figure, answered = summary.figures.get(name), wording.share(summary.shares["answered"])
            value = _latex(wording.with_span(figure))
            value += r"$^\dagger$" if (name, summary.arm) in beaten else ""
            size = f"{figure.n:,}" if figure else ""
            lines.append(_line(_latex(summary.arm.label), value, size, _latex(answered)))
    caption = [
        f"{analysis.title}. {wording.scope(analysis)}",
        *([SYNTHETIC] if analysis.section.synthetic else []),
        *analysis.section.notes,
        *(wording.validity(analysis) if is_clinical else []),
        *filter(None, [wording.disagreement(analysis)]),
        f"{analysis.headline.missing.sentence} Intervals are unadjusted.",
    ]
    mark = rf" $\dagger$: worse than {_latex(leader.label)} (paired, Holm $p<0.05$)."
    return _TABLE % (_latex(" ".join(caption)) + (mark if beaten else ""), "\n".join(lines))


def _line(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in wording.one_line(text))
