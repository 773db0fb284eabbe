"""What is fixed for an arm on the validation split: its recalibration, and its thresholds.

Nothing here is chosen from a test row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from inspect_clinical.metrics import Floats, Indices, Statistic
from inspect_clinical.metrics.alerts import Target, Timeline, alerts, threshold_for
from inspect_clinical.metrics.arrays import Flags
from inspect_clinical.metrics.bootstrap import cluster_indices
from inspect_clinical.metrics.calibration import FEWEST, Recalibration, calibration, rarer_outcome
from inspect_clinical.metrics.pooled import nanmeans
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.prediction import arrays
from inspect_clinical.scorers.probability import are_scores
from inspect_clinical.scorers.rows import Row, column, count, count_clusters, of_group

AFTER = "_recalibrated"
"""What follows the name of a figure of the recalibrated risks."""

_MORE = "run more of it (--limit, -T rows), or build the cohort with more stays marked validation"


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
        at = {
            target: alerts(labels, alerted, indices, clusters, timeline)
            for target, alerted in self.alerted(rows).items()
        }
        after = []
        if self.recalibration:
            risks = self.risks(rows)
            brier = nanmeans({"brier": (risks - labels) ** 2}, indices, clusters)
            after = [brier, calibration(labels, risks, indices, clusters)]

        def measure(counts: Floats) -> dict[str, Floats]:
            found = {name + AFTER: x for part in after for name, x in part(counts).items()}
            for target, part in at.items():
                found |= {name_at(name, target): x for name, x in part(counts).items()}
            return found

        return measure


def choose_policy(validation: Sequence[Row], targets: Sequence[Target]) -> Policy:
    """From an arm's validation rows, of all epochs."""
    # A failed call says nothing of the model. Any other missing answer would be missing on a ward.
    rows = [row for row in validation if row.status is not Status.ERRORED]
    if not rows:
        return Policy(lacking="every call on the validation split failed; run it again")
    labels, scores = column(rows, "label"), _scores(rows)
    patients, answered = cluster_indices([row.cluster for row in rows])[0], np.isfinite(scores)
    if labels.min() == labels.max():
        return Policy(lacking=f"the validation sample has only one outcome; {_MORE}")
    if rarer_outcome(labels, patients) < FEWEST:
        few = f"under {FEWEST} patients of one outcome"
        return Policy(lacking=f"the validation sample has {few}; {_MORE}")
    if rarer_outcome(labels[answered], patients[answered]) < FEWEST:
        few = f"under {FEWEST} validation patients of one outcome"
        return Policy(lacking=f"it answered for {few}; read its replies in the validation log")
    fit = Recalibration.fit(labels[answered], scores[answered], are_scores(rows))
    chosen = {target: threshold_for(target, labels, scores) for target in targets}
    cases = [row for row in rows if row.stats["label"]]
    return Policy(
        *(count(rows), count(cases), count_clusters(cases)),
        fit,
        float(labels.mean()),
        {target: x for target, x in chosen.items() if x is not None},
        unfitted="" if fit else f"its validation risks separate the outcomes wholly; {_MORE}",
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
