"""Telling a summary from a reply that declines to write one."""

import re

from inspect_clinical.replies._markup import plain
from inspect_clinical.replies._rules import ABSTENTION
from inspect_clinical.replies.status import Reading, Status

# "Cannot assess the apices" is a finding. Only a short reply about its writer declines.
_LONGEST_DECLINE = 300
_ABOUT_WRITER = re.compile(
    r"\W*(?:answer: )?(?:(?:sorry|unfortunately)\W+)?(?:I\b|as an AI\b)", re.IGNORECASE
)
_GOES_ON = re.compile(r"\b(?:but|however)\b(?!,? I\b)|\n.*\w.*\n.*\w", re.IGNORECASE)


def read_prose(reply: str) -> Reading[str]:
    """Read a reply that is its own answer."""
    if not any(map(str.isalnum, reply)):
        return Reading(Status.UNREADABLE)
    if len(reply) <= _LONGEST_DECLINE:
        text = plain(reply)
        declines = _ABOUT_WRITER.match(text) and not _GOES_ON.search(text)
        if declines and ABSTENTION.search(text):
            return Reading(Status.ABSTAINED)
    return Reading(Status.ANSWERED, reply)
