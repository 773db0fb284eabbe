"""From a source's readings to a draft's events: their values, levels and variables."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.data.decoding import open_bytes
from inspect_clinical.icu.build.draft import UNREADABLE, Skipped
from inspect_clinical.icu.build.write import write_frame
from inspect_clinical.icu.terms import EPS, Level, Variable

STAYS_IN_GROUP = 250
_HELD_ROWS = 300_000
_BLOCK_BYTES = 1 << 22
MAX_LEVELS = 30
MAX_VARIABLES = 2000
# Such as >500, (3.5), 95% or 120/80: to be reported as unreadable, not made into a category.
_FAILED_NUMBER = r"^[^\p{L}+]*\d[^\p{L}+]*$"
_YES_NO = {"no": 0.0, "false": 0.0, "yes": 1.0, "true": 1.0}


def encode(events: pl.DataFrame, variables: Sequence[Variable], skipped: Skipped) -> pl.DataFrame:
    """Add `level` and settle `value`, which ends null for a reading that cannot be read.

    `events` has `variable`, `text`, and `value` wherever the text is a number.
    """
    levels = pl.DataFrame(
        [
            (index, position, float(level.number), level.text)
            for index, variable in enumerate(variables)
            for position, level in enumerate(variable.levels)
        ],
        {"variable": pl.Int16, "level": pl.Int16, "score": pl.Float64, "text": pl.String},
        orient="row",
    )
    # A level that is spelt as a number matches by value, so that 15.0 is the level 15.
    numeric = levels.with_columns(value=pl.col("text").cast(pl.Float64, strict=False))
    numeric = numeric.drop_nulls().unique(["variable", "value"], keep="first", maintain_order=True)
    coded = pl.col("variable").is_in(levels["variable"].unique().to_list())
    numbers, categories = events.filter(~coded), events.filter(coded)
    categories = (
        categories.join(levels, on=["variable", "text"], how="left")
        .join(numeric.drop("text"), on=["variable", "value"], how="left")
        .with_columns(
            value=pl.coalesce("score", "score_right"), level=pl.coalesce("level", "level_right")
        )
    )
    events = pl.concat(
        [numbers.with_columns(level=None), categories.select(*events.columns, "level")],
        how="vertical_relaxed",
    ).with_columns(pl.col("level").fill_null(-1))
    unread = events["variable"].filter(events["value"].is_null())
    skipped.count(UNREADABLE, names_of(unread, variables))
    return events


def names_of(indices: pl.Series, variables: Sequence[Variable]) -> pl.Series:
    """The variables' names for their indices."""
    return pl.Series([variable.name for variable in variables]).gather(indices)


def plain_number(text: pl.Expr) -> pl.Expr:
    """A finite number as a program prints it, else null."""
    number = text.str.strip_chars().cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number)


