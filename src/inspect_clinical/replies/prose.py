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
_END = re.compile(r"(?<=[.!?])\s+|\n")
# How a refusal goes on: to itself, to the reader, or to what it was given.
_TALK = re.compile(
    r"\b(?:I|me|my|please|sorry|you)\b|\b(?:consult|qualified|professional|information)\w*"
    r"|\b(?:provided|given|missing|empty|incomplete|request)\b",
    re.IGNORECASE,
)


def read_prose(reply: str) -> Reading[str]:
    """Read a reply that is its own answer."""
    if not any(map(str.isalnum, reply)):
        return Reading(Status.UNREADABLE)
    if len(reply) <= _LONGEST_DECLINE:
        text = plain(reply)
        declines = _ABOUT_WRITER.match(text) and not _GOES_ON.search(text)
        if declines and ABSTENTION.search(text) and all(map(_says_nothing, _END.split(text))):
            return Reading(Status.ABSTAINED)
    return Reading(Status.ANSWERED, reply)


def _says_nothing(sentence: str) -> bool:
    """A disclaimer may be followed by the summary after all."""
    is_talk = _TALK.search(sentence) or ABSTENTION.search(sentence)
    return bool(is_talk) or len(sentence.split()) < 2 or bool(_ABOUT_WRITER.match(sentence))
