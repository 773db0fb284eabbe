"""A baseline's figures on the cohort that it was fitted on, to set beside those on another."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inspect_clinical.baselines.icu.fitting import Fitted, Home
from inspect_clinical.icu.cohort import Cohort, subsample
from inspect_clinical.icu.terms import Task
from inspect_clinical.metrics import bootstrap
from inspect_clinical.scorers.figures import Resampled
from inspect_clinical.tasks.icu import ANSWERS, default_rows


def with_home(model: Fitted, tasks: Sequence[Task]) -> Fitted:
    """The model with its figures at home on these tasks. A loaded one has only what was saved."""
    if not (cohort := model.cohort):
        return model
    found = {task: home for task in tasks if (home := _measured(model, task, cohort))}
    return replace(model, card=replace(model.card, home=found))


def _measured(model: Fitted, task: Task, cohort: Cohort) -> Home | None:
    """As a log would give them, with the task's default arguments."""
    samples = subsample(cohort.samples(task, "test"), default_rows(task, cohort.origin.synthetic))
    if samples.is_empty():
        return None
    answer, labels = ANSWERS[task], samples["label"].to_numpy().astype(np.float64)
    indices, clusters = bootstrap.cluster_indices(samples["patient"].to_list())
    statistic = answer.of_arrays(labels, model.predict(task, cohort, samples), indices, clusters)
    drawn = bootstrap.resample(statistic, bootstrap.draw_counts(clusters, answer.replicates))
    resampled = Resampled(bootstrap.estimate(statistic, clusters), drawn, clusters)
    figures = {}
    for name in (measure.name for measure in answer.measures):
        x = resampled.figure(name, len(samples))
        figures[name] = [None if math.isnan(each) else each for each in (x.value, x.low, x.high)]
    return Home(len(samples), figures)
