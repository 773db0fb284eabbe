"""What the numeric answers share: a missing one is filled in, and arrays can be measured too.

A row stores `label`, `prediction` (the one that was scored) and `filled` (whether it stands in
for a missing answer).
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, ClassVar, NamedTuple, Self

from inspect_clinical._messages import notice_once
from inspect_clinical.data.items import Item
from inspect_clinical.metrics import REPLICATES, Floats, Indices, Statistic
from inspect_clinical.scorers.answer import Answer, Case, MissingRule
from inspect_clinical.scorers.rows import Mark, Row, column, count_clusters, epochs

ONE_CLUSTER = "there is only one patient or row to resample"
STATUS = "status"


class ArrayMetrics(NamedTuple):
    """The functions that measure a type's labels and predictions."""

    statistic: Callable[[Floats, Floats, Indices, int], Statistic]
    undefined: Callable[[Floats, Floats], dict[str, str]]


@dataclass(frozen=True, kw_only=True)
class Prediction(Answer):
    """A number, or one for each label."""

    version = 3
    run_options: ClassVar[tuple[str, ...]] = ("fill", "resample")
    adjustable = ("resample",)
    tokens: ClassVar[int] = 1024
    flags = ("filled",)
    blind: ClassVar[float] = 0.5  # The fill where there are no training samples.

    fill: Any = None  # What stands in for a missing answer: the reply of `baseline/constant`.
    resample: str = "patient"  # What the intervals draw: `patient`, which is the cluster, or `row`.
    replicates: int = REPLICATES  # How many draws an interval takes.

    @abstractmethod
    def array_metrics(self) -> ArrayMetrics:
        """Imported only when they are needed, since they load NumPy."""

    def of_arrays(
        self, labels: Floats, predictions: Floats, indices: Indices, clusters: int
    ) -> Statistic:
        """Every figure that has an interval, the headline first."""
        return self.array_metrics().statistic(labels, predictions, indices, clusters)

    def undefined_on(self, labels: Floats, predictions: Floats, indices: Indices) -> dict[str, str]:
        """The reason for each of those figures that has no value."""
        return self.array_metrics().undefined(labels, predictions)

    @abstractmethod
    def worst(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        """The figures with each missing answer at its worst."""

    def counts(self, labels: Floats, predictions: Floats) -> dict[str, float]:
        """What a reader needs beside the figures: ties blunt a ranking, and few cases shake it."""
        return {"distinct_scores": float(len(set(predictions.ravel().tolist())))}

    def for_task(self, wording: str, train: Sequence[Item]) -> Self:
        if train:
            return replace(self, fill=self.best_constant(train))
        notice_once(f"There is no training data, so a missing answer is scored as {self.blind:g}.")
        return replace(self, fill=self.blind)

    def to_json(self, target: Any) -> Any:
        return float(target)

    def grade(self, answer: Any, case: Case) -> Mark:
        fill = self.fill if case.reply.score_fill is None else case.reply.score_fill
        value = {"prediction": fill if answer is None else answer, "label": float(case.target)}
        stats = {**value, "filled": answer is None}
        if answer is None:
            return Mark(None, value, stats, [f"Scored as {fill:g}."])
        return Mark(repr(answer).removesuffix(".0"), value, stats)

    def mark(self, case: Case) -> Mark:
        mark = super().mark(case)
        # In the viewer's list, a number that was filled in would pass for the model's.
        mark.value = {**mark.value, STATUS: mark.status.value}
        return mark

    @cached_property
    def missing(self) -> MissingRule:
        """The rule of all its measures."""
        sentence = (
            "A missing answer takes the training prevalence or median. A verdict must also hold "
            "with the winner's missing answers filled in at their worst."
        )
        return MissingRule(sentence, worst=self.worst)

    @property
    def draws(self) -> int:
        return self.replicates

    def statistic(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        return self.of_arrays(*arrays(rows), indices, clusters)

    def outcome(self, name: str, row: Row) -> object:
        return row.stats["prediction"]

    def resampled(self, rows: Sequence[Row]) -> Sequence[Row]:
        return [replace(row, cluster=row.id) for row in rows] if self.resample == "row" else rows

    def details(self, rows: Sequence[Row]) -> dict[str, float]:
        each = [self.counts(*arrays(epoch)) for epoch in epochs(rows)]
        return {name: fmean(epoch[name] for epoch in each) for name in each[0]}

    def undefined(self, rows: Sequence[Row]) -> dict[str, str]:
        reasons, name = self._undefined(rows), self.headline.name
        answered = [row for row in rows if row.answered]
        alone = self._undefined(answered).get(name) if answered else "no sample was answered"
        if alone:
            reasons[f"{name}_answered"] = alone
        if count_clusters(rows) < 2:
            reasons["intervals"] = ONE_CLUSTER
        return reasons

    def _undefined(self, rows: Sequence[Row]) -> dict[str, str]:
        """A figure that any epoch defines is not undefined."""
        from inspect_clinical.metrics.bootstrap import cluster_indices

        each = [
            self.undefined_on(*arrays(epoch), cluster_indices([row.cluster for row in epoch])[0])
            for epoch in epochs(rows)
        ]
        return {name: why for name, why in each[0].items() if all(name in x for x in each)}

    def warnings(self, rows: Sequence[Row], figures: Mapping[str, float]) -> list[str]:
        if not figures["filled"]:
            return []
        return [
            f"{figures['filled']:.1%} of the predictions were missing, and were filled in with the "
            "training prevalence or median. The figure that ends in _answered leaves out the "
            "samples that have no answer."
        ]

    def shared_rules(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {**super().shared_rules(settings), "resample": self.resample}

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"resample": self.resample, "replicates": self.replicates}


def arrays(rows: Sequence[Row]) -> tuple[Floats, Floats]:
    """The labels, and the predictions that were scored."""
    return column(rows, "label"), column(rows, "prediction")
