"""Each arm as a ward would use it: what validation fixed, measured on the test split.

The figures carry no verdict. Their intervals draw patients, and take the fit and the thresholds
as given.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from inspect_clinical.baselines.provider import IMPORTED
from inspect_clinical.comparison.arms import Arm, Section
from inspect_clinical.comparison.policy import AFTER, HeldOut, Policy, choose_policy, name_at
from inspect_clinical.comparison.summary import too_few
from inspect_clinical.metrics.alerts import BY_SAMPLE, BY_STAY, Target
from inspect_clinical.scorers.figures import Figure, Resampled, Resampler
from inspect_clinical.scorers.probability import CALIBRATION, Probability, are_scores
from inspect_clinical.scorers.rows import Row

ALERT_BUDGETS = (0.05, 0.1, 0.2)
SENSITIVITIES = (0.8,)
USUAL_BUDGET = 0.1
RECALIBRATED = tuple(name + AFTER for name in ("brier", *CALIBRATION))
FIT = ("recalibration_intercept", "recalibration_slope")
THRESHOLD = "threshold"
SUBSAMPLE = "a subsample of hours cannot give them; run all hours, with -T rows=all and no limit"

# One tail of an interval. The replicates in which no event is caught all belong in the same one.
_MOST_LOST = 0.025


@dataclass(frozen=True)
class ArmOnWard:
    """One arm's figures by name. One that is undefined is NaN, and one that is withheld is absent.

    Attributes:
        differences: From the reference, on the samples that both have.
        by_stay: Whether it has all the hours of its stays, and so the figures that need them.
    """

    policy: Policy
    figures: Mapping[str, Figure]
    differences: Mapping[str, Figure]
    by_stay: bool

    def reason(self, name: str) -> str:
        """Why validation left a figure undefined, with the fix."""
        policy = self.policy
        unmet = (why for target, why in policy.unmet.items() if name.endswith(name_at("", target)))
        unfitted = policy.unfitted if name in (*RECALIBRATED, *FIT) else ""
        needs_all = name.partition("(")[0] in BY_STAY and not self.by_stay
        return policy.lacking or unfitted or next(unmet, SUBSAMPLE if needs_all else "")


@dataclass(frozen=True)
class Ward:
    """A section's arms, in its order."""

    targets: Sequence[Target]
    arms: Sequence[ArmOnWard]

    @property
    def main(self) -> Target:
        """The target to show where there is room for one."""
        budgets = [target for target in self.targets if target.kind == "budget"]
        return min(budgets, key=lambda x: abs(x.share - USUAL_BUDGET), default=self.targets[0])


def targets_of(budgets: Sequence[float], sensitivities: Sequence[float]) -> list[Target]:
    """Those that were asked for, or else the usual ones."""
    if not budgets and not sensitivities:
        budgets, sensitivities = ALERT_BUDGETS, SENSITIVITIES
    return [
        *(Target("budget", share) for share in sorted({*budgets})),
        *(Target("wanted_sensitivity", share) for share in dict.fromkeys(sensitivities)),
    ]


def on_ward(
    section: Section, policies: Sequence[Policy], targets: Sequence[Target], resampler: Resampler
) -> Ward:
    """Measure a section's arms under their policies."""
    pairs = zip(section.arms, policies, strict=True)
    sides = [_Side(section, arm, policy, resampler) for arm, policy in pairs]
    figures = {side.arm: side.figures(targets) for side in sides}
    reference = next((side for side in sides if side.arm is section.reference), None)
    arms = []
    for side in sides:
        differences = side.minus(reference) if reference and side is not reference else {}
        shown = figures[side.arm].keys() & figures[reference.arm].keys() if reference else ()
        differences = {name: x for name, x in differences.items() if name in shown}
        arms.append(ArmOnWard(side.policy, figures[side.arm], differences, side.is_whole))
    return Ward(targets, arms)


