"""scikit-learn's boosted trees as plain arrays, which outlive its versions and need no pickle."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspect_clinical._errors import ClinicalError
from inspect_clinical.icu.window import Floats

Forest = Mapping[str, NDArray[Any]]

_CHECKED_ROWS = 500


def forest_of(model: Any, x: NDArray[Any], trees: int) -> Forest:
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


def raw_scores(forest: Forest, x: NDArray[Any]) -> Floats:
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


def _flattened(trees: Sequence[NDArray[Any]], baseline: float) -> Forest:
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
