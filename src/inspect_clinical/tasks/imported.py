"""`baseline/predictions`: answers that were made elsewhere, as a table of `id` and `reply`."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator

from inspect_clinical._files import digest
from inspect_clinical._messages import ClinicalError, listed, notice_once
from inspect_clinical.baselines.provider import SCORE_FILL, Fit
from inspect_clinical.data.items import Item
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.choice import ORDER, Choice
from inspect_clinical.scorers.hours import Hours
from inspect_clinical.scorers.labels import Labelled
from inspect_clinical.scorers.probability import IS_SCORE, SCORE, Probability, write_score
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.scorers.token_risk import MASS
from inspect_clinical.tasks.arguments import Checked, ColumnMap, Text, rejoined

if TYPE_CHECKING:
    import polars as pl

    from inspect_clinical.data.tables import Table

# What marks a table as `inspect-clinical export`'s.
_EXPORTED = ("task", "arm", "epoch", "status")
# No tool writes this share of a hospital's summaries word for word.
_COPIED = 0.9
_NEEDS = (
    "A table of predictions needs id and reply. Name yours, as in -M columns=id=uid,reply=Draft."
)


class ImportArguments(Checked):
    """The `-M` arguments of `baseline/predictions`.

    Attributes:
        column: In place of a file, a column of an ICU cohort's stays.
        score: Whether numbers only rank the cases. By default, if any is outside 0 to 1.
        reverse: Whether a lower score means a higher risk.
        missing: A number that stands for no answer, such as -1.
        arm: Which of an exported table's arms to take.
    """

    file: Text = None
    columns: ColumnMap = None
    column: Text = None
    score: bool | None = None
    reverse: bool = False
    missing: float | None = None
    arm: Text = None
    decimal: Annotated[Literal["point", "comma"] | None, BeforeValidator(rejoined)] = None

    @classmethod
    def of(cls, given: Mapping[str, Any], answer: Answer) -> Self:
        """The arguments, or an error that says what is wrong with them."""
        if unknown := [name for name in given if name not in cls.model_fields]:
            raise ClinicalError(
                f"baseline/predictions has no -M {unknown[0]}. It takes {listed(cls.model_fields)}."
            )
        own = cls.checked(given)
        if bool(own.file) == bool(own.column):
            raise ClinicalError(
                "baseline/predictions needs -M file=PATH, a table of id and reply; or else, for "
                "an ICU cohort, -M column=NAME, a column of its stays."
            )
        if own.columns.keys() - {"id", "reply"} or (own.columns and own.column):
            raise ClinicalError(
                "-M columns= names a file's id and reply, as in columns=id=uid,reply=Draft."
            )
        if (own.score or own.reverse) and not isinstance(answer, Probability):
            raise ClinicalError(
                "-M score and -M reverse apply only where the answer is one risk. Drop them."
            )
        if own.missing is not None and not isinstance(answer, Probability | Hours):
            raise ClinicalError("-M missing applies only where the answer is one number. Drop it.")
        if own.reverse and own.score is False:
            raise ClinicalError("-M reverse=true is for a score. Drop it, or drop score=false.")
        return own

    @property
    def path(self) -> Path:
        return Path(self.file or "").expanduser()


@dataclass(frozen=True)
class Imported:
    """Answers that were made elsewhere.

    Attributes:
        replies: By the task's ids. A sample that is absent has a missing answer.
        checksum: Of all that the source gave, for whatever samples, and not of its path.
        score_fill: If they are scores and not probabilities, what stands in for a missing one.
    """

    replies: Mapping[str, str]
    checksum: str
    score_fill: float | None = None

    @property
    def fit(self) -> Fit:
        is_score = self.score_fill is not None
        told = {SCORE_FILL: self.score_fill} if is_score else {}
        return Fit(self.replies.get, {"checksum": self.checksum, "score": is_score}, told)


Importer = Callable[[ImportArguments, Callable[[], Imported]], Imported]
"""A suite's own forms of predictions. For any other it calls its second argument."""


