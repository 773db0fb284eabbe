"""Building from each database, against a bare polars scan and filter of the same files.

Each open demo is copied under new ids to about 40 million rows, and to a tenth of that (up to
3.7 GB in the temporary folder). Each side runs in a process of its own, which reports its processor
time and its peak memory. Give the names of some demos to run only those.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas  # noqa: F401  Arrow imports it on first use, and no import is timed.
import polars as pl
from _timing import target, timed

from inspect_clinical.data.sources import locate
from inspect_clinical.icu.build import eicu_events
from inspect_clinical.icu.build.code_map import MIMIC_IV_CODES, read_code_map
from inspect_clinical.icu.build.reference import read_items
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.load import build_cohort
from inspect_clinical.icu.sources import eicu, meds, mimic_iii, mimic_iv

STEP = 100_000_000
IDS = (
    "subject_id",
    "hadm_id",
    "icustay_id",
    "stay_id",
    eicu_events.STAY,
    "patienthealthsystemstayid",
)
MEDS_COLUMNS = ("subject_id", "time", "code", "numeric_value", "text_value", "icustay_id")
REPEATS = 2


def scan_csv(path, columns, wanted):
    rows = pl.scan_csv(path, infer_schema=False)
    rows = rows.select(name for name in columns if name in rows.collect_schema())
    rows.filter(wanted).collect(engine="streaming")


def scan_mimic_iii(folder):
    needed = (*IDS[:3], "itemid", "charttime", "value", "valueuom")
    items = read_items()["itemid"].cast(pl.String).to_list()
    for name in ("CHARTEVENTS.csv", "LABEVENTS.csv"):
        scan_csv(folder / name, needed, pl.col("itemid").is_in(items))


def scan_mimic_iv(folder):
    needed = ("subject_id", "itemid", "charttime", "value", "valuenum")
    items = [str(item) for items in mimic_iv.ITEMS.values() for item in items]
    for name in mimic_iv.EVENTS:
        scan_csv(folder / plain(name), needed, pl.col("itemid").is_in(items))


def scan_eicu(folder):
    for name, chart in eicu_events.CHARTS.items():
        wanted = pl.col(chart.labels[0]).is_in([labels[0] for labels in chart.kinds])
        scan_csv(
            folder / plain(name),
            (eicu_events.STAY, chart.offset, *chart.labels, chart.value),
            wanted,
        )
    for name, kinds in eicu_events.MONITORS.items():
        wanted = pl.any_horizontal(pl.col(*kinds).is_not_null())
        scan_csv(folder / plain(name), (eicu_events.STAY, "observationoffset", *kinds), wanted)


def scan_meds(folder, columns=("*",)):
    patterns = read_code_map(MIMIC_IV_CODES).patterns.values()
    starts = "|".join(code.rstrip("*") for codes in patterns for code in codes)
    rows = pl.scan_parquet(folder / "data/**/*.parquet")
    rows.select(columns).filter(pl.col("code").str.contains(f"^(?:{starts})")).collect(
        engine="streaming"
    )


# Each demo's files, its copies, and its bare scan. That of CSV files keeps only the needed columns.
DEMOS = {
    mimic_iii.DEMO: (mimic_iii.TABLES, 50, scan_mimic_iii),
    mimic_iv.DEMO: (mimic_iv.TABLES, 50, scan_mimic_iv),
    eicu.DEMO: ((*eicu.TABLES, eicu.APACHE), 10, scan_eicu),
    meds.DEMO: ([x for x in meds.SOURCE.extras if x.startswith("data/")], 40, scan_meds),
}


def plain(name):
    return name.removesuffix(".gz")


def moved(table, copy):
    ids = [column for column in IDS if column in table.columns]
    table = table.with_columns(pl.col(ids).cast(pl.Int64) + copy * STEP)
    if "uniquepid" in table.columns:
        table = table.with_columns(pl.col("uniquepid") + f"-{copy}")
    return table


def replicate(demo, folder, copies):
    """Write the copies, and return their number of rows."""
    rows = 0
    for name in DEMOS[demo][0]:
        (path := folder / plain(name)).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".parquet"):
            table = pl.read_parquet(locate(demo, name))
            for copy in range(copies):
                shard = path.with_stem(str(copy))  # Saved as the demo is.
                moved(table, copy).write_parquet(
                    shard, compression="snappy", row_group_size=len(table)
                )
            rows += len(table) * copies
            continue
        table = pl.read_csv(locate(demo, name), infer_schema=False)
        count = copies if {*IDS} & {*table.columns} else 1
        with path.open("wb") as out:
            for copy in range(count):
                moved(table, copy).write_csv(out, include_header=not copy)
        rows += len(table) * count
    return rows


def peak_megabytes():
    # On Linux, getrusage would count the memory of the parent process too.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def child(side, demo, folder):
    if side == "--scan":
        seconds, _ = timed(lambda: DEMOS[demo][2](folder))
    elif side == "--narrow":
        seconds, _ = timed(lambda: scan_meds(folder, MEDS_COLUMNS))
    else:
        seconds, _ = timed(lambda: build_cohort(folder, folder / "cohort"))
    print(json.dumps([seconds, peak_megabytes()]))


def measure(side, demo, folder):
    done = subprocess.run([sys.executable, __file__, side, demo, folder], capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return json.loads(done.stdout)


def check_copies(cohort, demo, copies):
    """Every task has each of the demo's samples once a copy, and the last copy its readings."""
    for task in demo.tasks:
        assert len(cohort.samples(task)) == copies * len(demo.samples(task))
    for stay, hours in demo.stays.select("stay", "hours").iter_rows():
        number, mark, episode = stay.partition("_")
        last = f"{int(number) + (copies - 1) * STEP}{mark}{episode}"
        ours, theirs = cohort.window(last, hours).readings, demo.window(stay, hours).readings
        assert ours.hours.tolist() == theirs.hours.tolist()
        assert ours.value.tolist() == theirs.value.tolist()


