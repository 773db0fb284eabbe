"""From a source's readings to a draft's events: their values, levels and variables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from inspect_clinical._messages import ClinicalError
from inspect_clinical.icu.build.draft import UNREADABLE, Skipped
from inspect_clinical.icu.build.spill import STAYS_IN_GROUP, Spill
from inspect_clinical.icu.terms import EPS, Level, Variable

MAX_LEVELS = 30
MAX_VARIABLES = 2000
# Such as >500, (3.5), 95% or 120/80: to be reported as unreadable, not made into a category.
_FAILED_NUMBER = r"^[^\p{L}+]*\d[^\p{L}+]*$"
_YES_NO = {"no": 0.0, "false": 0.0, "yes": 1.0, "true": 1.0}


def encode(events: pl.DataFrame, variables: Sequence[Variable], skipped: Skipped) -> pl.DataFrame:
    """Add `level` and settle `value`, which ends null for a reading that cannot be read.

    `events` has `variable`, `text`, and `value` wherever the text is a number.
    """
    levels = pl.DataFrame(
        [
            (index, position, float(level.number), level.text)
            for index, variable in enumerate(variables)
            for position, level in enumerate(variable.levels)
        ],
        {"variable": pl.Int16, "level": pl.Int16, "score": pl.Float64, "text": pl.String},
        orient="row",
    )
    # A level that is spelt as a number matches by value, so that 15.0 is the level 15.
    numeric = levels.with_columns(value=pl.col("text").cast(pl.Float64, strict=False))
    numeric = numeric.drop_nulls().unique(["variable", "value"], keep="first", maintain_order=True)
    coded = pl.col("variable").is_in(levels["variable"].unique().to_list())
    numbers, categories = events.filter(~coded), events.filter(coded)
    categories = (
        categories.join(levels, on=["variable", "text"], how="left")
        .join(numeric.drop("text"), on=["variable", "value"], how="left")
        .with_columns(
            value=pl.coalesce("score", "score_right"), level=pl.coalesce("level", "level_right")
        )
    )
    events = pl.concat(
        [numbers.with_columns(level=None), categories.select(*events.columns, "level")],
        how="vertical_relaxed",
    ).with_columns(pl.col("level").fill_null(-1))
    unread = events["variable"].filter(events["value"].is_null())
    skipped.count(UNREADABLE, names_of(unread, variables))
    return events


def names_of(indices: pl.Series, variables: Sequence[Variable]) -> pl.Series:
    """The variables' names for their indices."""
    return pl.Series([variable.name for variable in variables]).gather(indices)


def plain_number(text: pl.Expr) -> pl.Expr:
    """A finite number as a program prints it, else null."""
    number = text.str.strip_chars().cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number)


class Collector:
    """Takes readings whose variables are not known in advance, and describes those from them.

    With `any_case`, `sinus` and `Sinus` are one level, under the spelling that sorts first.
    """

    def __init__(self, scratch: Path, skipped: Skipped, any_case: bool = False) -> None:
        self._spill, self._skipped = Spill(scratch), skipped
        self._key = pl.col("text").str.to_lowercase() if any_case else pl.col("text")
        # For each name that is a category, the spelling of each `_key`.
        self._spellings: dict[str, dict[str, str]] = defaultdict(dict)
        # For each name, how many more of its readings are numbers than are not.
        self._numeric: Counter[str] = Counter()

    def add(self, readings: pl.DataFrame, path: Path) -> None:
        """Keep `number`, `hours`, `name`, `text`, and `value` where the text is a number."""
        numeric = pl.col("value").is_not_null() | pl.col("text").str.contains(_FAILED_NUMBER)
        balance = (numeric.sum().cast(pl.Int64) * 2 - pl.len()).alias("balance")
        self._numeric.update(dict(readings.group_by("name").agg(balance).iter_rows()))
        if len(self._numeric) > MAX_VARIABLES:
            raise ClinicalError(
                f"{path} names over {MAX_VARIABLES:,} variables. Check which column holds the "
                "variable, and keep only those that a model should see."
            )
        readings = readings.select("number", "hours", "name", "text", "value")
        self._spill.add(readings, pl.col("number") // STAYS_IN_GROUP)

    def describe(self, training: pl.Series, units: Mapping[str, str]) -> dict[str, Variable]:
        """Each variable by name: a number if half its readings are, else a category.

        Its normal value is the middle (or commonest) of the training stays' first readings.
        Text with too many spellings for a category is left out.
        """
        worded = [name for name, balance in self._numeric.items() if balance < 0]
        texts, firsts = self._spellings, []
        for rows in self._spill:
            is_worded = pl.col("name").is_in(worded)
            found = rows.filter(is_worded).group_by("name", key=self._key).agg(pl.min("text"))
            for name, key, text in found.group_by("name").head(MAX_LEVELS + 1).iter_rows():
                texts[name][key] = min(text, texts[name].get(key, text))
            rows = rows.filter(training.gather(rows["number"]), pl.col("hours") > -EPS)
            rows = rows.filter(is_worded | pl.col("value").is_not_null())
            rows = rows.sort("hours", "value", "text").unique(["number", "name"], keep="first")
            firsts.append(rows.select("name", "value", self._key))
        if not firsts:
            return {}
        middles = pl.col("value").median(), pl.col("text").mode().min()
        usual = pl.concat(firsts).group_by("name").agg(middles)
        normals = {name: rest for name, *rest in usual.iter_rows()}
        variables = {}
        for name in sorted(self._numeric, key=lambda name: (name.casefold(), name)):
            if len(texts[name]) <= MAX_LEVELS:
                value, text = normals.get(name, (None, None))
                spelt = sorted(texts[name].values())
                normal = (spelt.index(texts[name][text]) if text else 0) if spelt else value or 0.0
                variables[name] = Variable(name, name, units.get(name, ""), normal, _levels(spelt))
        return variables

    def events(self, variables: Mapping[str, Variable]) -> Iterator[pl.DataFrame]:
        """The readings of these variables, by whole stays."""
        indices = {name: index for index, name in enumerate(variables)}
        spelt = [(name, *pair) for name in variables for pair in self._spellings[name].items()]
        spellings = pl.DataFrame(
            spelt, dict.fromkeys(("name", "key", "level"), pl.String), orient="row"
        )
        for rows in self._spill:
            if spelt:
                rows = rows.with_columns(key=self._key).join(spellings, ["name", "key"], "left")
                rows = rows.with_columns(text=pl.coalesce("level", "text")).drop("key", "level")
            index = rows["name"].replace_strict(indices, default=None, return_dtype=pl.Int16)
            reason = f"text with over {MAX_LEVELS} spellings"
            self._skipped.count(reason, rows["name"].filter(index.is_null()))
            rows = rows.with_columns(variable=index).drop_nulls("variable")
            yield encode(rows, tuple(variables.values()), self._skipped)


def _levels(texts: Sequence[str]) -> tuple[Level, ...]:
    """A scale such as `4 Spontaneously` keeps its scores. Other answers are numbered in order."""
    starts = [(re.match(r"-?\d{1,9}(\.\d+)?\b", text), text.lower()) for text in texts]
    scores = [float(score[0]) if score else _YES_NO.get(word) for score, word in starts]
    known = [score for score in scores if score is not None]
    numbers = known if len(known) == len(texts) else map(float, range(len(texts)))
    return tuple(Level(text, number, text) for text, number in zip(texts, numbers, strict=True))
