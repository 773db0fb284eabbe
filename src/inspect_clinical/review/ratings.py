"""Reading a filled workbook, however it was sorted and saved. What could mean two things stops."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from inspect_clinical._messages import ClinicalError, listed, notice
from inspect_clinical.data.cells import keywords, words
from inspect_clinical.data.formats import squeezed
from inspect_clinical.data.tables import Table, read_table
from inspect_clinical.review.cases import CODE_LETTERS, VERSION

CODE, SUMMARY, SIGNIFICANT, MINOR = "Code", "Summary", "Significant errors", "Minor errors"
MOST_ERRORS = 99
EXCERPT = "[Only the start."

_CODE = re.compile(rf"R(\d+)([A-Z]{{{CODE_LETTERS}}})")
_COUNT = re.compile(r"\+?0*(\d{1,2})(?:[.,]0+)?")
_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_WORDS = {name: count for count, name in enumerate(_NAMES)}
_WORDS |= dict.fromkeys(("none", "nil", "no", "n", "false"), 0)
_YES = ("yes", "y", "true")


@dataclass(frozen=True)
class Rating:
    """One rated row."""

    code: str
    significant: int
    minor: int | None
    place: str = field(compare=False)
    summary: str = field(compare=False)  # Empty if the row does not show all of it.


@dataclass(frozen=True)
class Sheet:
    """One rater's copy."""

    path: Path
    ratings: list[Rating]
    unrated: int


def read_sheet(path: Path) -> Sheet:
    """The rated rows of a workbook or a CSV file."""
    table = read_table(path, (CODE, SUMMARY, SIGNIFICANT, MINOR))
    fix = "Give the workbook that `review` wrote, or its sheet Ratings, with its headings."
    table.require(CODE, SIGNIFICANT, fix=fix)
    _mention_namesakes(table)
    codes = [_code(table, row, text) for row, text in enumerate(words(table.frame[CODE]))]
    significant, minor = _counts(table, SIGNIFICANT), _counts(table, MINOR)
    ratings: list[Rating] = []
    firsts: dict[str, Rating] = {}
    for row, (code, count) in enumerate(zip(codes, significant, strict=True)):
        if count is None and minor[row] is not None:
            raise ClinicalError(
                f"{table.where(row)}: {SIGNIFICANT} is blank, but {MINOR} is not. Write 0 if "
                "there are none, or clear both."
            )
        if count is not None:
            shown = table.frame[SUMMARY][row] if SUMMARY in table else ""
            shown = "" if shown.startswith(EXCERPT) else shown
            rating = Rating(code, count, minor[row], f"{table.unit} {table.places[row]}", shown)
            first = firsts.setdefault(code, rating) if code else rating
            if first != rating:
                raise ClinicalError(
                    f"{table.where(row)}: {first.place} has the same code and another rating. "
                    "Keep one, or give each rater's rows as a file of their own."
                )
            if first is rating:
                ratings.append(rating)
    if not ratings:
        raise ClinicalError(
            f"{path} has no ratings: {SIGNIFICANT} is blank in every row. Fill it in, and save "
            "the file from a spreadsheet program, which stores the values of any formulas."
        )
    unrated = len({*codes} - {"", *firsts})
    if unrated and all(rating.significant or rating.minor for rating in ratings):
        notice(
            f"{path}: every rated row has an error, and {unrated} are blank. A blank is left out. "
            "If it means no error, write 0, or the figures will overstate the errors."
        )
    return Sheet(path, ratings, unrated)


def _mention_namesakes(table: Table) -> None:
    """A column such as `Significant errors (Dr B)` would otherwise be passed over in silence."""
    ours = squeezed(SIGNIFICANT)
    others = [x for x in table.frame.columns if ours in squeezed(x) and x != SIGNIFICANT]
    if others:
        notice(
            f"{table.path}: the column {listed(others, 'and')} is not read. Give each rater's "
            "ratings in a file of their own."
        )


def _code(table: Table, row: int, text: str) -> str:
    """A code as it was written; empty if the cell holds none."""
    found = _CODE.fullmatch(re.sub(r"\W", "", unicodedata.normalize("NFKC", text).upper()))
    if found and int(found[1]) > VERSION:
        raise ClinicalError(
            f"{table.where(row)}: a newer inspect_clinical wrote this code. Upgrade to read it."
        )
    return f"R{found[1]}-{found[2]}" if found else ""


def _counts(table: Table, column: str) -> list[int | None]:
    """Each row's number of errors; None where the cell is empty."""
    if column not in table:
        return [None] * len(table)
    texts = keywords(table.frame[column]).str.replace_all(r"^'| errors?$", "").to_list()
    counts: list[int | None] = []
    for row, text in enumerate(texts):
        if digits := _COUNT.fullmatch(text):
            counts.append(int(digits[1]))
        elif not text or text in _WORDS or text in _YES:
            counts.append(1 if text in _YES else _WORDS.get(text))
        else:
            raise ClinicalError(
                f"{table.where(row)}: {column} is not a number of errors. Write a whole number, "
                "0 for none, or clear the cell if the row was not rated."
            )
    # Beside a 2, a yes could be any number. Among noes, it ranks the summaries as a 1 would.
    said_yes = [row for row, text in enumerate(texts) if text in _YES]
    if said_yes and max(filter(None, counts)) > 1:
        raise ClinicalError(
            f"{table.where(said_yes[0])}: {column} says yes, where other rows give a number. "
            "Write how many errors there are."
        )
    return counts
