"""Raw MIMIC-III: one pass over the event tables, then a few hundred stays at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import yaml

from inspect_clinical._messages import ClinicalError, listed, progress
from inspect_clinical.data.cells import Cells, flags, refuse
from inspect_clinical.data.decoding import open_text
from inspect_clinical.data.sources import Origin, locate
from inspect_clinical.data.tables import Table, read_table
from inspect_clinical.icu import terms
from inspect_clinical.icu.build import draft, readings
from inspect_clinical.icu.build.draft import CohortSource, Draft, Files, Options, Skipped
from inspect_clinical.icu.build.readings import Spill
from inspect_clinical.icu.terms import Variable

MIMIC = Origin("mimic_iii", "", "restricted", credentialed=True)
DEMO = "mimic_iii_demo"

_EVENTS = ("CHARTEVENTS.csv", "LABEVENTS.csv")
_SMALL = ("PATIENTS", "ADMISSIONS", "ICUSTAYS", "DIAGNOSES_ICD", "D_ICD_DIAGNOSES")
TABLES = (*(f"{name}.csv" for name in _SMALL), *_EVENTS)
_KEYS = ("itemid", "subject_id", "hadm_id", "charttime")
_TEXTS = ("value", "valueuom")
# A file cut at the end of a line looks whole, so a release that is known by its number of stays
# is held to its number of rows: the demo, and version 1.4.
_RELEASES = {
    136: {"CHARTEVENTS.csv": 758_355, "LABEVENTS.csv": 76_074},
    61_532: {"CHARTEVENTS.csv": 330_712_483, "LABEVENTS.csv": 27_854_055},
}
_BATCH_ROWS = 100_000
_TIME = "%Y-%m-%d %H:%M:%S"

_LIMITS = ("outlier_low", "valid_low", "valid_high", "outlier_high")
_IDS = ("subject_id", "hadm_id", "icustay_id")
_TIMES = ("dob", "dod", "admittime", "dischtime", "deathtime", "intime", "outtime")
_NEVER_BLANK = (*_IDS, "dob", "admittime", "intime")
_PLACES = ("first_careunit", "last_careunit", "first_wardid", "last_wardid")

(
    _REFILL, _DIASTOLIC, _OXYGEN, _EYES, _MOTOR, _TOTAL, _VERBAL, _GLUCOSE, _HEART_RATE, _HEIGHT,
    _MEAN_PRESSURE, _SATURATION, _BREATHS, _SYSTOLIC, _TEMPERATURE, _WEIGHT, _PH,
) = range(len(terms.VARIABLES))  # fmt: skip
_INDICES = {variable.name.lower(): index for index, variable in enumerate(terms.VARIABLES)}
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


def _find(folder: Path, options: Options) -> Files:
    """Those of the tables that a folder has, plain or gzipped, in any case."""
    files = {path.name.upper(): path for path in folder.glob("*")}
    found = {name: files.get(name.upper()) or files.get(f"{name.upper()}.GZ") for name in TABLES}
    return {name: path for name, path in found.items() if path}


def _read(paths: Files, options: Options, scratch: Path) -> Draft:
    """Read the tables, keeping the benchmark's events in `scratch`."""
    stays, left = _read_stays(paths, Cells(options.decimal, options.date_order))
    items = read_items()
    ranges = _resource("variable_ranges.csv", *_LIMITS) if options.clean else None
    # A patient's stays go together, because the reference lets them share readings.
    group = pl.col("subject_id").rank("min") // readings.STAYS_IN_GROUP
    keys = stays.select("subject_id", "hadm_id", own_id="icustay_id", group=group)
    skipped, spill = Skipped(), Spill(scratch)
    expected = {} if options.partial else _RELEASES.get(left["in ICUSTAYS"], {})
    for name in _EVENTS:
        for events in _scan(paths[name], name, items["itemid"].to_list(), expected.get(name, 0)):
            events = events.join(keys, on=["subject_id", "hadm_id"]).filter(
                pl.col("icustay_id").fill_null(pl.col("own_id")) == pl.col("own_id")
            )
            events = _read_values(events.join(items, on="itemid"), skipped, clean=options.clean)
            if ranges is not None:
                events = _correct(events, ranges, skipped)
            kept = ("subject_id", "own_id", "charttime", "variable", "value", "text", "group")
            spill.add(events.select(kept), pl.col("group"))
    stays = stays.drop_nulls(["phenotypes", "los"])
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


