"""Reading lists."""

from inspect_clinical.replies.reasoning import without_reasoning
from inspect_clinical.replies.status import Reading, Status


def read_list(reply: str, *, cut_short: bool = False) -> Reading[tuple[str, ...]]:
    """Read an open list."""
    items = tuple(without_reasoning(reply).splitlines())
    if cut_short or not items:
        return Reading(Status.UNREADABLE)
    return Reading(Status.ANSWERED, () if items == ("None",) else items)
