"""Building a source's cohort, whole or not at all."""

import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import atomic_folder, locked
from inspect_clinical.icu.build.draft import CohortSource, Files, Options
from inspect_clinical.icu.build.write import write_cohort
from inspect_clinical.icu.cohort import EVENTS, STAYS, Cohort
from inspect_clinical.icu.manifest import NAME, is_cohort
from inspect_clinical.icu.sources import identify, recognise
from inspect_clinical.icu.terms import TASKS

# With the files that a file manager leaves behind.
_REPLACEABLE = {NAME, STAYS, EVENTS, *(f"{t}.parquet" for t in TASKS), ".DS_Store", "Thumbs.db"}


def build_cohort(data: str | Path, target: Path, options: Options | None = None) -> Cohort:
    """Build a cohort from a folder, a table of stays or a source's name. It replaces an old one."""
    options = options or Options()
    source, files = recognise(data, options)
    target = target.expanduser().resolve()
    _check_target(target)
    with locked(target):
        build_locked(source, files, options, target)
        return Cohort(target)


def build_locked(source: CohortSource, files: Files, options: Options, target: Path) -> None:
    """Build from a source that is recognised already. The caller holds `locked(target)`."""
    with atomic_folder(target) as folder:
        scratch = folder / "scratch"
        scratch.mkdir()
        manifest = write_cohort(source.read(files, options, scratch), folder)
        shutil.rmtree(scratch)
        stays = pl.read_parquet((folder / STAYS).read_bytes(), columns=["file"])["file"]
        replace(manifest, origin=identify(manifest.origin, stays, files)).write(folder)
        _check_target(target)  # A long build leaves time to put something there.


def _check_target(target: Path) -> None:
    """Only a cohort is ever replaced, so nothing of the user's can be lost."""
    if not target.exists():
        return
    if target == Path.cwd():
        raise ClinicalError(f"{target} is the working folder. Give a new folder for the cohort.")
    names = {path.name for path in target.glob("*")}
    if not target.is_dir() or (names and not (is_cohort(target) and names <= _REPLACEABLE)):
        raise ClinicalError(
            f"{target} exists and holds something other than a cohort. "
            "Give a new or empty folder, or move those files out."
        )
