"""`run` on Challenge 2012's three quick baselines, against `icu train` and `icu score`.

Both sides are whole commands, which start from a built cohort and no fitted model. `run` also
writes a log for each baseline, compares them and writes the report. Both must give the same AUROCs.
"""

import csv
import json
import shutil
import sys
import tempfile
from pathlib import Path

from _timing import command, target

from inspect_clinical.baselines.icu.catalog import names_for

NAMES = names_for("mortality", quick=True)


def direct(cohort, folder):
    seconds, found = 0, {}
    for name in NAMES:
        predictions, figures = folder / f"{name}.csv", folder / f"{name}.json"
        train = ["icu", "train", "mortality", "--model", name, "--predictions", predictions]
        score = ["icu", "score", "mortality", predictions, "--out", figures]
        seconds += sum(command([*x, "--data", cohort], folder) for x in (train, score))
        found[name] = json.loads(figures.read_text())["AUC of ROC"]["value"]
    return seconds, found


def through_run(cohort, folder):
    models = ",".join(f"baseline/{name}" for name in NAMES)
    seconds = command(["run", "icu_mortality", "-T", f"data={cohort}", "--model", models], folder)
    with (folder / "logs/report/results.csv").open(encoding="utf-8-sig") as handle:
        rows = [row for row in csv.DictReader(handle) if row["metric"] == "auroc"]
    found = {row["model"].removeprefix("baseline/"): float(row["value"]) for row in rows}
    return seconds, found, int(rows[0]["n"])


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cohort = folder / "cohort"
        command(["icu", "build", "challenge_2012", cohort], folder)
        theirs, expected = direct(cohort, folder)
        shutil.rmtree(folder / "cache/baselines")
        ours, found, stays = through_run(cohort, folder)
    # A prediction file has six decimals, and a reply may have more.
    assert all(abs(found[name] - expected[name]) < 1e-4 for name in NAMES), (found, expected)
    detail = f"({ours:.1f} s against {theirs:.1f} s, for {len(NAMES)} x {stays:,} stays)"
    return target("run over icu train and icu score", ours / theirs, at_most=4, detail=detail)


if __name__ == "__main__":
    sys.exit(not main())
