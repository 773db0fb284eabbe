"""Stays, discretized and standardised once, kept in a temporary file and read a batch at a time."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from inspect_clinical._files import write_errors
from inspect_clinical._progress import progress
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.discretize import iter_discretized, standardization
from inspect_clinical.icu.window import Floats, Indices

# In deviations. Gates saturate far below this, and it keeps an absurd reading finite.
_LIMIT = 1e4
# `standardization` gives 1e-7 to a column that never varies.
_LEAST_DEVIATION = 2e-7
_BYTES_IN_MEMORY = 8 << 20


@dataclass(frozen=True)
class Scale:
    """What is subtracted from each column, and what it is then divided by."""

    mean: Floats
    deviation: Floats


def scale_of(cohort: Cohort, stays: pl.DataFrame) -> Scale:
    """From all hours of these stays. A number that never varies in them will always be 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        mean, deviation = standardization(cohort, stays)
    return Scale(mean, np.where(deviation < _LEAST_DEVIATION, np.inf, deviation))


@dataclass(frozen=True)
class Records:
    """The hours of some stays. `firsts` says at which hour of the file each stay begins."""

    file: IO[bytes]
    firsts: Indices
    width: int

    def padded(self, stays: Indices, lengths: Indices) -> NDArray[np.float32]:
        """The first `lengths` hours of these stays, as (hours, stays, columns), zero after."""
        x = np.zeros((lengths.max(), len(stays), self.width), np.float32)
        size = self.width * x.itemsize
        for place, (first, hours) in enumerate(zip(self.firsts[stays], lengths, strict=True)):
            # Read and not mapped, since mapped pages would count towards a job's memory.
            self.file.seek(first * size)
            content = self.file.read(hours * size)
            x[:hours, place] = np.frombuffer(content, np.float32).reshape(hours, self.width)
        return x


@contextmanager
def records(cohort: Cohort, stays: pl.DataFrame, scale: Scale, folder: Path) -> Iterator[Records]:
    """The record of each `stay` up to its `hours`. The file goes even if the process is killed.

    It lies in `folder` because the system's temporary folder is often held in memory.
    """
    firsts, written = np.zeros(len(stays), np.intp), 0
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(folder)) as file:
        with write_errors(folder), progress("Discretizing stays", len(stays)) as advance:
            folder.mkdir(parents=True, exist_ok=True)
            for row, grid in iter_discretized(cohort, stays, np.float64):
                scaled = ((grid - scale.mean) / scale.deviation).clip(-_LIMIT, _LIMIT)
                file.write(scaled.astype(np.float32).tobytes())
                firsts[row] = written
                written += len(grid)
                advance(1)
            file.flush()
        yield Records(file, firsts, len(scale.mean))
