"""Thresholds and recalibrations on arms that are made from arrays."""

from dataclasses import astuple, replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from support.sections import icu_arm, section

from inspect_clinical.comparison.breakdowns import breakdowns
from inspect_clinical.comparison.policy import HeldOut, choose_policy
from inspect_clinical.comparison.risk_groups import risk_groups
from inspect_clinical.comparison.ward import on_ward
from inspect_clinical.metrics.alerts import Target
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.figures import Resampler

BUDGET = Target("budget", 0.2)
SENSITIVITY = "sensitivity(budget=0.2)"


def draw(generator, size):
    """Labels, and two arms' risks, of which the second are noisier."""
    odds = generator.normal(-1.5, 1.3, size)
    labels = (generator.random(size) < expit(odds)).astype(float)
    return labels, expit(2 * odds), expit(odds + generator.normal(size=size))


def arms_of(labels, *risks, **options):
    log = SimpleNamespace(metadata={})
    return [replace(icu_arm(str(n), labels, x, **options), logs=[log]) for n, x in enumerate(risks)]


def policy_from(rows):
    return choose_policy(HeldOut.of(rows), [BUDGET])


def measured(test, held, restricted=False, replicates=500):
    made = replace(section("icu_mortality", test, restricted), reference=test[-1])
    policies = [policy_from(arm.rows) for arm in held]
    return made, on_ward(made, policies, [BUDGET], Resampler(replicates))


def test_intervals_and_paired_differences_cover_what_a_fixed_threshold_would_give():
    generator, covered = np.random.default_rng(0), []
    held = arms_of(*draw(generator, 500))
    first, second = (policy_from(arm.rows) for arm in held)
    labels, *risks = draw(generator, 1_000_000)
    alerted = [x >= each.thresholds[BUDGET] for x, each in zip(risks, (first, second), strict=True)]
    found, ppv = [x[labels == 1].mean() for x in alerted], labels[alerted[0]].mean()
    brier = ((first.recalibration(risks[0]) - labels) ** 2).mean()
    for _ in range(300):
        own = measured(arms_of(*draw(generator, 400)), held)[1].arms[0]
        pairs = [
            (own.figures[SENSITIVITY], found[0]),
            (own.figures["alerts_per_event(budget=0.2)"], 1 / ppv),
            (own.figures["brier_recalibrated"], brier),
            (own.differences[SENSITIVITY], found[0] - found[1]),
        ]
        covered.append([figure.low <= truth <= figure.high for figure, truth in pairs])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 4, abs=0.035)


def test_a_difference_is_on_the_samples_that_both_have():
    generator = np.random.default_rng(1)
    labels, risks, _ = draw(generator, 400)
    held = arms_of(*draw(generator, 300))[:1] * 2
    test = [*arms_of(labels[:150], risks[:150]), *arms_of(labels, risks)]
    lead = measured(test, held)[1].arms[0].differences[SENSITIVITY]
    # The same draws leave no resample in which the two differ, and so no interval.
    assert astuple(lead) == pytest.approx((0, np.nan, np.nan, 150, 0), abs=0, nan_ok=True)


def test_catching_every_death_claims_no_certainty():
    generator = np.random.default_rng(1)
    held, (labels, risks, _) = arms_of(*draw(generator, 300))[:1], draw(generator, 200)
    own = measured(arms_of(labels, np.maximum(risks, 0.99 * labels)), held)[1].arms[0].figures
    assert astuple(own[SENSITIVITY])[:3] == pytest.approx((1, np.nan, np.nan), nan_ok=True)
    assert own["ppv(budget=0.2)"].low < own["ppv(budget=0.2)"].high


def test_a_missing_answer_raises_no_alert_and_a_failed_call_moves_nothing():
    labels, risks, _ = draw(np.random.default_rng(2), 300)
    (whole,), (lacking,) = arms_of(labels, risks), arms_of(labels, risks, missing=range(100))
    policy = policy_from(whole.rows[100:])
    errored = [x if x.answered else replace(x, status=Status.ERRORED) for x in lacking.rows]
    assert policy_from(errored) == policy
    assert policy_from(lacking.rows).recalibration == policy.recalibration
    assert policy.alerted(whole.rows)[BUDGET][:100].any()
    assert not policy.alerted(lacking.rows)[BUDGET][:100].any()
    assert set(policy.risks(lacking.rows)[:100]) == {labels[100:].mean()}


def test_ties_are_never_split_and_a_constant_becomes_the_prevalence():
    labels, _, _ = draw(np.random.default_rng(3), 300)
    (arm,) = arms_of(labels, np.full(300, 0.9))
    own = measured([arm], [arm])[1].arms[0]
    assert np.isnan(own.figures[SENSITIVITY].value)
    assert "more than the budget" in own.reason(SENSITIVITY)
    assert own.figures["brier_recalibrated"].value == pytest.approx(labels.var())


@pytest.mark.parametrize("seed", range(25))
def test_no_few_cases_caught_or_missed_can_be_read_or_subtracted(seed):
    generator = np.random.default_rng(seed)
    sizes = generator.choice([6, 40, 120, 300, 600], 5)
    wards = np.arange(5).repeat(sizes).astype(str)
    labels, risks, _ = draw(generator, len(wards))
    test = arms_of(labels, risks, groups=[{"ward": x} for x in wards.tolist()])
    held, shown = arms_of(*draw(generator, 500))[:1], {}
    for restricted in (False, True):
        made, ward = measured(test, held, restricted, 2)
        resampler = Resampler(2)
        groups = risk_groups(made, breakdowns(made, [], resampler), ward, resampler)
        shown[restricted] = {x.name: x.arms[0] for x in groups}
    assert all(SENSITIVITY in shown[False][name] for name in wards)
    alerted = risks >= ward.arms[0].policy.thresholds[BUDGET]
    for name in (name for name, figures in shown[True].items() if figures):
        assert min((labels[wards == name] == y).sum() for y in (0, 1)) >= 11
    visible = [wards == name for name, figures in shown[True].items() if SENSITIVITY in figures]
    left = [~np.any(visible, axis=0)] if visible else []
    for members in (*visible, *left):
        for outcome in (alerted, ~alerted):
            assert not 0 < (members & outcome & (labels == 1)).sum() < 11


def test_alerts_on_a_few_restricted_patients_are_withheld():
    generator = np.random.default_rng(4)
    held, (labels, *risks) = arms_of(*draw(generator, 300)), draw(generator, 300)
    risks[1] = 0.99 * (np.arange(300) < 5)
    first, second = measured(arms_of(labels, *risks), held, restricted=True)[1].arms
    assert SENSITIVITY in first.figures
    assert SENSITIVITY not in {*second.figures, *first.differences}
