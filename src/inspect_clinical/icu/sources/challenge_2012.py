"""The PhysioNet/CinC Challenge 2012: set A to train and validate, set B to test."""

import io
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import polars as pl

from inspect_clinical._messages import ClinicalError, progress
from inspect_clinical.data.cells import Cells, flags, refuse
from inspect_clinical.data.decoding import open_bytes
from inspect_clinical.data.sources import find_in
from inspect_clinical.data.tables import Table, read_table
from inspect_clinical.icu.build import draft
from inspect_clinical.icu.build.draft import CohortSource, Draft, Files, Options, Skipped
from inspect_clinical.icu.build.readings import encode, plain_number
from inspect_clinical.icu.build.splits import hold_out
from inspect_clinical.icu.terms import FILE_SUFFIX, MORTALITY_HOURS, Level, Variable

_NAME = "challenge_2012"
_FILES = ("set-a.tar.gz", "Outcomes-a.txt", "set-b.tar.gz", "Outcomes-b.txt")
# Ten times the size of a real set.
MAX_UNPACKED = 300_000_000
_RECORD = re.compile(r"\d+\.txt")
_BATCH_RECORDS = 1000
_SCORES = ("SAPS-I", "SOFA")


def _levels(*labels: str, first: int = 0) -> tuple[Level, ...]:
    return tuple(Level(str(n), n, label) for n, label in enumerate(labels, first))


_UNITS = _levels("coronary care", "cardiac surgery recovery", "medical", "surgical", first=1)

VARIABLES = (
    Variable("Age", "Age", "years", 65, static=True),
    Variable("Gender", "Sex", normal=1, levels=_levels("female", "male"), static=True),
    Variable("Height", "Height", "cm", 170, static=True),
    Variable("ICUType", "Type of unit", normal=2, levels=_UNITS, static=True),
    Variable("Weight", "Weight", "kg", 81),
    Variable("HR", "Heart rate", "/min", 86),
    Variable("SysABP", "Systolic blood pressure, invasive", "mmHg", 118),
    Variable("DiasABP", "Diastolic blood pressure, invasive", "mmHg", 59),
    Variable("MAP", "Mean blood pressure, invasive", "mmHg", 77),
    Variable("NISysABP", "Systolic blood pressure, cuff", "mmHg", 118),
    Variable("NIDiasABP", "Diastolic blood pressure, cuff", "mmHg", 59),
    Variable("NIMAP", "Mean blood pressure, cuff", "mmHg", 77),
    Variable("RespRate", "Respiratory rate", "/min", 19),
    Variable("Temp", "Temperature", "°C", 36.6),
    Variable("GCS", "Glasgow coma scale, total", "", 15),
    Variable("Urine", "Urine output", "mL", 80),
    Variable("MechVent", "Mechanical ventilation", levels=_levels("no", "yes")),
    Variable("FiO2", "Fraction of inspired oxygen", "", 0.21),
    Variable("SaO2", "Arterial oxygen saturation", "%", 98),
    Variable("PaO2", "Arterial oxygen pressure", "mmHg", 112),
    Variable("PaCO2", "Arterial carbon dioxide pressure", "mmHg", 40),
    Variable("pH", "Arterial pH", "", 7.4),
    Variable("HCO3", "Bicarbonate", "mmol/L", 25),
    Variable("Lactate", "Lactate", "mmol/L", 1.8),
    Variable("Glucose", "Glucose", "mg/dL", 128),
    Variable("Na", "Sodium", "mEq/L", 140),
    Variable("K", "Potassium", "mEq/L", 4.1),
    Variable("Mg", "Magnesium", "mg/dL", 2),
    Variable("BUN", "Blood urea nitrogen", "mg/dL", 23),
    Variable("Creatinine", "Creatinine", "mg/dL", 1),
    Variable("HCT", "Haematocrit", "%", 30.2),
    Variable("Platelets", "Platelets", "/nL", 208),
    Variable("WBC", "White cell count", "/nL", 9.9),
    Variable("Albumin", "Albumin", "g/dL", 3.1),
    Variable("Bilirubin", "Bilirubin", "mg/dL", 0.9),
    Variable("ALP", "Alkaline phosphatase", "IU/L", 106),
    Variable("ALT", "Alanine aminotransferase", "IU/L", 34),
    Variable("AST", "Aspartate aminotransferase", "IU/L", 40),
    Variable("Cholesterol", "Cholesterol", "mg/dL", 160),
    Variable("TroponinI", "Troponin I", "µg/L", 0.04),
    Variable("TroponinT", "Troponin T", "µg/L", 0.01),
)
_INDICES = {variable.name: index for index, variable in enumerate(VARIABLES)}


