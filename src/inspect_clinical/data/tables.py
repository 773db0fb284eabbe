"""The one table reader: any supported file or data frame as columns of text under our names."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.data import formats
from inspect_clinical.data.decoding import detect_encoding, open_bytes, open_text
from inspect_clinical.data.formats import Grid, column_key, squeezed

Renames = Mapping[str, str]

_BATCH_ROWS = 100_000


@dataclass(frozen=True)
class FrameName:
    """A data frame's stand-in for a path. It tells two frames apart, as paths do two files."""

    identity: int

    def __str__(self) -> str:
        return "the data frame"


@dataclass(frozen=True)
class Table:
    """Rows of text. Nothing is inferred or stripped, so `007`, `NA` and `None` stay as they are."""

    path: Path | FrameName  # The file that was read, or a printable name for a data frame.
    frame: pl.DataFrame  # String columns with no nulls: a blank cell is "".
    places: pl.Series  # Each row's line or record number in the file.
    unit: str  # What `places` counts.
    header_note: str = ""  # What a message may say of the columns, if not their names.
    saved_as: Sequence[str] = ()  # The file's own column names, before any was mapped or left out.
    sources: Mapping[str, str] = field(default_factory=dict)  # For each kept column, its own name.

    def __contains__(self, column: str) -> bool:
        return column in self.frame.columns

    def __len__(self) -> int:
        return self.frame.height

    def had(self, column: str) -> bool:
        """Whether the file has this column, whatever it is called now."""
        return squeezed(column) in map(squeezed, self.saved_as)

    def column_for(self, name: str) -> str | None:
        """The column that the user calls `name`: in the file or, failing that, in a mapping."""
        saved = (x for x in self.sources if squeezed(self.sources[x]) == squeezed(name))
        ours = (x for x in self.frame.columns if squeezed(x) == squeezed(name))
        return next((x for x in (*saved, *ours) if x in self), None)

    def saved_name(self, column: str) -> str:
        """What the file calls a column."""
        return " ".join(self.sources.get(column, column).split())

    def rows(self, kept: pl.Series) -> "Table":
        """Some of the rows, each with its place."""
        return replace(self, frame=self.frame.filter(kept), places=self.places.filter(kept))

    def records(self) -> Iterator[dict[str, str]]:
        """Each row, by column name."""
        return self.frame.iter_rows(named=True)

    def where(self, row: int) -> str:
        """A row's place, for the start of an error message."""
        return f"{self.path}, {self.unit} {self.places[row]}"

    def require(self, *columns: str, fix: str = "") -> None:
        if missing := [column for column in columns if column not in self]:
            fix = fix or f"Rename yours, or map it with columns={missing[0]}=YOUR_COLUMN."
            raise ClinicalError(
                f"{self.path} has no column {listed(missing[:3])}. {self.describe_columns()} {fix}"
            )

    def describe_columns(self) -> str:
        return self.header_note or _columns_are(self.frame.columns)


def is_frame(value: object) -> bool:
    """Whether a value is a polars or pandas data frame. This does not import pandas."""
    return isinstance(value, pl.DataFrame | sys.modules.get("pandas", pl).DataFrame)


def read_table(
    source: Any, expect: Sequence[str] = (), rename: Renames | None = None, *, headed: bool = True
) -> Table:
    """Read a whole table. The arguments are those of `iter_table`."""
    return joined(list(iter_table(source, expect, rename, headed=headed)))


def joined(batches: Sequence[Table]) -> Table:
    """A table's batches, end to end."""
    frames, places = [x.frame for x in batches], [x.places for x in batches]
    return replace(batches[0], frame=pl.concat(frames), places=pl.concat(places))


