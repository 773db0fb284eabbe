"""The benchmark's stays and outcomes, from MIMIC-III's small tables and the reference's files."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl
import yaml

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical.data.cells import Cells, flags, refuse
from inspect_clinical.data.locate import locate
from inspect_clinical.data.tables import open_text, read_table
from inspect_clinical.icu.build.draft import Files
from inspect_clinical.icu.build.stays import hours_between, stored_age
from inspect_clinical.icu.reference import FILE_SUFFIX, PHENOTYPES, RESOURCES

_IDS = ("subject_id", "hadm_id", "icustay_id")
_TIMES = ("dob", "dod", "admittime", "dischtime", "deathtime", "intime", "outtime")
_NEVER_BLANK = (*_IDS, "dob", "admittime", "intime")
_PLACES = ("first_careunit", "last_careunit", "first_wardid", "last_wardid")


def read_stays(paths: Files, cells: Cells) -> tuple[pl.DataFrame, dict[str, int]]:
    """The stays that pass the four exclusions, and how many were left after each.

    A stay with no `los` or no `phenotypes` is in no task, but it uses up an episode number and
    its readings can reach the patient's other stays.
    """
    patients = _read(paths["PATIENTS.csv"], cells, ("subject_id", "gender", "dob", "dod"))
    admissions = _read(paths["ADMISSIONS.csv"], cells, ("hadm_id", "subject_id", *_TIMES[2:5]))
    stays = _read(paths["ICUSTAYS.csv"], cells, (*_IDS[::-1], *_PLACES, "intime", "outtime", "los"))
    left = {"in ICUSTAYS": len(stays)}

    stays = stays.filter(
        pl.col("first_careunit") == pl.col("last_careunit"),
        pl.col("first_wardid") == pl.col("last_wardid"),
        pl.col("first_wardid") != "",
    )
    left["with no transfer"] = len(stays)
    stays = stays.join(admissions, on=["subject_id", "hadm_id"]).join(patients, on="subject_id")
    left["with a known admission and patient"] = len(stays)
    stays = stays.filter(pl.col("hadm_id").is_unique())
    left["the only stay of its admission"] = len(stays)
    age = hours_between(stays["dob"], stays["intime"]) / 24 / 365
    age = age.set(age < 0, 90)
    stays = stays.with_columns(age=stored_age(age)).filter(age >= 18)
    left["aged 18 or over"] = len(stays)

    stays = stays.join(_phenotypes(paths, cells), on=["subject_id", "hadm_id"], how="left")
    left["with a diagnosis"] = len(stays.drop_nulls("phenotypes"))
    left["with a length of stay"] = len(stays.drop_nulls(["phenotypes", "los"]))

    stays = stays.sort("subject_id", "intime", "outtime", "icustay_id", nulls_last=True)
    patient = pl.col("subject_id").cast(pl.String)
    name = pl.format("{}_episode{}", patient, pl.int_range(1, pl.len() + 1).over("subject_id"))
    deaths = (pl.col(c).is_between("admittime", "dischtime") for c in ("dod", "deathtime"))
    return stays.with_columns(
        stay=name,
        file=name + FILE_SUFFIX,
        patient=patient,
        split=split_of(patient),
        sex=pl.when(pl.col("gender").is_in(["F", "M"])).then("gender"),
        los=pl.col("los") * 24,
        mortality=pl.any_horizontal(deaths).fill_null(False),
        death=hours_between(stays["intime"], stays["deathtime"]),
    ), left


def _phenotypes(paths: Files, cells: Cells) -> pl.DataFrame:
    known = _read(paths["D_ICD_DIAGNOSES.csv"], cells, ("icd9_code",))
    rows = _read(paths["DIAGNOSES_ICD.csv"], cells, ("icd9_code", "subject_id", "hadm_id"))
    code = pl.col("icd9_code")
    found = (code.is_in(codes).any().alias(str(i)) for i, codes in enumerate(_phenotype_codes()))
    # The reference loses any code that the dictionary lacks.
    rows = rows.filter(code != "").join(known, on="icd9_code", how="semi")
    flags = pl.concat_list(pl.exclude(_IDS).cast(pl.Int8))
    return rows.group_by(_IDS[:2]).agg(found).select(*_IDS[:2], phenotypes=flags)


def _read(path: Path, cells: Cells, columns: Sequence[str]) -> pl.DataFrame:
    """Typed columns. If the first is an id, it is the table's key."""
    table = read_table(path, columns)
    if missing := [name.upper() for name in columns if name not in table]:
        raise ClinicalError(
            f"{path} has no column {listed(missing)}. Use the table as PhysioNet publishes it."
        )
    cells.learn(table, times=_TIMES)
    typed = {}
    for name in columns:
        if name in _TIMES:
            typed[name] = cells.times(table, name).dt.replace_time_zone(None)
        elif name in _IDS:
            typed[name] = cells.numbers(table, name).cast(pl.Int64, strict=False)
        elif name == "los":
            typed[name] = cells.numbers(table, name)
        else:
            typed[name] = table.frame[name].str.strip_chars()
        if name in _NEVER_BLANK:
            refuse(table, typed[name].is_null(), f"{name.upper()} is blank. Restore the row.")
    if columns[0] in _IDS:
        repeated = ~typed[columns[0]].is_first_distinct()
        refuse(table, repeated, f"this {columns[0].upper()} is on an earlier row too. Remove one.")
    if "los" in typed:
        backwards = (typed["outtime"] < typed["intime"]) | (typed["los"] < 0)
        refuse(table, backwards, "the stay ends before it begins. Correct OUTTIME and LOS.")
    return pl.DataFrame(typed)


def split_of(patient: pl.Expr) -> pl.Expr:
    """The reference's split. A patient whom it does not list is in training."""
    test = _flagged(locate(RESOURCES, "mimic3benchmark/resources/testset.csv"))
    validation = _flagged(locate(RESOURCES, "mimic3models/resources/valset.csv"))
    return (
        pl.when(patient.is_in(test))
        .then(pl.lit("test"))
        .when(patient.is_in(validation))
        .then(pl.lit("validation"))
        .otherwise(pl.lit("train"))
    )


def _phenotype_codes() -> list[list[str]]:
    """The ICD-9 codes of each of `PHENOTYPES`."""
    path = locate(RESOURCES, "mimic3benchmark/resources/hcup_ccs_2015_definitions.yaml")
    try:
        with open_text(path) as handle:
            groups = yaml.load(handle, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return [[str(code) for code in groups[name]["codes"]] for name in PHENOTYPES]
    except (yaml.YAMLError, KeyError, TypeError):
        raise ClinicalError(
            f"{path} does not define the 25 phenotypes. "
            f"Replace it, with `inspect-clinical fetch {RESOURCES}`."
        ) from None


def _flagged(path: Path) -> list[str]:
    table = read_table(path, ("subject", "flag"), headed=False)
    return table.frame["subject"].filter(flags(table, "flag") == 1).to_list()
