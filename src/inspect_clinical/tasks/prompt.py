"""From an item to its messages: wording with `{name}` places, and few-shot examples."""

import hashlib
import json
import random
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageUser

from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.data.items import OPTIONS, Item
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.structured import Member, object_of, or_null, sentence

NOT_GIVEN = "(not given)"


@dataclass(frozen=True)
class Template:
    """Other braces are literal, and the text that fills a place is never read as a template."""

    wording: str
    # Whether the wording is the user's, so that a log must tell it from others.
    by_user: bool = False
    place: re.Pattern[str] = re.compile(r"\{([A-Za-z_]+)\}")  # Finds a place, and its name.

    @property
    def places(self) -> list[str]:
        return list(dict.fromkeys(self.place.findall(self.wording)))

    def fill(self, values: Mapping[str, str]) -> str:
        return self.place.sub(lambda match: values[match[1]], self.wording)


def read_template(
    path: str | None, required: Collection[str], optional: Collection[str] = (), answer: str = ""
) -> Template | None:
    """A user's template if there is one, checked against the places that the task can fill.

    `answer` is the name that a user might give to the reference, which no prompt may show.
    """
    from inspect_clinical.data.decoding import open_text

    if not path:
        return None
    file = Path(path).expanduser()
    if len(path) > 250 or not file.is_file():
        raise ClinicalError(
            f"template={path[:80]} is not a file. Save the wording in one, and give its path."
        )
    with open_text(file) as handle:
        template = Template(re.sub(r"\r\n?", "\n", handle.read()).removesuffix("\n"), by_user=True)
    if answer in template.places:
        raise ClinicalError(f"{path} has {{{answer}}}, which would show the answer. Remove it.")
    known = listed((f"{{{name}}}" for name in (*required, *optional)), "and")
    if unknown := sorted({*template.places} - {*required, *optional}):
        raise ClinicalError(f"{path} has {{{unknown[0]}}}, but this task fills only {known}.")
    if missing := [name for name in required if name not in template.places]:
        raise ClinicalError(f"{path} has no {{{missing[0]}}}. Put it where that text should go.")
    return template


def field_values(item: Item) -> dict[str, str]:
    """An item's fields, with its options as lettered lines."""
    lines = (f"{x}. {text}" for x, text in zip(ascii_uppercase, item.options, strict=False))
    return {**item.fields, OPTIONS: "\n".join(lines)}


@dataclass(frozen=True)
class Prompt:
    """One run's way of asking.

    Attributes:
        answer: Writes the examples' answers.
        examples: Gives an item's.
        system: What goes before everything.
        closing: What is asked of the item and not of its examples.
        values: Gives what fills the template's places.
        chat: False makes one plain text of it all, for base models.
        structured: Whether the answer is asked for as a JSON object, in place of the usual format.
        may_decline: Whether that object may leave the answer out.
    """

    template: Template
    answer: Answer
    examples: Callable[[Item], Sequence[Item]]
    system: str = ""
    closing: str = ""
    values: Callable[[Item], Mapping[str, str]] = field_values
    chat: bool = True
    structured: bool = False
    may_decline: bool = False

    def schema(self, item: Item) -> dict[str, Any]:
        """The JSON schema of a structured answer."""
        return object_of({x.name: x.schema for x in self._members(item)})

    def messages(self, item: Item) -> list[ChatMessage]:
        """Each example as a question and its answer, then the item."""
        shots = [self._example(self.answer.shown(example)) for example in self.examples(item)]
        members = self._members(item) if self.structured else []
        last = self._question(self.answer.shown(item), members) + self.closing
        if not self.chat:
            before = "".join(f"{asked} {said}\n\n" if said else asked for asked, said in shots)
            return [ChatMessageUser(content=self.system + before + last)]
        turns: list[ChatMessage] = [ChatMessageSystem(content=self.system)] if self.system else []
        for asked, said in shots:
            turns.append(ChatMessageUser(content=asked))
            if said:
                turns.append(ChatMessageAssistant(content=said))
        return [*turns, ChatMessageUser(content=last)]

    def _members(self, item: Item) -> list[Member]:
        own = self.answer.member(self.answer.context(item))
        return [or_null(own) if self.may_decline else own, *self.answer.other_members()]

    def _example(self, item: Item) -> tuple[str, str]:
        if not self.structured:
            return self._question(item, []), self.answer.example(item.target)
        member = self.answer.member(self.answer.context(item))
        said = json.dumps({member.name: self.answer.to_json(item.target)}, ensure_ascii=False)
        return self._question(item, [member]), said

    def _question(self, item: Item, members: list[Member]) -> str:
        if not members:
            return self.template.fill(self.values(item))
        wording = self.template.wording.removesuffix(self.answer.instruction()).rstrip()
        question = replace(self.template, wording=wording).fill(self.values(item))
        return f"{question}\n\n{sentence(members)}"


def shuffled(items: Iterable[Item]) -> list[Item]:
    """A fixed order that depends on the ids alone, so that `--limit` is a fair, shared sample."""
    return sorted(items, key=lambda item: hashlib.sha256(item.id.encode()).digest())


def draw_examples(
    pool: Sequence[Item], shots: int, key: str, allowed: Callable[[Item], bool]
) -> list[Item]:
    """Examples that depend on `key` and the pool alone, and not on which other items run."""
    if not shots:
        return []
    candidates = (pool[index] for index in _lazy_shuffle(len(pool), random.Random(key)))
    drawn = list(islice(filter(allowed, candidates), shots))
    if len(drawn) < shots:
        raise ClinicalError(
            f"shots={shots}, but only {len(drawn)} rows can serve as examples. Ask for fewer, or "
            "give more in train: the rows so marked in a split column, or clinical_task's argument."
        )
    return drawn


def _lazy_shuffle(size: int, generator: random.Random) -> Iterator[int]:
    """Fisher-Yates that costs only as much as is taken from it."""
    moved: dict[int, int] = {}
    for position in range(size):
        pick = generator.randrange(position, size)
        yield moved.get(pick, pick)
        moved[pick] = moved.get(position, position)
