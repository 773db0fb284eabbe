"""The blinded workbook. It is given only texts and codes, so it has nothing else to reveal."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from inspect_clinical._files import atomic_file
from inspect_clinical._messages import ClinicalError
from inspect_clinical.report.export import text_cell
from inspect_clinical.review.ratings import CODE, EXCERPT, MINOR, MOST_ERRORS, SIGNIFICANT, SUMMARY
from inspect_clinical.review.selection import Entry

PATIENT_TEXT = "This workbook holds patient text. Keep and send it as you would the records."

_WIDTHS = {
    **{CODE: 21, "Case": 7, "Source": 58, "Reference": 32, SUMMARY: 42},
    **{SIGNIFICANT: 13, MINOR: 10, "Comment": 24},
}
_TO_FILL = (SIGNIFICANT, MINOR, "Comment")
_LONG_TEXTS, _LONG_WIDTHS = "Long texts", {"Text": 30, "In full": 120}
# A row is at most 409 points high, and a spreadsheet hides the lines that do not fit.
_LINE_POINTS, _MOST_LINES = 15, 26

_INSTRUCTIONS = {
    "Patient text": PATIENT_TEXT,
    "Your task": (
        "Each row of the sheet Ratings is one summary. Read it against its source, and fill in the "
        "yellow cells. The reference is the summary on record: it shows what mattered, but the "
        "source decides what is true."
    ),
    "What is an error": (
        "A statement that the source does not support or contradicts; an important finding that "
        "is left out; a wrong side, site, size or severity; a wrong or invented comparison with "
        "an earlier study. Count each once. Other wording for the same meaning is not an error."
    ),
    "Significant": "How many errors could change the patient's care. Write 0 if there are none.",
    "Minor": "How many errors would not change the patient's care. Write 0 if there are none.",
    "Comments": "Anything that you want to note. No figure uses it.",
    "Blank is not zero": (
        "A blank row counts as not rated. If you cannot do them all, work from the top and stop "
        "after a whole case, instead of choosing rows."
    ),
    "Blinding": (
        "The cases are in random order, and so are the summaries within each case. Every summary "
        "is shown one sentence a line, without its headings and bullets, so do not rate layout. "
        "Where several systems wrote the same summary, it appears once."
    ),
    "Saving": (
        "Save as .xlsx, or save the sheet Ratings as CSV. You may filter, sort whole rows and add "
        "columns. Keep the codes and the headings as they are. If several people rate, each fills "
        "in a copy alone."
    ),
}

_GRID = Side(style="thin", color="BFBFBF")
_HEADER, _BAND, _YELLOW = (PatternFill("solid", fgColor=x) for x in ("D9E1F2", "F2F2F2", "FFF9DB"))


def check_destination(path: Path) -> None:
    """Refuse to replace a file, which may hold a day's ratings."""
    if path.suffix.lower() != ".xlsx":
        raise ClinicalError(f"--out {path} must be a file whose name ends in .xlsx.")
    if path.exists():
        raise ClinicalError(
            f"{path} exists, and may hold ratings. Choose another name with --out, or delete it."
        )


def write_workbook(entries: Sequence[Entry], path: Path) -> None:
    """Write the instructions, a row for each summary, and any text too long for its row."""
    book = Workbook()
    book.remove(book.active)
    book.properties.description = PATIENT_TEXT
    guide = _sheet(book, "Instructions", {"Rating summaries": 22, "How it works": 100})
    for instruction in _INSTRUCTIONS.items():
        _append(guide, instruction)[0].font = Font(name="Calibri", size=11, bold=True)
    long_texts = _ratings(_sheet(book, "Ratings", _WIDTHS), entries)
    if long_texts:
        sheet = _sheet(book, _LONG_TEXTS, _LONG_WIDTHS)
        for name, text in long_texts.items():
            for piece in _pieces(text, _LONG_WIDTHS["In full"]):
                _append(sheet, (name, piece))
    with atomic_file(path) as scratch:
        book.save(scratch)
        check_destination(path)


