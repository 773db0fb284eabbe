"""The 714 features on the MIMIC-III demo, against a plain loop that calls SciPy for each window.

Ours includes reading the cohort. The loop is handed its windows, and is timed on a seeded few.
"""

import sys
from functools import partial

import numpy as np
from _timing import target, timed
from scipy.stats import skew

from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.features import features
from inspect_clinical.icu.load import load_cohort

LOOPED = 57


def plain(windows):
    rows = []
    for window in windows:
        row = []
        for _, readings in window.series():
            hours, values = readings.hours, readings.value
            if not len(hours):
                row += [np.nan] * 42
                continue
            a, b = hours[0], hours[-1]
            spans = [(a, b), *((a, a + (b - a) * p / 100) for p in (10, 25, 50))]
            for low, high in [*spans, *((b - (b - a) * p / 100, b) for p in (10, 25, 50))]:
                x = values[(hours > low - 1e-6) & (hours < high + 1e-6)]
                mean, std = x.mean(), x.std()
                # Today's SciPy gives NaN or 1 for a constant window, where the reference's gave 0.
                lean = skew(x) if std > 1e-15 * abs(mean) else 0
                row += [x.min(), x.max(), mean, std, lean, len(x)]
        rows.append(row)
    return np.array(rows, np.float32)


def afresh(folder, samples):
    return features(Cohort(folder), samples)


def main():
    cohort = load_cohort("mimic_iii_demo")
    results = []
    for task in ("mortality", "decompensation", "phenotyping"):
        samples = cohort.samples(task)
        rows = np.random.default_rng(0).permutation(len(samples))[:LOOPED]
        windows = [cohort.window(*row) for row in samples[rows].select("stay", "hours").rows()]
        slow, expected = timed(partial(plain, windows))
        fast, found = timed(partial(afresh, cohort.folder, samples), repeats=3)
        np.testing.assert_allclose(found[rows], expected, rtol=1e-5, atol=1e-6)
        slow, fast = 1e3 * slow / len(rows), 1e3 * fast / len(samples)
        detail = f"{fast:.3f} ms a sample against {slow:.1f} ms"
        results.append(
            target(f"{task} features, speed-up", slow / fast, at_least=30, detail=detail)
        )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
