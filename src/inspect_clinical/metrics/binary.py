"""Mortality and decompensation: how well scores rank and predict a yes-or-no outcome."""

import numpy as np
from numpy.typing import ArrayLike

from inspect_clinical.metrics.arrays import checked, positives, tally
from inspect_clinical.metrics.bootstrap import Floats, Indices, Statistic, cluster_sums, ratio

_RANKING = ("auroc", "auprc", "average_precision", "min_se_ppv")


def binary(labels: ArrayLike, predictions: ArrayLike, indices: Indices, clusters: int) -> Statistic:
    """`auroc`, `auprc`, `average_precision`, `min_se_ppv` and `brier`.

    `auprc` is the benchmark's trapezoid, which rewards ties: a constant answer gets more than 0.5.
    All but `brier` are NaN without both classes; `brier` is NaN unless the scores are from 0 to 1.
    Each row has a label, 0 or 1, and a score, for which higher means more likely to be 1.
    """
    truth, scores = checked(labels, predictions, indices)
    positive = positives(truth)

    # Only a positive's score moves recall, so no other threshold is needed. From the top, each has
    # three groups: negatives since the last one, negatives tied with it, and its positives.
    thresholds = np.unique(-scores[positive])
    place = np.searchsorted(thresholds, -scores)
    tied = np.append(thresholds, np.inf)[place] == -scores
    steps = len(thresholds) + 1
    groups = tally((tied.astype(np.intp) + positive) * steps + place, indices, 3 * steps, clusters)
    errors = (scores - truth) ** 2 if _are_probabilities(scores) else np.full(len(truth), np.nan)
    squares = cluster_sums(errors, indices, clusters)

    def measure(counts: Floats) -> dict[str, Floats]:
        sizes = np.ascontiguousarray((groups @ counts.T).T)
        figures = _ranking(*np.split(sizes, 3, axis=1))
        return figures | {"brier": ratio(counts @ squares, sizes.sum(axis=1))}

    return measure


def binary_undefined(labels: ArrayLike, predictions: ArrayLike) -> dict[str, str]:
    """The reason, in words, for each figure of `binary` that is undefined on these rows."""
    reason = one_class(labels)
    reasons = dict.fromkeys(_RANKING, reason) if reason else {}
    if not _are_probabilities(np.asarray(predictions, dtype=float)):
        reasons["brier"] = "some scores are outside 0 to 1, so they are not probabilities"
    return reasons


def one_class(labels: ArrayLike) -> str | None:
    """Why these labels cannot be ranked, or None if they hold both classes."""
    positive = positives(labels)
    if positive.any() and not positive.all():
        return None
    absent = "negative" if positive.any() else "positive"
    return f"there is no {absent} case among the {len(positive):,} scored"


def _are_probabilities(scores: Floats) -> bool:
    return bool(((scores >= 0) & (scores <= 1)).all())


def _ranking(between: Floats, tied: Floats, hits: Floats) -> dict[str, Floats]:
    """The ranking figures from group sizes of shape (replicates, thresholds)."""
    true = hits.cumsum(axis=1)
    false = (between + tied).cumsum(axis=1)
    # An undefined total makes every figure undefined.
    cases = np.where((true[:, -1] > 0) & (false[:, -1] > 0), true[:, -1], np.nan)

    flagged = true + false
    precision = np.vecdot(hits, true / np.maximum(flagged, 1)) / cases
    # The curve's point just above each threshold; with nothing flagged yet, its precision is 1.
    false_above = false - tied
    wrong_above = false_above / np.maximum(true - hits + false_above, 1)
    precision_above = 1 - np.vecdot(hits, wrong_above) / cases
    pairs = cases * false[:, -1]
    return {
        "auroc": (pairs - np.vecdot(hits, false + false_above) / 2) / pairs,
        "auprc": (precision + precision_above) / 2,
        "average_precision": precision,
        "min_se_ppv": (true / np.maximum(flagged, cases[:, None])).max(axis=1),
    }
