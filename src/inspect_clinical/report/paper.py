"""`table.tex`, `table.md` and `table.csv`: arms down, tasks across, and no average."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspect_clinical.comparison.analysis import Analysis, Report
from inspect_clinical.comparison.arms import Arm, Section
from inspect_clinical.report import wording
from inspect_clinical.report.documents import SYNTHETIC
from inspect_clinical.report.escaping import as_latex, as_markdown
from inspect_clinical.report.text_table import in_parts
from inspect_clinical.scorers.figures import Figure

BETTER, WORSE, WITHIN = "*", "†", "‡"
_IN_LATEX = {BETTER: "*", WORSE: r"\dagger", WITHIN: r"\ddagger"}
# What fits on an article's page.
_MOST_TASKS, _MOST_ARMS = 4, 14
_TABLE = r"""\begin{table}[htbp]
\centering\footnotesize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{1.3}
\caption{%s}
\smallskip
\begin{tabular}{%s}
\hline
%s
\hline
\end{tabular}
\end{table}"""


@dataclass(frozen=True)
class _Cell:
    """One arm on one task.

    Attributes:
        marks: How it stands to the comparator: the reference, or else the leader.
        samples: Those that it was given, `missing` being the share without an answer.
    """

    figure: Figure
    marks: str
    is_comparator: bool
    samples: int
    missing: float


@dataclass(frozen=True)
class _Column:
    analysis: Analysis
    cells: dict[str, _Cell]  # By the arm's name.

    @property
    def samples(self) -> int:
        return max((cell.samples for cell in self.cells.values()), default=0)

    @property
    def heading(self) -> list[str]:
        headline = self.analysis.headline
        direction = ", lower is better" if headline.lower_is_better else ""
        return [self.analysis.title, headline.title + direction, f"n = {self.samples:,}"]

    def remark(self, cell: _Cell) -> str:
        """Where a cell does not rest on all of the column's samples."""
        size = [f"n = {cell.samples:,}"] if cell.samples != self.samples else []
        missing = [f"{wording.share(cell.missing)} missing"] if cell.missing else []
        return ", ".join([*size, *missing])


def _column(analysis: Analysis) -> _Column:
    reference = analysis.section.reference
    own = [arm for arm in analysis.measured if not arm.automatic]
    comparator = reference if reference in analysis.measured else analysis.leader(own)
    assert comparator
    rivals, cells = analysis.rivals(comparator), {}

    def marks(arm: Arm) -> str:
        pair = rivals.get(arm)
        if pair is None:
            return ""
        if pair.winner is arm:
            return BETTER
        return (WORSE if pair.winner else "") + (WITHIN if pair.within_margin else "")

    for x in analysis.summaries:
        if figure := x.figures.get(analysis.headline.name):
            is_comparator, missing = x.arm is comparator and bool(rivals), 1 - x.shares["answered"]
            cells[x.arm.label] = _Cell(figure, marks(x.arm), is_comparator, len(x.arm.ids), missing)
    return _Column(analysis, cells)


def _arms(columns: Sequence[_Column]) -> list[str]:
    arms = [arm for x in columns for arm in x.analysis.section.arms if arm.label in x.cells]
    return list(dict.fromkeys(arm.label for arm in sorted(arms, key=lambda arm: arm.automatic)))


def cells(report: Report) -> tuple[list[str], list[list[object]]]:
    """The header and the rows for a spreadsheet, at full precision."""
    columns = list(map(_column, report.analyses))
    header = ["arm"]
    for x in columns:
        parts = x.analysis.headline.name, "ci_low", "ci_high", "mark", "n", "missing"
        header += [f"{x.analysis.title}: {part}" for part in parts]
    words = {BETTER: "better", WORSE: "worse", WITHIN: "within margin"}
    rows: list[list[object]] = []
    for arm in _arms(columns):
        row: list[object] = [arm]
        rows.append(row)
        for cell in (column.cells.get(arm) for column in columns):
            if cell is None:
                row += [None] * 6
                continue
            mark = "comparator" if cell.is_comparator else ", ".join(words[x] for x in cell.marks)
            row += [cell.figure.value, cell.figure.low, cell.figure.high]
            row += [mark, cell.samples, cell.missing]
    return header, rows


def markdown(report: Report) -> str:
    """The table, and its key."""
    columns = list(map(_column, report.analyses))
    lines = [["Arm", *(as_markdown("{}: {} ({})".format(*x.heading)) for x in columns)]]
    lines.append(["---"] * len(lines[0]))
    for arm in _arms(columns):
        lines.append([as_markdown(arm), *(_markdown_cell(x, x.cells.get(arm)) for x in columns)])
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{table}\n\n{as_markdown(_caption(report, columns))}\n"


