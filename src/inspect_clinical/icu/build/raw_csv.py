"""Streaming a database's CSV dump at polars' speed, without passing over a broken row.

Polars fills a short row with nulls and says nothing, and it unzips a file whole. So the file is
cut into blocks here, and each block's fields are counted before polars reads it.
"""

import csv
import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical.data.tables import open_bytes

_BLOCK_BYTES = 1 << 24
_COUNTED_BYTES = 1 << 19
_ADVICE = "The file is cut short or corrupt. Copy or download it again."


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a file. `line` is that of the first."""

    path: Path
    frame: pl.DataFrame
    content: bytes
    line: int

    def refuse(self, rows: pl.Series, problem: str) -> None:
        """Stop at the first of these rows of `frame`, if there is one."""
        if len(rows):
            line, _ = next(islice(_records(self.path, self.content, self.line), rows[0], None))
            raise ClinicalError(f"{self.path}, line {line}: {problem}")


def read_blocks(
    path: Path, wanted: Mapping[str, type[pl.DataType]], advance: Callable[[float], None]
) -> Iterator[Block]:
    """Read some columns, named in lower case. A cell that is not of its type is null.

    `advance` is told of the bytes read from disk.
    """
    with open_bytes(path) as handle:
        header = handle.readline(10_000).decode("utf-8-sig", "replace").splitlines()
        names = [name.strip().lower() for name in next(csv.reader(header[:1]), [])]
        if missing := [name.upper() for name in wanted if name not in names]:
            raise ClinicalError(
                f"{path}, line 1: there is no column {listed(missing)}. "
                "Use the comma-separated table as PhysioNet publishes it."
            )
        places = {names.index(name): name for name in wanted}
        schema = {f"_{i}": wanted.get(places.get(i, ""), pl.String) for i in range(len(names))}
        on_disk = getattr(handle, "fileobj", handle)
        line, done = 2, 0
        while content := handle.read(_BLOCK_BYTES):
            content += handle.readline(_BLOCK_BYTES)
            commas, lines, open_quote = _count(content)
            if open_quote:
                content += b"".join(_until_closed(handle))
                commas, lines, open_quote = _count(content)
            rows = content
            if open_quote or commas != lines * (len(names) - 1):
                rows = _checked(path, content, line, len(names))
            if rows:
                frame = _parse(rows, schema, sorted(places), f"{path}, after line {line}")
                renamed = frame.rename({f"_{index}": name for index, name in places.items()})
                yield Block(path, renamed, content, line)
            line += lines
            advance(on_disk.tell() - done)
            done = on_disk.tell()


def _parse(
    rows: bytes, schema: Mapping[str, type[pl.DataType]], columns: list[int], place: str
) -> pl.DataFrame:
    try:
        return pl.read_csv(
            rows,
            has_header=False,
            schema=schema,
            columns=columns,
            ignore_errors=True,
            encoding="utf8-lossy",
        )
    except pl.exceptions.PolarsError:  # Its message would quote the record.
        raise ClinicalError(f"{place}: the rows are not CSV. {_ADVICE}") from None


def _until_closed(handle: IO[bytes]) -> Iterator[bytes]:
    for _ in range(1000):
        yield (line := handle.readline(100_000))
        if line.count(b'"') % 2:
            return


def _count(content: bytes) -> tuple[int, int, bool]:
    """The commas outside quotes, the lines, and whether a quote is left open."""
    everything = np.frombuffer(content, np.uint8)
    commas, lines, is_open = 0, int(not content.endswith(b"\n")), np.uint64(0)
    for start in range(0, len(everything), _COUNTED_BYTES):
        data = everything[start : start + _COUNTED_BYTES]
        if len(data) % 64:
            data = np.pad(data, (0, -len(data) % 64))
        # One bit a byte. A running exclusive-or of the quotes marks what lies inside them.
        inside = np.packbits(data == ord('"'), bitorder="little").view("<u8")
        for shift in (1, 2, 4, 8, 16, 32):
            inside ^= inside << shift
        odd = inside >> 63
        after = np.bitwise_xor.accumulate(odd) ^ is_open
        inside ^= -(after ^ odd)
        is_open = after[-1]
        marks = np.packbits(data == ord(","), bitorder="little").view("<u8")
        commas += int(np.bitwise_count(marks & ~inside).sum())
        lines += int(np.count_nonzero(data == ord("\n")))
    return commas, lines, bool(is_open)


def _checked(path: Path, content: bytes, line: int, width: int) -> bytes:
    """The slow way, for a block with a blank line, a quoted line break or a fault."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for number, row in _records(path, content, line):
        if len(row) != width:
            raise ClinicalError(
                f"{path}, line {number}: the row has {len(row)} fields, not {width}. {_ADVICE}"
            )
        writer.writerow(row)
    return text.getvalue().encode()


def _records(path: Path, content: bytes, first: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(content.decode(errors="replace"), "\n"), strict=True)
    line = first
    try:
        for row in reader:
            if row:
                yield line, row
            line = first + reader.line_num
    except csv.Error:
        raise ClinicalError(f"{path}, line {line}: the row is not CSV. {_ADVICE}") from None
