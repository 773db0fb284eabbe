"""The readings that one sample may see, and those of many samples side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from inspect_clinical.icu.terms import Variable

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Readings:
    """Readings as parallel arrays.

    Attributes:
        hours: Since admission to the unit.
        variable: An index into the cohort's variables.
        value: The number, or the number of a category's level.
        level: An index into the variable's levels, or -1 for a number.
    """

    hours: Floats
    variable: NDArray[np.int16]
    value: Floats
    level: NDArray[np.int16]

    def __len__(self) -> int:
        return len(self.hours)

    def __getitem__(self, which: slice | Indices | NDArray[np.bool_]) -> "Readings":
        return Readings(
            self.hours[which], self.variable[which], self.value[which], self.level[which]
        )

    @classmethod
    def joined(cls, parts: Sequence["Readings"]) -> Self:
        """The readings of all the parts, end to end, in new arrays."""
        return cls(
            np.concatenate([part.hours for part in parts]),
            np.concatenate([part.variable for part in parts]),
            np.concatenate([part.value for part in parts]),
            np.concatenate([part.level for part in parts]),
        )


@dataclass(frozen=True)
class Window:
    """Everything that a model may know about one sample.

    Attributes:
        hours: The time of the prediction. No reading is later.
        readings: In order of time.
    """

    variables: tuple[Variable, ...]
    hours: float
    readings: Readings

    def series(self) -> list[tuple[Variable, Readings]]:
        """Each variable with its readings, which may be none."""
        return [
            (variable, self.readings[self.readings.variable == index])
            for index, variable in enumerate(self.variables)
        ]


@dataclass(frozen=True)
class Batch:
    """Some samples, with each of their stays read once, as far as its latest sample.

    Attributes:
        rows: Each sample's position in the caller's table.
        hours: Each sample's time of prediction.
        stay: Each sample's stay, counted from 0 within the batch.
        starts: Where each stay begins in `readings`, and then where the last one ends.
    """

    rows: Indices
    hours: Floats
    stay: Indices
    starts: Indices
    readings: Readings


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The indices of many slices, end to end."""
    indices = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    indices += np.arange(len(indices))
    return indices
