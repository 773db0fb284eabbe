"""Reading a built cohort: its stays, each task's samples, and their windows."""

import copy
import hashlib
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from inspect_clinical._messages import (
    ClinicalError,
    NoLabelsError,
    NoValidationSplitError,
    listed,
    notice_once,
)
from inspect_clinical.data.formats import squeezed
from inspect_clinical.icu import demographics
from inspect_clinical.icu.manifest import (
    EVENTS,
    GROUPS,
    SCORES,
    STAYS,
    TIMES,
    damaged,
    read_manifest,
)
from inspect_clinical.icu.terms import EPS, HOURLY_TASKS, SPLITS, Split, Task, Variable
from inspect_clinical.icu.windows import Batch, Readings, Window

_PLACE = ("block", "offset", "events")
_BATCH_READINGS = 200_000


class Cohort:
    """A built cohort. Opening it reads no readings, and threads may share it.

    Attributes:
        origin: What a log says of it, fingerprint included.
        tasks: The tasks that its outcomes allow.
        phenotypes: The names of the phenotyping task's labels, in order.
        demographics: Those of `age` and `sex` that `with_demographics` has made variables of.
        stays: One row a stay: `stay`, `file`, `patient`, `split`, `age`, `sex`, the outcomes
            `los`, `mortality`, `death` and `phenotypes`, and `hours`, the length of its record.
            So rows of this table stand for whole stays wherever samples are asked for.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)
        self.origin = self.manifest.origin
        self.variables = self.manifest.variables
        self.demographics: list[str] = []
        self.phenotypes = self.manifest.phenotypes
        self.tasks = tuple(self.manifest.counts)
        # Everything is opened now, so a rebuild in the same place cannot mix two cohorts.
        self._samples = {task: self._checked(f"{task}.parquet") for task in self.tasks}
        stays = pl.read_parquet(self._checked(STAYS))
        self.stays = stays.drop(_PLACE)
        self._scores = pl.read_parquet(self._checked(SCORES)) if self.manifest.scores else None
        self._groups = pl.read_parquet(self._checked(GROUPS)) if self.manifest.groups else None
        self._times = self._checked(TIMES) if TIMES in self.manifest.files else None
        self._places = stays.select(_PLACE).to_numpy().astype(np.intp)
        self._numbers = {name: number for number, name in enumerate(stays["stay"])}
        try:
            if (folder / EVENTS).stat().st_size != self.manifest.files[EVENTS].size:
                raise damaged(folder / EVENTS)
            self._events = pq.ParquetFile(folder / EVENTS, page_checksum_verification=True)
        except (OSError, KeyError, pa.ArrowException):
            raise damaged(folder / EVENTS) from None
        self._lock = threading.Lock()
        self._block = lru_cache(maxsize=32)(self._read_block)

    def samples(self, task: Task, split: Split | None = None) -> pl.DataFrame:
        """A task's samples in one split or in all, ordered by file name and then time.

        Returns:
            The columns `id` (stable), `stay`, `file` (the stay's name in listfiles and prediction
            files), `patient`, `split`, `age`, `sex` (`F` or `M`; either may be null), `hours`
            (the time of the prediction) and `label`: 0 or 1, the hours left, or an array of
            flags in the order of `phenotypes`.
        """
        rows = self._rows(task, split)
        stays = self.stays.select("stay", "file", "patient", "split", "age", "sex")
        name = pl.col("stay")
        if task in HOURLY_TASKS:
            name = pl.format("{}_h{}", name, pl.col("hours").cast(pl.Int64))
        table = stays[rows["number"]].hstack(rows.select("hours", "label"))
        return table.select(name.alias("id"), pl.all())

    def labels(self, task: Task, split: Split) -> pl.DataFrame:
        """The `stay`, `hours` and `label` of `samples`, in a fraction of their memory."""
        rows = self._rows(task, split)
        return rows.select(self.stays["stay"].gather(rows["number"]), "hours", "label")

    def _rows(self, task: Task, split: Split | None) -> pl.DataFrame:
        if task not in self.tasks:
            raise NoLabelsError(
                f"The cohort {self.origin.name} has no samples for {task}, only for "
                f"{listed(self.tasks, 'and')}. Use a cohort with that outcome, such as `sample`."
            )
        rows = pl.read_parquet(self._samples[task])
        if split is not None:
            if split not in SPLITS:
                raise ClinicalError(f"There is no split {split}. Choose {listed(SPLITS)}.")
            rows = rows.filter((self.stays["split"] == split).gather(rows["number"]))
        return rows

    def score(self, name: str) -> pl.Series:
        """A numeric column of the source's stays, in the order of `stays`, and null where blank."""
        columns = [*(() if self._scores is None else self._scores), self.stays["age"]]
        for column in columns:
            if squeezed(column.name) == squeezed(name):
                return column
        if self.manifest.scores is None:
            raise ClinicalError(
                f"{self.folder} was built by a release that kept no column such as {name}. Build "
                "it again with `inspect-clinical icu build`. Its fingerprint will stay the same, "
                "so no model is asked again."
            )
        raise ClinicalError(
            f"The cohort has no column {name} to use as a score. It has "
            f"{listed((column.name for column in columns), 'and')}. A column of the stays is kept "
            "if it is no outcome, and each of its cells is a number or blank."
        )

    def groups(self, stay: str) -> dict[str, str]:
        """A stay's groups, of those that the cohort was built with."""
        return {} if self._groups is None else self._groups.row(self._number(stay), named=True)

    def admitted(self) -> pl.Series | None:
        """When each of `stays` began. None if the source, or the release that built it, has not."""
        return None if self._times is None else pl.read_parquet(self._times)["admitted"]

    def with_variables(self, variables: tuple[Variable, ...]) -> Self:
        """The same cohort, with the same variables as another describes them."""
        other = copy.copy(self)
        other.variables = variables
        return other

    def with_demographics(self) -> Self:
        """The same cohort, with age and sex among its variables if it has them."""
        added = demographics.unused(self.stays, self.variables)
        variables = (demographics.DEMOGRAPHICS[name] for name in added)
        other = self.with_variables((*self.variables, *variables))
        other.demographics = [*self.demographics, *added]
        return other

    def outputs(self, task: Task) -> int:
        """How many numbers one sample's label, or its prediction, has."""
        return len(self.phenotypes) if task == "phenotyping" else 1

    def window(self, stay: str, hours: float) -> Window:
        """A stay's readings up to a time: one sample's whole input."""
        return Window(self.variables, hours, Readings.joined([self._until(stay, hours)]))

    def batches(self, samples: pl.DataFrame, size: int) -> Iterator[Batch]:
        """Rows of `stay` and `hours` in their stays' order on disk, `size` or fewer at a time."""
        if samples.is_empty():
            return
        names = samples["stay"].unique().sort()
        places = self._places[[self._number(name) for name in names]]
        names = names.gather(np.lexsort((places[:, 1], places[:, 0])))
        rank = samples["stay"].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.intp)
        order = np.argsort(rank, kind="stable")
        hours = samples["hours"].cast(pl.Float64).to_numpy()
        start = 0
        while start < len(order):
            rows = order[start : start + size]
            stays, firsts, stay = np.unique(rank[rows], return_index=True, return_inverse=True)
            latest = np.maximum.reduceat(hours[rows], firsts)
            parts: list[Readings] = []
            starts = [0]
            for name, until in zip(names.gather(stays), latest, strict=True):
                parts.append(self._until(name, until))
                starts.append(starts[-1] + len(parts[-1]))
                if starts[-1] > _BATCH_READINGS:
                    break
            kept = stay < len(parts)
            rows = rows[kept]
            yield Batch(rows, hours[rows], stay[kept], np.array(starts), Readings.joined(parts))
            start += len(rows)

    def stored_events(self) -> Iterator[pl.DataFrame]:
        """The events table as stored, some whole stays at a time. Not for a model's input."""
        for block in range(self._events.num_row_groups):
            yield pl.DataFrame(self._read(block, None))

    def _until(self, stay: str, hours: float) -> Readings:
        block, offset, count = self._places[number := self._number(stay)]
        readings = self._block(block)[offset : offset + count]
        readings = readings[: np.searchsorted(readings.hours, hours + EPS, side="right")]
        if self.demographics:
            values = [self.stays[number, name] for name in self.demographics]
            static = demographics.on_admission(values, len(self.manifest.variables))
            # A reading may be a rounding error before hour 0, and times must stay in order.
            before = int(np.searchsorted(readings.hours, 0))
            readings = Readings.joined([readings[:before], static, readings[before:]])
        # Text that could not be read is stored for the export alone.
        unread = np.isnan(readings.value)
        return readings[~unread] if unread.any() else readings

    def _number(self, stay: str) -> int:
        if stay not in self._numbers:
            raise ClinicalError(f"{self.folder} has no stay {stay}. Was it built again since?")
        return self._numbers[stay]

    def _read_block(self, block: int) -> Readings:
        table = self._read(block, ["hours", "variable", "value", "level"])
        return Readings(*(column.to_numpy() for column in table.columns))

    def _read(self, block: int, columns: list[str] | None) -> pa.Table:
        try:
            with self._lock:
                return self._events.read_row_group(block, columns, use_threads=False)
        except (OSError, pa.ArrowException):
            raise damaged(self.folder / EVENTS) from None

    def _checked(self, name: str) -> bytes:
        with suppress(OSError, KeyError):
            content = (self.folder / name).read_bytes()
            if hashlib.sha256(content).hexdigest() == self.manifest.files[name].sha256:
                return content
        raise damaged(self.folder / name)


