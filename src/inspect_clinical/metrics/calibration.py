"""Whether risks are as high as they should be, and the logistic fit that makes them so."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from inspect_clinical.metrics import Floats, Indices
from inspect_clinical.metrics.bootstrap import ratio
from inspect_clinical.metrics.sums import OfSums, joined, totals_of

SLOPE, INTERCEPT = "calibration_slope", "calibration_intercept"
FEWEST = 5
"""The patients of each outcome that a fit needs."""
ZERO = 0.005
"""The most that a risk of 0 stands for, as in two decimals. Its own log odds are infinite."""

TIED = "every risk is the same"
_APART = (
    "the risks of the two outcomes do not overlap, so the slope has no end (score more samples)"
)
_STEPS = 100


def log_odds(risks: Floats, ends: tuple[float, float] | None = None) -> Floats:
    """The scale on which calibration is fitted. 0 and 1 take the `ends`, by default their own."""
    low, high = ends or ends_of(risks)
    return np.asarray(np.nan_to_num(logit(risks), neginf=low, posinf=high))


def ends_of(risks: Floats) -> tuple[float, float]:
    """Log odds for 0 and 1: those of `ZERO`, or half the odds of the furthest other risk.

    So the order of the risks is kept. A tiny constant would let a few zeros decide a fit.
    """
    x = logit(risks[(risks > 0) & (risks < 1)])
    low, high = x.min(initial=0) - np.log(2), x.max(initial=0) + np.log(2)
    return float(min(low, logit(ZERO))), float(max(high, logit(1 - ZERO)))


def rarer_outcome(labels: Floats, indices: Indices) -> int:
    """How many clusters have whichever outcome fewer have."""
    return int(min(np.count_nonzero(np.bincount(indices[labels == y])) for y in (0, 1)))


def why_no_slope(labels: Floats, x: Floats) -> str | None:
    """Why the likelihood of a line has no maximum, on rows of both outcomes."""
    if x.min() == x.max():
        return TIED
    negative, positive = x[labels == 0], x[labels == 1]
    overlap = negative.max() > positive.min() and positive.max() > negative.min()
    return None if overlap else _APART


def calibration_undefined(labels: Floats, risks: Floats, indices: Indices) -> dict[str, str]:
    """The reason, and any fix, for each figure of `calibration` that has no value."""
    if risks.min() < 0 or risks.max() > 1:
        reason = "some scores are outside 0 to 1, so they are not probabilities"
    elif rarer_outcome(labels, indices) < FEWEST:
        reason = f"a fit needs {FEWEST} patients of each outcome (score more samples)"
    else:
        return {SLOPE: why} if (why := why_no_slope(labels, log_odds(risks))) else {}
    return {SLOPE: reason, INTERCEPT: reason}


def calibration(labels: Floats, risks: Floats, indices: Indices, clusters: int) -> OfSums:
    """The calibration slope and intercept, which are 1 and 0 for risks that are right.

    The slope is that of a logistic regression on the risks' log odds. The intercept is fitted
    apart, with the slope held at 1, so that it says whether the risks are too low on the whole.

    A replicate takes one Newton step from the whole sample's fit. That needs only a few sums for
    each cluster, where a new fit would go through every row several times.
    """
    order = _fixed_order(labels, risks)
    labels, risks, indices = labels[order], risks[order], indices[order]
    undefined = calibration_undefined(labels, risks, indices)
    parts = [
        _no_value(name, clusters)
        if name in undefined
        else part(labels, log_odds(risks), indices, clusters)
        for name, part in ((SLOPE, _slope), (INTERCEPT, _intercept))
    ]
    return joined(parts)


def _fixed_order(labels: Floats, values: Floats) -> Indices:
    """Fitting in this order keeps even the last digit independent of sample order."""
    return np.lexsort((labels, values))


def _no_value(name: str, clusters: int) -> OfSums:
    return OfSums(np.empty((clusters, 0)), lambda sums: {name: np.full(sums.shape[1], np.nan)})


def _slope(labels: Floats, x: Floats, indices: Indices, clusters: int) -> OfSums:
    intercept, slope = fit_line(labels, x)
    fitted, x = expit(intercept + slope * x), x - x.mean()
    residual, weight = labels - fitted, fitted * (1 - fitted)
    columns = labels, 1 - labels, residual, residual * x, weight, weight * x, weight * x * x

    def measure(sums: Floats) -> dict[str, Floats]:
        cases, others, score, moment, w, wx, wxx = sums
        determinant = w * wxx - wx * wx
        # A replicate of one outcome, or of one risk, has no slope.
        has_slope = (cases * others > 0) & (determinant > 1e-12 * w * wxx)
        return {SLOPE: slope + ratio(w * moment - wx * score, determinant * has_slope)}

    return OfSums(totals_of(columns, indices, clusters), measure)


def _intercept(labels: Floats, x: Floats, indices: Indices, clusters: int) -> OfSums:
    (intercept,) = _fit(labels, np.ones((len(x), 1)), x)
    fitted = expit(intercept + x)
    columns = labels, 1 - labels, fitted, 1 - fitted, fitted * (1 - fitted)

    def measure(sums: Floats) -> dict[str, Floats]:
        cases, others, expected, spared, w = sums
        # The step is taken in log odds, in which it is exact where the risks are alike.
        odds = ratio(cases * spared, others * expected * (cases > 0))
        step = np.log(odds) * ratio(expected * spared, (cases + others) * w)
        return {INTERCEPT: intercept + step}

    return OfSums(totals_of(columns, indices, clusters), measure)


def fit_line(labels: Floats, x: Floats) -> tuple[float, float]:
    """The intercept and slope of a logistic regression, where `why_no_slope` has no objection."""
    centre, scale = x.mean(), x.std()
    design = np.column_stack([np.ones(len(x)), (x - centre) / scale])
    intercept, slope = _fit(labels, design, np.zeros(len(x)))
    return float(intercept - slope * centre / scale), float(slope / scale)


def _fit(labels: Floats, design: Floats, offset: Floats) -> Floats:
    """Maximum likelihood, by Newton's method. The design's first column is all ones."""

    def loss(weights: Floats) -> float:
        scores = design @ weights + offset
        return float((np.logaddexp(0, scores) - labels * scores).mean())

    weights = np.zeros(design.shape[1])
    weights[0] = logit(labels.mean()) - offset.mean()
    least = loss(weights)
    for _ in range(_STEPS):
        fitted = expit(design @ weights + offset)
        curvature = (design.T * (fitted * (1 - fitted))) @ design
        step = np.linalg.lstsq(curvature, design.T @ (labels - fitted))[0]
        if np.abs(step).max() < 1e-7:
            return np.asarray(weights + step)
        # From far off a whole step can overshoot. The allowance is for rounding.
        while (lower := loss(weights + step)) > least + 1e-12:
            step /= 2
        weights, least = weights + step, lower
    return weights


@dataclass(frozen=True)
class Recalibration:
    """A risk's log odds, or a score as it is, to a new risk: expit(intercept + slope * that)."""

    intercept: float
    slope: float
    ends: tuple[float, float] | None  # The log odds of 0 and 1. A score has none.

    @classmethod
    def fit(cls, labels: Floats, values: Floats, of_scores: bool) -> "Recalibration | None":
        """From rows of both outcomes. None if their values do not overlap."""
        order = _fixed_order(labels, values)
        labels, values = labels[order], values[order]
        ends = None if of_scores else ends_of(values)
        x = log_odds(values, ends) if ends else values
        why = why_no_slope(labels, x)
        if why == TIED:
            return cls(float(logit(labels.mean())), 0.0, ends)
        return None if why else cls(*fit_line(labels, x), ends)

    def __call__(self, values: Floats) -> Floats:
        x = log_odds(values, self.ends) if self.ends else values
        return np.asarray(expit(self.intercept + self.slope * x))
