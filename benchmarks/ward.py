"""A report with calibration, recalibration and alerts, against one without, at MIMIC-III's sizes.

"Without" has no validation runs, and the calibration figures switched off. Each side is a new
process. The data is invented.
"""

import os
import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from _timing import target, timed
from inspect_ai import eval as run_eval
from inspect_ai.model import ModelUsage
from scipy.special import expit

from inspect_clinical._inspect.logs import log_writer
from inspect_clinical._messages import progress, quietly
from inspect_clinical.comparison import analysis
from inspect_clinical.comparison.held_out import CALIBRATES
from inspect_clinical.comparison.logs import Result, read_header
from inspect_clinical.replies.status import Status
from inspect_clinical.report.comparison import Comparison
from inspect_clinical.scorers.prediction import Prediction
from inspect_clinical.scorers.probability import Probability
from inspect_clinical.scorers.rows import Row

# Samples and patients. Each validation split is given the size of its test split.
MORTALITY = 3_236, 2_763
DECOMPENSATION = 523_208, 5_070
DEFAULT_HOURS = 10_000
ARMS, HOURLY_ARMS = 5, 2
SPLITS = ("test", "validation")
GROUPS = [{"age": x, "sex": y} for x in ("18-44", "45-64", "65-79", "80+") for y in "FM"]


@cache
def samples(task, split):
    """Each one's id, patient, groups and label. A death marks the last 24 hours of its stay."""
    generator, is_hourly = np.random.default_rng(SPLITS.index(split)), task != "icu_mortality"
    size, patients = DECOMPENSATION if is_hourly else MORTALITY
    lengths = 1 + generator.multinomial(size - patients, generator.dirichlet(np.ones(patients)))
    found = []
    for patient, length in enumerate(lengths.tolist()):
        dies, name = generator.random() < 0.1, f"{split}{patient}"
        for hour in range(length):
            label = float(dies and (not is_hourly or length - hour <= 24))
            found.append((f"{name}_h{hour + 5}", name, GROUPS[patient % len(GROUPS)], label))
    return found


def rows(task, split, arm, size=None):
    generator, every = np.random.default_rng([arm, SPLITS.index(split)]), samples(task, split)
    chosen = np.random.default_rng(0).permutation(len(every))[:size].tolist()
    risks = expit(generator.normal(-3, 1.5, len(every)) + [2 * x[3] for x in every]).tolist()
    for index in chosen:
        name, patient, groups, label = every[index]
        stats = {"prediction": risks[index], "label": label, "filled": False}
        yield Row(name, 1, patient, Status.ANSWERED, groups, stats)


def spec_for(log, split, arm, ids):
    """A header of restricted data, as a run of this split would have."""
    facts = log.eval.metadata
    total = len(samples(facts["task"], split))
    facts = facts | {"settings": facts["settings"] | {"split": split}, "split_samples": total}
    facts |= {"data": facts["data"] | {"access": "restricted"}, CALIBRATES: split != "test"}
    dataset = log.eval.dataset.model_copy(update={"sample_ids": ids})
    changes = {"model": f"mockllm/arm-{arm}", "dataset": dataset, "metadata": facts}
    return log.eval.model_copy(update=changes)


def write_logs(task, folder):
    options = {"limit": 1, "display": "none", "log_level": "error", "task_args": {"data": "sample"}}
    (log,) = run_eval(
        f"inspect_clinical/{task}", "baseline/constant", log_dir=str(folder / "seed"), **options
    )
    ((name, score),) = (sample := log.samples[0]).scores.items()
    for split, arm in ((split, arm) for split in SPLITS for arm in range(ARMS)):
        (folder / split).mkdir(exist_ok=True)
        with log_writer(folder / split / f"{arm}.eval") as writer:
            for row in (own := list(rows(task, split, arm, DEFAULT_HOURS))):
                stored = {"cluster": row.cluster, "groups": row.groups, "stats": row.stats}
                scores = {name: score.model_copy(update={"metadata": score.metadata | stored})}
                # The report reads only the summaries.
                changes = {"id": row.id, "scores": scores, "events": [], "messages": []}
                writer.add(sample.model_copy(update=changes))
            spec = spec_for(log, split, arm, [row.id for row in own])
            writer.finish(log.model_copy(update={"eval": spec, "samples": None}))
        yield


def in_memory(folder, splits):
    """All of decompensation's hours, as if their logs had been read."""
    seed, usage, logs = read_header(next((folder / "seed").glob("*.eval"))), ModelUsage(), []
    for split, arm in ((split, arm) for split in splits for arm in range(HOURLY_ARMS)):
        results = [Result(row, usage) for row in rows("icu_decompensation", split, arm)]
        header = seed.header.model_copy(update={"eval": spec_for(seed.header, split, arm, [])})
        path = folder / split / f"{arm}.eval"
        logs.append(replace(seed, path=path, header=header, results=results))
    return logs


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )


def report(folder, hours, side):
    """Print the processor seconds of a report, and the peak gigabytes before and after it."""
    splits = SPLITS if side == "with" else SPLITS[:1]
    if side == "without":
        Probability.of_arrays, analysis.risk_groups = Prediction.of_arrays, lambda *_: []
    if hours == "all":
        logs = in_memory(folder, splits)
        analysis.read_logs = lambda paths: (logs, 0)

    def write():
        question = analysis.Question(reference="mockllm/arm-0")
        found = Comparison(analysis.analyse([folder / x for x in splits], question=question))
        found.write(folder / "report")
        return found.results.drop_nulls("value")["metric"].to_list()

    before, (seconds, names) = peak(), timed(write)
    wanted = ["calibration_slope(sex=F)", "brier_recalibrated", "ppv_difference(budget=0.1)"]
    wanted += ["hours_of_warning(budget=0.1)"] if hours == "all" else []
    assert all((name in names) == (side == "with") for name in wanted)
    print(seconds, before, peak())


def compared(name, folder, hours):
    (plain, *held), (seconds, before, after) = (
        map(float, subprocess.check_output([sys.executable, __file__, folder, hours, x]).split())
        for x in ("without", "with")
    )
    detail = f"({seconds:.1f} s against {plain:.1f} s)"
    met = target(f"{name}: time over the plain report's", seconds / plain, at_most=2, detail=detail)
    if hours != "all":
        return [met, target(f"{name}: peak GB", after, at_most=1)]
    detail = f"(the plain report's {held[1] - held[0]:.2f}; the rows hold {before:.2f})"
    return [
        met,
        target(f"{name}: peak GB beyond the rows", after - before, at_most=1, detail=detail),
    ]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPECT_CLINICAL_CACHE"] = scratch
        first, second = (Path(scratch, x) for x in ("icu_mortality", "icu_decompensation"))
        with quietly(), progress("Making logs", 2 * len(SPLITS) * ARMS) as advance:
            for _ in (step for x in (first, second) for step in write_logs(x.name, x)):
                advance(1)
        return [
            *compared("mortality", first, "logged"),
            *compared(f"decompensation, {DEFAULT_HOURS:,} hours", second, "logged"),
            *compared("decompensation, all hours", second, "all"),
        ]


if __name__ == "__main__":
    if sys.argv[1:]:
        report(Path(sys.argv[1]), *sys.argv[2:])
    else:
        sys.exit(not all(main()))