def _scan(path: Path, name: str, items: list[int], expected: int) -> Iterator[pl.DataFrame]:
    """The rows of these items, from a table that should have `expected` rows, if that is known."""
    keys = [*_KEYS, "icustay_id"] if name == "CHARTEVENTS.csv" else _KEYS
    held: list[pa.RecordBatch] = []
    rows = 0
    with progress(f"Reading rows of {path.name}", expected) as advance:
        for batch in readings.stream_csv(path, keys, _TEXTS):
            item = pl.Series(batch["itemid"])
            rows += int((item != "").sum())
            advance(len(batch))
            # A row without a plain number is kept too, for `_typed` to judge.
            numbers = item.cast(pl.Int64, strict=False).fill_null(items[0]).to_numpy()
            held.append(batch.take(np.flatnonzero(np.isin(numbers, items, kind="table"))))
            if sum(map(len, held)) >= _BATCH_ROWS:
                yield _typed(path, held)
                held = []
    if held:
        yield _typed(path, held)
    if not rows:
        raise ClinicalError(f"{path} has no rows. Copy or download it again.")
    if rows < expected:
        raise ClinicalError(
            f"{path} ends after {rows:,} rows, but this release of MIMIC-III has {expected:,}. "
            "Copy or download it again. If rows were removed on purpose, add --partial."
        )


def _typed(path: Path, batches: list[pa.RecordBatch]) -> pl.DataFrame:
    """Events with their times and ids parsed, less any blank lines."""
    rows = pl.DataFrame(pa.Table.from_batches(batches).combine_chunks())
    rows = rows.with_columns(readings.decoded(rows[name]) for name in _TEXTS)
    rows = rows.filter(pl.any_horizontal(pl.exclude("line") != ""))
    table = Table(path, rows, rows["line"], "line")
    times = rows["charttime"].str.to_datetime(_TIME, time_unit="us", strict=False)
    problem = "CHARTTIME is not a possible time. Write it as 2150-03-01 14:30:00."
    refuse(table, times.is_null(), problem)
    ids = {"icustay_id": pl.lit(None, pl.Int64)}
    for name in [name for name in rows.columns if name.endswith("id")]:
        # Pandas saves an id column that has gaps as 142345.0.
        number = rows.select(readings.plain_number(pl.col(name))).to_series()
        whole = number.cast(pl.Int64, strict=False)
        faulty = (whole != number).fill_null(True)
        if name in ("hadm_id", "icustay_id"):
            faulty &= ~rows[name].is_in(["", "NA", "NULL"])
        refuse(table, faulty, f"{name.upper()} is not a number. Restore the row.")
        ids[name] = pl.lit(whole)
    return rows.select("valueuom", text="value", charttime=times, **ids)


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
    patients = _load(paths["PATIENTS.csv"], cells, ("subject_id", "gender", "dob", "dod"))
    admissions = _load(paths["ADMISSIONS.csv"], cells, ("hadm_id", "subject_id", *_TIMES[2:5]))
    stays = _load(paths["ICUSTAYS.csv"], cells, (*_IDS[::-1], *_PLACES, "intime", "outtime", "los"))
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
        split=split_of(patient),
        sex=pl.when(pl.col("gender").is_in(["F", "M"])).then("gender"),
        los=pl.col("los") * 24,
        mortality=pl.any_horizontal(deaths).fill_null(False),
        death=draft.hours_between(stays["intime"], stays["deathtime"]),
    ), left


