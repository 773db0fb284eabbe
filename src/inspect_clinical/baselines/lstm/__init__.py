"""The six LSTMs of Harutyunyan et al. (2019), as one `Trainer`. Importing it loads no PyTorch."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import polars as pl
from pydantic import Field, PositiveFloat, PositiveInt

from inspect_clinical._messages import ClinicalError
from inspect_clinical.baselines.icu.trainer import Arrays, Settings, Setup, Weights
from inspect_clinical.icu.terms import HOURLY_TASKS, TASKS, Task
from inspect_clinical.metrics import Floats

VERSION = 1


class LstmSettings(Settings):
    """What `-M` may set.

    Attributes:
        dim: The units of a layer, or of one channel's layer. Two directions share them.
        size: A channel-wise model's joint layers have `size * dim` units.
        alpha: The share of the mortality or phenotyping loss that is spread over every hour.
        weights: Of each task's loss in a multitask model, in the order of `TASKS`.
        stay_output: Whether the remaining stay is one of ten bins, or a number of hours.
        patience: Training stops after this many epochs without a lower validation loss.
        epoch_batches: The most batches in an epoch of a model that reads each prefix anew.
    """

    dim: int = Field(ge=2)
    depth: PositiveInt = 1
    size: float = Field(1, ge=1)
    dropout: float = Field(ge=0, lt=1)
    alpha: float = Field(0, ge=0, le=1)
    weights: tuple[PositiveFloat, ...] = Field((1, 1, 1, 1), min_length=4, max_length=4)
    stay_output: Literal["bins", "hours"] = "bins"
    batch_size: PositiveInt
    learning_rate: float = Field(0.001, gt=0, le=1)
    epochs: PositiveInt = 100
    patience: PositiveInt = 10
    epoch_batches: PositiveInt = 2000
    seed: int = Field(0, ge=0)
    device: str = Field("auto", exclude=True)


@dataclass(frozen=True)
class Architecture:
    """The structure that a model's name stands for."""

    channels: bool
    bidirectional: bool  # Whether the layers below the last also read backwards.
    # Whether the state at an hour depends on no later hour, so that one pass over a stay serves all
    # its samples. Otherwise each sample is a pass, cut off at its own hour.
    causal: bool


# `dim`, `size`, `dropout` and `batch_size`, for each task in the order of `TASKS`.
_SINGLE_TASK = {
    "lstm": ((16, 1, 0.3, 8), (128, 1, 0, 8), (64, 1, 0.3, 8), (256, 1, 0.3, 8)),
    "lstm-ds": ((32, 1, 0.3, 8), (128, 1, 0.3, 8), (128, 1, 0.3, 8), (256, 1, 0.3, 8)),
    "channel-lstm": ((8, 4, 0.3, 8), (16, 4, 0, 64), (16, 8, 0, 64), (16, 8, 0.3, 64)),
    "channel-lstm-ds": ((16, 4, 0.3, 8), (16, 8, 0, 32), (16, 8, 0, 32), (16, 8, 0, 8)),
}
# The paper has other settings for each task. One fit serves all four here, so it takes one set.
_MULTITASK = {"multitask-lstm": (512, 1, 0.3, 16), "multitask-channel-lstm": (16, 8, 0.3, 64)}
_TASK_WEIGHTS = (0.2, 1.0, 1.5, 1.0)


def paper_settings(name: str, tasks: tuple[Task, ...]) -> LstmSettings:
    """The settings of the authors' chosen model."""
    row = _MULTITASK.get(name) or _SINGLE_TASK[name][TASKS.index(tasks[0])]
    values: dict[str, Any] = dict(zip(("dim", "size", "dropout", "batch_size"), row, strict=True))
    if (name, tasks) == ("lstm", ("mortality",)):
        values["depth"] = 2
    if (name in _MULTITASK or name.endswith("-ds")) and not {*tasks} <= {*HOURLY_TASKS}:
        values["alpha"] = 0.5
    if name in _MULTITASK:
        values["weights"] = _TASK_WEIGHTS
    return LstmSettings(**values)


def architecture(name: str, tasks: tuple[Task, ...], settings: LstmSettings) -> Architecture:
    """The structure of a model with these settings."""
    channels = "channel" in name
    forward_only = name in _MULTITASK or (name.endswith("-ds") and tasks[0] in HOURLY_TASKS)
    causal = forward_only or not (channels or settings.depth > 1)
    return Architecture(channels, not forward_only, causal)


def check_settings(name: str, tasks: tuple[Task, ...], settings: LstmSettings) -> None:
    """Refuse a setting that this model would ignore, or that would make it another model."""
    shape, usual = architecture(name, tasks, settings), paper_settings(name, tasks)
    by_prefix = tasks[0] in HOURLY_TASKS and not shape.causal
    limits = {
        "size": (shape.channels, "channel-wise models"),
        "alpha": (usual.alpha, "-ds and multitask models, on mortality and phenotyping"),
        "weights": (name in _MULTITASK, "multitask models"),
        "stay_output": ("length_of_stay" in tasks, "length of stay"),
        "epoch_batches": (by_prefix, "bidirectional models on the hourly tasks"),
    }
    for key, (applies, where) in limits.items():
        if not applies and getattr(settings, key) != getattr(usual, key):
            raise ClinicalError(f"baseline/{name}: -M {key} is only for {where}. Leave it out.")


def defaults(name: str, tasks: tuple[Task, ...]) -> LstmSettings:
    """The paper's settings. Every use of a model starts here, so this checks for PyTorch."""
    try:
        import_module("torch")
    except ImportError:
        raise ClinicalError(
            f'baseline/{name} needs PyTorch, from the neural extra. Run `pip install ".[neural]"` '
            "in a clone, or use baseline/boosting."
        ) from None
    return paper_settings(name, tasks)


def train(setup: Setup[LstmSettings], scratch: Path) -> Weights:
    """Fit, or go on from the checkpoint in `scratch`."""
    from inspect_clinical.baselines.lstm.training import fit

    return fit(setup, scratch)


def predict(setup: Setup[LstmSettings], arrays: Arrays, task: Task, rows: pl.DataFrame) -> Floats:
    """Predict with the weights of the epoch that was chosen for this task."""
    from inspect_clinical.baselines.lstm.training import predictions

    return predictions(setup, arrays, task, rows)
