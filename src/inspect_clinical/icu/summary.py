"""What a build tells its user at the end."""

from inspect_clinical._errors import listed
from inspect_clinical.icu.manifest import Count, Manifest
from inspect_clinical.icu.terms import SPLITS, Task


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
