"""Agreement statistics, against SciPy."""

import math

import numpy as np
import pytest
from scipy import stats

from inspect_clinical.metrics import bootstrap
from inspect_clinical.metrics.agreement import correlations, wilson
from inspect_clinical.review.measure import Rated, agreements
from inspect_clinical.review.scorers import ROUGE, Scorer, scores_in

JUDGE = Scorer("judged_score", "a judge")


def series(n=48):
    """Ratings, a good score and a poor one, all with ties, in clusters of uneven size."""
    generator = np.random.default_rng(1)
    ratings = -generator.poisson(1, n).astype(float)
    good, poor = (np.round(ratings + generator.normal(0, noise, n), 1) for noise in (0.4, 3))
    return ratings, good, poor, [f"p{x:02}" for x in generator.integers(0, 20, n)]


def measured(ratings, judged, overlap, clusters):
    rows = zip(clusters, ratings, judged, overlap, strict=True)
    rated = [Rated(c, {"errors": x}, {JUDGE: own, ROUGE: rouge}) for c, x, own, rouge in rows]
    return list(agreements(rated, ["errors", "a rating that none has"]))


def test_each_replicate_is_scipys_figure_on_the_drawn_clusters():
    ratings, good, _, clusters = series()
    indices, count = bootstrap.cluster_indices(clusters)
    (counts,) = bootstrap.draw_counts(count, 25)
    found = correlations(good, ratings, indices, count)(counts)
    for n, drawn in enumerate(counts):
        x, y = (np.repeat(each, drawn[indices].astype(int)) for each in (good, ratings))
        assert found["kendall"][n] == pytest.approx(stats.kendalltau(x, y).statistic)
        assert found["pearson"][n] == pytest.approx(stats.pearsonr(x, y).statistic)


def test_a_replicate_with_one_rating_throughout_is_undefined():
    x, y = np.array([0.2, 0.5, 0.9, 0.4]), np.array([0.1, 0.1, 0.1, 0.7])
    found = correlations(x, y, np.arange(4), 4)(np.array([[1.0, 1, 1, 0], [3, 1, 3, 0]]))
    assert np.isnan([found["kendall"], found["pearson"]]).all()


def test_the_paired_interval_is_that_of_scipys_bootstrap_over_clusters():
    ratings, good, poor, clusters = series()
    names = np.array(clusters)

    def gap(drawn):
        rows = np.concatenate([np.flatnonzero(names == f"p{x:02}") for x in drawn])
        ours, theirs = (stats.kendalltau(x[rows], ratings[rows]).statistic for x in (good, poor))
        return ours - theirs

    numbers = sorted({int(name[1:]) for name in clusters})
    low, high = stats.bootstrap(
        [numbers], gap, n_resamples=800, method="percentile", random_state=0
    ).confidence_interval
    found = measured(ratings, good, poor, clusters)[1].differences["kendall"]
    assert found.value == pytest.approx(gap(numbers))
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.025)


def test_repeating_a_patients_summaries_does_not_narrow_an_interval():
    once, twice = (measured(*([*each] * n for each in series()))[1] for n in (1, 2))
    a, b = once.figures["kendall"], twice.figures["kendall"]
    assert (b.low, b.high, b.n) == pytest.approx((a.low, a.high, 2 * a.n))


def test_a_judges_failures_leave_both_sides_of_its_difference():
    ratings, good, poor, clusters = series()
    rouge, judge = measured(ratings, [None] * 9 + [*good[9:]], poor, clusters)
    ours, theirs = (stats.kendalltau(x[9:], ratings[9:]).statistic for x in (good, poor))
    assert (rouge.n, rouge.left_out, judge.n, judge.left_out) == (48, 0, 39, 9)
    assert rouge.figures["kendall"].value == pytest.approx(stats.kendalltau(poor, ratings)[0])
    assert judge.rouge["kendall"].value == pytest.approx(theirs)
    assert judge.differences["kendall"].value == pytest.approx(ours - theirs)


@pytest.mark.parametrize(
    ("place", "values", "reason"),
    [
        (0, [0.0] * 48, "same rating"),
        (1, [1.0] * 48, "same score"),
        (1, [None] * 48, "under 10"),
        (3, [*"abcdefghi"] * 5 + [*"abc"], "under 10"),
    ],
)
def test_an_undefined_agreement_has_its_reason(place, values, reason):
    given = list(series())
    given[place] = values
    judge = measured(*given)[1]
    assert math.isnan(judge.figures["kendall"].value)
    assert reason in judge.note
    assert not judge.differences


def test_a_jury_that_lacks_a_member_has_no_score():
    stats = {"judge": "a judge", "judged_score": 0.5, "judged_errors": 2}
    assert [*scores_in(stats | {"judge_failed": 0}, {}).values()] == [0.5, -2]
    assert [*scores_in(stats | {"judge_failed": 0.5}, {}).values()] == [None, None]


def test_other_scripts_are_set_beside_the_rouge_that_reads_them():
    ratings, good, _, clusters = series()
    rated = [
        Rated(cluster, {"errors": x}, scores_in({"rougeL": 0.0, "rougeL_unicode": score}, {}))
        for cluster, x, score in zip(clusters, ratings, good, strict=True)
    ]
    (found,) = agreements(rated, ["errors"])
    assert found.figures["kendall"].value == pytest.approx(stats.kendalltau(good, ratings)[0])
    assert "rougeL_unicode for 48 summaries" in found.note


def test_an_interval_that_rests_on_one_error_has_a_caution():
    ratings, *rest = series()
    assert not measured(ratings, *rest)[1].note
    assert "unreliable" in measured([-1.0] + [0.0] * 47, *rest)[1].note


@pytest.mark.parametrize(("errors", "n"), [(0, 30), (7, 30), (12, 12)])
def test_wilsons_interval_is_scipys(errors, n):
    expected = stats.binomtest(errors, n).proportion_ci(method="wilson")
    assert wilson(errors / n, n) == pytest.approx(tuple(expected))
