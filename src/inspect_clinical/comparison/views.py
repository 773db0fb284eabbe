"""What the headline hides: curves, alert budgets, stay bins, and accuracy against coverage.

These describe each arm's first epoch, and carry no verdict.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from inspect_clinical.comparison.arms import Section
from inspect_clinical.comparison.breakdowns import withheld_in_arms
from inspect_clinical.comparison.policy import Policy
from inspect_clinical.comparison.summary import too_few
from inspect_clinical.comparison.suppression import HIDDEN, SMALLEST_GROUP, withheld_cells
from inspect_clinical.metrics import Floats
from inspect_clinical.metrics.binary import Ranking, calibration_bins
from inspect_clinical.metrics.length_of_stay import stay_bins
from inspect_clinical.scorers.hours import Hours
from inspect_clinical.scorers.prediction import arrays
from inspect_clinical.scorers.probability import Probability
from inspect_clinical.scorers.rows import Row, column, epochs

STAY_BINS = ("<1", "1", "2", "3", "4", "5", "6", "7", "8-13", "14+")

# Curves are read at evenly spaced numbers of alerts, so that no step is one patient's.
_POINTS = 100
_FEWEST_SAMPLES = 20


@dataclass(frozen=True)
class Plot:
    """One line for each arm, by its index in the section, and grey lines to read them against."""

    title: str
    x_label: str
    y_label: str
    lines: dict[int, tuple[Floats, Floats]] = field(default_factory=dict)
    guides: Sequence[tuple[Sequence[float], Sequence[float]]] = ()
    y_range: tuple[float, float] = (0, 1)
    marked: bool = False


@dataclass(frozen=True)
class Alerts:
    """An arm's yield when the top share of its scores raises an alert."""

    arm: int
    budget: float
    alerts: float
    sensitivity: float
    ppv: float


@dataclass
class Views:
    """A section's extra views. `stay_tables` has true bins down and predicted bins across."""

    plots: list[Plot] = field(default_factory=list)
    alerts: list[Alerts] = field(default_factory=list)
    stay_tables: dict[int, list[list[str]]] = field(default_factory=dict)
    counts: dict[int, str] = field(default_factory=dict)
    withheld: bool = False


def views(section: Section, budgets: Sequence[float], policies: Sequence[Policy] = ()) -> Views:
    """The views that suit a section's answer type. `policies` are its arms', if they have any."""
    arms = [epochs(arm.by_patient)[0] for arm in section.arms]
    if isinstance(section.answer, Probability):
        return _risk(section, arms, budgets, policies)
    if isinstance(section.answer, Hours):
        return Views(stay_tables=_stay_tables(section, arms))
    return _coverage(section, arms)


def _risk(
    section: Section, arms: list[list[Row]], budgets: Sequence[float], policies: Sequence[Policy]
) -> Views:
    view = Views()
    roc, recall = (dict[int, tuple[Floats, Floats]]() for _ in range(2))
    before, after = _Curves(), _Curves()
    thresholds, prevalence = np.empty(0), 0.0
    for index, rows in sorted(enumerate(arms), key=lambda arm: -len(arm[1])):
        classes = [[row for row in rows if row.stats["label"] == label] for label in (0, 1)]
        if not all(classes) or len(rows) < _FEWEST_SAMPLES:
            continue
        if any(too_few(section, members) for members in classes):
            view.withheld = True
            continue
        (labels, scores), size, cases = arrays(rows), len(rows), len(classes[1])
        if not prevalence:
            prevalence = cases / size
            thresholds = np.linspace(0, min(0.9, 5 * prevalence), 51)[1:]
        ranking = Ranking.of(labels, scores)
        step = max(size / _POINTS, SMALLEST_GROUP if section.restricted else 1)
        alerts = np.linspace(0, size, int(size / step) + 1)
        caught = ranking.caught_among(alerts)
        roc[index] = (alerts - caught) / (size - cases), caught / cases
        recall[index] = caught[1:] / cases, caught[1:] / alerts[1:]
        view.counts[index] = f"samples: {size:,}; cases: {cases:,}; "
        if any(section.answer.has("brier", row) for row in rows):
            before.add(index, rows, labels, scores, thresholds)
            view.counts[index] += f"calibration bins: {len(before.calibration[index][0])}"
        else:
            view.counts[index] += "a score, so no calibration or decision curve until recalibrated"
        if policies and policies[index].recalibration:
            after.add(index, rows, labels, policies[index].risks(rows), thresholds)
        for budget in budgets:
            raised = budget * size
            if section.restricted and raised < SMALLEST_GROUP:
                view.withheld = True
                continue
            found = float(ranking.caught_among(np.array(raised)))
            view.alerts.append(Alerts(index, budget, raised, found / cases, found / raised))
    if roc:
        view.plots = [
            Plot("ROC", "False positive rate", "Sensitivity", roc, [((0, 1), (0, 1))]),
            Plot("Precision-recall", "Sensitivity", "PPV", recall, [((0, 1), (prevalence,) * 2)]),
        ]
    view.plots += before.plots("", prevalence, thresholds)
    view.plots += after.plots(", recalibrated", prevalence, thresholds)
    return view


