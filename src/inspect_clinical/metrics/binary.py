"""How well scores rank and predict yes-or-no outcomes: one (death), or several (phenotypes)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from inspect_clinical.metrics import Floats, Indices, Statistic
from inspect_clinical.metrics.arrays import Flags, checked, positives, tally
from inspect_clinical.metrics.bootstrap import cluster_sums, ratio

_RANKING = ("auroc", "auprc", "average_precision", "min_se_ppv")

# Thresholds are summed in runs of this length, side by side: numpy adds whole rows several times
# faster than it takes a running sum down a column.
_RUN = 16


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
        figures = _ranking_figures(*np.split(sizes, 3, axis=1))
        return figures | {"brier": ratio(counts @ squares, sizes.sum(axis=1))}

    return measure


def binary_undefined(labels: ArrayLike, predictions: ArrayLike) -> dict[str, str]:
    """The reason, in words, for each figure of `binary` that is undefined on these rows."""
    reason = _one_class_reason(labels)
    reasons = dict.fromkeys(_RANKING, reason) if reason else {}
    if not _are_probabilities(np.asarray(predictions, dtype=float)):
        reasons["brier"] = "some scores are outside 0 to 1, so they are not probabilities"
    return reasons


def _one_class_reason(labels: ArrayLike) -> str | None:
    """Why these labels cannot be ranked, or None if they hold both classes."""
    positive = positives(labels)
    if positive.any() and not positive.all():
        return None
    absent = "negative" if positive.any() else "positive"
    return f"there is no {absent} case among the {len(positive):,} scored"


def _are_probabilities(scores: Floats) -> bool:
    return bool(((scores >= 0) & (scores <= 1)).all())


def _ranking_figures(between: Floats, tied: Floats, hits: Floats) -> dict[str, Floats]:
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


def label_figure(column: int) -> str:
    """The name of one label's AUROC: `auroc_1` for column 0, as the benchmark counts from 1."""
    return f"auroc_{column + 1}"


def defined_labels(labels: ArrayLike) -> Flags:
    """Which labels have both classes. Their number belongs beside `macro_auroc`."""
    positive = positives(labels)
    return np.asarray(positive.any(axis=0) & ~positive.all(axis=0))


def multilabel(
    labels: ArrayLike, predictions: ArrayLike, indices: Indices, clusters: int
) -> Statistic:
    """`macro_auroc`, `micro_auroc`, `weighted_auroc`, and each label's AUROC (`label_figure`).

    Labels are 0 or 1, and both they and the scores have the shape (rows, labels).

    A label with one class has an AUROC of NaN. The macro and weighted means are over
    `defined_labels` of the whole data, in every replicate too; `micro_auroc` pools all labels.

    A replicate can miss every case of a rare label. Averaging the rest would shift the mean by how
    easy that label is, and dropping the replicate would leave almost none in a small cohort. So in
    the two means, and only there, the label takes its AUROC on the whole data plus the average
    change of the other labels in that replicate. No replicate that the benchmark can score changes.
    """
    truth, scores = checked(labels, predictions, indices, dimensions=2)
    positive, kept = positives(truth), defined_labels(truth)
    each = [_auroc(*label, indices, clusters) for label in zip(positive.T, scores.T, strict=True)]
    pooled = _auroc(positive.ravel(), scores.ravel(), indices.repeat(len(each)), clusters)
    whole = np.array([auroc(np.ones((clusters, 1)))[0] for auroc in each])[kept]

    def measure(counts: Floats) -> dict[str, Floats]:
        columns = np.ascontiguousarray(counts.T)
        areas, cases = np.stack([auroc(columns) for auroc in each], axis=1)
        lost, weights = np.isnan(areas[kept]), cases[kept]
        # A replicate with no defined label stays NaN.
        change = ratio(np.nansum(areas[kept] - whole, axis=0), (~lost).sum(axis=0))
        filled = np.where(lost, np.clip(whole + change, 0, 1), areas[kept])
        return {
            "macro_auroc": ratio(filled.sum(axis=0), np.asarray(len(filled))),
            "micro_auroc": pooled(columns)[0],
            "weighted_auroc": ratio((filled * weights).sum(axis=0), weights.sum(axis=0)),
        } | {label_figure(column): area for column, area in enumerate(areas)}

    return measure


