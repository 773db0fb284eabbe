"""Rows that wait on disk, in groups, so that memory does not grow with a source."""

import io
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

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
            # Through a buffer, so that a full disk is an OSError. Only text is worth compressing.
            has_text = pl.String in rows.dtypes
            rows.write_ipc(buffer := io.BytesIO(), compression="lz4" if has_text else None)
            with self._path(group).open("ab") as handle:
                self._sizes[group].append(handle.write(buffer.getbuffer()))
