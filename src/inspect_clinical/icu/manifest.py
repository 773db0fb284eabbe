"""A cohort's files, and the manifest that describes them."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from inspect_clinical._files import read_versioned, write_versioned
from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.sources import Origin
from inspect_clinical.icu.terms import Split, Task, Variable

MANIFEST = "manifest.json"
FORMAT = "inspect_clinical ICU cohort"
VERSION = 1
STAYS = "stays.parquet"
EVENTS = "events.parquet"
SCORES = "scores.parquet"
GROUPS = "groups.parquet"
TIMES = "times.parquet"


@dataclass(frozen=True)
class Count:
    """One task's samples in one split."""

    samples: int
    stays: int
    patients: int
    mean: float | None  # The mean label: a prevalence (over all phenotypes), or hours left to stay.
    cases: int | None = None  # For a risk task, the patients who have a positive sample.


@dataclass(frozen=True)
class FileChecksum:
    """What shows that a file is as it was written."""

    size: int
    sha256: str


@dataclass(frozen=True)
class Manifest:
    """The description of a cohort.

    Attributes:
        origin: Its source, fingerprint and access class.
        clean: Whether it is the corrected build.
        exclusions: The stays left after each step of the build, in order.
        skipped: For each reason, the number of readings of each variable that no sample holds.
        scores: The further numeric columns of the source's stays. None if it was built by a
            release that kept none. No fingerprint covers these, or `groups`.
        groups: The columns of the source's stays that figures are broken down by.
        unmatched: The count of each diagnosis code that is in no category.
        unrecorded: The variables that no stay has a reading of.
    """

    origin: Origin
    clean: bool
    variables: tuple[Variable, ...]
    phenotypes: tuple[str, ...]
    exclusions: dict[str, int]
    counts: dict[Task, dict[Split, Count]]
    skipped: dict[str, dict[str, int]]
    files: dict[str, FileChecksum]
    scores: tuple[str, ...] | None = None
    groups: tuple[str, ...] = ()
    unmatched: dict[str, int] = field(default_factory=dict)
    unrecorded: tuple[str, ...] = ()

    def write(self, folder: Path) -> None:
        """Write `manifest.json`, which is what makes a folder a cohort."""
        body = TypeAdapter(Manifest).dump_python(self, mode="json")
        write_versioned(folder / MANIFEST, FORMAT, VERSION, body)


def is_cohort(folder: Path) -> bool:
    """Whether a folder was written as a cohort, sound or not."""
    return (folder / MANIFEST).is_file() and any(folder.glob("*.parquet"))


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a cohort of this or an earlier version."""
    path = folder / MANIFEST
    if not path.is_file():
        raise ClinicalError(
            f"{folder} is not a cohort: it has no {MANIFEST}. "
            "Make one with `inspect-clinical icu build SOURCE COHORT`."
        )
    try:
        body = read_versioned(path, FORMAT, VERSION, "cohort")
        return TypeAdapter(Manifest).validate_python(body)
    except ValueError:
        raise damaged(path) from None


def damaged(path: Path) -> ClinicalError:
    """The error for a cohort's file that is not as it was written."""
    return ClinicalError(
        f"{path} is missing, cut short or changed. Copy the cohort again, or delete "
        f"{path.parent} and build it again."
    )
