"""The Parquet shards of a MEDS dataset, read a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from inspect_clinical._messages import ClinicalError, listed, progress

_READ_ROWS, _HELD_ROWS = 4_000_000, 300_000
_KEYS = ("subject_id", "time", "code")
_LONGEST_CODE = 120


@contextmanager
def _parquet_errors(path: Path) -> Iterator[None]:
    """Report a file that cannot be read, without the cause's text, which may quote a row."""
    try:
        yield
    except (OSError, pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise ClinicalError(
            f"{path} is cut short or corrupt, or is not Parquet. Copy or download it again."
        ) from None


def has_codes(path: Path) -> bool:
    """Whether a Parquet file has the columns that mark a shard."""
    with _parquet_errors(path):
        return {"subject_id", "code"} <= {*pl.scan_parquet(path, glob=False).collect_schema()}


class Shards:
    """The files of a dataset, each of which must have the columns of MEDS."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self._schemas, self._sizes = zip(*map(_described, paths), strict=True)
        self.rows = sum(self._sizes)
        if not self.rows:
            raise ClinicalError(
                f"{paths[0]} has no rows, nor has any other shard. Convert it again."
            )

    def pick(self, pattern: str, extra: str | None = None) -> Iterator[pl.DataFrame]:
        """The rows whose code has a match of a regular expression, in batches.

        They have the standard columns, the column `extra` as text, and their place as `file` and
        `row`. A time with a zone is given in UTC.
        """
        held: list[pl.DataFrame] = []
        with progress("Reading MEDS rows", self.rows) as advance:
            for file, (path, size) in enumerate(zip(self.paths, self._sizes, strict=True)):
                for start in range(0, size, _READ_ROWS):
                    if sum(map(len, held)) >= _HELD_ROWS:
                        yield self._checked(held)
                        held = []
                    rows = (
                        _scan(path) if size <= _READ_ROWS else _scan(path).slice(start, _READ_ROWS)
                    )
                    with _parquet_errors(path):
                        held.append(_picked(rows, self._schemas[file], pattern, extra, file))
                    advance(min(size - start, _READ_ROWS))
        yield self._checked(held)

    def _checked(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        rows = pl.concat(
            map(_widened, parts) if len({x["value"].dtype for x in parts}) > 1 else parts
        )
        for name in (name for name in ("subject_id", "code") if rows[name].has_nulls()):
            self.refuse(rows.filter(pl.col(name).is_null()), f"{name} is null. Restore the row.")
        return _widened(rows)

    def refuse(self, faulty: pl.DataFrame, problem: str) -> None:
        """Stop at the first of these picked rows, if there is one."""
        if len(faulty):
            file, row = faulty.select("file", "row").sort("file", "row").row(0)
            raise ClinicalError(f"{self.paths[file]}, row {row}: {problem}")

    def commonest_codes(self) -> pl.DataFrame:
        """Each `code` with its `rows`, the commonest first.

        A code that only one subject has is left out, since it may hold that patient's text.
        """
        subject, counts = pl.col("subject_id"), list[pl.DataFrame]()
        for rows in self.pick(""):
            rows = rows.select("code", rows=pl.lit(1, pl.Int64), low=subject, high=subject)
            sums = pl.sum("rows"), pl.min("low"), pl.max("high")
            counts = [pl.concat([*counts, rows]).group_by("code").agg(sums)]
        shared = (pl.col("low") < pl.col("high")) & (
            pl.col("code").str.len_chars() <= _LONGEST_CODE
        )
        return counts[0].filter(shared).select("code", "rows").sort(-pl.col("rows"), "code")


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, row_index_name="meds row", row_index_offset=1)


def _described(path: Path) -> tuple[pl.Schema, int]:
    """A shard's columns, which are checked, and its number of rows."""
    with _parquet_errors(path):
        schema, size = _scan(path).collect_schema(), pq.read_metadata(path).num_rows
    if missing := [name for name in _KEYS if name not in schema]:
        raise ClinicalError(f"{path} has no column {listed(missing)}, which MEDS requires.")
    if not schema["subject_id"].is_integer() or schema["time"] != pl.Datetime:
        raise ClinicalError(
            f"{path}: subject_id must be a whole number, and time a timestamp, as in MEDS. "
            "Convert those columns."
        )
    return schema, size


def _picked(
    rows: pl.LazyFrame, schema: pl.Schema, pattern: str, extra: str | None, file: int
) -> pl.DataFrame:
    code = pl.col("code").cast(pl.String)

    def optional(name: str | None) -> pl.Expr:
        return pl.col(name) if name and name in schema else pl.lit(None)

    number = pl.Float32 if schema.get("numeric_value") == pl.Float32 else pl.Float64
    rows = rows.filter(code.str.contains(pattern) | code.is_null()).select(
        pl.col("subject_id").cast(pl.Int64),
        pl.col("time").dt.epoch("us").cast(pl.Datetime("us")),
        code,
        value=optional("numeric_value").cast(number, strict=False),
        text=optional("text_value").cast(pl.String),
        extra=optional(extra).cast(pl.String),
        file=pl.lit(file, pl.UInt32),
        row="meds row",
    )
    return rows.collect(engine="streaming")


def _widened(rows: pl.DataFrame) -> pl.DataFrame:
    """Single precision goes through its shortest decimal, so that 97.8 stays 97.8."""
    if rows["value"].dtype == pl.Float64:
        return rows
    coded = rows["value"].to_arrow().dictionary_encode()
    distinct = pl.Series(coded.dictionary).cast(pl.String).cast(pl.Float64)
    return rows.with_columns(value=distinct.gather(pl.Series(coded.indices)))
