"""The demo's inputs: model-written chest reports, and arms that no real model stands behind.

Each arm is made from the right answers, with faults drawn at a rate that shows the demo's point.
"""

import math
import random
from typing import NamedTuple

from inspect_clinical.data.own import INVENTED

REPORT_COLUMNS = ("id", "Site", "Findings", "Impression", "Current tool", "Fluent", "Plain")
_REPORTS = 80


class _Finding(NamedTuple):
    """One abnormality: as the body describes it, as the impression does, and in a few words."""

    name: str
    body: str
    impression: str
    terse: str


_FINDINGS = (
    _Finding(
        "pleural effusion",
        "Small {side} pleural effusion.",
        "small {side} pleural effusion is seen on the current examination",
        "Effusion, small, {side}",
    ),
    _Finding(
        "apical pneumothorax",
        "Small {side} apical pneumothorax.",
        "small {side} pneumothorax is present, without shift of the mediastinum",
        "Small {side}-sided pneumothorax",
    ),
    _Finding(
        "lower lobe consolidation",
        "There is {side} lower lobe consolidation.",
        "{side} lower lobe consolidation is demonstrated on the frontal view",
        "Consolidation at the {side} base",
    ),
    _Finding(
        "linear atelectasis",
        "There is linear atelectasis on the {side}.",
        "{side} basilar atelectasis is noted on the current examination",
        "Atelectasis, {side} lower zone",
    ),
    _Finding(
        "upper lobe nodule",
        "There is a {side} upper lobe nodule.",
        "{side} upper lobe nodule is identified on the frontal view",
        "Nodule in the {side} lung",
    ),
)
_OPENINGS = (
    "The trachea is midline. The mediastinal contours are normal. The hila are unremarkable.",
    "The lungs are well expanded. The mediastinum is not widened. The aorta is normal in course.",
)
# As in real reports, the body has what the impression leaves out.
_ASIDES = (
    "The heart is mildly enlarged, as before.",
    "An old fracture of the clavicle is unchanged.",
    "Mild emphysema is again seen.",
)
_NORMAL = "No acute cardiopulmonary abnormality."
_CLOSING = "The remainder of the chest is unremarkable."


def reports() -> list[tuple[str, ...]]:
    """A hospital's reports, each with three drafts of its impression."""
    rng = random.Random(1)
    return [(f"{INVENTED}{n + 1:03}", *_report(rng)) for n in range(_REPORTS)]


def _report(rng: random.Random) -> tuple[str, ...]:
    site, frame = (
        rng.choice(("North", "South")),
        f"{rng.choice(_OPENINGS)} %s {rng.choice(_ASIDES)}",
    )
    if rng.random() < 0.2:
        return (
            site,
            frame % " ".join(f"No {x.name}." for x in _FINDINGS),
            _NORMAL,
            "Normal study.",
            _NORMAL,
            "Normal.",
        )
    finding, (side, other) = rng.choice(_FINDINGS), rng.sample(("left", "right"), 2)
    stated, terse = finding.impression.format(side=side), finding.terse.format(side=side) + "."
    impression = f"{stated.capitalize()}. {_CLOSING}"
    # The fluent arm changes one word, which costs it almost no overlap.
    slips = [f"No {stated}. {_CLOSING}", impression.replace(side, other)]
    fluent = rng.choices([*slips, impression], (0.55, 0.15, 0.3))[0]
    current = "Normal study." if rng.random() < 0.3 else f"{terse} {_CLOSING}"
    plain = "Normal." if rng.random() < 0.04 else terse
    absent = [f"No {x.name}." for x in _FINDINGS if x is not finding]
    body = " ".join([finding.body.format(side=side), *absent])
    return site, frame % body, impression, current, fluent, plain


def risks(outcomes: dict[str, bool]) -> list[tuple[str, float]]:
    """Each stay's id, and a risk that tends to be higher if it ended in death."""
    rng = random.Random(1)
    logits = {stay: rng.gauss(3.5 * died - 3, 2) for stay, died in outcomes.items()}
    return [(stay, round(1 / (1 + math.exp(-logit)), 3)) for stay, logit in logits.items()]
