"""A stay's hours, age and split, worked out in the same way for every source."""

import polars as pl

from inspect_clinical._files import digest
from inspect_clinical.icu.terms import Split

_HELD_OUT_SHARE = 0.15


def hours_between(start: pl.Series, end: pl.Series) -> pl.Series:
    """By the reference's two divisions. Polars would multiply, and change the last digit."""
    microseconds = (end.dt.epoch("us") - start.dt.epoch("us")).to_numpy()
    return pl.Series(microseconds / 1e6 / 60 / 60, nan_to_null=True)


def stored_age(age: pl.Series) -> pl.Series:
    """MIMIC hides an age over 89 by making it about 300. Ages are kept to two decimals."""
    return age.set((age > 150).fill_null(False), 90).round(2)


def hold_out(stays: pl.DataFrame, split: Split, seed: int) -> pl.DataFrame:
    """Move 15% of the training patients to another split, whatever the order of the rows."""
    patients = stays.filter(pl.col("split") == "train")["patient"].unique().to_list()
    patients.sort(key=lambda patient: digest([seed, split, patient]))
    count = max(round(len(patients) * _HELD_OUT_SHARE), 1) if len(patients) > 1 else 0
    moved = pl.col("patient").is_in(patients[:count])
    return stays.with_columns(split=pl.when(moved).then(pl.lit(split)).otherwise("split"))


def crossing(stays: pl.DataFrame) -> pl.Series:
    """Whether each row puts its patient in another split than their first row does."""
    return stays.select(pl.col("split") != pl.col("split").first().over("patient")).to_series()
