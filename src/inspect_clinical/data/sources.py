"""The registry of data sources, read from `sources.toml`."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

from inspect_clinical._errors import ClinicalError, listed

Access = Literal["open", "restricted"]


@dataclass(frozen=True)
class File:
    """One file of a source.

    Attributes:
        name: Its path inside the source's folder. A gzipped copy, `name.gz`, serves too.
        url: Its pinned address. Credentialed files have none.
        sha256: The checksum that a download must have.
        records: What a download must hold where no checksum is published.
        copies: Checksums of repacked copies that are known to hold the same records.
    """

    name: str
    url: str | None = None
    sha256: str | None = None
    records: int | None = None
    copies: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """A dataset as its makers publish it.

    Attributes:
        obtain: How to get a source that we never download.
        hub: Its Hugging Face name, if it loads through `datasets` and not file by file.
    """

    name: str
    title: str
    licence: str
    citation: str
    access: Access
    files: tuple[File, ...] = ()
    obtain: str | None = None
    hub: str | None = None

    def file(self, name: str) -> File:
        """The file of this name."""
        return {file.name: file for file in self.files}[name]


@cache
def sources() -> dict[str, Source]:
    """Every source, by name."""
    registry = {}
    text = files(__package__).joinpath("sources.toml").read_text("utf-8")
    for name, entry in tomllib.loads(text).items():
        members = tuple(
            File(**{**file, "copies": tuple(file.get("copies", ()))})
            for file in entry.pop("files", ())
        )
        registry[name] = Source(name, files=members, **entry)
    return registry


def source(name: str) -> Source:
    """The source of this name."""
    if name not in sources():
        raise ClinicalError(f"There is no source {name}. Choose from {listed(sources())}.")
    return sources()[name]
