"""Choosing the risk at which to raise an alert, and what the alerts then come to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from inspect_clinical.metrics import Floats, Indices
from inspect_clinical.metrics.arrays import Flags
from inspect_clinical.metrics.binary import Ranking
from inspect_clinical.metrics.bootstrap import ratio
from inspect_clinical.metrics.sums import OfSums

# Each figure is one sum over another.
BY_SAMPLE = {
    "alert_share": ("alerts", "samples"),
    "sensitivity": ("true alerts", "cases"),
    "ppv": ("true alerts", "alerts"),
    "alerts_per_event": ("alerts", "true alerts"),
}
BY_STAY = {
    "alerts_per_100_patient_days": ("new alerts", "hundreds of days"),
    "alert_hours_per_100_patient_days": ("alerts", "hundreds of days"),
    "deaths_caught": ("caught", "deaths"),
    "alerts_per_death_caught": ("new alerts", "caught"),
    "hours_of_warning": ("warning", "caught"),
}
# So that 0.1 of 30 samples is 3, whichever way the product rounds.
_ROUNDING = 1e-9


class Target(NamedTuple):
    """What a threshold is chosen for: the most samples to alert on, or the fewest cases to find."""

    kind: Literal["budget", "wanted_sensitivity"]
    share: float


def threshold_for(target: Target, labels: Floats, scores: Floats) -> float | None:
    """The lowest score that keeps to a budget, or the highest that has a sensitivity.

    A score at the threshold raises an alert, and so do all that tie with it. One of minus infinity
    never does. None if no score meets the target.
    """
    ranking = Ranking.of(labels, scores)
    usable = np.isfinite(ranking.scores)
    if target.kind == "budget":
        fitting = usable & (ranking.flagged <= target.share * len(labels) + _ROUNDING)
        return float(ranking.scores[fitting][-1]) if fitting.any() else None
    enough = usable & (ranking.caught >= target.share * labels.sum() - _ROUNDING)
    return float(ranking.scores[enough][0]) if enough.any() else None


@dataclass(frozen=True)
class Timeline:
    """Where hourly samples lie in their stays, all of whose hours they cover.

    Attributes:
        previous: The row of the hour before; -1 at a stay's first.
        dying: The rows of the positive hours, by stay and then by hour.
        stays: The stay of each of those.
        left: Their hours until the death.
    """

    previous: Indices
    dying: Indices
    stays: Indices
    left: Floats

    @classmethod
    def of(cls, labels: Floats, stays: Indices, hours: Floats, horizon: int) -> "Timeline":
        """The labels place a death to the hour: `horizon` hours after they turn positive.

        If a stay has no negative hour, its death is taken to follow its last sample.
        """
        order = np.lexsort((hours, stays))
        previous = np.full(len(order), -1)
        previous[order[1:]] = np.where(np.diff(stays[order]) == 0, order[:-1], -1)
        dying = order[labels[order] == 1]
        _, starts, sizes = np.unique(stays[dying], return_index=True, return_counts=True)
        first, last = dying[starts], dying[starts + sizes - 1]
        deaths = np.where(previous[first] >= 0, hours[first] + horizon - 0.5, hours[last] + 0.5)
        return cls(previous, dying, stays[dying], deaths.repeat(sizes) - hours[dying])

    def sums(self, alerted: Flags) -> dict[str, Floats]:
        """What each row adds to the sums of `BY_STAY`."""
        deaths, caught, warning = np.zeros((3, len(alerted)))
        deaths[self.dying[np.unique(self.stays, return_index=True)[1]]] = 1
        warned = np.flatnonzero(alerted[self.dying])
        first = warned[np.unique(self.stays[warned], return_index=True)[1]]
        caught[self.dying[first]], warning[self.dying[first]] = 1, self.left[first]
        standing = alerted[self.previous] & (self.previous >= 0)
        return {
            "new alerts": (alerted & ~standing).astype(np.float64),
            "hundreds of days": np.full(len(alerted), 1 / 2400),
            **{"deaths": deaths, "caught": caught, "warning": warning},
        }


def alerts(
    labels: Floats, alerted: Flags, indices: Indices, clusters: int, timeline: Timeline | None
) -> OfSums:
    """The figures of `BY_SAMPLE`, and with a timeline those of `BY_STAY`."""
    sums = {
        "samples": np.ones(len(labels)),
        "cases": labels,
        "alerts": alerted.astype(np.float64),
        "true alerts": labels * alerted,
        **(timeline.sums(alerted) if timeline else {}),
    }
    figures: Mapping[str, tuple[str, str]] = BY_SAMPLE | BY_STAY if timeline else BY_SAMPLE
    names = list(sums)
    totals = np.column_stack([np.bincount(indices, sums[name], clusters) for name in names])

    def measure(drawn: Floats) -> dict[str, Floats]:
        found = dict(zip(names, drawn, strict=True))
        return {name: ratio(found[over], found[under]) for name, (over, under) in figures.items()}

    return OfSums(np.asarray(totals, np.float64), measure)
