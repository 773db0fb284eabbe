"""`constant`: the training prevalence, or the median remaining stay."""

import numpy as np
import polars as pl

from inspect_clinical.baselines.icu.trainer import Job, Learnt, Settings, Weights
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import Task
from inspect_clinical.icu.window import Floats

VERSION = 1


def best_constant(task: Task, samples: pl.DataFrame) -> Floats:
    """The fixed answer with the least Brier score or absolute error on these samples."""
    labels = samples["label"].to_numpy()
    if task == "length_of_stay":
        return np.asarray(np.median(labels), np.float64)
    return np.asarray(labels.mean(axis=0, dtype=np.float64))


def defaults(name: str, tasks: tuple[Task, ...]) -> Settings:
    """There are none."""
    return Settings()


def train(job: Job[Settings]) -> Weights:
    """Find the answer."""
    (task,) = job.tasks
    return Weights({"answer": best_constant(task, job.samples(task, "train"))})


def predict(model: Learnt[Settings], task: Task, cohort: Cohort, rows: pl.DataFrame) -> Floats:
    """Repeat it."""
    answer = model.weights.arrays["answer"]
    return np.broadcast_to(answer, (len(rows), *answer.shape))
