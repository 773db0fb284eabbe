"""The tables of a database as PhysioNet publishes them: the large streamed, the small typed."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from inspect_clinical._messages import ClinicalError, listed, notice, progress
from inspect_clinical.data.cells import Cells, keywords, refuse
from inspect_clinical.data.decoding import open_bytes
from inspect_clinical.data.tables import Table, read_table
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.build.readings import plain_number

_BLOCK_BYTES = 1 << 22
_BATCH_ROWS = 100_000
_TIME = "%Y-%m-%d %H:%M:%S"

Wanted = Callable[[pa.RecordBatch], pa.RecordBatch]
"""Keeps those of a batch's rows that are of use."""


@dataclass(frozen=True)
class Release:
    """A database's version, known by its number of stays.

    A plain file that is cut at the end of a line looks whole, so tables are held to their `rows`.
    If those are not `certain`, a shortfall is only a notice.
    """

    title: str
    rows: Mapping[str, int]
    certain: bool = True

    def rows_of(self, path: Path) -> int:
        """How many a table should have; 0 if that is unknown."""
        return self.rows.get(path.name.lower().partition(".")[0], 0)

    def check(self, path: Path, rows: int) -> None:
        """Stop if a table has too few."""
        if rows < (expected := self.rows_of(path)):
            problem = f"{path} ends after {rows:,} rows, but {self.title} has {expected:,}."
            if self.certain:
                fix = "Copy or download it again. If rows were removed on purpose, add --partial."
                raise ClinicalError(f"{problem} {fix}")
            notice(f"{problem} Check it against PhysioNet's SHA256SUMS.txt.")


UNKNOWN_RELEASE = Release("", {})


def release_of(known: Mapping[int, Release], stays: int, options: Options) -> Release:
    """The release that has so many stays, unless the user has said that rows were removed."""
    if not options.partial and stays not in known:
        notice(
            f"No release that we know has {stays:,} stays, so a table that was cut at the end of "
            "a line would not be noticed. Check the files against PhysioNet's SHA256SUMS.txt."
        )
    return UNKNOWN_RELEASE if options.partial else known.get(stays, UNKNOWN_RELEASE)


def tables_in(folders: Iterable[Path], names: Iterable[str]) -> dict[str, Path]:
    """Those of these tables that the folders have, plain or gzipped, in any case."""

    def key(name: str) -> str:
        return name.rpartition("/")[2].lower().removesuffix(".gz")

    paths = [path for folder in folders for path in sorted(folder.glob("*"), reverse=True)]
    files = {key(path.name): path for path in paths}
    return {name: files[key(name)] for name in names if key(name) in files}


def column_names(path: Path) -> list[str]:
    """Those of a comma-separated file, in lower case."""
    with open_bytes(path) as handle:
        header = handle.readline(10_000).decode("utf-8-sig", "replace").splitlines()
    return [name.strip().lower() for name in next(csv.reader(header[:1]), [])]


def scan(
    path: Path,
    columns: Sequence[str],
    wanted: Wanted | None = None,
    release: Release = UNKNOWN_RELEASE,
) -> Iterator[Table]:
    """The wanted rows of a large table, in batches. Only a blank line lacks the first column."""
    held: list[pa.RecordBatch] = []
    rows = used = 0
    with progress(f"Reading rows of {path.name}", release.rows_of(path)) as advance:
        for batch in stream_csv(path, columns):
            advance(len(batch))
            if not _lengths(batch[columns[0]]).all():
                batch = batch.filter(sum(_lengths(batch[name]) for name in columns) > 0)
            rows += len(batch)
            held.append(wanted(batch) if wanted else batch)
            used += len(held[-1])
            if sum(map(len, held)) >= _BATCH_ROWS:
                yield _table(path, held)
                held = []
    if any(map(len, held)):
        yield _table(path, held)
    if not rows:
        raise ClinicalError(f"{path} has no rows. Copy or download it again.")
    if not used:
        notice(f"{path} has no reading of any of the benchmark's variables.")
    release.check(path, rows)


def _table(path: Path, batches: list[pa.RecordBatch]) -> Table:
    rows = pl.DataFrame(pa.Table.from_batches(batches).combine_chunks())
    columns = (_decoded(x) if x.dtype == pl.Binary else x for x in rows if x.name != "line")
    return Table(path, pl.DataFrame(list(columns)), rows["line"], "line")


def _lengths(cells: pa.Array) -> NDArray[np.int32]:
    return np.asarray(pc.binary_length(cells).to_numpy())


def of_items(items: Collection[int]) -> Wanted:
    """The rows with one of these in `itemid`, and any without a plain number there to judge."""

    @cache
    def is_wanted(cell: bytes) -> bool:
        return not cell.isdigit() or int(cell[:30]) in items

    def wanted(batch: pa.RecordBatch) -> pa.RecordBatch:
        coded = batch["itemid"].dictionary_encode()
        known = np.fromiter(map(is_wanted, coded.dictionary.to_numpy(zero_copy_only=False)), bool)
        return batch.take(np.flatnonzero(known.take(coded.indices.to_numpy())))

    return wanted


def whole_numbers(table: Table, column: str, optional: bool = False) -> pl.Series:
    """A streamed column of ids or minutes, null where an `optional` one is blank."""
    text = table.frame[column]
    whole = text.cast(pl.Int64, strict=False)
    if not whole.has_nulls():
        return whole
    # Pandas saves an id column that has gaps as 142345.0.
    number = table.frame.select(plain_number(pl.col(column))).to_series()
    whole = number.cast(pl.Int64, strict=False)
    faulty = (whole != number).fill_null(True)
    if optional:
        faulty &= ~text.is_in(["", "NA", "NULL"])
    refuse(table, faulty, f"{column.upper()} is not a number. Restore the row.")
    return whole


