"""The ICU bootstrap at MIMIC-III's test sizes, against resampling and calling scikit-learn.

Our side is timed whole: preparation, draws and all replicates. The loop is timed on a few of the
same replicates and scaled, and both sides must give equal values on those.

The two hourly tasks by row are held against the cost of their draws instead. A replicate draws half
a million rows, and for length of stay that alone takes longer than 1/75 of scikit-learn's figures,
so no bootstrap could be 75 times faster.
"""

import resource
import sys
from collections import deque
from itertools import chain, islice

import numpy as np
from _timing import target, timed
from scipy.special import expit
from sklearn import metrics

from inspect_clinical.metrics.binary import binary, label_figure, multilabel
from inspect_clinical.metrics.bootstrap import draw_counts, resample
from inspect_clinical.metrics.length_of_stay import BIN_EDGES, length_of_stay

PATIENTS = 5_000
HOURLY = ("decompensation", "length of stay")
# The draws write a count for each row. The figures then read them all twice: for the table of bins
# or thresholds, and for the sums of errors, which takes three more arrays in length of stay.
OVER_DRAWS = 5


def binary_loop(labels, scores):
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    return {
        "auroc": metrics.roc_auc_score(labels, scores),
        "auprc": metrics.auc(recall, precision),
        "average_precision": metrics.average_precision_score(labels, scores),
        "min_se_ppv": np.minimum(precision, recall).max(),
        "brier": metrics.brier_score_loss(labels, scores),
    }


def multilabel_loop(labels, scores):
    each = metrics.roc_auc_score(labels, scores, average=None)
    return {label_figure(column): area for column, area in enumerate(each)} | {
        f"{average}_auroc": metrics.roc_auc_score(labels, scores, average=average)
        for average in ("macro", "micro", "weighted")
    }


def stay_loop(labels, hours):
    bins = np.digitize(labels, BIN_EDGES), np.digitize(hours, BIN_EDGES)
    return {
        "mae": metrics.mean_absolute_error(labels, hours),
        "kappa": metrics.cohen_kappa_score(*bins, weights="linear"),
        "mse": metrics.mean_squared_error(labels, hours),
        "mape": 100 * np.mean(np.abs((labels - hours) / (labels + 0.1))),
    }


def outcomes(generator, shape, prevalence):
    """Labels, with continuous scores and with scores in steps of 0.05."""
    labels = (generator.random(shape) < prevalence).astype(int)
    scores = expit(1.5 * labels + generator.normal(size=shape) - 2)
    return labels, scores, np.round(scores * 20) / 20


def stays(generator, rows):
    """Remaining hours, with continuous predictions and with whole days."""
    labels = generator.lognormal(4.2, 1.2, rows).astype(np.float32).astype(float)
    hours = labels * generator.lognormal(0, 0.8, rows)
    return labels, hours, np.round(hours / 24) * 24


def compare(name, family, loop, labels, predictions, indices, replicates, timed_replicates, goal):
    clusters = int(indices.max()) + 1
    ours, figures = timed(
        lambda: resample(
            family(labels, predictions, indices, clusters), draw_counts(clusters, replicates)
        )
    )
    theirs = []
    drawn = islice(chain.from_iterable(draw_counts(clusters, replicates)), timed_replicates)
    for replicate, counts in enumerate(drawn):
        rows = np.repeat(np.arange(len(labels)), counts.astype(int)[indices])
        if clusters == len(labels):  # rows are drawn in no order
            np.random.default_rng(replicate).shuffle(rows)
        seconds, values = timed(lambda rows=rows: loop(labels[rows], predictions[rows]))
        theirs.append(seconds)
        ours_here = [figures[figure][replicate] for figure in values]
        np.testing.assert_allclose(ours_here, list(values.values()), rtol=1e-9)
    each = np.median(theirs)
    detail = f"{ours:.2f} s against {replicates:,} x {each * 1000:.1f} ms"
    faster = each * replicates / ours
    if goal:
        return target(f"{name}: times faster", faster, at_least=goal, detail=detail)
    drawing, _ = timed(lambda: deque(draw_counts(clusters, replicates), maxlen=0))
    detail += f", so {faster:.0f} times faster; the draws take {drawing:.2f} s"
    return target(f"{name}: over its draws", ours / drawing, at_most=OVER_DRAWS, detail=detail)


def main():
    generator = np.random.default_rng(0)
    mortality = outcomes(generator, 3_236, 0.116)
    phenotypes = outcomes(generator, (6_281, 25), np.linspace(0.04, 0.32, 25))
    decompensation = outcomes(generator, 523_208, 0.0185)
    tasks = [
        ("mortality", binary, binary_loop, mortality, 2_800, 10_000, 50, 50),
        ("phenotyping", multilabel, multilabel_loop, phenotypes, PATIENTS, 10_000, 3, 200),
        ("decompensation", binary, binary_loop, decompensation, PATIENTS, 1_000, 3, 75),
        (
            "length of stay",
            length_of_stay,
            stay_loop,
            stays(generator, 525_912),
            PATIENTS,
            1_000,
            5,
            75,
        ),
    ]
    met = []
    for task, family, loop, (labels, *both), patients, *sizes, faster in tasks:
        rows = np.arange(len(labels))
        for unit, indices in (("patients", rows * patients // len(rows)), ("rows", rows)):
            goal = None if unit == "rows" and task in HOURLY else faster
            for kind, predictions in zip(("continuous", "tied"), both, strict=True):
                name = f"{task}, {unit}, {kind}"
                met.append(compare(name, family, loop, labels, predictions, indices, *sizes, goal))
    # Linux counts in KiB, macOS in bytes.
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    met.append(target("peak GB of the whole run", peak, at_most=1))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
