"""The benchmark's 17 variables from any database, by the rules of a clean MIMIC-III build."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from inspect_clinical.icu.build import reference
from inspect_clinical.icu.build.draft import OUTSIDE, UNREADABLE, Skipped
from inspect_clinical.icu.build.readings import plain_number
from inspect_clinical.icu.terms import CLEAN_VARIABLES, EPS, VARIABLES
from inspect_clinical.metrics import Floats, Indices


class Kind(IntEnum):
    """What a reading is of. The first 17 are the variables; the rest become one of those."""

    CAPILLARY_REFILL = 0
    DIASTOLIC_PRESSURE = 1
    INSPIRED_OXYGEN = 2
    COMA_EYES = 3
    COMA_MOTOR = 4
    COMA_TOTAL = 5
    COMA_VERBAL = 6
    GLUCOSE_MG_DL = 7
    HEART_RATE = 8
    HEIGHT_CM = 9
    MEAN_PRESSURE = 10
    OXYGEN_SATURATION = 11
    RESPIRATORY_RATE = 12
    SYSTOLIC_PRESSURE = 13
    TEMPERATURE = 14
    WEIGHT_KG = 15
    PH = 16
    GLUCOSE_MMOL_L = 17
    HEIGHT_IN = 18
    WEIGHT_LB = 19
    INTUBATED = 20  # A verbal score of 1 that is a category of its own.


Numbers = NDArray[np.uint32]
Answers = Mapping[tuple[Kind, str], tuple[Kind, float]]
"""What a kind's text, in lower case, stands for."""

SCALES = (Kind.COMA_EYES, Kind.COMA_MOTOR, Kind.COMA_VERBAL)
CATEGORIES = (Kind.CAPILLARY_REFILL, *SCALES, Kind.COMA_TOTAL)
ANSWERS: Answers = {
    **{
        (kind, level.text.lower()): (
            Kind.INTUBATED if "intubated" in level.label else kind,
            float(level.label[0]),
        )
        for kind in SCALES
        for level in VARIABLES[kind].levels
    },
    (Kind.CAPILLARY_REFILL, "normal <3 seconds"): (Kind.CAPILLARY_REFILL, 0.0),
    (Kind.CAPILLARY_REFILL, "abnormal >3 seconds"): (Kind.CAPILLARY_REFILL, 1.0),
}
"""MIMIC's wordings."""

_COUNT = len(VARIABLES)
_VARIABLE = np.array(
    [*range(_COUNT), Kind.GLUCOSE_MG_DL, Kind.HEIGHT_CM, Kind.WEIGHT_KG, Kind.COMA_VERBAL], np.int16
)
_MICROSECONDS = 3.6e9
_HIGHEST_SCORE = 15


def _level_table() -> NDArray[np.int16]:
    """Each kind's level for each whole score, or -1."""
    table = np.full((len(Kind), _HIGHEST_SCORE + 1), -1, np.int16)
    for kind in CATEGORIES:
        for index, level in enumerate(CLEAN_VARIABLES[kind].levels):
            table[Kind.INTUBATED if "intubated" in level.label else kind, int(level.number)] = index
    return table


_LEVELS = _level_table()
_IS_CATEGORY = (_LEVELS >= 0).any(axis=1)


def read_wordings(
    kind: NDArray[np.int8], value: Floats, texts: pl.Series, answers: Answers
) -> NDArray[np.bool_]:
    """Let each reading's text settle its kind and value, in place. Return which have either.

    A known wording decides a score. Any other text is read as a number where there is none.
    """
    is_worded = np.zeros(len(Kind), bool)
    is_worded[[worded for worded, _ in answers]] = True
    rows = np.flatnonzero(is_worded.take(kind) | np.isnan(value))
    coded = texts.gather(rows).fill_null("").to_arrow().dictionary_encode()
    distinct = pl.DataFrame({"text": coded.dictionary})
    wordings = distinct["text"].str.strip_chars().str.to_lowercase()
    numbers = distinct.select(plain_number(pl.col("text"))).to_series().to_numpy()
    said, charted = coded.indices.to_numpy(), kind.take(rows)
    value[rows] = np.where(np.isnan(value[rows]), numbers.take(said), value[rows])
    present = set(wordings)
    for (of, wording), meaning in answers.items():
        if wording in present:
            meant = rows[(wordings == wording).to_numpy().take(said) & (charted == of)]
            kind[meant], value[meant] = meaning
    is_reading = np.ones(len(kind), bool)
    is_reading[rows] = (wordings != "").to_numpy().take(said) | ~np.isnan(value[rows])
    return is_reading


class Raw(NamedTuple):
    """Readings as they were charted: each one's row of the stays, time, `Kind` and value."""

    number: Numbers
    hours: Floats
    kind: NDArray[np.int8]
    value: Floats


@dataclass(frozen=True)
class Charted:
    """Cleaned readings as parallel arrays, with the columns of a draft's events."""

    number: Numbers
    hours: Floats
    variable: NDArray[np.int16]
    value: Floats
    level: NDArray[np.int16]

    def __len__(self) -> int:
        return len(self.number)

    def __getitem__(self, which: Indices | NDArray[np.bool_]) -> Self:
        rows = np.flatnonzero(which) if which.dtype == bool else which
        return type(self)(*(column.take(rows) for column in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))

    def columns(self) -> list[NDArray[Any]]:
        return list(vars(self).values())


