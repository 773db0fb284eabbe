"""Figures and their replicates in the layout of the ICU benchmark's JSON results."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from inspect_clinical.metrics.bootstrap import Floats, interval

_NAMES = {
    "auroc": "AUC of ROC",
    "auprc": "AUC of PRC",
    "min_se_ppv": "min(+P, Se)",
    "kappa": "Kappa",
    "mae": "MAD",
    "mse": "MSE",
    "mape": "MAPE",
    "macro_auroc": "Macro ROC AUC",
    "micro_auroc": "Micro ROC AUC",
    "weighted_auroc": "Weighted ROC AUC",
}
_STATISTICS = ("value", "mean", "median", "std", "2.5% percentile", "97.5% percentile")


def reference_name(figure: str) -> str:
    """The benchmark's name for a figure. One that it lacks, such as `brier`, keeps its own."""
    label = figure.removeprefix("auroc_")
    return f"ROC AUC of task {label}" if label.isdigit() else _NAMES.get(figure, figure)


def reference_summary(
    values: Mapping[str, float], replicates: Mapping[str, Floats]
) -> dict[str, Any]:
    """`n_iters`, and each figure's value, mean, median, standard deviation and percentiles.

    What is undefined is None, as JSON has no NaN. Replicates in which a figure is undefined are
    left out of its statistics, and counted under `undefined replicates` if there are any.

    Args:
        values: The figures on the data as it is, from `estimate`.
        replicates: The same figures, from `resample`.
    """
    summary: dict[str, Any] = {"n_iters": len(next(iter(replicates.values())))}
    for figure, value in values.items():
        summary[reference_name(figure)] = _statistics(value, replicates[figure])
    return summary


def _statistics(value: float, replicates: Floats) -> dict[str, float | None]:
    defined = replicates[~np.isnan(replicates)]
    spread = [f(defined) if defined.size else np.nan for f in (np.mean, np.median, np.std)]
    numbers = [None if np.isnan(x) else float(x) for x in (value, *spread, *interval(defined))]
    statistics = dict(zip(_STATISTICS, numbers, strict=True))
    if lost := replicates.size - defined.size:
        statistics["undefined replicates"] = lost
    return statistics
