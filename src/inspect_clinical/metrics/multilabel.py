"""Phenotyping: the AUROC of each label, and three ways to join them."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from inspect_clinical.metrics.arrays import Flags, checked, positives, tally
from inspect_clinical.metrics.binary import one_class
from inspect_clinical.metrics.bootstrap import Floats, Indices, Statistic, ratio

# Thresholds are summed in runs of this length, side by side: numpy adds whole rows several times
# faster than it takes a running sum down a column.
_RUN = 16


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
        filled, weights = _filled(areas[kept], whole), cases[kept]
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
    return reasons | {name: why for name, label in columns.items() if (why := one_class(label))}


def _filled(areas: Floats, whole: Floats) -> Floats:
    """Complete areas of shape (labels, replicates); a replicate with no defined label stays NaN."""
    lost = np.isnan(areas)
    change = ratio(np.nansum(areas - whole, axis=0), (~lost).sum(axis=0))
    return np.where(lost, np.clip(whole + change, 0, 1), areas)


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
