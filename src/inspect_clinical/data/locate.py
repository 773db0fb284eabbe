"""Finding a source's files: in the site's folder, in the cache, or by download."""

from pathlib import Path

from inspect_clinical import _settings
from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import file_sha256, locked
from inspect_clinical._progress import notice
from inspect_clinical.data.download import download
from inspect_clinical.data.sources import File, Source, source


def source_folders(name: str) -> list[Path]:
    """Where a source may be, in the order that we look."""
    roots = [_settings.data_folder(), _settings.cache_folder() / "data"]
    return [root / name for root in roots if root]


def find_in(folder: Path, file_name: str) -> Path | None:
    """A file in a folder, plain or gzipped."""
    candidates = (folder / file_name, folder / f"{file_name}.gz")
    return next((path for path in candidates if path.exists()), None)


def find(name: str, file_name: str) -> Path | None:
    """A source's file if it is on this machine. This opens no connection."""
    found = (find_in(folder, file_name) for folder in source_folders(name))
    return next(filter(None, found), None)


def locate(name: str, file_name: str) -> Path:
    """A source's file, downloaded into the cache if need be."""
    entry, cache = source(name), source_folders(name)[-1]
    file = entry.file(file_name)
    path = find(name, file_name) or fetch_file(entry, file, cache)
    # The site's own copy may differ on purpose, and the log says so. Ours may not.
    if path.is_relative_to(cache) and file.sha256 and not is_pinned(file, path):
        raise ClinicalError(
            f"{path} fails its checksum: it has changed since it was downloaded. "
            f"Delete it, or run `inspect-clinical fetch {name}`."
        )
    return path


def is_pinned(file: File, path: Path) -> bool:
    """Whether a local file is the one that the registry describes."""
    return path.is_file() and file_sha256(path) in (file.sha256, *file.copies)


def fetch_file(entry: Source, file: File, folder: Path) -> Path:
    """Download one file into a source's folder, unless a sound copy is there."""
    target = folder / file.name
    by_hand = f"Put it at {entry.name}/{file.name} in the folder that {_settings.DATA} names"
    if not file.url:
        raise ClinicalError(
            f"{entry.title} is not on this machine, and is never downloaded. {entry.obtain} "
            f"{by_hand}, or give its path with -T data=PATH. To try the task, use -T data=sample."
        )
    if _settings.offline():
        raise ClinicalError(
            f"{entry.name}/{file.name} is not on this machine, and {_settings.OFFLINE} is set. "
            f"On a connected machine, run `inspect-clinical fetch {entry.name} --to DIR`, "
            f"copy DIR here, and set {_settings.DATA} to it."
        )
    with locked(target):
        if not target.exists() or (file.sha256 and not is_pinned(file, target)):
            notice(f"Downloading {entry.name}/{file.name}. Licence: {entry.licence}.")
            try:
                download(file, target)
            except ClinicalError as error:
                advice = f"Try again, or get the file elsewhere. {by_hand}."
                raise ClinicalError(f"{error} {advice}") from None
    return target
