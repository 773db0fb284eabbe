"""How well two series agree, and the interval of a small sample's share."""

import math

import numpy as np
from scipy import sparse, special

from inspect_clinical.metrics import Floats, Indices, Statistic
from inspect_clinical.metrics.bootstrap import cluster_sums, ratio

# A sum of squares this small beside its terms is rounding: the series is constant.
_ROUNDING = 1e-12


def correlations(x: Floats, y: Floats, indices: Indices, clusters: int) -> Statistic:
    """Kendall's tau-b (`kendall`) and Pearson's r (`pearson`); NaN where a series is constant."""
    member = sparse.csr_array((np.ones(len(x)), (indices, np.arange(len(x)))), (clusters, len(x)))
    dx, dy = (np.sign(np.subtract.outer(each, each)).astype(np.int8) for each in (x, y))
    # Tau sums over pairs of rows, so a replicate only reweights the sums over pairs of clusters.
    pairs = [member @ (member @ signs).T for signs in (dx * dy, dx * dx, dy * dy)]
    x, y = x - x.mean(), y - y.mean()
    terms = np.column_stack([np.ones(len(x)), x, y, x * y, x * x, y * y])
    moments = cluster_sums(terms, indices, clusters)

    def statistic(counts: Floats) -> dict[str, Floats]:
        concordance, untied_x, untied_y = (((counts @ each) * counts).sum(axis=1) for each in pairs)
        n, sx, sy, sxy, sxx, syy = (counts @ moments).T
        spread = _squares(sxx, sx, n) * _squares(syy, sy, n)
        return {
            "kendall": ratio(concordance, np.sqrt(untied_x * untied_y)),
            "pearson": ratio(sxy - sx * sy / n, np.sqrt(spread)).clip(-1, 1),
        }

    return statistic


def _squares(of_squares: Floats, of_values: Floats, n: Floats) -> Floats:
    """The sum of squares about the mean."""
    centred = of_squares - of_values**2 / n
    return np.where(centred > _ROUNDING * of_squares, centred, 0)


def wilson(share: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval. A bootstrap would claim certainty for 0 of 30."""
    pull = float(special.ndtri(0.975)) ** 2 / n
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + side) / (1 + pull) for side in (-half, half))
    return max(low, 0.0), min(high, 1.0)
