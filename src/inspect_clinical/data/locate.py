"""Finding a source's files: in the site's folder, in the cache, or by download."""

import tarfile
from pathlib import Path

from inspect_clinical import _settings
from inspect_clinical._errors import ClinicalError, MissingDataError
from inspect_clinical._files import atomic_file, file_sha256, locked
from inspect_clinical._progress import notice, progress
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
        raise MissingDataError(
            f"{entry.title} is not on this machine, and is never downloaded. {entry.obtain} "
            f"{by_hand}, or give its path with -T data=PATH. To try the task, use -T data=sample."
        )
    if _settings.offline():
        raise MissingDataError(
            f"{entry.name}/{file.name} is not on this machine, and {_settings.OFFLINE} is set. "
            f"On a connected machine, run `inspect-clinical fetch {entry.name} --to DIR`, "
            f"copy DIR here, and set {_settings.DATA} to it."
        )
    with locked(target):
        if not target.exists() or (file.sha256 and not is_pinned(file, target)):
            notice(f"Downloading {entry.name}/{file.name}. Licence: {entry.licence}.")
            try:
                _download(file, target)
            except ClinicalError as error:
                advice = f"Try again, or get the file elsewhere. {by_hand}."
                raise MissingDataError(f"{error} {advice}") from None
    return target


def _download(file: File, target: Path) -> None:
    """Fetch a file to `target`, which appears only once the download has passed its check."""
    import httpx

    assert file.url
    with atomic_file(target) as scratch:
        try:
            with httpx.stream("GET", file.url, follow_redirects=True, timeout=30) as response:
                if response.is_error:
                    raise _failed(file, f"the server answered {response.status_code}")
                size = int(response.headers.get("content-length", 0))
                with scratch.open("wb") as out, progress(f"Downloading {file.name}", size) as step:
                    for chunk in response.iter_bytes():
                        step(out.write(chunk))
        except httpx.HTTPError as error:
            raise _failed(file, str(error) or type(error).__name__) from None
        if file.sha256 and (found := file_sha256(scratch)) != file.sha256:
            raise _failed(file, f"its checksum is {found}, not the pinned {file.sha256}")
        if file.records and (count := _count_records(scratch, file.name)) != file.records:
            raise _failed(file, f"it holds {count:,} records, not {file.records:,}")


def _failed(file: File, cause: str) -> MissingDataError:
    return MissingDataError(f"The download of {file.url} failed, and nothing was kept: {cause}.")


def _count_records(path: Path, name: str) -> int:
    """How many files an archive holds, or how many lines a table has below its header."""
    from inspect_clinical.data.tables import open_bytes

    if not name.endswith(".tar.gz"):
        return max(0, sum(bool(line.strip()) for line in path.read_bytes().splitlines()) - 1)
    try:
        with open_bytes(path) as handle, tarfile.open(fileobj=handle, mode="r|") as archive:
            return sum(m.isfile() and not Path(m.name).name.startswith(".") for m in archive)
    except (tarfile.TarError, ClinicalError):
        return 0
