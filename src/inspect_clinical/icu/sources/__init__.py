"""What cohorts are built from. To add a source, write its `CohortSource` and list it here."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from inspect_clinical import _settings
from inspect_clinical._files import digest, unreadable
from inspect_clinical._messages import ClinicalError, MissingDataError, listed
from inspect_clinical.data import sources as registry
from inspect_clinical.data.sources import Origin
from inspect_clinical.icu.build.draft import CohortSource, Files, Options
from inspect_clinical.icu.manifest import is_cohort
from inspect_clinical.icu.sources import (
    challenge_2012,
    eicu,
    meds,
    mimic_iii,
    mimic_iv,
    own,
    sample,
    task_folders,
)

SOURCES = (
    *(mimic_iv.SOURCE, mimic_iii.SOURCE, eicu.SOURCE, task_folders.SOURCE),
    *(own.SOURCE, challenge_2012.SOURCE, meds.SOURCE, sample.SOURCE),
)
"""A path is taken for the first of these that finds all its files there."""

_NAMED = {name: source for source in SOURCES for name in source.names}
NAMES = tuple(_NAMED)
DEFAULT = mimic_iii.MIMIC.name


def recognise(data: str | Path, options: Options) -> tuple[CohortSource, Files]:
    """Tell what `data` is, and find its files. A `Path` is never taken for a source's name."""
    data = site_copy(data)
    try:
        if isinstance(data, str) and data in NAMES:
            source = _NAMED[data]
            files: Files = {x: registry.locate(data, x) for x in (*source.files, *source.extras)}
        else:
            source, files = _at(Path(data).expanduser(), options)
    except OSError as error:
        raise unreadable(data, error) from None
    for name, default in vars(Options()).items():
        if getattr(options, name) != default and name not in source.options:
            flag = "--" + name.replace("_", "-")
            raise ClinicalError(f"{flag} does not apply to {source.title}. Leave it out.")
    return source, files


def site_copy(data: str | Path) -> str | Path:
    """The folder that a credentialed source's name stands for. Anything else stays as it is."""
    if not isinstance(data, str) or data not in NAMES or _is_open(data):
        return data
    for folder in registry.source_folders(data):
        if folder.is_dir() and (is_cohort(folder) or _NAMED[data].find(folder, Options())):
            return folder
    entry, choices = registry.source(data), []
    for name in sorted(filter(_is_open, NAMES)):
        remark = _NAMED[name].names[name]
        choices.append(f"-T data={name} ({remark})" if remark else f"-T data={name}")
    raise MissingDataError(
        f"{_NAMED[data].title} is not on this machine, and is never downloaded. {entry.obtain} "
        f"Put its tables in {data}/ in the folder that {_settings.DATA} names, or give their "
        f"path with -T data=PATH. The open choices are {listed(choices, 'and')}."
    )


def identify(origin: Origin, stays: Iterable[str], files: Files) -> Origin:
    """Settle a cohort's origin, from its draft's, each stay's `file`, and the source's files."""
    if registry.in_restricted_source(*files.values()):
        return replace(origin, access="restricted", credentialed=True)
    checksum = digest(sorted(stays))
    for source in SOURCES:
        name = source.open_stays.get(checksum)
        # An extract of a credentialed source may hold more of the same stays than its demo does.
        if name and (origin.name in source.names or not origin.credentialed):
            known = {file.name: file for file in registry.source(name).files}
            pinned = all(x in known and registry.is_pinned(known[x], files[x]) for x in files)
            return Origin(name, origin.fingerprint, "open", pinned)
    return origin


def _is_open(name: str) -> bool:
    # A source with no entry has no files: it is invented.
    return name not in registry.sources() or registry.source(name).access == "open"


def _at(path: Path, options: Options) -> tuple[CohortSource, Files]:
    if not path.exists():
        raise ClinicalError(f"{path} does not exist. Give a path, or one of {listed(NAMES)}.")
    if path.is_file() and path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz")):
        raise ClinicalError(f"{path} is an archive. Unpack it, and give the folder.")
    if is_cohort(path):
        raise ClinicalError(f"{path} is a cohort already. Use it with -T data={path}.")
    problems = []
    for source in SOURCES:
        if files := source.find(path, options):
            if not (missing := [name for name in source.files if name not in files]):
                return source, files
            lack = f"looks like {source.title} but has no {listed(missing)}."
            problems.append((-len(files), f"{lack} {source.if_incomplete}"))
    contents = listed(source.holds for source in SOURCES if source.holds)
    problems.append((0, f"holds nothing to build a cohort from. It should have {contents}."))
    raise ClinicalError(f"{path} {min(problems, key=lambda x: x[0])[1]}")
