import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from inspect_clinical._messages import ClinicalError
from inspect_clinical.metrics.bootstrap import draw_counts, estimate, interval, resample
from inspect_clinical.metrics.length_of_stay import (
    BIN_EDGES,
    length_of_stay,
    length_of_stay_undefined,
    stay_bins,
)

# A socket of an earlier test may be collected during these.
pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")

HOURS = st.sampled_from(BIN_EDGES) | st.floats(0, 500)
ROWS = st.lists(
    st.tuples(HOURS, HOURS | st.floats(-50, 0), st.integers(0, 5)), min_size=1, max_size=20
)


def by_row(labels, hours):
    return estimate(length_of_stay(labels, hours, np.arange(len(labels)), len(labels)), len(labels))


def scikit_learn(labels, hours):
    if not len(labels):
        return dict.fromkeys(["mae", "kappa", "mse", "mape"], np.nan)
    labels, hours = labels.astype(np.float32).astype(float), hours.clip(0)
    true, predicted = ([sum(x >= edge for edge in BIN_EDGES) for x in xs] for xs in (labels, hours))
    varied = len({*true, *predicted}) > 1
    return {
        "mae": metrics.mean_absolute_error(labels, hours),
        "kappa": metrics.cohen_kappa_score(true, predicted, weights="linear") if varied else np.nan,
        "mse": metrics.mean_squared_error(labels, hours),
        "mape": 100 * metrics.mean_absolute_percentage_error(labels + 0.1, hours + 0.1),
    }


@given(ROWS)
def test_each_replicate_equals_scikit_learn_on_the_copied_rows(rows):
    labels, hours, indices = map(np.array, zip(*rows, strict=True))
    counts = np.vstack([np.ones(6), *draw_counts(6, 3, seed=len(rows))])
    figures = length_of_stay(labels, hours, indices, 6)(counts)
    for replicate, copies in enumerate(counts.astype(int)[:, indices]):
        ours = {name: values[replicate] for name, values in figures.items()}
        expected = scikit_learn(labels.repeat(copies), hours.repeat(copies))
        assert ours == pytest.approx(expected, rel=1e-9, abs=1e-9, nan_ok=True)
    undefined = {name for name, values in figures.items() if np.isnan(values[0])}
    assert length_of_stay_undefined(labels, hours).keys() == undefined


def test_an_edge_belongs_to_the_bin_above():
    assert stay_bins([-1, 23.99, 24, 191.9, 192, 335.9, 336]).tolist() == [0, 0, 1, 7, 8, 8, 9]


def test_unused_bins_close_up():
    near, far = by_row([1, 30, 50], [30, 30, 50]), by_row([1, 30, 400], [30, 30, 400])
    assert near["kappa"] == far["kappa"] == pytest.approx(4 / 7)


def test_one_bin_leaves_kappa_undefined_with_a_reason():
    # In single precision the first label is 24.
    labels, hours = [23.9999999, 30], [25, 31]
    figures = by_row(labels, hours)
    assert np.isnan(figures["kappa"])
    assert figures["mae"] == 1
    assert "same one of the ten bins" in length_of_stay_undefined(labels, hours)["kappa"]


def test_a_prediction_whose_square_would_overflow_is_named():
    with pytest.raises(ClinicalError, match=r"Row 2: a prediction .* too large"):
        by_row([1, 2], [1, 1e200])


@pytest.mark.slow
def test_patient_intervals_cover_the_truth_when_hours_are_correlated():
    generator = np.random.default_rng(0)
    cohorts, patients = 1000, 200
    # Errors are normal with a deviation of 13 hours, most of it the patient's own.
    truth = 13 * np.sqrt(2 / np.pi)
    covered = {"patient": [], "row": []}
    for seed in range(cohorts):
        owners = np.arange(patients).repeat(generator.integers(5, 20, patients))
        labels = generator.uniform(100, 400, len(owners))
        hours = generator.normal(labels, 5) + generator.normal(0, 12, patients)[owners]
        # Rows cost more to resample, and miss by so much that a few cohorts show it.
        units = {"patient": owners} | ({"row": np.arange(len(owners))} if seed < 60 else {})
        for unit, indices in units.items():
            clusters = indices[-1] + 1
            measure = length_of_stay(labels, hours, indices, clusters)
            low, high = interval(resample(measure, draw_counts(clusters, 500, seed))["mae"])
            covered[unit].append(low <= truth <= high)
    assert 0.92 <= np.mean(covered["patient"]) <= 0.98
    assert np.mean(covered["row"]) < 0.6
