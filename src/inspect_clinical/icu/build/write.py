"""Turning a draft into a cohort's files, with the benchmark's samples and labels."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from inspect_clinical._files import digest, file_sha256
from inspect_clinical._messages import ClinicalError, progress
from inspect_clinical.icu.build.draft import EVENT_COLUMNS, OUTSIDE, STAY_COLUMNS, Draft
from inspect_clinical.icu.manifest import (
    EVENTS,
    GROUPS,
    SCORES,
    STAYS,
    TIMES,
    Count,
    FileChecksum,
    Manifest,
)
from inspect_clinical.icu.terms import (
    DECOMPENSATION_HOURS,
    EPS,
    MORTALITY_HOURS,
    RISK_TASKS,
    SPLITS,
    Split,
    Task,
)
from inspect_clinical.metrics import Floats

# A row group holds whole stays, and about this many events: what one window costs to read.
_BLOCK_EVENTS = 16_000
_ARROW = pl.CompatLevel.oldest()
_STORED = EVENT_COLUMNS.to_arrow(compat_level=_ARROW).set(
    0, pa.field("stay", pa.dictionary(pa.int32(), pa.large_string()))
)
_PLACES = dict.fromkeys(("number", "block", "offset", "events"), pl.UInt32()) | pl.Schema(
    {"first": pl.Float64, "last": pl.Float64, "checksum": pl.String}
)
_FIRST_HOUR = 5
# Listfiles have six decimals. Rounding alike keeps a label on the same side of a bin's edge.
_DECIMALS = 6


def write_cohort(draft: Draft, folder: Path) -> Manifest:
    """Write every file into an empty folder, and return what the manifest is to say."""
    stays = _conform(draft.stays, STAY_COLUMNS)
    places, unrecorded = _write_events(draft, stays, folder / EVENTS)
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
        unrecorded=unrecorded,
        unmatched=dict(sorted(draft.unmatched.items(), key=lambda x: (-x[1], x[0]))),
    )


def write_frame(frame: pl.DataFrame, path: Path, *, scratch: bool = False) -> None:
    """Write Parquet so that a full disk is an OSError, which polars does not promise."""
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="lz4" if scratch else "zstd", statistics=False)
    path.write_bytes(buffer.getbuffer())


def _write_events(
    draft: Draft, stays: pl.DataFrame, path: Path
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Return where each stay's events lie, and the variables that have none."""
    ends = (stays["los"].fill_null(float("inf")) + EPS).to_numpy()
    names = pl.Series([variable.name for variable in draft.variables])
    places, block, is_recorded = [], 0, np.zeros(len(names), bool)
    writer = pq.ParquetWriter(
        path,
        _STORED,
        compression="zstd",
        write_page_checksum=True,
        write_statistics=False,
        use_dictionary=[name for name in _STORED.names if name != "hours"],
        store_schema=False,  # So that `stay` is read back as plain text.
    )
    with writer, progress("Writing stays", len(stays)) as advance:
        for batch in draft.events:
            batch = _conform(batch, EVENT_COLUMNS)
            hours = batch["hours"].to_numpy()
            inside = (hours > -EPS) & (hours < ends.take(batch["number"].to_numpy()))
            if not inside.all():
                draft.skipped.count(OUTSIDE, names.gather(batch["variable"].filter(~inside)))
                batch = batch.filter(inside)
            if not _is_ordered(batch):
                batch = batch.sort("number", "hours", "variable", "value", "level")
            is_recorded[batch["variable"].to_numpy()] = True
            counts, numbers = batch["number"].rle().struct.unnest()
            ids, content = (
                stays["stay"].gather(numbers).to_arrow(compat_level=_ARROW),
                _content(batch),
            )
            table = batch.drop("number").to_arrow(compat_level=_ARROW)
            begin = start = first = 0
            for index, (count, number) in enumerate(zip(counts, numbers, strict=True), 1):
                own = content[start : start + count]
                checksum = hashlib.sha256(own.data).hexdigest()
                places.append(
                    (number, block, start - begin, count, own[0, 0], own[-1, 0], checksum)
                )
                start += count
                if start - begin >= _BLOCK_EVENTS or start == len(batch):
                    which = np.repeat(np.arange(index - first, dtype=np.int32), counts[first:index])
                    stay = pa.DictionaryArray.from_arrays(which, ids[first:index], safe=False)
                    rows = table.slice(begin, start - begin).add_column(0, "stay", stay)
                    writer.write_table(rows, start - begin)
                    begin, first, block = start, index, block + 1
            advance(len(numbers))
    return pl.DataFrame(places, _PLACES, orient="row"), tuple(names.filter(~is_recorded))


def _is_ordered(events: pl.DataFrame) -> bool:
    """Whether each row comes after the one before it by stay, time and variable."""
    later = np.zeros(max(len(events) - 1, 0), bool)
    for name in ("variable", "hours", "number"):
        column = events[name].to_numpy()
        later = (column[1:] > column[:-1]) | (later & (column[1:] == column[:-1]))
    return bool(later.all())


def _content(events: pl.DataFrame) -> Floats:
    """What a stay's checksum covers."""
    content = np.empty((len(events), 4), "<f8")
    for place, name in enumerate(("hours", "variable", "value", "level")):
        column = events[name]
        if column.has_nulls():
            column = column.cast(pl.Float64).fill_null(np.inf)
        np.add(column.to_numpy(), 0.0, out=content[:, place])  # Adding zero makes -0.0 into 0.0.
    return content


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
        dying = (mortality == 1) & (lived - hours < DECOMPENSATION_HOURS)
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
    columns = ((pl.col(x) if x in frame.columns else pl.lit(None), x) for x in schema)
    return frame.with_columns(x.cast(schema[name]).alias(name) for x, name in columns)[
        schema.names()
    ]
