"""What a risk score would do at the bedside, threshold by threshold."""

from dataclasses import dataclass

import numpy as np

from inspect_clinical.metrics.bootstrap import Floats


@dataclass(frozen=True)
class Ranking:
    """For each distinct score from the top: how many rows reach it, and how many of them are 1."""

    scores: Floats
    flagged: Floats
    caught: Floats

    @classmethod
    def of(cls, labels: Floats, scores: Floats) -> "Ranking":
        distinct, place = np.unique(-scores, return_inverse=True)
        sums = (np.bincount(place, weights).cumsum() for weights in (np.ones(len(labels)), labels))
        return cls(-distinct, *sums)

    def caught_among(self, alerts: Floats) -> Floats:
        """The cases among the top rows. Where ties straddle the cut, the mean over their orders."""
        flagged, caught = (np.append(0, sums) for sums in (self.flagged, self.caught))
        return np.asarray(np.interp(alerts, flagged, caught), dtype=np.float64)

    def net_benefit(self, thresholds: Floats) -> Floats:
        """Cases found per row, less false alarms at the odds of each threshold (Vickers)."""
        reached = np.searchsorted(-self.scores, -thresholds, side="right")
        caught, flagged = (np.append(0, sums)[reached] for sums in (self.caught, self.flagged))
        benefit: Floats = caught - (flagged - caught) * thresholds / (1 - thresholds)
        return benefit / float(self.flagged[-1])


def calibration_bins(
    labels: Floats, scores: Floats, clusters: list[str], least: int, bins: int = 10
) -> list[tuple[float, float, int]]:
    """(mean score, share of cases, rows) in bins of like size, each of `least` clusters or more.

    Tied scores share a bin, so there may be fewer bins than asked for.
    """
    edges = np.unique(np.quantile(scores, np.arange(1, bins) / bins, method="lower"))
    place = np.searchsorted(edges, scores)
    groups: list[list[int]] = [[]]
    for index in range(len(edges) + 1):
        groups[-1] += np.flatnonzero(place == index).tolist()
        if len({clusters[row] for row in groups[-1]}) >= least:
            groups.append([])
    rest = groups.pop()
    if groups:
        groups[-1] += rest
    return [(float(scores[g].mean()), float(labels[g].mean()), len(g)) for g in groups]