class Cleaner:
    """Cleans the readings of some stays, and counts what it leaves out."""

    def __init__(self, los: pl.Series, skipped: Skipped) -> None:
        self._los, self._skipped = los.to_numpy(), skipped
        limits = np.tile([-np.inf, -np.inf, np.inf, np.inf], (_COUNT, 1))
        ranges = reference.read_ranges().drop_nulls()
        limits[ranges["variable"]] = ranges.select(reference.LIMITS).to_numpy()
        self._limits = limits.T.copy()

    def cleaned(self, readings: Raw) -> Charted:
        """Those that a sample may hold, in the variables' units."""
        number, hours, kind, value = readings
        value, variable = _converted(kind, value.copy()), _VARIABLE.take(kind)
        # Most batches are of one kind, and need no limits for each row.
        is_alike = len(kind) and kind.min() == kind.max()
        each = slice(1 if is_alike else None)
        lowest, low, high, highest = self._limits.take(variable[each], axis=1)
        kept = (hours > -EPS) & (hours < self._los.take(number) + EPS)
        self._count(OUTSIDE, kind[~kept])
        kept = self._only(kept, np.isfinite(value), UNREADABLE, kind)
        within = (value >= lowest) & (value <= highest)
        kept = self._only(kept, within, "out of range", kind)
        np.clip(value, low, high, out=value)
        level = np.full(len(kind), -1, np.int16)
        is_category = _IS_CATEGORY.take(kind[each])
        if len(scored := np.flatnonzero(kept & is_category)):
            scores = np.clip(value[scored], 0, _HIGHEST_SCORE).astype(np.intp)
            level[scored] = np.where(scores == value[scored], _LEVELS[kind[scored], scores], -1)
            kept = self._only(kept, (level >= 0) | ~is_category, UNREADABLE, kind)
        return Charted(number, hours, variable, value, level)[kept]

    def _count(self, reason: str, kinds: NDArray[np.int8]) -> None:
        """Note readings of these kinds as left out."""
        counts = np.bincount(_VARIABLE.take(kinds), minlength=_COUNT).tolist()
        self._skipped[reason].update(dict(zip((x.name for x in VARIABLES), counts, strict=True)))

    def _only(
        self, kept: NDArray[np.bool_], sound: NDArray[np.bool_], reason: str, kind: NDArray[np.int8]
    ) -> NDArray[np.bool_]:
        self._count(reason, kind[kept & ~sound])
        return kept & sound

    def settled(self, readings: Charted) -> pl.DataFrame:
        """Whole stays' events: one value a moment, with any coma total that can be added up.

        A stay with only its height and weight has none.
        """
        readings, moments = self._largest(readings)
        variable = readings.variable
        # Sorted, a moment's eye, motor and verbal scores are neighbours unless it has a total.
        eyes = np.flatnonzero(variable[:-2] == Kind.COMA_EYES)
        eyes = eyes[(moments[eyes] == moments[eyes + 2]) & (variable[eyes + 2] == Kind.COMA_VERBAL)]
        eyes = eyes[variable[eyes + 1] == Kind.COMA_MOTOR]
        sums = sum((readings.value[eyes + step] for step in (1, 2)), readings.value[eyes])
        totals = Charted(
            readings.number[eyes],
            readings.hours[eyes],
            np.full(len(eyes), Kind.COMA_TOTAL, np.int16),
            sums,
            _LEVELS[Kind.COMA_TOTAL, sums.astype(np.intp)],
        )
        order = np.insert(np.arange(len(readings)), eyes + 2, np.arange(len(eyes)) + len(readings))
        is_charted = np.zeros(len(self._los), bool)
        is_charted[readings.number[(variable != Kind.HEIGHT_CM) & (variable != Kind.WEIGHT_KG)]] = 1
        readings += totals
        kept = order[is_charted.take(readings.number.take(order))]
        return pl.DataFrame(vars(readings[kept]))

    def _largest(self, readings: Charted) -> tuple[Charted, NDArray[np.int64]]:
        """In order of stay, time and variable, with each one's moment."""
        moments = self._moments(readings)
        keys = moments * _COUNT + readings.variable
        order = np.argsort(keys, kind="stable")  # Quick on runs that are in order.
        is_first = np.diff(keys.take(order), prepend=-1) > 0
        firsts, repeats = order[is_first], np.flatnonzero(~is_first)
        kept, places = readings[firsts], repeats - np.arange(len(repeats)) - 1
        np.maximum.at(kept.value, places, readings.value[order[repeats]])
        np.maximum.at(kept.level, places, readings.level[order[repeats]])  # They rise with scores.
        return kept, moments.take(firsts)

    def _moments(self, readings: Charted) -> NDArray[np.int64]:
        """Microseconds along these readings' stays, laid end to end: one number to sort by."""
        is_here = np.zeros(len(self._los), bool)
        is_here[readings.number] = True
        lengths = np.where(is_here, np.ceil(self._los) + 2, 0).astype(np.int64)
        starts = (np.cumsum(lengths) - lengths + 1) * int(_MICROSECONDS)
        within = np.rint(readings.hours * _MICROSECONDS).astype(np.int64)
        return np.asarray(starts.take(readings.number) + within)


def _converted(kind: NDArray[np.int8], value: Floats) -> Floats:
    """In each variable's unit. The values are changed in place."""

    def rows(of: Kind) -> Indices:
        return np.flatnonzero(kind == np.int8(of))

    oxygen, saturation = rows(Kind.INSPIRED_OXYGEN), rows(Kind.OXYGEN_SATURATION)
    value[oxygen[value[oxygen] > 1]] /= 100
    value[saturation[value[saturation] <= 1]] *= 100
    warm = rows(Kind.TEMPERATURE)
    fahrenheit = warm[value[warm] >= 79]
    value[fahrenheit] = (value[fahrenheit] - 32) * 5 / 9
    value[rows(Kind.GLUCOSE_MMOL_L)] *= 18.016
    value[rows(Kind.WEIGHT_LB)] *= 0.453592
    inches = rows(Kind.HEIGHT_IN)
    value[inches] = np.round(value[inches] * 2.54)
    return value
