"""ClinicBench's figures, from stored rows alone."""

from collections.abc import Sequence

import numpy as np

from inspect_clinical.metrics.bootstrap import Floats, Indices, Measure
from inspect_clinical.metrics.pooled import calibration, pooled_f1, ratios
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers import figures
from inspect_clinical.scorers.figures import column
from inspect_clinical.scorers.rows import Row

LOWER_IS_BETTER = frozenset(
    {
        "brier",
        "calibration_error",
        "confident_wrong",
        "unsupported_entities",
        "unsupported_number_or_side",
    }
)


def measure_of(rows: Sequence[Row], indices: Indices, clusters: int) -> Measure:
    """Every figure of a ClinicBench task that has an interval, the headline first."""
    stats = rows[0].stats
    answered = np.array([row.status is Status.ANSWERED for row in rows], dtype=np.float64)
    parts = _ratio_parts(rows, answered)
    measures = [ratios(parts, indices, clusters)]
    if "confidence" in stats:
        measures.append(
            calibration(column(rows, "confidence"), column(rows, "correct"), indices, clusters)
        )
    return lambda counts: {name: x for part in measures for name, x in part(counts).items()}


def by_label(rows: Sequence[Row]) -> dict[str, float]:
    """Each label's `f1`, `precision` and `recall`, and `n`: the samples that have it as gold."""
    labels = {x for row in rows for side in ("gold", "predicted") for x in row.stats.get(side, ())}
    result: dict[str, float] = {}
    for label in sorted(labels):
        found = figures.estimates(rows, label_measure(label))
        found["n"] = figures.count(row for row in rows if label in row.stats["gold"])
        result |= {name + figures.of_group("label", label): value for name, value in found.items()}
    return result


def label_measure(label: str) -> figures.MeasureOf:
    """One label's `f1`, `precision` and `recall`."""

    def build(rows: Sequence[Row], indices: Indices, clusters: int) -> Measure:
        gold, said = (
            np.array([label in row.stats[side] for row in rows], dtype=np.float64)
            for side in ("gold", "predicted")
        )
        return pooled_f1(gold * said, (1 - gold) * said, gold * (1 - said), indices, clusters)

    return build


def _ratio_parts(rows: Sequence[Row], answered: Floats) -> dict[str, tuple[Floats, Floats]]:
    """Each figure's numerator and denominator in every row."""
    stats, every = rows[0].stats, np.ones(len(rows))
    headline = stats["measure"]
    if headline == "rougeL":
        rouge = column(rows, "rougeL")
        return {
            "rougeL": (rouge, every),
            "rougeL_answered": (rouge, answered),
            "unsupported_number_or_side": (np.nan_to_num(column(rows, "unsupported")), answered),
            "reference_unsupported_number_or_side": (column(rows, "reference"), every),
        }
    parts = {}
    if "tp" in stats:
        tp, fp, fn = (column(rows, name) for name in ("tp", "fp", "fn"))
        size = 2 * tp + fp + fn
        parts = {
            headline: (2 * tp, size),
            "precision": (tp, tp + fp),
            "recall": (tp, tp + fn),
            f"{headline}_answered": (2 * tp, size * answered),
            # Where there is nothing to find, a failure costs F1 nothing. Here it costs one error.
            f"{headline}_strict": (2 * tp, np.maximum(size, 1 - answered)),
        }
        if "f1" in stats:
            parts["mean_f1"] = (column(rows, "f1"), every)
        if "unsupported" in stats:
            parts["unsupported_entities"] = (column(rows, "unsupported"), tp + fp)
    correct = column(rows, "correct")
    parts |= {"accuracy": (correct, every), "accuracy_answered": (correct, answered)}
    if "confidence" in stats:
        parts["confidence_stated"] = (1.0 - np.isnan(column(rows, "confidence")), answered)
    return parts
