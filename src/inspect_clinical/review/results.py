"""What `agreement` found, and the file that keeps it. Neither holds patient text or a path."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspect_clinical._files import write_file
from inspect_clinical._messages import ClinicalError
from inspect_clinical.comparison.validation import COLUMNS, STATISTICS, VERSION, read_agreement
from inspect_clinical.report.frames import csv_text
from inspect_clinical.review.measure import Agreement
from inspect_clinical.review.scorers import JUDGED
from inspect_clinical.scorers.figures import Figure

SIGNIFICANT = "significant errors"


@dataclass(frozen=True)
class Share:
    """The share of an arm's rated summaries that have a significant error."""

    arm: str
    figure: Figure
    unrated: int
    unanswered: int
    note: str = ""


@dataclass(frozen=True)
class Raters:
    """Two raters' agreement on the summaries that both rated. They are numbered from 1."""

    numbers: tuple[int, int]
    figure: Figure
    note: str = ""


@dataclass(frozen=True)
class Subset:
    """The results on one part of a set of ratings.

    Attributes:
        ratings: Whose ratings, as part of a sentence.
        name: `random`, `worst`, `slice` or `all`.
        decides: The kind of rating that a report quotes for a judge; None if it quotes another
            subset's.
    """

    ratings: str
    name: str
    agreements: Sequence[Agreement]
    decides: str | None = None
    shares: Sequence[Share] = ()
    raters: Sequence[Raters] = ()


def check_destination(path: Path) -> None:
    """Refuse, before any long work, to replace what is not an earlier result: it may be ratings."""
    if path.suffix.lower() != ".csv":
        raise ClinicalError(f"--out {path} must be a file whose name ends in .csv.")
    if path.exists():
        try:
            read_agreement(path)
        except ClinicalError:
            problem = "exists, and is not an earlier result of `agreement`"
            raise ClinicalError(f"{path} {problem}. Choose another name with --out.") from None


def write_results(subsets: Sequence[Subset], path: Path) -> None:
    """Write the file that `read_validations` reads."""
    rows = (
        {"agreement_format": VERSION, "ratings": x.ratings, "subset": x.name, "validates_judge": 0}
        | row
        for x in subsets
        for row in _rows(x)
    )
    write_file(path, csv_text(COLUMNS, ([row.get(name) for name in COLUMNS] for row in rows)))


def _rows(subset: Subset) -> Iterator[dict[str, object]]:
    for each in subset.agreements:
        for statistic in STATISTICS:
            quoted = (each.rating, each.scorer.name, statistic) == (
                subset.decides,
                JUDGED,
                "kendall",
            )
            yield {
                "rating": each.rating,
                "scorer": each.scorer.name,
                "scorer_model": each.scorer.model,
                "left_out": each.left_out,
                "validates_judge": int(quoted),
                **_own(statistic, each.figures[statistic], each.note),
                **_beside("rouge", each.rouge.get(statistic)),
                **_beside("difference", each.differences.get(statistic)),
            }
    for share in subset.shares:
        labels = {"rating": SIGNIFICANT, "arm": share.arm}
        figure = _own("share_with_error", share.figure, share.note)
        yield labels | figure | {"left_out": share.unrated + share.unanswered}
    for pair in subset.raters:
        labels = {"rating": SIGNIFICANT, "scorer": "raters {} and {}".format(*pair.numbers)}
        yield labels | _own("kendall", pair.figure, pair.note)


def _own(statistic: str, figure: Figure, note: str) -> dict[str, object]:
    numbers = {"value": figure.value, "ci_low": figure.low, "ci_high": figure.high, "n": figure.n}
    return {"statistic": statistic, **numbers, "note": note}


def _beside(name: str, figure: Figure | None) -> dict[str, object]:
    figure = figure or Figure(math.nan)
    return {name: figure.value, f"{name}_ci_low": figure.low, f"{name}_ci_high": figure.high}
