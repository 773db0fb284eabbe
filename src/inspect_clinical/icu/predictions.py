"""Prediction files and listfiles, in the reference's format."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from inspect_clinical._files import atomic_file
from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.cells import Cells, Decimal, flags, refuse, totals
from inspect_clinical.data.tables import Table, read_table
from inspect_clinical.icu.terms import HOURLY_TASKS, MORTALITY_HOURS, Task
from inspect_clinical.metrics import Floats

# Hours that went through single precision or a spreadsheet are still the same label.
_LABEL_TOLERANCE = 0.01
_CHECK = "Check the task, or rename yours."


def write_predictions(path: Path, task: Task, samples: pl.DataFrame, values: Floats) -> None:
    """Write one row for each sample, with its label."""
    labels = samples["label"].to_numpy().reshape(len(samples), -1)
    predicted, true = _value_columns(task, labels.shape[1])
    columns = {"stay": samples["file"].to_numpy()}
    if task != "mortality":
        columns["period_length"] = samples["hours"].to_numpy()
    columns |= dict(zip(predicted, values.reshape(labels.shape).T, strict=True))
    columns |= dict(zip(true, labels.T, strict=True))
    with atomic_file(path) as scratch, scratch.open("wb") as handle:
        pl.DataFrame(columns).write_csv(handle, float_precision=6, float_scientific=False)


def read_listfile(path: Path, task: Task, decimal: Decimal | None = None) -> pl.DataFrame:
    """The columns `file` and `label`, and `hours` for an hourly task, as in `Cohort.samples`."""
    keys = ["stay"] if task == "mortality" else ["stay", "period_length"]
    table = read_table(path, ["stay", "period_length", "y_true"])
    fix = f"A listfile for {task} needs it. {_CHECK}"
    table.require(*keys, fix=fix)
    names = ["y_true"]
    if task == "phenotyping":
        columns = table.frame.columns
        names = [name for name in columns[columns.index("period_length") :] if name not in keys]
        if not names or "y_true" in table or "pred_1" in table:
            raise ClinicalError(
                f"{path} is not a listfile for phenotyping: stay, period_length, then one column "
                "for each phenotype. Check the task and the path."
            )
    table.require(*names, fix=fix)
    cells = Cells(decimal)
    cells.learn(table, ["period_length", *names])
    if task == "mortality" and "period_length" in table:
        problem = "period_length is not 48. Is this the listfile of an hourly task?"
        refuse(table, cells.numbers(table, "period_length") != MORTALITY_HOURS, problem)
    rows = _keys(table, task, cells)
    _refuse_doubles(table, rows)
    labels = _labels(table, task, names, cells)
    if task == "length_of_stay" and len(rows) > 2 and np.isin(labels, (0, 1)).all():
        raise ClinicalError(
            f"{path}: every y_true is 0 or 1, not hours left. Is it for decompensation?"
        )
    return rows.with_columns(label=labels if task == "phenotyping" else labels[:, 0])


def read_predictions(
    path: Path,
    task: Task,
    samples: pl.DataFrame,
    decimal: Decimal | None = None,
    probabilities: bool = False,
) -> tuple[Floats, int]:
    """Each sample's prediction, and how many of the file's rows are for other samples.

    A missing, doubled or mislabelled row is an error, as is a score outside 0 to 1 if they must be
    `probabilities`. Label columns may be left out. For a cohort's samples its own names match too.
    """
    truth = samples["label"].to_numpy().reshape(len(samples), -1)
    predicted, true = _value_columns(task, truth.shape[1])
    keys = ["stay", "period_length"] if task in HOURLY_TASKS else ["stay"]
    table = read_table(path, [*keys, *predicted, *true])
    table.require(*keys, *predicted, fix=f"A prediction file for {task} needs it. {_CHECK}")
    if task == "phenotyping" and f"pred_{len(predicted) + 1}" in table:
        raise ClinicalError(
            f"{path} has more predictions in a row than the {len(predicted)} phenotypes. "
            "Check that it was made for these labels."
        )
    cells = Cells(decimal)
    cells.learn(table, ["period_length", *predicted, *true])
    rows = _keys(table, task, cells)
    if "stay" in samples.columns:
        stays = samples.unique("stay")
        rows = rows.with_columns(pl.col("file").replace(stays["stay"], stays["file"]))
    _refuse_doubles(table, rows)

    wanted = samples.select(rows.columns).cast(rows.schema)
    found = wanted.join(rows.with_row_index(), rows.columns, "left", maintain_order="left")["index"]
    if found.has_nulls():
        raise ClinicalError(
            f"{path} has no prediction for {_name(wanted, found.is_null().arg_true()[0])}. It "
            f"lacks {found.null_count():,} of the {len(wanted):,} samples. Add them, or check "
            "that it was made for this task, cohort and split."
        )
    index = found.to_numpy()
    values = np.column_stack([_numbers(table, name, cells) for name in predicted])
    if probabilities:
        outside = pl.Series(np.asarray(((values < 0) | (values > 1)).any(axis=1)))
        fix = "Rescale your scores to that range, which changes no figure but brier."
        refuse(table, outside, f"the prediction is not from 0 to 1. {fix}")
    if given := [name for name in true if name in table]:
        expected = truth[:, [true.index(name) for name in given]]
        errors = np.abs(_labels(table, task, given, cells)[index] - expected)
        if len(wrong := np.argwhere(errors > _LABEL_TOLERANCE)):
            sample, column = wrong[0].tolist()
            raise ClinicalError(
                f"{table.where(int(index[sample]))}: {given[column]} is not the label of "
                f"{_name(wanted, sample)}. Check that the file was made for this task and cohort."
            )
    values = values[index] if task == "phenotyping" else values[index, 0]
    return values, len(table) - len(samples)


def _value_columns(task: Task, width: int) -> tuple[list[str], list[str]]:
    if task != "phenotyping":
        return ["prediction"], ["y_true"]
    numbers = range(1, width + 1)
    return [f"pred_{n}" for n in numbers], [f"label_{n}" for n in numbers]


def _numbers(table: Table, column: str, cells: Cells) -> Floats:
    values = cells.numbers(table, column)
    refuse(table, values.is_null(), f"{column} is blank. Give a number.")
    refuse(table, values.abs() > 1e38, f"{column} is too large to score. Correct it.")
    return values.to_numpy()


def _labels(table: Table, task: Task, columns: Sequence[str], cells: Cells) -> Floats:
    if task == "length_of_stay":
        return _numbers(table, columns[0], cells)[:, None]
    return np.column_stack([flags(table, name).to_numpy() for name in columns]).astype(np.float64)


def _keys(table: Table, task: Task, cells: Cells) -> pl.DataFrame:
    files = table.frame["stay"].str.strip_chars()
    refuse(table, files == "", "stay is blank. Give the stay's name.")
    refuse(table, totals(files), "this row is a total, not a stay. Remove it.")
    rows = files.to_frame("file")
    if task in HOURLY_TASKS:
        # In single precision, as the reference joins them.
        rows = rows.with_columns(hours=_numbers(table, "period_length", cells).astype(np.float32))
    return rows


def _refuse_doubles(table: Table, rows: pl.DataFrame) -> None:
    again = rows.select(~pl.struct(pl.all()).is_first_distinct()).to_series()
    if again.any():
        refuse(table, again, f"{_name(rows, again.arg_true()[0])} is given twice. Remove one.")


def _name(rows: pl.DataFrame, row: int) -> str:
    # A cell that is no name may be anything, a patient's note included.
    file = rows["file"][row]
    name = file if re.fullmatch(r"\S{1,100}", file) else "a stay"
    return f"{name} at hour {rows['hours'][row]:g}" if "hours" in rows.columns else name