class _Curves:
    """The calibration and decision curves of some arms' risks."""

    def __init__(self) -> None:
        self.calibration: dict[int, tuple[Floats, Floats]] = {}
        self.decision: dict[int, tuple[Floats, Floats]] = {}

    def add(
        self, arm: int, rows: Sequence[Row], labels: Floats, risks: Floats, thresholds: Floats
    ) -> None:
        bins = calibration_bins(labels, risks, [row.cluster for row in rows], SMALLEST_GROUP)
        self.calibration[arm] = np.array([b[0] for b in bins]), np.array([b[1] for b in bins])
        self.decision[arm] = thresholds, Ranking.of(labels, risks).net_benefit(thresholds)

    def plots(self, stage: str, prevalence: float, thresholds: Floats) -> list[Plot]:
        if not self.calibration:
            return []
        everyone = prevalence - (1 - prevalence) * thresholds / (1 - thresholds)
        top = 1.05 * max(float(np.max(pair, initial=0.01)) for pair in self.calibration.values())
        diagonal, span = [((0, top), (0, top))], (-0.25 * prevalence, 1.05 * prevalence)
        defaults = [(thresholds.tolist(), everyone.tolist()), ([0, thresholds[-1]], [0, 0])]
        risks, benefit = ("Predicted risk", "Observed share"), ("Risk threshold", "Net benefit")
        return [
            Plot(f"Calibration{stage}", *risks, self.calibration, diagonal, (0, top), marked=True),
            Plot(f"Decision curve{stage}", *benefit, self.decision, defaults, span),
        ]


def _stay_tables(section: Section, arms: list[list[Row]]) -> dict[int, list[list[str]]]:
    """All arms have the same true bins, so one's table gives the totals of another's lines."""
    tables = [_stay_cells(rows) for rows in arms]
    totals = [dict(enumerate(list(chain(*line)) for line in table)) for table in tables]

    def texts(line: list[list[Row]], whole: bool) -> list[str]:
        hidden = withheld_cells(dict(enumerate(line))) if section.restricted else ()
        return [HIDDEN if whole or i in hidden else f"{len(x):,}" for i, x in enumerate(line)]

    return {
        index: [
            texts(line, lines is None or true in lines) for true, line in enumerate(tables[index])
        ]
        for index, lines in enumerate(withheld_in_arms(section, arms, totals))
    }


def _stay_cells(rows: Sequence[Row]) -> list[list[list[Row]]]:
    cells: list[list[list[Row]]] = [[[] for _ in STAY_BINS] for _ in STAY_BINS]
    labels, hours = arrays(rows)
    # Single precision, as the measures read the labels.
    for row, true, said in zip(rows, stay_bins(np.float32(labels)), stay_bins(hours), strict=True):
        cells[true][said].append(row)
    return cells


def _coverage(section: Section, arms: list[list[Row]]) -> Views:
    view = Views()
    axes = "Share answered, surest first", "Accuracy"
    plot = Plot("Accuracy against coverage", *axes, marked=True)
    for index, rows in enumerate(arms):
        if "confidence" not in rows[0].stats:
            continue
        stated = [row for row in rows if row.stats["confidence"] is not None]
        view.counts[index] = f"{len(stated):,} of {len(rows):,} samples state a confidence"
        if not stated:
            continue
        ranking = Ranking.of(column(stated, "correct"), column(stated, "confidence"))
        shown = ranking.flagged >= (SMALLEST_GROUP if section.restricted else 1)
        kept, right = ranking.flagged[shown], ranking.caught[shown]
        plot.lines[index] = kept / len(rows), right / kept
    view.plots = [plot] if plot.lines else []
    return view
