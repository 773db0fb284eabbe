"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from inspect_clinical._errors import ClinicalError
from inspect_clinical.data.tables._header import SEARCHED_ROWS, Grid, find_header
from inspect_clinical.data.tables._json import cell_text
from inspect_clinical.data.tables._limits import MAX_WORKBOOK, check_unpacked
from inspect_clinical.data.tables._text import open_bytes

_SHEET_ROWS = 1_048_576  # Excel's own limit.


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
    header, skipped = (sheets[name][start], start + 1) if headed else (list(expect), 0)
    # As wide as the header: one stray cell in a far corner must not widen every row.
    blank = [""] * len(header)
    numbered = enumerate(sheets[name][skipped:], skipped + 1)
    return Grid(header, ((n, (row + blank)[: len(header)]) for n, row in numbered if row), "row")


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    from openpyxl import load_workbook

    with open_bytes(path) as handle:
        content = io.BytesIO(handle.read())
    sheets = {}
    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(content).infolist())
        check_unpacked(path, path.stat().st_size, unpacked)
        if unpacked > MAX_WORKBOOK:
            raise ClinicalError(f"{path} unpacks to over 4 GB. Export it as CSV or Parquet.")
        with warnings.catch_warnings(action="ignore"):  # About styles, which we do not read.
            for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some writers state a size that would hide rows.
                sheets[sheet.title] = list(map(_row, islice(sheet.iter_rows(), _SHEET_ROWS + 1)))
                if len(sheets[sheet.title]) > _SHEET_ROWS:
                    raise ClinicalError(
                        f"{path} has a sheet of over {_SHEET_ROWS:,} rows. Export it as CSV."
                    )
    except ClinicalError:
        raise
    except Exception:  # openpyxl has no error type of its own for a damaged part.
        raise ClinicalError(
            f"{path} is not a whole XLSX workbook. Unzip it if it is an archive, "
            "or save it again as XLSX or CSV."
        ) from None
    return {name: rows for name, rows in sheets.items() if any(map(any, rows))}


def _row(cells: Iterable[Any]) -> list[str]:
    row = ["" if cell.value is None else _text(cell) for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row


def _text(cell: Any) -> str:
    text = cell_text(cell.value)
    if isinstance(cell.value, str):
        return text.replace("_x000D_", "\r")
    # A code shown as 00123 is stored as 123 with a format of zeros.
    if text.isdigit() and re.fullmatch("0+", cell.number_format or ""):
        return text.zfill(len(cell.number_format))
    return text
