"""Raw MIMIC-III: one pass over the event tables, then a few hundred stays at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from inspect_clinical._errors import ClinicalError
from inspect_clinical._progress import progress
from inspect_clinical.data.cells import Cells
from inspect_clinical.data.origin import Origin
from inspect_clinical.icu.build.draft import (
    CohortSource,
    Draft,
    Files,
    Options,
    Skipped,
    hours_between,
)
from inspect_clinical.icu.build.raw_csv import Block, read_blocks
from inspect_clinical.icu.build.readings import STAYS_IN_GROUP, Spill, encode, plain_number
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
_COLUMNS = ("subject_id", "hadm_id", "charttime", "value", "valueuom")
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
    columns = [*_COLUMNS, "icustay_id"] if name == "CHARTEVENTS.csv" else _COLUMNS
    wanted = {"itemid": pl.Int64, **dict.fromkeys(columns, pl.String)}
    held: list[pl.DataFrame] = []
    rows = 0
    with progress(f"Reading {path.name}", path.stat().st_size) as advance:
        for block in read_blocks(path, wanted, advance):
            rows += len(block.frame)
            held.append(_selected(block, items))
            if sum(map(len, held)) >= _BATCH_ROWS:
                yield pl.concat(held, rechunk=True)
                held = []
    if not rows:
        raise ClinicalError(f"{path} has no rows. Copy or download it again.")
    if rows < expected:
        raise ClinicalError(
            f"{path} ends after {rows:,} rows, but this release of MIMIC-III has {expected:,}. "
            "Copy or download it again. If rows were removed on purpose, add --partial."
        )
    if held:
        yield pl.concat(held, rechunk=True)


def _selected(block: Block, items: list[int]) -> pl.DataFrame:
    item = block.frame["itemid"]
    if item.has_nulls():
        block.refuse(item.is_null().arg_true(), "ITEMID is not a number. Restore the row.")
    wanted = pl.Series(np.isin(item.to_numpy(), items, kind="table"))
    frame = block.frame.filter(wanted).rechunk()
    typed = {name: frame[name] for name in ("itemid", "valueuom")} | {"text": frame["value"]}
    typed["charttime"] = frame["charttime"].str.to_datetime(_TIME, time_unit="us", strict=False)
    if typed["charttime"].has_nulls():
        problem = "CHARTTIME is not a possible time. Write it as 2150-03-01 14:30:00."
        block.refuse(wanted.arg_true().filter(typed["charttime"].is_null()), problem)
    for name in ("subject_id", "hadm_id", "icustay_id"):
        text = frame.get_column(name, default=pl.Series(dtype=pl.String).clear(len(frame)))
        typed[name] = text.cast(pl.Int64, strict=False)
        optional = name != "subject_id"
        if typed[name].null_count() > optional * text.null_count():
            # Pandas saves an id column that has gaps as 142345.0.
            number = pl.select(plain_number(pl.lit(text))).to_series()
            typed[name] = number.cast(pl.Int64, strict=False)
            excused = text.fill_null("").is_in(["", "NA", "NULL"]) & optional
            faulty = wanted.arg_true().filter(typed[name].is_null() & ~excused)
            block.refuse(faulty, f"{name.upper()} is not a number. Restore the row.")
    return pl.DataFrame(typed)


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
