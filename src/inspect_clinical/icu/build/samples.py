"""The benchmark's rules for which samples a stay gives, and with what labels."""

import polars as pl

from inspect_clinical.icu.terms import EPS, MORTALITY_HOURS, Task

_FIRST_HOUR = 5
_DECOMPENSATION_HOURS = 24
# Listfiles have six decimals. Rounding alike keeps a label on the same side of a bin's edge.
_DECIMALS = 6


def draw_samples(stays: pl.DataFrame, task: Task) -> pl.DataFrame:
    """`number`, `hours` and `label`, from stays that also have `first`, their first row's time."""
    los, hours, mortality = pl.col("los"), pl.col("hours"), pl.col("mortality")
    lived = pl.col("death").fill_null(float("inf"))
    if task == "mortality":
        stays = stays.filter(
            los.fill_null(lived) >= MORTALITY_HOURS - EPS, pl.col("first") < MORTALITY_HOURS + EPS
        )
        rows = stays.select("number", hours=pl.lit(MORTALITY_HOURS, pl.Float64), label=mortality)
    elif task == "phenotyping":
        rows = stays.select("number", hours=los.round(_DECIMALS), label="phenotypes")
    elif task == "length_of_stay":
        left = (los - hours).round(_DECIMALS).abs()  # Within EPS of discharge it may be negative.
        rows = _hourly(stays, los).select("number", "hours", label=left)
    else:
        dying = (mortality == 1) & (lived - hours < _DECOMPENSATION_HOURS)
        rows = _hourly(stays.filter(lived.is_not_nan()), pl.min_horizontal(los, lived))
        rows = rows.select("number", "hours", label=dying.cast(pl.Int8))
    return rows.drop_nulls()


def _hourly(stays: pl.DataFrame, end: pl.Expr) -> pl.DataFrame:
    start = (pl.col("first").floor() + 1).clip(_FIRST_HOUR).cast(pl.Int32)
    stop = (end + EPS).ceil().cast(pl.Int32)
    stays = stays.drop_nulls("los").filter(start < stop)
    rows = stays.select("number", "los", "mortality", "death", hours=pl.int_ranges(start, stop))
    return rows.explode("hours").cast({"hours": pl.Float64})
