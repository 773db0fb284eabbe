"""Raw MIMIC-III: one pass over the event tables, then a few hundred stays at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.cells import Cells
from inspect_clinical.data.sources import Origin
from inspect_clinical.icu import terms
from inspect_clinical.icu.build import draft, dump, readings, reference
from inspect_clinical.icu.build.diagnoses import icd9_categories
from inspect_clinical.icu.build.draft import CohortSource, Draft, Files, Options, Skipped
from inspect_clinical.icu.build.spill import STAYS_IN_GROUP, Spill
from inspect_clinical.icu.build.splits import drawn_split
from inspect_clinical.icu.terms import Variable

MIMIC = Origin("mimic_iii", "", "restricted", credentialed=True)
DEMO = "mimic_iii_demo"

_EVENTS = ("CHARTEVENTS.csv", "LABEVENTS.csv")
_SMALL = ("PATIENTS", "ADMISSIONS", "ICUSTAYS", "DIAGNOSES_ICD", "D_ICD_DIAGNOSES")
TABLES = (*(f"{name}.csv" for name in _SMALL), *_EVENTS)
_RELEASE = "this release of MIMIC-III"
_RELEASES = {
    136: dump.Release(_RELEASE, {"chartevents": 758_355, "labevents": 76_074}),
    61_532: dump.Release(_RELEASE, {"chartevents": 330_712_483, "labevents": 27_854_055}),
}

_IDS = ("subject_id", "hadm_id", "icustay_id")
_TIMES = ("dob", "dod", "admittime", "dischtime", "deathtime", "intime", "outtime")
_COLUMNS = dump.Columns(_IDS, _TIMES, ("los",), never_blank=("dob", "admittime", "intime"))
_PLACES = ("first_careunit", "last_careunit", "first_wardid", "last_wardid")

(
    _REFILL, _DIASTOLIC, _OXYGEN, _EYES, _MOTOR, _TOTAL, _VERBAL, _GLUCOSE, _HEART_RATE, _HEIGHT,
    _MEAN_PRESSURE, _SATURATION, _BREATHS, _SYSTOLIC, _TEMPERATURE, _WEIGHT, _PH,
) = range(len(terms.VARIABLES))  # fmt: skip
_SCALES = [_EYES, _MOTOR, _VERBAL]
# The reference carries these through as text.
_UNTOUCHED = [*_SCALES, _TOTAL, _HEART_RATE, _MEAN_PRESSURE, _BREATHS]

# What pandas 1.2 read as missing. `None` is not among them: it is a level of eye opening.
_MISSING = [
    "", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "-NaN", "-nan", "<NA>", "#NA", "#N/A",
    "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
]  # fmt: skip
_REFILLS = {"Normal <3 secs": 0.0, "Brisk": 0.0, "Abnormal >3 secs": 1.0, "Delayed": 1.0}
_PLAIN = r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)$"
_SPELLINGS = pl.DataFrame(
    [
        (index, level.text, kept.text)
        for index in _SCALES
        for level in terms.VARIABLES[index].levels
        for kept in terms.CLEAN_VARIABLES[index].levels
        if kept.label == level.label
    ],
    {"variable": pl.Int16, "text": pl.String, "spelling": pl.String},
    orient="row",
)


def _read(paths: Files, options: Options, scratch: Path) -> Draft:
    """Read the tables, keeping the benchmark's events in `scratch`."""
    if options.test_share is not None and not options.clean:
        raise ClinicalError(
            "--test-share would undo the reference's split, which this build is there to keep. "
            "Add --clean, or leave it out."
        )
    stays, left = _read_stays(paths, Cells(options.decimal, options.date_order))
    items = reference.read_items()
    ranges = reference.read_ranges() if options.clean else None
    # A patient's stays go together, because the reference lets them share readings.
    group = pl.col("subject_id").rank("min") // STAYS_IN_GROUP
    keys = stays.select("subject_id", "hadm_id", own_id="icustay_id", group=group)
    skipped, spill = Skipped(), Spill(scratch)
    release = dump.release_of(_RELEASES, left["in ICUSTAYS"], options)
    for name in _EVENTS:
        for events in _scan(paths[name], name, items["itemid"].to_list(), release):
            events = events.join(keys, on=["subject_id", "hadm_id"]).filter(
                pl.col("icustay_id").fill_null(pl.col("own_id")) == pl.col("own_id")
            )
            events = _read_values(events.join(items, on="itemid"), skipped, clean=options.clean)
            if ranges is not None:
                events = _correct(events, ranges, skipped)
            kept = ("subject_id", "own_id", "charttime", "variable", "value", "text", "group")
            spill.add(events.select(kept), pl.col("group"))
    stays = drawn_split(stays.drop_nulls(["phenotypes", "los"]), options)
    variables = terms.CLEAN_VARIABLES if options.clean else terms.VARIABLES
    spans = stays.select("subject_id", "icustay_id", "intime", "outtime").with_row_index("number")
    return Draft(
        origin=MIMIC,
        variables=variables,
        stays=stays,
        events=(_episodes(events, spans, variables, skipped) for events in spill),
        tasks=terms.TASKS,
        exclusions=left,
        phenotypes=terms.PHENOTYPES,
        skipped=skipped,
        clean=options.clean,
    )


