"""Paired differences between a section's arms, and their verdicts."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

from inspect_clinical.comparison.arms import Arm
from inspect_clinical.comparison.evidence import Evidence, Side
from inspect_clinical.metrics.paired import ALPHA, Contrast, bonferroni, holm, too_few
from inspect_clinical.scorers.answer import Answer, Measure
from inspect_clinical.scorers.figures import Figure, Resampler

Verdict = Literal["a_better", "b_better", "cannot_tell"]
Family = Literal["reference", "arms", "baselines"]


@dataclass(frozen=True)
class Difference:
    """Arm `a` minus arm `b` on one measure, over the samples that both have.

    Attributes:
        detectable: The difference that this sample would show four times in five; NaN if none.
        withheld: Why there is no verdict, if that is not the p-value.
        penalised: Whether missing answers took the worst score.
        family: The pairs that share Holm's correction: the user's arms against the `reference`,
            other pairs of the user's `arms`, or those with one of the automatic `baselines`.
        margin: The largest loss to the reference that would not matter, if that was asked.
        within_margin: Whether `a` is shown to lose less than that; None if not asked or withheld.
        margin_withheld: Why `within_margin` is None although it was asked.
        n_needed: For a plain "cannot tell", the samples in all that would tell a true difference
            of this size four times in five. None if it is zero, or no study could be so large.
        n_for_margin: The same for showing `within_margin`, where that is False. None too if `a`
            trails by the margin or more.
    """

    measure: Measure
    a: Arm
    b: Arm
    figure: Figure
    p: float = 1.0
    detectable: float = math.nan
    p_holm: float = 1.0
    verdict: Verdict = "cannot_tell"
    withheld: str = ""
    penalised: bool = False
    family: Family = "arms"
    margin: float | None = None
    within_margin: bool | None = None
    margin_withheld: str = ""
    n_needed: int | None = None
    n_for_margin: int | None = None

    @property
    def note(self) -> str:
        penalty = "missing answers take the worst score" if self.penalised else ""
        return self.withheld or "; ".join(filter(None, (penalty, self.unlike_interval)))

    @property
    def unlike_interval(self) -> str:
        """Why the test cannot tell although the interval leaves out zero, if that is so."""
        if self.winner or self.withheld or not (self.figure.low > 0 or self.figure.high < 0):
            return ""
        allowance = "the other comparisons" if self.p < ALPHA else "a small sample"
        return f"the interval excludes zero, but does not allow for {allowance}"

    @property
    def has_leader(self) -> bool:
        return abs(self.figure.value) > 0

    @property
    def leader(self) -> Arm:
        """The arm with the better figure, whatever the verdict."""
        return self.a if (self.figure.value > 0) != self.measure.lower_is_better else self.b

    @property
    def winner(self) -> Arm | None:
        return None if self.verdict == "cannot_tell" else self.leader


def differences(
    arms: Sequence[Arm],
    answer: Answer,
    resampler: Resampler,
    reference: Arm | None = None,
    margins: Mapping[str, float] | None = None,
) -> list[Difference]:
    """Every pair of arms on every measure. The reference is always `b`.

    `margins` gives, by a measure's name, the largest loss to the reference that would not matter.
    """
    sides = [Side(arm, answer, resampler) for arm in arms]
    found = []
    for measure in answer.measures:
        pairs = combinations([side for side in sides if side.has(measure)], 2)
        ordered = ((b, a) if a.arm is reference else (a, b) for a, b in pairs)
        tests = [Evidence(a, b, measure) for a, b in ordered]
        found += _decide(tests, reference, (margins or {}).get(measure.name))
    return found


class _Correction:
    """Holm's over some pairs' p-values, or Bonferroni's if it is not `stepwise`."""

    def __init__(
        self, tests: Sequence[Evidence], p_of: Callable[[Contrast], float], stepwise: bool = True
    ) -> None:
        self._adjust = holm if stepwise else bonferroni
        self.p = {test: p_of(test.contrast) for test in tests}
        self.adjusted = dict(zip(tests, self._adjust(list(self.p.values())), strict=True))

    @property
    def level(self) -> float:
        """That of the first and strictest step."""
        return ALPHA / len(self.p)

    def passes(self, test: Evidence, p: float) -> bool:
        """Whether a pair would pass with this p-value in place of its own."""
        adjusted = self._adjust(list({**self.p, test: p}.values()))
        return adjusted[list(self.p).index(test)] < ALPHA


