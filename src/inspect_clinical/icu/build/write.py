"""Turning a draft into a cohort's files, with the benchmark's samples and labels."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from inspect_clinical._files import digest, file_sha256
from inspect_clinical._messages import ClinicalError, progress
from inspect_clinical.icu.build.draft import EVENT_COLUMNS, OUTSIDE, STAY_COLUMNS, Draft
from inspect_clinical.icu.cohort import (
    EVENTS,
    GROUPS,
    SCORES,
    STAYS,
    TIMES,
    Count,
    FileChecksum,
    Manifest,
)
from inspect_clinical.icu.terms import EPS, MORTALITY_HOURS, RISK_TASKS, SPLITS, Split, Task

# A row group holds whole stays, and about this many events: what one window costs to read.
_BLOCK_EVENTS = 16_000
_STORED = pl.Schema({"stay": pl.String} | {n: t for n, t in EVENT_COLUMNS.items() if n != "number"})
_ARROW = pl.CompatLevel.oldest()
_PLACES = dict.fromkeys(("number", "block", "offset", "events"), pl.UInt32()) | pl.Schema(
    {"first": pl.Float64, "last": pl.Float64, "checksum": pl.String}
)
_FIRST_HOUR = 5
_DECOMPENSATION_HOURS = 24
# Listfiles have six decimals. Rounding alike keeps a label on the same side of a bin's edge.
_DECIMALS = 6


def write_cohort(draft: Draft, folder: Path) -> Manifest:
    """Write every file into an empty folder, and return what the manifest is to say."""
    stays = _conform(draft.stays, STAY_COLUMNS)
    places = _write_events(draft, stays, folder / EVENTS)
    stays = stays.with_row_index("number").join(places, on="number").sort("file")
    if stays.is_empty():
        raise ClinicalError(
            "No stay has a reading between its admission and its discharge. Check that the "
            "events and the stays use the same ids and the same clock."
        )
    samples = _samples(draft, stays)
    if not samples:
        raise ClinicalError(
            "No stay gives a sample. Mortality needs an outcome and a stay of 48 hours, and the "
            "hourly tasks a stay of 5. Check the outcomes and the unit of the lengths of stay."
        )
    times = draft.stays.select(pl.selectors.by_name("admitted", require_all=False))
    further = {SCORES: draft.scores, GROUPS: draft.groups, TIMES: times}
    further = {name: table[stays["number"]] for name, table in further.items() if table.width}
    ends = pl.concat(rows.select("number", "hours") for rows in samples.values())
    ends = ends.group_by("number").max()
    stays = stays.drop("number").with_row_index("number")
    stays = stays.join(ends, on="number", how="left", maintain_order="left").with_columns(
        hours=pl.max_horizontal("hours", pl.coalesce("los", "last")),
        death=pl.col("death").fill_nan(None),
    )
    kept = stays.select(*STAY_COLUMNS, "hours", "block", "offset", "events")
    tables = {STAYS: kept, **{f"{task}.parquet": rows for task, rows in samples.items()}}
    tables |= further
    for name, table in tables.items():
        write_frame(table, folder / name)
    return Manifest(
        origin=replace(draft.origin, fingerprint=_fingerprint(draft, stays, samples)),
        clean=draft.clean,
        variables=draft.variables,
        phenotypes=draft.phenotypes if "phenotyping" in samples else (),
        exclusions={**draft.exclusions, "with a reading during the stay": len(stays)},
        counts={task: _counts(task, rows, stays) for task, rows in samples.items()},
        skipped={why: dict(sorted((+n).items())) for why, n in sorted(draft.skipped.items()) if +n},
        files={
            name: FileChecksum((folder / name).stat().st_size, file_sha256(folder / name))
            for name in (EVENTS, *tables)
        },
        scores=tuple(draft.scores.columns),
        groups=tuple(draft.groups.columns),
        unmatched=dict(sorted(draft.unmatched.items(), key=lambda x: (-x[1], x[0]))),
    )


def write_frame(frame: pl.DataFrame, path: Path, *, scratch: bool = False) -> None:
    """Write Parquet so that a full disk is an OSError, which polars does not promise."""
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="lz4" if scratch else "zstd", statistics=False)
    path.write_bytes(buffer.getbuffer())


def _write_events(draft: Draft, stays: pl.DataFrame, path: Path) -> pl.DataFrame:
    ends = stays["los"].fill_null(float("inf")) + EPS
    names = pl.Series([variable.name for variable in draft.variables])
    places, block = [], 0
    schema = _STORED.to_arrow(compat_level=_ARROW)
    writer = pq.ParquetWriter(
        path, schema, compression="zstd", write_page_checksum=True, write_statistics=False
    )
    with writer, progress("Writing stays", len(stays)) as advance:
        for batch in draft.events:
            batch = _conform(batch, EVENT_COLUMNS)
            inside = (batch["hours"] > -EPS) & (batch["hours"] < ends.gather(batch["number"]))
            draft.skipped.count(OUTSIDE, names.gather(batch["variable"].filter(~inside)))
            batch = batch.filter(inside).sort("number", "hours", "variable", "value", "level")
            table = batch.with_columns(stay=stays["stay"].gather(batch["number"]))
            table = table.select(schema.names).to_arrow(compat_level=_ARROW)
            content = batch.select(
                pl.col("hours", "variable", "value", "level").cast(pl.Float64).fill_null(np.inf)
            ).to_numpy(order="c")
            content = (content + 0.0).astype("<f8")  # Adding zero makes -0.0 into 0.0.
            begin = start = 0
            for count, number in batch["number"].rle().struct.unnest().iter_rows():
                own = content[start : start + count]
                checksum = hashlib.sha256(own.data).hexdigest()
                places.append((number, block, start - begin, count, *own[[0, -1], 0], checksum))
                start += count
                if start - begin >= _BLOCK_EVENTS or start == len(batch):
                    writer.write_table(table.slice(begin, start - begin), start - begin)
                    begin, block = start, block + 1
                advance(1)
    return pl.DataFrame(places, _PLACES, orient="row")


def _samples(draft: Draft, stays: pl.DataFrame) -> dict[Task, pl.DataFrame]:
    """Each task that has samples, with its stays numbered as they will be stored."""
    numbers = stays.select("number").with_row_index("stored")
    found = {}
    for task in draft.tasks:
        rows = draft.samples[task] if draft.samples else _draw_samples(stays, task)
        rows = rows.join(numbers, on="number").select(number="stored", hours="hours", label="label")
        if task == "phenotyping":
            rows = rows.cast({"label": pl.Array(pl.Int8, len(draft.phenotypes))})
        if len(rows):
            found[task] = rows.sort("number", "hours")
    return found


def _counts(task: Task, rows: pl.DataFrame, stays: pl.DataFrame) -> dict[Split, Count]:
    counts = {}
    for split in SPLITS:
        own = rows.filter((stays["split"] == split).gather(rows["number"]))
        patients = stays["patient"].gather(own["number"].unique())
        mean = float(own["label"].to_numpy().mean()) if len(own) else None
        cases = None
        if task in RISK_TASKS:
            cases = stays["patient"].gather(own.filter(label=1)["number"]).n_unique()
        counts[split] = Count(len(own), len(patients), patients.n_unique(), mean, cases)
    return counts


def _fingerprint(draft: Draft, stays: pl.DataFrame, samples: Mapping[Task, pl.DataFrame]) -> str:
    """A checksum of all that a model or a score can depend on, whatever the files' layout."""
    variables = [
        dict(vars(v), normal=float(v.normal), levels=[(x.text, float(x.number)) for x in v.levels])
        for v in draft.variables
    ]
    tasks = {}
    for task, rows in samples.items():
        checksum = hashlib.sha256()
        for column in rows:
            checksum.update(np.ascontiguousarray(column.to_numpy(), "<f8").data)
        tasks[task] = checksum.hexdigest()
    people = stays.select("stay", "file", "patient", "split", "age", "sex", "checksum").rows()
    return digest([draft.clean, variables, draft.phenotypes, people, tasks])


