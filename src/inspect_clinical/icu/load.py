"""From a source to its cohort: built where the user asks, or on first use in the cache."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import polars as pl

from inspect_clinical import _settings
from inspect_clinical._files import atomic_folder, digest, locked, unreadable
from inspect_clinical._messages import ClinicalError, notice
from inspect_clinical.data.formats import squeezed
from inspect_clinical.icu.build.draft import CohortSource, Files, Options
from inspect_clinical.icu.build.summary import summary
from inspect_clinical.icu.build.write import write_cohort
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.manifest import EVENTS, GROUPS, MANIFEST, SCORES, STAYS, TIMES, is_cohort
from inspect_clinical.icu.sources import DEFAULT, NAMES, identify, recognise, site_copy
from inspect_clinical.icu.terms import TASKS

# Raise this with any change that alters a built cohort, so that cached ones are built again.
_BUILD = 4
# With the files that a file manager leaves behind.
_REPLACEABLE = {
    *(MANIFEST, STAYS, EVENTS, SCORES, GROUPS, TIMES, *(f"{task}.parquet" for task in TASKS)),
    *(".DS_Store", "Thumbs.db"),
}


def load_cohort(
    data: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    groups: Sequence[str] | None = None,
) -> Cohort:
    """The cohort that `data` names. Anything else is built on first use, and cached.

    A cohort is opened once in a process, but a source's files are looked over on every call. Code
    that runs for each sample should be given `cohort.folder`.

    Args:
        data: A cohort's folder, anything that `icu build` takes, or None for MIMIC-III.
        columns: For a hospital's own tables: our name for a column, then theirs.
        groups: For those too: columns of the stays to break figures down by.
    """
    data = site_copy(DEFAULT if data is None else data)
    if data not in NAMES and is_cohort(folder := Path(data).expanduser()):
        if columns:
            raise ClinicalError(f"columns= does not apply to the cohort {data}. Leave it out.")
        known = {*map(squeezed, ("age", "sex", *_opened(folder).manifest.groups))}
        if absent := [name for name in groups or () if squeezed(name) not in known]:
            raise ClinicalError(
                f"The cohort {data} was built without the group {absent[0]}. Build it again with "
                f"--groups {','.join(groups or ())}. No model will be asked again."
            )
        return _opened(folder)
    options = Options(columns=dict(columns or {}), groups=tuple(groups or ()))
    source, files = recognise(data, options)
    paths = [each for path in files.values() for each in (path, *sorted(path.glob("**/*")))]
    key = digest([_BUILD, options.columns, options.groups, list(map(_state, paths))])
    name = data if data in NAMES else "built"
    folder = _settings.cache_folder() / "cohorts" / f"{name}-{key[:16]}"
    if not is_cohort(folder):
        with locked(folder):
            if not is_cohort(folder):
                notice(f"Building a cohort from {source.title}, once, in {folder}")
                _build(source, files, options, folder)
                if files:
                    notice(summary(_opened(folder).manifest))
    return _opened(folder)


def _state(path: Path) -> tuple[str, int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise unreadable(path, error) from None
    return str(path.absolute()), status.st_size, status.st_mtime_ns


def _opened(folder: Path) -> Cohort:
    # The manifest lists every file's checksum, so it changes whenever the cohort does.
    with suppress(OSError):
        return _cached(folder.resolve(), (folder / MANIFEST).read_bytes())
    return Cohort(folder)  # For its message.


@lru_cache(maxsize=4)
def _cached(folder: Path, manifest: bytes) -> Cohort:
    return Cohort(folder)


def build_cohort(data: str | Path, target: Path, options: Options | None = None) -> Cohort:
    """Build a cohort from a folder, a table of stays or a source's name. It replaces an old one."""
    options = options or Options()
    source, files = recognise(data, options)
    target = target.expanduser().resolve()
    _check_target(target)
    with locked(target):
        _build(source, files, options, target)
        return Cohort(target)


def _build(source: CohortSource, files: Files, options: Options, target: Path) -> None:
    """Write the cohort whole or not at all. The caller holds `locked(target)`."""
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
