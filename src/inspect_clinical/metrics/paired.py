"""Tests of a paired difference from its bootstrap replicates, and Holm's correction."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from inspect_clinical.metrics import Floats, bootstrap

ALPHA = 0.05
POWER = 0.8
MOST_SAMPLES = 10_000_000
"""A study that would need more is given no size."""

# Two orders of summing the same numbers can differ by this much.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Basis:
    """What a difference rests on. The counts are of clusters.

    Attributes:
        units: The independent ones: for a risk, the patients of the rarer outcome.
        differing: Those in which the two arms differ at all.
        support: Those that the measure averages over.
        scale: What the measure loses where a cluster goes wholly wrong: 1 for a share.
        signal: For a ranking, how many standard errors the further arm is from chance.
        headroom: For a ranking, how far the better arm is from perfect.
    """

    units: float
    differing: float
    support: float
    scale: float = 1.0
    signal: float = math.inf
    headroom: float = math.inf

    @property
    def informative(self) -> float:
        """The clusters from which the standard error is estimated."""
        return min(self.units, self.differing)


@dataclass(frozen=True)
class Contrast:
    """One arm's lead over another, where higher is better.

    Attributes:
        error: The standard deviation of the lead's replicates.
        skew: Their skewness.
        draws: Their number.
        low: With `high`, their 95% percentile interval.
    """

    lead: float
    basis: Basis
    error: float = math.nan
    skew: float = 0.0
    draws: int = 0
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def of(cls, lead: float, replicates: Floats, basis: Basis) -> Self:
        """From the lead in each replicate, both arms having had the same draws."""
        lead = 0.0 if abs(lead) < _ROUNDING else lead
        defined = replicates[np.isfinite(replicates)]
        if defined.size < 2:
            return cls(lead, basis)
        # Scaled first, since a perplexity's square can overflow.
        centred = (defined - defined.mean()) / basis.scale
        spread = float(centred.std(ddof=1))
        if spread < _ROUNDING:
            return cls(lead, basis, 0.0, 0.0, defined.size, *bootstrap.interval(defined))
        skew = float((centred * centred) @ centred) / defined.size / spread**3
        error = spread * basis.scale
        return cls(lead, basis, error, skew, defined.size, *bootstrap.interval(defined))

    @property
    def testable(self) -> bool:
        return self.basis.units >= 2 and math.isfinite(self.lead + self.error)

    def p(self) -> float:
        """The two-sided p-value of no difference: the lead over its error, read from Student's t.

        It is never under the sign test's smallest, so an error of zero proves no more than that.
        """
        basis = self.basis
        if not self.testable or not self.lead or basis.informative < 2:
            return 1.0
        # A ranking that is perfect on a few cases resamples to itself. So it is given the variance
        # of one missed case, less what it has already missed.
        unseen = math.sqrt(max(0.0, 1 - basis.units * basis.headroom)) / basis.units
        return max(
            self._student(abs(self.lead), math.hypot(self.error, unseen), basis.informative),
            _sign_test_floor(basis.informative),
            # Arms that both rank by chance are equal. The bootstrap misses that where few scores
            # stand out and no case happens to have one.
            2 * float(special.ndtr(-basis.signal)),
            # No verdict goes against the interval beside it.
            ALPHA if self.low <= _ROUNDING and self.high >= -_ROUNDING else 0.0,
        )

    def p_margin(self, margin: float) -> float:
        """Twice the one-sided p-value of trailing by `margin` or more.

        Doubled, it is read against `ALPHA` as one end of a 95% interval is. Unlike equality, this
        hypothesis is not symmetric: a sample that lacks the arm's rare bad cases shows both too
        small a loss and too small an error. So the error is that at the margin, not at the sample.
        """
        basis, gap = self.basis, self.lead + margin
        if not self.testable or gap <= 0:
            return 1.0
        # Tilting a distribution moves its variance by the third cumulant over the second. For a
        # proportion this makes Wald's test into Wilson's.
        error = math.sqrt(self.error) * math.sqrt(self.error + max(0.0, -self.skew) * gap)
        # At the margin, the arms would differ in at least this many clusters.
        differing = max(basis.differing, 2, basis.support * gap / basis.scale)
        # The rule of three: the chance of having met none of the failures that would close the gap.
        failing = gap / max(basis.scale + self.lead, gap)
        p = max(
            self._student(gap, error, min(basis.units, differing)),
            2 * math.pow(1 - failing, basis.support),
            ALPHA if self.low <= -margin else 0.0,
        )
        return min(p, self.p() if self.lead > 0 else 1.0)

    def detectable(self, level: float) -> float:
        """The true difference that this sample would show four times in five; NaN if none."""
        basis = self.basis
        if not (self.testable and self.error and basis.differing) or too_few(basis.units, level):
            return math.nan

        def errors(clusters: float) -> float:
            freedom = self._freedom(clusters)
            return float(special.stdtrit(freedom, [1 - level / 2, POWER]).sum())

        # A lead of z errors takes z squared differing clusters, so arms that seldom differ here
        # would differ more often then, and the error would grow with that.
        clusters = max(basis.informative, 2)
        while clusters < basis.units and errors(clusters) ** 2 > clusters:
            clusters += 1
        error = self._unbiased(self.error) * math.sqrt(clusters / basis.informative)
        return errors(clusters) * error

    def samples_needed(self, samples: int, level: float, margin: float | None = None) -> int | None:
        """How many samples would pass the test four times in five, were this lead the true one.

        Args:
            samples: How many this lead was measured on.
            level: What the p-value must be under.
            margin: With one, the test is `p_margin`.

        Returns:
            More than `samples`, or None if not even `MOST_SAMPLES` would do.
        """
        if not self.testable:
            return None
        ahead = replace(self, lead=abs(self.lead)) if margin is None else self

        def enough(size: int) -> bool:
            study = ahead._unlucky(size / samples)
            if margin is None:
                return study.lead > 0 and study.p() < level
            return study.p_margin(margin) < level

        sizes = range(samples + 1, MOST_SAMPLES + 1)
        place = bisect_left(sizes, True, key=enough)
        return sizes[place] if place < len(sizes) else None

    def _unlucky(self, growth: float) -> "Contrast":
        """A study so many times the size, whose lead four in five such studies exceed."""
        old, root, luck = self.basis, math.sqrt(growth), float(special.ndtri(POWER))
        counts = old.units * growth, old.differing * growth, old.support * growth
        basis = Basis(*counts, old.scale, max(0.0, old.signal * root - luck), old.headroom)
        error = self.error / root
        return Contrast(self.lead - luck * error, basis, error, self.skew / root, self.draws)

    def _student(self, gap: float, error: float, clusters: float) -> float:
        t = gap / self._unbiased(error) if error else math.inf
        return 2 * float(special.stdtr(self._freedom(clusters), -t))

    def _unbiased(self, error: float) -> float:
        """A bootstrap's variance divides by n, where Student's divides by n - 1."""
        return error * math.sqrt(self.basis.units / (self.basis.units - 1))

    def _freedom(self, clusters: float) -> float:
        return min(clusters, self.draws) - 1


def _sign_test_floor(clusters: float) -> float:
    """No exact test of so many paired outcomes gives less. It stops short of underflow."""
    return math.pow(2, 1 - min(clusters, 1000))


def too_few(units: float, level: float = ALPHA) -> bool:
    """Whether no difference at all could be told at this level."""
    return _sign_test_floor(units) >= level


def ranking_signal(labels: Floats, scores: Floats) -> float:
    """How far scores are from ranking by chance: Mann and Whitney's |z|, allowing for ties."""
    _, place, ties = np.unique(scores, return_inverse=True, return_counts=True)
    if len(ties) < 2 or labels.min() == labels.max():
        return 0.0
    ranks = (ties.cumsum() - ties / 2)[place]
    return abs(float(np.corrcoef(labels, ranks)[0, 1])) * math.sqrt(len(labels) - 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.asarray(p_values, dtype=float)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(stepped).clip(max=1)
    return list(map(float, adjusted))


def bonferroni(p_values: Sequence[float]) -> list[float]:
    """Each adjusted as at Holm's first step."""
    return [min(1.0, len(p_values) * p) for p in p_values]
