"""The reference's own item map, ranges, split and phenotypes, through the source registry."""

from pathlib import Path

import polars as pl
import yaml

from inspect_clinical._errors import ClinicalError
from inspect_clinical.data.cells import flags
from inspect_clinical.data.locate import locate
from inspect_clinical.data.tables import open_text, read_table
from inspect_clinical.icu.reference import PHENOTYPES, RESOURCES, VARIABLES

_INDICES = {variable.name.lower(): index for index, variable in enumerate(VARIABLES)}


def items() -> pl.DataFrame:
    """`itemid`, `variable`, and the lower-cased `label` and `fluid` of every item in use."""
    frame = _table("itemid_to_variable_map.csv", "level2 status itemid mimic_label count fluid")
    ready = (pl.col("status") == "ready") & (pl.col("count").cast(pl.Float64, strict=False) > 0)
    return frame.filter(ready, pl.col("variable").is_not_null()).select(
        pl.col("itemid").cast(pl.Int64),
        "variable",
        label=pl.col("mimic_label").str.to_lowercase(),
        fluid=pl.col("fluid").str.to_lowercase(),
    )


def valid_ranges() -> pl.DataFrame:
    """`variable`, with `outlier_low`, `valid_low`, `valid_high` and `outlier_high`."""
    limits = "outlier_low valid_low valid_high outlier_high"
    frame = _table("variable_ranges.csv", f"level2 {limits}").drop_nulls("variable")
    return frame.select("variable", pl.col(limits.split()).cast(pl.Float64))


def split_of(patient: pl.Expr) -> pl.Expr:
    """The reference's split. A patient whom it does not list is in training."""
    test = _flagged(locate(RESOURCES, "mimic3benchmark/resources/testset.csv"))
    validation = _flagged(locate(RESOURCES, "mimic3models/resources/valset.csv"))
    return (
        pl.when(patient.is_in(test))
        .then(pl.lit("test"))
        .when(patient.is_in(validation))
        .then(pl.lit("validation"))
        .otherwise(pl.lit("train"))
    )


def phenotype_codes() -> list[list[str]]:
    """The ICD-9 codes of each of `PHENOTYPES`."""
    path = locate(RESOURCES, "mimic3benchmark/resources/hcup_ccs_2015_definitions.yaml")
    try:
        with open_text(path) as handle:
            groups = yaml.load(handle, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return [[str(code) for code in groups[name]["codes"]] for name in PHENOTYPES]
    except (yaml.YAMLError, KeyError, TypeError):
        raise ClinicalError(
            f"{path} does not define the 25 phenotypes. "
            f"Replace it, with `inspect-clinical fetch {RESOURCES}`."
        ) from None


def _table(name: str, columns: str) -> pl.DataFrame:
    table = read_table(locate(RESOURCES, f"mimic3benchmark/resources/{name}"), columns.split())
    table.require(*columns.split())
    # The ranges spell heart rate in another case than the map does.
    names = pl.col("level2").str.to_lowercase()
    return table.frame.with_columns(
        variable=names.replace_strict(_INDICES, default=None, return_dtype=pl.Int16)
    )


def _flagged(path: Path) -> list[str]:
    table = read_table(path, ("subject", "flag"), headed=False)
    return table.frame["subject"].filter(flags(table, "flag") == 1).to_list()
