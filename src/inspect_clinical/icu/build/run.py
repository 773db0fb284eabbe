"""Recognising a source, and building its cohort whole or not at all."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._files import locked
from inspect_clinical.data.locate import locate
from inspect_clinical.icu.build import challenge, mimic, own, task_folders
from inspect_clinical.icu.build.draft import Draft, Options
from inspect_clinical.icu.build.identity import identify
from inspect_clinical.icu.build.synthetic import draft_sample
from inspect_clinical.icu.build.write import write_cohort
from inspect_clinical.icu.cohort import EVENTS, STAYS, Cohort
from inspect_clinical.icu.folders import atomic_folder
from inspect_clinical.icu.manifest import NAME, is_cohort
from inspect_clinical.icu.terms import TASKS

NAMES = ("mimic_iii", "mimic_iii_demo", "challenge_2012", "sample")
# With the files that a file manager leaves behind.
_REPLACEABLE = {NAME, STAYS, EVENTS, *(f"{t}.parquet" for t in TASKS), ".DS_Store", "Thumbs.db"}
_MIMIC_OPTIONS = ("clean", "partial", "decimal", "date_order")
_OWN_OPTIONS = ("events", "columns", "seed", "decimal", "date_order")


@dataclass(frozen=True)
class Plan:
    """A recognised source.

    Attributes:
        kind: What it is, in words.
        paths: The files or folders that it consists of.
        takes: The options that apply to it.
        draft: Reads it, given a scratch folder.
    """

    kind: str
    paths: list[Path]
    takes: tuple[str, ...]
    draft: Callable[[Path], Draft]


def build_cohort(source: str | Path, target: Path, options: Options | None = None) -> Cohort:
    """Build a cohort from a folder, a table of stays or a source's name. It replaces an old one."""
    plan = recognise(source, options or Options())
    target = target.expanduser().resolve()
    _check_target(target)
    with locked(target):
        write_plan(plan, target)
        return Cohort(target)


def write_plan(plan: Plan, target: Path) -> None:
    """Build while holding `locked(target)`."""
    with atomic_folder(target) as folder:
        scratch = folder / "scratch"
        scratch.mkdir()
        manifest = write_cohort(plan.draft(scratch), folder)
        shutil.rmtree(scratch)
        names = pl.read_parquet((folder / STAYS).read_bytes(), columns=["file"])["file"]
        replace(manifest, origin=identify(manifest.origin, names, plan.paths)).write(folder)
        _check_target(target)  # A long build leaves time to put something there.


def recognise(source: str | Path, options: Options) -> Plan:
    """Tell what a source is. A `Path` is never taken for a source's name."""
    try:
        plan = _named(str(source), options) if source in NAMES else _found(Path(source), options)
    except OSError as error:
        raise ClinicalError(f"Cannot read {source}: {error.strerror}. Check the path.") from None
    for name, default in vars(Options()).items():
        if getattr(options, name) != default and name not in plan.takes:
            flag = "--" + name.replace("_", "-")
            raise ClinicalError(f"{flag} does not apply to {plan.kind}. Leave it out.")
    return plan


def _named(name: str, options: Options) -> Plan:
    if name == "sample":
        return Plan("the synthetic sample", [], (), lambda _: draft_sample())
    if name == "challenge_2012":
        return _challenge({file: locate(name, file) for file in challenge.FILES}, options)
    return _mimic({table: locate(name, f"{table}.csv") for table in mimic.TABLES}, options)


def _found(path: Path, options: Options) -> Plan:
    path = path.expanduser()
    if not path.exists():
        raise ClinicalError(f"{path} does not exist. Give a path, or one of {listed(NAMES)}.")
    if path.is_file():
        if path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz")):
            raise ClinicalError(f"{path} is an archive. Unpack it, and give the folder.")
        return _own(path, options)
    if is_cohort(path):
        raise ClinicalError(f"{path} is a cohort already. Use it with -T data={path}.")
    tables = mimic.find_tables(path)
    if len(tables) < len(mimic.TABLES):
        if folders := task_folders.find_folders(path):
            return Plan(
                "the reference's task folders",
                list(folders.values()),
                (),
                lambda scratch: task_folders.draft_folders(folders, scratch),
            )
        if stays := own.find_table(path, "stays"):
            return _own(stays, options)
        if files := challenge.find_files(path):
            return _challenge(files, options)
    if tables:
        return _mimic(tables, options)
    raise ClinicalError(
        f"{path} holds nothing to build a cohort from. It should have MIMIC-III's tables "
        "(CHARTEVENTS.csv and the others), the reference's task folders (in-hospital-mortality and "
        "the others), Challenge 2012's files (set-a.tar.gz), or your own stays.csv and events.csv."
    )


def _mimic(paths: dict[str, Path], options: Options) -> Plan:
    return Plan(
        "raw MIMIC-III",
        list(paths.values()),
        _MIMIC_OPTIONS,
        lambda scratch: mimic.draft_mimic(paths, options, scratch),
    )


def _challenge(paths: dict[str, Path], options: Options) -> Plan:
    return Plan(
        "Challenge 2012",
        list(paths.values()),
        ("seed",),
        lambda _: challenge.draft_challenge(paths, options),
    )


def _own(stays: Path, options: Options) -> Plan:
    events = options.events or own.find_table(stays.parent, "events")
    if events is None:
        raise ClinicalError(
            f"{stays} has no table of events beside it. Add events.csv, or give its path to "
            "`inspect-clinical icu build` with --events."
        )
    return Plan(
        "your own tables",
        [stays, events],
        _OWN_OPTIONS,
        lambda scratch: own.draft_own(stays, events, options, scratch),
    )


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
