import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import roc_auc_score

from inspect_clinical.metrics.binary import (
    defined_labels,
    label_figure,
    multilabel,
    multilabel_undefined,
)
from inspect_clinical.metrics.bootstrap import draw_counts, estimate, resample

# A socket of an earlier test may be collected during these.
pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")

SCORES = st.sampled_from([0.0, 0.5, 1.0]) | st.floats(0, 1)


def auroc(labels, scores):
    return roc_auc_score(labels, scores) if len(set(labels)) == 2 else np.nan


@pytest.mark.slow
@given(
    arrays(int, (12, 3), elements=st.integers(0, 1)),
    arrays(float, (12, 3), elements=SCORES),
    arrays(np.intp, 12, elements=st.integers(0, 5)),
    st.integers(0, 100),
)
def test_each_replicate_equals_scikit_learn_on_the_copied_rows(labels, scores, indices, seed):
    counts = np.vstack([np.ones(6), *draw_counts(6, 2, seed)])
    figures = multilabel(labels, scores, indices, 6)(counts)
    kept = [column for column in range(3) if len(set(labels[:, column])) == 2]
    assert np.flatnonzero(defined_labels(labels)).tolist() == kept
    for replicate, copies in enumerate(counts.astype(int)[:, indices]):
        y, p = labels.repeat(copies, axis=0), scores.repeat(copies, axis=0)
        each = np.array([auroc(y[:, column], p[:, column]) for column in range(3)])
        expected = {label_figure(column): area for column, area in enumerate(each)}
        expected["micro_auroc"] = auroc(y.ravel(), p.ravel())
        if np.isnan(each).all():
            expected["macro_auroc"] = expected["weighted_auroc"] = np.nan
        elif not np.isnan(each[kept]).any():
            expected["macro_auroc"] = each[kept].mean()
            expected["weighted_auroc"] = np.average(each[kept], weights=y.sum(axis=0)[kept])
        ours = {name: figures[name][replicate] for name in expected}
        assert ours == pytest.approx(expected, abs=1e-12, nan_ok=True)
    undefined = {name for name, values in figures.items() if np.isnan(values[0])}
    assert multilabel_undefined(labels).keys() == undefined


@pytest.mark.parametrize("cases", [15, 16, 17, 32, 100])
def test_many_thresholds_equal_scikit_learn(cases):
    labels = np.arange(200) < cases
    scores = np.random.default_rng(cases).random(200)
    scores[-10:] = scores[:10]
    figures = estimate(multilabel(labels[:, None], scores[:, None], np.arange(200), 200), 200)
    assert figures == pytest.approx(dict.fromkeys(figures, auroc(labels, scores)), abs=1e-12)


def test_one_class_labels_are_left_out_of_the_means_with_a_reason():
    labels = np.array([[1, 0, 1], [0, 0, 1], [0, 0, 1]])
    scores = np.array([[0.9, 0.1, 0.0], [0.2, 0.2, 0.0], [0.3, 0.3, 0.0]])
    figures = estimate(multilabel(labels, scores, np.arange(3), 3), 3)
    assert figures["macro_auroc"] == figures["weighted_auroc"] == 1
    assert multilabel_undefined(labels) == {
        "auroc_2": "there is no positive case among the 3 scored",
        "auroc_3": "there is no negative case among the 3 scored",
    }


def test_a_label_lost_from_a_replicate_moves_with_the_others():
    # On all rows the AUROCs are 0.75 and 2/3. Without the last row the first falls by 0.25.
    labels = np.array([[0, 0], [1, 0], [0, 0], [1, 1]])
    scores = np.array([[0.1, 0.1], [0.2, 0.2], [0.3, 0.9], [0.4, 0.5]])
    figures = multilabel(labels, scores, np.arange(4), 4)(np.array([[1.0, 2, 1, 0]]))
    assert np.isnan(figures["auroc_2"][0])
    assert figures["macro_auroc"][0] == pytest.approx((0.75 + 2 / 3) / 2 - 0.25)
    assert figures["weighted_auroc"][0] == 0.5


def test_rare_labels_neither_shift_the_replicates_nor_remove_them():
    generator = np.random.default_rng(0)
    # Ten common labels that the model guesses, and ten with one case each that it always finds.
    labels = np.hstack([generator.random((30, 10)) < 0.4, np.eye(30, 10)])
    scores = generator.random((30, 20)) + 0.8 * labels * (np.arange(20) >= 10)
    measure = multilabel(labels, scores, np.arange(30), 30)
    value, figures = estimate(measure, 30)["macro_auroc"], resample(measure, draw_counts(30, 2000))
    each = np.array([figures[label_figure(column)] for column in range(20)])

    assert np.isnan(each).any(axis=0).mean() > 0.95
    assert value - np.nanmean(each, axis=0).mean() > 0.04
    assert figures["macro_auroc"].mean() == pytest.approx(value, abs=0.005)
