"""Numbers, flags, times and ids from a table's text, whatever saving the file did to them.

What could mean two things is an error.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Literal

import polars as pl

from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.tables import Table

Decimal = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy"]

_BLANKS = ["", "na", "n/a", "nan", "nat", "null", "<na>", "#n/a", "\\n", "-", "."]
_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y"), 1),
    **dict.fromkeys(("0", "false", "f", "no", "n"), 0),
}

_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_POINT = r"^[+-]?((\d*|\d{1,3}(,\d{2,3})*,\d{3})\.\d*(e[+-]?\d+)?|\d{1,3}(,\d{2,3})+,\d{3})$"
_COMMA = r"^[+-]?((\d*|\d{1,3}(\.\d{3})+),\d+(e[+-]?\d+)?|\d{1,3}(\.\d{3}){2,})$"
_SPACED = r"^[+-]?\d{1,3}([ '\u2019]\d{3})+([.,]\d+)?$"

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/., ]+)"
    r"(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?<c>\d{1,4})"
    r"(?:(?:,? (?:at )?|[t:_])(?<hour>\d{1,2})(?::?(?<minute>\d\d)(?::?(?<second>\d\d)"
    r"(?:[.,](?<part>\d+))?)?)? ?(?:(?<half>[ap])\.?m\.?)?"
    r" ?(?<zone>z|utc|gmt)? ?(?:(?<sign>[+-])(?<ahead>\d\d?)(?::?(?<further>\d\d))?)?)?$"
)

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev", "tuning"), "validation"),
    **dict.fromkeys(("test", "testing", "held_out"), "test"),
}


def blank(text: pl.Series) -> pl.Series:
    """Whether each cell is empty, or holds a program's mark for nothing."""
    return text.str.strip_chars().str.to_lowercase().is_in(_BLANKS)


def totals(text: pl.Series) -> pl.Series:
    """Whether each cell is what a spreadsheet calls the row under a table."""
    return words(text).str.contains(r"(?i)^(grand |sub-?)?(totals?|sum|average|mean):?$")


def bare_dates(text: pl.Series) -> pl.Series:
    """Whether each cell is a date with no time of day."""
    parts = _time_parts(text)
    return parts["c"].is_not_null() & parts["hour"].is_null()


def without_offsets(table: Table, column: str) -> Table:
    """The table with a column's times as the local clock showed them."""
    offset = r"(?i)(:\d\d(?:[.,]\d+)?(?: ?[ap]\.?m\.?)?) ?(?:z|utc|gmt)? ?(?:[+-][\d:]+)?\s*$"
    return replace(table, frame=table.frame.with_columns(pl.col(column).str.replace(offset, "$1")))


def refuse(table: Table, faulty: pl.Series, problem: str) -> None:
    """Stop at the first faulty row, if there is one."""
    rows = faulty.fill_null(False).arg_true()
    if len(rows):
        raise ClinicalError(f"{table.where(rows[0])}: {problem}")


def flags(table: Table, column: str) -> pl.Series:
    """A column of 0 and 1. A blank is refused: it is not known to mean no."""
    text = _tidy(table.frame[column]).str.replace(r"^([01])[.,]0+$", "$1")
    values = text.replace_strict(_FLAGS, default=None, return_dtype=pl.Int8)
    problem = f"{column} is blank or is not a flag. Write 1 or 0, true or false, or yes or no."
    refuse(table, values.is_null(), problem)
    return values


