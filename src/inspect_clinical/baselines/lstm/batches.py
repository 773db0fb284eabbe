"""From samples to padded batches, read from a temporary file of discretized stays.

A pass is one reading of a stay, from its first hour to some hour.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from inspect_clinical._files import write_errors
from inspect_clinical._messages import progress
from inspect_clinical.baselines.icu.trainer import Arrays
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.discretize import iter_discretized
from inspect_clinical.icu.terms import EPS, HOURLY_TASKS, Task
from inspect_clinical.icu.windows import ranges
from inspect_clinical.metrics import Indices

# In deviations. Gates saturate far below this, and it keeps an absurd reading finite.
_LIMIT = 1e4
_BYTES_IN_MEMORY = 8 << 20
# Padded hours in the network at once. This, and not the batch size, bounds its memory.
_HOURS_AT_ONCE = 4096
# Lengths are sorted among this many batches, so that a stay's companions change each epoch.
_BATCHES_SORTED = 32
# The paper's longest epoch draws over four prefixes for each stay. A small cohort needs no more.
_PREFIXES_A_STAY = 5


@dataclass(frozen=True)
class Records:
    """The hours of some stays. `firsts` says at which hour of the file each stay begins."""

    file: IO[bytes]
    firsts: Indices
    width: int

    def padded(self, stays: Indices, lengths: Indices) -> NDArray[np.float32]:
        """The first `lengths` hours of these stays, as (hours, stays, columns), zero after."""
        x = np.zeros((lengths.max(), len(stays), self.width), np.float32)
        size = self.width * x.itemsize
        for place, (first, hours) in enumerate(zip(self.firsts[stays], lengths, strict=True)):
            # Read and not mapped, since mapped pages would count towards a job's memory.
            self.file.seek(first * size)
            content = self.file.read(hours * size)
            x[:hours, place] = np.frombuffer(content, np.float32).reshape(hours, self.width)
        return x


@contextmanager
def records(cohort: Cohort, stays: pl.DataFrame, scale: Arrays, folder: Path) -> Iterator[Records]:
    """The record of each `stay` up to its `hours`. The file goes even if the process is killed.

    It lies in `folder` because the system's temporary folder is often held in memory.
    """
    firsts, written = np.zeros(len(stays), np.intp), 0
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(folder)) as file:
        with write_errors(folder), progress("Discretizing stays", len(stays)) as advance:
            folder.mkdir(parents=True, exist_ok=True)
            for row, grid in iter_discretized(cohort, stays, np.float64):
                scaled = ((grid - scale["mean"]) / scale["deviation"]).clip(-_LIMIT, _LIMIT)
                file.write(scaled.astype(np.float32).tobytes())
                firsts[row] = written
                written += len(grid)
                advance(1)
            file.flush()
        yield Records(file, firsts, len(scale["mean"]))


@dataclass(frozen=True)
class Targets:
    """Where one task reads a batch's states."""

    places: Indices  # Among the states, flattened from (hours, passes).
    rows: Indices  # The position of each one's sample in the caller's table.
    labels: NDArray[Any]  # Empty when predicting.
    shares: NDArray[np.float32]  # Each one's part of its sample's loss.


@dataclass(frozen=True)
class PaddedBatch:
    """Some passes: `x` is (hours, passes, columns), and zero beyond each one's length."""

    x: NDArray[np.float32]
    lengths: Indices
    targets: dict[Task, Targets]


