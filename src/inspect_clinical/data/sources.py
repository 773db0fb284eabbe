"""The sources in `sources.toml`: finding or downloading their files, and who may see them."""

import tarfile
import tomllib
import zlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from inspect_clinical import _settings
from inspect_clinical._files import atomic_file, file_sha256, locked
from inspect_clinical._messages import ClinicalError, MissingDataError, notice, progress

Access = Literal["open", "restricted"]


@dataclass(frozen=True)
class File:
    """One file of a source.

    Attributes:
        name: Its path inside the source's folder. It serves plain or gzipped.
        url: Its pinned address. Credentialed files have none.
        sha256: The checksum that a download must have.
        records: What a download must hold where no checksum is published.
        copies: Checksums of repacked or converted copies that hold the records we read.
    """

    name: str
    url: str | None = None
    sha256: str | None = None
    records: int | None = None
    copies: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """A dataset as its makers publish it."""

    name: str
    title: str
    licence: str
    citation: str
    access: Access
    files: tuple[File, ...] = ()
    obtain: str | None = None  # How to get a source that we never download.
    # Its Hugging Face name, if it loads through `datasets` and not file by file.
    hub: str | None = None

    def file(self, name: str) -> File:
        return {file.name: file for file in self.files}[name]


@cache
def sources() -> dict[str, Source]:
    """Every source, by name."""
    entries = tomllib.loads(files(__package__).joinpath("sources.toml").read_text("utf-8"))
    named = {name: {"name": name, **entry} for name, entry in entries.items()}
    return TypeAdapter(dict[str, Source]).validate_python(named)


def source(name: str) -> Source:
    """The source of this name."""
    return sources()[name]


def source_folders(name: str) -> list[Path]:
    """Where a source may be, in the order that we look."""
    roots = [_settings.data_folder(), _settings.cache_folder() / "data"]
    return [root / name for root in roots if root]


def find_in(folder: Path, file_name: str) -> Path | None:
    """A file in a folder, plain or gzipped."""
    plain = file_name.removesuffix(".gz") if file_name.endswith(".csv.gz") else file_name
    candidates = (folder / file_name, folder / plain, folder / f"{file_name}.gz")
    return next((path for path in candidates if path.exists()), None)


def find(name: str, file_name: str) -> Path | None:
    """A source's file if it is on this machine. This opens no connection."""
    found = (find_in(folder, file_name) for folder in source_folders(name))
    return next(filter(None, found), None)


def locate(name: str, file_name: str) -> Path:
    """A source's file, downloaded into the cache if need be."""
    entry, cache = sources()[name], source_folders(name)[-1]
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

    def failed(cause: str) -> MissingDataError:
        return MissingDataError(f"The download of {file.url} failed; nothing was kept: {cause}.")

    with atomic_file(target) as scratch:
        try:
            with httpx.stream("GET", str(file.url), follow_redirects=True, timeout=30) as response:
                if response.is_error:
                    raise failed(f"the server answered {response.status_code}")
                size = int(response.headers.get("content-length", 0))
                with scratch.open("wb") as out, progress(f"Downloading {file.name}", size) as step:
                    for chunk in response.iter_bytes():
                        step(out.write(chunk))
        except httpx.HTTPError as error:
            raise failed(str(error) or type(error).__name__) from None
        if file.sha256 and (found := file_sha256(scratch)) != file.sha256:
            raise failed(f"its checksum is {found}, not the pinned {file.sha256}")
        if file.records and (count := _count_records(scratch, file.name)) != file.records:
            raise failed(f"it holds {count:,} records, not {file.records:,}")


def _count_records(path: Path, name: str) -> int:
    """How many files an archive holds, or how many lines a table has below its header."""
    if not name.endswith(".tar.gz"):
        return max(0, sum(bool(line.strip()) for line in path.read_bytes().splitlines()) - 1)
    try:
        with tarfile.open(path) as archive:
            return sum(m.isfile() and not Path(m.name).name.startswith(".") for m in archive)
    except (tarfile.TarError, EOFError, OSError, zlib.error):
        return 0


@dataclass(frozen=True)
class Origin:
    """What a log says of its data.

    Attributes:
        name: A source's name, `sample`, or `own` for a user's file. Never a path, since it is
            printed in reports that leave the site.
        fingerprint: A checksum of the records, the same however the file was saved.
        access: Whether the guard applies.
        pinned: Whether the files are the registry's; None where the registry pins none.
        synthetic: Whether the records are invented.
        credentialed: Whether this is, or may be, MIMIC or eICU, which no argument can open.
    """

    name: str
    fingerprint: str
    access: Access
    pinned: bool | None = None
    synthetic: bool = False
    credentialed: bool = False

    def access_as(self, declared: Access | None) -> Access:
        """The access class once the user's `access` argument is applied."""
        if declared == "open" and self.credentialed:
            raise ClinicalError(
                "access=open cannot apply: this data comes from MIMIC or eICU, or has a layout or "
                "identifiers that theirs could have. PhysioNet's agreement covers them wherever "
                "they are stored. Drop the argument, and use a local model or clear a host with "
                f"{_settings.ALLOW_HOSTS}."
            )
        return declared or self.access


def in_restricted_source(*paths: Path) -> bool:
    """Whether any of these paths lies in the folder of a credentialed source."""
    names = (entry.name for entry in sources().values() if entry.access == "restricted")
    folders = {folder.resolve() for name in names for folder in source_folders(name)}
    return any(folders & {path, *path.parents} for path in map(Path.resolve, paths))
