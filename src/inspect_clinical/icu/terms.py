"""The words that every cohort shares, and the benchmark's own variables, phenotypes and files.

This module loads no heavy library.
"""

from dataclasses import dataclass, replace
from typing import Literal, get_args

Task = Literal["mortality", "decompensation", "length_of_stay", "phenotyping"]
Split = Literal["train", "validation", "test"]
TASKS: tuple[Task, ...] = get_args(Task)
SPLITS: tuple[Split, ...] = get_args(Split)
HOURLY_TASKS: tuple[Task, ...] = ("decompensation", "length_of_stay")
RISK_TASKS: tuple[Task, ...] = ("mortality", "decompensation")

EPS = 1e-6
"""The reference's tolerance, in hours, wherever two times are compared."""

MORTALITY_HOURS = 48
DECOMPENSATION_HOURS = 24


@dataclass(frozen=True)
class Level:
    """One answer of a categorical variable."""

    text: str  # The source's spelling. Two spellings of one score are two levels.
    number: float  # What stands for it in the features.
    label: str  # Its plain form for a reader, the same for every spelling.


@dataclass(frozen=True)
class Variable:
    """Something that is charted.

    Attributes:
        name: As in the source and in exported files.
        label: Its name for a reader.
        unit: Empty if it has none or none is known.
        normal: What is assumed before the first reading: a value, or the index of a level.
        levels: Empty for a number.
        static: Whether it is recorded once, on admission.
    """

    name: str
    label: str
    unit: str = ""
    normal: float = 0.0
    levels: tuple[Level, ...] = ()
    static: bool = False


RESOURCES = "mimic3_benchmarks"
FILE_SUFFIX = "_timeseries.csv"
FOLDERS: dict[Task, str] = {
    "mortality": "in-hospital-mortality",
    "decompensation": "decompensation",
    "length_of_stay": "length-of-stay",
    "phenotyping": "phenotyping",
}
LISTFILES: dict[Split, str] = {
    "train": "train_listfile.csv",
    "validation": "val_listfile.csv",
    "test": "test_listfile.csv",
}

PHENOTYPES = (
    "Acute and unspecified renal failure",
    "Acute cerebrovascular disease",
    "Acute myocardial infarction",
    "Cardiac dysrhythmias",
    "Chronic kidney disease",
    "Chronic obstructive pulmonary disease and bronchiectasis",
    "Complications of surgical procedures or medical care",
    "Conduction disorders",
    "Congestive heart failure; nonhypertensive",
    "Coronary atherosclerosis and other heart disease",
    "Diabetes mellitus with complications",
    "Diabetes mellitus without complication",
    "Disorders of lipid metabolism",
    "Essential hypertension",
    "Fluid and electrolyte disorders",
    "Gastrointestinal hemorrhage",
    "Hypertension with complications and secondary hypertension",
    "Other liver diseases",
    "Other lower respiratory disease",
    "Other upper respiratory disease",
    "Pleurisy; pneumothorax; pulmonary collapse",
    "Pneumonia (except that caused by tuberculosis or sexually transmitted disease)",
    "Respiratory failure; insufficiency; arrest (adult)",
    "Septicemia (except in labor)",
    "Shock",
)
# What a reply may call them, beside the first part of a name.
PHENOTYPE_ALIASES = {
    "Acute and unspecified renal failure": ("acute renal failure", "acute kidney injury", "AKI"),
    "Acute myocardial infarction": ("myocardial infarction", "acute MI", "AMI"),
    "Cardiac dysrhythmias": ("cardiac arrhythmias", "dysrhythmias", "arrhythmias"),
    "Chronic kidney disease": ("CKD",),
    "Chronic obstructive pulmonary disease and bronchiectasis": (
        "chronic obstructive pulmonary disease",
        "COPD and bronchiectasis",
        "COPD",
    ),
    "Congestive heart failure; nonhypertensive": ("CHF",),
    "Coronary atherosclerosis and other heart disease": ("coronary atherosclerosis",),
    "Diabetes mellitus with complications": ("diabetes with complications",),
    "Diabetes mellitus without complication": ("diabetes without complications",),
    "Gastrointestinal hemorrhage": ("GI hemorrhage", "GI bleed"),
    "Hypertension with complications and secondary hypertension": (
        "hypertension with complications",
    ),
    "Septicemia (except in labor)": ("sepsis",),
}


