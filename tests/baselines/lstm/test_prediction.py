"""A prediction depends on its own stay up to its own hour, and on nothing else."""

import json

import numpy as np
import polars as pl
import pytest
from support.icu_ward import ward, ward_rows
from support.needs import FIXTURES

from inspect_clinical import ClinicalError
from inspect_clinical.baselines.icu.fitting import fitted
from inspect_clinical.baselines.lstm import batches
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import HOURLY_TASKS, TASKS

STORED = FIXTURES / "stored" / "lstm_v1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
# Single precision, whose last digit follows the shape of the batch.
CLOSE = {"rel": 1e-5, "abs": 2e-6}


@pytest.fixture
def model(name, cohort, tiny):
    """Two layers, so that all that can be bidirectional is, and hours, which show any change."""

    def fit(task):
        hours = task == "length_of_stay" or name.startswith("multitask")
        return fitted(
            name, task, cohort, tiny | {"depth": 2, "stay_output": "hours" if hours else "bins"}
        )

    return fit


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    """The ward, with other readings from just after hour 20."""
    stays, events = ward_rows()
    events = [[*row[:3], 250, row[4]] if row[1] > 20 and row[4] else row for row in events]
    events += [[stay["stay"], 20.001, "Heart rate", 20, "/min"] for stay in stays]
    return ward(tmp_path_factory.mktemp("changed"), stays, events)


@pytest.mark.parametrize("task", TASKS)
def test_padding_and_batch_order_change_no_prediction(model, cohort, task, monkeypatch):
    fit = model(task)
    rows = cohort.samples(task, "test").sample(12, shuffle=True, seed=0)
    together = fit.predict(task, cohort, rows)
    assert len(np.unique(together, axis=0)) > 6
    assert fit.predict(task, cohort, rows.reverse())[::-1] == pytest.approx(together, **CLOSE)
    monkeypatch.setattr(batches, "_HOURS_AT_ONCE", 1)
    assert fit.predict(task, cohort, rows) == pytest.approx(together, **CLOSE)


@pytest.mark.parametrize("task", HOURLY_TASKS)
def test_an_hourly_prediction_is_unchanged_by_later_hours(model, cohort, changed, task):
    fit = model(task)
    rows = cohort.samples(task, "test").filter(pl.col("hours").cast(int).is_in([5, 19, 20, 21, 40]))
    early = (rows["hours"] <= 20).to_numpy()
    before, after = fit.predict(task, cohort, rows), fit.predict(task, changed, rows)
    assert np.array_equal(before[early], after[early])
    assert (before[~early] != after[~early]).mean() > 0.9
    for hour in (5, 20):
        alone = fit.predict(task, changed, rows.filter(hours=hour))
        assert alone == pytest.approx(before[rows["hours"] == hour], **CLOSE)


def test_a_sample_that_ends_within_an_hour_does_not_see_the_rest_of_it(cohort, tiny):
    fit = fitted("lstm-ds", "decompensation", cohort, tiny)
    # The heart rate is charted at 6.5 hours.
    rows = pl.DataFrame({"stay": "S001-0", "hours": [6.2, 7.0, 30.0]})
    together = fit.predict("decompensation", cohort, rows)
    assert together[0] != together[1]
    assert fit.predict("decompensation", cohort, rows[0]) == pytest.approx(together[:1], **CLOSE)


@pytest.mark.parametrize("stored", EXPECTED)
def test_models_stored_by_version_1_predict_as_they_did(stored):
    cohort = Cohort(FIXTURES / "stored" / "cohort_v1")
    for task, expected in EXPECTED[stored].items():
        fit = fitted(stored, task, cohort, {"load": STORED / stored, "device": "cpu"})
        rows = cohort.samples(task).gather_every(12 if task in HOURLY_TASKS else 1)
        assert fit.predict(task, cohort, rows) == pytest.approx(np.array(expected), **CLOSE)


def test_a_model_for_other_variables_is_refused(tmp_path):
    stays, events = ward_rows(patients=8)
    other = ward(tmp_path, stays, [row for row in events if row[2] != "Rhythm"])
    with pytest.raises(ClinicalError, match="fitted on other variables: this cohort lacks Rhythm"):
        fitted("lstm", "mortality", other, {"load": STORED / "lstm"})
