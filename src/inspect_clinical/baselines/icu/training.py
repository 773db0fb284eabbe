"""`icu train`: fit a baseline, and write it or its predictions where the user asks."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from inspect_clinical.baselines.icu.fitting import check_save_folder, fitted
from inspect_clinical.baselines.icu.store import Card
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.predictions import write_predictions
from inspect_clinical.icu.subsample import samples_to_score
from inspect_clinical.icu.terms import Split, Task


def train_baseline(
    name: str,
    task: Task,
    cohort: Cohort,
    settings: Mapping[str, str],
    split: Split,
    predictions: Path | None,
    save: Path | None,
) -> Card:
    """Fit or find the model, and return what is known of it."""
    # A fit can take hours, so what could stop the rest is checked first.
    if save:
        check_save_folder(save)
    samples = samples_to_score(cohort, task, split) if predictions else pl.DataFrame()
    model = fitted(name.removeprefix("baseline/"), task, cohort, settings)
    if save:
        model.save(save)
    if predictions:
        write_predictions(predictions, task, samples, model.predict(task, cohort, samples))
    return model.card
