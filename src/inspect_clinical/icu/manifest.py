"""`manifest.json`: what a cohort is, and which files make it up."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._files import read_versioned, write_versioned
from inspect_clinical.data.origin import Origin
from inspect_clinical.icu.terms import SPLITS, Split, Task, Variable

NAME = "manifest.json"
FORMAT = "inspect_clinical ICU cohort"
VERSION = 1


@dataclass(frozen=True)
class Count:
    """One task's samples in one split.

    Attributes:
        mean: The mean label: a prevalence (over all phenotypes), or hours left to stay.
    """

    samples: int
    stays: int
    patients: int
    mean: float | None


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
    """

    origin: Origin
    clean: bool
    variables: tuple[Variable, ...]
    phenotypes: tuple[str, ...]
    exclusions: dict[str, int]
    counts: dict[Task, dict[Split, Count]]
    skipped: dict[str, dict[str, int]]
    files: dict[str, FileChecksum]

    def write(self, folder: Path) -> None:
        """Save it in a cohort's folder."""
        body = TypeAdapter(Manifest).dump_python(self, mode="json")
        write_versioned(folder / NAME, FORMAT, VERSION, body)


def is_cohort(folder: Path) -> bool:
    """Whether a folder was written as a cohort, sound or not."""
    return (folder / NAME).is_file() and any(folder.glob("*.parquet"))


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a cohort of this or an earlier version."""
    path = folder / NAME
    if not path.is_file():
        raise ClinicalError(
            f"{folder} is not a cohort: it has no {NAME}. "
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


def summary(manifest: Manifest) -> str:
    """The stays left after each exclusion, each task's samples, and the readings left out."""
    origin = manifest.origin
    marks = {
        origin.access: True,
        "credentialed": origin.credentialed,
        "SYNTHETIC": origin.synthetic,
        "clean": manifest.clean,
    }
    categories = [variable.name for variable in manifest.variables if variable.levels]
    lines = [
        f"Source: {origin.name} ({', '.join(mark for mark, holds in marks.items() if holds)})",
        f"Fingerprint: {origin.fingerprint[:16]}",
        f"Variables: {len(manifest.variables)}; read as categories: {listed(categories, 'and')}",
        "",
        "Stays",
        *(f"{count:>9,}  {step}" for step, count in manifest.exclusions.items()),
        "",
        f"{'Samples':<16}" + "".join(f"{split:>26}" for split in SPLITS),
    ]
    for task, counts in manifest.counts.items():
        lines.append(f"{task:<16}" + "".join(f"{_cell(task, counts[s]):>26}" for s in SPLITS))
    for reason, variables in manifest.skipped.items():
        each = ", ".join(f"{name} {count:,}" for name, count in variables.items())
        lines += ["", f"Readings left out, {reason}: {each}"]
    return "\n".join(lines)


def _cell(task: Task, count: Count) -> str:
    if count.mean is None:
        return "0"
    mean = f"mean {count.mean:.0f} h" if task == "length_of_stay" else f"{count.mean:.1%} positive"
    return f"{count.samples:,} ({mean})"
