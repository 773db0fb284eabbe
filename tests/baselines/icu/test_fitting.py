import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from support.icu_ward import ward, ward_rows
from support.needs import FIXTURES

from inspect_clinical import ClinicalError
from inspect_clinical.baselines.icu import constant
from inspect_clinical.baselines.icu.catalog import BASELINES, Baseline
from inspect_clinical.baselines.icu.fitting import fitted
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import HOURLY_TASKS

STORED = FIXTURES / "stored" / "baselines_v1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return ward(tmp_path_factory.mktemp("ward"))


@pytest.fixture
def spy(monkeypatch, tmp_path):
    """A multitask trainer that notes what it is given."""
    jobs, scratches, seen = [], [], []

    def train(job, scratch):
        jobs.append(job)
        scratches.append(scratch)
        scratch.mkdir()
        return {"w": np.arange(6.0).reshape(2, 3).T}, {}

    def predict(setup, arrays, task, rows):
        seen.append(rows.columns)
        return arrays["w"][0]

    trainer = SimpleNamespace(VERSION=1, defaults=constant.defaults, train=train, predict=predict)
    monkeypatch.setenv("INSPECT_CLINICAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "inspect_clinical.baselines.spy", trainer)
    monkeypatch.setitem(BASELINES, "spy", Baseline("spy", multitask=True))
    return SimpleNamespace(jobs=jobs, scratches=scratches, seen=seen, trainer=trainer)


def test_a_multitask_model_is_fitted_once_for_all_tasks_and_callers(cohort, spy):
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda task: fitted("spy", task, cohort), cohort.tasks))
    assert [job.tasks for job in spy.jobs] == [cohort.tasks]
    assert not spy.scratches[0].exists()
    assert models[0].predict("mortality", cohort, cohort.samples("mortality")).tolist() == [0, 3]
    assert spy.seen == [["stay", "hours"]]


def test_another_cohort_or_version_is_fitted_afresh(cohort, spy, tmp_path):
    fitted("spy", "mortality", cohort)
    fitted("spy", "mortality", ward(tmp_path / "other", *ward_rows(seed=1)))
    spy.trainer.VERSION = 2
    assert BASELINES["spy"].trainer().VERSION == 2
    fitted("spy", "mortality", cohort)
    assert len(spy.jobs) == 3


def test_settings_mean_the_same_however_they_are_written(cohort, capsys):
    first = fitted("logistic", "mortality", cohort, {"C": "1e-3,0.5"})
    assert "Fitting baseline/logistic" in capsys.readouterr().err
    assert fitted("logistic", "mortality", cohort, {"C": ["0.001", 0.5]}).card == first.card
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("linear", {}, "linear cannot be fitted for mortality. Use constant, logistic"),
        ("logistic", {"c": 1}, "no setting c. -M takes rows, C, penalty, fitted_on and load"),
        ("logistic", {"C": "-1"}, "-M C: Input should be greater than 0"),
        ("boosting", {"max_depth": "deep"}, "-M max_depth: Input should be a valid integer"),
        ("boosting", {"load": "nowhere"}, "nowhere is not a saved baseline"),
        ("boosting", {"load": STORED / "logistic-mortality"}, "holds baseline/logistic"),
        ("logistic", {"load": STORED / "logistic-mortality", "C": 7}, "cannot change a model"),
    ],
)
def test_bad_settings_are_named(cohort, name, given, message):
    with pytest.raises(ClinicalError, match=message):
        fitted(name, "mortality", cohort, given)


@pytest.mark.parametrize("stored", EXPECTED)
def test_models_stored_by_version_1_predict_as_they_did(stored):
    name, task = stored.split("-")
    cohort = Cohort(FIXTURES / "stored" / "cohort_v1")
    model = fitted(name, task, cohort, {"load": STORED / stored})
    found = model.predict(
        task, cohort, cohort.samples(task).gather_every(12 if task in HOURLY_TASKS else 1)
    )
    assert found == pytest.approx(np.array(EXPECTED[stored]), abs=2e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Heart rate", "Pulse", "this cohort lacks Heart rate"),
        ("/min", "/s", "Heart rate has another unit"),
        ("sinus", "paced", "Rhythm has other categories"),
    ],
)
def test_a_model_for_other_variables_is_refused(tmp_path, old, new, message):
    stays, events = ward_rows(patients=8)
    other = ward(tmp_path, stays, [[new if x == old else x for x in row] for row in events])
    with pytest.raises(ClinicalError, match=f"fitted on other variables: {message}"):
        fitted("logistic", "mortality", other, {"load": STORED / "logistic-mortality"})


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("weights.safetensors", lambda b: b[:-9] + b"x" + b[-8:], "cut short or changed"),
        ("model.json", lambda b: b[:50], "cut short or changed"),
        ("model.json", lambda b: b.replace(b'"version": 1', b'"version": 2'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(cohort, tmp_path, file, change, message):
    folder = shutil.copytree(STORED / "logistic-mortality", tmp_path / "model")
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    with pytest.raises(ClinicalError, match=message):
        fitted("logistic", "mortality", cohort, {"load": folder})


def test_saving_replaces_a_model_and_nothing_else(cohort, tmp_path):
    for name in ("constant", "logistic"):
        model = fitted(name, "mortality", cohort)
        model.save(tmp_path / "model")
    assert fitted("logistic", "mortality", cohort, {"load": tmp_path / "model"}).card == model.card
    (tmp_path / "model" / "notes.txt").write_text("mine")
    with pytest.raises(ClinicalError, match="holds other things"):
        model.save(tmp_path / "model")
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"
