"""The ICU baselines by name. This module loads no heavy library."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from inspect_clinical.icu.terms import TASKS, Task

if TYPE_CHECKING:
    from inspect_clinical.baselines.icu.trainer import Trainer


@dataclass(frozen=True)
class Baseline:
    """One kind of model.

    Attributes:
        module: Its `Trainer`, a module under `inspect_clinical.baselines`, imported on first use.
        multitask: Whether one fit serves every task that the cohort has labels for.
        quick: The tasks on which it is quick enough to add to any comparison.
    """

    module: str
    tasks: tuple[Task, ...] = TASKS
    multitask: bool = False
    quick: tuple[Task, ...] = ()

    def trainer(self) -> "Trainer[Any]":
        """Import its module, which loads NumPy and polars but no PyTorch."""
        return cast("Trainer[Any]", import_module(f"inspect_clinical.baselines.{self.module}"))


BASELINES = {
    "constant": Baseline("icu.constant", quick=TASKS),
    "logistic": Baseline("icu.linear", quick=TASKS),
    "linear": Baseline("icu.linear", ("length_of_stay",), quick=("length_of_stay",)),
    # Phenotyping takes a fit for each of 25 labels.
    "boosting": Baseline("icu.boosting", quick=("mortality", "decompensation", "length_of_stay")),
    "lstm": Baseline("lstm"),
    "lstm-ds": Baseline("lstm"),
    "channel-lstm": Baseline("lstm"),
    "channel-lstm-ds": Baseline("lstm"),
    "multitask-lstm": Baseline("lstm", multitask=True),
    "multitask-channel-lstm": Baseline("lstm", multitask=True),
}


def names_for(task: Task, quick: bool = False) -> list[str]:
    """The baselines that can be fitted for a task, or only the quick ones."""
    return [name for name, x in BASELINES.items() if task in (x.quick if quick else x.tasks)]
