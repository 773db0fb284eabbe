"""Readings in memory: one sample's window, and a batch of samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from inspect_clinical.icu.terms import Variable
from inspect_clinical.metrics import Floats, Indices


@dataclass(frozen=True)
class Readings:
    """Readings as parallel arrays."""

    hours: Floats  # Since admission to the unit.
    variable: NDArray[np.int16]  # An index into the cohort's variables.
    value: Floats  # The number, or the number of a category's level.
    level: NDArray[np.int16]  # An index into the variable's levels, or -1 for a number.

    def __len__(self) -> int:
        return len(self.hours)

    def __getitem__(self, which: slice | Indices | NDArray[np.bool_]) -> "Readings":
        return Readings(*(column[which] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence["Readings"]) -> Self:
        """The readings of all the parts, end to end, in new arrays."""
        return cls(*map(np.concatenate, zip(*(vars(x).values() for x in parts), strict=True)))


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
        which = self.readings.variable
        return [(x, self.readings[which == index]) for index, x in enumerate(self.variables)]


@dataclass(frozen=True)
class Batch:
    """Some samples, with each of their stays read once, as far as its latest sample."""

    rows: Indices  # Each sample's position in the caller's table.
    hours: Floats  # Each sample's time of prediction.
    stay: Indices  # Each sample's stay, counted from 0 within the batch.
    starts: Indices  # Where each stay begins in `readings`, and then where the last one ends.
    readings: Readings


def ranges(starts: Indices, lengths: Indices) -> Indices:
    """The indices of many slices, end to end."""
    indices = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    indices += np.arange(len(indices))
    return indices
