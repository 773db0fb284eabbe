"""Arms that were fitted on another cohort than the one that they are tested on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from inspect_clinical.comparison.arms import Arm, Section
from inspect_clinical.scorers.figures import Figure


@dataclass(frozen=True)
class External:
    """One such arm.

    Attributes:
        source: What it was fitted on.
        home: Its figures on that cohort's test split. Empty if they were not recorded.
        caution: What would mislead a reader of its figures here, such as shared patients.
    """

    arm: Arm
    source: str
    home: Mapping[str, Figure]
    caution: str | None
    shifts: Sequence[str]


def externals(section: Section) -> list[External]:
    """In the order of the section's arms."""
    data, found = section.facts["data"], []
    for arm in section.arms:
        fit = arm.logs[-1].metadata.get("baseline", {})
        if fit.get("fingerprint", data["fingerprint"]) == data["fingerprint"]:
            continue
        source, home = fit["cohort"], fit.get("home") or {"figures": {}}
        figures = {}
        for name, numbers in home["figures"].items():
            value, low, high = (math.nan if x is None else x for x in numbers)
            figures[name] = Figure(value, low, high, home["samples"])
        caution = "That data is invented." if fit["synthetic"] else fit.get("caution")
        if source in ("own", "meds", data["name"]):
            source = f"{source} ({fit['fingerprint'][:8]})"
        found.append(External(arm, source, figures, caution, fit.get("shifts", ())))
    return found
