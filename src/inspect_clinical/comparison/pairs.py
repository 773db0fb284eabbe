"""Paired differences between a section's arms, and their verdicts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

from inspect_clinical.comparison.arms import Arm
from inspect_clinical.metrics import Floats, bootstrap, paired
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.answer import Answer, Estimator, Measure
from inspect_clinical.scorers.faults import NOT_THE_MODELS
from inspect_clinical.scorers.figures import Figure, Resampled, Resampler
from inspect_clinical.scorers.rows import column

Verdict = Literal["a_better", "b_better", "cannot_tell"]
Family = Literal["reference", "arms", "baselines"]


@dataclass(frozen=True)
class Difference:
    """Arm `a` minus arm `b` on one measure, over the samples that both have.

    Attributes:
        p_worst: The p-value with the leader's missing answers at their worst; 1 if it then trails.
        p_fair: The same without the samples that the other arm lost to its server or its cap.
        detectable: The difference that this sample would show four times in five.
        withheld: Why there is no verdict, if that is not the p-value.
        penalised: Whether missing answers took the worst score.
    """

    measure: Measure
    a: Arm
    b: Arm
    figure: Figure
    p: float = 1.0
    p_worst: float = 1.0
    detectable: float = math.nan
    p_holm: float = 1.0
    verdict: Verdict = "cannot_tell"
    withheld: str = ""
    penalised: bool = False
    p_fair: float = 1.0
    family: Family = "arms"
    margin: float | None = None
    within_margin: bool | None = None
    n_needed: int | None = None
    n_for_margin: int | None = None

    @property
    def note(self) -> str:
        return self.withheld or ("missing answers take the worst score" if self.penalised else "")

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


def replicates_needed(answer: Answer, arms: int) -> int:
    """Enough draws that the smallest p-value can survive Holm's correction of every pair."""
    return max(answer.draws, 100 * math.comb(arms, 2))


def differences(
    arms: Sequence[Arm],
    answer: Answer,
    resampler: Resampler,
    reference: Arm | None = None,
    margins: Mapping[str, float] | None = None,
) -> list[Difference]:
    """Every pair of arms on every measure. The reference is always `b`."""
    ordered = ((b, a) if a is reference else (a, b) for a, b in combinations(arms, 2))
    pairs = [_Pair(a, b, answer, resampler) for a, b in ordered]
    found = []
    for measure in answer.measures:
        able = [pair for pair in pairs if pair.has(measure)]
        tests = [pair.test(measure, len(able)) for pair in able]
        found += [_with_verdict(tests, index) for index in range(len(tests))]
    return found


def _with_verdict(tests: Sequence[Difference], index: int) -> Difference:
    def adjusted(p: float) -> float:
        return paired.holm([p if i == index else other.p for i, other in enumerate(tests)])[index]

    test = replace(tests[index], p_holm=adjusted(tests[index].p))
    if any(row.prompt_cut for arm in (test.a, test.b) for row in arm.rows):
        return replace(test, withheld="a server cut the prompts of one of them")
    if test.withheld or test.p_holm >= paired.ALPHA or not test.has_leader:
        return test
    if test.leader.unfinished:
        return replace(test, withheld="the leader's run is unfinished")
    if any(all(row.status == Status.ERRORED for row in arm.rows) for arm in (test.a, test.b)):
        return replace(test, withheld="every call to one of them failed")
    if adjusted(test.p_worst) >= paired.ALPHA:
        return replace(test, withheld="the lead does not survive the leader's missing answers")
    if adjusted(test.p_fair) >= paired.ALPHA:
        reason = "the lead rests on the other's errored, overflowed or truncated samples"
        return replace(test, withheld=reason)
    return replace(test, verdict="a_better" if test.leader is test.a else "b_better")


