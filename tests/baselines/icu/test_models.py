import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.icu_ward import ward, ward_rows
from support.needs import FIXTURES

from inspect_clinical import ClinicalError, _messages
from inspect_clinical.baselines.icu.boosting import forest_of, raw_scores
from inspect_clinical.baselines.icu.fitting import fitted
from inspect_clinical.baselines.icu.linear import BIN_HOURS
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.features import features
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.terms import TASKS
from inspect_clinical.metrics.length_of_stay import stay_bins

QUICK = {"boosting": {"max_iter": 25, "learning_rate": 0.2, "min_samples_leaf": 4}}
LEARNERS = [(name, task) for name in ("logistic", "boosting") for task in TASKS]
LEARNERS.append(("linear", "length_of_stay"))


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return ward(tmp_path_factory.mktemp("ward"))


def predictions(name, task, cohort, split="test", **settings):
    model = fitted(name, task, cohort, QUICK.get(name, {}) | settings)
    return model.predict(task, cohort, cohort.samples(task, split))


def table(cohort, task, split):
    samples = cohort.samples(task, split)
    return features(cohort, samples).astype(float), samples["label"].to_numpy()


@pytest.mark.parametrize(("name", "task"), LEARNERS)
def test_each_learns_the_planted_signal(cohort, name, task):
    labels = cohort.samples(task, "test")["label"].to_numpy()
    found = predictions(name, task, cohort)
    if task == "length_of_stay":
        constant = predictions("constant", task, cohort)
        assert np.abs(found - labels).mean() < 0.8 * np.abs(constant - labels).mean()
    else:
        assert roc_auc_score(labels, found) > 0.7


@pytest.mark.parametrize("task", TASKS)
def test_the_constant_is_the_training_prevalence_or_median(cohort, task):
    labels = cohort.samples(task, "train")["label"].to_numpy()
    expected = np.median(labels) if task == "length_of_stay" else labels.mean(axis=0)
    assert np.abs(predictions("constant", task, cohort) - expected).max() < 1e-6


@pytest.mark.parametrize(
    ("settings", "model"),
    [
        ({"C": "1e-3"}, LogisticRegression(C=1e-3)),
        (
            {"C": 0.5, "penalty": "l1"},
            LogisticRegression(C=0.5, l1_ratio=1, solver="liblinear", random_state=42),
        ),
    ],
)
def test_logistic_is_the_references_pipeline(cohort, settings, model):
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), model)
    pipeline.fit(*table(cohort, "mortality", "train"))
    expected = pipeline.predict_proba(table(cohort, "mortality", "test")[0])[:, 1]
    assert predictions("logistic", "mortality", cohort, **settings) == pytest.approx(
        expected, abs=2e-3
    )


def test_the_penalty_is_the_one_with_the_least_validation_loss(cohort):
    labels = cohort.samples("mortality", "validation")["label"]
    model = fitted("logistic", "mortality", cohort)
    losses = {
        c: log_loss(labels, predictions("logistic", "mortality", cohort, "validation", C=c))
        for c in model.card.settings["C"]
    }
    assert model.card.chosen == {"C": min(losses, key=losses.get)}


def test_logistic_answers_a_stay_with_a_bins_hours(cohort):
    assert stay_bins(BIN_HOURS).tolist() == list(range(10))
    assert set(predictions("logistic", "length_of_stay", cohort)) <= set(BIN_HOURS)


def test_linear_without_a_penalty_is_least_squares(cohort):
    x, y = table(cohort, "length_of_stay", "train")
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), LinearRegression()).fit(x, y)
    found = predictions("linear", "length_of_stay", cohort, "train", alpha=0, target="hours")
    assert found == pytest.approx(np.clip(pipeline.predict(x), 0, y.max()), abs=0.01)


