"""Taking the many spellings of a date and time apart, and putting a moment together."""

import polars as pl

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/., ]+)"
    r"(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?<c>\d{1,4})"
    r"(?:(?:,? (?:at )?|[t:_])(?<hour>\d{1,2})(?::?(?<minute>\d\d)(?::?(?<second>\d\d)"
    r"(?:[.,](?<part>\d+))?)?)? ?(?:(?<half>[ap])\.?m\.?)?"
    r" ?(?<zone>z|utc|gmt)? ?(?:(?<sign>[+-])(?<ahead>\d\d?)(?::?(?<further>\d\d))?)?)?$"
)


def time_parts(text: pl.Series) -> pl.DataFrame:
    """Each cell's fields. `open` marks a date whose day and month might be either way round."""
    distinct = text.unique()
    spelt = (
        distinct.str.normalize("NFKC")
        .str.strip_chars()
        .str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)(?:$|[t ]|(\d{4}|\d{6})$)", "$1-$2-$3 $4")
        .str.replace(r"^(\d\d?)([a-z]{3})(\d)", "$1 $2 $3")
        .str.strip_chars()
    )
    named = {name: pl.col(name).str.contains("^[a-z]") for name in "ab"}
    months = {name: number for number, name in enumerate(_MONTHS, 1)}
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    parts = spelt.str.extract_groups(_TIME).struct.unnest()
    parts = parts.with_columns(
        *(
            pl.coalesce(
                pl.col(name).cast(pl.Int32, strict=False),
                pl.col(name)
                .str.head(3)
                .replace_strict(months, default=None, return_dtype=pl.Int32),
            )
            for name in "ab"
        ),
        pl.col("c", "hour", "minute", "second", "ahead", "further").cast(pl.Int32, strict=False),
        year_first=year_first,
        named_first=named["a"],
        open=~(year_first | named["a"] | named["b"]),
        zoned=pl.col("zone").is_not_null() | pl.col("sign").is_not_null(),
        cell=distinct,
    )
    return text.to_frame("cell").join(parts, on="cell", how="left", maintain_order="left")


def may_start_with_years(parts: pl.DataFrame) -> bool:
    """Whether `24-03-01` and its like would have to be a few days spread over more years."""
    dates = parts.filter("open")
    a, b, c = dates["a"], dates["b"], dates["c"]
    fits = (a > 12) & (b <= 12) & c.is_between(1, 31)
    return bool(fits.all()) and c.n_unique() > max(a.n_unique(), 2)


def moment(month_first: pl.Expr) -> pl.Expr:
    """The time that `time_parts` describes, or null if it is impossible."""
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