def _phenotypes(paths: Files, cells: Cells) -> pl.DataFrame:
    known = _load(paths["D_ICD_DIAGNOSES.csv"], cells, ("icd9_code",))
    rows = _load(paths["DIAGNOSES_ICD.csv"], cells, ("icd9_code", "subject_id", "hadm_id"))
    code = pl.col("icd9_code")
    found = (code.is_in(codes).any().alias(str(i)) for i, codes in enumerate(_phenotype_codes()))
    # The reference loses any code that the dictionary lacks.
    rows = rows.filter(code != "").join(known, on="icd9_code", how="semi")
    flags = pl.concat_list(pl.exclude(_IDS).cast(pl.Int8))
    return rows.group_by(_IDS[:2]).agg(found).select(*_IDS[:2], phenotypes=flags)


def _load(path: Path, cells: Cells, columns: Sequence[str]) -> pl.DataFrame:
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
    test = _flagged(locate(terms.RESOURCES, "mimic3benchmark/resources/testset.csv"))
    validation = _flagged(locate(terms.RESOURCES, "mimic3models/resources/valset.csv"))
    splits = dict.fromkeys(validation, "validation") | dict.fromkeys(test, "test")
    return patient.replace_strict(splits, default="train", return_dtype=pl.String)


def _phenotype_codes() -> list[list[str]]:
    """The ICD-9 codes of each of `PHENOTYPES`."""
    path = locate(terms.RESOURCES, "mimic3benchmark/resources/hcup_ccs_2015_definitions.yaml")
    try:
        with open_text(path) as handle:
            groups = yaml.load(handle, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return [[str(code) for code in groups[name]["codes"]] for name in terms.PHENOTYPES]
    except (yaml.YAMLError, KeyError, TypeError):
        raise ClinicalError(
            f"{path} does not define the 25 phenotypes. "
            f"Replace it, with `inspect-clinical fetch {terms.RESOURCES}`."
        ) from None


def _flagged(path: Path) -> list[str]:
    table = read_table(path, ("subject", "flag"), headed=False)
    return table.frame["subject"].filter(flags(table, "flag") == 1).to_list()


def read_items() -> pl.DataFrame:
    """`itemid`, `variable`, and the lower-cased `label` and `fluid` of every item in use."""
    columns = ("status", "itemid", "mimic_label", "count", "fluid")
    frame = _resource("itemid_to_variable_map.csv", *columns)
    ready = (pl.col("status") == "ready") & (pl.col("count").cast(pl.Float64, strict=False) > 0)
    return frame.filter(ready).select(
        pl.col("itemid").cast(pl.Int64),
        "variable",
        label=pl.col("mimic_label").str.to_lowercase(),
        fluid=pl.col("fluid").str.to_lowercase(),
    )


def _resource(name: str, *columns: str) -> pl.DataFrame:
    path = locate(terms.RESOURCES, f"mimic3benchmark/resources/{name}")
    table = read_table(path, ("level2", *columns))
    table.require("level2", *columns)
    # The ranges spell heart rate in another case than the map does.
    names = pl.col("level2").str.to_lowercase()
    indices = names.replace_strict(_INDICES, default=None, return_dtype=pl.Int16)
    return table.frame.with_columns(variable=indices).drop_nulls("variable")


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
    limits = pl.col(_LIMITS).cast(pl.Float64)
    events = events.join(ranges.select("variable", limits), on="variable", how="left")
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
    find=_find,
    holds="MIMIC-III's tables (CHARTEVENTS.csv and the others)",
    files=TABLES,
    if_incomplete="Add each missing table, plain or gzipped, from MIMIC-III and not MIMIC-IV.",
    names={MIMIC.name: "", DEMO: ""},
    options=("clean", "partial", "decimal", "date_order"),
    open_stays={
        "1a9539c812d3a249b762456f88091f0188bab19e71c76c94d116e33a9d7ac22b": DEMO,
        # Those of the demo's stays that the hourly tasks list, and those that mortality does.
        "7d43b5ee4ce1f963e74674090cdcdfe289cf83422f5938ac12eea2c567169e1c": DEMO,
        "b502a7d3697735efddca4d3a6ff836ec42dce2031fea9987d25a625424ab851c": DEMO,
    },
)
