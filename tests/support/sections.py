"""Sections made straight from arrays, for testing comparisons without running anything."""

import numpy as np

from inspect_clinical.replies.status import Status
from inspect_clinical.report.compare import compare
from inspect_clinical.report.families import family_of
from inspect_clinical.report.logs import Result
from inspect_clinical.report.resampling import Resampler
from inspect_clinical.report.runs import Run, Section
from inspect_clinical.scorers.rows import Row


def make_run(label, stats, missing=(), clusters=None, groups=None, unfinished=False):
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
    run = Run(label, {}, [], [Result(row, 0, 0, None, None, None) for row in rows], unfinished, [])
    vars(run)["rows"] = rows
    return run


def accuracy_run(label, correct, **options):
    return make_run(
        label, [{"measure": "accuracy", "correct": float(c)} for c in correct], **options
    )


def icu_run(label, labels, predictions, missing=(), **options):
    stats = [
        {"label": y, "prediction": p, "filled": index in missing}
        for index, (y, p) in enumerate(
            zip(np.asarray(labels).tolist(), np.asarray(predictions).tolist(), strict=True)
        )
    ]
    return make_run(label, stats, missing, **options)


def section(task, runs, headline="accuracy", restricted=False):
    return Section(task, "", {"headline": headline}, restricted, runs, [])


def compared(task, runs, headline="accuracy", replicates=10_000):
    """Each measure's comparisons."""
    found = {}
    family = family_of(section(task, runs, headline))
    for comparison in compare(runs, family, Resampler(replicates)):
        found.setdefault(comparison.metric, []).append(comparison)
    return found