def _find(folder: Path, options: Options) -> Files:
    """Those of the Challenge's files that a folder has. A set may be unpacked."""
    found = {
        name: find_in(folder, name) or find_in(folder, name.removesuffix(".tar.gz"))
        for name in _FILES
    }
    return {name: path for name, path in found.items() if path}


def _read(paths: Files, options: Options, scratch: Path) -> Draft:
    """Read both sets. Archives are read in memory, and never unpacked."""
    skipped = Skipped()
    names: dict[str, tuple[str, int]] = {}
    batches, scores = [], []
    for letter, split in (("a", "train"), ("b", "test")):
        path = paths[f"set-{letter}.tar.gz"]
        records = _records(path)
        expected = ("RecordID", "In-hospital_death", *_SCORES)
        table = read_table(paths[f"Outcomes-{letter}.txt"], expected)
        table.require("RecordID", "In-hospital_death")
        ids = table.frame["RecordID"].str.strip_chars()
        again = ~ids.is_first_distinct() | ids.is_in(list(names))
        refuse(table, again, "this record is listed twice, or is in both sets. Remove one.")
        absent = ~ids.is_in(list(records))
        refuse(table, absent, f"this record is not in {path}. Copy or download that again.")
        if unlisted := sorted(records.keys() - set(ids)):
            raise ClinicalError(
                f"{table.path} has no outcome for {unlisted[0]}.txt of {path}. "
                "Copy or download it again."
            )
        texts = pl.DataFrame({"stay": ids, "line": [records[name] for name in ids]})
        texts = texts.with_row_index("number", len(names))
        scores.append(_scores(table))
        labels = flags(table, "In-hospital_death")
        names |= {name: (split, label) for name, label in zip(ids, labels, strict=True)}
        with progress(f"Reading {path.name}", len(texts)) as advance:
            for part in texts.iter_slices(_BATCH_RECORDS):
                batches.append(_events(part, path, skipped))
                advance(len(part))
    rows = [(name, name, f"{name}_episode1{FILE_SUFFIX}", *rest) for name, rest in names.items()]
    stays = pl.DataFrame(rows, ["stay", "patient", "file", "split", "mortality"], orient="row")

    def stated(name: str) -> pl.Series:
        found = pl.concat(batch.filter(variable=_INDICES[name]) for batch in batches)
        values = dict(found.select("number", "value").iter_rows())
        return pl.Series(list(map(values.get, range(len(rows)))), dtype=pl.Float64)

    sex = stated("Gender").replace_strict({0: "F", 1: "M"}, default=None)
    stays = stays.with_columns(age=draft.stored_age(stated("Age")), sex=sex)
    return Draft(
        origin=draft.OWN,
        variables=VARIABLES,
        stays=hold_out(stays, "validation", options.seed),
        events=batches,
        tasks=("mortality",),
        exclusions={"in sets A and B": len(stays)},
        skipped=skipped,
        scores=pl.concat(scores, how="diagonal").drop("RecordID"),
    )


def _scores(table: Table) -> pl.DataFrame:
    """The Challenge writes -1 for a score that it could not work out."""
    found = {name: Cells().numbers(table, name, lenient=True) for name in _SCORES if name in table}
    known = {name: values.replace(-1, None) for name, values in found.items()}
    return table.frame.select("RecordID", **known)


