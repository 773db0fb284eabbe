"""Paired differences from bootstrap replicates, and Holm's correction."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from inspect_clinical.metrics import Floats

ALPHA = 0.05
POWER = 0.8

# Two orders of summing the same numbers can differ by this much.
_ROUNDING = 1e-12


def p_value(differences: Floats, clusters: int, differing: int) -> float:
    """Twice the share of replicates on the far side of zero. It is never zero.

    A percentile bootstrap is too sure of itself on few clusters, so two bounds hold it back. Both
    fade as the sample grows.

    Args:
        differences: One model's replicates minus the other's, on the same draws.
        clusters: The independent units behind the figure. The p-value is read from Student's t
            and not the normal, as in Hesterberg's expanded percentile interval.
        differing: The clusters in which the models differ at all. No exact test of that many
            paired outcomes can give less than 2 / 2**differing.
    """
    defined = differences[~np.isnan(differences)]
    if clusters < 2 or not defined.size:
        return 1.0
    tail = min(int((defined <= _ROUNDING).sum()), int((defined >= -_ROUNDING).sum()))
    one_sided = min(0.5, (tail + 1) / (defined.size + 1))
    t = special.ndtri(one_sided) * math.sqrt((clusters - 1) / clusters)
    return min(1.0, max(2 * float(special.stdtr(clusters - 1, t)), 2.0 ** (1 - differing)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    adjusted, running = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(np.argsort(p_values, kind="stable").tolist()):
        running = max(running, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = running
    return adjusted


def detectable(differences: Floats, clusters: int, pairs: int) -> float:
    """The true difference that this sample would show four times in five, at Holm's first step."""
    defined = differences[np.isfinite(differences)]
    if clusters < 2 or defined.size < 2 or defined.std() < _ROUNDING:
        return math.nan
    error = defined.std() * math.sqrt(clusters / (clusters - 1))
    quantiles = special.stdtrit(clusters - 1, [1 - ALPHA / pairs / 2, POWER])
    return float(quantiles.sum() * error)
