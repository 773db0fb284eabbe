"""At ten times the usual size, time and memory grow no faster than the job.

Each job runs in a process of its own, after a small run that loads the libraries. Time is
processor time. Memory is the peak that Python and NumPy allocate, in a second run, plus the
columns that Polars holds. Linear growth gives 10 and quadratic growth 100.

`baseline/nearest` compares every item with the whole pool, so its job is items times pool. It is
measured with ten times the pool, and with ten times the items.
"""

import gc
import gzip
import json
import os
import random
import sys
import tempfile
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import openpyxl
import polars as pl
from _timing import target, timed

from inspect_clinical import clinicbench_medqa, mimic_repsum
from inspect_clinical.baselines import text
from inspect_clinical.data.items import Item
from inspect_clinical.data.sections import clean_sections, lm_eval_sections, without_heading
from inspect_clinical.data.tables import read_table
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.choice import Choice
from inspect_clinical.scorers.figures import log_figures
from inspect_clinical.scorers.rows import Row

# Ten, and room for sorting and for the processor's cache.
TIME_GROWTH, MEMORY_GROWTH = 15, 12
WORDS = [f"w{n}" for n in range(5000)]
WEIGHTS = [1 / rank for rank in range(1, len(WORDS) + 1)]
HOSTILE = [" ", "\n", "*", "_#", "findings ", "FINDINGS:", "Impression\n", "OTHER FINDINGS: . "]


def reports(size):
    """Invented reports, two to a patient, with words as unevenly common as real ones."""
    words = random.Random(0).choices(WORDS, WEIGHTS, k=50 * size)
    return [
        {
            "id": str(n),
            "patient": f"p{n // 2}",
            "findings": " ".join(words[50 * n : 50 * n + 40]) + ".",
            "impression": " ".join(words[50 * n + 40 : 50 * n + 50]) + ".",
        }
        for n in range(size)
    ]


def items(size):
    return [
        Item(r["id"], {"findings": r["findings"]}, r["impression"], r["patient"])
        for r in reports(size)
    ]


def table(suffix, size, folder):
    frame, path = pl.DataFrame(reports(size)), folder / f"{size}.{suffix}"
    if suffix == "xlsx":
        book = openpyxl.Workbook()
        for row in (frame.columns, *frame.rows()):
            book.active.append(row)
        book.save(path)
    elif suffix == "csv.gz":
        path.write_bytes(gzip.compress(frame.write_csv().encode(), 1))
    else:
        getattr(frame, f"write_{suffix}")(path)
    return lambda: read_table(path, frame.columns).frame


def repsum(protocol, size, folder):
    pl.DataFrame(reports(size)).write_csv(path := folder / f"{size}.csv")
    return lambda: mimic_repsum(str(path), shots=5, protocol=protocol, metrics="rougeL").dataset


def medqa(size, folder):
    rows = [
        {"question": row["findings"], "options": list("wxyz"), "answer": "ABCD"[n % 4]}
        for n, row in enumerate(reports(size))
    ]
    (path := folder / f"{size}.json").write_text(json.dumps(rows))
    return lambda: clinicbench_medqa(str(path), shots=5).dataset


def baseline(fit, size, folder, asked=None, pooled=None):
    questions, pool = items(asked or size), items(pooled or size)

    def job():
        answers = list(map(fit(pool), questions))
        assert all(answers)
        return pool if asked else answers

    return job


def scored(size, folder):
    draw = random.Random(0)
    stats = ({"measure": "accuracy", "correct": float(draw.random() < 0.7)} for _ in range(size))
    rows = [
        Row(str(n), 1, str(n // 2), Status.ANSWERED, {"language": str(n % 3)}, stat)
        for n, stat in enumerate(stats)
    ]

    def job():
        found = log_figures(Choice(), rows, None)
        assert found["accuracy_ci_low"] < found["accuracy"] < found["accuracy_ci_high"]
        return rows

    return job


def sections(size, folder):
    texts = [unit * (size // len(unit)) + "x" for unit in HOSTILE]

    def job():
        for parse in (clean_sections, lm_eval_sections, without_heading):
            for hostile in texts:
                parse(hostile)
        return range(size)

    return job


def lead(pool):
    return lambda item: text.lead(item.text)


def nearest(pool):
    return text.nearest(pool, apart=False)


# Each job, and its usual size: rows, or characters for the parsers.
JOBS = {
    **{f"reading {s}": (partial(table, s), 4000) for s in ("csv", "csv.gz", "ndjson", "parquet")},
    "reading xlsx": (partial(table, "xlsx"), 1000),
    "building mimic_repsum, 5 shots": (partial(repsum, "lm-eval"), 1000),
    "building mimic_repsum, clean, 5 shots": (partial(repsum, "clean"), 1000),
    "building clinicbench_medqa, 5 shots": (medqa, 1000),
    "baseline/lead": (partial(baseline, lead), 3000),
    "baseline/constant": (partial(baseline, text.best_summary), 3000),
    "baseline/nearest, the pool": (partial(baseline, nearest, asked=600), 3000),
    "baseline/nearest, the items": (partial(baseline, nearest, pooled=3000), 600),
    "figures and intervals": (scored, 1000),
    "section parsers on hostile text": (sections, 20_000),
}


def cost(job, size):
    """Seconds and bytes."""
    gc.collect()
    # A short job is repeated, since a few milliseconds cannot be timed well.
    calls = max(1, round(0.5 / timed(job)[0]))
    seconds = timed(lambda: [len(job()) for _ in range(calls)])[0] / calls
    tracemalloc.start()
    result = job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(result) == size
    return seconds, peak + (result.estimated_size() if isinstance(result, pl.DataFrame) else 0)


def measure(name):
    prepare, usual = JOBS[name]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPECT_CLINICAL_CACHE"] = scratch
        prepare(50, Path(scratch))()
        # Or every collection would walk the libraries' objects, at moments set by chance.
        gc.freeze()
        return [cost(prepare(size, Path(scratch)), size) for size in (usual, 10 * usual)]


def main():
    met = []
    for name, (_, usual) in JOBS.items():
        with ProcessPoolExecutor(1) as process:
            (seconds, size), (more_seconds, more_size) = process.submit(measure, name).result()
        detail = f"{usual:,} to {10 * usual:,}: {seconds:.2f} to {more_seconds:.2f} s"
        met.append(
            target(f"{name}, time", more_seconds / seconds, at_most=TIME_GROWTH, detail=detail)
        )
        detail = f"{size / 1e6:.1f} to {more_size / 1e6:.1f} MB"
        met.append(
            target(f"{name}, memory", more_size / size, at_most=MEMORY_GROWTH, detail=detail)
        )
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