def _draw_samples(stays: pl.DataFrame, task: Task) -> pl.DataFrame:
    """`number`, `hours` and `label`, from stays that also have `first`, their first row's time."""
    los, hours, mortality = pl.col("los"), pl.col("hours"), pl.col("mortality")
    lived = pl.col("death").fill_null(float("inf"))
    if task == "mortality":
        stays = stays.filter(
            los.fill_null(lived) >= MORTALITY_HOURS - EPS, pl.col("first") < MORTALITY_HOURS + EPS
        )
        rows = stays.select("number", hours=pl.lit(MORTALITY_HOURS, pl.Float64), label=mortality)
    elif task == "phenotyping":
        rows = stays.select("number", hours=los.round(_DECIMALS), label="phenotypes")
    elif task == "length_of_stay":
        left = (los - hours).round(_DECIMALS).abs()  # Within EPS of discharge it may be negative.
        rows = _hourly(stays, los).select("number", "hours", label=left)
    else:
        dying = (mortality == 1) & (lived - hours < _DECOMPENSATION_HOURS)
        rows = _hourly(stays.filter(lived.is_not_nan()), pl.min_horizontal(los, lived))
        rows = rows.select("number", "hours", label=dying.cast(pl.Int8))
    return rows.drop_nulls()


def _hourly(stays: pl.DataFrame, end: pl.Expr) -> pl.DataFrame:
    start = (pl.col("first").floor() + 1).clip(_FIRST_HOUR).cast(pl.Int32)
    stop = (end + EPS).ceil().cast(pl.Int32)
    stays = stays.drop_nulls("los").filter(start < stop)
    rows = stays.select("number", "los", "mortality", "death", hours=pl.int_ranges(start, stop))
    return rows.explode("hours").cast({"hours": pl.Float64})


def _conform(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Exactly these columns and types, with nulls for those that are absent."""
    absent = (pl.lit(None).alias(name) for name in schema if name not in frame.columns)
    return frame.with_columns(absent).select(schema.names()).cast(schema)
