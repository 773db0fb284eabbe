"""What an answer type provides: its format, how it is written and read, and its measures."""

import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from inspect_clinical._messages import BadItemError, ClinicalError
from inspect_clinical.baselines.text import nearest
from inspect_clinical.data.items import Item
from inspect_clinical.metrics import REPLICATES, Indices, Statistic
from inspect_clinical.replies.run_on import without_loop, without_run_on
from inspect_clinical.replies.status import FORMAT, Reading, Status
from inspect_clinical.scorers import structured
from inspect_clinical.scorers.reply import Reply
from inspect_clinical.scorers.rows import BLANK, Mark, Row, count, count_clusters
from inspect_clinical.scorers.structured import SCHEMA, Member

Estimator = Callable[[Sequence[Row], Indices, int], Statistic]
"""Builds a statistic from one epoch's rows, their cluster indices and the number of clusters."""

Marker = Callable[["Case"], Awaitable[Mark]]

_KINDS: dict[str, type["Answer"]] = {}


@dataclass(frozen=True)
class Case:
    """A reply, with its sample's target and the `context` that the answer type stored."""

    reply: Reply
    targets: Sequence[str]
    context: Mapping[str, Any]

    @property
    def target(self) -> str:
        return "".join(self.targets)


@dataclass(frozen=True)
class MissingRule:
    """What a missing answer costs.

    Attributes:
        sentence: The rule, for a reader.
        penalised: Used in place of the usual figures to compare an arm that has missing answers.
        worst: What a winner with missing answers must also win under.
    """

    sentence: str
    penalised: Estimator | None = None
    worst: Estimator | None = None


@dataclass(frozen=True)
class Measure:
    """A figure that gets a verdict.

    Attributes:
        clinical: Whether it goes by a summary's errors, and not by its overlap with the reference.
        minor: Whether a paper's table leaves it out.
    """

    name: str
    title: str
    missing: MissingRule
    lower_is_better: bool = False
    clinical: bool = False
    minor: bool = False


