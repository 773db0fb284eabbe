"""Sorting events into groups of whole stays on disk, so that memory does not grow with a source."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from inspect_clinical.icu.build.write import write_frame

STAYS_IN_GROUP = 250
_HELD_ROWS = 300_000


class Spill:
    """Takes rows in any order, and gives them back by group as often as asked."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: list[pl.DataFrame] = []
        self._files: dict[int, list[Path]] = defaultdict(list)

    def add(self, rows: pl.DataFrame, group: pl.Expr) -> None:
        """Keep rows, each in the group of this number."""
        self._held.append(rows.with_columns(group=group))
        if sum(map(len, self._held)) >= _HELD_ROWS:
            self._flush()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        self._flush()
        for _, paths in sorted(self._files.items()):
            yield pl.concat(pl.read_parquet(path.read_bytes()) for path in paths)

    def _flush(self) -> None:
        if not self._held:
            return
        parts = pl.concat(self._held).partition_by("group", as_dict=True, include_key=False)
        self._held = []
        for (group,), rows in parts.items():
            paths = self._files[group]
            paths.append(self._folder / f"group-{group}-{len(paths)}.parquet")
            write_frame(rows, paths[-1], scratch=True)