@pytest.mark.parametrize("kind", [HistGradientBoostingClassifier, HistGradientBoostingRegressor])
def test_stored_trees_reproduce_scikit_learn(kind):
    draw = np.random.default_rng(0)
    x, new = draw.integers(0, 9, (400, 5)) / 10, draw.integers(-5, 25, (900, 5)) / 20
    x[:, :3][draw.random((400, 3)) < 0.3] = np.nan
    new[draw.random(new.shape) < 0.3] = np.nan
    y = np.isnan(x[:, 0]) ^ (np.nan_to_num(x[:, 1]) + x[:, 4] > 0.6)
    model = kind(max_iter=20, min_samples_leaf=3).fit(x, y.astype(int))
    expected = getattr(model, "decision_function", model.predict)(new)
    assert raw_scores(forest_of(model, x, 20), new) == pytest.approx(expected, abs=1e-12)


def test_boosting_from_its_file_is_scikit_learn_with_the_chosen_trees(cohort):
    settings = {"max_features": 1.0, "max_iter": 60, "learning_rate": 0.5}
    card = fitted("boosting", "decompensation", cohort, QUICK["boosting"] | settings).card
    given = {k: v for k, v in card.settings.items() if k not in ("rows", "seed")}
    model = HistGradientBoostingClassifier(**given, early_stopping=False)
    model.fit(*table(cohort, "decompensation", "train"))
    x, y = table(cohort, "decompensation", "validation")
    stages = [stage[:, 1] for stage in model.staged_predict_proba(x)]
    best = int(np.argmin([log_loss(y, stage) for stage in stages]))
    assert card.chosen["trees"] == best + 1 < 60
    found = predictions("boosting", "decompensation", cohort, "validation", **settings)
    assert found == pytest.approx(stages[best], abs=1e-6)


def test_trees_that_cannot_be_copied_are_refused():
    x = np.arange(60.0)[:, None]
    model = HistGradientBoostingRegressor(max_iter=2).fit(x, x[:, 0])
    model.staged_predict = lambda x: [np.zeros(len(x))] * 2
    with pytest.raises(ClinicalError, match="lays out its trees in a new way"):
        forest_of(model, x, 2)


def test_no_test_label_or_later_reading_changes_a_prediction(cohort, tmp_path):
    stays, events = ward_rows()
    for stay in (stay for stay in stays if stay["split"] == "test"):
        stay["los_hours"] += 30
        stay["mortality"] = 1 - stay["mortality"]
        stay["death_hours"] = stay["los_hours"] if stay["mortality"] else ""
        stay["phenotype_sepsis"] = 1 - stay["phenotype_sepsis"]
        events.append([stay["stay"], 48.01, "Heart rate", 9999, "/min"])
    changed = ward(tmp_path, stays, events)
    assert changed.origin.fingerprint != cohort.origin.fingerprint
    for name, task in [*LEARNERS, ("constant", "mortality")]:
        rows = cohort.samples(task, "test")
        rows = rows.with_columns(hours=rows["hours"].clip(None, 48))
        before, after = (
            fitted(name, task, each, QUICK.get(name)).predict(task, each, rows)
            for each in (cohort, changed)
        )
        assert np.array_equal(before, after), (name, task)


@pytest.mark.parametrize(("name", "task"), LEARNERS)
def test_one_training_stay_with_one_class_and_no_validation_still_fits(name, task):
    cohort = Cohort(FIXTURES / "stored" / "cohort_v1")
    found = predictions(name, task, cohort)
    assert found.shape == cohort.samples(task, "test")["label"].to_numpy().shape
    assert task == "length_of_stay" or (found < 0.5).all()


def test_absurd_readings_give_finite_predictions(tmp_path):
    stays, events = ward_rows()
    events += [[stay["stay"], 2, "Heart rate", 1e30, "/min"] for stay in stays[:6]]
    cohort = ward(tmp_path, stays, events)
    for name in ("logistic", "linear", "boosting"):
        assert predictions(name, "length_of_stay", cohort).max() < 200


@pytest.mark.slow
def test_logistic_on_the_challenge(real_data):
    cohort = load_cohort("challenge_2012")
    labels = cohort.samples("mortality", "test")["label"]
    assert roc_auc_score(labels, predictions("logistic", "mortality", cohort)) > 0.83


def test_boosting_reports_progress_within_one_fit(cohort, monkeypatch, capsys):
    monkeypatch.setattr(_messages, "_SECONDS_BETWEEN_LINES", 0)
    fitted("boosting", "mortality", cohort, {"max_iter": 10})
    assert "Growing trees: 50%" in capsys.readouterr().err