def read_replies(
    given: ImportArguments,
    items: Sequence[Item],
    answer: Answer,
    task: str,
    split: str,
    own: "Table | None",
) -> Imported:
    """The replies to the items. `own` is the user's table that those came from."""
    from inspect_clinical.data import cells

    if not given.file:
        raise ClinicalError(
            f"-M column= is for an ICU cohort. For a column of a table, give -M file=PATH "
            f"-M columns=reply={given.column}."
        )
    table = _own_column(given, own) or _read(given, own)
    table = _of_this_run(_of_one_arm(table, given.arm), task, split)
    table = _without_blanks(_unescaped(table), answer)
    table = table.rows(~cells.blank(table.frame["id"]) | (table.frame["reply"] != ""))
    ids = [item.id for item in items]
    table = table.rows(~cells.totals(table.frame["id"]) | table.frame["id"].is_in(ids))
    names = cells.ids(table, "id")
    problem = "this id is on an earlier row too. Keep one reply for each id."
    cells.refuse(table, ~names.is_first_distinct(), problem)
    rows = _matched(names, ids)
    if not rows:
        raise ClinicalError(
            f"{table.path}: no id is that of a {split} sample of {task}, so no reply can be "
            "scored. Check the task, its data, and which column is the id. `inspect-clinical "
            "export` lists the ids of any run."
        )
    if isinstance(answer, Choice):
        _check_order(table, {rows[x.id]: answer.context(x) for x in items if x.id in rows})
    replies, fill = table.frame["reply"].str.replace_all(r"\r\n?", "\n").to_list(), None
    if isinstance(answer, Probability | Hours):
        replies, fill = _as_numbers(table, replies, answer, given)
    found = {name: replies[row] for name, row in rows.items() if replies[row]}
    column = given.columns.get("reply")
    where = f"The column {column} of {table.path}" if column else str(table.path)
    report_missing(where, len(found), len(ids), len(ids) - len(rows))
    copied = sum(found.get(item.id, "").strip() == str(item.target).strip() for item in items)
    if isinstance(answer, Summary) and copied > _COPIED * len(found):
        notice_once(
            f"{where} is the reference text itself in {copied:,} of {len(found):,} samples. Check "
            "that it holds the drafts as they were before anyone corrected them."
        )
    said = sorted((name, reply) for name, reply in zip(names, replies, strict=True) if reply)
    return Imported(found, digest(said)[:12], fill)


def write_numbers(
    values: Sequence[float | None], answer: Answer, given: ImportArguments, where: str
) -> tuple[list[str], float | None]:
    """Numbers as replies, blank where there is none; and for a score, what fills a blank."""
    values = [None if x == given.missing else x for x in values]
    known = [x for x in values if x is not None]
    if code := _code_for_nothing(known):
        notice_once(f"{where} has {code}. If that means no answer, add -M missing={code}.")
    outside = isinstance(answer, Probability) and not all(0 <= x <= 1 for x in known)
    if outside and given.score is False:
        raise ClinicalError(
            f"{where} has numbers outside 0 to 1. Correct them, or drop score=false."
        )
    if not known or not (outside or given.score or given.reverse):
        return ["" if x is None else answer.write(x) for x in values], None
    if not (given.score or given.reverse):
        notice_once(
            f"{where} has numbers outside 0 to 1, so it is taken for a score that rises with the "
            "risk, and gets ranking figures only. If they are percentages, divide them by 100."
        )
    sign = -1 if given.reverse else 1
    return ["" if x is None else write_score(sign * x) for x in values], sign * median(known)


def _code_for_nothing(values: Sequence[float]) -> int | None:
    """A number such as -1 or 999 that stands apart from all the others."""
    distinct = set(values)
    for code in (-1, -9, -99, -999, 999, 9999):
        others = distinct - {code}
        if code in distinct and all(x >= 0 if code < 0 else x < code / 2 for x in others):
            return code
    return None


def report_missing(where: str, answered: int, samples: int, unlisted: int = 0) -> None:
    """Say how many samples have no answer, and stop if that is all of them."""
    if not answered:
        raise ClinicalError(f"{where} is blank for every sample. Check which column was named.")
    if answered < samples:
        absent = f" ({unlisted:,} have no row)" if unlisted else ""
        notice_once(
            f"{where} has nothing for {samples - answered:,} of {samples:,} samples{absent}. "
            "They count as missing answers."
        )


def _own_column(given: ImportArguments, own: "Table | None") -> "Table | None":
    """If the file is the task's own table, a reply belongs to the row that it stands in."""
    import polars as pl

    if not (own and isinstance(own.path, Path) and given.path.is_file()):
        return None
    if not given.path.samefile(own.path):
        return None
    if not (reply := own.column_for(name := given.columns.get("reply", "reply"))):
        raise ClinicalError(
            f"{own.path} has no column {name}. {own.describe_columns()} Name the one with the "
            "replies, as in -M columns=reply=Draft."
        )
    ids = pl.col("id") if "id" in own else pl.int_range(1, pl.len() + 1).cast(pl.String)
    return replace(own, frame=own.frame.with_columns(id=ids, reply=pl.col(reply)))


def _read(given: ImportArguments, own: "Table | None") -> "Table":
    from inspect_clinical.data.cells import ids
    from inspect_clinical.data.tables import read_table

    if len(given.file or "") > 1000 or not given.path.is_file():
        raise ClinicalError(f"-M file={(given.file or '')[:200]} is not a file. Check the path.")
    table = read_table(given.path, ("id", "reply"), given.columns)
    table.require("id", "reply", fix=_NEEDS)
    if own and "id" not in own:
        # Accession 7 would otherwise be scored against whatever stands in row 7.
        name, numbers = given.columns.get("id", "id"), {"", *map(str, range(1, len(own) + 1))}
        if own.had(name) or not {*ids(table, "id", optional=True)} <= numbers:
            raise ClinicalError(
                f"{own.path} has no column id, so its samples go by their row numbers, which "
                f"{name} in {table.path} does not give. Name its ids: -T columns=id=YOUR_COLUMN."
            )
        notice_once(
            f"{own.path} has no column id, so the ids in {table.path} count its rows from 1."
        )
    return table