def iter_table(
    source: Any, expect: Sequence[str] = (), rename: Renames | None = None, *, headed: bool = True
) -> Iterator[Table]:
    """Read a table in batches, so that it need not fit in memory.

    Args:
        source: A file, whose content decides its format, or a polars or pandas data frame.
        expect: Every column that the caller may use, optional ones too. They pick out the
            separator, sheet and header row, and match whatever their case and spacing. Other
            columns are kept under their `column_key`.
        rename: Our name for a column, then the user's.
        headed: False if the file has no header; its columns are then `expect`, in order.
    """
    rename = rename or {}
    wanted = [*expect, *rename.values()]
    path: Path | FrameName
    if isinstance(source, Path):
        path, grid = source, _read_file(source, wanted if headed else expect, headed)
    else:
        path, grid = FrameName(id(source)), formats.read_frame(source)
    note = _header_note(grid, wanted)
    names = _column_names(grid.header, expect, rename, str(path), note) if grid.header else {}
    rows = ((place, row) for place, row in grid.rows if any(map(str.strip, row)))
    empty = True
    while names and (batch := list(islice(rows, _BATCH_ROWS))):
        empty = False
        frame = pl.DataFrame(
            [pl.Series(name, [row[i] for _, row in batch], pl.String) for i, name in names.items()]
        )
        # macOS saves an accent as a character of its own, which would change tokens and ids.
        frame = frame.select(pl.all().str.normalize("NFC"))
        places = pl.Series([place for place, _ in batch])
        sources = {name: grid.header[index] for index, name in names.items()}
        yield Table(path, frame, places, grid.unit, note, grid.header, sources)
    if empty:
        raise ClinicalError(f"{path} has no rows. Give a table with a header and at least one row.")


def _read_file(path: Path, expect: Collection[str], headed: bool) -> Grid:
    with open_bytes(path) as handle:
        magic = handle.read(4)
    if magic == b"PAR1":
        return formats.read_parquet(path, expect)
    if magic == b"PK\x03\x04":
        return formats.read_xlsx(path, expect, headed)
    if magic in (b"\xd0\xcf\x11\xe0", b"%PDF"):
        raise ClinicalError(
            f"{path} is a PDF, or an old or password-protected Office file. Save it as XLSX or CSV."
        )
    encoding = detect_encoding(path)
    with open_text(path, encoding) as handle:
        start = "".join(handle.read(4096).split())
    named_json = {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes}
    if named_json or start.startswith(('{"', "[{")):
        return formats.read_json(path, encoding, expect)
    return formats.read_delimited(path, encoding, expect, headed)


def _column_names(
    header: list[str], expect: Sequence[str], rename: Renames, path: str, note: str
) -> dict[int, str]:
    """Our name for each column that is kept, by its position in the header."""
    ours = {squeezed(name): name for name in expect if name not in rename}
    for name, theirs in rename.items():
        if squeezed(theirs) not in map(squeezed, header):
            raise ClinicalError(
                f"{path} has no column {theirs}, which columns= gives for {name}. "
                f"{note} Correct the mapping."
            )
        ours[squeezed(theirs)] = name
    if len({squeezed(theirs) for theirs in rename.values()}) < len(rename):
        raise ClinicalError("columns= maps two names to one column. Give each its own.")
    taken = {*ours.values()}
    names: dict[int, str] = {}
    for index, raw in enumerate(header):
        if name := ours.get(squeezed(raw), ""):
            if name in names.values():
                raise ClinicalError(f"{path} has two columns named {name}. Remove or rename one.")
            names[index] = name
        elif (key := column_key(raw)) and key not in taken:
            taken.add(key)
            names[index] = key
    return names


def _header_note(grid: Grid, expect: Sequence[str]) -> str:
    """A sentence that lists the columns, unless the "header" may be a patient's row."""
    names = [name.strip() for name in grid.header if name.strip()]
    known = {*map(squeezed, names)} & {*map(squeezed, expect)}
    # One known name may be a cell such as "Findings", and a long number may be an id.
    plain = all(re.fullmatch(r"[^\W\d]+\d{0,2}", name) for name in names)
    if (len(known) > 1 or plain) and all(len(name) <= 60 for name in names):
        return _columns_are(names)
    return f"Its first row has {len(names)} cells, not shown in case the header is missing."


def _columns_are(names: Sequence[str]) -> str:
    return f"Its columns are {listed(names[:30], 'and')}."
