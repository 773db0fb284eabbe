"""What two arms' shared samples say of one measure, as they are and with failures allowed for."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

from inspect_clinical.comparison.arms import Arm
from inspect_clinical.metrics.paired import Basis, Contrast
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.answer import Answer, Estimator, Measure
from inspect_clinical.scorers.faults import is_lost
from inspect_clinical.scorers.figures import Figure, Resampled, Resampler
from inspect_clinical.scorers.rows import column

T = TypeVar("T")


class Side:
    """An arm on some of its samples. What is read from its rows is kept for all its pairs."""

    def __init__(
        self, arm: Arm, answer: Answer, resampler: Resampler, ids: frozenset[str] | None = None
    ) -> None:
        self.arm, self.answer, self._resampler = arm, answer, resampler
        self.ids = arm.ids if ids is None else ids
        self.rows = [row for row in arm.rows if row.id in self.ids]
        self._kept: dict[Hashable, Any] = {}

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        found: T = self._kept[key]
        return found

    def on(self, ids: frozenset[str]) -> "Side":
        """The arm on these of its samples."""
        if len(ids) == len(self.ids):
            return self
        return self._once(ids, lambda: Side(self.arm, self.answer, self._resampler, ids))

    def has(self, measure: Measure) -> bool:
        return any(self.answer.has(measure.name, row) for row in self.rows)

    def resampled(self, estimator: Estimator) -> Resampled:
        return self._resampler.of(self.rows, estimator, (self.arm, self.ids))

    @cached_property
    def missing(self) -> bool:
        """Whether any answer, or any part of one, is missing."""
        answered = all(row.answered for row in self.rows)
        return not answered or bool((column(self.rows, "filled") > 0).any())

    @cached_property
    def lost(self) -> set[str]:
        """The samples that it lost to its server or its cap, or that its file lacks."""
        return {row.id for row in self.rows if is_lost(row)}

    @cached_property
    def cut(self) -> bool:
        return any(row.prompt_cut for row in self.rows)

    @cached_property
    def units(self) -> int:
        return self.answer.units(self.rows)

    @cached_property
    def clusters(self) -> list[str]:
        """Each sample's, in the order of the ids."""
        return [cluster for _, cluster in sorted({x.id: x.cluster for x in self.rows}.items())]

    def failed(self, name: str) -> set[str]:
        """The samples on which the measure itself failed."""
        failed = self.answer.failed
        return self._once(("failed", name), lambda: {x.id for x in self.rows if failed(name, x)})

    def support(self, name: str) -> int:
        return self._once(("support", name), lambda: self.answer.support(name, self.rows))

    def signal(self, name: str) -> float:
        return self._once(("signal", name), lambda: self.answer.signal(name, self.rows))

    def outcomes(self, name: str) -> list[object]:
        """What each sample adds to a measure, in the order of the ids."""

        def read() -> list[object]:
            found: dict[str, object] = {}
            for row in self.rows:
                outcome = self.answer.outcome(name, row)
                if found.setdefault(row.id, outcome) != outcome:
                    found[row.id] = object()  # Epochs that disagree equal no other arm.
            return [found[sample] for sample in sorted(found)]

        return self._once(("outcomes", name), read)


class Evidence:
    """Two arms on one measure.

    Attributes:
        contrast: `a`'s lead, which is positive if `a` is better, whatever the measure's direction.
        figure: `a` minus `b`.
    """

    def __init__(self, a: Side, b: Side, measure: Measure) -> None:
        self.a, self.b, self.measure = a, b, measure
        shared = a.ids if a.ids == b.ids else a.ids & b.ids
        self._shared = {side: side.on(shared) for side in (a, b)}
        # Where the measure itself failed, which is no model's fault, both lose the sample.
        failed = a.failed(measure.name) | b.failed(measure.name)
        self._ids = shared - failed if failed else shared
        self.samples = len(self._ids)
        self.penalised = bool(self._ids and measure.missing.penalised) and any(
            side.missing for side in self._shared.values()
        )
        self.contrast = self._contrast(self._ids)

    @property
    def figure(self) -> Figure:
        if not self._ids:
            return Figure(math.nan, n=0)
        a, b = (self._resampled(side, self._ids) for side in (self.a, self.b))
        value = a.estimates[self.measure.name] - b.estimates[self.measure.name]
        if a.clusters < 2:
            return Figure(value, n=self.samples)
        low, high = self.contrast.low, self.contrast.high
        ends = (0 - high, 0 - low) if self.measure.lower_is_better else (low, high)
        return Figure(value, *ends, self.samples)

    @property
    def void(self) -> str:
        """That one of the two never answered, if so."""
        down = any(all(x.status is Status.ERRORED for x in side.rows) for side in (self.a, self.b))
        return "every call to one of them failed" if down else ""

    def objection(self, claimant: Side) -> str:
        """Why one of the two can claim nothing against the other, whatever a test says."""
        if self.a.cut or self.b.cut:
            return "a server cut the prompts of one of them"
        ours, theirs = (self._shared[side].rows for side in (claimant, self._other(claimant)))
        if not ours:
            return "they share no samples"
        failed = "" if self._ids else "the measure failed on all samples"
        return claimant.answer.objection(self.measure, ours, theirs) or failed

    def at_worst(self, claimant: Side) -> Contrast | None:
        """The contrast with one's missing answers at their worst; None if that changes nothing."""
        if not (self.measure.missing.worst and self._shared[claimant].missing):
            return None
        return self._contrast(self._ids, claimant)

    def without_faults(self, claimant: Side) -> Contrast | None:
        """The contrast without the samples that the other lost to its server or its cap, if any."""
        lost = self._other(claimant).lost & self._ids
        return self._contrast(self._ids - lost) if lost else None

    def _other(self, side: Side) -> Side:
        return self.b if side is self.a else self.a

    def _resampled(self, side: Side, ids: frozenset[str], worst: bool = False) -> Resampled:
        rule = self.measure.missing
        estimator = rule.worst if worst else rule.penalised if self._shared[side].missing else None
        return side.on(ids).resampled(estimator or side.answer.statistic)

    def _contrast(self, ids: frozenset[str], at_worst: Side | None = None) -> Contrast:
        if not ids:
            return Contrast(math.nan, Basis(0, 0, 0))
        name, a, b = self.measure.name, self.a.on(ids), self.b.on(ids)
        sides = [self._resampled(side, ids, side is at_worst) for side in (self.a, self.b)]
        first, second = reversed(sides) if self.measure.lower_is_better else sides
        outcomes = zip(a.clusters, a.outcomes(name), b.outcomes(name), strict=True)
        support = max(a.support(name), b.support(name))
        signal, values = max(a.signal(name), b.signal(name)), [x.estimates[name] for x in sides]
        basis = Basis(
            units=min(a.units, support),
            differing=len({cluster for cluster, ours, theirs in outcomes if ours != theirs}),
            support=support,
            # An error in hours has no upper end, so its own size stands in for one.
            scale=max(1.0, *map(abs, values)),
            signal=signal,
            headroom=1 - max(values) if math.isfinite(signal) else math.inf,
        )
        lead = first.estimates[name] - second.estimates[name]
        return Contrast.of(lead, first.replicates[name] - second.replicates[name], basis)