def _is_export(table: "Table") -> bool:
    return all(name in table for name in _EXPORTED)


def _of_one_arm(table: "Table", arm: str | None) -> "Table":
    if not _is_export(table):
        if arm:
            raise ClinicalError(f"-M arm is for an export, and {table.path} is not one. Drop it.")
        return table
    arms = table.frame["arm"].unique(maintain_order=True).to_list()
    if arm not in arms and (arm or len(arms) > 1):
        raise ClinicalError(f"{table.path} holds {listed(arms, 'and')}. Name one with -M arm=NAME.")
    return table.rows(table.frame["arm"] == (arm or arms[0]))


def _of_this_run(table: "Table", task: str, split: str) -> "Table":
    """Without the rows of other tasks and splits, whose ids may be the same."""
    from inspect_clinical.data.cells import keywords, splits

    if "task" in table and (ours := keywords(table.frame["task"]) == task.lower()).any():
        table = table.rows(ours)
    if "split" in table and table.frame["id"].is_duplicated().any():
        table = table.rows(splits(table) == split)
    return table


def _unescaped(table: "Table") -> "Table":
    """An exported CSV has a quote before whatever a spreadsheet would take for a formula."""
    import polars as pl

    if not _is_export(table) or table.unit != "line":
        return table
    plain = pl.col("id", "reply").str.replace(r"^'(\s*[=+@-])", "$1")
    return replace(table, frame=table.frame.with_columns(plain))


def _without_blanks(table: "Table", answer: Answer) -> "Table":
    """With nothing in place of a program's mark for nothing, such as R's `NA`."""
    from inspect_clinical.data.cells import blank

    replies = table.frame["reply"]
    labels = [x.lower() for x in answer.labels] if isinstance(answer, Labelled) else []
    bare = replies.str.strip_chars().str.to_lowercase()
    nothing = bare == "" if _is_export(table) else blank(replies) & ~bare.is_in(labels)
    return replace(table, frame=table.frame.with_columns(replies.set(nothing, "")))


def _matched(names: "pl.Series", ids: Sequence[str]) -> dict[str, int]:
    """Each sample's row. A spreadsheet drops an id's leading zeros, and a person its capitals."""

    def loosely(name: str) -> str:
        return re.sub(r"^0*(\d+?)(?:\.0)?$", r"\1", " ".join(name.casefold().split()))

    is_clear = all(len({*map(loosely, each)}) == len(each) for each in (names, ids))
    key: Callable[[str], str] = loosely if is_clear else str
    rows = {key(name): row for row, name in enumerate(names)}
    return {name: rows[key(name)] for name in ids if key(name) in rows}


def _check_order(table: "Table", contexts: Mapping[int, Mapping[str, Any]]) -> None:
    """A letter means another option under another order, and would be scored as a guess."""
    for row, context in contexts.items():
        stated = table.frame[ORDER][row].strip() if ORDER in table else ""
        if stated != context.get(ORDER, ""):
            fix = "Give this arm the shuffle and seed of the run that it was exported from."
            raise ClinicalError(
                f"{table.where(row)}: this reply was to the options in another order than the "
                f"task's. {fix if stated else 'Give shuffle=true to the other arms alone.'}"
            )


def _as_numbers(
    table: "Table", replies: Sequence[str], answer: Answer, given: ImportArguments
) -> tuple[list[str], float | None]:
    """A cell that is only a number is read as a table's number. Any other is a reply's text."""
    from inspect_clinical.data.cells import Cells

    cells = table.frame["reply"].str.strip_chars()
    if _is_export(table):
        if MASS in table and "answer" in table and (table.frame[MASS] != "").any():
            # With risk=tokens the reply is only a word, and the risk is what was read.
            risks = replace(table, frame=table.frame["answer"].to_frame("reply"))
            return _as_numbers(risks, risks.frame["reply"].to_list(), answer, given)
        if not cells.filter(cells != "").str.starts_with(SCORE).all() or IS_SCORE not in table:
            return list(replies), None  # A model's replies, to be read as they were before.
        cells, given = cells.str.strip_prefix(SCORE), given.model_copy(update={"score": True})
    stated = replace(table, frame=cells.to_frame("reply"))
    numbers = Cells(given.decimal, option="-M decimal=").numbers(stated, "reply", lenient=True)
    texts = (numbers.is_null() & (cells != "")).sum()
    if texts > numbers.count() and not (given.score or given.reverse):
        return list(replies), None  # Among sentences, a stray 85 does not make a score of them all.
    written, fill = write_numbers(numbers.to_list(), answer, given, str(table.path))
    cases = zip(numbers, written, replies, strict=True)
    return [reply if number is None else text for number, text, reply in cases], fill