def meets_targets(demo):
    copies = DEMOS[demo][1]
    with tempfile.TemporaryDirectory() as name:
        small, large = Path(name) / "small", Path(name) / "large"
        replicate(demo, small, copies // 10)
        rows = replicate(demo, large, copies)
        _, small_peak = measure("--build", demo, small)
        runs = [
            (*measure("--scan", demo, large), *measure("--build", demo, large))
            for _ in range(REPEATS)
        ]
        bare, _, build, _ = map(min, zip(*runs, strict=True))
        if demo == meds.DEMO:
            # Parquet lets polars skip 19 of the 25 columns unread, which is a stricter yardstick.
            narrow, _ = min(measure("--narrow", demo, large) for _ in range(REPEATS))
            print(
                f"       {demo}: build / scan of six columns: {build / narrow:.2f} ({narrow:.1f} s)"
            )
        peak = max(run[3] for run in runs)
        check_copies(Cohort(large / "cohort"), build_cohort(demo, Path(name) / "demo"), copies)
    speed = f"{build:.1f} s against {bare:.1f} s; {rows / build:,.0f} of {rows:,} rows a second"
    memory = f"{peak:.0f} MB against {small_peak:.0f} MB"
    results = [
        target(f"{demo}: build / bare scan", build / bare, at_most=3, detail=speed),
        target(f"{demo}: peak memory, GB", peak / 1e3, at_most=2),
        target(
            f"{demo}: memory at ten times the size", peak / small_peak, at_most=2, detail=memory
        ),
    ]
    return all(results)


if __name__ == "__main__":
    if sys.argv[1:2] in (["--scan"], ["--narrow"], ["--build"]):
        child(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    else:
        results = [meets_targets(demo) for demo in sys.argv[1:] or DEMOS]
        sys.exit(not all(results))