def _decide(tests: list[Evidence], reference: Arm | None, margin: float | None) -> list[Difference]:
    """The verdicts on one measure."""
    families = {test: _family(test, reference) for test in tests}

    def members(*names: Family) -> list[Evidence]:
        return [test for test in tests if families[test] in names]

    # The reference's family spends the whole 5%. So two other arms are told apart only once one of
    # them is told from the reference, and their level does not rise as other pairs are decided.
    corrections = {
        "reference": _Correction(members("reference"), Contrast.p),
        "arms": _Correction(members("reference", "arms"), Contrast.p, not members("reference")),
        "baselines": _Correction(members("baselines"), Contrast.p),
    }
    first = corrections["reference"].adjusted
    gates = {test.a.arm: p for test, p in first.items() if test.contrast.testable}
    found = {}
    for test, family in families.items():
        gate = min(gates.get(x.arm, 0.0) for x in (test.a, test.b)) if family == "arms" else 0.0
        found[test] = _with_verdict(test, family, corrections[family], gate)
    if margin is not None:
        correction = _Correction(members("reference"), lambda x: x.p_margin(margin))
        found |= {x: _with_margin(found[x], x, margin, correction) for x in correction.p}
    return list(found.values())


def _family(test: Evidence, reference: Arm | None) -> Family:
    if any(side.arm.automatic and side.arm is not reference for side in (test.a, test.b)):
        return "baselines"
    return "reference" if test.b.arm is reference else "arms"


def _with_verdict(
    test: Evidence, family: Family, correction: _Correction, gate: float
) -> Difference:
    contrast, level = test.contrast, correction.level
    pair = Difference(
        *(test.measure, test.a.arm, test.b.arm, test.figure),
        p=correction.p[test],
        detectable=contrast.detectable(level),
        p_holm=max(correction.adjusted[test], gate),
        penalised=test.penalised,
        family=family,
    )
    a_leads = pair.leader is pair.a
    leader = test.a if a_leads else test.b
    if objection := test.objection(leader):
        return replace(pair, withheld=objection)
    if pair.p_holm >= ALPHA:
        if test.void or correction.adjusted[test] < ALPHA:
            return pair
        return replace(pair, n_needed=contrast.samples_needed(test.samples, level))

    def holds(other: Contrast) -> bool:
        return other.lead * contrast.lead > 0 and correction.passes(test, other.p())

    if leader.arm.unfinished:
        return replace(pair, withheld="the leader's run is unfinished")
    if test.void:
        return replace(pair, withheld=test.void)
    if (worst := test.at_worst(leader)) and not holds(worst):
        return replace(pair, withheld="the lead does not survive the leader's missing answers")
    if (fair := test.without_faults(leader)) and not holds(fair):
        reason = "the lead rests on the other's blank, errored, overflowed or truncated samples"
        return replace(pair, withheld=reason)
    return replace(pair, verdict="a_better" if a_leads else "b_better")


def _with_margin(
    pair: Difference, test: Evidence, margin: float, correction: _Correction
) -> Difference:
    """Whether `a` is no worse than the reference. It is held to all that a winner is."""
    pair, contrast = replace(pair, margin=margin), test.contrast
    if pair.verdict == "a_better":
        return replace(pair, within_margin=True)
    if objection := test.objection(test.a) or test.void:
        return replace(pair, margin_withheld=objection)
    if not contrast.testable or too_few(contrast.basis.units):
        return replace(pair, margin_withheld="there are too few samples or events")
    if correction.adjusted[test] >= ALPHA:
        needed = contrast.samples_needed(test.samples, correction.level, margin)
        return replace(pair, within_margin=False, n_for_margin=needed)

    def holds(other: Contrast) -> bool:
        return not too_few(other.basis.units) and correction.passes(test, other.p_margin(margin))

    if pair.a.unfinished:
        return replace(pair, margin_withheld="its run is unfinished")
    if (worst := test.at_worst(test.a)) and not holds(worst):
        return replace(pair, margin_withheld="it does not hold with its missing answers at worst")
    if (fair := test.without_faults(test.a)) and not holds(fair):
        reason = "it rests on the reference's blank, errored, overflowed or truncated samples"
        return replace(pair, margin_withheld=reason)
    return replace(pair, within_margin=True)
