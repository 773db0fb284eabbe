"""A table as text and figures, which each format sets in its own way."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from inspect_clinical.scorers.figures import Figure

T = TypeVar("T")
Cell = str | Figure | tuple[str, str]
"""A pair is a text and a smaller one to go with it."""

# More arms than this do not fit across a page, and have too many pairs to read.
MOST_ARMS = 6


@dataclass(frozen=True)
class TextTable:
    """Rows of text, or of figures that a format sets in its own way."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    def narrowed(self, arms: int) -> list["TextTable"]:
        """A table whose last columns are so many arms', in parts that fit across a page."""
        if not self.rows:
            return [self]
        first, found = len(self.header) - arms, []
        parts = list(in_parts(range(first, len(self.header)), MOST_ARMS))
        for number, part in enumerate(parts, 1):
            kept = [*range(first), *part]
            caption = f"{self.caption} ({number} of {len(parts)})" if parts[1:] else self.caption
            rows = [[row[index] for index in kept] for row in self.rows]
            note = self.note if number == len(parts) else ""
            found.append(TextTable(caption, [self.header[index] for index in kept], rows, note))
        return found


def in_parts(members: Sequence[T], most: int) -> Iterator[Sequence[T]]:
    """In as few parts as hold at most so many each, of about equal size."""
    count = math.ceil(len(members) / most)
    for index in range(count):
        yield members[index * len(members) // count : (index + 1) * len(members) // count]
