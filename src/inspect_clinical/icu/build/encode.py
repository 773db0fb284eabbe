"""Giving readings the value and level that their variable calls for."""

from collections.abc import Sequence

import polars as pl

from inspect_clinical.icu.build.draft import UNREADABLE, Skipped
from inspect_clinical.icu.terms import Variable


def encode(events: pl.DataFrame, variables: Sequence[Variable], skipped: Skipped) -> pl.DataFrame:
    """Add `level` and settle `value`, which ends null for a reading that cannot be read.

    Args:
        events: With `variable`, `text`, and `value` wherever the text is a number.
        variables: What `variable` indexes.
        skipped: Where the unreadable ones are counted.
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
