"""`results.md` and `results.tex`. Every name goes through the format's escaping."""

import re
from collections.abc import Sequence

from inspect_clinical.compare.analysis import Analysis, Comparison
from inspect_clinical.compare.arms import Arm
from inspect_clinical.compare.summary import ArmSummary
from inspect_clinical.report import wording
from inspect_clinical.report.methods import methods
from inspect_clinical.report.tables import TextTable, section_tables
from inspect_clinical.scorers.figures import Figure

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


def markdown(report: Comparison) -> str:
    """The verdicts, the tables and the methods."""
    blocks = ["# Model comparison"]
    if any(report.synthetic):
        blocks.append(f"**{SYNTHETIC}**")
    if report.remarks:
        blocks.append("\n".join(f"- {_markdown(remark)}" for remark in report.remarks))
    for analysis in report.analyses:
        verdict, sentences = wording.outcome(analysis)
        blocks.append(f"## {_markdown(analysis.title)}")
        details = _markdown(" ".join([*sentences, wording.scope(analysis)]))
        blocks.append(f"**{_markdown(verdict)}.** {details}")
        blocks += map(_markdown_table, section_tables(analysis))
    return "\n\n".join([*blocks, "## Methods", *map(_markdown, methods(report))]) + "\n"


def _markdown_table(table: TextTable) -> str:
    lines = [[_markdown(_text(cell)) for cell in row] for row in (table.header, *table.rows)]
    lines.insert(1, ["---"] * len(table.header))
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines) if table.rows else ""
    blocks = (f"### {_markdown(table.caption)}", body, _markdown(table.note))
    return "\n\n".join(filter(None, blocks))


def _markdown(text: str) -> str:
    text = wording.one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # An underscore inside a word is plain text already.
    return re.sub(r"[\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|^[#+-]", r"\\\g<0>", text)


def latex(report: Comparison) -> str:
    """One table for each section, to be input into a paper. It needs no package."""
    return "\n\n".join(map(_latex_table, report.analyses)) + "\n"


def _latex_table(analysis: Analysis) -> str:
    names = [measure.name for measure in analysis.section.answer.measures]
    summaries, leader = analysis.ranked, analysis.leader()
    beaten = {
        (c.measure.name, arm)
        for c in analysis.differences
        for arm in (c.a, c.b)
        if c.winner is leader and arm is not leader
    }
    # One block for each measure, since seven intervals do not fit across a page.
    blocks = [
        [
            _line([rf"\multicolumn{{4}}{{l}}{{\textit{{{_latex(name)}}}}}"]),
            *(_line([_latex(s.arm.label), *_cells(s, name, beaten)]) for s in summaries),
        ]
        for name in names
    ]
    caption = " ".join(
        [
            f"{analysis.title}. {wording.scope(analysis)}",
            *([SYNTHETIC] if analysis.section.synthetic else []),
            *(f"{s.arm.label} {note}." for s in summaries for note in s.arm.notes),
            analysis.headline.missing.sentence,
            "Intervals are unadjusted.",
        ]
    )
    mark = rf" $\dagger$: worse than {_latex(leader.label)} (paired, Holm $p<0.05$)."
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\footnotesize",
            rf"\caption{{{_latex(caption)}{mark if beaten else ''}}}",
            r"\begin{tabular}{llrr}",
            r"\hline",
            _line(["Model", r"Value (95\% CI)", "$n$", "Answered"]),
            *(line for block in blocks for line in (r"\hline", *block)),
            r"\hline",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )


def _cells(summary: ArmSummary, name: str, beaten: set[tuple[str, Arm]]) -> list[str]:
    figure = summary.figures.get(name)
    mark = r"$^\dagger$" if (name, summary.arm) in beaten else ""
    return [
        _latex(wording.with_span(figure)) + mark,
        f"{figure.n:,}" if figure else "",
        _latex(wording.share(summary.shares["answered"])),
    ]


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in wording.one_line(text))


def _text(cell: str | Figure) -> str:
    return cell if isinstance(cell, str) else wording.with_span(cell)
