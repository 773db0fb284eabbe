"""What any table of the user's may have besides its content: ids, patients, splits, languages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import polars as pl

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._progress import notice_once
from inspect_clinical.data.cells import blank
from inspect_clinical.data.names import ids, keywords, splits
from inspect_clinical.data.tables import Table

_PATIENT = ("patient", "patient_id", "subject_id", "mrn")
COLUMNS = ("id", "split", "language", *_PATIENT)


@dataclass(frozen=True)
class Labels:
    """A row's id, cluster, split and groups."""

    id: str
    cluster: str
    split: str
    groups: Mapping[str, str]


def sample_path(name: str) -> Path:
    """A bundled file of invented, model-written records."""
    return Path(str(files(__package__) / "samples" / name))


def user_path(data: str, choices: Sequence[str]) -> Path:
    """The path that `data` gives, where it is none of a task's named choices."""
    path = Path(data).expanduser()
    if not path.exists():
        raise ClinicalError(
            f"data={data}: there is no such file or folder. Give a path, or {listed(choices)}."
        )
    return path


def row_labels(table: Table, default_split: str = "test") -> list[Labels]:
    """Each row's labels. Without the columns, a row is its own cluster and its number is its id."""
    size = len(table)
    patient = next((column for column in _PATIENT if column in table), None)
    people = ids(table, patient, optional=True) if patient else pl.Series([""] * size)
    columns = (
        ids(table, "id") if "id" in table else map(str, range(1, size + 1)),
        splits(table) if "split" in table else [default_split] * size,
        people.set(blank(people), ""),
        keywords(table.frame["language"]) if "language" in table else [None] * size,
    )
    labels, seen = [], set()
    for index, (row_id, split, person, language) in enumerate(zip(*columns, strict=True)):
        if (split, row_id) in seen:
            raise ClinicalError(
                f"{table.where(index)}: the id is used twice. Give each row its own, or, if that "
                "column names the patient, add columns=patient=id."
            )
        seen.add((split, row_id))
        groups = {} if language is None else {"language": language or "unknown"}
        cluster = f"patient {person}" if person else f"{split} {row_id}"
        labels.append(Labels(row_id, cluster, split, groups))
    trained = {label.cluster for label in labels if label.split == "train"}
    if shared := trained & {label.cluster for label in labels if label.split != "train"}:
        notice_once(
            f"{table.path}: {len(shared):,} patients are in the training split and another. "
            "That flatters anything that learns from the training split."
        )
    return labels


def is_mimic(table: Table) -> bool:
    """Whether a table has MIMIC's own identifiers."""
    return table.had("subject_id") and any(map(table.had, ("hadm_id", "dicom_id", "study_id")))
