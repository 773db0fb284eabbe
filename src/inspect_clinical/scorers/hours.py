"""`Hours`: a length of time."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median
from typing import Any

from inspect_clinical._messages import BadItemError
from inspect_clinical.data.items import Item
from inspect_clinical.metrics import Indices, Statistic
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.replies.text import exact
from inspect_clinical.scorers.answer import Measure
from inspect_clinical.scorers.prediction import ArrayMetrics, Prediction, arrays
from inspect_clinical.scorers.rows import Row, column
from inspect_clinical.scorers.structured import NUMBER, Member, number_in

# A longer time is out of range, and its squared error could overflow.
_LIFETIME_HOURS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Hours(Prediction):
    """A number of hours, scored by mean absolute error. A target is a number, 0 or more.

    Attributes:
        key: What the answer's line starts with.
    """

    blind = 48.0

    key: str = field(default="Hours", compare=False)

    def instruction(self) -> str:
        return (
            f'End your reply with one line: "{self.key}: " and then your best estimate, one number.'
        )

    def member(self, context: Mapping[str, Any]) -> Member:
        return Member("hours", NUMBER, "your best estimate in hours, one number")

    def from_json(self, value: Any, context: Mapping[str, Any]) -> Any:
        return number_in(value, _LIFETIME_HOURS)

    def target(self, item: Item) -> str:
        with suppress(ValueError):
            if 0 <= (hours := float(str(item.target))) <= _LIFETIME_HOURS:
                return str(hours)
        raise BadItemError(f"its target must be a number of hours, from 0 to {_LIFETIME_HOURS:,}")

    def write(self, value: Any) -> str:
        return f"{self.key}: {exact(value)}"

    def best_constant(self, pool: Sequence[Item]) -> Any:
        return round(median(float(item.target) for item in pool), 6)

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        from inspect_clinical.replies.quantities import read_hours

        reading = read_hours(text, key=self.key, cut_short=cut_short)
        return Reading(Status.UNREADABLE) if (reading.answer or 0) > _LIFETIME_HOURS else reading

    @cached_property
    def measures(self) -> Sequence[Measure]:
        return [
            Measure("mae", "mean absolute error in hours", self.missing, lower_is_better=True),
            Measure("kappa", "linear kappa over ten bins", self.missing),
            Measure("mse", "mean squared error", self.missing, lower_is_better=True),
            Measure("mape", "mean absolute percentage error", self.missing, lower_is_better=True),
        ]

    def array_metrics(self) -> ArrayMetrics:
        from inspect_clinical.metrics.length_of_stay import length_of_stay, length_of_stay_undefined

        return ArrayMetrics(length_of_stay, length_of_stay_undefined)

    def worst(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        (labels, hours), filled = arrays(rows), column(rows, "filled") > 0
        # Hours have no upper end, so the longest stay here stands in for one.
        longest = max(labels.max(), hours[filled].max(initial=0))
        hours[filled] = (longest * (labels <= longest / 2))[filled]
        return self.of_arrays(labels, hours, indices, clusters)
