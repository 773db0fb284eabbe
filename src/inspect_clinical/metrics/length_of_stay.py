"""Length of stay: errors in hours, and agreement over the benchmark's ten bins."""

import numpy as np
from numpy.typing import ArrayLike

from inspect_clinical.metrics import Floats, Indices, Statistic
from inspect_clinical.metrics.arrays import checked, tally
from inspect_clinical.metrics.bootstrap import cluster_sums, ratio

BIN_EDGES = tuple(24.0 * days for days in (1, 2, 3, 4, 5, 6, 7, 8, 14))
"""The hours at which each bin after the first begins."""

_BINS = len(BIN_EDGES) + 1


def stay_bins(hours: ArrayLike) -> Indices:
    """The bin, 0 to 9, of each remaining stay. An edge belongs to the bin above it."""
    return np.digitize(np.asarray(hours, dtype=float), BIN_EDGES)


def length_of_stay(
    labels: ArrayLike, predictions: ArrayLike, indices: Indices, clusters: int
) -> Statistic:
    """`mae`, `kappa`, `mse` and `mape` of remaining hours, as the benchmark defines them.

    Labels are rounded to single precision, negative predictions are raised to 0, and `mape` is a
    percentage of the label plus 0.1 hours. `kappa` is NaN when everything falls in one bin.
    """
    truth, guess = checked(labels, predictions, indices)
    truth, guess = _single_precision(truth), np.maximum(guess, 0)
    error = np.abs(truth - guess)
    errors = np.column_stack([error, error**2, 100 * error / np.abs(truth + 0.1)])
    totals = np.ascontiguousarray(cluster_sums(errors, indices, clusters).T)
    cells = tally(stay_bins(truth) * _BINS + stay_bins(guess), indices, _BINS**2, clusters)

    def measure(counts: Floats) -> dict[str, Floats]:
        tables = (cells @ counts.T).reshape(_BINS, _BINS, -1)
        mae, mse, mape = ratio(np.vecdot(totals[:, None], counts), tables.sum(axis=(0, 1)))
        return {"mae": mae, "kappa": _kappa(tables), "mse": mse, "mape": mape}

    return measure


def length_of_stay_undefined(labels: ArrayLike, predictions: ArrayLike) -> dict[str, str]:
    """The reason, in words, for each figure of `length_of_stay` that is undefined on these rows."""
    if len(np.union1d(stay_bins(_single_precision(labels)), stay_bins(predictions))) > 1:
        return {}
    return {"kappa": "every label and prediction falls in the same one of the ten bins"}


def _single_precision(hours: ArrayLike) -> Floats:
    return np.asarray(hours, dtype=np.float32).astype(np.float64)


def _kappa(tables: Floats) -> Floats:
    """Linear kappa from tables of shape (true bin, predicted bin, replicates)."""
    true, predicted = tables.sum(axis=1), tables.sum(axis=0)
    # As in scikit-learn, distance is counted in bins that occur, so an unused bin closes up.
    ranks = (true + predicted > 0).cumsum(axis=0)
    weights = np.abs(ranks[:, None] - ranks)
    observed = (weights * tables).sum(axis=(0, 1)) * true.sum(axis=0)
    expected = (weights * true[:, None] * predicted).sum(axis=(0, 1))
    return 1 - ratio(observed, expected)