def _scale(part: str, meanings: dict[str, tuple[str, str]], order: tuple[int, ...]) -> Variable:
    """A part of the coma scale, from each meaning's CareVue and MetaVision spellings.

    `order` is the reference's arbitrary order of those spellings, which fixes its columns.
    """
    spellings = [
        # The reference scores MetaVision's lowest eye opening as 0, and CareVue's as 1.
        Level(text, 0 if text == "None" else int(label[0]), label)
        for label, pair in meanings.items()
        for text in pair
    ]
    return Variable(
        f"Glascow coma scale {part}",
        f"Glasgow coma scale, {part}",
        normal=order.index(len(spellings) - 2),
        levels=tuple(spellings[index] for index in order),
    )


_EYES = {
    "1 none": ("1 No Response", "None"),
    "2 to pain": ("2 To pain", "To Pain"),
    "3 to speech": ("3 To speech", "To Speech"),
    "4 spontaneous": ("4 Spontaneously", "Spontaneously"),
}
_MOTOR = {
    "1 none": ("1 No Response", "No response"),
    "2 extension": ("2 Abnorm extensn", "Abnormal extension"),
    "3 abnormal flexion": ("3 Abnorm flexion", "Abnormal Flexion"),
    "4 withdraws": ("4 Flex-withdraws", "Flex-withdraws"),
    "5 localises pain": ("5 Localizes Pain", "Localizes Pain"),
    "6 obeys commands": ("6 Obeys Commands", "Obeys Commands"),
}
_VERBAL = {
    "1 none": ("1 No Response", "No Response"),
    "1 intubated": ("1.0 ET/Trach", "No Response-ETT"),
    "2 sounds": ("2 Incomp sounds", "Incomprehensible sounds"),
    "3 inappropriate words": ("3 Inapprop words", "Inappropriate Words"),
    "4 confused": ("4 Confused", "Confused"),
    "5 oriented": ("5 Oriented", "Oriented"),
}
_REFILL = (Level("0.0", 0, "normal"), Level("1.0", 1, "delayed"))
_TOTALS = tuple(Level(str(n), n, str(n)) for n in (11, 10, 13, 12, 15, 14, 3, 5, 4, 7, 6, 9, 8))

VARIABLES = (
    Variable("Capillary refill rate", "Capillary refill", levels=_REFILL),
    Variable("Diastolic blood pressure", "Diastolic blood pressure", "mmHg", 59),
    Variable("Fraction inspired oxygen", "Fraction of inspired oxygen", "", 0.21),
    _scale("eye opening", _EYES, (3, 4, 0, 6, 1, 5, 7, 2)),
    _scale("motor response", _MOTOR, (0, 4, 3, 1, 6, 9, 7, 11, 5, 10, 8, 2)),
    Variable("Glascow coma scale total", "Glasgow coma scale, total", normal=4, levels=_TOTALS),
    _scale("verbal response", _VERBAL, (0, 1, 9, 7, 11, 3, 10, 5, 2, 8, 4, 6)),
    Variable("Glucose", "Glucose", "mg/dL", 128),
    Variable("Heart Rate", "Heart rate", "/min", 86),
    Variable("Height", "Height", "cm", 170),
    Variable("Mean blood pressure", "Mean blood pressure", "mmHg", 77),
    Variable("Oxygen saturation", "Oxygen saturation", "%", 98),
    Variable("Respiratory rate", "Respiratory rate", "/min", 19),
    Variable("Systolic blood pressure", "Systolic blood pressure", "mmHg", 118),
    Variable("Temperature", "Temperature", "°C", 36.6),
    Variable("Weight", "Weight", "kg", 81),
    Variable("pH", "pH", "", 7.4),
)


def _one_spelling(variable: Variable) -> Variable:
    if not variable.levels:
        return variable
    # CareVue's spellings stay, because they begin with the score.
    kept = (level for level in variable.levels if level.text[0].isdigit())
    levels = tuple(sorted(kept, key=lambda level: (level.number, level.text)))
    normal = levels.index(variable.levels[int(variable.normal)])
    return replace(variable, levels=levels, normal=normal)


CLEAN_VARIABLES = tuple(map(_one_spelling, VARIABLES))
