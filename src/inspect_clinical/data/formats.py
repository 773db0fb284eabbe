"""Each table format's reader. It gives a `Grid`: the header as saved, then rows of text."""

import csv
import io
import json
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.decoding import open_bytes, open_text

# Titles and export details may stand above the header, but not without end.
_SEARCHED_ROWS = 30
_SNIFFED_CHARACTERS = 100_000
_SEPARATORS = ",\t;|"
# The csv module's own limit is too low for a patient's notes.
_MAX_FIELD = 10_000_000
# What database shells and chat windows put after the last row.
_FOOTER = re.compile(r"\(\d+ rows?( affected)?\)|```|\x1a")
_PADDING = re.compile(r" (?=[\r\n]*\Z)")

Rows = Iterator[tuple[int, list[str]]]


@dataclass
class Grid:
    """A table as a format gives it: raw names, then rows of text with their place in the file."""

    header: list[str]
    rows: Rows
    unit: str


def column_key(name: str) -> str:
    """A column's name in lower case with underscores: `Patient ID ` is `patient_id`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


def squeezed(name: str) -> str:
    """A name without its word breaks, so that `PatientID` matches `patient_id`."""
    return column_key(name).replace("_", "")


def _find_header(rows: Sequence[Sequence[str]], expect: Collection[str]) -> tuple[int, int]:
    """The index of the likeliest header, and how many expected names it holds."""
    wanted = {squeezed(name) for name in expect}
    hits = [len(wanted & {squeezed(cell) for cell in row if len(cell) < 200}) for row in rows]
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if any(hits):
        # A title such as "Findings" holds a name too, but the header is wider.
        index = max(range(len(rows)), key=lambda i: (hits[i], hits[i] and widths[i]))
        return index, hits[index]
    wide = [index for index, width in enumerate(widths) if width and 2 * width > max(widths)]
    return (wide[0] if wide else 0), 0


def _cell_text(value: object) -> str:
    """A typed cell as the text that a CSV would hold; lists and objects become JSON."""
    if isinstance(value, str):
        # JSON can spell half a surrogate pair, which no UTF-8 file can hold.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers, which pandas cells may hold.
        value = value.tolist()
    if value is None or value != value:
        return ""
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return str(value)


def _as_text(rows: Iterable[Iterable[object]]) -> Rows:
    return enumerate((list(map(_cell_text, row)) for row in rows), 1)


@dataclass(frozen=True)
class _Dialect:
    """How a file is delimited. A space follows each separator if `spaced`, each row if `padded`."""

    separator: str
    skipped: int = 0
    spaced: bool = False
    padded: bool = False
    quoted: bool = True


def read_delimited(path: Path, encoding: str, expect: Collection[str], headed: bool) -> Grid:
    """Read CSV or TSV: find the separator and the header, and refuse a row of the wrong width."""
    with open_text(path, encoding) as handle:
        first = [line[:_SNIFFED_CHARACTERS] for line in islice(handle, _SEARCHED_ROWS)]
    dialect = _sniff(first, path, expect, headed)
    if dialect.separator == "\t" and not _quoting_holds(path, encoding, dialect):
        # Many programs write tab-separated text with no quoting, so a quote is just a character.
        dialect = replace(dialect, quoted=False)
    rows = _rows(path, encoding, dialect)
    header = next(rows, (0, []))[1] if headed else list(expect)
    return Grid(header, _rows_of_width(rows, header, path), "line")


def _sniff(lines: list[str], path: Path, expect: Collection[str], headed: bool) -> _Dialect:
    if not lines:
        return _Dialect(",")
    separators = sorted(_SEPARATORS, key=lambda s: s != "\t" or ".tsv" not in path.suffixes)
    if re.fullmatch(r"sep=.\s*", lines[0], re.IGNORECASE):
        separators, lines = [lines[0][4]], ["", *lines[1:]]
    found = []
    for separator in separators:
        read = partial(csv.reader, delimiter=separator, skipinitialspace=True)
        rows = [next(read([line.rstrip("\r\n")]), []) for line in lines]
        index, hits = _find_header(rows, expect) if headed else (0, 0)
        fits = hits if headed else len(rows[0]) == len(expect)
        header = rows[index] if fits else next(filter(None, rows), [])
        found.append((fits, len(header), separator, index))
    _, _, separator, index = max(found, key=lambda entry: entry[:2])
    line = lines[index].rstrip("\r\n")
    spaced = separator in line and line.count(separator) == line.count(separator + " ")
    return _Dialect(separator, index, spaced, padded=headed and line.endswith(" "))


def _quoting_holds(path: Path, encoding: str, dialect: _Dialect) -> bool:
    try:
        for _ in _rows(path, encoding, dialect):
            pass
    except ClinicalError as error:
        # A quote left open at the end means a file cut short, not a file without quoting.
        return "end of data" in str(error.__cause__)
    return True


def _rows(path: Path, encoding: str, dialect: _Dialect) -> Rows:
    with open_text(path, encoding) as handle:
        lines: Iterable[str] = islice(handle, dialect.skipped, None)
        reader = csv.reader(
            (_PADDING.sub("", line) for line in lines) if dialect.padded else lines,
            delimiter=dialect.separator,
            skipinitialspace=dialect.spaced,
            quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
            strict=True,
        )
        line = dialect.skipped + 1
        try:
            while (row := _next_row(reader)) is not None:
                yield line, row
                line = dialect.skipped + reader.line_num + 1
        except csv.Error as error:
            problem = (
                f"a field is longer than {_MAX_FIELD:,} characters. Check for an unclosed quote."
                if "field limit" in str(error)
                else "a quoted field is not closed properly. Check that the file is whole, and "
                'that a quote inside a quoted field is doubled ("").'
            )
            raise ClinicalError(f"{path}, line {line}: {problem}") from error


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    usual = csv.field_size_limit(_MAX_FIELD)  # It is the whole process's, so it is put back.
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(usual)


def _rows_of_width(rows: Rows, header: list[str], path: Path) -> Rows:
    width = len(header)
    named = max((index + 1 for index, name in enumerate(header) if name.strip()), default=0)
    for line, row in rows:
        if len(row) != width:
            text = "".join(row).strip()
            if not text or _FOOTER.fullmatch(text):
                continue
            if len(row) < named or "".join(row[named:]).strip():
                raise ClinicalError(
                    f"{path}, line {line}: the row has {len(row)} fields where the table has "
                    f"{named} columns. Check that the file is whole, and put quotes around "
                    "text that holds the separator or a line break."
                )
            row = (row + [""] * width)[:width]
        yield line, row


def read_json(path: Path, encoding: str, expect: Collection[str]) -> Grid:
    """Read JSON objects: one a line, in a list, keyed by their id, or column by column."""
    with open_text(path, encoding) as handle:
        values = _json_values(handle, path)
    records = _records(values[0], expect) if len(values) == 1 else values
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise ClinicalError(
                f"{path}, record {number}: this is not a JSON object. "
                'Give one object for each row, such as {"column": "value"}.'
            )
    header = list(dict.fromkeys(key for record in records for key in record))
    return Grid(header, _as_text(map(record.get, header) for record in records), "record")


def _json_values(handle: IO[str], path: Path) -> list[Any]:
    """The value on each line or, if the first line does not hold one, the whole file's."""
    values = []
    for number, line in enumerate(handle, 1):
        try:
            if line.strip():
                values.append(_loads(line, path, number))
        except ClinicalError:
            if values:
                raise
            return [_loads(line + handle.read(), path, number)]
    return values


