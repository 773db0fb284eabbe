"""The cases that tasks ask about, whatever their source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from inspect_clinical._files import digest
from inspect_clinical.data.sources import Origin

if TYPE_CHECKING:
    from inspect_clinical.data.tables import Table

Split = Literal["test", "validation"]
OPTIONS = "options"


@dataclass(frozen=True)
class Item:
    """One case.

    Attributes:
        id: Stable, and unique within its split.
        fields: What fills the prompt's places. `options` lists a multiple-choice question's.
        target: The right answer.
        cluster: What it shares with the cases that are not independent of it, such as a patient.
            Intervals resample whole clusters. By default, its own id.
        groups: What figures are broken down by, such as `{"ward": "B"}`.
    """

    id: str
    fields: Mapping[str, Any]
    target: Any
    cluster: str | None = None
    groups: Mapping[str, str] | None = None

    @property
    def options(self) -> tuple[str, ...]:
        """A multiple-choice question's options. The first is A."""
        return tuple(self.fields.get(OPTIONS, ()))

    @property
    def texts(self) -> list[str]:
        """The fields other than the options."""
        return [text for name, text in self.fields.items() if name != OPTIONS]

    @property
    def text(self) -> str:
        """All that the model is asked about."""
        return "\n".join(filter(None, self.texts))

    def wording(self) -> str:
        """What is asked, without regard to case and spacing."""
        return " ".join(self.text.casefold().split())

    def is_apart_from(self, other: "Item") -> bool:
        """Whether one can be the other's example: another cluster, and another text."""
        return self.cluster != other.cluster and self.wording() != other.wording()


@dataclass(frozen=True)
class ReportItem(Item):
    """A radiology report.

    Attributes:
        others: Its other sections that a template asks for, such as `indication`. They are no part
            of its text or of a fingerprint, so that runs with and without them are paired.
    """

    others: Mapping[str, str] = field(default_factory=dict)


Splits = dict[str, list[Item]]


@dataclass(frozen=True)
class TextData:
    """A split to evaluate, and the items that examples and baselines may learn from.

    Attributes:
        pool: The training items, or None if there are none. The other evaluated items then
            serve, without the item's own cluster.
        excluded: How many of the split's rows are not among `items`, since they cannot be scored.
        parsed: Whether lm-eval's parser cut the sections out of whole reports.
        cautions: What a reader of the figures must know of the data, with no patient text or path.
        table: The user's own table that the items came from, if they did.
    """

    origin: Origin
    items: Sequence[Item]
    pool: Sequence[Item] | None
    excluded: int = 0
    parsed: bool = False
    cautions: Sequence[str] = ()
    table: "Table | None" = field(default=None, compare=False, repr=False)


def fingerprint_of(items: Sequence[Item], pool: Sequence[Item] | None) -> str:
    """A checksum of a benchmark's records. Stored logs are found by it, so it must not change."""

    def record(item: Item) -> tuple[object, ...]:
        text, evidence, *_ = *item.texts, ""
        more = (item.options, evidence) if item.options or evidence else ()
        return (item.id, text, item.target, item.cluster, dict(item.groups or {}), *more)

    return digest([list(map(record, part)) for part in (items, pool or ())])
