"""The file that `agreement` writes, and what a report takes from it about each judge."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspect_clinical._messages import ClinicalError, notice
from inspect_clinical.data.cells import Cells, flags, refuse
from inspect_clinical.data.tables import Table, read_table
from inspect_clinical.scorers.figures import Figure

VERSION = 1
# Programs read these by place, so new ones go at the end.
COLUMNS = (
    *("agreement_format", "ratings", "subset", "rating", "scorer", "scorer_model", "arm"),
    *("statistic", "value", "ci_low", "ci_high", "n", "left_out"),
    *("rouge", "rouge_ci_low", "rouge_ci_high"),
    *("difference", "difference_ci_low", "difference_ci_high", "validates_judge", "note"),
)
STATISTICS = {"kendall": "Kendall's tau", "pearson": "Pearson's r"}

_NUMBERS = ("value", "ci_low", "ci_high", "rouge", "rouge_ci_low", "rouge_ci_high", "n", "left_out")


@dataclass(frozen=True)
class Validation:
    """A judge's agreement with people's ratings, beside ROUGE-L's on the same summaries."""

    judge: str  # Its label, as its scores store it.
    ratings: str  # Whose ratings, as part of a sentence.
    statistic: str
    figure: Figure
    rouge: Figure
    left_out: int = 0  # The rated summaries that the judge failed on, or never saw.


def read_validations(paths: Sequence[Path]) -> list[Validation]:
    """One result for each judge and set of ratings: of several, that on the most summaries.

    An undefined agreement validates nothing, so it is left out, with a notice.
    """
    found: list[Validation] = []
    for path in paths:
        if not (own := _validations(read_agreement(path))):
            notice(f"{path} validates no judge: it has none, or the agreement is undefined.")
        found += own
    by_size = sorted(found, key=lambda each: each.figure.n or 0)
    return list({(each.judge, each.ratings): each for each in by_size}.values())


def read_agreement(path: Path) -> Table:
    """The rows of an agreement file, of this version or an earlier one."""
    table = read_table(path, COLUMNS)
    fix = "Give the CSV file that `inspect-clinical agreement` wrote."
    if COLUMNS[0] not in table:
        raise ClinicalError(f"{path} is not a result of `agreement`. {fix}")
    newer = Cells().numbers(table, COLUMNS[0]) > VERSION
    refuse(table, newer, "a newer inspect_clinical wrote this. Upgrade to read it.")
    table.require(*COLUMNS, fix=fix)
    return table


def _validations(table: Table) -> list[Validation]:
    cells = Cells()
    cells.learn(table, _NUMBERS)
    numbers = (cells.numbers(table, name).fill_null(math.nan) for name in _NUMBERS)
    chosen = flags(table, "validates_judge") == 1
    frame = table.frame.with_columns(numbers)
    chosen &= frame["value"].is_not_nan()
    whole = (
        frame["statistic"].is_in(list(STATISTICS)) & (frame["n"] + frame["left_out"]).is_finite()
    )
    refuse(table, chosen & ~whole, "this row was changed. Run `inspect-clinical agreement` again.")
    return [
        Validation(
            row["scorer_model"],
            row["ratings"],
            STATISTICS[row["statistic"]],
            Figure(row["value"], row["ci_low"], row["ci_high"], int(row["n"])),
            Figure(row["rouge"], row["rouge_ci_low"], row["rouge_ci_high"], int(row["n"])),
            int(row["left_out"]),
        )
        for row in frame.filter(chosen).iter_rows(named=True)
    ]
