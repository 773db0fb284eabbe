"""Reading choice."""

import re
from collections.abc import Sequence

from inspect_clinical.replies.reasoning import without_reasoning
from inspect_clinical.replies.status import Reading, Status


def read_choice(reply: str, options: Sequence[str], *, cut_short: bool = False) -> Reading[str]:
    """Read the letter of the chosen option."""
    found = re.search(r"(?:^|Answer: )([A-Z])$", without_reasoning(reply), re.M)
    if found and ord(found[1]) - 65 < len(options) and not cut_short:
        return Reading(Status.ANSWERED, found[1])
    return Reading(Status.UNREADABLE)
