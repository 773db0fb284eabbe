"""A cohort as the reference's task folders, to the byte."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from inspect_clinical._files import atomic_folder, locked
from inspect_clinical._messages import ClinicalError, progress
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import EPS, FOLDERS, HOURLY_TASKS, LISTFILES, MORTALITY_HOURS, Task
from inspect_clinical.metrics import Floats

_SIDES = {"train": ("train", "validation"), "test": ("test",)}


def export_cohort(cohort: Cohort, target: Path) -> list[Path]:
    """Write a folder for each task inside `target`, and return them. None may exist yet."""
    folders = {task: target / FOLDERS[task] for task in cohort.tasks}
    with ExitStack() as stack:
        scratch = {}
        for task, folder in folders.items():
            stack.enter_context(locked(folder))
            if folder.exists():
                raise ClinicalError(f"{folder} exists. Remove it, or export to another folder.")
            scratch[task] = stack.enter_context(atomic_folder(folder))
            lists = {name: cohort.samples(task, split) for split, name in LISTFILES.items()}
            for side in _SIDES:
                (scratch[task] / side).mkdir()
                lists[f"{side}/listfile.csv"] = side_samples(cohort, task, side)
            for name, samples in lists.items():
                (scratch[task] / name).write_bytes(_csv(listfile(cohort, task, samples)))
        for name, tasks, rows in iter_series(cohort, "Exporting series"):
            content = _csv(rows)
            for task in tasks:
                (scratch[task] / name).write_bytes(content)
    return list(folders.values())


def listfile(cohort: Cohort, task: Task, samples: pl.DataFrame) -> Iterator[list[str]]:
    """The header and rows of a listfile of these samples."""
    labels = list(cohort.phenotypes) if task == "phenotyping" else ["y_true"]
    yield ["stay", *labels] if task == "mortality" else ["stay", "period_length", *labels]
    for file, hours, label in samples.select("file", "hours", "label").iter_rows():
        if task == "mortality":
            yield [file, str(label)]
        elif task == "phenotyping":
            yield [file, f"{hours:.6f}", *map(str, label)]
        else:
            yield [file, f"{hours:.6f}", f"{label:.6f}" if task == "length_of_stay" else str(label)]


def side_samples(cohort: Cohort, task: Task, side: str) -> pl.DataFrame:
    """The samples of the folder `train`, which holds validation too, or of `test`."""
    return cohort.samples(task).filter(pl.col("split").is_in(_SIDES[side]))


def iter_series(cohort: Cohort, label: str) -> Iterator[tuple[str, list[Task], list[list[str]]]]:
    """Each series file: its path in a task folder, the tasks that have it, and its cells."""
    members = {task: set(cohort.samples(task)["stay"].unique()) for task in cohort.tasks}
    for task in members.keys() & HOURLY_TASKS:
        # There the reference writes a file even for a stay that is too short for a sample.
        members[task].update(cohort.stays.drop_nulls("los")["stay"])
    paths = {
        stay: f"{'test' if split == 'test' else 'train'}/{file}"
        for stay, split, file in cohort.stays.select("stay", "split", "file").iter_rows()
    }
    header = ["Hours", *(variable.name for variable in cohort.variables)]
    with progress(label, len(paths)) as advance:
        for block in cohort.stored_events():
            for stay, hours, rows in _tables(block, cohort):
                tasks = [task for task in cohort.tasks if stay in members[task]]
                if "mortality" in tasks:
                    tasks.remove("mortality")
                    count = np.searchsorted(hours, MORTALITY_HOURS + EPS)
                    yield paths[stay], ["mortality"], [header, *rows[:count]]
                if tasks:
                    yield paths[stay], tasks, [header, *rows]
                advance(1)


def _tables(block: pl.DataFrame, cohort: Cohort) -> Iterator[tuple[str, Floats, list[list[str]]]]:
    # A variable that was read twice at one time takes a second row with that time.
    repeat = pl.int_range(pl.len()).over("stay", "hours", "variable")
    block = block.with_columns(repeat=repeat).sort("stay", "hours", "repeat")
    row = block.select(pl.struct("stay", "hours", "repeat").rle_id()).to_series().to_numpy()
    heads = block[np.flatnonzero(np.diff(row.astype(int), prepend=-1))]
    variable, level = block["variable"].to_numpy(), block["level"].to_numpy()
    cells = _printed(block["value"].to_numpy())
    for index, described in enumerate(cohort.variables):
        if described.levels:
            own = (variable == index) & (level >= 0)
            cells[own] = np.array([x.text for x in described.levels], object)[level[own]]
    cells[block["text"].is_not_null().to_numpy()] = block["text"].drop_nulls().to_numpy()
    hours = heads["hours"].to_numpy()
    grid = np.full((len(heads), 1 + len(cohort.variables)), "", object)
    grid[:, 0] = _printed(hours)
    grid[row, variable + 1] = cells
    start = 0
    for count, stay in heads["stay"].rle().struct.unnest().iter_rows():
        yield stay, hours[start : start + count], grid[start : start + count].tolist()
        start += count


def _printed(values: Floats) -> np.ndarray:
    distinct, which = np.unique(values, return_inverse=True)
    return np.array(list(map(repr, distinct.tolist())), object)[which]


def _csv(rows: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