def _ratings(sheet: Any, entries: Sequence[Entry]) -> dict[str, str]:
    """Fill the sheet, and return by name the texts that did not fit."""
    long_texts = {}

    def fitted(text: str, column: str, name: str) -> str:
        if len(_lines(text, _WIDTHS[column])) <= _MOST_LINES:
            return text
        long_texts[name] = text
        start = next(_pieces(text, _WIDTHS[column], _MOST_LINES - 6))
        return f"{EXCERPT} Read it all on the sheet {_LONG_TEXTS}: {name}.]\n{start}"

    for number, entry in enumerate(entries, 1):
        source = fitted(entry.case.source, "Source", f"case {number}, source")
        reference = fitted(entry.case.reference, "Reference", f"case {number}, reference")
        for code, summary in entry.summaries.items():
            # Every row has its case's texts, so that it survives sorting.
            texts = source, reference, fitted(summary, SUMMARY, f"summary {code}")
            cells = _append(sheet, (code, number, *texts, *(None for _ in _TO_FILL)))
            for column, cell in zip(_WIDTHS, cells, strict=True):
                if column in _TO_FILL:
                    cell.fill = _YELLOW
                elif number % 2 == 0:
                    cell.fill = _BAND
    counts = DataValidation("whole", "0", str(MOST_ERRORS), allow_blank=True, operator="between")
    counts.showErrorMessage, counts.error = True, "Write the number of errors, or 0 for none."
    for column in (SIGNIFICANT, MINOR):
        letter = get_column_letter(list(_WIDTHS).index(column) + 1)
        counts.add(f"{letter}2:{letter}{sheet.max_row}")
    sheet.add_data_validation(counts)
    sheet.auto_filter.ref = sheet.dimensions
    return long_texts


def _sheet(book: Any, title: str, widths: dict[str, int]) -> Any:
    sheet = book.create_sheet(title)
    for number, width in enumerate(widths.values(), 1):
        sheet.column_dimensions[get_column_letter(number)].width = width
    for cell in _append(sheet, list(widths)):
        cell.font, cell.fill = Font(name="Calibri", size=11, bold=True), _HEADER
    sheet.freeze_panes, sheet.print_title_rows = "A2", "1:1"
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    return sheet


def _append(sheet: Any, values: Sequence[object]) -> list[Any]:
    """Add a row that is high enough to show its texts. Not every spreadsheet works that out."""
    cells = [text_cell(sheet, value) for value in values]
    sheet.append(cells)
    lines = 1
    for cell in cells:
        cell.alignment = Alignment(horizontal="left", vertical="top", wrap_text=True)
        cell.border = Border(_GRID, _GRID, _GRID, _GRID)
        width = sheet.column_dimensions[cell.column_letter].width
        lines = max(lines, len(_lines(str(cell.value), width)))
    sheet.row_dimensions[cells[0].row].height = _LINE_POINTS * (min(lines, _MOST_LINES) + 1)
    return cells


def _lines(text: str, width: int) -> list[str]:
    """The text, cut about where a cell of this width would wrap it. No character is lost."""
    # Capitals are wider than the digits that a column's width counts, and CJK is twice as wide.
    stretch = 2 if max(text, default="") >= "\u2e80" else 1.2 if text.isupper() else 1
    wrapper = textwrap.TextWrapper(
        math.floor(width / stretch),
        expand_tabs=False,
        replace_whitespace=False,
        drop_whitespace=False,
    )
    return [part for line in text.splitlines(keepends=True) for part in wrapper.wrap(line)]


def _pieces(text: str, width: int, size: int = _MOST_LINES - 2) -> Iterator[str]:
    lines = _lines(text, width)
    return ("".join(lines[start : start + size]) for start in range(0, len(lines), size))
