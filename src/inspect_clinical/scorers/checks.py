"""What is measured of a summary beside its overlap with the reference."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from inspect_clinical.metrics import Indices, Statistic
from inspect_clinical.scorers.answer import Measure
from inspect_clinical.scorers.rows import Row, floats

Parts = dict[str, tuple[float, float]]
"""By figure: what one row adds to its numerator and to its denominator."""


class Check(ABC):
    """Figures that are ratios of sums over rows.

    Attributes:
        figures: Their names.
        measures: Those that get verdicts.
        leading: Those whose verdicts a report gives in words.
    """

    figures: ClassVar[tuple[str, ...]]
    measures: Sequence[Measure]
    leading: Sequence[Measure]

    @abstractmethod
    def parts(self, stats: Mapping[str, Any]) -> Parts:
        """Those of a row; none if it was not checked."""

    def statistic(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        """The `Estimator` of its figures."""
        return self.pooled([self.parts(row.stats) for row in rows], indices, clusters)

    def pooled(self, parts: Sequence[Parts], indices: Indices, clusters: int) -> Statistic:
        """Its figures from these rows' parts."""
        from inspect_clinical.metrics.pooled import ratios

        pairs = {name: floats(x.get(name, (0, 0)) for x in parts) for name in self.figures}
        return ratios({name: (x[:, 0], x[:, 1]) for name, x in pairs.items()}, indices, clusters)

    @abstractmethod
    def covers(self, row: Row) -> bool:
        """Whether a row's run made this check."""

    def failed(self, row: Row) -> bool:
        """Whether the check has nothing on a row that arms can be compared on."""
        return not self.covers(row)

    def objection(self, rows: Sequence[Row]) -> str:
        """Why its figures can give no verdict on these rows."""
        return ""

    def cautions(self, rows: Sequence[Row]) -> list[str]:
        """As `Answer.cautions`."""
        return []

    def undefined(self, rows: Sequence[Row]) -> dict[str, str]:
        """As `Answer.undefined`."""
        return {}
