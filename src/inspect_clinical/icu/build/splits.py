"""Splitting patients, and checking that a split keeps them apart."""

import polars as pl

from inspect_clinical._files import digest
from inspect_clinical.icu.terms import Split

_SHARE = 0.15


def hold_out(stays: pl.DataFrame, split: Split, seed: int) -> pl.DataFrame:
    """Move 15% of the training patients to another split, whatever the order of the rows."""
    patients = stays.filter(pl.col("split") == "train")["patient"].unique().to_list()
    patients.sort(key=lambda patient: digest([seed, split, patient]))
    count = max(round(len(patients) * _SHARE), len(patients) > 1)
    moved = pl.col("patient").is_in(patients[:count])
    return stays.with_columns(split=pl.when(moved).then(pl.lit(split)).otherwise("split"))


def crossing(stays: pl.DataFrame) -> pl.Series:
    """Whether each row puts its patient in another split than their first row does."""
    return stays.select(pl.col("split") != pl.col("split").first().over("patient")).to_series()
