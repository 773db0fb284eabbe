"""`boosting`: scikit-learn's histogram trees on the summary features, one model an output."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.special import expit

from inspect_clinical._progress import progress
from inspect_clinical.baselines.icu.tabular import (
    Features,
    TabularSettings,
    examples,
    lone_class_logit,
    predict_in_parts,
)
from inspect_clinical.baselines.icu.trainer import Job, Learnt, Weights
from inspect_clinical.baselines.icu.trees import Forest, forest_of, raw_scores
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import Task
from inspect_clinical.icu.window import Floats

VERSION = 1


class BoostingSettings(TabularSettings):
    """As scikit-learn names them. Validation chooses the number of trees, up to `max_iter`."""

    max_iter: PositiveInt = 500
    n_iter_no_change: PositiveInt = 50
    learning_rate: PositiveFloat = 0.04
    max_depth: PositiveInt = 4
    min_samples_leaf: PositiveInt = 30
    l2_regularization: NonNegativeFloat = 5
    max_features: float = Field(default=0.2, gt=0, le=1)
    max_bins: int = Field(default=63, ge=2, le=255)
    seed: int = Field(default=0, ge=0, lt=2**32)


def defaults(name: str, tasks: tuple[Task, ...]) -> BoostingSettings:
    """The same for every task."""
    return BoostingSettings()


def train(job: Job[BoostingSettings]) -> Weights:
    """Add trees until the validation loss stops falling, and keep those up to its lowest."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    hours = job.tasks == ("length_of_stay",)
    learning, held = examples(job, "train"), examples(job, "validation")
    columns = _informative(learning.x)
    # In the precision that scikit-learn works in, or it would copy them for every output.
    x, held_x = (part.x[:, columns].astype(np.float64) for part in (learning, held))
    y, held_y = (np.log1p(np.maximum(p.y, 0)) if hours else p.y for p in (learning, held))
    del learning, held
    kind = HistGradientBoostingRegressor if hours else HistGradientBoostingClassifier
    settings = job.settings.model_dump(exclude={"rows", "seed"})
    arrays, counts = {"columns": columns}, []
    with progress("Growing trees", y.shape[1] * job.settings.max_iter) as advance:
        for output, labels in enumerate(y.T):
            fixed = None if hours else lone_class_logit(labels)
            forest: Forest = {"baseline": np.asarray(fixed)}
            if fixed is None:
                model = kind(**settings, random_state=job.settings.seed)
                model.set_params(early_stopping=bool(len(held_x)))
                validation = {"X_val": held_x, "y_val": held_y[:, output]} if len(held_x) else {}
                with _watched(model, advance):
                    model.fit(x, labels, **validation)
                # The first score is that of no trees at all.
                curve = model.validation_score_[1:]
                forest = forest_of(
                    model, x, int(curve.argmax()) + 1 if validation else model.n_iter_
                )
            arrays |= {f"{output}.{key}": array for key, array in forest.items()}
            counts.append(len(forest.get("roots", ())))
    return Weights(arrays, {"trees": counts if len(counts) > 1 else counts[0]})


def predict(model: Learnt[Any], task: Task, cohort: Cohort, rows: pl.DataFrame) -> Floats:
    """A probability from the log odds, or hours from their logarithm."""
    arrays = model.weights.arrays
    forests: dict[int, dict[str, Any]] = {}
    for key in arrays.keys() - {"columns"}:
        output, _, name = key.partition(".")
        forests.setdefault(int(output), {})[name] = arrays[key]

    def apply(x: Features) -> Floats:
        x = x[:, arrays["columns"]]
        scores = np.column_stack([raw_scores(forests[output], x) for output in sorted(forests)])
        return np.asarray(np.expm1(scores) if task == "length_of_stay" else expit(scores))

    return predict_in_parts(task, cohort, rows, apply)


def _informative(x: Features) -> Any:
    """The columns that a tree could split on, or one that it cannot if there are none."""
    missing = np.isnan(x)
    varied = np.fmin.reduce(x) < np.fmax.reduce(x)
    useful = varied | (missing.any(axis=0) & ~missing.all(axis=0))
    return np.flatnonzero(useful) if useful.any() else np.array([missing.sum(axis=0).argmin()])


@contextmanager
def _watched(model: Any, advance: Callable[[float], None]) -> Iterator[None]:
    """Report the trees grown so far, since one fit can take minutes and has no callback."""
    done, reported = threading.Event(), 0

    def watch() -> None:
        nonlocal reported
        while not done.wait(1):
            grown = len(getattr(model, "_predictors", ()))
            advance(grown - reported)
            reported = grown

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    advance(model.max_iter - reported)
