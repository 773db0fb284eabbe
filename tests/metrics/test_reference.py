"""Parity with the benchmark's own evaluation scripts, run on invented predictions."""

import json
import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from inspect_clinical.metrics.binary import binary, multilabel
from inspect_clinical.metrics.bootstrap import estimate, resample
from inspect_clinical.metrics.length_of_stay import length_of_stay
from inspect_clinical.tasks.icu.prediction_files import reference_summary

FIXTURES = Path(__file__).parents[1] / "fixtures" / "icu_metrics"
FAMILIES = {"ihm": binary, "decomp": binary, "los": length_of_stay, "pheno": multilabel}


def read(name):
    with tarfile.open(FIXTURES / "predictions.tar.gz") as archive:
        return pl.read_csv(archive.extractfile(name).read())


@pytest.mark.parametrize("scores", ["fine", "ties", "hard", "const"])
@pytest.mark.parametrize("task", FAMILIES)
def test_values_and_intervals_equal_the_reference(task, scores):
    name = f"{task}_{scores}.csv"
    expected = json.loads((FIXTURES / "expected.json").read_text())[name]
    table = read(name)
    assert table["stay"].equals(read(f"{task}_listfile.csv")["stay"])
    labels = table.select("^(y_true|label_.*)$").to_numpy().squeeze()
    predictions = table.select("^pred.*$").to_numpy().squeeze()
    rows, generator = len(table), np.random.RandomState(0)
    draws = [generator.randint(0, rows, rows) for _ in range(expected["n_iters"])]
    counts = np.array([np.bincount(draw, minlength=rows) for draw in draws], dtype=float)

    measure = FAMILIES[task](labels, predictions, np.arange(rows), rows)
    summary = reference_summary(estimate(measure, rows), resample(measure, np.split(counts, 4)))

    assert summary.keys() - {"average_precision", "brier"} == expected.keys()
    for metric, statistics in expected.items():
        assert summary[metric] == pytest.approx(statistics, rel=0, abs=1e-9), metric


def test_what_is_undefined_is_null_and_counted():
    summary = reference_summary(
        {"auroc": np.nan, "kappa": 0.25},
        {"auroc": np.full(3, np.nan), "kappa": np.array([0.0, np.nan, 1.0])},
    )
    summary = json.loads(json.dumps(summary, allow_nan=False))
    assert summary["n_iters"] == 3
    assert summary["AUC of ROC"].pop("undefined replicates") == 3
    assert set(summary["AUC of ROC"].values()) == {None}
    assert summary["Kappa"] == {
        "value": 0.25,
        "mean": 0.5,
        "median": 0.5,
        "std": 0.5,
        "2.5% percentile": 0.025,
        "97.5% percentile": 0.975,
        "undefined replicates": 1,
    }
