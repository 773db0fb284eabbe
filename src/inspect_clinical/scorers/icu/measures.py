"""Each ICU task's measures, from arrays or from stored rows.

A row's statistics are `label`, `prediction` (the one that was scored) and `filled` (whether it
stands in for a missing answer). For phenotyping each is a list, in the order of `phenotypes`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from inspect_clinical.icu.terms import Task
from inspect_clinical.metrics.binary import binary, binary_undefined
from inspect_clinical.metrics.bootstrap import Floats, Indices, Measure
from inspect_clinical.metrics.length_of_stay import length_of_stay, length_of_stay_undefined
from inspect_clinical.metrics.multilabel import defined_labels, multilabel, multilabel_undefined
from inspect_clinical.scorers.figures import column
from inspect_clinical.scorers.rows import Row

ONE_CLUSTER = "there is only one patient or row to resample"


@dataclass(frozen=True)
class Measures:
    """How one task is measured.

    Attributes:
        of_arrays: From labels, predictions, cluster indices and the number of clusters.
        undefined: The reason for each figure that is undefined on labels and predictions.
        replicates: The benchmark's number of resamples.
    """

    headline: str
    of_arrays: Callable[[ArrayLike, ArrayLike, Indices, int], Measure]
    undefined: Callable[[ArrayLike, ArrayLike], dict[str, str]]
    replicates: int

    def of_rows(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Measure:
        """The task's `MeasureOf`."""
        return self.of_arrays(*arrays(rows), indices, clusters)


MEASURES: dict[Task, Measures] = {
    "mortality": Measures("auroc", binary, binary_undefined, 10_000),
    "decompensation": Measures("auroc", binary, binary_undefined, 1_000),
    "length_of_stay": Measures("mae", length_of_stay, length_of_stay_undefined, 1_000),
    "phenotyping": Measures("macro_auroc", multilabel, multilabel_undefined, 10_000),
}


def arrays(rows: Sequence[Row]) -> tuple[Floats, Floats]:
    """The labels, and the predictions that were scored."""
    return column(rows, "label"), column(rows, "prediction")


def clustered(rows: Sequence[Row], resample: str) -> Sequence[Row]:
    """The rows with the clusters to resample: `patient`, as they are stored, or `row`."""
    return [replace(row, cluster=row.id) for row in rows] if resample == "row" else rows


def counts(task: Task, labels: Floats, predictions: Floats) -> dict[str, float]:
    """What a reader needs beside the figures: ties blunt a ranking, and few cases make it shaky."""
    found = {"distinct_scores": float(len(np.unique(predictions)))}
    if task != "length_of_stay":
        found["positives"] = float(labels.sum())
    if task == "phenotyping":
        found["macro_auroc_labels"] = float(defined_labels(labels).sum())
    return found
