"""Splitting patients by a seed, where a source has no split or the user wants another."""

import polars as pl

from inspect_clinical._files import digest
from inspect_clinical._messages import notice
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.terms import Split

HELD_OUT_SHARE = 0.15


def drawn_split(stays: pl.DataFrame, options: Options) -> pl.DataFrame:
    """The stays with a `split` drawn wherever they have none; or everywhere, for `test_share`."""
    if "split" not in stays.columns:
        stays = stays.with_columns(split=pl.lit(None, pl.String))
    elif options.test_share is not None:
        notice("--test-share draws a new split, in place of the source's own.")
        stays = stays.with_columns(split=pl.lit(None, pl.String))
    open_stays = stays.filter(pl.col("split").is_null()).select("patient", split=pl.lit("train"))
    if 0 < len(open_stays) < len(stays):
        count = open_stays["patient"].n_unique()
        notice(f"{count:,} patients are not in the source's split, and are placed by the seed.")
    drawn = hold_out(open_stays, "test", options.seed, options.test_share or HELD_OUT_SHARE)
    splits = dict(hold_out(drawn, "validation", options.seed).iter_rows())
    placed = pl.col("patient").replace_strict(splits, default=None, return_dtype=pl.String)
    return stays.with_columns(split=pl.coalesce("split", placed))


def hold_out(
    stays: pl.DataFrame, split: Split, seed: int, share: float = HELD_OUT_SHARE
) -> pl.DataFrame:
    """Move a share of the training patients to another split, whatever the order of the rows."""
    patients = stays.filter(pl.col("split") == "train")["patient"].unique().to_list()
    patients.sort(key=lambda patient: digest([seed, split, patient]))
    count = max(round(len(patients) * share), len(patients) > 1)
    moved = pl.col("patient").is_in(patients[:count])
    return stays.with_columns(split=pl.when(moved).then(pl.lit(split)).otherwise("split"))


def crossing(stays: pl.DataFrame) -> pl.Series:
    """Whether each row puts its patient in another split than their first row does."""
    return stays.select(pl.col("split") != pl.col("split").first().over("patient")).to_series()
