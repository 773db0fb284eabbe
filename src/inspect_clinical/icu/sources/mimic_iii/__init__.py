"""Raw MIMIC-III: one pass over the event tables, then a few hundred stays at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from inspect_clinical._errors import ClinicalError
from inspect_clinical._progress import progress
from inspect_clinical.data.cells import Cells
from inspect_clinical.data.origin import Origin
from inspect_clinical.icu.build.draft import CohortSource, Draft, Files, Options, Skipped
from inspect_clinical.icu.build.readings import (
    STAYS_IN_GROUP,
    Spill,
    decoded,
    encode,
    plain_number,
    stream_csv,
)
from inspect_clinical.icu.build.stays import hours_between
from inspect_clinical.icu.reference import CLEAN_VARIABLES, PHENOTYPES, VARIABLES
from inspect_clinical.icu.sources.mimic_iii.stays import read_stays
from inspect_clinical.icu.sources.mimic_iii.values import (
    correct,
    read_items,
    read_ranges,
    read_values,
)
from inspect_clinical.icu.terms import TASKS, Variable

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


def _find(folder: Path, options: Options) -> Files:
    """Those of the tables that a folder has, plain or gzipped, in any case."""
    files = {path.name.upper(): path for path in folder.glob("*")}
    found = {name: files.get(name.upper()) or files.get(f"{name.upper()}.GZ") for name in TABLES}
    return {name: path for name, path in found.items() if path}


def _read(paths: Files, options: Options, scratch: Path) -> Draft:
    """Read the tables, keeping the benchmark's events in `scratch`."""
    stays, left = read_stays(paths, Cells(options.decimal, options.date_order))
    items = read_items()
    ranges = read_ranges() if options.clean else None
    # A patient's stays go together, because the reference lets them share readings.
    group = pl.col("subject_id").rank("min") // STAYS_IN_GROUP
    keys = stays.select("subject_id", "hadm_id", own_id="icustay_id", group=group)
    skipped, spill = Skipped(), Spill(scratch)
    expected = {} if options.partial else _RELEASES.get(left["in ICUSTAYS"], {})
    for name in _EVENTS:
        for events in _scan(paths[name], name, items["itemid"].to_list(), expected.get(name, 0)):
            events = events.join(keys, on=["subject_id", "hadm_id"]).filter(
                pl.col("icustay_id").fill_null(pl.col("own_id")) == pl.col("own_id")
            )
            events = read_values(events.join(items, on="itemid"), skipped, clean=options.clean)
            if ranges is not None:
                events = correct(events, ranges, skipped)
            kept = ("subject_id", "own_id", "charttime", "variable", "value", "text", "group")
            spill.add(events.select(kept), pl.col("group"))
    stays = stays.drop_nulls(["phenotypes", "los"])
    variables = CLEAN_VARIABLES if options.clean else VARIABLES
    spans = stays.select("subject_id", "icustay_id", "intime", "outtime").with_row_index("number")
    return Draft(
        origin=MIMIC,
        variables=variables,
        stays=stays,
        events=(_episodes(events, spans, variables, skipped) for events in spill),
        tasks=TASKS,
        exclusions=left,
        phenotypes=PHENOTYPES,
        skipped=skipped,
        clean=options.clean,
    )


def _scan(path: Path, name: str, items: list[int], expected: int) -> Iterator[pl.DataFrame]:
    """The rows of these items, from a table that should have `expected` rows, if that is known."""
    keys = [*_KEYS, "icustay_id"] if name == "CHARTEVENTS.csv" else _KEYS
    held: list[pa.RecordBatch] = []
    rows = 0
    with progress(f"Reading rows of {path.name}", expected) as advance:
        for batch in stream_csv(path, keys, _TEXTS):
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
    rows = rows.with_columns(decoded(rows[name]) for name in _TEXTS)
    rows = rows.filter(pl.any_horizontal(pl.exclude("line") != ""))
    times = rows["charttime"].str.to_datetime(_TIME, time_unit="us", strict=False)
    problem = "CHARTTIME is not a possible time. Write it as 2150-03-01 14:30:00."
    _refuse(path, rows, times.is_null(), problem)
    ids = {"icustay_id": pl.lit(None, pl.Int64)}
    for name in [name for name in rows.columns if name.endswith("id")]:
        # Pandas saves an id column that has gaps as 142345.0.
        number = rows.select(plain_number(pl.col(name))).to_series()
        whole = number.cast(pl.Int64, strict=False)
        faulty = (whole != number).fill_null(True)
        if name in ("hadm_id", "icustay_id"):
            faulty &= ~rows[name].is_in(["", "NA", "NULL"])
        _refuse(path, rows, faulty, f"{name.upper()} is not a number. Restore the row.")
        ids[name] = pl.lit(whole)
    return rows.select("valueuom", text="value", charttime=times, **ids)


def _refuse(path: Path, rows: pl.DataFrame, faulty: pl.Series, problem: str) -> None:
    if faulty.any():
        raise ClinicalError(f"{path}, line {rows['line'].filter(faulty)[0]}: {problem}")


def _episodes(
    events: pl.DataFrame, spans: pl.DataFrame, variables: tuple[Variable, ...], skipped: Skipped
) -> pl.DataFrame:
    moment = ["subject_id", "charttime"]
    # The largest of a moment's values. For those still held as text, `99` beats `101`.
    values = events.group_by(*moment, "variable").agg(pl.col("value", "text").max())
    values = values.with_columns(value=pl.coalesce("value", plain_number(pl.col("text"))))
    rows = events.select(*moment, "own_id").unique().join(spans, on="subject_id")
    rows = rows.filter(
        (pl.col("own_id") == pl.col("icustay_id"))
        | pl.col("charttime").is_between("intime", "outtime")
    )
    rows = rows.select(*moment, "number", hours=hours_between(rows["intime"], rows["charttime"]))
    return encode(values, variables, skipped).join(rows, on=moment)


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
