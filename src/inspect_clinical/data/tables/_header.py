"""Finding a table's header and matching its names to ours."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

# Titles and export details may stand above the header, but not without end.
SEARCHED_ROWS = 30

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


def find_header(rows: Sequence[Sequence[str]], expect: Collection[str]) -> tuple[int, int]:
    """The index of the likeliest header, and how many expected names it holds."""
    wanted = {squeezed(name) for name in expect}
    hits = [len(wanted & {squeezed(cell) for cell in row if len(cell) < 200}) for row in rows]
    if any(hits):
        # A title such as "Findings" holds a name too, but the header is wider.
        index = max(range(len(rows)), key=lambda i: (hits[i], hits[i] and _filled(rows[i])))
        return index, hits[index]
    widths = [_filled(row) for row in rows]
    wide = [index for index, width in enumerate(widths) if width and 2 * width > max(widths)]
    return (wide[0] if wide else 0), 0


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