def chart_times(table: Table) -> pl.Series:
    """MIMIC's streamed column `charttime`."""
    text = table.frame["charttime"]
    times = text.str.to_datetime(_TIME, time_unit="us", strict=False)
    if times.has_nulls():  # R and BigQuery save 2150-03-01T14:30:00Z.
        text = text.str.replace(r"^\s*(\S{10})[T ](\S{8})(\.0+)?(Z| UTC)?\s*$", "$1 $2")
        times = text.str.to_datetime(_TIME, time_unit="us", strict=False)
    problem = "CHARTTIME is not a possible time, or is blank. Write it as 2150-03-01 14:30:00."
    refuse(table, times.is_null(), problem)
    return times


@dataclass(frozen=True)
class Columns:
    """What a database's small tables hold, by column. Any other column is text."""

    ids: Collection[str]
    times: Collection[str] = ()
    numbers: Collection[str] = ()
    never_blank: Collection[str] = ()  # Besides the ids.
    keywords: Collection[str] = ()  # Words of a closed set, which are given in lower case.

    def load(self, path: Path, cells: Cells, names: Sequence[str]) -> tuple[Table, pl.DataFrame]:
        """A table, and these columns of it, typed. If the first is an id, it is the table's key."""
        table = read_table(path, names)
        if missing := [name.upper() for name in names if name not in table]:
            raise ClinicalError(
                f"{path} has no column {listed(missing)}. Use the table as PhysioNet publishes it."
            )
        cells.learn(table, times=self.times)
        typed = {name: self._typed(table, cells, name) for name in names}
        for name in (name for name in names if name in (*self.ids, *self.never_blank)):
            refuse(table, typed[name].is_null(), f"{name.upper()} is blank. Restore the row.")
        if (key := names[0]) in self.ids:
            problem = f"this {key.upper()} is on an earlier row too. Remove one."
            refuse(table, ~typed[key].is_first_distinct(), problem)
        if "los" in typed:
            backwards = (typed["outtime"] < typed["intime"]) | (typed["los"] < 0)
            refuse(table, backwards, "the stay ends before it begins. Correct OUTTIME and LOS.")
        return table, pl.DataFrame(typed)

    def _typed(self, table: Table, cells: Cells, name: str) -> pl.Series:
        if name in self.times:
            return cells.times(table, name).dt.replace_time_zone(None)
        if name in self.ids:
            return cells.numbers(table, name).cast(pl.Int64, strict=False)
        if name in self.numbers:
            return cells.numbers(table, name)
        if name in self.keywords:
            return keywords(table.frame[name])
        return table.frame[name].str.strip_chars()


def stream_csv(path: Path, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Some columns of a plain or gzipped CSV file as bytes, with each row's `line`.

    The table reader is too slow for 300 million rows, and polars fills a short row in silence.
    A blank line gives a row of empty cells, so that the lines after it keep their numbers.
    """
    names = column_names(path)
    with path.open("rb") as raw:
        compression = "gzip" if raw.read(2) == b"\x1f\x8b" else None
    if missing := [name.upper() for name in columns if name not in names]:
        raise ClinicalError(
            f"{path}, line 1: there is no column {listed(missing)}. "
            "Use the comma-separated table as PhysioNet publishes it."
        )
    types = dict.fromkeys([*columns, names[-1]], pa.binary())
    line = 2
    try:
        # Nothing here may be Python's: Arrow's threads would abort the process as it exits.
        for batch in arrow_csv.open_csv(
            pa.input_stream(path, compression),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=_BLOCK_BYTES, skip_rows=1, column_names=names
            ),
            arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=types, include_columns=list(types)),
        ):
            # An open quote can take in whole rows, and still leave the right number of fields.
            for cells in filter(_has_line_break, batch.columns):
                for row in pc.indices_nonzero(pc.match_substring(cells, "\n")).to_pylist():
                    if pc.count_substring(cells[row], ",").as_py() >= len(names) - 1:
                        raise _corrupt(path, f"line {line + row}: a quote is not closed")
            lines = pa.array(np.arange(line, line + len(batch)))
            yield batch.select(list(columns)).append_column("line", lines)
            line += len(batch)
    except (pa.ArrowInvalid, OSError) as error:
        # Only the numbers are passed on, since the message quotes the record.
        problem = f"after line {line - 1}: the rows cannot be read"
        if found := re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+)", str(error)):
            problem = found.expand(r"line \1: the row has \3 fields, not \2")
        raise _corrupt(path, problem) from None


def _has_line_break(cells: pa.Array) -> bool:
    """One search of all the cells' bytes costs far less than a search of each."""
    content = cells.buffers()[2]
    return content is not None and b"\n" in content.to_pybytes()


def _decoded(cells: pl.Series) -> pl.Series:
    """Bytes as text, with a replacement character for whatever is not UTF-8."""
    try:
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        return pl.Series(cells.name, [cell.decode(errors="replace") for cell in cells])


def _corrupt(path: Path, problem: str) -> ClinicalError:
    advice = "The file is cut short or corrupt. Copy or download it again."
    return ClinicalError(f"{path}, {problem}. {advice}")