class Cells:
    """Reads numbers and times by the spellings that the user states or the data proves.

    `1,234` is settled by a `7,4` in its column, and `01/02/2024` by a `25/02/2024` anywhere.
    So a table that comes in batches is shown to `learn` whole before any of it is read.
    """

    def __init__(
        self,
        decimal: Decimal | None = None,
        date_order: DateOrder | None = None,
        option: str = "--decimal ",
    ) -> None:
        self._decimal, self._date_order = decimal, date_order
        self._option = option  # How the user states the decimal mark.
        self._marks: dict[Hashable, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._orders: set[str] = set()
        # For each learnt column of dates: True if some have a time of day, False if some lack one.
        self.clocks: dict[tuple[Hashable, str], set[bool]] = defaultdict(set)

    def learn(self, table: Table, numbers: Iterable[str] = (), times: Iterable[str] = ()) -> None:
        """Note the spellings in those of these columns that the table has."""
        for column in filter(table.__contains__, numbers):
            text = _tidy_numbers(table.frame[column].unique())
            text = text.filter(~text.str.contains(_EITHER) & text.str.contains(r"[.,]\d"))
            marks = {"point": _POINT, "comma": _COMMA}
            found = {mark for mark, pattern in marks.items() if text.str.contains(pattern).any()}
            self._marks[table.path][column] |= found
        for column in filter(table.__contains__, times):
            parts = _time_parts(table.frame[column].unique()).drop_nulls("c")
            self.clocks[table.path, column] |= set(parts["hour"].is_not_null().unique())
            a, b = pl.col("a"), pl.col("b")
            proof = parts.filter("open").select(
                dmy=(a.is_between(13, 31) & (b <= 12)).any(),
                mdy=(b.is_between(13, 31) & (a <= 12)).any(),
            )
            self._orders |= {order.name for order in proof if order.item()}

    def numbers(self, table: Table, column: str, *, lenient: bool = False) -> pl.Series:
        """A column of finite floats, null where blank or, if `lenient`, where not a number."""
        self.learn(table, numbers=[column])
        text = _tidy_numbers(table.frame[column])
        either = text.str.contains(_EITHER)
        mark = self._mark(table.path, column, text.filter(either))
        if mark is None:
            problem = f"the mark in {column} could be a decimal mark or a thousands mark."
            fix = f"Say which the decimal mark is, with {self._option}point or {self._option}comma."
            refuse(table, either, f"{problem} {fix}")
        comma = text.str.contains(_COMMA) & ~either | either & (mark == "comma")
        as_comma = text.str.replace_all(".", "", literal=True).str.replace(",", ".")
        as_point = text.str.replace_all(",", "").zip_with(either | text.str.contains(_POINT), text)
        values = as_comma.zip_with(comma, as_point).cast(pl.Float64, strict=False)
        values = values.set(~values.is_finite().fill_null(False), None)
        if not lenient:
            problem = f"{column} is not a number. Write digits only, without a unit."
            refuse(table, values.is_null() & ~blank(text), problem)
        return values

    def times(self, table: Table, column: str) -> pl.Series:
        """A column of times, null where blank. It is in UTC if the cells state their offsets."""
        self.learn(table, times=[column])
        text = table.frame[column]
        parts = _time_parts(text)
        proven = next(iter(self._orders)) if len(self._orders) == 1 else None
        order = self._date_order or proven
        a, b = pl.col("a"), pl.col("b")
        if not self._date_order and _may_start_with_years(parts):
            raise ClinicalError(
                f"{table.path}: the dates in {column} seem to start with a year of two digits. "
                "Write them as 2024-03-01, or, if the day is first, add --date-order dmy."
            )
        if order is None:
            # Nobody writes a month first with dots.
            unsure = pl.col("open") & (a <= 12) & (b <= 12) & (a != b) & (pl.col("mark") != ".")
            problem = f"the date in {column} could have its day or its month first. Say which, with"
            fix = "--date-order dmy or --date-order mdy, or write dates as 2024-03-01."
            refuse(table, parts.select(unsure).to_series(), f"{problem} {fix}")
        month_first = pl.lit(order == "mdy") if order else b > 12
        values = parts.select(_moment(month_first)).to_series().alias(column)
        fix = "Write it as 2024-03-01 14:30; in a spreadsheet, give the column that format."
        refuse(table, values.is_null() & ~blank(text), f"{column} is not a possible time. {fix}")
        zoned = parts["zoned"].filter(values.is_not_null())
        if not zoned.any():
            return values
        problem = f"{column} has no UTC offset, but other rows do. Give it in all or in none."
        refuse(table, values.is_not_null() & ~parts["zoned"], problem)
        return values.dt.replace_time_zone("UTC")

    def dates_only(self, table: Table, column: str) -> bool:
        """Whether a learnt column has dates but never a time of day."""
        return self.clocks[table.path, column] == {False}

    def _mark(self, path: Hashable, column: str, doubtful: pl.Series) -> str | None:
        if self._decimal:
            return self._decimal
        if own := self._marks[path][column]:
            return next(iter(own)) if len(own) == 1 else None
        # Other columns can confirm that a mark is decimal, but not make 1.250 into 1250.
        others = set().union(*self._marks[path].values())
        commas = doubtful.str.contains(",")
        if not commas.any():
            return None if "comma" in others else "point"
        return "comma" if commas.all() and others == {"comma"} else None


def _tidy(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()


def _tidy_numbers(text: pl.Series) -> pl.Series:
    text = _tidy(text).str.replace("\u2212", "-").str.replace(r"^([\d.,]+)-$", "-$1")
    return text.str.replace_all(r"[ '\u2019]", "").zip_with(text.str.contains(_SPACED), text)


def _time_parts(text: pl.Series) -> pl.DataFrame:
    """Each cell's fields. `open` marks a date whose day and month might be either way round."""
    distinct = text.unique()
    spelt = (
        _tidy(distinct)
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)(?:$|[t ]|(\d{4}|\d{6})$)", "$1-$2-$3 $4")
        .str.replace(r"^(\d\d?)([a-z]{3})(\d)", "$1 $2 $3")
        .str.strip_chars()
    )
    named = {name: pl.col(name).str.contains("^[a-z]") for name in "ab"}
    months = {name: number for number, name in enumerate(_MONTHS, 1)}
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    parts = spelt.str.extract_groups(_TIME).struct.unnest()
    first_two = pl.col("a", "b")
    month = first_two.str.head(3).replace_strict(months, default=None, return_dtype=pl.Int32)
    parts = parts.with_columns(
        first_two.cast(pl.Int32, strict=False).fill_null(month),
        pl.col("c", "hour", "minute", "second", "ahead", "further").cast(pl.Int32, strict=False),
        year_first=year_first,
        named_first=named["a"],
        open=~(year_first | named["a"] | named["b"]),
        zoned=pl.col("zone").is_not_null() | pl.col("sign").is_not_null(),
        cell=distinct,
    )
    return text.to_frame("cell").join(parts, on="cell", how="left", maintain_order="left")


def _may_start_with_years(parts: pl.DataFrame) -> bool:
    """Whether `24-03-01` and its like would have to be a few days spread over more years."""
    dates = parts.filter("open")
    a, b, c = dates["a"], dates["b"], dates["c"]
    fits = (a > 12) & (b <= 12) & c.is_between(1, 31)
    return bool(fits.all()) and c.n_unique() > max(a.n_unique(), 2)


def _moment(month_first: pl.Expr) -> pl.Expr:
    """The time that `_time_parts` describes, or null if it is impossible."""
    a, b, c, hour = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("hour").fill_null(0)
    swapped = pl.col("named_first") | pl.col("open") & month_first
    late = pl.when(c >= 100).then(c).when(c >= 69).then(c + 1900).otherwise(c + 2000)
    half = pl.col("half")
    twelve = pl.when(hour <= 12).then(hour % 12 + 12 * (half == "p").cast(pl.Int32))
    hour = pl.when(half.is_null()).then(hour).otherwise(twelve)
    minute, second = pl.col("minute").fill_null(0), pl.col("second").fill_null(0)
    date = pl.format(
        "{}-{}-{}",
        pl.when("year_first").then(a).otherwise(late),
        pl.when(swapped).then(a).otherwise(b),
        pl.when("year_first").then(c).when(swapped).then(b).otherwise(a),
    ).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    ahead = (pl.col("ahead") * 60 + pl.col("further").fill_null(0)).fill_null(0)
    seconds = (hour * 60 + minute) * 60 + second
    clock = pl.duration(
        seconds=seconds - 60 * pl.when(pl.col("sign") == "-").then(-ahead).otherwise(ahead),
        microseconds=pl.col("part").str.pad_end(6, "0").str.head(6).cast(pl.Int32).fill_null(0),
    )
    possible = (seconds <= 86_400) & (minute < 60) & (second < 60) & (ahead <= 14 * 60)
    return pl.when(possible & (date.dt.year() >= 1700)).then(date + clock)


def ids(table: Table, column: str, *, optional: bool = False) -> pl.Series:
    """A column of ids. A spreadsheet's `12.0` is `12`, and its `1,001` is `1001`."""
    text = words(table.frame[column]).str.replace(r"^(\d+)\.0$", "$1")
    grouped = text.str.contains(r"^[1-9]\d{0,2}([, ]\d{3})+$")
    text = text.str.replace_all("[, ]", "").zip_with(grouped, text)
    if not optional:
        refuse(table, blank(text), f"{column} is blank. Fill it in, or remove the row.")
    rounded = text.str.contains(r"^\d[.,]\d+[eE]\+\d+$")
    refuse(table, rounded, f"a spreadsheet has rounded this {column}. Export it as text.")
    return text


def splits(table: Table) -> pl.Series:
    """The column `split`, as `train`, `validation` and `test`."""
    split = keywords(table.frame["split"]).replace_strict(_SPLITS, default=None)
    refuse(table, split.is_null(), "the split is not train, validation or test. Correct it.")
    return split


def words(text: pl.Series) -> pl.Series:
    """Text without the differences that a reader cannot see."""
    text = text.str.replace_all(r"\x1b\[[\d;]*m|[\x00-\x08\x1b\u200b\ufeff]", "")
    return text.str.replace_all(r"\s+", " ").str.strip_chars()


def keywords(text: pl.Series) -> pl.Series:
    """Words of a closed set, such as `Test.` or a full-width `EN`, in plain lower case."""
    return words(text).str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
