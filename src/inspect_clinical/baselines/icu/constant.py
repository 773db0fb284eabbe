"""`constant`: the training prevalence, or the median remaining stay."""

import numpy as np
import polars as pl

from inspect_clinical.baselines.icu.trainer import Settings, TrainedModel, TrainingSetup, Weights
from inspect_clinical.icu.cohort import Cohort, Floats
from inspect_clinical.icu.terms import Task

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


def train(setup: TrainingSetup[Settings]) -> Weights:
    """Store the best fixed answer for the training split."""
    (task,) = setup.tasks
    return Weights({"answer": best_constant(task, setup.samples(task, "train"))})


def predict(
    model: TrainedModel[Settings], task: Task, cohort: Cohort, rows: pl.DataFrame
) -> Floats:
    """The stored answer, once for each of `rows`."""
    answer = model.arrays["answer"]
    return np.broadcast_to(answer, (len(rows), *answer.shape))
