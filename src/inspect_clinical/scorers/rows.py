"""What every score stores, so that figures and comparisons never read a reply again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from inspect_ai.scorer import SampleScore, Score, Value
from inspect_ai.solver import TaskState

from inspect_clinical.replies.status import Status

_REASONS = {
    Status.ABSTAINED: "no_response",
    Status.UNREADABLE: "invalid_response_format",
    Status.REFUSED: "refusal",
    Status.TRUNCATED: "no_response",
    Status.OVERFLOWED: "no_response",
    Status.ERRORED: "no_response",
}


@dataclass(frozen=True)
class Row:
    """One sample in one epoch.

    Attributes:
        groups: What figures are broken down by, such as `{"language": "de"}`.
        stats: The scorer's statistics, as JSON values; None is an undefined one.
        extended: Whether the model got extra tokens because it ran out while reasoning.
    """

    id: str
    epoch: int
    cluster: str
    status: Status
    groups: Mapping[str, str]
    stats: Mapping[str, Any]
    extended: bool = False


def make_score(
    state: TaskState,
    status: Status,
    value: Value,
    stats: Mapping[str, Any],
    answer: str | None = None,
    explanation: str | None = None,
) -> Score:
    """A score that carries its `Row`. The value is for the viewer; figures come from `stats`."""
    return Score(
        value=value,
        answer=answer,
        explanation=explanation,
        reason=_REASONS.get(status),
        metadata={
            "status": status.value,
            "epoch": state.epoch,
            "cluster": state.metadata.get("cluster", str(state.sample_id)),
            "groups": state.metadata.get("groups", {}),
            "extended": "extended_max_tokens" in state.metadata,
            # Here too, because a log's summaries keep scores but not outputs.
            "seconds": state.output.time,
            "served_by": state.output.model if state.output.choices else None,
            "stats": dict(stats),
        },
    )


def row_of(sample_id: object, score: Score) -> Row:
    """The row that `make_score` stored."""
    stored = score.metadata or {}
    return Row(
        str(sample_id),
        stored["epoch"],
        stored["cluster"],
        Status(stored["status"]),
        stored["groups"],
        stored["stats"],
        stored["extended"],
    )


def rows_of(scores: Iterable[SampleScore]) -> list[Row]:
    """Rows in a fixed order, so that the order in which samples finished changes no figure."""
    rows = (row_of(score.sample_id, score.score) for score in scores)
    return sorted(rows, key=lambda row: (row.id, row.epoch))
