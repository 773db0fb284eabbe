"""Reading quantities."""

import re

from inspect_clinical.replies.reasoning import without_reasoning
from inspect_clinical.replies.status import Reading, Status


def read_probability(reply: str, *, cut_short: bool = False) -> Reading[float]:
    """Read a probability."""
    return _read("Probability", reply, cut_short)


def read_hours(reply: str, *, cut_short: bool = False) -> Reading[float]:
    """Read the remaining hours."""
    return _read("Remaining hours", reply, cut_short)


def read_confidence(reply: str, *, cut_short: bool = False) -> Reading[float]:
    """Read a stated confidence, from 0 to 1."""
    return _read("Confidence", reply, cut_short)


def _read(key: str, reply: str, cut_short: bool) -> Reading[float]:
    found = re.search(
        rf"^{re.escape(key)}: (\d+(?:\.\d+)?(?:e-\d+)?)$", without_reasoning(reply), re.M
    )
    return (
        Reading(Status.ANSWERED, float(found[1]))
        if found and not cut_short
        else Reading(Status.UNREADABLE)
    )
