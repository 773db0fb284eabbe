"""`constant`: the training prevalence, or the median remaining stay."""

from pathlib import Path

import numpy as np
import polars as pl

from inspect_clinical.baselines.icu.trainer import Arrays, Settings, Setup, Weights
from inspect_clinical.icu.terms import Task
from inspect_clinical.metrics import Floats

VERSION = 1


def best_constant(task: Task, samples: pl.DataFrame) -> Floats:
    """The fixed answer with the least Brier score or absolute error on these samples."""
    labels = samples["label"].to_numpy()
    if task == "length_of_stay":
        return np.asarray(np.median(labels), np.float64)
    return np.asarray(labels.mean(axis=0, dtype=np.float64))


def defaults(name: str, tasks: tuple[Task, ...]) -> Settings:
    """Empty settings, since a constant has nothing to tune."""
    return Settings()


def train(setup: Setup[Settings], scratch: Path) -> Weights:
    """Store the best fixed answer for the training split."""
    (task,) = setup.tasks
    return {"answer": best_constant(task, setup.cohort.samples(task, "train"))}, {}


def predict(setup: Setup[Settings], arrays: Arrays, task: Task, rows: pl.DataFrame) -> Floats:
    """The stored answer, once for each of `rows`."""
    return np.broadcast_to(arrays["answer"], (len(rows), *arrays["answer"].shape))
