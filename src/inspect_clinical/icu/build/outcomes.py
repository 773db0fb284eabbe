"""The times and outcomes in a hospital's own table of stays, and the tasks that they allow."""

import polars as pl

from inspect_clinical._messages import ClinicalError, listed, notice, notice_once
from inspect_clinical.data.cells import Cells, bare_dates, flags, refuse, without_offsets
from inspect_clinical.data.tables import Table
from inspect_clinical.icu.build import draft
from inspect_clinical.icu.terms import Task

PHENOTYPE = "phenotype_"
_MINUTE = 1 / 60
# Fewer stays than this may all begin or end at midnight by chance.
_TELLING_STAYS = 3


def require(table: Table, *choices: str) -> None:
    """Stop unless the table has one of these columns."""
    if not any(name in table for name in choices):
        fix = f"Rename yours, or map it with --columns {choices[0]}=YOUR_COLUMN."
        table.require(*choices, fix=fix)


def _clock_times(table: Table, column: str, cells: Cells) -> pl.Series:
    """A column of times. It is refused if none has a time of day."""
    require_clock(table, column, cells)
    # Some programs save midnight as a bare date, so these cannot be refused.
    if cells.clocks[table.path, column] == {False, True} and column != "death_time":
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


def hours_since(admitted: pl.Series, table: Table, column: str, cells: Cells) -> pl.Series:
    """The hours from each row's admission to its time in a column."""
    times = _clock_times(table, column, cells)
    if times.dtype != admitted.dtype:
        problem = f"only one of {column} and admitted states its UTC offset. Give both or neither."
        refuse(table, times.is_not_null() & admitted.is_not_null(), problem)
    return draft.hours_between(admitted, times)


def allowed_tasks(stays: pl.DataFrame, table: Table) -> tuple[Task, ...]:
    """The tasks that the outcomes allow. The user is told what each of the others needs."""
    needs: dict[Task, tuple[str, ...]] = {
        "mortality": ("mortality",),
        "decompensation": ("mortality", "los", "death"),
        "length_of_stay": ("los",),
        "phenotyping": ("los", "phenotypes"),
    }
    wanted = {
        "mortality": "mortality",
        "los": "los_hours (or los_days, or admitted and discharged)",
        "death": "death_time (or death_hours) with times of day",
        "phenotypes": f"{PHENOTYPE}NAME",
    }
    lacks = {task: [wanted[n] for n in names if n not in stays] for task, names in needs.items()}
    if all(lacks.values()):
        raise ClinicalError(
            f"{table.path} has no outcome. {table.describe_columns()} Give it a column mortality "
            f"or {wanted['los']}, or map yours with --columns mortality=YOUR_COLUMN."
        )
    for task, names in lacks.items():
        if names:
            notice(f"No {task} task: {table.path} lacks {listed(names, 'and')}.")
    if "mortality" in stays and "los" not in stays:
        notice("With no length of stay, every stay is taken to have lasted the first 48 hours.")
    return tuple(task for task, names in lacks.items() if not names)


def flag_columns(table: Table) -> list[str]:
    """The phenotypes' columns."""
    return sorted(name for name in table.frame.columns if name.startswith(PHENOTYPE))


def read_outcomes(table: Table, cells: Cells) -> dict[str, pl.Series]:
    """Those of a draft's outcomes that the table allows."""
    outcomes = {}
    if (los := _length(table, cells)) is not None:
        outcomes["los"] = los
    if "mortality" in table:
        outcomes["mortality"] = died = flags(table, "mortality")
        if (death := _death(table, cells, los)) is not None:
            if (undated := death.is_null() & (died == 1)).any():
                notice(f"{undated.sum():,} deaths have no time: decompensation omits those stays.")
            outcomes["death"] = death.set(undated, float("nan"))
            if los is not None:
                problem = "the death is within the stay, but mortality is 0. Correct one of them."
                refuse(table, (death < los) & (died == 0), problem)
                outcomes["los"] = _until_death(los, death)
    if names := flag_columns(table):
        each = pl.DataFrame({name: flags(table, name) for name in names})
        outcomes["phenotypes"] = each.select(pl.concat_list(pl.all())).to_series()
    return outcomes


