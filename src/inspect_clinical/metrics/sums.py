"""Figures that need only a few sums over the clusters that are drawn."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from inspect_clinical.metrics import Floats, Indices
from inspect_clinical.metrics.bootstrap import cluster_sums


@dataclass(frozen=True)
class OfSums:
    """A `Statistic`. Several are joined, as one wide matrix product is quicker than many narrow.

    Attributes:
        totals: Each cluster's, with a column for each sum.
        figures: From the replicates' sums, with a row for each sum.
    """

    totals: Floats
    figures: Callable[[Floats], dict[str, Floats]]

    def __call__(self, counts: Floats) -> dict[str, Floats]:
        return self.figures((counts @ self.totals).T)

    def suffixed(self, suffix: str) -> "OfSums":
        """With this after each figure's name."""
        return OfSums(self.totals, lambda x: {k + suffix: v for k, v in self.figures(x).items()})


def totals_of(columns: Iterable[Floats], indices: Indices, clusters: int) -> Floats:
    """The `totals` of some values of each sample."""
    return np.column_stack([cluster_sums(column, indices, clusters) for column in columns])


def joined(parts: Sequence[OfSums]) -> OfSums:
    """All the figures of one or more."""
    ends = np.cumsum([part.totals.shape[1] for part in parts]).tolist()

    def figures(sums: Floats) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        for part, start, end in zip(parts, [0, *ends[:-1]], ends, strict=True):
            found |= part.figures(sums[start:end])
        return found

    return OfSums(np.hstack([part.totals for part in parts]), figures)
