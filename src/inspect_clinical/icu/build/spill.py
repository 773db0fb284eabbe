"""Rows that wait on disk, in groups, so that memory does not grow with a source."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

STAYS_IN_GROUP = 250
_HELD_ROWS = 300_000


class Spill:
    """Takes rows in any order, and gives them back a group at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: list[pl.DataFrame] = []
        # A group is one file, since a whole database makes hundreds of thousands of parts.
        self._sizes: dict[int, list[int]] = defaultdict(list)

    def add(self, rows: pl.DataFrame, group: pl.Expr) -> None:
        """Keep rows, each in the group of this number."""
        self._held.append(rows.with_columns(group=group))
        if sum(map(len, self._held)) >= _HELD_ROWS:
            self._flush()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        self._flush()
        for group, sizes in sorted(self._sizes.items()):
            with self._path(group).open("rb") as handle:
                parts = [pl.read_ipc(handle.read(size)) for size in sizes]
            yield pl.concat(parts)

    def _path(self, group: int) -> Path:
        return self._folder / f"group-{group}"

    def _flush(self) -> None:
        if not self._held:
            return
        parts = pl.concat(self._held).partition_by("group", as_dict=True, include_key=False)
        self._held = []
        for (group,), rows in parts.items():
            # Through a buffer, so that a full disk is an OSError.
            rows.write_ipc(buffer := io.BytesIO(), compression="lz4")
            with self._path(group).open("ab") as handle:
                self._sizes[group].append(handle.write(buffer.getbuffer()))


class ArraySpill:
    """A `Spill` for parallel arrays of numbers, at a quarter of the cost."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._types: list[np.dtype[Any]] = []
        self._lengths: dict[int, list[int]] = defaultdict(list)

    def add(self, columns: Sequence[NDArray[Any]], groups: NDArray[np.integer]) -> None:
        """Keep rows, each in the group of its number. Every call gives the same types."""
        self._types = [column.dtype for column in columns]
        if (groups[1:] < groups[:-1]).any():
            order = np.argsort(groups, kind="stable")
            columns, groups = [column.take(order) for column in columns], groups.take(order)
        starts = [0, *(np.flatnonzero(groups[1:] != groups[:-1]) + 1)] if len(groups) else []
        for start, stop in pairwise([*starts, len(groups)]):
            with self._path(group := int(groups[start])).open("ab") as handle:
                handle.writelines(np.ascontiguousarray(x[start:stop]).data for x in columns)
            self._lengths[group].append(stop - start)

    def __iter__(self) -> Iterator[list[NDArray[Any]]]:
        for group, lengths in sorted(self._lengths.items()):
            columns = [np.empty(sum(lengths), kind) for kind in self._types]
            with self._path(group).open("rb") as handle:
                for start, stop in pairwise(accumulate(lengths, initial=0)):
                    for column in columns:
                        handle.readinto(column[start:stop].data)
            yield columns

    def _path(self, group: int) -> Path:
        return self._folder / f"arrays-{group}"
