"""The models learn a planted signal, and real records reach them as they should."""

import pytest
from sklearn.metrics import brier_score_loss, mean_absolute_error, roc_auc_score
from support.icu_ward import ward, ward_rows
from support.runs import figures, run

from inspect_clinical.baselines.icu.fitting import fitted
from inspect_clinical.icu.cohort import subsample
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.terms import TASKS

pytestmark = pytest.mark.slow

# The same for every model and task, so that no case passes by being tuned.
SETTINGS = {"dim": 8, "dropout": 0, "batch_size": 16, "learning_rate": 0.02, "epochs": 20}


@pytest.fixture(scope="module")
def large_ward(tmp_path_factory):
    return ward(tmp_path_factory.mktemp("large"), *ward_rows(patients=200))


@pytest.mark.parametrize(
    ("model", "tasks"),
    [
        ("lstm", ["length_of_stay"]),
        ("lstm-ds", ["mortality"]),
        ("channel-lstm", ["decompensation"]),
        ("channel-lstm-ds", ["phenotyping"]),
        ("multitask-lstm", TASKS),
        ("multitask-channel-lstm", TASKS),
    ],
)
def test_each_model_has_much_less_error_than_a_constant(large_ward, model, tasks):
    for task in tasks:
        rows = subsample(large_ward.samples(task, "test"), 1000)
        error = mean_absolute_error if task == "length_of_stay" else brier_score_loss
        ours, fixed = (
            error(rows["label"].to_numpy().ravel(), fit.predict(task, large_ward, rows).ravel())
            for fit in (
                fitted(model, task, large_ward, SETTINGS),
                fitted("constant", task, large_ward),
            )
        )
        assert ours < 0.8 * fixed, task


def test_a_run_on_the_demo_scores_each_sample_by_its_own_prediction(real_data, tiny):
    given = tiny | {"epochs": 3, "learning_rate": 0.05}
    cohort = load_cohort("mimic_iii_demo")
    rows = cohort.samples("mortality", "test")
    risks = fitted("channel-lstm", "mortality", cohort, given).predict("mortality", cohort, rows)
    assert len(set(risks)) == len(rows)
    options = {"model_args": given}
    found = figures(run("icu_mortality", "baseline/channel-lstm", options, data="mimic_iii_demo"))
    assert found["brier"] == pytest.approx(brier_score_loss(rows["label"], risks))
    assert found["auroc"] == pytest.approx(roc_auc_score(rows["label"], risks))


def test_the_standard_lstm_on_the_challenge(real_data):
    cohort = load_cohort("challenge_2012")
    rows = cohort.samples("mortality", "test")
    model = fitted("lstm", "mortality", cohort, {"epochs": 3})
    assert roc_auc_score(rows["label"], model.predict("mortality", cohort, rows)) > 0.81