def _scan(path: Path, name: str, items: list[int], release: dump.Release) -> Iterator[pl.DataFrame]:
    """The rows of these items, with their times and ids parsed."""
    links = _IDS[1:] if name == "CHARTEVENTS.csv" else _IDS[1:2]
    keys, texts = ("itemid", "subject_id", *links, "charttime"), ("value", "valueuom")
    for table in dump.scan(path, (*keys, *texts), dump.of_items(items), release):
        times = dump.chart_times(table)
        ids = {x: pl.lit(dump.whole_numbers(table, x, optional=x in links)) for x in keys[:-1]}
        ids = {"icustay_id": pl.lit(None, pl.Int64)} | ids
        yield table.frame.select("valueuom", text="value", charttime=times, **ids)


def _episodes(
    events: pl.DataFrame, spans: pl.DataFrame, variables: tuple[Variable, ...], skipped: Skipped
) -> pl.DataFrame:
    moment = ["subject_id", "charttime"]
    # The largest of a moment's values. For those still held as text, `99` beats `101`.
    values = events.group_by(*moment, "variable").agg(pl.col("value", "text").max())
    values = values.with_columns(value=pl.coalesce("value", readings.plain_number(pl.col("text"))))
    rows = events.select(*moment, "own_id").unique().join(spans, on="subject_id")
    rows = rows.filter(
        (pl.col("own_id") == pl.col("icustay_id"))
        | pl.col("charttime").is_between("intime", "outtime")
    )
    hours = draft.hours_between(rows["intime"], rows["charttime"])
    rows = rows.select(*moment, "number", hours=hours)
    return readings.encode(values, variables, skipped).join(rows, on=moment)


def _read_stays(paths: Files, cells: Cells) -> tuple[pl.DataFrame, dict[str, int]]:
    """The stays that pass the four exclusions, and how many were left after each.

    A stay with no `los` or no `phenotypes` is in no task, but it uses up an episode number and
    its readings can reach the patient's other stays.
    """
    patients = _load(paths["PATIENTS.csv"], cells, "subject_id", "gender", "dob", "dod")
    admissions = _load(paths["ADMISSIONS.csv"], cells, "hadm_id", "subject_id", *_TIMES[2:5])
    stays = _load(paths["ICUSTAYS.csv"], cells, *_IDS[::-1], *_PLACES, "intime", "outtime", "los")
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
    age = draft.hours_between(stays["dob"], stays["intime"]) / 24 / 365
    age = age.set(age < 0, 90)
    stays = stays.with_columns(age=draft.stored_age(age)).filter(age >= 18)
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
        file=name + terms.FILE_SUFFIX,
        patient=patient,
        split=reference.split_of(patient),
        admitted="intime",
        sex=pl.when(pl.col("gender").is_in(["F", "M"])).then("gender"),
        los=pl.col("los") * 24,
        mortality=pl.any_horizontal(deaths).fill_null(False),
        death=draft.hours_between(stays["intime"], stays["deathtime"]),
    ), left


def _phenotypes(paths: Files, cells: Cells) -> pl.DataFrame:
    known = _load(paths["D_ICD_DIAGNOSES.csv"], cells, "icd9_code")
    rows = _load(paths["DIAGNOSES_ICD.csv"], cells, "icd9_code", "subject_id", "hadm_id")
    code, categories = pl.col("icd9_code"), icd9_categories()
    found = (code.is_in(categories[name]).any().alias(name) for name in terms.PHENOTYPES)
    # The reference loses any code that the dictionary lacks.
    rows = rows.filter(code != "").join(known, on="icd9_code", how="semi")
    flags = pl.concat_list(pl.exclude(_IDS).cast(pl.Int8))
    return rows.group_by(_IDS[:2]).agg(found).select(*_IDS[:2], phenotypes=flags)


def _load(path: Path, cells: Cells, *names: str) -> pl.DataFrame:
    return _COLUMNS.load(path, cells, names)[1]


