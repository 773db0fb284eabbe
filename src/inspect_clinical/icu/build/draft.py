"""What a source declares, is given and hands to the writer; and a stay's hours and age."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import polars as pl
from numpy.typing import NDArray

from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.cells import DateOrder, Decimal
from inspect_clinical.data.sources import Origin
from inspect_clinical.icu.terms import FILE_SUFFIX, Task, Variable
from inspect_clinical.metrics import Floats

UNREADABLE, OUTSIDE = "unreadable", "outside the stay"
# Five years. A longer stay ends on a placeholder date, and would give millions of samples.
LONGEST_HOURS = 5 * 365 * 24
OWN = Origin("own", "", "restricted")
"""The origin of data that is not known to be anyone's but the user's."""

Files = Mapping[Any, Path]
"""The files or folders of one source, under keys of its own choice."""

STAY_COLUMNS = pl.Schema(
    {
        "stay": pl.String(),
        "file": pl.String(),
        "patient": pl.String(),
        "split": pl.String(),
        "age": pl.Float64(),
        "sex": pl.String(),
        "los": pl.Float64(),
        "mortality": pl.Int8(),
        "death": pl.Float64(),
        "phenotypes": pl.List(pl.Int8),
    }
)
EVENT_COLUMNS = pl.Schema(
    {
        "number": pl.UInt32,
        "hours": pl.Float64,
        "variable": pl.Int16,
        "value": pl.Float64,
        "level": pl.Int16,
        "text": pl.String,
    }
)


@dataclass(frozen=True)
class Options:
    """The options of `icu build`."""

    clean: bool = False
    partial: bool = False
    events: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    groups: tuple[str, ...] = ()
    test_share: float | None = None
    codes: Path | None = None

    def __post_init__(self) -> None:
        if self.test_share is not None and not 0 < self.test_share <= 1:
            raise ClinicalError("--test-share must be over 0 and at most 1, such as 0.5.")


class Skipped(defaultdict[str, Counter[str]]):
    """Readings that no sample will hold, by reason and then variable."""

    def __init__(self) -> None:
        super().__init__(Counter)

    def count(self, reason: str, names: pl.Series) -> None:
        """Add one reading for each of these variable names."""
        if len(names):
            self[reason].update(dict(names.alias("name").value_counts().iter_rows()))


@dataclass
class Draft:
    """A cohort that is yet to be written.

    Attributes:
        origin: What the source's layout shows. Its fingerprint is left empty.
        stays: `STAY_COLUMNS`, less any that the source lacks. `los` and `death` are hours from
            admission to discharge and to death; `death` is NaN if its time is unknown.
            It may also have `admitted`, the time that those count from.
        events: Batches of whole stays, in any order, with `EVENT_COLUMNS`. `number` is a row of
            `stays`; `level` is -1 for a number; `text` is a spelling that the export must keep.
        tasks: Those that the outcomes allow.
        exclusions: The stays left after each step so far.
        samples: `number`, `hours` and `label` for each task, if the source lists its own.
        skipped: It may grow while `events` is read.
        scores: Further numbers for each row of `stays`, such as a severity score.
        groups: What figures are broken down by, for each row of `stays`.
        unmatched: The diagnosis codes that are in no category, with their counts.
    """

    origin: Origin
    variables: tuple[Variable, ...]
    stays: pl.DataFrame
    events: Iterable[pl.DataFrame]
    tasks: tuple[Task, ...]
    exclusions: dict[str, int]
    phenotypes: tuple[str, ...] = ()
    samples: Mapping[Task, pl.DataFrame] | None = None
    skipped: Skipped = field(default_factory=Skipped)
    clean: bool = False
    scores: pl.DataFrame = field(default_factory=pl.DataFrame)
    groups: pl.DataFrame = field(default_factory=pl.DataFrame)
    unmatched: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class CohortSource:
    """Something that cohorts are built from: all that other modules know of it.

    Attributes:
        title: What messages call it.
        read: Makes its draft, given a scratch folder. The draft's origin says whether the layout
            or the content is that of credentialed data.
        find: Those of its files that a path is or holds. It gives none for another source's path.
        holds: What a folder of it has, in words.
        files: The keys that `find` must give. For a named source, the names in `sources.toml`.
        extras: Further files that a named source has, and a folder need not.
        if_incomplete: What to tell a user whose folder lacks some of `files`.
        names: Those that `data=` takes for it, each with a remark for the list of choices.
        options: The fields of `Options` that apply to it.
        open_stays: The name of each open release, by `digest` of its stays' sorted `file`. Only
            these make a cohort open, since a folder's name proves nothing.
    """

    title: str
    read: Callable[[Files, Options, Path], Draft]
    find: Callable[[Path, Options], Files] = lambda path, options: {}
    holds: str = ""
    files: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    if_incomplete: str = "Add each missing file."
    names: Mapping[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    open_stays: Mapping[str, str] = field(default_factory=dict)


def hours_between(start: pl.Series, end: pl.Series) -> pl.Series:
    """Null where either time is."""
    microseconds = (end.dt.epoch("us") - start.dt.epoch("us")).to_numpy()
    return pl.Series(as_hours(microseconds), nan_to_null=True)


def as_hours(microseconds: NDArray[Any]) -> Floats:
    """By the reference's two divisions. Polars would multiply, and change the last digit."""
    return np.asarray(microseconds / 1e6 / 60 / 60)


def exclude(
    stays: pl.DataFrame, first_step: str, steps: Mapping[str, pl.Expr]
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The stays that pass each step in turn, and how many were left after each."""
    left = {first_step: len(stays)}
    for step, kept in steps.items():
        stays = stays.filter(kept)
        left[step] = len(stays)
        if stays.is_empty():
            counts = ", ".join(f"{count:,} {name}" for name, count in left.items())
            raise ClinicalError(f"No stay is left: {counts}. Check what the last step reads.")
    return stays, left


def with_episodes(stays: pl.DataFrame) -> pl.DataFrame:
    """Stays with their `file`, which numbers each patient's in the order of the rows."""
    patients = [quote(patient, safe="") for patient in stays["patient"]]
    episode = pl.int_range(1, pl.len() + 1).over("patient")
    name = pl.format("{}_episode{}", pl.lit(pl.Series(patients)), episode)
    return stays.with_columns(file=name + FILE_SUFFIX)


def padded_times(times: pl.Series) -> pl.Series:
    """Whether each is the first or last minute of a day, as a date that was padded is."""
    clock = times.dt.time()
    return ((clock == time(0)) | clock.is_in([time(23, 59), time(23, 59, 59)])).fill_null(False)


def stored_age(age: pl.Series) -> pl.Series:
    """MIMIC hides an age over 89 by making it about 300. Ages are kept to two decimals."""
    return age.set((age > 150).fill_null(False), 90).round(2)