def _loads(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text.rstrip(), strict=False)
    except json.JSONDecodeError as error:
        raise ClinicalError(
            f"{path}, line {first_line + error.lineno - 1}, column {error.colno}: this is not "
            f"valid JSON ({error.msg}). Check that the file is whole, and holds nothing but one "
            "JSON value, or one on each line."
        ) from None
    except (RecursionError, ValueError):
        raise ClinicalError(
            f"{path} holds JSON that is nested too deeply or has a number too long to read. "
            "Export it as one flat object for each row."
        ) from None


def _records(value: Any, expect: Collection[str]) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    members = list(value.values())
    if {squeezed(key) for key in value} & {squeezed(name) for name in expect}:
        if all(isinstance(member, dict) for member in members):
            keys = dict.fromkeys(key for member in members for key in member)
            return [{name: cells.get(key) for name, cells in value.items()} for key in keys]
        if all(isinstance(m, list) and len(m) == len(members[0]) for m in members):
            return [dict(zip(value, row, strict=True)) for row in zip(*members, strict=True)]
        return [value]
    if members and all(isinstance(member, dict) for member in members):
        return [{"id": key, **record} for key, record in value.items()]
    lists = [m for m in members if isinstance(m, list) and m and isinstance(m[0], dict)]
    return lists[0] if len(lists) == 1 else [value]


def read_parquet(path: Path, expect: Collection[str]) -> Grid:
    """Read Parquet in batches. Nested columns, which can be huge, are read only if expected."""
    from pyarrow import ArrowException, parquet, types

    wanted = {squeezed(name) for name in expect}

    def rows() -> Iterator[Sequence[Any]]:
        with open_bytes(path) as handle:
            try:
                fields = (file := parquet.ParquetFile(handle)).schema_arrow
                flat = {field.name for field in fields if not types.is_nested(field.type)}
                yield (header := [x for x in fields.names if x in flat or squeezed(x) in wanted])
                for batch in file.iter_batches(columns=header):
                    yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
            except (ArrowException, OSError):
                problem = "is not a whole Parquet file. Copy or export it again."
                raise ClinicalError(f"{path} {problem}") from None

    return Grid(list(next(found := rows())), _as_text(found), "row")


def read_frame(frame: Any) -> Grid:
    """Read a polars or pandas frame. Named levels of a pandas index count as columns."""
    if isinstance(frame, pl.DataFrame):
        return Grid(frame.columns, _as_text(frame.iter_rows()), "row")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels)
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    return Grid([str(name) for name in frame.columns], _as_text(rows), "row")


def read_xlsx(path: Path, expect: Collection[str], headed: bool) -> Grid:
    """Read the sheet of a workbook that holds the expected columns."""
    sheets = _sheets(path)
    found = {name: _find_header(rows[:_SEARCHED_ROWS], expect) for name, rows in sheets.items()}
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
        with warnings.catch_warnings(action="ignore"):  # About styles, which we do not read.
            for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some writers state a size that would hide rows.
                sheets[sheet.title] = list(map(_sheet_row, sheet.iter_rows()))
    except Exception:  # openpyxl has no error type of its own for a damaged part.
        raise ClinicalError(
            f"{path} is not a whole XLSX workbook. Unzip it if it is an archive, "
            "or save it again as XLSX or CSV."
        ) from None
    return {name: rows for name, rows in sheets.items() if any(map(any, rows))}


def _sheet_row(cells: Iterable[Any]) -> list[str]:
    row = []
    for cell in cells:
        text = _cell_text(cell.value).replace("_x000D_", "\r")
        # A code shown as 00123 is stored as 123 with a format of zeros.
        code = text.isdigit() and not isinstance(cell.value, str) and cell.number_format
        row.append(text.zfill(len(code)) if code and not code.strip("0") else text)
    while row and not row[-1]:
        row.pop()
    return row