class Passes:
    """The passes that some samples need. It keeps a few numbers for a sample, and no hours.

    Attributes:
        stays: The `stay` and `hours` of each record that the passes read.
        lengths: The hours of each pass.
        counts: The samples of each task.
        labels: Each task's encoded labels, in the order of its samples. Training fills it in.
    """

    def __init__(self, samples: Mapping[Task, pl.DataFrame], causal: bool) -> None:
        """Plan for tables of `stay` and `hours`: one pass a stay if `causal`, else one a sample."""
        self.counts = {task: len(table) for task, table in samples.items()}
        self.labels: dict[Task, NDArray[Any]] = {}
        hours = pl.col("hours")
        # As codes, since sorting and joining millions of names takes several times the memory.
        names = pl.concat(table["stay"].unique() for table in samples.values()).unique().sort()
        columns = pl.col("stay").cast(pl.Enum(names)), hours.cast(pl.Float64)
        rows = pl.concat(table.select(columns) for table in samples.values())
        # A sample that ends within an hour must not share that hour with a later sample.
        until = pl.when(hours == hours.floor()).then(hours.max().over("stay")).otherwise(hours)
        keys = rows.select("stay", hours=until)
        distinct = keys.unique().sort("stay", "hours")
        self.stays = distinct.cast({"stay": pl.String})
        numbered = keys.join(distinct.with_row_index(), on=keys.columns, maintain_order="left")
        record = numbered["index"].to_numpy().astype(np.intp)
        bins = np.maximum((rows["hours"].to_numpy() + 1 - EPS).astype(np.int32), 1)

        self._record = np.arange(len(self.stays)) if causal else record
        owner = record if causal else np.arange(len(record))
        self.lengths = np.zeros(len(self._record), np.intp)
        np.maximum.at(self.lengths, owner, bins)
        self._index = {}
        cuts = np.cumsum(list(self.counts.values()))[:-1]
        parts = np.split(owner, cuts), np.split(bins, cuts)
        for task, own, ends in zip(samples, *parts, strict=True):
            order = np.argsort(own, kind="stable")
            starts = np.searchsorted(own[order], np.arange(len(self.lengths) + 1))
            self._index[task] = starts, order, ends

    def most(self, limit: int) -> int:
        """How many to use at a time: all, unless each prefix of a stay is its own pass."""
        passes, stays = len(self.lengths), len(self.stays)
        return passes if passes == stays else min(passes, limit, _PREFIXES_A_STAY * stays)

    def shuffled(self, size: int, most: int, random: np.random.Generator) -> list[Indices]:
        """An epoch: at most `most` passes, in batches of like length and in random order."""
        chosen = random.permutation(len(self.lengths))[:most]
        batches = []
        for pool in _cut(chosen, size * _BATCHES_SORTED):
            # With the longest first, only the shortest passes are left to an incomplete batch.
            batches += _cut(pool[np.argsort(-self.lengths[pool], kind="stable")], size)
        return [batches[index] for index in random.permutation(len(batches))]

    def batches(self, hours: Records, passes: Indices, alpha: float = 0) -> Iterator[PaddedBatch]:
        """These passes by falling length, in as many parts as memory asks for.

        `alpha` is the share of a mortality or phenotyping loss to spread over all earlier hours.
        """
        passes = passes[np.argsort(-self.lengths[passes], kind="stable")]
        while len(passes):
            part, passes = np.split(passes, [max(_HOURS_AT_ONCE // self.lengths[passes[0]], 1)])
            lengths = self.lengths[part]
            targets = {
                task: self._targets(task, part, 0 if task in HOURLY_TASKS else alpha)
                for task in self.counts
            }
            yield PaddedBatch(hours.padded(self._record[part], lengths), lengths, targets)

    def _targets(self, task: Task, passes: Indices, alpha: float) -> Targets:
        starts, order, bins = self._index[task]
        counts = starts[passes + 1] - starts[passes]
        rows, column = order[ranges(starts[passes], counts)], np.arange(len(passes)).repeat(counts)
        ends = bins[rows].astype(np.intp)
        hour, shares = ends - 1, np.ones(len(rows))
        if alpha:
            hour = ranges(np.zeros_like(ends), ends)
            rows, column, ends = rows.repeat(ends), column.repeat(ends), ends.repeat(ends)
            shares = alpha / ends + (1 - alpha) * (hour == ends - 1)
        labels = self.labels[task][rows] if self.labels else np.empty(0)
        return Targets(hour * len(passes) + column, rows, labels, shares.astype(np.float32))


def _cut(passes: Indices, size: int) -> list[Indices]:
    return [passes[start : start + size] for start in range(0, len(passes), size)]
