"""`boosting`: scikit-learn's histogram trees on the summary features, one model an output.

The trees are stored as plain arrays, which outlive its versions and need no pickle.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.special import expit

from inspect_clinical._messages import ClinicalError, progress
from inspect_clinical.baselines.icu import trainer
from inspect_clinical.baselines.icu.trainer import Arrays, Features, Setup, TabularSettings, Weights
from inspect_clinical.icu.terms import Task
from inspect_clinical.metrics import Floats

VERSION = 1

_CHECKED_ROWS = 500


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
    """The settings for a user who gives none, which are the same for every task."""
    return BoostingSettings()


def train(setup: Setup[BoostingSettings], scratch: Path) -> Weights:
    """Add trees until the validation loss stops falling, and keep those up to its lowest."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    hours = setup.tasks == ("length_of_stay",)
    learning, held = trainer.examples(setup, "train"), trainer.examples(setup, "validation")
    columns = _informative(learning.x)
    # In the precision that scikit-learn works in, or it would copy them for every output.
    x, held_x = (part.x[:, columns].astype(np.float64) for part in (learning, held))
    y, held_y = (np.log1p(np.maximum(p.y, 0)) if hours else p.y for p in (learning, held))
    del learning, held
    kind = HistGradientBoostingRegressor if hours else HistGradientBoostingClassifier
    settings = setup.settings.model_dump(exclude={"rows", "seed"})
    arrays, counts = {"columns": columns}, []
    with progress("Growing trees", y.shape[1] * setup.settings.max_iter) as advance:
        for output, labels in enumerate(y.T):
            fixed = None if hours else trainer.lone_class_logit(labels)
            forest: Arrays = {"baseline": np.asarray(fixed)}
            if fixed is None:
                model = _reporting(kind, advance)(**settings, random_state=setup.settings.seed)
                model.set_params(early_stopping=bool(len(held_x)))
                validation = {"X_val": held_x, "y_val": held_y[:, output]} if len(held_x) else {}
                model.fit(x, labels, **validation)
                advance(max(model.max_iter - len(model.validation_score_), 0))
                # The first score is that of no trees at all.
                curve = model.validation_score_[1:]
                trees = int(curve.argmax()) + 1 if validation else model.n_iter_
                forest = forest_of(model, x, trees)
            arrays |= {f"{output}.{key}": array for key, array in forest.items()}
            counts.append(len(forest.get("roots", ())))
    return arrays, {"trees": counts if len(counts) > 1 else counts[0]}


def predict(setup: Setup[Any], arrays: Arrays, task: Task, rows: pl.DataFrame) -> Floats:
    """A probability from the log odds, or hours from their logarithm."""
    forests: dict[int, dict[str, Any]] = {}
    for key in arrays.keys() - {"columns"}:
        output, _, name = key.partition(".")
        forests.setdefault(int(output), {})[name] = arrays[key]

    def apply(x: Features) -> Floats:
        x = x[:, arrays["columns"]]
        scores = np.column_stack([raw_scores(forests[output], x) for output in sorted(forests)])
        return np.asarray(np.expm1(scores) if task == "length_of_stay" else expit(scores))

    return trainer.predict_in_parts(task, setup.cohort, rows, apply)


def _informative(x: Features) -> Any:
    """The columns that a tree could split on, or one that it cannot if there are none."""
    missing = np.isnan(x)
    varied = np.fmin.reduce(x) < np.fmax.reduce(x)
    useful = varied | (missing.any(axis=0) & ~missing.all(axis=0))
    return np.flatnonzero(useful) if useful.any() else np.array([missing.sum(axis=0).argmin()])


def _reporting(kind: type, advance: Callable[[float], None]) -> Any:
    """A booster that reports each tree, since one fit can take minutes and has no callback."""

    class Reporting(kind):  # type: ignore[misc]
        # Called after each tree's validation. Should scikit-learn rename it, only progress is lost.
        def _should_stop(self, scores: Any) -> Any:
            advance(1)
            return super()._should_stop(scores)

    return Reporting


def forest_of(model: Any, x: NDArray[Any], trees: int) -> Arrays:
    """A fitted model's first trees.

    The trees are private to scikit-learn, so the copy is checked against it on some of `x`.
    """
    x = x[:_CHECKED_ROWS]
    staged = getattr(model, "staged_decision_function", model.staged_predict)(x)
    expected = next(scores for count, scores in enumerate(staged, 1) if count == trees)
    try:
        nodes = [stage[0].nodes for stage in model._predictors[:trees]]
        forest = _flattened(nodes, float(model._baseline_prediction.item()))
        if np.allclose(raw_scores(forest, x), expected.ravel(), rtol=0, atol=1e-9):
            return forest
    except (AttributeError, LookupError, ValueError):
        pass
    raise ClinicalError(
        "This scikit-learn lays out its trees in a new way, so they cannot be stored. "
        "Upgrade inspect_clinical, or install scikit-learn 1.9."
    )


def raw_scores(forest: Arrays, x: NDArray[Any]) -> Floats:
    """The sum of the trees: log odds, or the regression's target. All trees step down at once."""
    scores = np.full(len(x), forest["baseline"], np.float64)
    if "roots" not in forest:
        return scores
    nodes = np.tile(forest["roots"], (len(x), 1))
    for _ in range(int(forest["depth"])):
        values = np.take_along_axis(x, forest["feature"][nodes], axis=1)
        left = values <= forest["threshold"][nodes]
        left |= np.isnan(values) & forest["missing_left"][nodes]
        nodes = np.where(left, forest["left"][nodes], forest["right"][nodes])
    return np.asarray(scores + forest["value"][nodes].sum(axis=1))


def _flattened(trees: Sequence[NDArray[Any]], baseline: float) -> Arrays:
    sizes = [len(tree) for tree in trees]
    roots = np.cumsum(sizes) - sizes
    nodes, offsets = np.concatenate(trees), np.repeat(roots, sizes)
    leaf = nodes["is_leaf"].astype(bool)
    # A leaf leads to itself, so that trees of any depth can take the same number of steps.
    children = {
        side: np.where(leaf, np.arange(len(nodes)), nodes[side] + offsets).astype(np.int32)
        for side in ("left", "right")
    }
    return {
        "baseline": np.asarray(baseline),
        "depth": np.asarray(nodes["depth"].max(), np.int32),
        "roots": roots.astype(np.int32),
        "feature": np.where(leaf, 0, nodes["feature_idx"]).astype(np.int32),
        "threshold": nodes["num_threshold"].astype(np.float64),
        "missing_left": nodes["missing_go_to_left"].astype(bool),
        "value": nodes["value"].astype(np.float64),
        **children,
    }
