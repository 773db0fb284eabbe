"""Reading labels."""

import re

from inspect_clinical.replies.reasoning import without_reasoning
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.replies.vocabulary import Vocabulary


def read_label(reply: str, vocabulary: Vocabulary, *, cut_short: bool = False) -> Reading[str]:
    """Read one label."""
    found = read_label_set(reply, vocabulary, cut_short=cut_short).answer
    return (
        Reading(Status.ANSWERED, found[0])
        if found and len(found) == 1
        else Reading(Status.UNREADABLE)
    )


def read_label_set(
    reply: str, vocabulary: Vocabulary, *, cut_short: bool = False
) -> Reading[tuple[str, ...]]:
    """Read any number of labels, in the vocabulary's order."""
    lines = re.sub("Answer: ", "", without_reasoning(reply)).lower().splitlines()
    found = tuple(label for label in vocabulary.labels if label.lower() in lines)
    return (
        Reading(Status.ANSWERED, found)
        if (found or "none" in lines) and not cut_short
        else Reading(Status.UNREADABLE)
    )
