"""`logistic` and `linear`: penalised regressions on the standardised summary features."""

import warnings
from pathlib import Path
from statistics import median_low
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.special import expit

from inspect_clinical._messages import notice, progress
from inspect_clinical.baselines.icu import trainer
from inspect_clinical.baselines.icu.trainer import Arrays, Examples, Setup, TabularSettings, Weights
from inspect_clinical.icu.terms import Task
from inspect_clinical.metrics import Floats
from inspect_clinical.metrics.length_of_stay import stay_bins

VERSION = 1

BIN_HOURS = (
    *(11.450379, 35.070846, 59.206531, 83.382723, 107.487817),
    *(131.579534, 155.643957, 179.660558, 254.306624, 585.325890),
)
"""The reference's hours for each bin of the remaining stay."""

_BLOCK_COLUMNS = 32
_ITERATIONS = 1000
_RIDGE_GRID = (1e1, 1e2, 1e3, 1e4, 1e5, 1e6)


class LogisticSettings(TabularSettings):
    """`C` lists the inverse strengths of the penalty that validation chooses among."""

    C: tuple[PositiveFloat, ...] = Field(default=(1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0), min_length=1)
    penalty: Literal["l1", "l2"] = "l2"


class LinearSettings(TabularSettings):
    """Validation chooses among the ridge penalties, and between hours and their logarithm."""

    alpha: tuple[NonNegativeFloat, ...] = Field(default=_RIDGE_GRID, min_length=1)
    target: tuple[Literal["hours", "log"], ...] = Field(default=("hours", "log"), min_length=1)


def defaults(name: str, tasks: tuple[Task, ...]) -> LogisticSettings | LinearSettings:
    """The reference's grid for `logistic`."""
    return LogisticSettings() if name == "logistic" else LinearSettings()


def train(setup: Setup[Any], scratch: Path) -> Weights:
    """Standardise on the training rows, then fit each candidate."""
    learning, held = trainer.examples(setup, "train"), trainer.examples(setup, "validation")
    mean, scale = _standardisation(learning.x)
    for part in (learning, held):
        _standardise(part.x, mean, scale)
    if setup.name == "linear":
        arrays, chosen = _ridge(learning, held, setup.settings)
    elif setup.tasks == ("length_of_stay",):
        arrays, chosen = _logistic(_binned(learning), _binned(held), setup.settings)
        arrays = {**arrays, "bin_hours": np.array(BIN_HOURS)}
    else:
        arrays, chosen = _logistic(learning, held, setup.settings)
    return {"mean": mean, "scale": scale, **arrays}, chosen


def predict(setup: Setup[Any], arrays: Arrays, task: Task, rows: pl.DataFrame) -> Floats:
    """A probability, the hours of the likeliest bin, or the regression's hours."""

    def apply(x: NDArray[Any]) -> Floats:
        z = _standardise(x.astype(np.float64), arrays["mean"], arrays["scale"])
        if setup.name == "linear":
            return _hours(z, arrays)
        scores = _scores(z, arrays)
        if task == "length_of_stay":
            return np.asarray(arrays["bin_hours"][scores.argmax(axis=1), None])
        return np.asarray(expit(scores))

    return trainer.predict_in_parts(task, setup.cohort, rows, apply)


def _standardisation(x: NDArray[Any]) -> tuple[Floats, Floats]:
    """Each column's mean, and its deviation once gaps hold that mean. Dead columns get infinity."""
    mean, scale = np.empty((2, x.shape[1]))
    for start in range(0, x.shape[1], _BLOCK_COLUMNS):
        columns = slice(start, start + _BLOCK_COLUMNS)
        block = x[:, columns].astype(np.float64)
        mean[columns] = np.nansum(block, axis=0) / np.maximum((~np.isnan(block)).sum(axis=0), 1)
        scale[columns] = np.sqrt(np.nansum((block - mean[columns]) ** 2, axis=0) / len(x))
    return mean, np.where(scale > 1e-7 * np.abs(mean), scale, np.inf)


