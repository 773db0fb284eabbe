"""A hospital's table of stays and outcomes."""

from urllib.parse import quote

import polars as pl

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._progress import notice
from inspect_clinical.data.cells import Cells, bare_dates, blank, flags, refuse
from inspect_clinical.data.names import ids, splits, words
from inspect_clinical.data.tables import Table
from inspect_clinical.icu.build.draft import stored_age
from inspect_clinical.icu.build.own_columns import COLUMNS, PHENOTYPE, clock_times, require, since
from inspect_clinical.icu.build.splits import crossing, hold_out
from inspect_clinical.icu.reference import FILE_SUFFIX
from inspect_clinical.icu.terms import Task

NUMBERS = ("age", "los_hours", "los_days", "death_hours")
TIMES = ("admitted", "discharged", "death_time")
_SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M"}
# Five years. A longer one is a placeholder such as 9999-12-31, and would give millions of samples.
_LONGEST_HOURS = 5 * 365 * 24


def read_stays(table: Table, cells: Cells, seed: int) -> pl.DataFrame:
    """A draft's stays. An outcome that the table does not allow has no column."""
    require(table, "stay")
    names = ids(table, "stay")
    refuse(table, ~names.is_first_distinct(), "this stay is on an earlier row too. Remove one.")
    if unused := [c for c in table.frame.columns if c not in (*COLUMNS["stays"], *_flagged(table))]:
        notice(
            f"{table.path}: not using {listed(unused, 'or')}. To use one, map it with --columns."
        )
    if "patient" not in table:
        notice(f"{table.path} has no column patient, so each stay counts as another patient.")
    columns = {"stay": names, "patient": ids(table, "patient") if "patient" in table else names}
    if "admitted" in table:
        columns["admitted"] = cells.times(table, "admitted")
    columns |= _outcomes(table, cells) | _person(table, cells)
    stays = _split(pl.DataFrame(columns), table, seed)
    order = ["admitted", "stay"] if "admitted" in table else ["stay"]
    episodes = stays.select(pl.int_range(1, pl.len() + 1).over("patient", order_by=order))
    files = [
        f"{quote(patient, safe='')}_episode{episode}{FILE_SUFFIX}"
        for patient, episode in zip(stays["patient"], episodes.to_series(), strict=True)
    ]
    return stays.with_columns(file=pl.Series(files))


def phenotype_names(table: Table) -> tuple[str, ...]:
    """In the order of the flags."""
    return tuple(name.removeprefix(PHENOTYPE).replace("_", " ") for name in _flagged(table))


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
        "death": "death_time (or death_hours)",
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


def _flagged(table: Table) -> list[str]:
    return sorted(name for name in table.frame.columns if name.startswith(PHENOTYPE))


def _outcomes(table: Table, cells: Cells) -> dict[str, pl.Series]:
    def hours(time: str, **numbers: int) -> pl.Series | None:
        found = [cells.numbers(table, name) * k for name, k in numbers.items() if name in table]
        exact = all(c in table and not cells.dates_only(table, c) for c in ("admitted", time))
        if exact or (time in table and not found):
            timed = since(clock_times(table, "admitted", cells), table, time, cells)
            if time == "death_time":  # Midnight would move the last 24 hours by up to a day.
                timed = timed.set(bare_dates(table.frame[time]), None)
            found.insert(0, timed)
        return pl.select(pl.coalesce(found)).to_series() if found else None

    outcomes = {}
    if (los := hours("discharged", los_hours=1, los_days=24)) is not None:
        refuse(table, los < 0, "the stay ends before it begins. Correct its times.")
        problem = "the stay lasts over five years. Correct it, or leave its end blank."
        refuse(table, los > _LONGEST_HOURS, problem)
        outcomes["los"] = los
    elif unitless := [name for name in ("los", "length_of_stay") if name in table]:
        raise ClinicalError(
            f"{table.path}: {unitless[0]} could be in hours or in days. Say which, with "
            f"--columns los_hours={unitless[0]} or --columns los_days={unitless[0]}."
        )
    if "mortality" in table:
        outcomes["mortality"] = died = flags(table, "mortality")
        if cells.dates_only(table, "death_time") and "death_hours" not in table:
            notice(f"{table.path}: not using death_time, which has no time of day.")
        elif (death := hours("death_time", death_hours=1)) is not None:
            refuse(table, death < 0, "the death is before the admission. Correct its time.")
            if (undated := death.is_null() & (died == 1)).any():
                notice(f"{undated.sum():,} deaths have no time: decompensation omits those stays.")
            outcomes["death"] = death.set(undated, float("nan"))
    if names := _flagged(table):
        each = pl.DataFrame({name: flags(table, name) for name in names})
        outcomes["phenotypes"] = each.select(pl.concat_list(pl.all())).to_series()
    return outcomes


def _person(table: Table, cells: Cells) -> dict[str, pl.Series]:
    person = {}
    if "age" in table:
        # De-identified tables spell the oldest ages in these ways.
        oldest = table.frame["age"].str.contains(r"^\s*(>\s*89|(>=|≥)\s*90|90\s*\+)\s*$")
        age = cells.numbers(table, "age", lenient=True).set(oldest, 90)
        faulty = age.is_null() & ~blank(table.frame["age"]) | (age < 0)
        refuse(table, faulty, "age is not a number of years. Correct it, or leave it blank.")
        person["age"] = stored_age(age)
    if "sex" in table:
        text = words(table.frame["sex"]).str.to_lowercase()
        person["sex"] = text.replace_strict(_SEXES, default=None)
        if others := (person["sex"].is_null() & ~blank(text)).sum():
            notice(f"{table.path}: {others:,} stays have a sex other than F or M, kept as unknown.")
    return person


def _split(stays: pl.DataFrame, table: Table, seed: int) -> pl.DataFrame:
    if "split" not in table:
        stays = hold_out(stays.with_columns(split=pl.lit("train")), "test", seed)
    else:
        stays = stays.with_columns(split=splits(table))
        problem = "this patient is in another split on an earlier row. Keep each in one split."
        refuse(table, crossing(stays), problem)
    has_validation = (stays["split"] == "validation").any()
    return stays if has_validation else hold_out(stays, "validation", seed)
