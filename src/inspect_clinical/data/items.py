"""Text datasets, whatever their source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from inspect_clinical._files import digest
from inspect_clinical.data.origin import Origin

Split = Literal["test", "validation"]


@dataclass(frozen=True)
class Item:
    """One question and its answer.

    Attributes:
        id: Stable, and unique within the split.
        text: What the model is asked about.
        answer: The gold answer.
        cluster: Its patient or source document, else its own id.
        groups: What figures are broken down by, such as its language.
        parsed: Whether lm-eval's parser cut it out of a whole report.
        options: A multiple-choice question's options. The first is A.
        evidence: Supporting text, such as the abstract that a question is about.
    """

    id: str
    text: str
    answer: str
    cluster: str
    groups: Mapping[str, str] = field(default_factory=dict)
    parsed: bool = False
    options: tuple[str, ...] = ()
    evidence: str = ""

    def is_apart_from(self, other: "Item") -> bool:
        """Whether one can be the other's example: another cluster, and another text."""
        return self.cluster != other.cluster and self.wording() != other.wording()

    def wording(self) -> str:
        """What is asked, without regard to case and spacing."""
        return " ".join(f"{self.text} {self.evidence}".casefold().split())


@dataclass(frozen=True)
class TextData:
    """A split to evaluate, and the items that shots and baselines may learn from.

    Attributes:
        pool: The training items, or None if there are none. The other evaluated items then
            serve, without the item's own cluster.
    """

    origin: Origin
    items: Sequence[Item]
    pool: Sequence[Item] | None


def fingerprint_of(items: Sequence[Item], pool: Sequence[Item] | None) -> str:
    """A checksum of the records. Fields are named here so that a new one changes no signature."""
    return digest([[_record(item) for item in part] for part in (items, pool or ())])


def _record(item: Item) -> tuple[object, ...]:
    more = (item.options, item.evidence) if item.options or item.evidence else ()
    return (item.id, item.text, item.answer, item.cluster, dict(item.groups), *more)
