"""Strings and arrays to numbers and intervals. Nothing here knows of Inspect.

Wherever they are arguments, `indices` holds each row's cluster and `clusters` is the number of
clusters, both from `bootstrap.cluster_indices`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

# The names here load no NumPy, since tasks are declared with them whenever Inspect starts.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]
    Indices = NDArray[np.intp]
else:
    Floats = Indices = Any

Statistic = Callable[[Floats], dict[str, Floats]]
"""Counts of shape (replicates, clusters) to each figure's replicates; NaN where undefined."""

REPLICATES = 10_000
