"""Age and sex as two more variables, which prompts and baselines then read like any other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from inspect_clinical.data.formats import squeezed
from inspect_clinical.icu.terms import Level, Variable
from inspect_clinical.icu.windows import Readings

_SEXES = ("F", "M")
_LEVELS = (Level("F", 0, "female"), Level("M", 1, "male"), Level("unknown", 0.5, "unknown"))
# By the column of the stays that holds each.
DEMOGRAPHICS = {
    "age": Variable("Age on admission", "Age", "years", 65, static=True),
    "sex": Variable("Sex on admission", "Sex", normal=2, levels=_LEVELS, static=True),
}
_SPELLINGS = {"age": {"age", "ageyears"}, "sex": {"sex", "gender"}}


def recorded(stays: pl.DataFrame) -> list[str]:
    """Which of age and sex some stay has."""
    return [name for name in DEMOGRAPHICS if stays[name].is_not_null().any()]


def unused(stays: pl.DataFrame, variables: Sequence[Variable]) -> list[str]:
    """Those of them that are not among the variables already, as Challenge 2012's are."""
    names = {squeezed(name) for variable in variables for name in (variable.name, variable.label)}
    return [name for name in recorded(stays) if not names & _SPELLINGS[name]]


def on_admission(values: Sequence[Any], first: int) -> Readings:
    """A stay's age or sex, or both, as readings at hour 0 of the variables from `first` on."""
    known = [(index, value) for index, value in enumerate(values, first) if value is not None]
    levels = [_SEXES.index(value) if isinstance(value, str) else -1 for _, value in known]
    # In whole years, as a chart gives it.
    numbers = [_SEXES.index(x) if isinstance(x, str) else int(x) for _, x in known]
    return Readings(
        np.zeros(len(known)),
        np.array([index for index, _ in known], np.int16),
        np.array(numbers, np.float64),
        np.array(levels, np.int16),
    )
