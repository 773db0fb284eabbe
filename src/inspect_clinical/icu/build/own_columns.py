"""The columns of a hospital's own tables, and the other names that they often go by."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._progress import notice_once
from inspect_clinical.data.cells import Cells, refuse
from inspect_clinical.data.tables import Table, iter_table
from inspect_clinical.icu.build.draft import hours_between

PHENOTYPE = "phenotype_"
_STAY = ("stay_id", "icustay_id")
COLUMNS: dict[str, dict[str, tuple[str, ...]]] = {
    "stays": {
        "stay": _STAY,
        "patient": ("patient_id", "subject_id", "mrn"),
        "split": (),
        "age": (),
        "sex": ("gender",),
        "admitted": ("intime",),
        "discharged": ("outtime",),
        "los_hours": (),
        "los_days": (),
        "mortality": ("in_hospital_mortality", "hospital_expire_flag"),
        "death_time": (),
        "death_hours": (),
    },
    "events": {
        "stay": _STAY,
        "time": ("charttime", "timestamp"),
        "hours": (),
        "variable": (),
        "value": (),
        "unit": ("units", "valueuom"),
    },
}


def iter_own(path: Path, kind: str, mapping: Mapping[str, str]) -> Iterator[Table]:
    """The table of `stays` or of `events`, in batches, under our names."""
    rename = _renames(kind, mapping)
    ours = COLUMNS[kind]
    others = {other: name for name in ours for other in ours[name] if name not in rename}
    for table in iter_table(path, [*ours, *others], rename):
        frame = table.frame
        for other, name in others.items():
            if other in frame.columns and name not in frame.columns:
                frame = frame.rename({other: name})
        yield replace(table, frame=frame)


def require(table: Table, *choices: str) -> None:
    """Stop unless the table has one of these columns."""
    if not any(name in table for name in choices):
        raise ClinicalError(
            f"{table.path} has no column {listed(choices)}. {table.describe_columns()} "
            f"Rename yours, or map it with --columns {choices[0]}=YOUR_COLUMN."
        )


def clock_times(table: Table, column: str, cells: Cells) -> pl.Series:
    """Times that are good to the hour."""
    require_clock(table, column, cells)
    # Some programs save midnight as a bare date, so these cannot be refused.
    if cells.some_dates_only(table, column) and column != "death_time":
        notice_once(
            f"{table.path}: some dates in {column} have no time of day, and are read as midnight. "
            "If they are not, add their times: a reading placed too early shows a model the future."
        )
    return cells.times(table, column)


def require_clock(table: Table, column: str, cells: Cells) -> None:
    """Stop unless the table has this column, with times of day."""
    require(table, column)
    if cells.dates_only(table, column):
        raise ClinicalError(
            f"{table.where(0)}: {column} has dates without a time of day, so readings cannot be "
            "placed before or after a prediction. Export it with times, or give hours instead."
        )


def since(admitted: pl.Series, table: Table, column: str, cells: Cells) -> pl.Series:
    """The hours from each row's admission to its time in a column."""
    times = clock_times(table, column, cells)
    if times.dtype != admitted.dtype:
        problem = (
            f"only one of {column} and admitted states its UTC offset. "
            "Give it in both or in neither."
        )
        refuse(table, times.is_not_null() & admitted.is_not_null(), problem)
    return hours_between(admitted, times)


def _renames(kind: str, mapping: Mapping[str, str]) -> dict[str, str]:
    rename = {}
    # A name such as `events.stay` is for one table alone, and overrides a plain `stay`.
    for key, theirs in sorted(mapping.items(), key=lambda pair: "." in pair[0]):
        table, _, name = key.rpartition(".")
        homes = [home for home, names in COLUMNS.items() if name in names]
        if name.startswith(PHENOTYPE):
            homes = ["stays"]
        if not homes or table not in ("", *homes):
            known = dict.fromkeys([*COLUMNS["stays"], f"{PHENOTYPE}NAME", *COLUMNS["events"]])
            raise ClinicalError(f"There is no column {key} to map. Choose from {listed(known)}.")
        if kind in homes and table in ("", kind):
            rename[name] = theirs
    return rename