class Spill:
    """Sorts rows into groups on disk, so that memory does not grow with a source."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held: list[pl.DataFrame] = []
        self._files: dict[int, list[Path]] = defaultdict(list)

    def add(self, rows: pl.DataFrame, group: pl.Expr) -> None:
        """Keep rows, each in the group of this number."""
        self._held.append(rows.with_columns(group=group))
        if sum(map(len, self._held)) >= _HELD_ROWS:
            self._flush()

    def __iter__(self) -> Iterator[pl.DataFrame]:
        self._flush()
        for _, paths in sorted(self._files.items()):
            yield pl.concat(pl.read_parquet(path.read_bytes()) for path in paths)

    def _flush(self) -> None:
        if not self._held:
            return
        parts = pl.concat(self._held).partition_by("group", as_dict=True, include_key=False)
        self._held = []
        for (group,), rows in parts.items():
            paths = self._files[group]
            paths.append(self._folder / f"group-{group}-{len(paths)}.parquet")
            write_frame(rows, paths[-1], scratch=True)


class Collector:
    """Takes readings whose variables are not known in advance, and describes those from them."""

    def __init__(self, scratch: Path, skipped: Skipped) -> None:
        self._spill, self._skipped = Spill(scratch), skipped
        # For each name, how many more of its readings are numbers than are not.
        self._numeric: Counter[str] = Counter()

    def add(self, readings: pl.DataFrame, path: Path) -> None:
        """Keep `number`, `hours`, `name`, `text`, and `value` where the text is a number."""
        numeric = pl.col("value").is_not_null() | pl.col("text").str.contains(_FAILED_NUMBER)
        balance = (numeric.sum().cast(pl.Int64) * 2 - pl.len()).alias("balance")
        self._numeric.update(dict(readings.group_by("name").agg(balance).iter_rows()))
        if len(self._numeric) > MAX_VARIABLES:
            raise ClinicalError(
                f"{path} names over {MAX_VARIABLES:,} variables. Check which column holds the "
                "variable, and keep only those that a model should see."
            )
        readings = readings.select("number", "hours", "name", "text", "value")
        self._spill.add(readings, pl.col("number") // STAYS_IN_GROUP)

    def describe(self, training: pl.Series, units: Mapping[str, str]) -> dict[str, Variable]:
        """Each variable by name: a number if half its readings are, else a category.

        Its normal value is the middle (or commonest) of the training stays' first readings.
        Text with too many spellings for a category is left out.
        """
        worded = [name for name, balance in self._numeric.items() if balance < 0]
        texts: dict[str, set[str]] = defaultdict(set)
        firsts = []
        for rows in self._spill:
            is_worded = pl.col("name").is_in(worded)
            spellings = pl.col("text").unique().head(MAX_LEVELS + 1)
            for name, found in rows.filter(is_worded).group_by("name").agg(spellings).iter_rows():
                texts[name].update(found)
            rows = rows.filter(training.gather(rows["number"]), pl.col("hours") > -EPS)
            rows = rows.filter(is_worded | pl.col("value").is_not_null())
            rows = rows.sort("hours", "value", "text").unique(["number", "name"], keep="first")
            firsts.append(rows.select("name", "value", "text"))
        if not firsts:
            return {}
        middles = pl.col("value").median(), pl.col("text").mode().min()
        usual = pl.concat(firsts).group_by("name").agg(middles)
        normals = {name: rest for name, *rest in usual.iter_rows()}
        variables = {}
        for name in sorted(self._numeric, key=lambda name: (name.casefold(), name)):
            if len(texts[name]) <= MAX_LEVELS:
                value, text = normals.get(name, (None, None))
                spelt = sorted(texts[name])
                normal = (spelt.index(text) if text else 0) if spelt else value or 0.0
                variables[name] = Variable(name, name, units.get(name, ""), normal, _levels(spelt))
        return variables

    def events(self, variables: Mapping[str, Variable]) -> Iterator[pl.DataFrame]:
        """The readings of these variables, by whole stays."""
        indices = {name: index for index, name in enumerate(variables)}
        for rows in self._spill:
            index = rows["name"].replace_strict(indices, default=None, return_dtype=pl.Int16)
            reason = f"text with over {MAX_LEVELS} spellings"
            self._skipped.count(reason, rows["name"].filter(index.is_null()))
            rows = rows.with_columns(variable=index).drop_nulls("variable")
            yield encode(rows, tuple(variables.values()), self._skipped)


def _levels(texts: Sequence[str]) -> tuple[Level, ...]:
    """A scale such as `4 Spontaneously` keeps its scores. Other answers are numbered in order."""
    starts = [(re.match(r"-?\d{1,9}(\.\d+)?\b", text), text.lower()) for text in texts]
    scores = [float(score[0]) if score else _YES_NO.get(word) for score, word in starts]
    known = [score for score in scores if score is not None]
    numbers = known if len(known) == len(texts) else map(float, range(len(texts)))
    return tuple(Level(text, number, text) for text, number in zip(texts, numbers, strict=True))


def stream_csv(path: Path, keys: Sequence[str], texts: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """Some columns of a database's dump, named in lower case, with each row's `line`.

    The table reader is too slow for 300 million rows, and polars fills a short row in silence.
    A blank line gives a row of empty cells, so that the lines after it keep their numbers.

    Args:
        path: A comma-separated file, plain or gzipped.
        keys: The columns to give as strings.
        texts: Those to give as bytes, for `decoded`, since what was typed may not be UTF-8.
    """
    with open_bytes(path) as handle, path.open("rb") as raw:
        header = handle.readline(10_000).decode("utf-8-sig", "replace").splitlines()
        compression = "gzip" if raw.read(2) == b"\x1f\x8b" else None
    names = [name.strip().lower() for name in next(csv.reader(header[:1]), [])]
    if missing := [name.upper() for name in (*keys, *texts) if name not in names]:
        raise ClinicalError(
            f"{path}, line 1: there is no column {listed(missing)}. "
            "Use the comma-separated table as PhysioNet publishes it."
        )
    types = dict.fromkeys([*texts, names[-1]], pa.binary()) | dict.fromkeys(keys, pa.string())
    line = 2
    try:
        # Nothing here may be Python's: Arrow's threads would abort the process as it exits.
        for batch in arrow_csv.open_csv(
            pa.input_stream(path, compression),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=_BLOCK_BYTES, skip_rows=1, column_names=names
            ),
            arrow_csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=types, include_columns=list(types)),
        ):
            # An open quote can take in whole rows, and still leave the right number of fields.
            for cells in batch.select([*texts, names[-1]]).columns:
                for row in pc.indices_nonzero(pc.match_substring(cells, "\n")).to_pylist():
                    if pc.count_substring(cells[row], ",").as_py() >= len(names) - 1:
                        raise _corrupt(path, f"line {line + row}: a quote is not closed")
            lines = pa.array(np.arange(line, line + len(batch)))
            yield batch.select([*keys, *texts]).append_column("line", lines)
            line += len(batch)
    except (pa.ArrowInvalid, OSError) as error:
        # Only the numbers are passed on, since the message quotes the record.
        problem = f"after line {line - 1}: the rows cannot be read"
        if found := re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+)", str(error)):
            problem = found.expand(r"line \1: the row has \3 fields, not \2")
        raise _corrupt(path, problem) from None


def decoded(cells: pl.Series) -> pl.Series:
    """Bytes as text, with a replacement character for whatever is not UTF-8."""
    distinct = cells.unique()
    texts = [cell.decode(errors="replace") for cell in distinct]
    return cells.replace_strict(distinct, texts, return_dtype=pl.String).cast(pl.String)


def _corrupt(path: Path, problem: str) -> ClinicalError:
    advice = "The file is cut short or corrupt. Copy or download it again."
    return ClinicalError(f"{path}, {problem}. {advice}")
