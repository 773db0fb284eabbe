"""The score table as CSV, Parquet or XLSX. Unlike a report, it holds patient text."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from inspect_clinical._files import atomic_file
from inspect_clinical._messages import ClinicalError, listed, progress
from inspect_clinical.comparison.table import scores
from inspect_clinical.report.frames import csv_text

PATIENT_TEXT = (
    "This file holds patient text: replies, references and ids. Keep it with the source data, and "
    "share the report instead."
)

_SUFFIXES = (".csv", ".parquet", ".xlsx")
# Excel's own limits.
_CELL_CHARACTERS = 32_767
_SHEET_ROWS = 1_048_575
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def export_scores(logs: Sequence[Path], path: Path) -> int:
    """Write the score table of some logs in the format that `path` ends in, and count its rows."""
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        raise ClinicalError(f"--out {path} must be a file whose name ends in {listed(_SUFFIXES)}.")
    table = scores(logs)
    with atomic_file(path) as scratch:
        if suffix == ".csv":
            scratch.write_bytes(csv_text(table.columns, table.iter_rows()).encode())
        elif suffix == ".parquet":
            table.write_parquet(scratch, metadata={"warning": PATIENT_TEXT})
        else:
            _workbook(table, scratch)
    return len(table)


def _workbook(table: pl.DataFrame, path: Path) -> None:
    from openpyxl import Workbook

    if len(table) > _SHEET_ROWS:
        raise ClinicalError(f"A sheet holds {_SHEET_ROWS:,} rows. Export to .csv or .parquet.")
    for column in table.select(pl.col(pl.String)):
        if len(rows := (column.str.len_chars() > _CELL_CHARACTERS).arg_true()):
            raise ClinicalError(
                f"The {column.name} in row {rows[0] + 1} is longer than the {_CELL_CHARACTERS:,} "
                "characters of a spreadsheet's cell. Export to .csv or .parquet."
            )
    book = Workbook(write_only=True)
    book.properties.description = PATIENT_TEXT
    sheet = book.create_sheet("Scores (patient text)")
    sheet.freeze_panes = "A2"

    with progress("Writing the workbook", len(table)) as advance:
        for row in (table.columns, *table.iter_rows()):
            sheet.append([text_cell(sheet, x) if isinstance(x, str) else x for x in row])
            advance(1)
    book.save(path)


def text_cell(sheet: Any, value: object) -> Any:
    """A workbook's cell in which a text stays a text, even if it looks like a formula."""
    from openpyxl.cell.cell import WriteOnlyCell

    if not isinstance(value, str):
        return WriteOnlyCell(sheet, value)
    # XML cannot hold a control character, and Excel reads this form back as one.
    cell = WriteOnlyCell(sheet, _NOT_XML.sub(lambda x: f"_x{ord(x[0]):04X}_", value))
    cell.data_type, cell.number_format = "s", "@"
    return cell
