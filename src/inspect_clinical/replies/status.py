"""What became of a sample."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Generic, TypeVar

T = TypeVar("T")

FORMAT = "format"
"""The rule that reads the format which the prompt asked for. Any other is a fallback."""


class Status(StrEnum):
    """Every sample ends in exactly one of these, so their shares sum to 1."""

    ANSWERED = "answered"
    ABSTAINED = "abstained"
    UNREADABLE = "unreadable"
    REFUSED = "refused"
    TRUNCATED = "truncated"
    OVERFLOWED = "overflowed"
    ERRORED = "errored"


@dataclass(frozen=True)
class Reading(Generic[T]):
    """What a reader made of a reply. There is an answer only if the status is `answered`."""

    status: Status
    answer: T | None = None
    rule: str = field(default=FORMAT, compare=False)  # The name of the rule that read the answer.