def policy_of(
    section: Section, arm: Arm, held: HeldOut | None, targets: Sequence[Target]
) -> Policy:
    """From an arm's answers on the validation split, if it has any."""
    if held and held.are_scores != are_scores(arm.rows):
        return Policy(lacking="its numbers pass for risks in only one split; add -M score=true")
    if held:
        return replace(choose_policy(held, targets), is_partial=held.is_partial, is_cut=held.is_cut)
    lacking = "it has no run on the validation split; give it to `run` with --calibrate"
    if arm.generation.model == f"baseline/{IMPORTED}" and "file" in arm.generation.settings:
        lacking = (
            "it has no predictions for the validation split; add those rows to its file, and "
            "run with --calibrate"
        )
    return Policy(lacking=section.aim.no_validation or lacking)


class _Side:
    def __init__(self, section: Section, arm: Arm, policy: Policy, resampler: Resampler) -> None:
        assert isinstance(section.answer, Probability)
        self.section, self.arm, self.policy, self._resampler = section, arm, policy, resampler
        self._horizon, self._rows = section.answer.horizon, arm.by_patient
        samples = arm.logs[-1].metadata.get("split_samples")
        # An unfinished epoch would have gaps in its stays.
        is_even = len(self._rows) % len(arm.ids) == 0
        self.is_whole = bool(self._horizon) and len(arm.ids) == samples and is_even
        self._all = self._resampled(self._rows, self.is_whole)

    def _resampled(self, rows: Sequence[Row], by_stay: bool) -> Resampled:
        if not (self.policy.recalibration or self.policy.thresholds):
            return Resampled({}, {}, 0)
        estimator = partial(self.policy.statistic, horizon=self._horizon if by_stay else None)
        return self._resampler.of(rows, estimator)

    def figures(self, targets: Sequence[Target]) -> dict[str, Figure]:
        policy, size, learnt = self.policy, len(self.arm.ids), self.policy.samples or None
        fit = policy.recalibration
        weights = (fit.intercept, fit.slope) if fit else (math.nan, math.nan)
        found = {name: Figure(x, n=learnt) for name, x in zip(FIT, weights, strict=True)}
        found |= {name: figure_of(self._all, name, size) for name in RECALIBRATED}
        withheld = self._withheld()
        for target in targets:
            threshold = policy.thresholds.get(target, math.nan)
            found[name_at(THRESHOLD, target)] = Figure(threshold, n=learnt)
            names = [name_at(x, target) for x in (*BY_SAMPLE, *(BY_STAY if self._horizon else ()))]
            if target not in withheld:
                found |= {name: figure_of(self._all, name, size) for name in names}
        return found

    def _withheld(self) -> list[Target]:
        """Those whose alerts, like a curve, would rest on a few patients."""
        section, rows = self.section, self._rows
        if not section.restricted:
            return []
        if any(too_few(section, (x for x in rows if x.stats["label"] == y)) for y in (0, 1)):
            return list(self.policy.thresholds)
        return [
            target
            for target, alerted in self.policy.alerted(rows).items()
            if alerted.any() and too_few(section, map(rows.__getitem__, np.flatnonzero(alerted)))
        ]

    def _on(self, ids: frozenset[str]) -> Resampled:
        if len(ids) == len(self.arm.ids):
            return self._all
        return self._resampled([row for row in self._rows if row.id in ids], by_stay=False)

    def minus(self, other: "_Side") -> dict[str, Figure]:
        """Both have the same patients here, and so the same draws."""
        ours, theirs = self.arm.ids, other.arm.ids
        if not (ids := ours if ours == theirs else ours & theirs):
            return {}
        a, b = self._on(ids), other._on(ids)
        names = [name for name in a.estimates if name in b.estimates]
        paired = Resampled(
            {name: a.estimates[name] - b.estimates[name] for name in names},
            {name: a.replicates[name] - b.replicates[name] for name in names},
            a.clusters,
        )
        # A slope is best at 1, so the sign of a difference would say nothing.
        return {x: figure_of(paired, x, len(ids)) for x in names if x not in RECALIBRATED[1:]}


def figure_of(resampled: Resampled, name: str, size: int) -> Figure:
    """A figure, without an interval if too many replicates lack it, or all agree on it.

    Eight deaths of eight caught resample to a sensitivity of 1, which would claim certainty.
    """
    if name not in resampled.estimates:
        return Figure(math.nan, n=size)
    figure = resampled.figure(name, size)
    if figure.lost > _MOST_LOST * len(resampled.replicates[name]) or figure.low == figure.high:
        return replace(figure, low=math.nan, high=math.nan)
    return figure
