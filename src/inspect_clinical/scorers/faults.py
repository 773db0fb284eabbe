"""What the server or our settings, and not the model's knowledge, did to a run."""

from collections.abc import Sequence

from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.rows import BLANK, Row

NOT_THE_MODELS = (Status.ERRORED, Status.OVERFLOWED, Status.TRUNCATED)
"""The missing answers that another server, window or cap could have turned into answers."""


def is_lost(row: Row) -> bool:
    """Whether a missing answer may be no fault of its arm, so that no rival may win by it.

    A blank among imported predictions could be a gap in the export as well as the tool's failure.
    """
    return row.status in NOT_THE_MODELS or BLANK in row.stats


def adjustments(rows: Sequence[Row]) -> dict[str, int | None]:
    """Each setting that had to give way, with the lowest value sent; None if it was left out."""
    names = sorted({name for row in rows for name in row.adjusted})
    values = {
        name: [row.adjusted[name] for row in rows if row.adjusted.get(name)] for name in names
    }
    return {name: min(values[name], default=None) for name in names}


def faults(rows: Sequence[Row]) -> list[str]:
    """What a reader must know, as the ends of sentences about the run."""
    found, adjusted = [], adjustments(rows)
    if cut := sum(row.prompt_cut for row in rows):
        found.append(
            f"had {cut:,} of {len(rows):,} prompts cut by its server, so it can neither win nor "
            "lose: enlarge the server's context window, and run it again"
        )
    if blank := sum(BLANK in row.stats for row in rows):
        found.append(f"has no prediction for {blank:,} of {len(rows):,} samples")
    if "temperature" in adjusted:
        found.append("was not greedy, because its server rejects temperature 0")
    if cap := adjusted.get("max_tokens"):
        found.append(f"had its token cap lowered to fit its server, to {cap:,} at the least")
    return found
