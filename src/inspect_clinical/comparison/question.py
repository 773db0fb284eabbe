"""What a comparison is asked: which arms, against what, and by which measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inspect_ai.model import ModelCost

OF_THE_TASK = (
    *("data", "columns", "access", "split", "shard", "rows", "groups"),
    *("protocol", "metrics", "resample"),
)
"""The task arguments that choose the items or their scoring. Arms cannot differ in them."""


@dataclass(frozen=True)
class Aim:
    """What a study wants to know of one task.

    Attributes:
        name: What the report calls the task.
        primary: The measure that decides. By default it is the answer type's most telling.
        margin: The largest loss against the reference, in that measure, that would not matter.
        reference: The name of the arm that the others are held against, or its model's.
        calibrate: Whether the arms are also run on the validation split, to fix a recalibration
            and thresholds there.
        alert_budgets: With `sensitivities`, what thresholds are chosen for.
        no_validation: Why the task has no such split, with the fix.
    """

    name: str | None = None
    primary: str | None = None
    margin: float | None = None
    reference: str | None = None
    calibrate: bool = False
    alert_budgets: Sequence[float] = ()
    sensitivities: Sequence[float] = ()
    no_validation: str = ""


@dataclass(frozen=True)
class Question:
    """A study's part in a report. Logs alone can be reported with none of it.

    Attributes:
        reference: For every task whose aim names none.
        aims: For each log that the study asked for, in the study's order.
        names: For each log whose arm the study names.
        prices: For each log whose model has one, in case its run recorded no cost.
        from_file: Whether a study file asks, so that only its names and its order count.
    """

    title: str | None = None
    reference: str | None = None
    aims: Mapping[Path, Aim] = field(default_factory=dict)
    names: Mapping[Path, str] = field(default_factory=dict)
    prices: Mapping[Path, ModelCost] = field(default_factory=dict)
    from_file: bool = False