def _events(texts: pl.DataFrame, path: Path, skipped: Skipped) -> pl.DataFrame:
    line = pl.col("line")
    lines = texts.with_columns(line.str.split("\n")).explode("line")
    lines = lines.with_columns(line.str.strip_chars(), place=line.cum_count().over("number"))
    lines = lines.filter(line != "", line != "Time,Parameter,Value")
    fields = line.str.split_exact(",", 3).struct.rename_fields(["time", "name", "text", "extra"])
    lines = lines.with_columns(fields).unnest("line")
    clock = pl.col("time").str.split_exact(":", 1).struct
    hour, minute = (clock[index].cast(pl.UInt16, strict=False) for index in (0, 1))
    lines = lines.with_columns(minutes=pl.when(minute < 60).then(hour.cast(pl.Int32) * 60 + minute))
    sound = pl.col("text").is_not_null() & pl.col("extra").is_null()
    faulty = lines.filter(~(sound & (pl.col("minutes") <= MORTALITY_HOURS * 60)).fill_null(False))
    if len(faulty):
        raise ClinicalError(
            f"{path}, {faulty['stay'][0]}.txt, line {faulty['place'][0]}: this is not a time up "
            "to 48:00, a parameter and a value. Copy or download the set again."
        )
    lines = lines.filter(pl.col("name") != "RecordID")
    lines = lines.with_columns(
        hours=lines["minutes"].to_numpy() / 60,
        variable=pl.col("name").replace_strict(_INDICES, default=None, return_dtype=pl.Int16),
        value=plain_number(pl.col("text")),
    )
    skipped[draft.UNREADABLE]["unknown parameter"] += lines["variable"].null_count()
    # The Challenge writes -1 for a value that was not recorded.
    lines = lines.filter(pl.col("variable").is_not_null(), pl.col("value").ne_missing(-1))
    events = lines.select("number", "hours", "variable", "value", "text")
    return encode(events, VARIABLES, skipped).drop_nulls("value").drop("text")


def _records(path: Path) -> dict[str, str]:
    records: dict[str, str] = {}
    for name, content in _members(path):
        if name.removesuffix(".txt") in records:
            raise ClinicalError(f"{path} holds {name} twice. Copy or download it again.")
        if not content.strip():
            raise ClinicalError(f"{path}, {name}: the file is empty. Copy or download it again.")
        records[name.removesuffix(".txt")] = content.decode("utf-8-sig", "replace")
    return records


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.is_dir():
        for file in filter(lambda file: _RECORD.fullmatch(file.name), sorted(path.iterdir())):
            with open_bytes(file) as handle:
                yield file.name, handle.read()
        return
    with open_bytes(path) as handle:
        content = handle.read(MAX_UNPACKED + 1)
    too_large = ClinicalError(
        f"{path} unpacks to over {MAX_UNPACKED:,} bytes, so it is not the Challenge's archive. "
        "Download it again."
    )
    if len(content) > MAX_UNPACKED:
        raise too_large
    try:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            # A sparse member can claim more than the archive holds.
            if sum(abs(member.size) for member in archive) > MAX_UNPACKED:
                raise too_large
            for member in archive:
                name = PurePosixPath(member.name).name
                if member.isfile() and _RECORD.fullmatch(name):
                    yield name, (archive.extractfile(member) or io.BytesIO()).read()
    except tarfile.TarError:
        raise ClinicalError(f"{path} is cut short or corrupt. Copy or download it again.") from None


SOURCE = CohortSource(
    title="Challenge 2012",
    read=_read,
    find=_find,
    holds="Challenge 2012's files (set-a.tar.gz)",
    files=_FILES,
    if_incomplete="Get the files with `inspect-clinical fetch challenge_2012`.",
    names={_NAME: "mortality only"},
    options=("seed",),
    open_stays={"2db78d02638a8cb13ed2f7858efd9601e4d6a697509897af5f16ba165bc3524b": _NAME},
)
