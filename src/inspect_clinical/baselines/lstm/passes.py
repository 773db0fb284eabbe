"""From samples to batches. A pass is one reading of a stay, from its first hour to some hour."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from inspect_clinical.baselines.lstm.records import Records
from inspect_clinical.icu.terms import EPS, HOURLY_TASKS, Task
from inspect_clinical.icu.window import Indices, ranges

# Padded hours in the network at once. This, and not the batch size, bounds its memory.
_HOURS_AT_ONCE = 4096
# Lengths are sorted among this many batches, so that a stay's companions change each epoch.
_BATCHES_SORTED = 32


@dataclass(frozen=True)
class Targets:
    """Where one task reads a batch's states.

    Attributes:
        places: Among the states, flattened from (hours, passes).
        rows: The position of each one's sample in the caller's table.
        labels: Empty when predicting.
        shares: Each one's part of its sample's loss.
    """

    places: Indices
    rows: Indices
    labels: NDArray[Any]
    shares: NDArray[np.float32]


@dataclass(frozen=True)
class Batch:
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
        rows = pl.concat(table.select("stay", hours.cast(pl.Float64)) for table in samples.values())
        # A sample that ends within an hour must not share that hour with a later sample.
        until = pl.when(hours == hours.floor()).then(hours.max().over("stay")).otherwise(hours)
        keys = rows.select("stay", hours=until)
        self.stays = keys.unique().sort("stay", "hours")
        numbered = keys.join(self.stays.with_row_index(), on=keys.columns, maintain_order="left")
        record = numbered["index"].to_numpy().astype(np.intp)
        bins = np.maximum((rows["hours"].to_numpy() + 1 - EPS).astype(np.int32), 1)

        self._record = np.arange(len(self.stays)) if causal else record
        owner = record if causal else np.arange(len(record))
        self.lengths = np.zeros(len(self._record), np.intp)
        np.maximum.at(self.lengths, owner, bins)
        self._index = {}
        cuts = np.cumsum(list(self.counts.values()))[:-1]
        for task, own, ends in zip(
            samples, np.split(owner, cuts), np.split(bins, cuts), strict=True
        ):
            order = np.argsort(own, kind="stable")
            starts = np.searchsorted(own[order], np.arange(len(self.lengths) + 1))
            self._index[task] = starts, order, ends

    def shuffled(self, size: int, most: int, random: np.random.Generator) -> list[Indices]:
        """An epoch: at most `most` passes, in batches of like length and in random order."""
        chosen = random.permutation(len(self.lengths))[:most]
        batches = []
        for pool in _cut(chosen, size * _BATCHES_SORTED):
            # With the longest first, only the shortest passes are left to an incomplete batch.
            batches += _cut(pool[np.argsort(-self.lengths[pool], kind="stable")], size)
        return [batches[index] for index in random.permutation(len(batches))]

    def batches(self, hours: Records, passes: Indices, alpha: float = 0) -> Iterator[Batch]:
        """These passes by falling length, in as many parts as memory asks for.

        Args:
            hours: The records of `stays`.
            passes: Indices into `lengths`.
            alpha: The share of a mortality or phenotyping loss to spread over all earlier hours.
        """
        passes = passes[np.argsort(-self.lengths[passes], kind="stable")]
        while len(passes):
            part, passes = np.split(passes, [max(_HOURS_AT_ONCE // self.lengths[passes[0]], 1)])
            lengths = self.lengths[part]
            targets = {
                task: self._targets(task, part, 0 if task in HOURLY_TASKS else alpha)
                for task in self.counts
            }
            yield Batch(hours.padded(self._record[part], lengths), lengths, targets)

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
