"""Where a run's data came from, and who may see it."""

from dataclasses import dataclass
from pathlib import Path

from inspect_clinical import _settings
from inspect_clinical._errors import ClinicalError
from inspect_clinical.data.locate import source_folders
from inspect_clinical.data.sources import Access, sources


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
        credentialed: Whether this is known to be MIMIC, which no argument can open.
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
                "access=open cannot apply: this data comes from MIMIC, which PhysioNet's "
                "agreement covers wherever it is stored. Drop the argument, and use a local "
                f"model or clear a host with {_settings.ALLOW_HOSTS}."
            )
        return declared or self.access


def in_restricted_source(path: Path) -> bool:
    """Whether a path lies in the folder of a credentialed source."""
    return any(
        path.resolve().is_relative_to(folder.resolve())
        for entry in sources().values()
        if entry.access == "restricted"
        for folder in source_folders(entry.name)
    )
