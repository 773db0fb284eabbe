"""Invented sources for ICU cohorts, and ways to compare what is built from them."""

import csv
import io
import tarfile

import yaml

from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.load import build_cohort
from inspect_clinical.icu.terms import PHENOTYPES
from support.needs import FIXTURES

EDGE_CASES = FIXTURES / "icu_edge_cases"

# Enough of the reference's resources for the edge cases, so that they run with no download.
_ITEMS = {
    "Capillary refill rate": "115 3348 8377",
    "Diastolic blood pressure": "8368",
    "Fraction inspired oxygen": "189 3420 223835",
    "Glascow coma scale eye opening": "184 220739",
    "Glascow coma scale total": "198",
    "Glucose": "811 50931 51478",
    "Heart Rate": "211 220045",
    "Height": "1394 226707 226730",
    "Mean blood pressure": "52 456",
    "Oxygen saturation": "646",
    "Respiratory rate": "615 618",
    "Systolic blood pressure": "51 455 220179",
    "Temperature": "676 678",
    "Weight": "763 3581 3582 226531",
    "pH": "780 50820 51491",
}
_LABELS = {"1394": "Inches", "3581": "(lb)", "3582": "(oz)", "226531": "(lbs.)"}
_FLUIDS = {"51478": "URINE", "51491": "URINE"}
_CCS = "157 109 100 106 158 127 238 105 108 101 50 49 53 98 55 153 99 151 133 134 130 122 131 2 249"
_CODES = {3: ["42731"], 8: ["4280"], 13: ["4019"], 21: ["486"], 23: ["99592"]}
_RANGES = """LEVEL2,OUTLIER LOW,VALID LOW,VALID HIGH,OUTLIER HIGH
Heart rate,0,0,350,390
Fraction inspired oxygen,0.2,0.21,1,1.1
Glucose,0,33,2000,2200
Systolic blood pressure,0,0,375,375
Oxygen saturation,0,0,100,150
Temperature,14.2,26,45,47
"""


def write_resources(data):
    """Stand-ins under a data folder. Subject 900004 is in test and 900005 in validation."""
    root = data / "mimic3_benchmarks"
    items = [
        [name, "ready", item, _LABELS.get(item, ""), 1, _FLUIDS.get(item, "")]
        for name, ids in _ITEMS.items()
        for item in ids.split()
    ]
    items.append(["Fraction inspired oxygen", "verify", "190", "", 1, ""])
    groups = {name: {"codes": _CODES.get(index, ["0"])} for index, name in enumerate(PHENOTYPES)}
    files = {
        "itemid_to_variable_map.csv": as_csv(
            [["LEVEL2", "STATUS", "ITEMID", "MIMIC LABEL", "COUNT", "FLUID"], *items]
        ),
        "variable_ranges.csv": _RANGES,
        "hcup_ccs_2015_definitions.yaml": yaml.safe_dump(groups),
        "testset.csv": "900001,0\n900004,1\n",
        "valset.csv": "900001,0\n900005,1\n",
    }
    for name, text in files.items():
        package = "mimic3models" if name == "valset.csv" else "mimic3benchmark"
        (root / package / "resources").mkdir(parents=True, exist_ok=True)
        (root / package / "resources" / name).write_text(text)
    codes = {"I4891": 106, "N183": 158, "A150": 1} | {f"X{n}": n for n in _CCS.split()}
    rows = "".join(
        f"""'{code}','{number}',"An, invented code"\n""" for code, number in codes.items()
    )
    others = {
        "ahrq_ccs/ccs_dx_icd10cm_2019_1.csv": f"'CODE','CATEGORY','WORDS'\n{rows}",
        "medfuse/testset_iv.csv": "1,0\n2,1\n3,0\n",
        "medfuse/valset_iv.csv": "1,0\n3,1\n",
    }
    for name, text in others.items():
        (data / name).parent.mkdir(exist_ok=True)
        (data / name).write_text(text)


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def unpack(archive, folder):
    with tarfile.open(archive) as handle:
        # Python 3.11.2 has no filters, and ignores this.
        handle.extraction_filter = getattr(tarfile, "data_filter", None)
        handle.extractall(folder)
    return folder


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def own_cohort(folder, stays, events, **options):
    """Build from two tables of text, in `folder`."""
    (folder / "own").mkdir(exist_ok=True)
    (folder / "own" / "stays.csv").write_text(stays, "utf-8")
    (folder / "own" / "events.csv").write_text(events, "utf-8")
    return build_cohort(folder / "own", folder / "cohort", Options(**options))


def charted(cohort, stay, name, hours=1e9):
    """One variable's (hours, value) pairs."""
    found = {v.name: readings for v, readings in cohort.window(stay, hours).series()}[name]
    return list(zip(found.hours.tolist(), found.value.tolist(), strict=True))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
