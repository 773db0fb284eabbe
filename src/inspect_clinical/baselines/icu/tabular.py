"""What the models on summary features share: their rows, and predicting in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import PositiveInt

from inspect_clinical.baselines.icu.trainer import Settings, Setup
from inspect_clinical.icu.cohort import Cohort, Floats
from inspect_clinical.icu.features import features, iter_features
from inspect_clinical.icu.subsample import subsample
from inspect_clinical.icu.terms import Task

Features = NDArray[np.float32]

# The reference's number. The synthetic cohort gets few, so that the demo is quick.
_ROWS, _SYNTHETIC_ROWS = 100_000, 2_000


class TabularSettings(Settings):
    """Settings of every such model.

    Attributes:
        rows: The most training samples to use. Validation takes at most half as many.
    """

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
