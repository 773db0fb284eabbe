"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from inspect_clinical._errors import ClinicalError
from inspect_clinical.data.tables._header import SEARCHED_ROWS, Grid, find_header
from inspect_clinical.data.tables._json import cell_text
from inspect_clinical.data.tables._text import open_bytes

MAX_UNPACKED = 4_000_000_000


def read_xlsx(path: Path, expect: Collection[str], headed: bool) -> Grid:
    """Read the sheet that holds the expected columns."""
    sheets = _sheets(path)
    found = {name: find_header(rows[:SEARCHED_ROWS], expect) for name, rows in sheets.items()}
    if not found:
        return Grid([], iter(()), "row")
    name = max(sheets, key=lambda name: (found[name][1], len(sheets[name])))
    start, hits = found[name]
    if hits and len(rivals := [other for other in found if found[other][1] == hits]) > 1:
        raise ClinicalError(
            f"{path} has the expected columns on {len(rivals)} sheets ({', '.join(rivals)}). "
            "Save the rows to use as one sheet in a workbook of its own."
        )
    width = max(map(len, sheets[name])) if headed else len(expect)
    rows = [(row + [""] * width)[:width] for row in sheets[name]]
    if not headed:
        return Grid(list(expect), enumerate(rows, 1), "row")
    return Grid(rows[start], enumerate(rows[start + 1 :], start + 2), "row")


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    from openpyxl import load_workbook

    with open_bytes(path) as handle:
        content = io.BytesIO(handle.read())
    sheets = {}
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MAX_UNPACKED:
            raise ClinicalError(f"{path} unpacks to over 4 GB. Export it as CSV or Parquet.")
        with warnings.catch_warnings(action="ignore"):  # About styles, which we do not read.
            for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some writers state a size that would hide rows.
                sheets[sheet.title] = [[_text(cell) for cell in row] for row in sheet.iter_rows()]
    except ClinicalError:
        raise
    except Exception:  # openpyxl has no error type of its own for a damaged part.
        raise ClinicalError(
            f"{path} is not a whole XLSX workbook. Unzip it if it is an archive, "
            "or save it again as XLSX or CSV."
        ) from None
    return {name: rows for name, rows in sheets.items() if any(map(any, rows))}


def _text(cell: Any) -> str:
    text = cell_text(cell.value)
    if isinstance(cell.value, str):
        return text.replace("_x000D_", "\r")
    # A code shown as 00123 is stored as 123 with a format of zeros.
    if text.isdigit() and re.fullmatch("0+", cell.number_format or ""):
        return text.zfill(len(cell.number_format))
    return text
