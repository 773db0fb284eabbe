"""What any table of the user's may have besides its content: ids, patients, splits, languages."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import polars as pl

from inspect_clinical._messages import ClinicalError, listed, notice_once
from inspect_clinical.data.cells import blank, ids, keywords, splits
from inspect_clinical.data.formats import column_key
from inspect_clinical.data.groups import group_columns
from inspect_clinical.data.items import Item, TextData, fingerprint_of
from inspect_clinical.data.sources import Origin
from inspect_clinical.data.tables import Table, is_frame

_PATIENT = ("patient", "patient_id", "subject_id", "mrn")
MIMIC_IDS = ("hadm_id", "icustay_id", "stay_id", "dicom_id", "study_id")  # With `subject_id`.
EICU_IDS = ("patientunitstayid", "patienthealthsystemstayid", "uniquepid")
COLUMNS = ("id", "split", "language", *_PATIENT)
INVENTED = "synthetic-"
"""A table whose ids all begin so is marked as invented."""
_LONGEST_PATH = 1000

# Each is matched in a column's name, in lower case and with `_` between its words.
_PERSON = (
    "patients?|pat|pt|pts|person|subject|participant|member|client|resident|child|mother|baby|"
    "paciente|paziente|patienten|doctor|physician|clinician|consultant|nurse|radiologist"
)
_RECORD = (
    "nhs|chi|hospital|hosp|record|chart|encounter|enc|visit|admission|adm|stay|icustay|hadm|"
    "episode|account|insurance|insurer|policy|health_?card|national|personal|citizen|passport|"
    "medicare|medicaid|social_?security|licen[cs]e|unit|ur|case"
)
_KEY = "ids?|identifier|no|nr|num|number|nummer|key|ref|code|uid|uuid"
_IDENTIFIES = re.compile(
    rf"""^(?!subject$)(?:{_PERSON}|nhs|chi|names?|nom|nombre|nome|naam|initials|mobile|contact)$
    |(?:^|_)(?:
        (?:{_PERSON}|{_RECORD})(?:_s)?_?(?:{_KEY}) | (?:{_KEY})_(?:{_PERSON})
        |(?:{_PERSON}|first|last|full|given|family|middle|maiden|sur|fore|vor|nach|kin)
            (?:_s)?_?(?:names?|initials)
        |name_of_(?:the_)?(?:{_PERSON}) | next_of_kin | pr[eé]nom | apellidos? | cognome
        |mrn|ssn|nhi|urn|csn|bsn|cpr|npi|empi|mpi|upi|pid|personnummer|fallnummer|accession\w*
        |dob|d_o_b|born|birth_?(?:date|day)|date_?of_?(?:birth|death)|dod|geburtsdatum|naissance
        |nacimiento|address|street|post(?:al)?_?code|zip(?:_?code)?|(?:tele)?phone|e_?mail
    )(?:_|\d|$)""",
    re.VERBOSE,
)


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


def resolve_data(data: object, sources: Sequence[str], columns: Mapping[str, str] | None) -> Any:
    """What a task's `data` stands for: one of `sources`, `sample`, a `Path` or a data frame.

    None is the first source. Only the user's own data can have `columns`.
    """
    names = list(dict.fromkeys([*sources, "sample"]))
    if is_frame(data):
        return data
    if data is None or (isinstance(data, str) and data in names):
        if columns:
            raise ClinicalError("columns= applies to your own table. Give its path with data=PATH.")
        return data or names[0]
    # What is neither a name nor a path may be the records themselves, so it is never quoted.
    if not isinstance(data, str | Path) or "\n" in str(data) or len(str(data)) > _LONGEST_PATH:
        raise ClinicalError(
            f"data takes a path, a polars or pandas data frame, or {listed(names)}. "
            f"This {type(data).__name__} is none of those."
        )
    path = Path(data).expanduser()
    if not os.path.exists(path):  # noqa: PTH110  It answers for a name that is too long, too.
        raise ClinicalError(
            f"data={data}: there is no such file or folder. Give a path, or {listed(names)}."
        )
    return path


def data_name(data: object) -> str:
    """What a message calls resolved data."""
    return "The data frame" if is_frame(data) else str(data)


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


def origin_of(origin: Origin, items: Sequence[Item], pool: Sequence[Item] | None) -> Origin:
    """An origin with the fingerprint of its records, and their mark if they are invented."""
    is_invented = origin.synthetic or all(item.id.startswith(INVENTED) for item in items)
    return replace(origin, fingerprint=fingerprint_of(items, pool), synthetic=is_invented)


def with_groups(data: TextData, names: Sequence[str] | None, split: str) -> TextData:
    """The data with these columns among its items' groups. Its fingerprint stays as it is."""
    if not names:
        return data
    if data.table is None:
        raise ClinicalError("groups= applies to your own table. Give its path with data=PATH.")
    rows = row_labels(data.table, "test" if "split" in data.table else split)
    table = data.table.rows(pl.Series([row.split == split for row in rows]))
    columns = group_columns(table, names)
    found = dict(zip((x.id for x in rows if x.split == split), columns.to_dicts(), strict=True))
    # A column such as `language` is a group already.
    known = {column_key(name) for name in data.items[0].groups or ()}
    new = [x for x in columns.columns if not known & {column_key(x), table.column_for(x)}]
    items = [
        replace(item, groups={**(item.groups or {}), **{x: found[item.id][x] for x in new}})
        for item in data.items
    ]
    return replace(data, items=items)


def is_credentialed(*tables: Table) -> bool:
    """Whether these tables, between them, were saved with MIMIC's or eICU's own identifiers."""

    def had(*names: str) -> bool:
        return any(table.had(name) for table in tables for name in names)

    return had(*EICU_IDS) or (had("subject_id") and had(*MIMIC_IDS))


def identifies_people(table: Table, besides: Collection[str] = ()) -> bool:
    """Whether a column's saved name, such as `NHS number`, and not among `besides`, is personal."""
    spaced = (
        re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", x) for x in table.saved_as
    )
    keys = {*map(column_key, (name.replace("#", " no") for name in (*spaced, *table.saved_as)))}
    return any(map(_IDENTIFIES.search, keys - set(besides)))
