"""Paired comparisons of a section's runs, and their verdicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

from inspect_clinical.metrics import bootstrap, paired
from inspect_clinical.replies.status import Status
from inspect_clinical.report.families import LOWER_IS_BETTER, Family, has_missing
from inspect_clinical.report.resampling import Figure, Resampled, Resampler
from inspect_clinical.report.runs import Run

Verdict = Literal["a_better", "b_better", "cannot_tell"]


@dataclass(frozen=True)
class Comparison:
    """Run `a` minus run `b` on one measure, over the samples that both have.

    Attributes:
        p_worst: The p-value with the leader's missing answers at their worst; 1 if it then trails.
        detectable: The difference that this sample would show four times in five.
        withheld: Why there is no verdict, if that is not the p-value.
        penalised: Whether missing answers took the worst score.
    """

    metric: str
    a: Run
    b: Run
    difference: Figure
    p: float = 1.0
    p_worst: float = 1.0
    detectable: float = math.nan
    p_holm: float = 1.0
    verdict: Verdict = "cannot_tell"
    withheld: str = ""
    penalised: bool = False

    @property
    def note(self) -> str:
        return self.withheld or "missing answers take the worst score" * self.penalised

    @property
    def leader(self) -> Run:
        """The run with the better figure, whatever the verdict."""
        return self.a if (self.difference.value > 0) != (self.metric in LOWER_IS_BETTER) else self.b

    @property
    def winner(self) -> Run | None:
        return None if self.verdict == "cannot_tell" else self.leader


def replicates_needed(family: Family, runs: int) -> int:
    """Enough draws that the smallest p-value can survive Holm's correction of every pair."""
    return max(family.replicates, 100 * math.comb(runs, 2))


def compare(runs: Sequence[Run], family: Family, resampler: Resampler) -> list[Comparison]:
    """Every pair of runs on every compared measure."""
    pairs = [_Pair(a, b, family, resampler) for a, b in combinations(runs, 2)]
    comparisons = []
    for metric in family.compared:
        able = [pair for pair in pairs if pair.has(metric)]
        tests = [pair.test(metric, len(able)) for pair in able]
        comparisons += [_judged(tests, index) for index in range(len(tests))]
    return comparisons


def _judged(tests: Sequence[Comparison], index: int) -> Comparison:
    def adjusted(p: float) -> float:
        return paired.holm([p if i == index else other.p for i, other in enumerate(tests)])[index]

    test = replace(tests[index], p_holm=adjusted(tests[index].p))
    if test.p_holm >= paired.ALPHA or not abs(test.difference.value) > 0:
        return test
    if test.leader.unfinished:
        return replace(test, withheld="the leader's run is unfinished")
    if any(all(row.status == Status.ERRORED for row in run.rows) for run in (test.a, test.b)):
        return replace(test, withheld="every call to one of them failed")
    if adjusted(test.p_worst) >= paired.ALPHA:
        return replace(test, withheld="the lead does not survive the leader's missing answers")
    return replace(test, verdict="a_better" if test.leader is test.a else "b_better")


class _Pair:
    """Two runs on their shared samples."""

    def __init__(self, a: Run, b: Run, family: Family, resampler: Resampler) -> None:
        self._runs, self._family, self._resampler = (a, b), family, resampler
        self._ids = a.ids & b.ids
        self._rows = [[row for row in run.rows if row.id in self._ids] for run in (a, b)]
        self._missing = [has_missing(rows) for rows in self._rows]
        self._units = family.units(self._rows[0])

    def has(self, metric: str) -> bool:
        """Whether both runs were scored with this metric. Only mimic_repsum's can differ."""
        return not self._family.penalised or all(metric in r.rows[0].stats for r in self._runs)

    def test(self, metric: str, pairs: int) -> Comparison:
        ids = self._ids - self._unscored(metric)
        if not ids:
            return Comparison(
                metric, *self._runs, Figure(math.nan, n=0), withheld="they share no samples"
            )
        penalised = [self._family.penalised if missing else None for missing in self._missing]
        sides = [
            self._resampler.of_run(run, ids, measure_of or self._family.measure_of)
            for run, measure_of in zip(self._runs, penalised, strict=True)
        ]
        value, drawn = _difference(sides, metric)
        bounds = bootstrap.interval(drawn) if sides[0].clusters > 1 else (math.nan, math.nan)
        differing = self._differing(metric, ids)
        p = paired.p_value(drawn, self._units, differing)
        test = Comparison(
            metric,
            *self._runs,
            Figure(value, *bounds, len(ids)),
            p,
            p,
            paired.detectable(drawn, self._units, pairs),
            penalised=any(penalised),
        )
        leader = int(test.leader is test.b)
        if p < paired.ALPHA and self._missing[leader] and self._family.worst:
            sides[leader] = self._resampler.of_run(test.leader, ids, self._family.worst)
            worst, drawn = _difference(sides, metric)
            p = paired.p_value(drawn, self._units, differing) if worst * value > 0 else 1.0
        return replace(test, p_worst=p)

    def _differing(self, metric: str, ids: frozenset[str]) -> int:
        """The clusters in which the two runs differ on this measure."""
        rows = [row for rows in self._rows for row in rows if row.id in ids]
        inputs = [self._family.inputs(metric, row) for row in rows]
        last = dict(zip((row.id for row in rows), inputs, strict=True))
        return len({row.cluster for row, x in zip(rows, inputs, strict=True) if x != last[row.id]})

    def _unscored(self, metric: str) -> set[str]:
        """Samples on which the metric itself failed. That is no model's fault: both lose them."""
        return {
            row.id
            for rows in (self._rows if self._family.penalised else ())
            for row in rows
            if row.status == Status.ANSWERED and row.stats.get(metric) is None
        }


def _difference(sides: Sequence[Resampled], metric: str) -> tuple[float, bootstrap.Floats]:
    a, b = sides
    return a.estimates[metric] - b.estimates[metric], a.replicates[metric] - b.replicates[metric]
