"""Sections made straight from arrays, for testing comparisons without running anything."""

import numpy as np
from inspect_ai.model import ModelUsage

from inspect_clinical.comparison.arms import Arm, Section
from inspect_clinical.comparison.identity import Generation
from inspect_clinical.comparison.pairs import differences
from inspect_clinical.comparison.results import Result
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.figures import Resampler
from inspect_clinical.scorers.rows import Row
from inspect_clinical.tasks.index import TASKS

_UNUSED = ModelUsage()


def make_arm(label, stats, missing=(), clusters=None, groups=None, unfinished=False):
    rows = [
        Row(
            f"{index:05}",
            1,
            f"{index if clusters is None else clusters[index]:05}",
            Status.REFUSED if index in missing else Status.ANSWERED,
            groups[index] if groups else {},
            values,
        )
        for index, values in enumerate(stats)
    ]
    results = [Result(row, _UNUSED) for row in rows]
    return Arm(label, Generation(label, {}, {}, None), results, rows, unfinished=unfinished)


def accuracy_arm(label, correct, **options):
    return make_arm(
        label, [{"measure": "accuracy", "correct": float(c)} for c in correct], **options
    )


def icu_arm(label, labels, predictions, missing=(), **options):
    stats = [
        {"label": y, "prediction": p, "filled": index in missing}
        for index, (y, p) in enumerate(
            zip(np.asarray(labels).tolist(), np.asarray(predictions).tolist(), strict=True)
        )
    ]
    return make_arm(label, stats, missing, **options)


def section(task, arms, restricted=False):
    answer = TASKS[task].answer.joined([row for arm in arms for row in arm.rows])
    return Section(task, "", {}, answer, restricted, arms)


def compared(task, arms, replicates=10_000, reference=None, margins=None):
    """Each measure's differences."""
    found, answer = {}, section(task, arms).answer
    for pair in differences(arms, answer, Resampler(replicates), reference, margins):
        found.setdefault(pair.measure.name, []).append(pair)
    return found