def samples_to_score(cohort: Cohort, task: Task, split: Split) -> pl.DataFrame:
    """A split's samples, of which there must be some."""
    samples = cohort.samples(task, split)
    if samples.is_empty():
        raise (NoValidationSplitError if split == "validation" else ClinicalError)(
            f"The cohort has no {split} samples for {task}. Choose another split, or build it "
            f"with some stays marked {split}."
        )
    return samples


def demographic(cohort: Cohort) -> Cohort:
    """A cohort with its age and sex as variables, for a user who asks for that."""
    if not demographics.recorded(cohort.stays):
        raise ClinicalError(
            "The cohort has neither age nor sex. Add those columns to its stays and build it "
            "again, or leave demographics out."
        )
    if not (found := cohort.with_demographics()).demographics:
        notice_once("Age and sex are among this cohort's variables, so demographics adds nothing.")
    return found


def subsample(samples: pl.DataFrame, rows: int | None) -> pl.DataFrame:
    """The first `rows` samples, or all, in the order that every task uses: by a hash of the id.

    So a smaller subsample is the start of a larger one, and neither depends on any label.
    """
    hashes = (hashlib.sha256(name.encode()).digest()[:8] for name in samples["id"])
    order = np.argsort(np.fromiter(map(int.from_bytes, hashes), np.uint64), kind="stable")
    return samples[order[:rows]]
