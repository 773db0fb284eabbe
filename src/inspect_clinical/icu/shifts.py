"""What differs between two databases, for a model that is fitted on one and tested on the other."""

from dataclasses import dataclass

import polars as pl

from inspect_clinical._messages import listed
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import TASKS, Task

MIMIC_III, MIMIC_IV, EICU = "MIMIC-III", "MIMIC-IV", "eICU"
_NAMED = 4
# By the start of a source's name, which its demo and its MEDS form share.
_DATABASES = {"mimic_iii": MIMIC_III, "mimic_iv": MIMIC_IV, "eicu": EICU}


@dataclass(frozen=True)
class _Shift:
    """It holds between a database and any other, or only those `against`."""

    database: str
    sentence: str
    tasks: tuple[Task, ...] = TASKS
    against: tuple[str, ...] = ()


_SHIFTS = (
    _Shift(
        EICU,
        "eICU's diagnoses are clinicians' entries, not billing codes: lipid disorders flag 4% of "
        "its demo's stays, and 49% of MIMIC-IV's. Its hyperglycaemia counts as diabetes without "
        "complication only through its ICD-10 code, which makes that label 90 stays of the demo "
        "and not 9.",
        ("phenotyping",),
    ),
    _Shift(
        EICU,
        "eICU has a height for nearly every stay, where MIMIC-IV seldom charts one within a stay.",
        against=(MIMIC_IV,),
    ),
    _Shift(EICU, "eICU calls capillary refill delayed after two seconds, and MIMIC after three."),
    _Shift(EICU, "A verbal score of 1 in eICU does not tell intubation from no response."),
    _Shift(EICU, "eICU's monitors fill the hours that its nurses did not chart."),
    _Shift(
        EICU,
        "eICU records no time of death, so that of the discharge stands in.",
        ("decompensation",),
    ),
    _Shift(
        EICU,
        "Laboratory times are those of collection in eICU, as in MIMIC's tables.",
        against=(MIMIC_III, MIMIC_IV),
    ),
    _Shift(
        MIMIC_III,
        "MIMIC-III has a coma total only where one was charted; elsewhere it is also added up.",
    ),
    _Shift(MIMIC_III, "MIMIC-III's diagnoses are ICD-9 alone, with no ICD-10.", ("phenotyping",)),
)
_STORED_LABS = (
    "From version 0.2.0, MIMIC-IV's converter to MEDS times a laboratory result when it was "
    "stored, not when it was collected."
)


def database(source: str) -> str | None:
    """The published database that a source's name belongs to."""
    return next((title for start, title in _DATABASES.items() if source.startswith(start)), None)


def caution(source: str, home: Cohort | None, abroad: Cohort) -> str | None:
    """What would mislead a reader of a model's figures abroad. `home` is given if it is at hand."""
    sentences = [overlap(source, abroad.origin.name)]
    if home:
        # Ids alone could agree by chance, between two hospitals.
        keys = "patient", "age", "sex", pl.col("hours").round(3)
        tested = abroad.stays.filter(split="test").select(keys)
        learnt = home.stays.filter(pl.col("split") != "test").select(keys)
        if len(tested.join(learnt, tested.columns, "semi", nulls_equal=True)):
            sentences.append("Some stays that are tested here are among those that it learnt from.")
    had = {x.name for x in abroad.variables} - {*(home.manifest.unrecorded if home else ())}
    if lacking := [name for name in abroad.manifest.unrecorded if name in had]:
        names = (
            listed(lacking)
            if len(lacking) <= _NAMED
            else f"{len(lacking)} of its {len(had)} variables"
        )
        sentences.append(f"This cohort has no reading of {names}.")
    return " ".join(filter(None, sentences)) or None


def overlap(home: str, abroad: str) -> str | None:
    """Why a test on one source is not independent of a fit on another, if that is known."""
    pair = {database(home), database(abroad)}
    if pair == {MIMIC_III, MIMIC_IV}:
        return (
            "MIMIC-III and MIMIC-IV share patients from 2008 to 2012, under ids that cannot be "
            "linked, so this is not an external validation. eICU is independent of both."
        )
    if len(pair) == 1 and None not in pair:
        return (
            f"Both cohorts are from {database(home)}, so this is not an external validation, and "
            "the model may have been fitted on patients who are tested here."
        )
    return None


def shifts(home: str, abroad: str, task: Task) -> list[str]:
    """The known differences that bear on a task."""
    pair = {database(home), database(abroad)}
    found = [
        shift.sentence
        for shift in _SHIFTS
        if len(pair) > 1 and shift.database in pair and task in shift.tasks
        if not shift.against or pair & {*shift.against}
    ]
    in_meds = [name for name in (home, abroad) if database(name) and name.endswith("_meds")]
    return [*found, _STORED_LABS] if in_meds else found
