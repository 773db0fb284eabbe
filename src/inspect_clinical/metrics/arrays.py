"""What the ICU measures share: checking their rows, and counting rows by replicate."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from inspect_clinical._messages import ClinicalError
from inspect_clinical.metrics import Floats, Indices

Flags = NDArray[np.bool_]

# Beyond single precision a label cannot be read, and a squared error could overflow.
_LARGEST = float(np.finfo(np.float32).max)


def checked(
    labels: ArrayLike, predictions: ArrayLike, indices: Indices, dimensions: int = 1
) -> tuple[Floats, Floats]:
    """Labels and predictions as arrays of finite numbers, one row for each cluster index."""
    truth, guess = np.asarray(labels, dtype=float), np.asarray(predictions, dtype=float)
    if not truth.size:
        raise ClinicalError("There are no rows to score.")
    if truth.ndim != dimensions or truth.shape != guess.shape or len(truth) != len(indices):
        raise ClinicalError(
            f"Labels of shape {truth.shape}, predictions of shape {guess.shape} and "
            f"{len(indices)} cluster indices do not match. Give one of each for every row."
        )
    _require(np.abs(truth) <= _LARGEST, "label is missing, infinite or too large")
    _require(np.abs(guess) <= _LARGEST, "prediction is missing, infinite or too large")
    return truth, guess


def positives(labels: ArrayLike) -> Flags:
    """Which labels are 1. Anything but 0 or 1 is an error, never a silent negative."""
    truth = np.asarray(labels, dtype=float)
    positive: Flags = truth == 1
    _require(positive | (truth == 0), "label is neither 0 nor 1")
    return positive


def tally(groups: Indices, indices: Indices, size: int, clusters: int) -> sparse.csr_array:
    """A matrix that turns counts of shape (clusters, replicates) into each group's number of rows.

    Its entries are whole numbers, so products are exact and the order of rows cannot matter.
    """
    places = groups.astype(np.int32), indices.astype(np.int32)
    return sparse.csr_array((np.ones(len(groups)), places), shape=(size, clusters))


def _require(valid: Flags, problem: str) -> None:
    if not valid.all():
        row = np.argwhere(~valid)[0][0] + 1
        raise ClinicalError(f"Row {row}: a {problem}. Correct it and score again.")
