"""CSV and its relatives."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from inspect_clinical._errors import ClinicalError
from inspect_clinical.data.tables._header import SEARCHED_ROWS, Grid, Rows, find_header
from inspect_clinical.data.tables._limits import LONG_FIELD, MAX_FIELD, MAX_LINE
from inspect_clinical.data.tables._text import open_text

_SEPARATORS = ",\t;|"
_SNIFFED = 100_000

# What database shells and chat windows put after the last row.
_FOOTER = re.compile(r"\(\d+ rows?( affected)?\)|```|\x1a")


@dataclass(frozen=True)
class _Layout:
    separator: str
    skipped: int = 0
    spaced: bool = False
    padded: bool = False
    quoted: bool = True


def read_delimited(path: Path, encoding: str, expect: Collection[str], headed: bool) -> Grid:
    """Find the separator and the header, and refuse a row of the wrong width."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    with open_text(path, encoding) as handle:
        first = [line[:_SNIFFED] for line in islice(_lines(handle, path), SEARCHED_ROWS)]
    layout = _sniff(first, path, expect, headed)
    if layout.separator == "\t" and not _quoting_holds(path, encoding, layout):
        # Many programs write tab-separated text with no quoting, so a quote is just a character.
        layout = replace(layout, quoted=False)
    rows = _rows(path, encoding, layout)
    header = next(rows, (0, []))[1] if headed else list(expect)
    return Grid(header, _of_width(rows, header, path), "line")


def _lines(handle: IO[str], path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(partial(handle.readline, MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise ClinicalError(
                f"{path}, line {number}: the line is longer than {MAX_LINE:,} characters. "
                "Check that the file is a table, with one row to a line."
            )
        yield line


def _sniff(lines: list[str], path: Path, expect: Collection[str], headed: bool) -> _Layout:
    if not lines:
        return _Layout(",")
    separators = sorted(_SEPARATORS, key=lambda s: s != "\t" or ".tsv" not in path.suffixes)
    if re.fullmatch(r"sep=.\s*", lines[0], re.IGNORECASE):
        separators, lines = [lines[0][4]], ["", *lines[1:]]
    found = []
    for separator in separators:
        rows = [_split(line, separator) for line in lines]
        index, hits = find_header(rows, expect) if headed else (0, 0)
        fits = hits if headed else len(rows[0]) == len(expect)
        found.append((fits, len(rows[index]) if fits else len(_first_wide(rows)), separator, index))
    _, _, separator, index = max(found, key=lambda entry: entry[:2])
    line = lines[index].rstrip("\r\n")
    spaced = separator in line and line.count(separator) == line.count(separator + " ")
    return _Layout(separator, index, spaced, padded=headed and line.endswith(" "))


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True), [])


def _first_wide(rows: list[list[str]]) -> list[str]:
    return next((row for row in rows if row), [])


def _quoting_holds(path: Path, encoding: str, layout: _Layout) -> bool:
    try:
        for _ in _rows(path, encoding, layout):
            pass
    except ClinicalError as error:
        # A quote left open at the end means a file cut short, not a file without quoting.
        return "end of data" in str(error.__cause__)
    return True


def _rows(path: Path, encoding: str, layout: _Layout) -> Rows:
    with open_text(path, encoding) as handle:
        lines: Iterable[str] = islice(_lines(handle, path), layout.skipped, None)
        reader = csv.reader(
            _unpadded(lines) if layout.padded else lines,
            delimiter=layout.separator,
            skipinitialspace=layout.spaced,
            quoting=csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE,
            strict=True,
        )
        line = layout.skipped + 1
        try:
            for row in reader:
                yield line, row
                line = layout.skipped + reader.line_num + 1
        except csv.Error as error:
            problem = (
                f"{LONG_FIELD} Check for an unclosed quote."
                if "field limit" in str(error)
                else "a quoted field is not closed properly. Check that the file is whole, and "
                'that a quote inside a quoted field is doubled ("").'
            )
            raise ClinicalError(f"{path}, line {line}: {problem}") from error


def _unpadded(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        body = line.rstrip("\r\n")
        yield body.removesuffix(" ") + line[len(body) :]


def _of_width(rows: Rows, header: list[str], path: Path) -> Rows:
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
