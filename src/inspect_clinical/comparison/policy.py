"""What is fixed for an arm on the validation split: its recalibration, and its thresholds.

Nothing here is chosen from a test row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from inspect_clinical.metrics import Floats, Indices, Statistic
from inspect_clinical.metrics.alerts import Target, Timeline, alerts, threshold_for
from inspect_clinical.metrics.arrays import Flags
from inspect_clinical.metrics.bootstrap import cluster_indices, ratio
from inspect_clinical.metrics.calibration import FEWEST, Recalibration, calibration, rarer_outcome
from inspect_clinical.metrics.sums import OfSums, joined, totals_of
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.prediction import arrays
from inspect_clinical.scorers.probability import are_scores
from inspect_clinical.scorers.rows import Row, column, count, count_clusters, of_group

AFTER = "_recalibrated"
"""What follows the name of a figure of the recalibrated risks."""

_MORE = "run more of it (--limit, -T rows), or build the cohort with more stays marked validation"
_FINISH = "its run is unfinished or has failed calls, so give the same command again"


def name_at(figure: str, target: Target) -> str:
    """A figure's name at one threshold, as in `ppv(budget=0.1)`."""
    return figure + of_group(target.kind, f"{target.share:g}")


@dataclass(frozen=True)
class Policy:
    """One arm's.

    Attributes:
        samples: The validation samples that it rests on.
        cases: Those of them that had the outcome.
        patients: Whose those are.
        prevalence: Theirs, which stands in for a missing answer once the others are recalibrated.
        lacking: Why it has nothing at all, with the fix.
        unfitted: Why it has no recalibration.
        unmet: Why it has no threshold for a target.
        is_partial: Whether the validation run is unfinished, or has failed calls.
        is_cut: Whether a server cut any of its prompts.
    """

    samples: int = 0
    cases: int = 0
    patients: int = 0
    recalibration: Recalibration | None = None
    prevalence: float = np.nan
    thresholds: Mapping[Target, float] = field(default_factory=dict)
    lacking: str = ""
    unfitted: str = ""
    unmet: Mapping[Target, str] = field(default_factory=dict)
    is_partial: bool = False
    is_cut: bool = False

    def risks(self, rows: Sequence[Row]) -> Floats:
        """The recalibrated risks."""
        assert self.recalibration
        risks = self.recalibration(column(rows, "prediction"))
        return np.where(column(rows, "filled") > 0, self.prevalence, risks)

    def alerted(self, rows: Sequence[Row]) -> dict[Target, Flags]:
        """Which rows raise an alert, at each threshold."""
        scores = _scores(rows)
        return {target: scores >= threshold for target, threshold in self.thresholds.items()}

    def statistic(
        self, rows: Sequence[Row], indices: Indices, clusters: int, horizon: int | None = None
    ) -> Statistic:
        """An `Estimator`. With a `horizon`, the rows are all the hours of their stays."""
        labels = column(rows, "label")
        timeline = _timeline(rows, labels, horizon) if horizon and self.thresholds else None
        parts = []
        if self.recalibration:
            risks = self.risks(rows)
            errors = totals_of([(risks - labels) ** 2, np.ones(len(rows))], indices, clusters)
            brier = OfSums(errors, lambda sums: {"brier": ratio(sums[0], sums[1])})
            parts += [brier.suffixed(AFTER)]
            parts += [calibration(labels, risks, indices, clusters).suffixed(AFTER)]
        parts += [
            alerts(labels, alerted, indices, clusters, timeline).suffixed(name_at("", target))
            for target, alerted in self.alerted(rows).items()
        ]
        return joined(parts) if parts else lambda _: {}


@dataclass(frozen=True)
class HeldOut:
    """All that a policy needs of an arm's validation rows, of all epochs."""

    labels: Floats
    scores: Floats
    patients: Indices
    sizes: tuple[int, int, int]  # A policy's samples, cases and patients.
    are_scores: bool
    is_partial: bool
    is_cut: bool

    @classmethod
    def of(cls, validation: Sequence[Row], unfinished: bool = False) -> "HeldOut":
        # A failed call says nothing of the model. Other missing answers would be missing on a ward.
        rows = [row for row in validation if row.status is not Status.ERRORED]
        cases = [row for row in rows if row.stats["label"]]
        return cls(
            column(rows, "label"),
            _scores(rows),
            cluster_indices([row.cluster for row in rows])[0],
            (count(rows), count(cases), count_clusters(cases)),
            are_scores(validation),
            unfinished or len(rows) < len(validation),
            any(row.prompt_cut for row in validation),
        )


def choose_policy(held: HeldOut, targets: Sequence[Target]) -> Policy:
    """From an arm's answers on the validation split."""
    labels, scores, patients = held.labels, held.scores, held.patients
    if not labels.size:
        return Policy(lacking="every call on the validation split failed; run it again")
    answered = np.isfinite(scores)
    more = _FINISH if held.is_partial else _MORE
    if labels.min() == labels.max():
        return Policy(lacking=f"the validation sample has only one outcome; {more}")
    if rarer_outcome(labels, patients) < FEWEST:
        few = f"under {FEWEST} patients of one outcome"
        return Policy(lacking=f"the validation sample has {few}; {more}")
    if rarer_outcome(labels[answered], patients[answered]) < FEWEST:
        few = f"under {FEWEST} validation patients of one outcome"
        return Policy(lacking=f"it answered for {few}; read its replies in the validation log")
    fit = Recalibration.fit(labels[answered], scores[answered], held.are_scores)
    chosen = {target: threshold_for(target, labels, scores) for target in targets}
    return Policy(
        *held.sizes,
        fit,
        float(labels.mean()),
        {target: x for target, x in chosen.items() if x is not None},
        unfitted="" if fit else f"its validation risks separate the outcomes wholly; {more}",
        unmet={target: _why_unmet(target) for target, x in chosen.items() if x is None},
    )


def _why_unmet(target: Target) -> str:
    if target.kind == "budget":
        return "its highest risk alone takes more than the budget on validation; allow more"
    return "it has no answer for too many of the validation cases; ask for less"


def _scores(rows: Sequence[Row]) -> Floats:
    """A missing answer raises no alert."""
    return np.where(column(rows, "filled") > 0, -np.inf, arrays(rows)[1])


def _timeline(rows: Sequence[Row], labels: Floats, horizon: int) -> Timeline:
    numbers: dict[str, int] = {}
    stays, hours = np.empty(len(rows), np.intp), np.empty(len(rows))
    for index, row in enumerate(rows):
        stay, _, hour = row.id.rpartition("_h")
        stays[index], hours[index] = numbers.setdefault(stay, len(numbers)), int(hour)
    return Timeline.of(labels, stays, hours, horizon)