class _Pair:
    """Two arms on their shared samples."""

    def __init__(self, a: Arm, b: Arm, answer: Answer, resampler: Resampler) -> None:
        self._arms, self._answer, self._resampler = (a, b), answer, resampler
        self._ids = a.ids & b.ids
        self._rows = [[row for row in arm.rows if row.id in self._ids] for arm in (a, b)]
        # Whether any answer, or any part of one, is missing.
        self._missing = [
            not all(row.answered for row in rows) or (column(rows, "filled") > 0).any()
            for rows in self._rows
        ]
        self._units = answer.units(self._rows[0])

    def has(self, measure: Measure) -> bool:
        """Whether both arms were scored with this measure."""
        has = self._answer.has
        return all(any(has(measure.name, row) for row in arm.rows) for arm in self._arms)

    def test(self, measure: Measure, pairs: int) -> Difference:
        test = self._test(measure, pairs)
        ahead, behind = self._rows if test.leader is test.a else reversed(self._rows)
        objection = self._ids and self._answer.objection(measure, ahead, behind)
        return replace(test, withheld=objection or test.withheld)

    def _test(self, measure: Measure, pairs: int) -> Difference:
        name, rule = measure.name, measure.missing
        # Where the measure itself failed, which is no model's fault, both lose the sample.
        failed = {row.id for rows in self._rows for row in rows if self._answer.failed(name, row)}
        ids = self._ids - failed
        if not ids:
            nothing = Figure(math.nan, n=0)
            reason = "the measure failed on all samples" if self._ids else "they share no samples"
            return Difference(measure, *self._arms, nothing, withheld=reason)
        sides = self._sides(measure, ids)
        value, drawn = _subtract(sides, name)
        bounds = bootstrap.interval(drawn) if sides[0].clusters > 1 else (math.nan, math.nan)
        differing = self._differing(name, ids)
        p = paired.p_value(drawn, self._units, differing)
        figure = Figure(value, *bounds, len(ids))
        size = paired.detectable(drawn, self._units, pairs)
        penalised = bool(rule.penalised and any(self._missing))
        test = Difference(measure, *self._arms, figure, p, p, size, penalised=penalised)
        if p >= paired.ALPHA:
            return test
        leader = int(test.leader is test.b)
        lost = {row.id for row in self._rows[1 - leader] if row.status in NOT_THE_MODELS}
        p_fair = self._p_on(measure, ids - lost, value) if lost else p
        if self._missing[leader] and rule.worst:
            sides[leader] = self._resampled(test.leader, ids, rule.worst)
            worst, drawn = _subtract(sides, name)
            p = paired.p_value(drawn, self._units, differing) if worst * value > 0 else 1.0
        return replace(test, p_worst=p, p_fair=p_fair)

    def _p_on(self, measure: Measure, ids: frozenset[str], lead: float) -> float:
        """The p-value on some of the samples; 1 if the lead is not there."""
        if not ids:
            return 1.0
        value, drawn = _subtract(self._sides(measure, ids), measure.name)
        units = self._answer.units([row for row in self._rows[0] if row.id in ids])
        differing = self._differing(measure.name, ids)
        return paired.p_value(drawn, units, differing) if value * lead > 0 else 1.0

    def _sides(self, measure: Measure, ids: frozenset[str]) -> list[Resampled]:
        usual, penalised = self._answer.statistic, measure.missing.penalised
        return [
            self._resampled(arm, ids, penalised if penalised and missing else usual)
            for arm, missing in zip(self._arms, self._missing, strict=True)
        ]

    def _resampled(self, arm: Arm, ids: frozenset[str], estimator: Estimator) -> Resampled:
        return self._resampler.of([row for row in arm.rows if row.id in ids], estimator, (arm, ids))

    def _differing(self, name: str, ids: frozenset[str]) -> int:
        """The clusters in which the two arms differ on this measure."""
        rows = [row for rows in self._rows for row in rows if row.id in ids]
        inputs = [self._answer.outcome(name, row) for row in rows]
        last = dict(zip((row.id for row in rows), inputs, strict=True))
        return len({row.cluster for row, x in zip(rows, inputs, strict=True) if x != last[row.id]})


def _subtract(sides: Sequence[Resampled], name: str) -> tuple[float, Floats]:
    a, b = sides
    return a.estimates[name] - b.estimates[name], a.replicates[name] - b.replicates[name]
