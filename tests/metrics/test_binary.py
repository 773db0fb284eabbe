import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import norm
from sklearn import metrics

from inspect_clinical._messages import ClinicalError
from inspect_clinical.metrics.binary import binary, binary_undefined
from inspect_clinical.metrics.bootstrap import draw_counts, estimate, interval, resample

# A socket of an earlier test may be collected during these.
pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")

RANKING = ["auroc", "auprc", "average_precision", "min_se_ppv"]
SCORES = st.sampled_from([0.0, 0.25, 0.5, 1.0]) | st.floats(0, 1)
ROWS = st.lists(st.tuples(st.integers(0, 1), SCORES, st.integers(0, 5)), min_size=1, max_size=30)


def by_row(labels, scores):
    return estimate(binary(labels, scores, np.arange(len(labels)), len(labels)), len(labels))


def scikit_learn(labels, scores):
    figures = dict.fromkeys([*RANKING, "brier"], np.nan)
    if len(labels):
        figures["brier"] = metrics.brier_score_loss(labels, scores, pos_label=1)
    if len(set(labels)) == 2:
        precision, recall, _ = metrics.precision_recall_curve(labels, scores)
        figures["auroc"] = metrics.roc_auc_score(labels, scores)
        figures["auprc"] = metrics.auc(recall, precision)
        figures["average_precision"] = metrics.average_precision_score(labels, scores)
        figures["min_se_ppv"] = np.minimum(precision, recall).max()
    return figures


@pytest.mark.slow
@given(ROWS)
def test_each_replicate_equals_scikit_learn_on_the_copied_rows(rows):
    labels, scores, indices = map(np.array, zip(*rows, strict=True))
    counts = np.vstack([np.ones(6), *draw_counts(6, 3, seed=len(rows))])
    figures = binary(labels, scores, indices, 6)(counts)
    for replicate, copies in enumerate(counts.astype(int)[:, indices]):
        ours = {name: values[replicate] for name, values in figures.items()}
        expected = scikit_learn(labels.repeat(copies), scores.repeat(copies))
        assert ours == pytest.approx(expected, abs=1e-12, nan_ok=True)
    undefined = {name for name, values in figures.items() if np.isnan(values[0])}
    assert binary_undefined(labels, scores).keys() == undefined


def test_a_constant_answer_flatters_the_trapezoid_alone():
    figures = by_row([1] * 116 + [0] * 884, [0.3] * 1000)
    assert [figures[name] for name in RANKING] == pytest.approx([0.5, 0.558, 0.116, 0.116])


@pytest.mark.parametrize(("label", "absent"), [(0, "positive"), (1, "negative")])
def test_one_class_is_undefined_with_a_reason(label, absent):
    figures = by_row([label] * 2, [0.25, 0.75])
    assert np.isnan([figures[name] for name in RANKING]).all()
    assert figures["brier"] == 0.3125
    reason = f"there is no {absent} case among the 2 scored"
    assert binary_undefined([label] * 2, [0.25, 0.75]) == dict.fromkeys(RANKING, reason)


def test_a_severity_score_is_ranked_but_has_no_brier_score():
    figures = by_row([0, 1, 0], [-3, 21, 14])
    assert figures["auroc"] == 1
    assert np.isnan(figures["brier"])
    assert list(binary_undefined([0, 1, 0], [-3, 21, 14])) == ["brier"]


@pytest.mark.parametrize(
    ("labels", "scores", "message"),
    [
        ([0, 2], [0.1, 0.2], "Row 2: a label is neither 0 nor 1"),
        ([None, 1], [0.1, 0.2], "Row 1: a label is missing"),
        ([0, 1], [0.1, np.nan], "Row 2: a prediction is missing"),
        ([0, 1], [np.inf, 0.2], "Row 1: a prediction is missing, infinite"),
        ([0, 1], [[0.1], [0.2]], "do not match"),
        ([], [], "no rows"),
    ],
)
def test_bad_rows_are_named(labels, scores, message):
    with pytest.raises(ClinicalError, match=message):
        by_row(labels, scores)


@pytest.mark.slow
def test_patient_intervals_cover_the_truth_when_hours_are_correlated():
    generator = np.random.default_rng(0)
    cohorts, patients, shift = 1000, 200, 1.0
    # A score's noise is standard normal, and four fifths of its variance belong to the patient.
    truth = norm.cdf(shift / np.sqrt(2))
    covered = {"patient": [], "row": []}
    for seed in range(cohorts):
        owners = np.arange(patients).repeat(generator.integers(5, 20, patients))
        labels = (generator.random(patients) < 0.3)[owners]
        noise = np.sqrt(0.8) * generator.normal(size=patients)[owners]
        noise += np.sqrt(0.2) * generator.normal(size=len(owners))
        # Rows cost more to resample, and miss by so much that a few cohorts show it.
        units = {"patient": owners} | ({"row": np.arange(len(owners))} if seed < 60 else {})
        for unit, indices in units.items():
            clusters = indices[-1] + 1
            measure = binary(labels, expit(shift * labels + noise), indices, clusters)
            low, high = interval(resample(measure, draw_counts(clusters, 500, seed))["auroc"])
            covered[unit].append(low <= truth <= high)
    assert 0.92 <= np.mean(covered["patient"]) <= 0.98
    assert np.mean(covered["row"]) < 0.6
