"""The six LSTMs of Harutyunyan et al. (2019), as one `Trainer`. Importing it loads no PyTorch."""

from importlib import import_module

import polars as pl

from inspect_clinical._errors import ClinicalError
from inspect_clinical.baselines.icu.trainer import Job, Learnt, Weights
from inspect_clinical.baselines.lstm.settings import LstmSettings, paper_settings
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import Task
from inspect_clinical.icu.window import Floats

VERSION = 1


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


def train(job: Job[LstmSettings]) -> Weights:
    """Fit, or go on from the job's checkpoint."""
    from inspect_clinical.baselines.lstm.training import fit

    return fit(job)


def predict(model: Learnt[LstmSettings], task: Task, cohort: Cohort, rows: pl.DataFrame) -> Floats:
    """Predict with the weights of the epoch that was chosen for this task."""
    from inspect_clinical.baselines.lstm.prediction import predictions

    return predictions(model, task, cohort, rows)
