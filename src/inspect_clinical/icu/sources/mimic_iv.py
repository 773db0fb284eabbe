"""MIMIC-IV, versions 1.0 to 3.1."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.cells import Cells, flags, refuse
from inspect_clinical.data.sources import Origin, locate
from inspect_clinical.icu import terms
from inspect_clinical.icu.build import clean, dated, diagnoses, draft, dump
from inspect_clinical.icu.build.clean import Kind
from inspect_clinical.icu.build.draft import CohortSource, Draft, Files, Options, Skipped
from inspect_clinical.icu.build.readings import plain_number
from inspect_clinical.icu.build.reference import listed_splits
from inspect_clinical.icu.build.spill import STAYS_IN_GROUP, ArraySpill
from inspect_clinical.icu.build.splits import drawn_split

MIMIC_IV = Origin("mimic_iv", "", "restricted", credentialed=True)
DEMO = "mimic_iv_demo"
DEMO_STAYS = "11c8e229f14baba02452068ae37333b227e2ef7d92b4c7f062aed93cc356ef19"

PATIENTS, ADMISSIONS = "hosp/patients.csv.gz", "hosp/admissions.csv.gz"
DIAGNOSES, LAB_ITEMS = "hosp/diagnoses_icd.csv.gz", "hosp/d_labitems.csv.gz"
STAYS, EVENTS = "icu/icustays.csv.gz", ("icu/chartevents.csv.gz", "hosp/labevents.csv.gz")
TABLES = (PATIENTS, ADMISSIONS, DIAGNOSES, LAB_ITEMS, STAYS, *EVENTS)

# The benchmark's own items less those that are not of blood, and two for capillary refill.
ITEMS = {
    Kind.CAPILLARY_REFILL: (223951, 224308),
    Kind.DIASTOLIC_PRESSURE: (220051, 220180, 224643, 225310),
    Kind.INSPIRED_OXYGEN: (223835,),
    Kind.COMA_EYES: (220739,),
    Kind.COMA_MOTOR: (223901,),
    Kind.COMA_VERBAL: (223900,),
    Kind.GLUCOSE_MG_DL: (50809, 50931, 220621, 225664, 226537),
    Kind.HEART_RATE: (220045,),
    Kind.HEIGHT_CM: (226730,),
    Kind.HEIGHT_IN: (226707,),
    Kind.MEAN_PRESSURE: (220052, 220181, 224322, 225312),
    Kind.OXYGEN_SATURATION: (50817, 220227, 220277),
    Kind.RESPIRATORY_RATE: (220210, 224422, 224689, 224690),
    Kind.SYSTOLIC_PRESSURE: (220050, 220179, 224167, 225309, 227243),
    Kind.TEMPERATURE: (223761, 223762),
    Kind.WEIGHT_KG: (224639, 226512),
    Kind.WEIGHT_LB: (226531,),
    Kind.PH: (50820, 220274, 223830),
}
_KINDS = {item: int(kind) for kind, items in ITEMS.items() for item in items}
_LAB_LABELS = {50809: "glucose", 50931: "glucose", 50817: "oxygen saturation", 50820: "ph"}


def _release(chartevents: int, labevents: int, diagnoses_icd: int) -> dump.Release:
    rows = {"chartevents": chartevents, "labevents": labevents, "diagnoses_icd": diagnoses_icd}
    return dump.Release("this release of MIMIC-IV", rows)


# The demo, and versions 2.0, 2.2 and 3.1, from the checks in MIT-LCP/mimic-code.
_RELEASES = {
    140: _release(668_862, 107_727, 4_506),
    76_943: _release(329_822_285, 124_342_638, 5_006_884),
    73_181: _release(313_645_063, 118_171_367, 4_756_326),
    94_458: _release(432_997_491, 158_374_764, 6_364_488),
}
_COLUMNS = dump.Columns(
    ids=("subject_id", "hadm_id", "stay_id", "itemid"),
    times=("deathtime", "intime", "outtime"),
    numbers=("anchor_age", "anchor_year", "los"),
    never_blank=("intime", "anchor_age", "anchor_year"),
    keywords=("gender", "first_careunit", "last_careunit", "label"),
)


def _find(folder: Path, options: Options) -> Files:
    """Version 1.0 has `core` too. In one flat folder, only the columns tell it from MIMIC-III."""
    modules = [path for path in folder.glob("*") if path.name.lower() in ("core", "hosp", "icu")]
    found = dump.tables_in([folder, *modules], TABLES)
    marks = {PATIENTS: "anchor_age", STAYS: "stay_id", DIAGNOSES: "icd_version"}
    is_ours = any(path.parent != folder for path in found.values()) or any(
        column in dump.column_names(found[name]) for name, column in marks.items() if name in found
    )
    return found if is_ours else {}


def _read(paths: Files, options: Options, scratch: Path) -> Draft:
    """Read the tables, keeping the benchmark's events in `scratch`."""
    cells = Cells(options.decimal, options.date_order)
    _check_lab_items(paths[LAB_ITEMS], cells)
    stays, left = dated.exclude(_read_stays(paths, cells, options), "in icustays")
    release = dump.release_of(_RELEASES, left["in icustays"], options)
    unmatched: Counter[str] = Counter()
    codes = _diagnoses(paths[DIAGNOSES], stays["admission"], release)
    found = diagnoses.phenotypes(codes, unmatched)
    stays = dated.described(stays.join(found, left_on="admission", right_on="owner", how="left"))
    stays = drawn_split(stays.with_columns(split=split_of(pl.col("patient"))), options)

    spill = ArraySpill(scratch)
    for name in EVENTS:
        for columns in _readings(paths[name], stays, release):
            spill.add(columns, columns[0] // STAYS_IN_GROUP)
    skipped = Skipped()
    return Draft(
        origin=MIMIC_IV,
        variables=terms.CLEAN_VARIABLES,
        stays=stays,
        events=dated.events(spill, stays, skipped),
        tasks=terms.TASKS,
        exclusions=left,
        phenotypes=terms.PHENOTYPES,
        skipped=skipped,
        clean=True,
        unmatched=unmatched,
    )


def split_of(patient: pl.Expr) -> pl.Expr:
    """MedFuse's split, since there is no official one. It is null for a patient added since 1.0."""
    splits = listed_splits(locate("medfuse", "testset_iv.csv"), locate("medfuse", "valset_iv.csv"))
    return patient.replace_strict(splits, default=None, return_dtype=pl.String)


def _check_lab_items(path: Path, cells: Cells) -> None:
    """Version 3.0 renumbered some laboratory items by accident."""
    _, items = _COLUMNS.load(path, cells, ("itemid", "label"))
    labels = dict(items.iter_rows())
    for item, label in _LAB_LABELS.items():
        if labels.get(item) != label:
            raise ClinicalError(
                f"{path}: item {item} is not {label}, so this copy numbers its laboratory items "
                "in another way, as version 3.0 did with some. Use version 3.1 or 2.2."
            )


def _read_stays(paths: Files, cells: Cells, options: Options) -> pl.DataFrame:
    person = ("subject_id", "gender", "anchor_age", "anchor_year")
    _, patients = _COLUMNS.load(paths[PATIENTS], cells, person)
    outcome = ("hadm_id", "subject_id", "deathtime", "hospital_expire_flag")
    table, admissions = _COLUMNS.load(paths[ADMISSIONS], cells, outcome)
    admissions = admissions.with_columns(mortality=flags(table, "hospital_expire_flag"))
    units, times = ("first_careunit", "last_careunit"), ("intime", "outtime", "los")
    keys = ("stay_id", "subject_id", "hadm_id")
    table, stays = _COLUMNS.load(paths[STAYS], cells, (*keys, *units, *times))
    problem = "the stay lasts over five years. Correct OUTTIME and LOS."
    refuse(table, stays["los"] * 24 > draft.LONGEST_HOURS, problem)
    links = (PATIENTS, patients["subject_id"]), (ADMISSIONS, admissions["hadm_id"])
    for name, ids in () if options.partial else links:
        problem = f"this {ids.name.upper()} is not in {paths[name]}, which may be cut short."
        fix = "Copy or download it again. If rows were removed on purpose, add --partial."
        refuse(table, ~stays[ids.name].is_in(ids.implode()), f"{problem} {fix}")
    known = admissions.join(patients, on="subject_id").with_columns(admission="hadm_id")
    return stays.join(known, on=["subject_id", "hadm_id"], how="left").select(
        "subject_id",
        "admission",
        "mortality",
        stay=pl.col("stay_id").cast(pl.String),
        is_transfer=pl.col("first_careunit") != pl.col("last_careunit"),
        admitted="intime",
        los=pl.col("los") * 24,
        died="deathtime",
        age=pl.col("anchor_age") + pl.col("intime").dt.year() - pl.col("anchor_year"),
        sex=pl.col("gender").replace_strict({"f": "F", "m": "M"}, default=None),
    )


def _diagnoses(path: Path, admissions: pl.Series, release: dump.Release) -> Iterator[pl.DataFrame]:
    for table in dump.scan(path, ("hadm_id", "icd_version", "icd_code"), release=release):
        version = dump.whole_numbers(table, "icd_version")
        refuse(table, ~version.is_in([9, 10]), "ICD_VERSION is not 9 or 10. Restore the row.")
        owner = dump.whole_numbers(table, "hadm_id")
        rows = table.frame.select(owner=owner, version=version, code="icd_code")
        yield rows.filter(owner.is_in(admissions.implode()))


def _readings(
    path: Path, stays: pl.DataFrame, release: dump.Release
) -> Iterator[list[NDArray[Any]]]:
    """As `dated.events` takes them: by patient, since a laboratory row may lack its admission.

    The number is `valuenum`, since `value` is often blanked out. That has the coma scores' words.
    """
    columns = ("itemid", "subject_id", "charttime", "valuenum", "value")
    for table in dump.scan(path, columns, dump.of_items(_KINDS), release):
        time = dump.chart_times(table).dt.epoch("us").to_numpy()
        first = dated.first_stays(stays, dump.whole_numbers(table, "subject_id"))
        items = dump.whole_numbers(table, "itemid")
        kind = items.replace_strict(_KINDS, default=-1, return_dtype=pl.Int8).to_numpy(
            writable=True
        )
        numbers = table.frame.select(plain_number(pl.col("valuenum"))).to_series()
        value = numbers.to_numpy(writable=True)
        is_reading = clean.read_wordings(kind, value, table.frame["value"], clean.ANSWERS)
        kept = np.flatnonzero(is_reading & (first >= 0) & (kind >= 0))
        yield [column.take(kept) for column in (first, time, kind, value)]


SOURCE = CohortSource(
    title="MIMIC-IV",
    read=_read,
    find=_find,
    holds="MIMIC-IV's hosp/ and icu/",
    files=TABLES,
    if_incomplete="Add each missing table, plain or gzipped.",
    names={MIMIC_IV.name: "", DEMO: ""},
    options=("clean", "partial", "decimal", "date_order", "test_share", "seed"),
    open_stays={DEMO_STAYS: DEMO},
)
