import numpy as np
import pytest
from scipy import stats

from inspect_clinical.metrics.binary import binary, multilabel
from inspect_clinical.metrics.bootstrap import (
    cluster_indices,
    cluster_sums,
    draw_counts,
    interval,
    ratio,
    resample,
)
from inspect_clinical.metrics.calibration import calibration
from inspect_clinical.metrics.length_of_stay import length_of_stay

# A socket of an earlier test may be collected during these.
pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")

# Short replicates are drawn in blocks; long ones in stretches, the last of them short or whole.
SIZES = [1, 7, 60_000, 2**17, 2**17 + 1, 200_000]


def counts(clusters, replicates, seed=0):
    return np.vstack(list(draw_counts(clusters, replicates, seed)))


@pytest.mark.parametrize("clusters", SIZES)
def test_each_replicate_draws_as_many_clusters_as_there_are(clusters):
    assert counts(clusters, 9).shape == (9, clusters)
    assert (counts(clusters, 9).sum(axis=1) == clusters).all()


@pytest.mark.parametrize("clusters", SIZES[1:])
def test_the_seed_alone_decides_the_draws(clusters):
    assert np.array_equal(counts(clusters, 3, seed=1), counts(clusters, 3, seed=1))
    assert not np.array_equal(counts(clusters, 3, seed=1), counts(clusters, 3, seed=2))


@pytest.mark.parametrize("clusters", [1_000, 200_000])
def test_counts_are_multinomial(clusters):
    replicates, part = 300, clusters // 3
    totals, shares, frequencies = np.zeros(clusters), [], np.zeros(6)
    for block in draw_counts(clusters, replicates):
        totals += block.sum(axis=0)
        shares.extend(block[:, :part].sum(axis=1))
        frequencies += np.bincount(np.minimum(block, 5).astype(int).ravel(), minlength=6)
    law = stats.binom(clusters, 1 / clusters)
    expected = np.append(law.pmf(range(5)), law.sf(4)) * frequencies.sum()
    assert stats.chisquare(frequencies, expected).pvalue > 0.001
    assert stats.chisquare(totals).pvalue > 0.001
    # Giving each stretch a fixed share of the draws would make this spread too small.
    assert np.std(shares) == pytest.approx(stats.binom(clusters, 1 / 3).std(), rel=0.15)


@pytest.mark.parametrize("shape", [(40,), (40, 3), (40, 2, 3), (0, 3)])
def test_cluster_sums_keep_trailing_axes_and_empty_clusters(shape):
    generator = np.random.default_rng(0)
    values, indices = generator.random(shape), generator.integers(0, 4, shape[0])
    expected = [values[indices == cluster].sum(axis=0) for cluster in range(5)]
    np.testing.assert_allclose(cluster_sums(values, indices, 5), expected)


@pytest.mark.parametrize("unit", ["patient", "row"])
@pytest.mark.parametrize("family", [binary, calibration, length_of_stay, multilabel])
def test_sample_order_changes_no_digit(family, unit):
    generator = np.random.default_rng(0)
    shape = (300, 4) if family is multilabel else 300
    labels, predictions = generator.random(shape), generator.random(shape).round(2)
    if family is length_of_stay:
        labels, predictions = 400 * labels, 400 * predictions
    else:
        labels = labels.round()
    names = (np.arange(300) // (10 if unit == "patient" else 1)).astype(str)

    def replicates(order):
        indices, clusters = cluster_indices(names[order])
        measure = family(labels[order], predictions[order], indices, clusters)
        return resample(measure, draw_counts(clusters, 50))

    np.testing.assert_equal(replicates(np.arange(300)), replicates(generator.permutation(300)))


def test_an_interval_leaves_out_undefined_replicates():
    assert interval(np.append(np.arange(101.0), np.nan)) == (2.5, 97.5)
    assert np.isnan(interval(np.full(3, np.nan))).all()


def test_an_empty_denominator_gives_nan():
    np.testing.assert_equal(ratio(np.array([1.0, 1.0]), np.array([2.0, 0.0])), [0.5, np.nan])