def _read_values(events: pl.DataFrame, skipped: Skipped, *, clean: bool) -> pl.DataFrame:
    """Give each event a `value` in the variable's unit, or leave it its `text`, or drop it."""
    variable, text = pl.col("variable"), pl.col("text")
    events = events.filter(~text.is_in(_MISSING))
    untouched = events.filter(variable.is_in(_UNTOUCHED)).with_columns(value=None)
    events = events.filter(~variable.is_in(_UNTOUCHED))
    pair = r"^([0-9]+)/([0-9]+)$"
    events = events.with_columns(
        value=pl.when(variable == _REFILL)
        .then(text.replace_strict(_REFILLS, default=None))
        .when(variable.is_in([_SATURATION, _GLUCOSE, _PH]) & ~text.str.contains(_PLAIN))
        .then(None)
        .otherwise(readings.plain_number(text))
    )
    pairs = events["text"].str.contains("/", literal=True)
    if pairs.any():
        first = pl.when(variable == _SYSTOLIC).then(text.str.extract(pair, 1))
        half = first.when(variable == _DIASTOLIC).then(text.str.extract(pair, 2))
        halves = events.filter(pairs).with_columns(value=readings.plain_number(half))
        events = pl.concat([events.filter(~pairs), halves])
    events = _without(events, pl.col("value").is_null(), draft.UNREADABLE, skipped)
    events = events.with_columns(value=_converted(events, clean), text=None)
    return pl.concat([untouched, events], how="vertical_relaxed")


def _correct(events: pl.DataFrame, ranges: pl.DataFrame, skipped: Skipped) -> pl.DataFrame:
    """Apply `--clean` to the result of `_read_values`, which must also have each item's `fluid`."""
    variable, value, text = pl.col("variable"), pl.col("value"), pl.col("text")
    events = _without(events, ~pl.col("fluid").is_in(["", "blood"]), "not blood", skipped)
    number = pl.coalesce(value, readings.plain_number(text))
    events = events.join(_SPELLINGS, on=["variable", "text"], how="left").with_columns(
        value=pl.when(~variable.is_in(_SCALES)).then(number), text="spelling"
    )
    events = _without(events, value.is_null() & text.is_null(), draft.UNREADABLE, skipped)
    events = events.join(ranges, on="variable", how="left")
    outlier = (value < pl.col("outlier_low")) | (value > pl.col("outlier_high"))
    events = _without(events, outlier.fill_null(False), "out of range", skipped)
    return events.with_columns(value.clip(pl.col("valid_low"), pl.col("valid_high")))


def _converted(events: pl.DataFrame, clean: bool) -> pl.Series:
    # In numpy, because polars divides by multiplying, which changes the last digit.
    values = events["value"].to_numpy(writable=True)
    variable = events["variable"].to_numpy()

    def rows(index: int, word: str, *columns: str) -> np.ndarray:
        own = np.flatnonzero(variable == index)
        said = pl.col(columns).str.to_lowercase().str.contains(word).fill_null(False)
        found = events.select(columns)[own].select(pl.any_horizontal(said)).to_series()
        return own[np.flatnonzero(found)]

    percent = variable == _OXYGEN
    percent[rows(_OXYGEN, "torr", "valueuom")] = False
    # The reference also divides a fraction of oxygen that is already a fraction.
    values[percent & (values > 1) if clean else percent] /= 100
    values[(variable == _SATURATION) & (values <= 1)] *= 100
    fahrenheit = (variable == _TEMPERATURE) & (values >= 79)
    values[fahrenheit] = (values[fahrenheit] - 32) * 5 / 9
    values[rows(_WEIGHT, "oz", "valueuom", "label")] /= 16
    values[rows(_WEIGHT, "oz|lb", "valueuom", "label")] *= 0.453592
    inches = rows(_HEIGHT, "in", "valueuom", "label")
    values[inches] = np.round(values[inches] * 2.54)
    return pl.Series(values)


def _without(events: pl.DataFrame, faulty: pl.Expr, reason: str, skipped: Skipped) -> pl.DataFrame:
    dropped = events.select(pl.col("variable").filter(faulty)).to_series()
    skipped.count(reason, readings.names_of(dropped, terms.VARIABLES))
    return events.filter(~faulty)


SOURCE = CohortSource(
    title="MIMIC-III",
    read=_read,
    find=lambda folder, options: dump.tables_in([folder], TABLES),
    holds="MIMIC-III's tables (CHARTEVENTS.csv and the others)",
    files=TABLES,
    if_incomplete="Add each missing table, plain or gzipped.",
    names={MIMIC.name: "", DEMO: ""},
    options=("clean", "partial", "decimal", "date_order", "test_share", "seed"),
    open_stays={
        "1a9539c812d3a249b762456f88091f0188bab19e71c76c94d116e33a9d7ac22b": DEMO,
        # Those of the demo's stays that the hourly tasks list, and those that mortality does.
        "7d43b5ee4ce1f963e74674090cdcdfe289cf83422f5938ac12eea2c567169e1c": DEMO,
        "b502a7d3697735efddca4d3a6ff836ec42dce2031fea9987d25a625424ab851c": DEMO,
    },
)
