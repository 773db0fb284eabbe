"""From a task's `data` argument to a cohort."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from inspect_clinical import _settings
from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import digest, locked, unreadable
from inspect_clinical._progress import notice
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.build.run import build_locked
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.manifest import NAME, is_cohort, summary
from inspect_clinical.icu.sources import DEFAULT, NAMES, recognise, site_copy

# Raise this with any change that alters a built cohort, so that cached ones are built again.
_BUILD = 1


def load_cohort(data: str | Path | None = None, columns: Mapping[str, str] | None = None) -> Cohort:
    """The cohort that `data` names. Anything else is built on first use, and cached.

    A cohort is opened once in a process, but a source's files are looked over on every call. Code
    that runs for each sample should be given `cohort.folder`.

    Args:
        data: A cohort's folder, anything that `icu build` takes, or None for MIMIC-III.
        columns: For a hospital's own tables: our name for a column, then theirs.
    """
    data = site_copy(DEFAULT if data is None else data)
    if data not in NAMES and is_cohort(folder := Path(data).expanduser()):
        if columns:
            raise ClinicalError(f"columns= does not apply to the cohort {data}. Leave it out.")
        return _opened(folder)
    options = Options(columns=dict(columns or {}))
    source, files = recognise(data, options)
    paths = [each for path in files.values() for each in (path, *sorted(path.glob("**/*")))]
    key = digest([_BUILD, options.columns, list(map(_state, paths))])
    name = data if data in NAMES else "built"
    folder = _settings.cache_folder() / "cohorts" / f"{name}-{key[:16]}"
    if not is_cohort(folder):
        with locked(folder):
            if not is_cohort(folder):
                notice(f"Building a cohort from {source.title}, once, in {folder}")
                build_locked(source, files, options, folder)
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
    try:
        manifest = (folder / NAME).read_bytes()
    except OSError:
        return Cohort(folder)  # For its message.
    return _cached(folder.resolve(), manifest)


@lru_cache(maxsize=4)
def _cached(folder: Path, manifest: bytes) -> Cohort:
    return Cohort(folder)