def _markdown_cell(column: _Column, cell: _Cell | None) -> str:
    if cell is None:
        return "-"
    value, span = wording.number(cell.figure.value), wording.span(cell.figure)
    value = f"**{value}**" if cell.is_comparator else value + as_markdown(cell.marks)
    details = "; ".join(filter(None, (span, column.remark(cell))))
    return f"{value} ({details})" if details else value


def latex(report: Report) -> str:
    """The table, in as many parts as a page needs. It uses no package."""
    parts = []
    for columns in in_parts(list(map(_column, report.analyses)), _MOST_TASKS):
        for arms in in_parts(_arms(columns), _MOST_ARMS):
            caption = as_latex(_caption(report, columns)).replace("{*}", "$^{*}$")
            for mark in (WORSE, WITHIN):
                caption = caption.replace(mark, f"$^{{{_IN_LATEX[mark]}}}$")
            parts.append(_TABLE % (caption, *_tabular(columns, arms)))
    return "\n\n".join(parts) + "\n"


def _tabular(columns: Sequence[_Column], arms: Sequence[str]) -> tuple[str, str]:
    share = min(0.72 / len(columns), 0.3)
    widths = [min(1 - share * len(columns), 0.4), *[share] * len(columns)]
    layout = "".join(rf"p{{\dimexpr{width:.2f}\linewidth-2\tabcolsep}}" for width in widths)

    def line(first: str, rest: Sequence[str]) -> str:
        cells = [rf"\raggedright {first}", *(rf"\centering {cell}" for cell in rest)]
        return " & ".join(cells) + r" \tabularnewline"

    headings = [r" \\ ".join(as_latex(x, breakable=True) for x in c.heading) for c in columns]
    size = r"\scriptsize " if len(columns) == _MOST_TASKS else ""
    lines = [line("Arm", [size + heading for heading in headings]), r"\hline"]
    for arm in arms:
        cells = [_latex_cell(column, column.cells.get(arm)) for column in columns]
        lines.append(line(as_latex(arm, breakable=True), cells))
    return layout, "\n".join(lines)


def _latex_cell(column: _Column, cell: _Cell | None) -> str:
    if cell is None:
        return "--"
    value = wording.number(cell.figure.value).replace("-", "$-$")
    marks = "".join(_IN_LATEX[mark] for mark in cell.marks)
    value = rf"\textbf{{{value}}}" if cell.is_comparator else value
    small = filter(None, (wording.span(cell.figure), column.remark(cell)))
    lines = [value + (rf"\rlap{{$^{{{marks}}}$}}" if marks else "")]
    return r" \\ ".join([*lines, *(rf"{{\scriptsize {as_latex(text)}}}" for text in small)])


def _comparator(section: Section) -> str:
    if section.reference:
        return "the reference"
    is_mixed = len({arm.automatic for arm in section.arms}) > 1
    return "the top arm, baselines aside" if is_mixed else "the top arm"


def _caption(report: Report, columns: Sequence[_Column]) -> str:
    sections = [column.analysis.section for column in columns]
    marks = "".join(cell.marks for column in columns for cell in column.cells.values())
    bold = dict.fromkeys(map(_comparator, sections))
    sentences = [
        *([f"{report.title.removesuffix('.')}."] if report.title else []),
        *([SYNTHETIC] if any(section.synthetic for section in sections) else []),
        "Each task's deciding measure, with its unadjusted 95% bootstrap interval.",
        f"Bold: what the others are tested against ({', or else '.join(sorted(bold))}).",
        f"{BETTER} Better and {WORSE} worse than it (paired, Holm-corrected p < 0.05).",
    ]
    if WITHIN in marks:
        margins = dict.fromkeys(f"{x:g}" for section in sections for x in section.margins.values())
        named = (f"{x.name} {m:g}" for x in sections for m in x.margins.values())
        size = next(iter(margins)) if len(margins) == 1 else f"the margin ({'; '.join(named)})"
        sentences.append(f"{WITHIN} No worse than it by more than {size} (one-sided).")
    if any(cell.missing for column in columns for cell in column.cells.values()):
        sentences.append("Missing: the share of samples without a usable answer.")
    if unfinished := [arm for section in sections for arm in section.arms if arm.unfinished]:
        sentences.append(f"Unfinished: {wording.names(unfinished)}.")
    return " ".join(sentences)
