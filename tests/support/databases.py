"""Invented stays, written as MIMIC-IV, eICU and MEDS would hold them."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import polars as pl

from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.load import build_cohort

START = datetime(2150, 3, 1, 8)
ITEMS = {"rate": 220045, "glucose": 50931, "eyes": 220739, "motor": 223901, "verbal": 223900}
ITEMS |= {"oxygen": 223835, "warmth": 223761, "inches": 226707, "pounds": 226531, "other": 220048}
ITEMS |= {"saturation": 220277, "refill": 223951}
_NURSES = {
    "rate": ("Heart Rate", "Heart Rate"),
    "saturation": ("SpO2", "Value"),
    "eyes": ("Glasgow coma score", "Eyes"),
    "motor": ("Motor Response", "Value"),
    "verbal": ("Glasgow coma score", "Verbal"),
    "total": ("Glasgow coma score", "GCS Total"),
    "warmth": ("Temperature", "Temperature (C)"),
    "other": ("Temperature", "Temperature (F)"),
}
_LAB_LABELS = {50809: "Glucose", 50931: "Glucose", 50817: "Oxygen Saturation", 50820: "pH"}


@dataclass
class Stay:
    """`readings` are minutes, a name and a value. Other times are hours from `begins`."""

    number: int
    readings: list = field(default_factory=lambda: [(30, "rate", 80)])
    hours: float = 60
    death: float | None = None
    codes: tuple = ("I4891",)
    patient: int | None = None
    admission: int | None = None
    begins: datetime = START
    age: int = 60
    last_unit: str = "MICU"

    def __post_init__(self):
        self.patient, self.admission = self.patient or self.number, self.admission or self.number

    def at(self, hours):
        return None if hours is None else self.begins + timedelta(hours=hours)

    @property
    def discharge(self):
        return max(self.hours, self.death or self.hours + 24)


def version(code):
    return 9 if code[0].isdigit() else 10


def number_in(value):
    return None if isinstance(value, str) else float(value)


def _save(path, columns, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    texts = [[None if cell is None else str(cell) for cell in row] for row in rows]
    pl.DataFrame(texts, dict.fromkeys(columns.split(), pl.String), orient="row").write_csv(path)


def write_mimic_iv(folder, stays):
    people = {x.patient: [x.patient, "F", x.age - 2, x.begins.year - 2] for x in reversed(stays)}
    _save(folder / "hosp/patients.csv", "subject_id gender anchor_age anchor_year", people.values())
    rows = {x.admission: [x.patient, x.admission, x.at(x.death), int(bool(x.death))] for x in stays}
    columns = "subject_id hadm_id deathtime hospital_expire_flag"
    _save(folder / "hosp/admissions.csv", columns, rows.values())
    rows = [[x.admission, code, version(code)] for x in stays for code in x.codes]
    _save(folder / "hosp/diagnoses_icd.csv", "hadm_id icd_code icd_version", [*rows, [0, "486", 9]])
    _save(folder / "hosp/d_labitems.csv", "itemid label", _LAB_LABELS.items())
    columns = "subject_id hadm_id stay_id first_careunit last_careunit intime outtime los"
    rows = [
        [
            x.patient,
            x.admission,
            x.number,
            "MICU",
            x.last_unit,
            x.begins,
            x.at(x.hours),
            x.hours / 24,
        ]
        for x in stays
    ]
    _save(folder / "icu/icustays.csv", columns, rows)
    for name, is_lab in (("icu/chartevents.csv", False), ("hosp/labevents.csv", True)):
        rows = [
            [
                x.patient,
                x.at(minutes / 60),
                ITEMS[kind],
                "___" if is_lab else value,
                number_in(value),
            ]
            for x in stays
            for minutes, kind, value in x.readings
            if (kind == "glucose") == is_lab
        ]
        columns = "subject_id charttime itemid value valuenum"
        _save(folder / name, columns, [*rows, [0, START, 1, "", None]])
    return folder


def write_eicu(folder, stays):
    columns = (
        "patientunitstayid patienthealthsystemstayid uniquepid gender age hospitalid unitstaytype "
        "admissionheight admissionweight unitdischargeoffset unitdischargestatus "
        "hospitaldischargeoffset hospitaldischargestatus unittype"
    )
    status = {True: "Expired", False: "Alive"}
    rows = [
        [
            *(x.number, x.admission, f"002-{x.patient}", "Female", "> 89" if x.age > 89 else x.age),
            *(
                50 + x.number % 2,
                "admit",
                170,
                None,
                round(x.hours * 60),
                status[x.death == x.hours],
            ),
            *(round(x.discharge * 60), status[bool(x.death)], x.last_unit),
        ]
        for x in stays
    ]
    _save(folder / "patient.csv", columns, rows)
    rows = [[x.number, ", ".join(x.codes)] for x in stays]
    _save(folder / "diagnosis.csv", "patientunitstayid icd9code", rows)

    def table(name, columns, cells):
        found = [(x.number, *reading) for x in stays for reading in x.readings]
        rows = [[n, at, *cells[kind], value] for n, at, kind, value in found if kind in cells]
        filler = [0] * (len(columns.split()) + 1)
        _save(folder / f"{name}.csv", f"patientunitstayid {columns}", [*rows, filler])

    labels = "nursingchartcelltypevallabel nursingchartcelltypevalname"
    table("nurseCharting", f"nursingchartoffset {labels} nursingchartvalue", _NURSES)
    table("lab", "labresultoffset labname labresult", {"glucose": ["glucose"]})
    columns = "respchartoffset respchartvaluelabel respchartvalue"
    table("respiratoryCharting", columns, {"oxygen": ["FiO2"]})
    columns = "nurseassessoffset celllabel cellattributevalue"
    table("nurseAssessment", columns, {"refill": ["Capillary Refill"]})
    others = "respiration sao2 temperature systemicsystolic systemicdiastolic systemicmean"
    table("vitalPeriodic", f"observationoffset {others} heartrate", {"monitor": [None] * 6})
    columns = "observationoffset noninvasivediastolic noninvasivemean noninvasivesystolic"
    table("vitalAperiodic", columns, {"cuff": [None] * 2})
    return folder


def meds_rows(stays):
    rows = {}
    for x in stays:
        facts = [
            (None, "GENDER//F"),
            (datetime(x.begins.year - x.age, 1, 1), "MEDS_BIRTH"),
            (x.begins, "ICU_ADMISSION//MICU"),
            (x.at(x.hours), f"ICU_DISCHARGE//{x.last_unit}"),
            *([(x.at(x.death), "MEDS_DEATH")] if x.death else []),
        ]
        if x.admission == x.number:
            facts += [
                (x.at(1), "HOSPITAL_ADMISSION//X"),
                (x.at(x.discharge), "HOSPITAL_DISCHARGE//Y"),
            ]
            facts += [(x.at(x.discharge), f"DIAGNOSIS//ICD//{version(c)}//{c}") for c in x.codes]
        rows |= dict.fromkeys((x.patient, time, code, None, None) for time, code in facts)
        for minutes, kind, value in x.readings:
            text = value if isinstance(value, str) else None
            code = f"LAB//{ITEMS[kind]}//UNK"
            rows[x.patient, x.at(minutes / 60), code, number_in(value), text] = None
    types = (pl.Int64, pl.Datetime("us"), pl.String, pl.Float32, pl.String)
    names = ("subject_id", "time", "code", "numeric_value", "text_value")
    frame = pl.DataFrame(list(rows), dict(zip(names, types, strict=True)), orient="row")
    return frame.sort("subject_id", "time", maintain_order=True)


def write_meds(folder, stays, change=lambda rows: rows):
    (folder / "data/train").mkdir(parents=True, exist_ok=True)
    change(meds_rows(stays)).write_parquet(folder / "data/train/0.parquet")
    return folder


WRITERS = {"mimic_iv": write_mimic_iv, "eicu": write_eicu, "meds": write_meds}


def built(source, folder, stays, **options):
    """The cohort of these stays in one database's layout."""
    return build_cohort(
        WRITERS[source](folder / source, stays), folder / "cohort", Options(**options)
    )


def ward(patients=40):
    """A fast heart foretells death."""
    return [
        Stay(
            n,
            [(60 * hour + 30, "rate", 70 + n * 7 % 30 + 20 * (n % 3 == 0)) for hour in (0, 20, 40)],
            hours=50 + n % 7,
            death=50 + n % 7 if n % 3 == 0 else None,
            codes=("I4891", "4280")[: 1 + n % 2],
        )
        for n in range(1, patients + 1)
    ]
