"""What the headline hides: curves, alert budgets, stay bins, and accuracy against coverage.

These describe each arm's first epoch, and carry no verdict.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from inspect_clinical.comparison.arms import Section
from inspect_clinical.comparison.summary import too_few, withheld_in_arms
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


def views(section: Section, budgets: Sequence[float]) -> Views:
    """The views that suit a section's answer type."""
    arms = [epochs(arm.by_patient)[0] for arm in section.arms]
    if isinstance(section.answer, Probability):
        return _risk(section, arms, budgets)
    if isinstance(section.answer, Hours):
        return Views(stay_tables=_stay_tables(section, arms))
    return _coverage(section, arms)


def _risk(section: Section, arms: list[list[Row]], budgets: Sequence[float]) -> Views:
    view = Views()
    roc, recall, calibration, decision = (dict[int, tuple[Floats, Floats]]() for _ in range(4))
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
            bins = calibration_bins(labels, scores, [row.cluster for row in rows], SMALLEST_GROUP)
            calibration[index] = np.array([b[0] for b in bins]), np.array([b[1] for b in bins])
            decision[index] = thresholds, ranking.net_benefit(thresholds)
            view.counts[index] += f"calibration bins: {len(bins)}"
        else:
            view.counts[index] += "a score, so no calibration or decision curve"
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
    if calibration:
        everyone = prevalence - (1 - prevalence) * thresholds / (1 - thresholds)
        top = 1.05 * max(float(np.max(pair, initial=0.01)) for pair in calibration.values())
        diagonal, span = [((0, top), (0, top))], (-0.25 * prevalence, 1.05 * prevalence)
        defaults = [(thresholds.tolist(), everyone.tolist()), ([0, thresholds[-1]], [0, 0])]
        axes = "Predicted risk", "Observed share"
        view.plots += [
            Plot("Calibration", *axes, calibration, diagonal, (0, top), marked=True),
            Plot("Decision curve", "Risk threshold", "Net benefit", decision, defaults, span),
        ]
    return view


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
