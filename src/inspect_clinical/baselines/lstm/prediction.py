"""Predictions from stored weights."""

import numpy as np
import polars as pl
import torch

from inspect_clinical import _settings
from inspect_clinical._errors import ClinicalError
from inspect_clinical._progress import progress
from inspect_clinical.baselines.icu.trainer import Learnt
from inspect_clinical.baselines.lstm.network import Network, under
from inspect_clinical.baselines.lstm.passes import Passes
from inspect_clinical.baselines.lstm.records import Scale, records
from inspect_clinical.baselines.lstm.settings import LstmSettings, design
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import Task
from inspect_clinical.icu.window import Floats


def predictions(
    model: Learnt[LstmSettings], task: Task, cohort: Cohort, rows: pl.DataFrame
) -> Floats:
    """For each of `rows`, a probability, the hours left, or a probability for each phenotype."""
    arrays = model.weights.arrays
    weights = under(task, {key: torch.tensor(array) for key, array in arrays.items()})
    if not weights:
        raise ClinicalError(
            f"This baseline/{model.name} had no training samples for {task}. Fit it on a cohort "
            "that has some."
        )
    shape = design(model.name, model.tasks, model.settings)
    network = Network(cohort, [task], shape, model.settings)
    network.load_state_dict(weights)
    passes = Passes({task: rows}, shape.causal)
    scale = Scale(arrays["mean"], arrays["deviation"])
    result = np.empty((len(rows), len(cohort.phenotypes) if task == "phenotyping" else 1))
    with (
        records(cohort, passes.stays, scale, _settings.cache_folder()) as hours,
        progress(f"Predicting with baseline/{model.name}", passes.lengths.sum()) as advance,
        torch.no_grad(),
    ):
        for batch in passes.batches(hours, np.arange(len(passes.lengths))):
            outputs = network(batch)[task].cpu().double()
            result[batch.targets[task].rows] = network.heads[task].decoded(outputs).numpy()
            advance(batch.lengths.sum())
    return result if task == "phenotyping" else result[:, 0]
