"""What a build tells the user that it kept and left out."""

import math

from inspect_clinical._messages import listed
from inspect_clinical.icu.manifest import Count, Manifest
from inspect_clinical.icu.terms import SPLITS

# The usual rule of thumb for validating a risk model.
_ENOUGH_CASES = 100
_TYPICAL_AUROC = 0.8
_CODES_SHOWN = 12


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
        mean = "mean {:.0f} h" if task == "length_of_stay" else "{:.1%} positive"
        each = [counts[split] for split in SPLITS]
        cells = (f"{x.samples:,} ({mean.format(x.mean)})" if x.samples else "0" for x in each)
        lines.append(f"{task:<16}" + "".join(f"{cell:>26}" for cell in cells))
    if manifest.unrecorded:
        lines += ["", f"No stay has a reading of {listed(manifest.unrecorded)}."]
    if manifest.scores:
        lines += ["", f"Columns that -M column= takes: {listed(manifest.scores, 'and')}"]
    if manifest.groups:
        lines += ["", f"Groups: {listed(manifest.groups, 'and')}"]
    for reason, variables in manifest.skipped.items():
        named = ", ".join(f"{name} {count:,}" for name, count in variables.items())
        lines += ["", f"Readings left out, {reason}: {named}"]
    if manifest.unmatched:
        lines += ["", _unmatched(manifest.unmatched)]
    if warning := too_few_events(manifest):
        lines += ["", warning]
    return "\n".join(lines)


def _unmatched(codes: dict[str, int]) -> str:
    named = [f"{code} {count:,}" for code, count in codes.items()]
    more = (
        f", and {len(named) - _CODES_SHOWN:,} more in the manifest" if named[_CODES_SHOWN:] else ""
    )
    return (
        f"Diagnoses whose code is in no category, {sum(codes.values()):,}: "
        f"{', '.join(named[:_CODES_SHOWN])}{more}"
    )


def too_few_events(manifest: Manifest) -> str | None:
    """A warning if the test split of a risk task is too small to decide anything."""
    tests = {task: counts["test"] for task, counts in manifest.counts.items()}
    few = {task: x for task, x in tests.items() if x.cases is not None and x.cases < _ENOUGH_CASES}
    if not few or manifest.origin.synthetic:
        return None
    counts = listed((f"{x.cases:,} for {task}" for task, x in few.items()), "and")
    effect = "An AUROC will be undefined or close to meaningless"
    if width := _half_width(next(iter(few.values()))):
        effect = f"An AUROC of {_TYPICAL_AUROC} will be known to about ±{width:.2f}"
    return (
        f"Warning: the test split has too few patients who died to decide much: {counts}, where "
        f"{_ENOUGH_CASES} is the usual minimum. {effect}. Add stays or, where the source takes it, "
        "raise --test-share; 1 suits models that are not fitted on this cohort."
    )


def _half_width(count: Count) -> float | None:
    """Of a typical AUROC's 95% interval, by Hanley and McNeil's formula."""
    area, cases = _TYPICAL_AUROC, count.cases or 0
    if min(cases, others := count.patients - cases) < 5:
        return None
    spread = (cases - 1) * (area / (2 - area) - area**2)
    spread += (others - 1) * (2 * area**2 / (1 + area) - area**2)
    return 1.96 * math.sqrt((area * (1 - area) + spread) / (cases * others))
