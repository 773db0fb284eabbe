"""Ids and keywords from a table's text, without the differences that saving a file makes."""

import polars as pl

from inspect_clinical.data.cells import blank, refuse
from inspect_clinical.data.tables import Table

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev", "tuning"), "validation"),
    **dict.fromkeys(("test", "testing", "held_out"), "test"),
}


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