def multilabel_undefined(labels: ArrayLike) -> dict[str, str]:
    """The reason, in words, for each figure of `multilabel` that is undefined on these rows."""
    positive = positives(labels)
    reasons = {}
    if not defined_labels(positive).any():
        reason = "no label has both a positive and a negative case"
        reasons = dict.fromkeys(("macro_auroc", "weighted_auroc"), reason)
    columns = {label_figure(column): label for column, label in enumerate(positive.T)}
    columns = {"micro_auroc": positive.ravel()} | columns
    return reasons | {name: why for name, y in columns.items() if (why := _one_class_reason(y))}


def _auroc(
    positive: Flags, scores: Floats, indices: Indices, clusters: int
) -> Callable[[Floats], tuple[Floats, Floats]]:
    """Counts of shape (clusters, replicates) to the AUROC and the number of positives.

    AUROC alone needs one running sum, a fraction of the work of `binary`'s whole curve.
    """
    thresholds, places = np.unique(scores[positive], return_inverse=True)
    runs = len(thresholds) // _RUN + 1
    shape = _RUN * runs, clusters
    run, step = np.divmod(np.arange(_RUN * runs), _RUN)
    slots = step * runs + run
    cases = tally(slots[places], indices[positive], *shape)
    # A negative enters at the first threshold that reaches it and at the first that passes it, so
    # the running sum counts a win twice and a tie once.
    others, owners = scores[~positive], indices[~positive]
    reached = tally(slots[np.searchsorted(thresholds, others, "left")], owners, *shape)
    entries = reached + tally(slots[np.searchsorted(thresholds, others, "right")], owners, *shape)

    def auroc(columns: Floats) -> tuple[Floats, Floats]:
        hits = (cases @ columns).reshape(_RUN, runs, -1)
        beaten = (entries @ columns).reshape(_RUN, runs, -1)
        for earlier, later in pairwise(beaten):
            later += earlier
        run_hits, run_ends = hits.sum(axis=0), beaten[-1].cumsum(axis=0)
        wins = np.einsum("srk,srk->k", hits, beaten)
        wins += np.einsum("rk,rk->k", run_hits[1:], run_ends[:-1])
        total = run_hits.sum(axis=0)
        return ratio(wins, total * run_ends[-1]), total

    return auroc


@dataclass(frozen=True)
class Ranking:
    """What a risk score would do at the bedside, threshold by threshold.

    For each distinct score from the top: how many rows reach it, and how many of them are 1.
    """

    scores: Floats
    flagged: Floats
    caught: Floats

    @classmethod
    def of(cls, labels: Floats, scores: Floats) -> "Ranking":
        distinct, place = np.unique(-scores, return_inverse=True)
        sums = (np.bincount(place, weights).cumsum() for weights in (np.ones(len(labels)), labels))
        return cls(-distinct, *sums)

    def caught_among(self, alerts: Floats) -> Floats:
        """The cases among the top rows. Where ties straddle the cut, the mean over their orders."""
        flagged, caught = (np.append(0, sums) for sums in (self.flagged, self.caught))
        return np.asarray(np.interp(alerts, flagged, caught), dtype=np.float64)

    def net_benefit(self, thresholds: Floats) -> Floats:
        """Cases found per row, less false alarms at the odds of each threshold (Vickers)."""
        reached = np.searchsorted(-self.scores, -thresholds, side="right")
        caught, flagged = (np.append(0, sums)[reached] for sums in (self.caught, self.flagged))
        benefit: Floats = caught - (flagged - caught) * thresholds / (1 - thresholds)
        return benefit / float(self.flagged[-1])


def calibration_bins(
    labels: Floats, scores: Floats, clusters: list[str], least: int, bins: int = 10
) -> list[tuple[float, float, int]]:
    """(mean score, share of cases, rows) in bins of like size, each of `least` clusters or more.

    Tied scores share a bin, so there may be fewer bins than asked for.
    """
    edges = np.unique(np.quantile(scores, np.arange(1, bins) / bins, method="lower"))
    place = np.searchsorted(edges, scores)
    groups: list[list[int]] = [[]]
    for index in range(len(edges) + 1):
        groups[-1] += np.flatnonzero(place == index).tolist()
        if len({clusters[row] for row in groups[-1]}) >= least:
            groups.append([])
    rest = groups.pop()
    if groups:
        groups[-1] += rest
    return [(float(scores[g].mean()), float(labels[g].mean()), len(g)) for g in groups]
