"""Checking a cohort against the hashes that the benchmark's authors published."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.sources import locate
from inspect_clinical.data.tables import read_table
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.export import iter_series, listfile, side_samples
from inspect_clinical.icu.sources.mimic_iii import DEMO, SOURCE
from inspect_clinical.icu.terms import FOLDERS, RESOURCES, Task

# The hourly tasks' training lists are shuffled, so only their test lists can be checked.
_HOURLY_LISTFILES: dict[Task, str] = {
    "decompensation": "9e3aa78b4c1a44fbb0fbeb5d11f54a88",
    "length_of_stay": "a1bf813c14e2ae895793e7430ec6f916",
}
_SHOWN = 5


@dataclass
class Check:
    """One group of files against their hashes."""

    name: str
    matched: int = 0
    # For each file that does not match, its name and what is wrong.
    faults: list[str] = field(default_factory=list)

    def add(self, file: str, found: str | None, published: str | None) -> None:
        """Count a file as matched, or note its fault. None stands for no hash."""
        if found == published:
            self.matched += 1
        else:
            problem = "is missing" if not found else "differs" if published else "is not published"
            self.faults.append(f"{file} {problem}")

    def __str__(self) -> str:
        lines = [f"{self.name}: {self.matched:,} of {self.matched + len(self.faults):,} match"]
        lines += [f"  {fault}" for fault in self.faults[:_SHOWN]]
        if len(self.faults) > _SHOWN:
            lines.append(f"  and {len(self.faults) - _SHOWN:,} more")
        return "\n".join(lines)


def verify_cohort(cohort: Cohort) -> list[Check]:
    """Check every series. For the full database, also that none is missing, and the labels."""
    if cohort.manifest.clean or cohort.origin.name not in SOURCE.names:
        raise ClinicalError(
            f"The authors' hashes describe MIMIC-III built without --clean, and {cohort.folder} "
            "is not that. Build such a cohort to verify your copy of the database."
        )
    early, whole = _published("ihm.csv"), _published("pheno.csv")
    first_days, whole_stays = Check("mortality series"), Check("whole-stay series")
    for name, tasks, rows in iter_series(cohort, "Checking series"):
        check, published = (first_days, early) if tasks == ["mortality"] else (whole_stays, whole)
        check.add(name, table_hash(rows), published.pop(name, None))
    checks = [check for check in (first_days, whole_stays) if check.matched or check.faults]
    if cohort.origin.name == DEMO:
        return checks
    for check in checks:
        for name, published_hash in (early if check is first_days else whole).items():
            if not name.endswith("listfile.csv"):
                check.add(name, None, published_hash)
    lists = Check("listfiles")
    for task in cohort.tasks:
        hashes = early if task == "mortality" else whole
        if task in _HOURLY_LISTFILES:
            hashes = {"test/listfile.csv": _HOURLY_LISTFILES[task]}
        for side in ("train", "test"):
            if (name := f"{side}/listfile.csv") in hashes:
                found = table_hash(list(listfile(cohort, task, side_samples(cohort, task, side))))
                lists.add(f"{FOLDERS[task]}/{name}", found, hashes[name])
    return [*checks, lists]


def table_hash(rows: Sequence[Sequence[str]]) -> str:
    """The authors' hash of a header and rows: an MD5 of the table as pandas 1.2 printed it."""
    header, *body = rows
    columns = [list(map(_cell, column)) for column in zip(*body, strict=True)] or [[]] * len(header)
    order: Sequence[int] = range(len(body))
    if key := next((column for column in columns if len(set(column)) == len(body)), None):
        order = sorted(order, key=key.__getitem__)
    widths = [
        max(len(name), max(map(len, column), default=0) + 1)
        for name, column in zip(header, columns, strict=True)
    ]
    line = " ".join([f"%-{len(str(len(body) - 1))}s", *(f"%{width}s" for width in widths)])
    cells = list(zip(*columns, strict=True))
    lines = [line % ("", *header), *(line % (n, *cells[row]) for n, row in enumerate(order))]
    return hashlib.md5("\n".join(lines).encode(), usedforsecurity=False).hexdigest()


@lru_cache(maxsize=100_000)
def _cell(text: str) -> str:
    try:
        return f"{float(text or 'nan'):.1f}"
    except ValueError:
        return text


def _published(name: str) -> dict[str, str]:
    path = locate(RESOURCES, f"mimic3benchmark/tests/resources/{name}")
    rows = read_table(path, ("file", "hash"), headed=False).frame.iter_rows()
    return {file.removeprefix("./"): checksum for file, checksum in rows}
