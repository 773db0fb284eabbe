"""Reading named."""

from collections.abc import Sequence

from inspect_clinical.replies.quantities import _read
from inspect_clinical.replies.status import Reading, Status


def read_probabilities(
    reply: str, names: Sequence[str], *, cut_short: bool = False
) -> Reading[dict[str, float]]:
    """Read a probability for each name that the reply covers."""
    found = {n: p for n in names if (p := _read(n, reply, cut_short).answer) is not None}
    return Reading(Status.ANSWERED, found) if found else Reading(Status.UNREADABLE)
