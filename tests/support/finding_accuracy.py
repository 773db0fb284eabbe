"""The finding reader against people's labels and planted errors, for tests and a benchmark."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from inspect_clinical import read_findings
from inspect_clinical.findings.errors import compare, is_english_chest_report
from support import iu_codes, negex, planted

NAMES = [*iu_codes.OBSERVATIONS, *iu_codes.FURTHER]
MAIN = len(iu_codes.OBSERVATIONS)
TARGETS = {"micro F1": 0.90, "macro F1": 0.82, "side": 0.92, "severity": 0.85}
_UNSIDED = ("cardiomegaly", "enlarged cardiomediastinum", "support devices")
_RESAMPLES = 2000


@dataclass(frozen=True)
class Agreement:
    """Arrays with a row for each report. The first three have a column for each of `NAMES`."""

    coded: np.ndarray
    read: np.ndarray  # Present or uncertain.
    certain: np.ndarray
    sides: np.ndarray  # Findings whose coded side was read, and findings with a coded side.
    grades: np.ndarray

    def figures(self, rows=slice(None)):
        coded, read = self.coded[rows, :MAIN], self.read[rows, :MAIN]
        sides, grades = self.sides[rows].sum(0), self.grades[rows].sum(0)
        return {
            "micro F1": f1(coded.ravel(), read.ravel()),
            "macro F1": np.nanmean(f1(coded, read)),
            "side": sides[0] / sides[1],
            "severity": grades[0] / grades[1],
            "micro F1, uncertain as negative": f1(coded.ravel(), self.certain[rows, :MAIN].ravel()),
        }

    def intervals(self):
        """95%, by resampling reports."""
        rng, count = np.random.default_rng(0), len(self.coded)
        draws = [self.figures(rng.integers(count, size=count)) for _ in range(_RESAMPLES)]
        return {x: np.percentile([draw[x] for draw in draws], [2.5, 97.5]) for x in draws[0]}


def f1(truth, found):
    with np.errstate(invalid="ignore"):
        return 2 * (truth & found).sum(0) / (truth.sum(0) + found.sum(0))


@cache
def agreement(data_folder, *, held_out):
    columns = []
    for report in iu_codes.reports(data_folder, held_out=held_out):
        found = {x.name: x for x in read_findings(report.text) if x.status != "absent"}
        both = [name for name in NAMES[:MAIN] if name in found and name in report.codes]
        sides = [
            found[x].side == report.side(x) for x in both if report.side(x) and x not in _UNSIDED
        ]
        grades = [found[x].severity == report.severity(x) for x in both if report.severity(x)]
        columns.append(
            (
                [name in report.codes for name in NAMES],
                [name in found for name in NAMES],
                [name in found and found[name].status == "present" for name in NAMES],
                [sum(sides), len(sides)],
                [sum(grades), len(grades)],
            )
        )
    return Agreement(*map(np.array, zip(*columns, strict=True)))


def negations(data_folder):
    """For each row of the NegEx kit: its label, our reading, and whether it is held out."""
    rows = negex.rows(data_folder)
    return np.array([(x.is_negated, negex.is_read_as_negated(x), x.is_held_out) for x in rows]).T


def plantings(data_folder, *, held_out):
    """For each plant, whether each case came out right: its error named, or no error at all."""
    outcomes = {}
    for plant, cases in planted.cases(iu_codes.reports(data_folder, held_out=held_out)).items():
        named = [
            {(e.kind, e.name) for e in compare(x.reply, x.reference, x.source).errors}
            for x in cases
        ]
        outcomes[plant] = [
            x.error in y if x.error else not y for x, y in zip(cases, named, strict=True)
        ]
    return outcomes


def in_scope(data_folder, *, held_out):
    reports = iu_codes.reports(data_folder, held_out=held_out)
    return [is_english_chest_report(x.impression, x.findings) for x in reports]


def show(data_folder, target):
    """Print every figure, and return whether the held-out ones meet their targets."""
    for held_out in (False, True):
        result = agreement(data_folder, held_out=held_out)
        print(f"IU X-ray, {'held out' if held_out else 'tuning'}: {len(result.coded):,} reports")
        intervals = result.intervals()
        for name, value in result.figures().items():
            print(
                f"       {name}: {value:.3f} ({intervals[name][0]:.3f} to {intervals[name][1]:.3f})"
            )
        print(
            f"       with a side: {result.sides[:, 1].sum()}; a grade: {result.grades[:, 1].sum()}"
        )
        plants = plantings(data_folder, held_out=held_out)
        for name, right in (
            plants | {"in scope": in_scope(data_folder, held_out=held_out)}
        ).items():
            print(f"       {name}: {sum(right)} of {len(right)}")
    print("       finding: coded, read, both, F1, F1 with uncertain as negative")
    for name, coded, read, certain in zip(
        NAMES, result.coded.T, result.read.T, result.certain.T, strict=True
    ):
        counts = f"{coded.sum()}, {read.sum()}, {(coded & read).sum()}"
        print(f"       {name}: {counts}, {f1(coded, read):.2f}, {f1(coded, certain):.2f}")
    truth, found, is_held_out = negations(data_folder)
    halves = {"tuning": ~is_held_out, "held out": is_held_out, "all": np.ones_like(truth)}
    scores = {name: f1(truth[rows], found[rows]) for name, rows in halves.items()}
    for name, rows in halves.items():
        print(f"NegEx, {name}: F1 {scores[name]:.3f} ({truth[rows].sum()} negated of {rows.sum()})")
    figures = result.figures()
    met = [target(f"{x}, %", 100 * figures[x], at_least=round(100 * y)) for x, y in TARGETS.items()]
    met += [target(f"{x}, % right", 100 * np.mean(y), at_least=95) for x, y in plants.items()]
    met += [target(f"NegEx F1, {x}, %", 100 * scores[x], at_least=94) for x in ("held out", "all")]
    return all(met)
