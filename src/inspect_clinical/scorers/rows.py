"""What every score stores, so that figures and comparisons never read a reply again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from inspect_ai.scorer import SampleScore, Score
from inspect_ai.solver import TaskState

from inspect_clinical.metrics import Floats
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.prompt_size import PromptSize, ceilings

# What the solver leaves in a sample's metadata: a raised cap, and settings that it had to change.
EXTENDED, ADJUSTED = "extended_max_tokens", "adjusted"
# The statistic of a sample for which predictions that were made elsewhere have nothing.
BLANK = "blank"

# What every score of ours has in its metadata.
STORED = {"status", "epoch", "cluster", "groups", "stats"}

_REASONS = {Status.UNREADABLE: "invalid_response_format", Status.REFUSED: "refusal"}


@dataclass
class Mark:
    """What an answer type made of one reply."""

    answer: str | None  # What was read, as text.
    value: Any  # For the log viewer. Figures come from `stats`.
    stats: dict[str, Any]  # As JSON values; None is an undefined one.
    notes: list[str] = field(default_factory=list)  # The sentences of the score's explanation.
    status: Status = Status.ANSWERED
    rule: str | None = None  # The name of the rule that read the answer.


@dataclass(frozen=True, slots=True)
class Row:
    """One sample in one epoch."""

    id: str
    epoch: int
    cluster: str
    status: Status
    groups: Mapping[str, str]  # What figures are broken down by, such as `{"language": "de"}`.
    stats: Mapping[str, Any]  # Those of its `Mark`.
    extended: bool = False  # Whether the model got extra tokens because it ran out while reasoning.
    rule: str | None = None  # Empty without an answer, and None in a log that stores no rules.
    prompt_size: PromptSize = field(default_factory=PromptSize)
    prompt_cut: bool = False  # It takes the run's other rows to tell: see `with_cuts`.
    adjusted: Mapping[str, Any] = field(default_factory=dict)  # Our settings that gave way.

    @property
    def answered(self) -> bool:
        return self.status is Status.ANSWERED


def make_score(state: TaskState, mark: Mark, prompt_size: PromptSize) -> Score:
    """A score that carries its `Row`."""
    answered = mark.status is Status.ANSWERED
    notes = list(mark.notes)
    if prompt_size.is_cut:
        notes.append(f"The server read only {prompt_size.read:,} tokens of a longer prompt.")
    return Score(
        value=mark.value,
        answer=mark.answer,
        explanation=" ".join(notes) or None,
        reason=None if answered else _REASONS.get(mark.status, "no_response"),
        metadata={
            "status": mark.status.value,
            "epoch": state.epoch,
            "cluster": state.metadata.get("cluster", str(state.sample_id)),
            "groups": state.metadata.get("groups", {}),
            "extended": EXTENDED in state.metadata,
            "prompt_size": prompt_size._asdict(),
            "rule": mark.rule or "",
            "adjusted": state.metadata.get(ADJUSTED, {}),
            # Here too, because a log's summaries keep scores but not outputs.
            "seconds": state.output.time,
            "served_by": state.output.model if state.output.choices else None,
            "stats": mark.stats,
        },
    )


def is_ours(score: Score) -> bool:
    """Whether `make_score` made a score. A sample may have other scorers' too."""
    return (score.metadata or {}).keys() >= STORED


def row_of(sample_id: object, score: Score) -> Row:
    """The row that `make_score` stored."""
    stored = score.metadata or {}
    return stored_row(str(sample_id), stored, PromptSize(**stored.get("prompt_size", {})))


def stored_row(sample_id: str, stored: Mapping[str, Any], prompt_size: PromptSize) -> Row:
    """`row_of`, from a score's metadata."""
    kept = {name: stored[name] for name in ("epoch", "cluster", "groups", "stats", "extended")}
    kept |= {name: stored[name] for name in ("rule", "adjusted") if name in stored}
    return Row(sample_id, status=Status(stored["status"]), prompt_size=prompt_size, **kept)


def rows_of(scores: Iterable[SampleScore]) -> list[Row]:
    """Rows in a fixed order, so that the order in which samples finished changes no figure."""
    rows = (row_of(each.sample_id, each.score) for each in scores if is_ours(each.score))
    return with_cuts(sorted(rows, key=lambda row: (row.id, row.epoch)))


def with_cuts(rows: Sequence[Row]) -> list[Row]:
    """One log's rows, with those marked whose prompt the server cut."""
    cut_to = ceilings(row.prompt_size for row in rows)
    return [
        replace(row, prompt_cut=True)
        if row.prompt_size.is_cut or row.prompt_size.read in cut_to
        else row
        for row in rows
    ]


def count(rows: Iterable[Row]) -> int:
    """How many samples the rows are of."""
    return len({row.id for row in rows})


def count_clusters(rows: Iterable[Row]) -> int:
    """How many clusters the rows are of."""
    return len({row.cluster for row in rows})


def epochs(rows: Sequence[Row]) -> list[list[Row]]:
    """The rows of each epoch, the first one first."""
    return [[row for row in rows if row.epoch == n] for n in sorted({row.epoch for row in rows})]


def column(rows: Sequence[Row], name: str) -> Floats:
    """One statistic, with NaN where it is undefined."""
    return floats(row.stats.get(name) for row in rows)


def floats(values: Iterable[Any]) -> Floats:
    """Numbers or flags as an array."""
    import numpy as np

    return np.array(list(values), dtype=np.float64)


def of_group(group: str, value: object) -> str:
    """What follows a figure's name for one group, as in `rougeL(language=de)`."""
    # Inspect's terminal display reads square brackets as markup, and would drop the group's name.
    return f"({group}={value})".replace("[", "(").replace("]", ")")
