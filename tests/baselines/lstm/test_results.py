"""The models learn, on the synthetic cohort and on real records."""

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, mean_absolute_error, roc_auc_score
from support.runs import figures, run

from inspect_clinical.baselines.icu.fitting import fitted
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.subsample import subsample
from inspect_clinical.icu.terms import TASKS

HEADLINES = dict(zip(TASKS, ("auroc", "auroc", "mae", "macro_auroc"), strict=True))


def small(name, task):
    """Narrow layers and long steps, which learn the synthetic cohort in seconds."""
    if "channel" not in name:
        epochs = 10 if task in ("length_of_stay", "phenotyping") or "multitask" in name else 3
        return {
            "dim": 32,
            "dropout": 0.2,
            "batch_size": 8,
            "learning_rate": 0.005,
            "epochs": epochs,
        }
    narrow = {"dim": 2, "size": 12, "dropout": 0, "batch_size": 32, "learning_rate": 0.02}
    if "multitask" in name:
        return narrow | {"size": 16, "batch_size": 16, "learning_rate": 0.01, "epochs": 22}
    return narrow | {"epochs": {"length_of_stay": 12, "phenotyping": 6}.get(task, 3)}


@pytest.mark.parametrize("task", TASKS)
def test_every_model_beats_constant_on_every_task(name, task):
    cohort = load_cohort("sample")
    rows = subsample(cohort.samples(task, "test"), 600)
    labels = rows["label"].to_numpy()
    ours = fitted(name, task, cohort, small(name, task)).predict(task, cohort, rows)
    fixed = fitted("constant", task, cohort).predict(task, cohort, rows)
    if task == "length_of_stay":
        assert mean_absolute_error(labels, ours) < 0.9 * mean_absolute_error(labels, fixed)
    else:
        assert roc_auc_score(labels, ours) > (0.6 if task == "phenotyping" else 0.8)
        errors = [brier_score_loss(labels.ravel(), each.ravel()) for each in (ours, fixed)]
        assert errors[0] < errors[1]


@pytest.mark.parametrize("task", TASKS)
def test_every_model_trains_and_scores_on_the_demo_through_inspect(name, task, real_data):
    given = {"dim": 2, "epochs": 1, "batch_size": 16}
    if name == "channel-lstm" and task in ("decompensation", "length_of_stay"):
        given["epoch_batches"] = 1
    options = {"model_args": given}
    found = figures(run(f"icu_{task}", f"baseline/{name}", options, data="mimic_iii_demo", rows=8))
    assert found["answered"] == 1
    assert np.isfinite(found["brier" if task == "decompensation" else HEADLINES[task]])


def test_the_standard_lstm_on_the_challenge(real_data):
    cohort = load_cohort("challenge_2012")
    rows = cohort.samples("mortality", "test")
    model = fitted("lstm", "mortality", cohort, {"epochs": 3})
    assert roc_auc_score(rows["label"], model.predict("mortality", cohort, rows)) > 0.81
