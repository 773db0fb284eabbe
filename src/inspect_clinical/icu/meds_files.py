"""A cohort's labels, and a model's predictions, in the Medical Event Data Standard (MEDS)."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from inspect_clinical._files import atomic_file, atomic_folder, locked
from inspect_clinical._messages import ClinicalError, notice_once
from inspect_clinical.icu.build.draft import LONGEST_HOURS
from inspect_clinical.icu.build.write import write_frame
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import Split, Task
from inspect_clinical.metrics import Floats

_SPLITS: dict[Split, str] = {"train": "train", "validation": "tuning", "test": "held_out"}


def export_labels(cohort: Cohort, target: Path) -> list[Path]:
    """Write `labels/TASK/SPLIT/0.parquet` inside `target`, and return the tasks' folders.

    A label of MEDS is one value, so each phenotype is a task, in `labels/phenotyping`.
    """
    folder = target / "labels"
    with locked(folder):
        if folder.exists():
            raise ClinicalError(f"{folder} exists. Remove it, or export to another folder.")
        with atomic_folder(folder) as scratch:
            for task in cohort.tasks:
                for split, name in _SPLITS.items():
                    samples = cohort.samples(task, split)
                    for part, labels in (
                        _labels(cohort, task, samples).items() if len(samples) else ()
                    ):
                        (shard := scratch / task / part / name).mkdir(parents=True)
                        write_frame(labels, shard / "0.parquet")
    return [folder / task for task in cohort.tasks]


def check_predictions(path: Path, task: Task) -> None:
    """Stop if `write_meds_predictions` could not write these."""
    if task == "length_of_stay":
        raise ClinicalError(
            "MEDS predictions are for binary tasks, and length of stay is not one. Use "
            "--predictions, and score it with `inspect-clinical icu score`."
        )
    is_file = path.suffix == ".parquet" and not path.is_dir()
    if (path.is_file() or is_file) if task == "phenotyping" else not is_file:
        kind = "a folder, for a file a phenotype" if task == "phenotyping" else "a .parquet file"
        raise ClinicalError(f"--meds-predictions cannot write {path}. For {task}, give {kind}.")


def write_meds_predictions(
    path: Path, cohort: Cohort, task: Task, samples: pl.DataFrame, values: Floats
) -> None:
    """One file, or for phenotyping a folder of them, as `meds-evaluation` reads it."""
    columns = values.reshape(len(samples), -1).astype(np.float32).T
    for (part, labels), risks in zip(_labels(cohort, task, samples).items(), columns, strict=True):
        rows = labels.with_columns(
            predicted_boolean_value=risks >= 0.5, predicted_boolean_probability=risks
        )
        with atomic_file(path / f"{part}.parquet" if part else path) as scratch:
            write_frame(rows, scratch)


def _labels(cohort: Cohort, task: Task, samples: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The rows of each phenotype by its name; of any other task, under the empty name."""
    rows = samples.select("stay", "hours").join(_clock(cohort), "stay", maintain_order="left")
    # To the second, since a whole stay's length is kept to six decimals of an hour.
    later = pl.duration(seconds=(pl.col("hours") * 3600).round().cast(pl.Int64))
    keys = rows.select("subject_id", prediction_time=pl.col("admitted") + later)
    if task == "length_of_stay":
        return {"": keys.with_columns(float_value=samples["label"].cast(pl.Float32))}
    names = [""]
    if task == "phenotyping":
        plain = (re.sub(r"\W+", "_", name.lower()).strip("_") for name in cohort.phenotypes)
        names = [f"{place:02}_{name}" for place, name in enumerate(plain, 1)]
    flags = samples["label"].to_numpy().reshape(len(samples), -1).astype(bool).T
    return {name: keys.with_columns(boolean_value=x) for name, x in zip(names, flags, strict=True)}


def _clock(cohort: Cohort) -> pl.DataFrame:
    """Each `stay` with its `subject_id` and when it was `admitted`, made up if they are unknown."""
    stays, admitted = cohort.stays, cohort.admitted()
    subjects, invented = stays["patient"].cast(pl.Int64, strict=False), []
    if subjects.has_nulls() or subjects.n_unique() < stays["patient"].n_unique():
        subjects = stays["patient"].rank("dense").cast(pl.Int64)
        invented.append("its patients are numbered from 1, since their ids are not numbers")
    if admitted is None or admitted.has_nulls():
        # So far apart that no two of a patient's samples can share a time.
        apart = pl.duration(hours=pl.int_range(pl.len()).over("patient") * (LONGEST_HOURS + 24))
        admitted = stays.select(pl.datetime(2000, 1, 1) + apart).to_series()
        invented.append("its stays are dated from 2000, since the cohort holds no dates")
    if invented:
        notice_once(
            f"For MEDS, {', and '.join(invented)}. These files can be scored, but not joined to a "
            "MEDS dataset."
        )
    return stays.select("stay", subject_id=subjects, admitted=admitted.dt.replace_time_zone(None))
