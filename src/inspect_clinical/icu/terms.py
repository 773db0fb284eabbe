"""The words and constants that every cohort shares. This module loads no heavy library."""

from dataclasses import dataclass
from typing import Literal, get_args

Task = Literal["mortality", "decompensation", "length_of_stay", "phenotyping"]
Split = Literal["train", "validation", "test"]
TASKS: tuple[Task, ...] = get_args(Task)
SPLITS: tuple[Split, ...] = get_args(Split)
HOURLY_TASKS: tuple[Task, ...] = ("decompensation", "length_of_stay")

EPS = 1e-6
"""The reference's tolerance, in hours, wherever two times are compared."""

MORTALITY_HOURS = 48


@dataclass(frozen=True)
class Level:
    """One answer of a categorical variable.

    Attributes:
        text: The source's spelling. Two spellings of one score are two levels.
        number: What stands for it in the features.
        label: Its plain form for a reader, the same for every spelling.
    """

    text: str
    number: float
    label: str


@dataclass(frozen=True)
class Variable:
    """Something that is charted.

    Attributes:
        name: As in the source and in exported files.
        label: Its name for a reader.
        unit: Empty if it has none or none is known.
        normal: What is assumed before the first reading: a value, or the index of a level.
        levels: Empty for a number.
        static: Whether it is recorded once, on admission.
    """

    name: str
    label: str
    unit: str = ""
    normal: float = 0.0
    levels: tuple[Level, ...] = ()
    static: bool = False