def _length(table: Table, cells: Cells) -> pl.Series | None:
    units = {"los_hours": 1, "los_days": 24}
    found = [cells.numbers(table, name) * k for name, k in units.items() if name in table]
    if "discharged" in table and (not found or _are_exact(table, cells, "discharged")):
        found.insert(0, _since_admission(table, "discharged", cells))
    if not found:
        if unitless := [name for name in ("los", "length_of_stay") if name in table]:
            raise ClinicalError(
                f"{table.path}: {unitless[0]} could be in hours or in days. Say which, with "
                f"--columns los_hours={unitless[0]} or --columns los_days={unitless[0]}."
            )
        return None
    los = pl.select(pl.coalesce(found)).to_series()
    refuse(table, los < 0, "the stay ends before it begins. Correct its times.")
    problem = "the stay lasts over five years. Correct it, or leave its end blank."
    refuse(table, los > draft.LONGEST_HOURS, problem)
    return los


def _death(table: Table, cells: Cells, los: pl.Series | None) -> pl.Series | None:
    """Hours to death. A mere date is no time: midnight would move the last 24 hours by a day."""
    found = [cells.numbers(table, "death_hours")] if "death_hours" in table else []
    has_times = "death_time" in table and not cells.dates_only(table, "death_time")
    if has_times and (not found or _are_exact(table, cells)):
        found[:0] = _timed_deaths(table, cells, los)
    if not found:
        if "death_time" in table:
            notice(
                f"{table.path}: not using death_time, which has no time of day but midnight "
                "or 23:59."
            )
        return None
    death = pl.select(pl.coalesce(found)).to_series()
    refuse(table, death < 0, "the death is before the admission. Correct its time.")
    return death


def _timed_deaths(table: Table, cells: Cells, los: pl.Series | None) -> list[pl.Series]:
    """The hours of those whose time of day is real; or nothing, if all are dates."""
    hours = _since_admission(table, "death_time", cells)
    doubtful = _padded(table, "death_time", cells)
    if los is not None and not all_padded(table, "discharged", cells):
        doubtful &= ((hours - los).abs() > _MINUTE).fill_null(True)  # The stay did not end then.
    timed = hours.set(doubtful | bare_dates(table.frame["death_time"]), None)
    if timed.count() and doubtful.any():
        notice(f"{table.path}: {doubtful.sum():,} deaths at midnight or 23:59 count as dates.")
    return [timed] if timed.count() or not hours.count() else []


def _until_death(los: pl.Series, death: pl.Series) -> pl.Series:
    """A discharge is often recorded hours after a death, and nothing is left to predict by then."""
    if (early := (death < los).fill_null(False)).any():
        notice(
            f"{early.sum():,} stays are taken to end at the death, which is before the discharge."
        )
    return death.zip_with(early, los)


def _since_admission(table: Table, column: str, cells: Cells) -> pl.Series:
    admitted = _clock_times(table, "admitted", cells)
    if column == "discharged" and all_padded(table, column, cells):
        warn_of_midnight(table, column)
    return hours_since(admitted, table, column, cells)


def _are_exact(table: Table, cells: Cells, *ends: str) -> bool:
    """Whether the admissions, and these columns, have real times of day."""
    timed = all(x in table and not cells.dates_only(table, x) for x in ("admitted", *ends))
    return timed and not any(all_padded(table, column, cells) for column in ends)


def _padded(table: Table, column: str, cells: Cells) -> pl.Series:
    """Whether each time may be a date that a database padded, on the local clock or in UTC."""
    times = cells.times(table, column)
    local = (
        cells.times(without_offsets(table, column), column)
        if times.dtype != pl.Datetime("us")
        else times
    )
    return draft.padded_times(times) | draft.padded_times(local)


def all_padded(table: Table, column: str, cells: Cells) -> bool:
    """Whether a column has several times, and none but those that a padded date would have."""
    if column not in table:
        return False
    return bool(
        _padded(table, column, cells).sum() == cells.times(table, column).count() >= _TELLING_STAYS
    )


def warn_of_midnight(table: Table, column: str) -> None:
    """Say that a column's times may be dates. They may also have been shifted there on purpose."""
    notice_once(
        f"{table.path}: every time in {column} is midnight, so they may be dates with no time of "
        "day. If so, export the times: hours would be up to a day out, and could show the future."
    )
