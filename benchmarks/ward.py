"""A report with calibration, recalibration and alerts, against one without, at MIMIC-III's sizes.

"Without" is given no validation logs, and has the calibration figures switched off. Each side is a
new process, timed from reading the logs to writing the page. The data is invented.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
from _timing import target, timed
from inspect_ai import eval as run_eval
from scipy.special import expit

from inspect_clinical._messages import progress, quietly
from inspect_clinical.comparison import analysis
from inspect_clinical.comparison.held_out import CALIBRATES
from inspect_clinical.report.comparison import compare
from inspect_clinical.scorers.prediction import Prediction
from inspect_clinical.scorers.probability import Probability

# Each task's test samples, and about as many patients as they have. Validation is given the same.
SIZES = {"icu_mortality": (3_236, 2_800), "icu_decompensation": (523_208, 5_000)}
# Each case's task, samples and arms.
CASES = {
    "mortality": ("icu_mortality", 3_236, 5),
    "decompensation's usual 10,000 hours": ("icu_decompensation", 10_000, 5),
    "all of decompensation": ("icu_decompensation", 523_208, 2),
}
SPLITS = ("test", "validation")
GROUPS = [{"age": x, "sex": y} for x in ("18-44", "45-64", "65-79", "80+") for y in "FM"]


@cache
def samples(task, split):
    """Each one's id, patient, groups and label, shuffled. A death marks a stay's last 24 hours."""
    generator, (size, patients) = np.random.default_rng(SPLITS.index(split)), SIZES[task]
    lengths = 1 + generator.multinomial(size - patients, generator.dirichlet(np.ones(patients)))
    found = []
    for patient, length in enumerate(lengths.tolist()):
        dies, name = generator.random() < 0.1, f"{split}{patient}"
        for hour in range(length):
            label = float(dies and length - hour <= 24)
            found.append((f"{name}_h{hour + 5}", name, GROUPS[patient % len(GROUPS)], label))
    return [found[index] for index in generator.permutation(size)]


def write_log(path, seed, split, arm, size):
    """A real log, copied out to restricted samples. A report reads only their summaries."""
    with zipfile.ZipFile(seed) as archive:
        header = json.loads(archive.read("header.json"))
        (summary,) = json.loads(archive.read("summaries.json"))
    spec, facts = header["eval"], header["eval"]["metadata"]
    chosen = samples(facts["task"], split)[:size]
    spec["model"], spec["dataset"]["sample_ids"] = f"mockllm/arm-{arm}", [x[0] for x in chosen]
    facts |= {"split_samples": SIZES[facts["task"]][0], CALIBRATES: split != "test"}
    facts["settings"]["split"], facts["data"]["access"] = split, "restricted"
    summary["model_usage"] = {spec["model"]: {"input_tokens": 2000, "output_tokens": 2}}
    noises = np.random.default_rng([arm, SPLITS.index(split)]).normal(-3, 1.5, size)
    risks = expit(noises + [2 * x[3] for x in chosen]).tolist()
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.json", json.dumps(header))
        with archive.open("summaries.json", "w", force_zip64=True) as member:
            for n, (name, patient, groups, label) in enumerate(chosen):
                stats = {"prediction": risks[n], "label": label, "filled": False}
                own = {"cluster": patient, "groups": groups, "stats": stats}
                summary["scores"]["icu"]["metadata"] |= own
                text = json.dumps(summary | {"id": name, "uuid": f"{n:022}"})
                member.write(f"{',' if n else '['}{text}".encode())
            member.write(b"]")
        for name, *_ in chosen:  # Opening an archive costs time and memory for each member.
            archive.writestr(f"samples/{name}_epoch_1.json", "", zipfile.ZIP_STORED)


def make(folder, case):
    (task, size, arms), options = CASES[case], {"display": "none", "log_level": "error"}
    with quietly():
        (seed,) = run_eval(
            f"inspect_clinical/{task}",
            "baseline/constant",
            task_args={"data": "sample"},
            limit=1,
            log_dir=str(folder / "seed"),
            **options,
        )
    with progress("Making logs", len(SPLITS) * arms) as advance:
        for split, arm in ((split, arm) for split in SPLITS for arm in range(arms)):
            write_log(folder / split / f"{arm}.eval", seed.location, split, arm, size)
            advance(1)


def report(folder, case, is_plain):
    """Print a report's processor seconds and peak gigabytes."""
    if is_plain:
        Probability.of_arrays, analysis.risk_groups = Prediction.of_arrays, lambda *_: []

    def write():
        logs = [folder / split for split in (SPLITS[:1] if is_plain else SPLITS)]
        found = compare(logs, reference="mockllm/arm-0")
        found.write(folder / "report")
        return found.results.drop_nulls("value")["metric"].to_list()

    seconds, names = timed(write)
    wanted = ["calibration_slope(sex=F)", "brier_recalibrated", "ppv_difference(budget=0.1)"]
    wanted += ["hours_of_warning(budget=0.1)"] if case.startswith("all") else []
    assert all((name in names) != is_plain for name in wanted)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(seconds, peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


def compared(case):
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"INSPECT_CLINICAL_CACHE": folder}
        _, (plain, held), (seconds, peak) = (
            map(float, subprocess.check_output(words, env=environment).split())
            for step in ("make", "without", "with")
            for words in [[sys.executable, __file__, step, folder, case]]
        )
    detail = f"({seconds:.1f} s against {plain:.1f} s)"
    met = target(f"{case}: time over a plain report's", seconds / plain, at_most=2, detail=detail)
    detail = f"(a plain report's: {held:.2f})"
    return [met, target(f"{case}: peak GB", peak, at_most=1, detail=detail)]


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make", folder, case]:
            make(Path(folder), case)
        case [step, folder, case]:
            report(Path(folder), case, step == "without")
        case _:
            met = [each for case in CASES for each in compared(case)]
            sys.exit(not all(met))
