"""The files that the benchmark's authors publish with their code: items, ranges and splits."""

from pathlib import Path

import polars as pl

from inspect_clinical.data.cells import flags
from inspect_clinical.data.sources import locate
from inspect_clinical.data.tables import read_table
from inspect_clinical.icu import terms

LIMITS = ("outlier_low", "valid_low", "valid_high", "outlier_high")
_INDICES = {variable.name.lower(): index for index, variable in enumerate(terms.VARIABLES)}


def read_items() -> pl.DataFrame:
    """`itemid`, `variable`, and the lower-cased `label` and `fluid` of every item in use."""
    columns = ("status", "itemid", "mimic_label", "count", "fluid")
    frame = _resource("itemid_to_variable_map.csv", *columns)
    ready = (pl.col("status") == "ready") & (pl.col("count").cast(pl.Float64, strict=False) > 0)
    return frame.filter(ready).select(
        pl.col("itemid").cast(pl.Int64),
        "variable",
        label=pl.col("mimic_label").str.to_lowercase(),
        fluid=pl.col("fluid").str.to_lowercase(),
    )


def read_ranges() -> pl.DataFrame:
    """Each `variable` with its `LIMITS`."""
    frame = _resource("variable_ranges.csv", *LIMITS)
    return frame.select("variable", pl.col(LIMITS).cast(pl.Float64))


def _resource(name: str, *columns: str) -> pl.DataFrame:
    path = locate(terms.RESOURCES, f"mimic3benchmark/resources/{name}")
    table = read_table(path, ("level2", *columns))
    table.require("level2", *columns)
    # The ranges spell heart rate in another case than the map does.
    names = pl.col("level2").str.to_lowercase()
    indices = names.replace_strict(_INDICES, default=None, return_dtype=pl.Int16)
    return table.frame.with_columns(variable=indices).drop_nulls("variable")


def split_of(patient: pl.Expr) -> pl.Expr:
    """The reference's split. A patient whom it does not list is in training."""
    test = locate(terms.RESOURCES, "mimic3benchmark/resources/testset.csv")
    validation = locate(terms.RESOURCES, "mimic3models/resources/valset.csv")
    splits = listed_splits(test, validation)
    return patient.replace_strict(splits, default="train", return_dtype=pl.String)


def listed_splits(test: Path, validation: Path) -> dict[str, str]:
    """The split of each patient in two lists of the reference's form: an id, and 1 if held out."""
    splits: dict[str, str] = {}
    for split, path in (("validation", validation), ("test", test)):
        table = read_table(path, ("subject", "flag"), headed=False)
        splits = dict.fromkeys(table.frame["subject"], "train") | splits
        splits |= dict.fromkeys(table.frame["subject"].filter(flags(table, "flag") == 1), split)
    return splits
