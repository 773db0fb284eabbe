import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

from inspect_clinical.metrics import bootstrap
from inspect_clinical.metrics.calibration import (
    INTERCEPT,
    SLOPE,
    Recalibration,
    calibration,
    calibration_undefined,
    log_odds,
)


def world(generator, size, shift=0.0, stretch=1.0):
    """Labels, their true risks, and risks whose log odds are distorted."""
    true = generator.normal(-2, 1.2, size)
    labels = (generator.random(size) < expit(true)).astype(float)
    return labels, expit(true), expit(shift + stretch * true)


def measured(labels, risks):
    size = len(labels)
    return bootstrap.estimate(calibration(labels, risks, np.arange(size), size), size)


def line(labels, x):
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(
        x[:, None], labels
    )
    return model.intercept_[0], model.coef_[0, 0]


def offset(labels, x):
    return optimize.brentq(lambda a: (expit(a + x) - labels).sum(), -80, 80, xtol=1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_the_fits_agree_with_scikit_learn_and_scipy(seed):
    generator = np.random.default_rng(seed)
    # From timid risks near 1 to the overconfident ones of token probabilities.
    shift, stretch = generator.uniform(-15, 8), generator.choice([-1, 0.02, 0.5, 1, 3])
    labels, _, risks = world(generator, generator.integers(120, 2000), shift, stretch)
    found, x = measured(labels, risks), logit(risks)
    assert found[SLOPE] == pytest.approx(line(labels, x)[1], rel=1e-6)
    assert found[INTERCEPT] == pytest.approx(offset(labels, x), abs=1e-7)
    fit = Recalibration.fit(labels, risks, of_scores=False)
    assert (fit.intercept, fit.slope) == pytest.approx(line(labels, x), rel=1e-6)


def test_a_severity_score_becomes_a_probability():
    labels, true, _ = world(np.random.default_rng(0), 3000)
    points = np.round(1000 + 40 * logit(true))
    fit = Recalibration.fit(labels, points, of_scores=True)
    assert (fit.intercept, fit.slope) == pytest.approx(line(labels, points), rel=1e-6)
    assert np.abs(fit(points) - true).mean() < 0.01


@pytest.mark.parametrize(("shift", "stretch"), [(2, 1), (0, 3), (1.5, 0.1), (-12, 2)])
def test_a_distorted_risk_is_repaired_and_ranks_as_before(shift, stretch):
    generator = np.random.default_rng(1)
    held, _, stated = world(generator, 20_000, shift, stretch)
    labels, true, risks = world(generator, 20_000, shift, stretch)
    repaired = Recalibration.fit(held, stated, of_scores=False)(risks)
    assert measured(labels, risks)[SLOPE] == pytest.approx(1 / stretch, rel=0.06)
    assert measured(labels, repaired) == pytest.approx({SLOPE: 1, INTERCEPT: 0}, abs=0.08)
    best = brier_score_loss(labels, true)
    assert brier_score_loss(labels, repaired) < best + 0.0003 < brier_score_loss(labels, risks)
    assert roc_auc_score(labels, repaired) == roc_auc_score(labels, risks)


def test_risks_of_0_and_1_keep_their_places():
    assert expit(log_odds(np.array([0, 0.05, 0.9, 1]))) == pytest.approx([0.005, 0.05, 0.9, 0.995])
    extreme = log_odds(np.array([0, 5e-324, 1e-12, 1 - 1e-16, 1]))
    assert np.isfinite(extreme).all()
    assert (np.diff(extreme) > 0).all()


@pytest.mark.parametrize("hours", [1, 6])
def test_the_intervals_cover_about_95_percent(hours):
    generator, patients, covered = np.random.default_rng(2), 300, []
    labels, _, risks = world(generator, 500_000, 1, 2)
    truth = {SLOPE: 0.5, INTERCEPT: offset(labels, logit(risks))}
    draws = list(bootstrap.draw_counts(patients, 500))
    for _ in range(400):
        # A patient's hours are all alike, so rows would give intervals that are far too narrow.
        labels, _, risks = (x.repeat(hours) for x in world(generator, patients, 1, 2))
        statistic = calibration(labels, risks, np.arange(patients).repeat(hours), patients)
        ends = {k: bootstrap.interval(x) for k, x in bootstrap.resample(statistic, draws).items()}
        covered.append([ends[name][0] <= truth[name] <= ends[name][1] for name in truth])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_one_step_gives_the_interval_of_fitting_each_replicate_anew():
    labels, _, risks = world(np.random.default_rng(3), 1500, 1, 2)
    counts = np.vstack(list(bootstrap.draw_counts(1500, 200)))
    found, x = calibration(labels, risks, np.arange(1500), 1500)(counts), logit(risks)
    drawn = [np.arange(1500).repeat(row.astype(int)) for row in counts]
    refitted = {
        SLOPE: np.array([line(labels[i], x[i])[1] for i in drawn]),
        INTERCEPT: np.array([offset(labels[i], x[i]) for i in drawn]),
    }
    for name, replicates in refitted.items():
        low, high = bootstrap.interval(replicates)
        assert bootstrap.interval(found[name]) == pytest.approx((low, high), abs=(high - low) / 10)


@pytest.mark.parametrize(
    ("labels", "risks", "patients", "undefined", "words"),
    [
        ([0] * 20, np.linspace(0.1, 0.9, 20), range(20), {SLOPE, INTERCEPT}, "score more"),
        ([0, 0, 0, 0, 1] * 4, np.linspace(0.1, 0.9, 20), range(20), {SLOPE, INTERCEPT}, "5 pat"),
        ([0, 1] * 10, np.linspace(0.1, 0.9, 20), [0, 1, 2, 3] * 5, {SLOPE, INTERCEPT}, "5 pat"),
        ([0, 1] * 10, [0.3] * 20, range(20), {SLOPE}, "the same"),
        ([0, 1] * 10, [0.2, 0.7] * 10, range(20), {SLOPE}, "do not overlap"),
        ([0, 1] * 10, [0.2, 0.2, 0.2, 0.7] * 5, range(20), {SLOPE}, "do not overlap"),
        ([0, 1] * 10, range(20), range(20), {SLOPE, INTERCEPT}, "not probabilities"),
    ],
)
def test_what_cannot_be_fitted_is_undefined_with_its_reason(
    labels, risks, patients, undefined, words
):
    labels, risks, patients = np.array(labels, float), np.array(risks, float), np.array(patients)
    reasons, clusters = calibration_undefined(labels, risks, patients), patients.max() + 1
    found = bootstrap.estimate(calibration(labels, risks, patients, clusters), clusters)
    assert {name for name in found if np.isnan(found[name])} == set(reasons) == undefined
    assert words in reasons[SLOPE]


@pytest.mark.parametrize("of_scores", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_sample_order_changes_no_digit_of_a_recalibration(seed, of_scores):
    generator = np.random.default_rng(seed)
    labels, _, risks = world(generator, 500, 1, 2)
    risks, order = risks.round(2), generator.permutation(500)
    shuffled = Recalibration.fit(labels[order], risks[order], of_scores)
    assert shuffled.slope > 0
    assert shuffled == Recalibration.fit(labels, risks, of_scores)
