"""What a source hands to the writer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from inspect_clinical.data.origin import Origin
from inspect_clinical.icu.terms import Task, Variable

UNREADABLE = "unreadable"

STAY_COLUMNS = pl.Schema(
    {
        "stay": pl.String,
        "file": pl.String,
        "patient": pl.String,
        "split": pl.String,
        "age": pl.Float64,
        "sex": pl.String,
        "los": pl.Float64,
        "mortality": pl.Int8,
        "death": pl.Float64,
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
        origin: Its fingerprint is left empty.
        stays: `STAY_COLUMNS`, less any that the source lacks. `los` and `death` are hours from
            admission to discharge and to death.
        events: Batches of whole stays, in any order, with `EVENT_COLUMNS`. `number` is a row of
            `stays`; `level` is -1 for a number; `text` is a spelling that the export must keep.
        tasks: Those that the outcomes allow.
        exclusions: The stays left after each step so far.
        samples: `number`, `hours` and `label` for each task, if the source lists its own.
        skipped: It may grow while `events` is read.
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


def conform(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Exactly these columns and types, with nulls for those that are absent."""
    absent = (pl.lit(None).alias(name) for name in schema if name not in frame.columns)
    return frame.with_columns(absent).select(schema.names()).cast(schema)
