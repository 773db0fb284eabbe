"""Columns of a user's table as the groups that figures are broken down by."""

from collections.abc import Sequence

import polars as pl

from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.cells import blank, refuse, words
from inspect_clinical.data.tables import Table

UNKNOWN = "unknown"
MOST_GROUPS = 50
# A report prints a group's name, so it must not be a patient's text or number.
_LONGEST_NAME = 80
_PERSONAL = ("id", "stay", "patient", "patient_id", "subject_id", "mrn")


def group_columns(table: Table, names: Sequence[str]) -> pl.DataFrame:
    """Each row's group in these columns, under the names that the table gives them."""
    columns = {}
    for name in names:
        if not (column := table.column_for(name)):
            raise ClinicalError(
                f"{table.path} has no column {name}, which groups names. "
                f"{table.describe_columns()} Correct the name."
            )
        if column in _PERSONAL:
            raise ClinicalError(
                f"groups={name}: that column identifies a case or a patient, and a report prints "
                "the names of groups. Choose one such as a site or a scanner."
            )
        columns[table.saved_name(column)] = _groups(table, column, name)
    return pl.DataFrame(columns)


def _groups(table: Table, column: str, name: str) -> pl.Series:
    text = words(table.frame[column]).str.replace(r"^(\d+)\.0$", "$1")
    problem = f"{name} is over {_LONGEST_NAME} characters, too long to name a group. Shorten it."
    refuse(table, text.str.len_chars() > _LONGEST_NAME, problem)
    # `north` and `North` are one group, under the spelling that sorts first.
    group = pl.col("group")
    cells = text.set(blank(text), UNKNOWN).to_frame("group")
    found = cells.select(group.min().over(group.str.to_lowercase())).to_series()
    if (count := found.n_unique()) > MOST_GROUPS:
        raise ClinicalError(
            f"{table.path}: {name} has {count:,} different values, and groups takes a column with "
            f"up to {MOST_GROUPS}. Add a column that puts them in bands, and name that."
        )
    return found
