"""Scoring a whole prediction file as a log would be, in the layout of the benchmark's results."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from inspect_clinical._messages import ClinicalError, notice, progress
from inspect_clinical.data.cells import Decimal
from inspect_clinical.icu.predictions import read_predictions
from inspect_clinical.icu.terms import FILE_SUFFIX, HOURLY_TASKS, Task
from inspect_clinical.metrics import Floats, bootstrap
from inspect_clinical.scorers.prediction import ONE_CLUSTER
from inspect_clinical.tasks.icu import ANSWERS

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


@dataclass(frozen=True)
class Scored:
    """A file's figures.

    Attributes:
        figures: Each one's value and the two ends of its interval; NaN where undefined.
        counts: The rows, the clusters, the distinct scores and the positive cases.
        undefined: The reason for each undefined figure.
        summary: The reference's JSON.
    """

    figures: dict[str, tuple[float, float, float]]
    counts: dict[str, float]
    undefined: dict[str, str]
    summary: dict[str, Any]


def score_file(
    task: Task, path: Path, samples: pl.DataFrame, resample: str, decimal: Decimal | None = None
) -> Scored:
    """Score the file's predictions for these samples, from `read_listfile` or from a cohort."""
    indices, clusters = bootstrap.cluster_indices(_clusters(task, samples, resample).to_list())
    found, unused = read_predictions(path, task, samples, decimal)
    if unused:
        notice(f"{unused:,} rows of {path} are for other samples, and are not scored.")
    answer, labels = ANSWERS[task], samples["label"].to_numpy().astype(np.float64)
    statistic = answer.of_arrays(labels, found, indices, clusters)
    values = bootstrap.estimate(statistic, clusters)
    with progress("Resampling", answer.replicates) as advance:

        def watched(draws: Floats) -> dict[str, Floats]:
            advance(len(draws))
            return statistic(draws)

        replicates = bootstrap.resample(watched, bootstrap.draw_counts(clusters, answer.replicates))
    undefined = answer.undefined_on(labels, found, indices)
    if clusters < 2:
        replicates = {name: np.full_like(drawn, np.nan) for name, drawn in replicates.items()}
        undefined["intervals"] = ONE_CLUSTER
    sizes = {"n": len(samples), "clusters": clusters} | answer.counts(labels, found)
    summary = reference_summary(values, replicates)
    for name in undefined.keys() & values.keys():
        summary[reference_name(name)]["undefined"] = undefined[name]
    summary |= {"resample": resample} | {name: int(size) for name, size in sizes.items()}
    figures = {name: (values[name], *bootstrap.interval(replicates[name])) for name in values}
    return Scored(figures, sizes, undefined, summary)


def _clusters(task: Task, samples: pl.DataFrame, resample: str) -> pl.Series:
    """Each sample's patient or id. From a listfile, named as a cohort would name them."""
    if (name := "id" if resample == "row" else "patient") in samples.columns:
        return samples[name]
    if resample == "row":
        stay = pl.col("file").str.strip_suffix(FILE_SUFFIX)
        if task in HOURLY_TASKS:
            stay = pl.format("{}_h{}", stay, pl.col("hours").cast(pl.String).str.strip_suffix(".0"))
        return samples.select(stay).to_series()
    patients = samples["file"].str.extract(r"^(.+)_episode\d+(?:_timeseries(?:\.csv)?)?$")
    if patients.has_nulls():
        raise ClinicalError(
            f"The listfile's stays are not all named like 123_episode1{FILE_SUFFIX}, so their "
            "patients are unknown. Give the cohort with --data, or use --resample row."
        )
    return patients.replace({name: unquote(name) for name in patients.unique()})


def reference_name(figure: str) -> str:
    """The benchmark's name for a figure. One that it lacks, such as `brier`, keeps its own."""
    label = figure.removeprefix("auroc_")
    return f"ROC AUC of task {label}" if label.isdigit() else _NAMES.get(figure, figure)


def reference_summary(values: Mapping[str, float], drawn: Mapping[str, Floats]) -> dict[str, Any]:
    """`n_iters`, and each figure's value with the statistics of its replicates.

    What is undefined is None, as JSON has no NaN. Replicates in which a figure is undefined are
    left out of its statistics, and counted under `undefined replicates` if there are any.
    """
    summary: dict[str, Any] = {"n_iters": len(next(iter(drawn.values())))}
    for figure, value in values.items():
        defined = drawn[figure][~np.isnan(drawn[figure])]
        spread = [f(defined) if defined.size else np.nan for f in (np.mean, np.median, np.std)]
        found = zip(_STATISTICS, (value, *spread, *bootstrap.interval(defined)), strict=True)
        entry = summary[reference_name(figure)] = {k: None if np.isnan(x) else x for k, x in found}
        if lost := drawn[figure].size - defined.size:
            entry["undefined replicates"] = lost
    return summary
