"""What baselines provide and share. To add one, write a `Trainer` and name it in `catalog`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.icu.cohort import Cohort, subsample
from inspect_clinical.icu.features import features, iter_features
from inspect_clinical.icu.terms import Task
from inspect_clinical.metrics import Floats


class Settings(BaseModel):
    """What `-M key=value` may set. Subclass it, with limits as `Field(gt=0)` and the like.

    Settings are part of the cache's key. Give `Field(exclude=True)` to one that does not define
    the model, such as a device: it is then neither keyed nor stored.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


S = TypeVar("S", bound=Settings)
Arrays = Mapping[str, NDArray[Any]]
Weights = tuple[Arrays, dict[str, Any]]
"""What a fit learnt, to be stored as safetensors, and JSON that tells users what it chose."""


@dataclass(frozen=True)
class Setup(Generic[S]):
    """A baseline with its settings, and the cohort to learn from or to predict on."""

    name: str
    # Those that it is fitted for: one, or for a multitask model all that a cohort has.
    tasks: tuple[Task, ...]
    cohort: Cohort
    settings: S


class Trainer(Protocol[S]):
    """A module with these names. One module may serve several baselines, told apart by name."""

    # Raised when a change alters what is learnt, so that cached fits are made again. `predict` must
    # go on reading the arrays of earlier versions.
    VERSION: int

    def defaults(self, name: str, tasks: tuple[Task, ...]) -> S:
        """The settings for a user who gives none."""

    def train(self, setup: Setup[S], scratch: Path) -> Weights:
        """Learn from the training split, choosing on validation alone, which may be empty.

        `scratch` is a folder that outlives an interruption, for checkpoints. It may not exist yet,
        is this fit's alone, and is removed once the model is stored.
        """

    def predict(self, setup: Setup[S], arrays: Arrays, task: Task, rows: pl.DataFrame) -> Floats:
        """For each of `rows`, a probability, the hours left, or a probability for each phenotype.

        `rows` has only the columns `stay` and `hours`. There may be 500,000, in any order.
        """


def overridden(defaults: S, given: Mapping[str, Any], name: str) -> S:
    """Settings with the user's values, which may be text or whatever YAML made of it."""
    values = dict(defaults)
    for key, value in given.items():
        if isinstance(values.get(key), tuple) and not isinstance(value, list | tuple):
            value = str(value).split(",")
        values[key] = value
    try:
        return type(defaults).model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        problem = f", -M {key}: {fault['msg']}. Correct it."
        if fault["type"] == "extra_forbidden":
            known = listed([*dict(defaults), "fitted_on", "load"], "and")
            problem = f" has no setting {key}. -M takes {known} on this task."
        raise ClinicalError(f"baseline/{name}{problem}") from None


Features = NDArray[np.float32]

# The reference's number. The synthetic cohort gets few, so that the demo is quick.
_ROWS, _SYNTHETIC_ROWS = 100_000, 2_000


class TabularSettings(Settings):
    """Settings of every such model."""

    # The most training samples to use. Validation takes at most half as many.
    rows: PositiveInt | None = None


@dataclass(frozen=True)
class Examples:
    """Features, and labels with one column for each output."""

    x: Features
    y: Floats


def examples(setup: Setup[Any], split: Literal["train", "validation"]) -> Examples:
    """A seeded part of a split, small enough to hold."""
    (task,), cohort = setup.tasks, setup.cohort
    rows = setup.settings.rows or (_SYNTHETIC_ROWS if cohort.origin.synthetic else _ROWS)
    samples = subsample(cohort.samples(task, split), rows if split == "train" else rows // 2)
    labels = samples["label"].to_numpy().reshape(len(samples), cohort.outputs(task))
    return Examples(_finite(features(cohort, samples)), labels.astype(np.float64))


def predict_in_parts(
    task: Task, cohort: Cohort, rows: pl.DataFrame, predict: Callable[[Features], Floats]
) -> Floats:
    """Apply a model, which gives one column for each output, to a few rows at a time."""
    result = np.empty((len(rows), cohort.outputs(task)))
    for places, x in iter_features(cohort, rows):
        result[places] = predict(_finite(x))
    return result if task == "phenotyping" else result[:, 0]


def lone_class_logit(labels: Floats) -> float | None:
    """The log odds to give a label with one class in training, which cannot be fitted."""
    if labels.min() < labels.max():
        return None
    return float(np.log((labels.sum() + 0.5) / (len(labels) - labels.sum() + 0.5)))


def _finite(x: Features) -> Features:
    # A reading beyond single precision overflows its features, which then count as missing.
    x[np.isinf(x)] = np.nan
    return x