def _standardise(x: NDArray[Any], mean: Floats, scale: Floats) -> NDArray[Any]:
    # In place, since 100,000 rows take 300 MB.
    x -= mean
    x /= scale
    x[~np.isfinite(x)] = 0
    return x


def _scores(z: NDArray[Any], arrays: Arrays) -> Floats:
    return np.asarray(z @ arrays["coefficients"].T.astype(z.dtype) + arrays["intercepts"])


def _hours(z: NDArray[Any], arrays: Arrays) -> Floats:
    # One absurd reading must not give a stay longer than any seen in training.
    scores = np.clip(_scores(z, arrays), 0, arrays["highest"])
    return np.asarray(np.expm1(scores) if arrays["logarithm"] else scores)


def _grid(penalties: tuple[float, ...], held: Examples) -> list[float]:
    return sorted(penalties) if len(held.x) else [median_low(penalties)]


def _binned(part: Examples) -> Examples:
    return Examples(part.x, np.eye(len(BIN_HOURS))[stay_bins(part.y[:, 0])])


def _logistic(learning: Examples, held: Examples, settings: LogisticSettings) -> Weights:
    """Weaken the penalty until the validation loss rises. Each output is one against the rest."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    grid = _grid(settings.C, held)
    solver = {"l1_ratio": 1, "solver": "liblinear"} if settings.penalty == "l1" else {}
    models = [
        LogisticRegression(max_iter=_ITERATIONS, warm_start=True, random_state=42, **solver)
        for _ in learning.y.T
    ]
    lowest = np.inf
    with progress("Fitting regressions", len(grid) * len(models)) as advance:
        for strength in grid:
            weights, intercepts = np.zeros((len(models), learning.x.shape[1])), []
            converged = True
            for row, model, labels in zip(weights, models, learning.y.T, strict=True):
                if (intercept := trainer.lone_class_logit(labels)) is None:
                    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                        model.set_params(C=strength).fit(learning.x, labels)
                    row[:], intercept = model.coef_[0], float(model.intercept_[0])
                    converged &= bool(model.n_iter_[0] < _ITERATIONS)
                intercepts.append(intercept)
                advance(1)
            arrays = {"coefficients": weights, "intercepts": np.array(intercepts)}
            # Clipped, so that one absurd reading cannot decide.
            scores = np.clip(_scores(held.x, arrays), -15, 15)
            loss = (np.logaddexp(0, scores) - held.y * scores).sum()
            if loss > lowest:
                break
            lowest, best, chosen, settled = loss, arrays, {"C": strength}, converged
    if not settled:
        notice(f"The regression had not converged after {_ITERATIONS} steps. Try a smaller -M C.")
    return best, chosen


def _ridge(learning: Examples, held: Examples, settings: LinearSettings) -> Weights:
    """The candidate with the least absolute error on validation."""
    from sklearn.linear_model import LinearRegression, Ridge

    grid = _grid(settings.alpha, held)
    hours = np.maximum(learning.y, 0)
    targets = np.hstack([np.log1p(hours) if kind == "log" else hours for kind in settings.target])
    candidates = []
    with progress("Fitting regressions", len(grid)) as advance:
        for alpha in grid:
            # Without a penalty the problem is singular, and single precision is not enough.
            x = learning.x if alpha else learning.x.astype(np.float64)
            model = (Ridge(alpha) if alpha else LinearRegression(copy_X=False)).fit(x, targets)
            weights = model.coef_.reshape(len(settings.target), -1).astype(np.float64)
            for column, kind in enumerate(settings.target):
                arrays = {
                    "coefficients": weights[[column]],
                    "intercepts": np.atleast_1d(model.intercept_)[[column]].astype(np.float64),
                    "highest": np.asarray(targets[:, column].max()),
                    "logarithm": np.asarray(kind == "log"),
                }
                error = np.abs(_hours(held.x, arrays) - held.y).sum()
                candidates.append((error, arrays, {"alpha": alpha, "target": kind}))
            advance(1)
    return min(candidates, key=lambda candidate: candidate[0])[1:]
