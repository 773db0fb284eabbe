"""The samples that one of the reference's task folders lists."""

import csv
from pathlib import Path

import polars as pl

from inspect_clinical._errors import ClinicalError
from inspect_clinical.data.cells import Cells, flags, refuse
from inspect_clinical.data.tables import Table, iter_table, open_text
from inspect_clinical.icu.build.mimic_resources import split_of
from inspect_clinical.icu.reference import FILE_SUFFIX, LISTFILES
from inspect_clinical.icu.terms import HOURLY_TASKS, MORTALITY_HOURS, Task

# Nothing that could lead out of the folder.
_FILE = rf"^([^/\\:\x00]+)_episode\d+{FILE_SUFFIX}$"


def header_of(path: Path) -> list[str]:
    """A CSV file's names as they are spelt, which `read_table` keeps only if it expects them."""
    with open_text(path) as handle:
        first = handle.readline(100_000).splitlines()[:1]
    return [name.strip() for name in next(csv.reader(first), []) if name.strip()]


def find_listfiles(folder: Path) -> dict[str, Path]:
    """By split. The reference makes the three outer files in a last step, which may be skipped."""
    if (folder / LISTFILES["validation"]).exists():
        return {split: folder / name for split, name in LISTFILES.items()}
    return {part: folder / part / "listfile.csv" for part in ("train", "test")}


def read_listfiles(folder: Path, task: Task) -> tuple[pl.DataFrame, list[str]]:
    """The samples, and the names of the label columns.

    The columns are `file`, `patient`, `split`, `hours`, `label`, and the row's `path` and `line`.
    """
    paths = find_listfiles(folder)
    labels = header_of(paths["train"])[2:] if task == "phenotyping" else ["y_true"]
    needed = ["stay", *labels] if task == "mortality" else ["stay", "period_length", *labels]
    parts = []
    for split, path in paths.items():
        if _has_no_rows(path):
            continue
        for table in iter_table(path, needed):
            if not labels or not all(name in table for name in needed):
                raise ClinicalError(
                    f"{path} lacks the columns of a listfile for {task}. "
                    f"{table.describe_columns()} Restore its header."
                )
            parts.append(_samples(table, task, labels).with_columns(split=pl.lit(split)))
    if not parts:
        raise ClinicalError(f"{folder} lists no samples. Build it again.")
    rows = pl.concat(parts)
    if "validation" not in paths:
        held = (pl.col("split") == "train") & (split_of(pl.col("patient")) == "validation")
        rows = rows.with_columns(split=pl.when(held).then(pl.lit("validation")).otherwise("split"))
    key = pl.struct("file", "hours") if task in HOURLY_TASKS else pl.col("file")
    refuse_row(rows.filter(~key.is_first_distinct()), "this sample is listed twice. Remove one.")
    return rows, labels


def refuse_row(faulty: pl.DataFrame, problem: str) -> None:
    """Stop at the first of these samples, if there is one."""
    if len(faulty):
        raise ClinicalError(f"{faulty['path'][0]}, line {faulty['line'][0]}: {problem}")


def _has_no_rows(path: Path) -> bool:
    with open_text(path) as handle:
        return bool(handle.readline()) and not handle.read(1000).strip()


def _samples(table: Table, task: Task, labels: list[str]) -> pl.DataFrame:
    cells = Cells("point")
    files = table.frame["stay"].str.strip_chars()
    patients = files.str.extract(_FILE)
    problem = f"stay is not a name like 123_episode1{FILE_SUFFIX}. Correct it."
    refuse(table, patients.is_null(), problem)
    hours = pl.repeat(MORTALITY_HOURS, len(table), dtype=pl.Float64, eager=True)
    if task != "mortality":
        hours = cells.numbers(table, "period_length")
        problem = "period_length is not a possible time. Write the hours since admission."
        refuse(table, hours.is_null() | (hours < 0), problem)
    if task in HOURLY_TASKS:
        refuse(table, hours != hours.floor(), "period_length is not a whole hour. Correct it.")
    if task == "length_of_stay":
        label = cells.numbers(table, "y_true")
        refuse(table, label.is_null() | (label < 0), "y_true is not the hours left. Correct it.")
    elif task == "phenotyping":
        each = pl.DataFrame({name: flags(table, name) for name in labels})
        label = each.select(pl.concat_list(pl.all())).to_series()
    else:
        label = flags(table, "y_true")
    columns = {"file": files, "patient": patients, "hours": hours, "label": label}
    return pl.DataFrame(columns).with_columns(path=pl.lit(str(table.path)), line=table.places)
