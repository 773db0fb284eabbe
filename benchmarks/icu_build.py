"""Building from raw MIMIC-III, against a bare polars scan and filter of the same files.

The open demo is copied 5 and 50 times under new ids (3.7 GB in the temporary folder). Each side
runs in a process of its own, which reports its processor time and its peak memory.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from _timing import target, timed

from inspect_clinical.data.sources import locate
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.load import build_cohort
from inspect_clinical.icu.sources.mimic_iii import TABLES, read_items

IDS = ("subject_id", "hadm_id", "icustay_id")
STEP = 1_000_000
NEEDED = ("subject_id", "hadm_id", "icustay_id", "itemid", "charttime", "value", "valueuom")
REPEATS = 2


def replicate(folder, copies):
    folder.mkdir()
    rows = 0
    for name in TABLES:
        table = pl.read_csv(locate("mimic_iii_demo", name), infer_schema=False)
        ids = [column for column in IDS if column in table.columns]
        with (folder / name).open("wb") as out:
            for copy in range(copies if ids else 1):
                moved = table.with_columns(pl.col(ids).cast(pl.Int64) + copy * STEP)
                moved.write_csv(out, include_header=not copy)
        if name.endswith("EVENTS.csv"):
            rows += len(table) * copies
    return rows


def scan(folder, items):
    """The least that any build must do: read the needed columns of the benchmark's items."""
    for name in ("CHARTEVENTS", "LABEVENTS"):
        rows = pl.scan_csv(folder / f"{name}.csv", infer_schema=False)
        rows = rows.select(c for c in NEEDED if c in rows.collect_schema())
        rows.filter(pl.col("itemid").is_in(items)).collect(engine="streaming")


def peak_megabytes():
    # On Linux, getrusage would count the memory of the parent process too.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def child(side, folder):
    items = read_items()["itemid"].cast(pl.String).to_list()
    if side == "scan":
        seconds, _ = timed(lambda: scan(folder, items))
    else:
        seconds, _ = timed(lambda: build_cohort(folder, folder / "cohort"))
    print(json.dumps([seconds, peak_megabytes()]))


def measure(side, folder):
    command = [sys.executable, __file__, side, str(folder)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def check_copies(cohort, demo, copies):
    """Every task has each of the demo's samples once a copy, and the last copy its readings."""
    for task in demo.tasks:
        assert len(cohort.samples(task)) == copies * len(demo.samples(task))
    for stay, patient, hours in demo.stays.select("stay", "patient", "hours").iter_rows():
        moved = stay.replace(patient, str(int(patient) + (copies - 1) * STEP), 1)
        ours, theirs = cohort.window(moved, hours).readings, demo.window(stay, hours).readings
        assert ours.hours.tolist() == theirs.hours.tolist()
        assert ours.value.tolist() == theirs.value.tolist()


def main():
    with tempfile.TemporaryDirectory() as name:
        small, large = Path(name) / "5", Path(name) / "50"
        replicate(small, 5)
        rows = replicate(large, 50)
        _, small_peak = measure("build", small)
        runs = [(*measure("scan", large), *measure("build", large)) for _ in range(REPEATS)]
        bare, _, build, _ = map(min, zip(*runs, strict=True))
        peak = max(run[3] for run in runs)
        demo = build_cohort("mimic_iii_demo", Path(name) / "demo")
        check_copies(Cohort(large / "cohort"), demo, 50)
    speed = f"{build:.1f} s against {bare:.1f} s; {rows / build:,.0f} of {rows:,} rows a second"
    results = [
        target("build / bare scan", build / bare, at_most=3, detail=speed),
        target("peak memory, GB", peak / 1e3, at_most=2),
        target(
            "memory at 50 copies / at 5",
            peak / small_peak,
            at_most=2,
            detail=f"{peak:.0f} MB against {small_peak:.0f} MB",
        ),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(child(sys.argv[1], Path(sys.argv[2])) if sys.argv[1:] else main())
