"""The Parquet shards of a MEDS dataset, read a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from inspect_clinical._messages import ClinicalError, listed, progress
from inspect_clinical.metrics import Indices

_BATCH_ROWS = 1 << 19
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


@dataclass(frozen=True)
class Rows:
    """One batch of a shard.

    Attributes:
        start: How many of the shard's rows come before it.
        codes: Distinct codes, of which `code` gives each row's place.
    """

    path: Path
    start: int
    batch: pa.RecordBatch
    codes: pl.Series
    code: NDArray[np.int32]

    def where(self, row: int) -> str:
        """A row's place, for the start of an error message."""
        return f"{self.path}, row {self.start + row + 1}"

    def keys(self, rows: Indices) -> pl.DataFrame:
        """The `subject_id` and `time` of these rows. A time with a zone is given in UTC."""
        subjects, times = (pl.Series(self.batch[name].take(rows)) for name in _KEYS[:2])
        times = times.dt.epoch("us").cast(pl.Datetime("us"))
        return pl.DataFrame({"subject_id": subjects.cast(pl.Int64), "time": times})

    def texts(self, column: str | None, rows: Indices) -> pl.Series:
        """These rows of a column that a dataset need not have, as text."""
        if column not in self.batch.schema.names:
            return pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        return pl.Series(self.batch[column].take(rows).cast(pa.large_string()))

    def numbers(self, rows: Indices) -> pl.Series:
        """Their `numeric_value`, widened through its shortest decimal so that 97.8 stays 97.8."""
        if "numeric_value" not in self.batch.schema.names:
            return pl.repeat(None, len(rows), dtype=pl.Float64, eager=True)
        coded = pc.dictionary_encode(self.batch["numeric_value"].take(rows))
        distinct = pl.Series(coded.dictionary).cast(pl.String).cast(pl.Float64, strict=False)
        return distinct.fill_nan(None).gather(pl.Series(coded.indices))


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
    return total


def read_shards(paths: Sequence[Path], total: int, extra: str | None = None) -> Iterator[Rows]:
    """Every row, with the standard columns and `extra`, wherever a shard has them."""
    with progress("Reading MEDS rows", total) as advance:
        for path in paths:
            start = 0
            for batch in _batches(path, [*_KEYS, *_VALUES, extra]):
                coded = batch["code"].dictionary_encode()
                codes = pl.Series(coded.dictionary.cast(pa.large_string()))
                rows = Rows(path, start, batch, codes, coded.indices.fill_null(0).to_numpy())
                for name in (x for x in ("subject_id", "code") if batch[x].null_count):
                    row = pc.index(batch[name].is_null(), True).as_py()
                    raise ClinicalError(f"{rows.where(row)}: {name} is null. Restore the row.")
                yield rows
                start += len(batch)
                advance(len(batch))


def _batches(path: Path, wanted: Sequence[str | None]) -> Iterator[pa.RecordBatch]:
    with parquet_errors(path):
        names = [name for name in pq.read_schema(path).names if name in wanted]
        texts = [name for name in ("code", "text_value") if name in names]
        with pq.ParquetFile(
            path, read_dictionary=texts, buffer_size=1 << 20, pre_buffer=False
        ) as file:
            yield from file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False)


def commonest_codes(paths: Sequence[Path], total: int) -> pl.DataFrame:
    """Each `code` with its `rows`, the commonest first.

    A code that only one subject has is left out, since it may hold that patient's text.
    """
    subject = pl.col("subject_id")
    counts = pl.DataFrame(
        schema={"code": pl.String, "rows": pl.Int64, "low": pl.Int64, "high": pl.Int64}
    )
    for rows in read_shards(paths, total):
        found = pl.DataFrame({"subject_id": rows.batch["subject_id"], "place": rows.code})
        found = found.group_by("place").agg(rows=pl.len(), low=subject.min(), high=subject.max())
        found = found.select(rows.codes.gather(found["place"]).alias("code"), "rows", "low", "high")
        counts = pl.concat([counts, found], how="vertical_relaxed")
        counts = counts.group_by("code").agg(pl.sum("rows"), pl.min("low"), pl.max("high"))
    shared = (pl.col("low") < pl.col("high")) & (pl.col("code").str.len_chars() <= _LONGEST_CODE)
    return counts.filter(shared).select("code", "rows").sort(-pl.col("rows"), "code")
