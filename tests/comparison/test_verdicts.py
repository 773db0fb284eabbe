"""A quick, seeded part of benchmarks/verdicts.py, and the cases at the test's edges."""

import math

import numpy as np
import pytest
from scipy import stats
from support import simulation
from support.sections import accuracy_arm, compared, icu_arm
from support.simulation import WORLDS, allowed

from inspect_clinical.metrics.paired import ranking_signal


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def perfect_and_constant(deaths, arms):
    labels = (np.arange(100) < deaths).astype(float)
    others = [icu_arm(str(n), labels, np.full(100, 0.1)) for n in range(arms - 1)]
    return compared("icu_mortality", [icu_arm("a", labels, labels), *others], 500)["auroc"][0]


@pytest.mark.parametrize(("deaths", "arms"), [(8, 2), (10, 6), (14, 6), (14, 24)])
def test_a_perfect_predictor_beats_a_constant(deaths, arms):
    pair = perfect_and_constant(deaths, arms)
    assert pair.p == pytest.approx(stats.binomtest(deaths, deaths).pvalue)
    assert (pair.figure.value, pair.verdict) == (0.5, "a_better")


def test_too_few_deaths_tell_nothing_and_the_note_says_why():
    pair = perfect_and_constant(4, 2)
    assert (pair.verdict, pair.figure.low) == ("cannot_tell", 0.5)
    assert "a small sample" in pair.note
    assert 125 < pair.n_needed <= 150  # Between five deaths and six.


def test_no_difference_is_called_detectable_where_no_verdict_can_be_reached(generator):
    study = simulation.mortality(generator, 7, (1.0,) * 6)
    assert all(math.isnan(x.detectable) for x in WORLDS["mortality"].compare(study)["auroc"])


def test_a_detectable_difference_allows_for_arms_that_would_differ_more_often():
    def pair(wins, losses):
        arms = [
            accuracy_arm("a", np.arange(200) >= losses),
            accuracy_arm("b", np.arange(200) < 200 - wins),
        ]
        return compared("clinicbench_medqa", arms, 1000)["accuracy"][0]

    size = pair(1, 1).detectable
    told = [wins for wins in range(30) if pair(wins, 0).winner]
    assert min(told) >= 6  # Where the sign test passes 5%.
    assert 0.8 <= stats.binom.pmf(told, 200, size).sum() < 0.97


def test_a_good_model_beats_a_constant_on_14_deaths(generator):
    assert simulation.beats_a_constant(generator, 30) >= allowed(30, low=0.9)[0]


def test_a_flag_that_no_case_happens_to_have_does_not_lose_to_a_constant():
    labels = (np.arange(100) < 10).astype(float)
    flags = icu_arm("a", labels, np.where(np.arange(100) >= 85, 0.9, 0.5))
    pair = compared("icu_mortality", [flags, icu_arm("b", labels, np.full(100, 0.5))])["auroc"][0]
    assert (pair.figure.high < 0, pair.verdict) == (True, "cannot_tell")


def test_a_perfect_ranking_of_few_cases_does_not_beat_a_nearly_perfect_one():
    """An arm that misses one death in 20 is perfect on 30 deaths a fifth of the time."""
    labels = (np.arange(200) < 30).astype(float)
    close = np.append(np.linspace(0.9, 1, 30), np.linspace(0, 1, 170))
    pair = compared("icu_mortality", [icu_arm("a", labels, labels), icu_arm("b", labels, close)])
    assert (pair["auroc"][0].figure.low > 0, pair["auroc"][0].winner) == (True, None)


def test_the_ranking_signal_is_mann_and_whitneys(generator):
    labels, scores = generator.integers(2, size=80), generator.integers(4, size=80)
    theirs = stats.mannwhitneyu(scores[labels == 1], scores[labels == 0], use_continuity=False)
    assert 2 * stats.norm.sf(ranking_signal(labels, scores)) == pytest.approx(theirs.pvalue)


@pytest.mark.parametrize("name", WORLDS)
def test_false_verdicts_and_false_no_worse_are_rare_with_10_events(generator, name):
    equal = simulation.false_verdicts(generator, WORLDS[name], 10, (1.0, 1.0), 60)
    worse = simulation.false_no_worse(generator, WORLDS[name], 10, (1.0, 2.0), 60)
    assert max(*equal.values(), *worse.values()) <= allowed(60, high=0.05)[1]


def test_p_values_agree_with_delong_and_mcnemar(generator):
    for both in simulation.classic_p_values(generator, 200, 3, replicates=4000).values():
        ours, theirs = stats.norm.isf(both.T / 2)
        assert ours == pytest.approx(theirs, rel=0.04)


def test_the_stated_sample_size_has_about_80_percent_power(generator):
    power = simulation.power_at_stated_size(generator, WORLDS["summaries"], "rougeL", 30, 300)
    low, high = allowed(300, 0.8, 0.8)
    assert low <= power <= high


def test_a_verdict_never_goes_against_its_interval(generator):
    for _ in range(10):
        study = simulation.mortality(generator, 14, (2.5, 1.5, 0.5))
        for pairs in WORLDS["mortality"].compare(study).values():
            for pair in pairs:
                excludes = pair.figure.low > 0 or pair.figure.high < 0
                assert excludes == bool(pair.winner or pair.note)