@dataclass(frozen=True, kw_only=True)
class Answer(ABC):
    """An answer type. A log stores its class's name and its fields, so neither is ever renamed.

    A field with `compare=False` is stored but cannot move a figure.

    Attributes:
        version: Raised whenever a change to reading or marking can move a figure.
        run_options: The fields that a run decides, where a task's declaration fixes the others.
        adjustable: The task arguments that can change without asking the model again.
        tokens: The budget for an answer, without reasoning.
        flags: The statistics whose shares stand beside those of the statuses.
        inputs: The statistics, beside a measure's own, in which two arms can differ.
    """

    version: ClassVar[int] = 2
    run_options: ClassVar[tuple[str, ...]] = ()
    adjustable: ClassVar[tuple[str, ...]] = ()
    tokens: ClassVar[int] = 2048
    flags: ClassVar[tuple[str, ...]] = ()
    inputs: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        _KINDS[cls.__name__] = cls

    # Asking.

    @abstractmethod
    def instruction(self) -> str:
        """The sentence that asks for the format."""

    def check(self) -> None:  # noqa: B027
        """Stop unless the fields that a user gave make sense."""

    def target(self, item: Item) -> str:
        """A user's target as the text that a log holds. It raises `BadItemError`."""
        raise BadItemError("its target cannot be given for this answer type")

    def for_task(self, wording: str, train: Sequence[Item]) -> Self:
        """This type with what it needs to know of a user's prompt and training items."""
        return self

    def shown(self, item: Item) -> Item:
        """An item, or an example, as a prompt shows it."""
        return item

    def context(self, item: Item) -> dict[str, Any]:
        """All that marking needs besides the target, so that a log can be scored again."""
        return {}

    def write(self, value: Any) -> str:
        """A target or a prediction, as the reply that `instruction` asks for."""
        return str(value)

    def example(self, target: Any) -> str:
        """The reply that a prompt's example shows."""
        return self.write(target)

    @property
    def baselines(self) -> tuple[str, ...]:
        """Those that `baseline` can fit."""
        return ("constant", "nearest")

    def baseline(self, name: str, pool: Sequence[Item]) -> Callable[[Item], str]:
        """Fit one of `baselines`. The result gives the reply to an item."""
        if name == "constant":
            reply = self.write(self.best_constant(pool))
            return lambda item: reply
        predict = nearest(pool, apart=True)
        return lambda item: self.write(found) if (found := predict(item)) else ""

    def best_constant(self, pool: Sequence[Item]) -> Any:
        """The one answer that scores best on the pool."""
        raise NotImplementedError

    # Asking and reading with `structured=true`.

    def member(self, context: Mapping[str, Any]) -> Member:
        """The member of a JSON object that holds the answer."""
        raise NotImplementedError

    def other_members(self) -> list[Member]:
        """What else the object is to hold."""
        return []

    def to_json(self, target: Any) -> Any:
        """A target as that member's value."""
        return target

    def from_json(self, value: Any, context: Mapping[str, Any]) -> Any:
        """That member's value as an answer, or None if it is not a valid one."""
        raise NotImplementedError

    # Marking.

    @abstractmethod
    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        """Read a reply. If it was `cut_short` by the token cap, only a finished answer counts."""

    @abstractmethod
    def grade(self, answer: Any, case: Case) -> Mark:
        """Compare what was read, or None, with the target."""

    def reading(self, case: Case) -> Reading[Any]:
        """Read a reply by its schema if it has one and keeps to it, and otherwise as text."""
        reply, context = case.reply, case.context
        given = structured.parse(reply.text) if SCHEMA in context else {}
        if given and (name := self.member(context).name) in given:
            if (stated := given[name]) is None:
                return Reading(Status.ABSTAINED)
            if (value := self.from_json(stated, context)) is not None:
                return Reading(Status.ANSWERED, value, SCHEMA)
            # A text in place of a number or a list shows that no schema was enforced.
            if not isinstance(stated, str):
                return Reading(Status.UNREADABLE)
        return self.read(reply.text, context, reply.capped)

    def own_part(self, case: Case) -> Case:
        """The case with its reply cut where the model invents another case, or starts to loop."""
        reply = case.reply
        text = without_run_on(
            reply.text, reply.question, lambda x: self.read(x, case.context, False)
        )
        if text == reply.text and reply.capped:
            text = without_loop(text)
        if text == reply.text:
            return case
        if SCHEMA in case.context and (begun := structured.parse(text, cut_short=True)):
            text = json.dumps(begun)
        # It had then said all that it would, whatever the cap did to the rest.
        return replace(case, reply=replace(reply, text=text, capped=False))

    def mark(self, case: Case) -> Mark:
        """Read and grade a reply. A reply that the cap ended without an answer is `truncated`."""
        case = self.own_part(case)
        reply = case.reply
        reading = Reading[Any](reply.failure) if reply.failure else self.reading(case)
        if reading.status is Status.ANSWERED:
            mark = self.grade(reading.answer, case)
            mark.rule = reading.rule
            if reading.rule not in (FORMAT, SCHEMA):
                mark.notes.append(f'Read by the fallback "{reading.rule}".')
            if reply.capped:
                mark.notes.append("The reply reached the token cap.")
            return mark
        mark = self.grade(None, case)
        mark.status = Status.TRUNCATED if reply.capped else reading.status
        mark.notes.insert(0, reply.why(mark.status))
        if reply.blank:
            mark.stats[BLANK] = True
        return mark

    def marker(self) -> Marker:
        """`mark` for a run, in which slow work can be batched across samples."""

        async def mark(case: Case) -> Mark:
            return self.mark(case)

        return mark

    # Measuring.

    @property
    @abstractmethod
    def measures(self) -> Sequence[Measure]:
        """The figures that get verdicts, the headline first."""

    @property
    def headline(self) -> Measure:
        return self.measures[0]

    @property
    def leading(self) -> Sequence[Measure]:
        """The measures whose verdicts a report gives in words, the most telling first."""
        return [self.headline]

    @property
    def draws(self) -> int:
        """How many bootstrap replicates an interval takes."""
        return REPLICATES

    @abstractmethod
    def statistic(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        """The `Estimator` of every figure that has an interval, the headline first."""

    def resampled(self, rows: Sequence[Row]) -> Sequence[Row]:
        """The rows with the clusters that intervals draw."""
        return rows

    def size(self, name: str, rows: Sequence[Row]) -> int:
        """How many samples stand behind a figure."""
        return count(row for row in rows if row.answered or not name.endswith("_answered"))

    def units(self, rows: Sequence[Row]) -> int:
        """How many independent units stand behind the headline."""
        return count_clusters(rows)

    def support(self, name: str, rows: Sequence[Row]) -> int:
        """How many clusters a measure averages over."""
        return self.units(rows)

    def signal(self, name: str, rows: Sequence[Row]) -> float:
        """For a measure of ranking, how many standard errors the rows are from chance."""
        return float("inf")

    def has(self, name: str, row: Row) -> bool:
        """Whether a row's run computed a figure at all."""
        return True

    def failed(self, name: str, row: Row) -> bool:
        """Whether a measure itself failed on a row, which is no model's fault."""
        return False

    def outcome(self, name: str, row: Row) -> object:
        """What a row adds to a measure. Arms differ on a sample only if this does."""
        return [row.stats.get(x) or 0 for x in (name, *self.inputs)]

    def objection(self, measure: Measure, ahead: Sequence[Row], behind: Sequence[Row]) -> str:
        """Why a measure can give no verdict between two arms, whatever its test says."""
        return ""

    def standing(self, measure: Measure) -> Estimator:
        """A leading measure as it orders arms, among which failing must not pay."""
        return measure.missing.penalised or self.statistic

    def details(self, rows: Sequence[Row]) -> dict[str, float]:
        """The log's further figures, which have no interval."""
        return {}

    def undefined(self, rows: Sequence[Row]) -> dict[str, str]:
        """The reason for each figure that has no value on these rows."""
        return {}

    def cautions(self, rows: Sequence[Row]) -> list[str]:
        """What a report's reader must know too, as the ends of sentences about the run."""
        return []

    def warnings(self, rows: Sequence[Row], figures: Mapping[str, float]) -> list[str]:
        """What a user must know before trusting a log's figures."""
        return []

    def columns(self, stats: Mapping[str, Any]) -> Mapping[str, Any]:
        """A row's statistics as columns of the score table."""
        return stats

    # Storing.

    def dump(self) -> dict[str, Any]:
        """What a log stores, from which `load_answer` makes this again."""
        stored = {field.name: getattr(self, field.name) for field in fields(self) if field.repr}
        return {"kind": type(self).__name__, "version": self.version, **stored}

    def rules(self) -> dict[str, Any]:
        """The part of `dump` that can move a figure."""
        idle = {field.name for field in fields(self) if not field.compare}
        return {name: value for name, value in self.dump().items() if name not in idle}

    def shared_rules(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """What arms must agree on for their figures to mean the same, given a log's settings."""
        free = ("version", *self.run_options)
        return {name: value for name, value in self.rules().items() if name not in free}

    def joined(self, rows: Sequence[Row]) -> Self:
        """This type as it measures several arms together, given all their rows."""
        return self

    def with_options(self, options: Mapping[str, Any]) -> Self:
        """This type with those of the options that a run decides."""
        return replace(self, **{x: options[x] for x in self.run_options if x in options})

    def adjusted(self, arguments: Mapping[str, Any]) -> Self:
        """This type under a task's checked arguments, of which it takes the `adjustable` ones."""
        return replace(self, **{x: arguments[x] for x in self.adjustable if x in arguments})

    def facts(self) -> dict[str, Any]:
        """What a log's metadata says of its scoring."""
        return {"answer": self.dump(), "headline": self.headline.name, "metric_models": {}}


def load_answer(stored: Mapping[str, Any]) -> Answer:
    """The answer type that `dump` described, under today's rules."""
    if stored["kind"] not in _KINDS:
        raise ClinicalError("The log's answer type is unknown here. Upgrade inspect_clinical.")
    kind = _KINDS[stored["kind"]]
    return kind(**{x.name: stored[x.name] for x in fields(kind) if x.name in stored})
