"""The Parquet shards of a MEDS dataset, read a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from inspect_clinical._messages import ClinicalError, listed, progress
from inspect_clinical.metrics import Indices

_BATCH_ROWS, _HELD_ROWS = 1 << 19, 300_000
_KEYS = ("subject_id", "time", "code")
_VALUES = ("numeric_value", "text_value")
_LONGEST_CODE = 120


@contextmanager
def parquet_errors(path: Path) -> Iterator[None]:
    """Report a file that cannot be read, without the cause's text, which may quote a row."""
    try:
        yield
    except (OSError, pa.ArrowException):
        raise ClinicalError(
            f"{path} is cut short or corrupt, or is not Parquet. Copy or download it again."
        ) from None


def count_rows(paths: Sequence[Path]) -> int:
    """How many rows the shards hold. Each must have the columns of MEDS."""
    total = 0
    for path in paths:
        with parquet_errors(path), pq.ParquetFile(path) as file:
            schema, total = file.schema_arrow, total + file.metadata.num_rows
        if missing := [name for name in _KEYS if name not in schema.names]:
            raise ClinicalError(f"{path} has no column {listed(missing)}, which MEDS requires.")
        subject, time = (schema.field(name).type for name in _KEYS[:2])
        if not (pa.types.is_integer(subject) and pa.types.is_timestamp(time)):
            raise ClinicalError(
                f"{path}: subject_id must be a whole number, and time a timestamp, as in MEDS. "
                "Convert those columns."
            )
    if not total:
        raise ClinicalError(f"{paths[0]} has no rows, nor has any other shard. Convert it again.")
    return total


def pick(
    paths: Sequence[Path], total: int, number_of: Callable[[str], int], extra: str | None = None
) -> Iterator[pl.DataFrame]:
    """The rows whose code has a number of 0 or more, in batches.

    They have that number as `code`, the other standard columns, the column `extra` as text, and
    their place as `file` and `row`. A time with a zone is given in UTC.
    """
    held: list[pa.RecordBatch] = []
    with progress("Reading MEDS rows", total) as advance:
        for file, path in enumerate(paths):
            start = 1
            for batch in _batches(path, [*_KEYS, *_VALUES, extra]):
                for name in (name for name in ("subject_id", "code") if batch[name].null_count):
                    row = start + pc.index(batch[name].is_null(), True).as_py()
                    raise ClinicalError(f"{path}, row {row}: {name} is null. Restore the row.")
                picked, rows = _picked(batch, number_of)
                picked = picked.append_column("file", pa.array(np.full(len(rows), file, np.uint32)))
                picked = picked.append_column("row", pa.array(rows + start))
                if held and (sum(map(len, held)) >= _HELD_ROWS or held[0].schema != picked.schema):
                    yield _standard(held, extra)
                    held = []
                held.append(picked)
                start += len(batch)
                advance(len(batch))
    if held:
        yield _standard(held, extra)


def _batches(path: Path, wanted: Sequence[str | None]) -> Iterator[pa.RecordBatch]:
    with parquet_errors(path):
        details = pq.read_metadata(path)
        names = [name for name in details.schema.names if name in wanted]
        texts = [name for name in ("code", "text_value") if name in names]
        with pq.ParquetFile(
            path, metadata=details, read_dictionary=texts, pre_buffer=False
        ) as file:
            yield from file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)


def _picked(
    batch: pa.RecordBatch, number_of: Callable[[str], int]
) -> tuple[pa.RecordBatch, Indices]:
    coded = batch["code"].dictionary_encode()
    codes = coded.dictionary.to_numpy(zero_copy_only=False)
    numbers, indices = np.fromiter(map(number_of, codes), np.int32), coded.indices.to_numpy()
    rows = np.flatnonzero((numbers >= 0).take(indices))
    picked = batch.drop_columns("code").take(rows)
    return picked.append_column("code", pa.array(numbers.take(indices.take(rows)))), rows


def _standard(batches: list[pa.RecordBatch], extra: str | None) -> pl.DataFrame:
    table = pa.Table.from_batches(batches)

    def column(name: str | None, kind: pa.DataType) -> pa.ChunkedArray:
        if name not in table.schema.names:
            return pa.nulls(len(table), kind)
        return table[name].cast(kind, safe=False)

    columns = {name: table[name] for name in ("code", "file", "row")} | {
        "subject_id": column("subject_id", pa.int64()),
        "time": column("time", pa.timestamp("us")),
        "text_value": column("text_value", pa.large_string()),
        "extra": column(extra, pa.large_string()),
    }
    rows = pl.DataFrame(pa.table(columns).combine_chunks())
    if "numeric_value" not in table.schema.names:
        return rows.with_columns(numeric_value=pl.lit(None, pl.Float64))
    # Widened through its shortest decimal, so that 97.8 stays 97.8.
    coded = table["numeric_value"].combine_chunks().dictionary_encode()
    distinct = pl.Series(coded.dictionary).cast(pl.String).cast(pl.Float64, strict=False)
    return rows.with_columns(numeric_value=distinct.fill_nan(None).gather(pl.Series(coded.indices)))


def commonest_codes(paths: Sequence[Path], total: int) -> pl.DataFrame:
    """Each `code` with its `rows`, the commonest first.

    A code that only one subject has is left out, since it may hold that patient's text.
    """
    numbers: dict[str, int] = {}
    subject, counts = pl.col("subject_id"), []
    for rows in pick(paths, total, lambda code: numbers.setdefault(code, len(numbers))):
        counts.append(
            rows.group_by("code").agg(
                rows=pl.len().cast(pl.Int64), low=subject.min(), high=subject.max()
            )
        )
        counts = [
            pl.concat(counts).group_by("code").agg(pl.sum("rows"), pl.min("low"), pl.max("high"))
        ]
    found = counts[0].filter(pl.col("low") < pl.col("high"))
    found = found.select(code=pl.Series(list(numbers)).gather(found["code"]), rows="rows")
    found = found.filter(pl.col("code").str.len_chars() <= _LONGEST_CODE)
    return found.sort(-pl.col("rows"), "code")
