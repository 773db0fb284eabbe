"""Raw MIMIC-III as a draft: one pass over the event tables, then a few hundred stays at a time."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._progress import progress
from inspect_clinical.data.cells import Cells
from inspect_clinical.icu.build import mimic_resources
from inspect_clinical.icu.build.draft import Draft, Options, Skipped, hours_between
from inspect_clinical.icu.build.encode import encode, plain_number
from inspect_clinical.icu.build.identity import MIMIC
from inspect_clinical.icu.build.mimic_stays import read_stays
from inspect_clinical.icu.build.mimic_values import correct, read_values
from inspect_clinical.icu.build.raw_csv import Block, read_blocks
from inspect_clinical.icu.build.spill import STAYS_IN_GROUP, Spill
from inspect_clinical.icu.reference import CLEAN_VARIABLES, PHENOTYPES, VARIABLES
from inspect_clinical.icu.terms import TASKS, Variable

_EVENTS = ("CHARTEVENTS", "LABEVENTS")
TABLES = ("PATIENTS", "ADMISSIONS", "ICUSTAYS", "DIAGNOSES_ICD", "D_ICD_DIAGNOSES", *_EVENTS)
_COLUMNS = ("subject_id", "hadm_id", "charttime", "value", "valueuom")
# A file cut at the end of a line looks whole, so a release that is known by its number of stays
# is held to its number of rows: the demo, and version 1.4.
_RELEASES = {
    136: {"CHARTEVENTS": 758_355, "LABEVENTS": 76_074},
    61_532: {"CHARTEVENTS": 330_712_483, "LABEVENTS": 27_854_055},
}
_BATCH_ROWS = 100_000
_TIME = "%Y-%m-%d %H:%M:%S"


def find_tables(folder: Path) -> dict[str, Path]:
    """Those of MIMIC-III's tables that a folder has, plain or gzipped, in any case."""
    files = {path.name.upper(): path for path in folder.iterdir()}
    found = {name: files.get(f"{name}.CSV") or files.get(f"{name}.CSV.GZ") for name in TABLES}
    return {name: path for name, path in found.items() if path}


def draft_mimic(paths: Mapping[str, Path], options: Options, scratch: Path) -> Draft:
    """Read the tables, keeping the benchmark's events in `scratch`."""
    if missing := [f"{name}.csv" for name in TABLES if name not in paths]:
        folder = next(iter(paths.values())).parent
        raise ClinicalError(
            f"{folder} looks like MIMIC-III but has no {listed(missing)}. "
            "Add each missing table, plain or gzipped. MIMIC-IV is not supported."
        )
    stays, left = read_stays(paths, Cells(options.decimal, options.date_order))
    items = mimic_resources.items()
    ranges = mimic_resources.valid_ranges() if options.clean else None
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
    columns = [*_COLUMNS, "icustay_id"] if name == "CHARTEVENTS" else _COLUMNS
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
