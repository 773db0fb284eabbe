"""Holm's families, the margin, and the stated sample sizes."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from support.sections import accuracy_arm, compared, icu_arm, make_arm

from inspect_clinical.metrics.paired import holm
from inspect_clinical.replies.status import Status

QA = "clinicbench_medqa"


def rouge_arm(label, values, **options):
    return make_arm(label, [{"rougeL": value} for value in values], **options)


def leading_by(label, errors, size=400):
    """An arm whose lead over one that always scores 0.5 is exactly so many standard errors."""
    noise = stats.zscore(np.random.default_rng(list(label.encode())).normal(size=size))
    return rouge_arm(label, 0.5 + 0.1 * (noise + errors / math.sqrt(size)))


def flat(label="now", size=400):
    return rouge_arm(label, [0.5] * size)


def rouge(arms, reference=None, margin=None):
    margins = None if margin is None else {"rougeL": margin}
    pairs = compared("mimic_repsum", arms, 4000, reference, margins)["rougeL"]
    return {(pair.a.label, pair.b.label): pair for pair in pairs}


def against(task, arm, reference, margin, name="accuracy"):
    (pair,) = compared(task, [reference, arm], 2000, reference, {name: margin})[name]
    return pair


def with_status(arm, count, **fields):
    return replace(arm, rows=[replace(x, **fields) for x in arm.rows[:count]] + arm.rows[count:])


@pytest.mark.parametrize("has_reference", [False, True])
def test_automatic_baselines_change_nothing_between_the_users_arms(has_reference):
    arms = [flat(), leading_by("a", 2.6), leading_by("b", 0.5)]
    extra = [replace(leading_by(f"auto {n}", n - 2), automatic=True) for n in range(4)]
    options = {"reference": arms[0] if has_reference else None, "margin": 0.01}
    alone, joined = rouge(arms, **options), rouge([*extra[:2], *arms, *extra[2:]], **options)
    for key, pair in alone.items():
        assert replace(joined[key], measure=pair.measure) == pair
    assert [pair.winner.label for pair in alone.values() if pair.winner] == ["a"]
    rest = [pair for key, pair in joined.items() if key not in alone]
    assert [(pair.family, pair.margin) for pair in rest] == [("baselines", None)] * 18
    assert [pair.p_holm for pair in rest] == holm([pair.p for pair in rest])


def test_arms_against_the_reference_are_a_family_even_if_it_is_a_baseline():
    reference = replace(flat(), automatic=True)
    arms = [leading_by("a", 2.55), reference, leading_by("b", 0), leading_by("c", 0)]
    found = rouge(arms, reference)
    first = [found[name, "now"] for name in "abc"]
    assert {pair.family for pair in first} == {"reference"}
    assert (first[0].p_holm, first[0].verdict) == (pytest.approx(3 * first[0].p), "a_better")
    assert (found["a", "b"].family, len(found)) == ("arms", 6)
    assert found["a", "b"].p_holm == pytest.approx(6 * found["a", "b"].p)
    everyone = rouge([replace(arm, automatic=False) for arm in arms])["a", "now"]
    assert (everyone.p_holm, everyone.winner) == (pytest.approx(6 * everyone.p), None)
    assert "the other comparisons" in everyone.note


def test_two_arms_are_told_apart_only_once_one_is_told_from_the_reference():
    arms = [leading_by("a", 5), leading_by("b", -5), flat()]
    assert rouge(arms, arms[2])["a", "b"].verdict == "a_better"
    arms[2] = rouge_arm("now", [0.0, 1.0] * 200)
    pair = rouge(arms, arms[2])["a", "b"]
    assert (pair.p < 1e-6, pair.verdict, pair.n_needed) == (True, "cannot_tell", None)
    # A reference that lacks the measure, as a score lacks Brier's, holds nothing back.
    arms[2] = make_arm("now", [{"bleu": 0.5}] * 400)
    assert rouge(arms, arms[2])["a", "b"].verdict == "a_better"


def test_the_margin_is_one_end_of_a_95_percent_interval_and_is_corrected():
    reference, error = flat(), 0.1 / 20
    arms = [leading_by("a", -1), reference]
    assert rouge(arms, reference, 3.15 * error)["a", "now"].within_margin is True
    assert rouge(arms, reference, 2.8 * error)["a", "now"].within_margin is False
    found = rouge([*arms, leading_by("b", -9)], reference, 3.15 * error)
    assert [pair.within_margin for pair in found.values()] == [False, None, False]
    assert found["a", "now"].n_for_margin > 400
    assert found["b", "now"].n_for_margin is None
    assert rouge(arms, reference)["a", "now"].within_margin is None
    assert rouge(arms, None, 0.5)["a", "now"].margin is None


def test_an_arm_can_be_worse_and_yet_within_the_margin():
    reference = flat()
    pair = rouge([leading_by("a", -4), reference], reference, 0.05)["a", "now"]
    assert (pair.verdict, pair.within_margin, pair.n_for_margin) == ("b_better", True, None)


def test_the_margin_follows_the_measures_direction():
    hours = np.linspace(50, 100, 200)
    near, far = (icu_arm(str(off), hours, hours + off) for off in (10, 20))
    assert against("icu_length_of_stay", near, far, 5, "mae").within_margin is True
    assert against("icu_length_of_stay", far, near, 5, "mae").within_margin is False
    assert against("icu_length_of_stay", far, near, 15, "mae").within_margin is True


def test_arms_that_always_agree_are_no_worse_only_by_the_rule_of_three():
    def pair(size):
        return against(QA, accuracy_arm("a", [1] * size), accuracy_arm("now", [1] * size), 0.05)

    enough = next(n for n in range(1, 999) if stats.binom.pmf(0, n, 0.05) < 0.025)
    assert (pair(30).within_margin, pair(30).n_for_margin) == (False, enough)
    assert (pair(enough - 1).within_margin, pair(enough).within_margin) == (False, True)
    assert pair(30).n_needed is None
    assert (pair(5).within_margin, pair(5).margin_withheld) == (
        None,
        "there are too few samples or events",
    )


@pytest.mark.parametrize(("size", "margin"), [(40, 0.1), (100, 0.04), (100, 0.1), (300, 0.02)])
def test_rare_losses_seldom_pass_for_no_worse(size, margin):
    """The exact rate, for an arm that only ever loses, and does so as often as the margin."""
    reference, rate = accuracy_arm("now", [1] * size), 0.0
    for losses in range(round(size * margin) + 1):
        arm = accuracy_arm("a", np.arange(size) >= losses)
        if against(QA, arm, reference, margin).within_margin:
            rate += stats.binom.pmf(losses, size, margin)
    assert 0 < rate <= 0.05


def test_what_withholds_a_win_withholds_no_worse():
    arm, reference = (accuracy_arm(name, [0] * 40 + [1] * 160) for name in ("a", "now"))
    assert against(QA, arm, reference, 0.05).within_margin is True
    wrong = accuracy_arm("now", [0] * 20 + [1] * 180)
    lucky = accuracy_arm("a", [1] * 20 + [0] * 20 + [1] * 160)
    assert against(QA, lucky, wrong, 0.1).within_margin is True
    cases = {
        "unfinished": (replace(arm, unfinished=True), reference),
        "cut the prompts": (arm, with_status(reference, 1, prompt_cut=True)),
        "every call": (arm, with_status(reference, 200, status=Status.ERRORED)),
        "the reference's blank, errored": (lucky, with_status(wrong, 20, status=Status.ERRORED)),
        "share no samples": (with_status(arm, 200, id="other"), reference),
    }
    for reason, arms in cases.items():
        pair = against(QA, *arms, 0.1)
        assert (pair.within_margin, pair.n_for_margin) == (None, None)
        assert reason in pair.margin_withheld


def test_no_worse_must_survive_the_arms_missing_answers():
    labels = np.arange(400) % 2
    scores = np.where(np.arange(400) < 40, 0.5, 0.1 + 0.8 * labels)
    reference = icu_arm("now", labels, scores)
    for missing, shown in (((), True), (range(40), None)):
        pair = against(
            "icu_mortality", icu_arm("a", labels, scores, missing), reference, 0.05, "auroc"
        )
        assert (pair.within_margin, bool(pair.margin_withheld)) == (shown, not shown)


@pytest.mark.parametrize("arms", [1, 3])
def test_the_sample_size_is_that_of_a_paired_t_test(arms):
    def textbook(effect):
        def shortfall(n):
            critical = stats.t.isf(0.025 / arms, n - 1)
            return stats.nct.sf(critical, n - 1, effect * math.sqrt(n)) - 0.8

        return optimize.brentq(shortfall, 10, 10_000)

    reference = flat()
    found = rouge([*(leading_by(x, -1) for x in "abc"[:arms]), reference], reference, 0.0125)
    assert found["a", "now"].n_needed == pytest.approx(textbook(1 / 20), rel=0.06)
    assert found["a", "now"].n_for_margin == pytest.approx(textbook(1.5 / 20), rel=0.1)


def test_no_size_is_stated_for_a_verdict_or_for_a_vanishing_difference():
    for errors in (0, 0.001, 5):
        assert rouge([leading_by("a", errors), flat()])["a", "now"].n_needed is None
