"""`Entities` and `Drugs`: open lists of names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from inspect_clinical.baselines.text import best_list
from inspect_clinical.data.items import Item
from inspect_clinical.metrics import matching
from inspect_clinical.replies.run_on import without_fields
from inspect_clinical.replies.status import FORMAT, Reading
from inspect_clinical.replies.text import members, write_list
from inspect_clinical.scorers.answer import Case
from inspect_clinical.scorers.discrete import ONE_PER_LINE, Discrete, list_mark, listed_target
from inspect_clinical.scorers.rows import Mark
from inspect_clinical.scorers.structured import TEXT, Member, list_of, texts_in

# The prompt asks for these after a drug's name, and does not say how to join them to it.
_ROUTE = re.compile(
    r"(?:[,:]| [-\u2013\u2014]) (topical|ophthalmic|otic|nasal)(?= ?(?:[,.;\r]|$))", re.I | re.M
)


@dataclass(frozen=True, kw_only=True)
class Names(Discrete):
    """An open list."""

    def to_json(self, target: Any) -> Any:
        return members(target)

    def from_json(self, value: Any, context: Mapping[str, Any]) -> Any:
        return texts_in(value)


@dataclass(frozen=True, kw_only=True)
class Entities(Names):
    """Mentions copied from the item's text, scored by entity F1. A target is a list of them.

    Case and spacing do not count. A row's `unsupported` mentions are not in the text.
    """

    f1 = "entity_f1"

    def instruction(self) -> str:
        return f"List the mentions exactly as they are written, {ONE_PER_LINE}"

    def member(self, context: Mapping[str, Any]) -> Member:
        meaning = (
            "the list of the mentions exactly as they are written, and is empty if there is none"
        )
        return Member("items", list_of(TEXT), meaning)

    def target(self, item: Item) -> str:
        return write_list(listed_target(item.target))

    def context(self, item: Item) -> dict[str, Any]:
        return {"source": item.text}

    def best_constant(self, pool: Sequence[Item]) -> Any:
        return write_list(best_list([members(x.target) for x in pool], matching.mention_key))

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        from inspect_clinical.replies.lists import read_list

        return read_list(text, source=context["source"], cut_short=cut_short)

    def compare(self, answer: Any, case: Case) -> Mark:
        ours, gold = ({*map(matching.mention_key, x)} for x in (answer or (), members(case.target)))
        unsupported = sum(not matching.occurs_in(key, case.context["source"]) for key in ours)
        return list_mark(answer, {**matching.tally(ours, gold), "unsupported": unsupported})


@dataclass(frozen=True, kw_only=True)
class Drugs(Names):
    """Drugs by generic name or brand, scored by micro F1. A row also stores its own `f1`."""

    f1 = "micro_f1"

    def instruction(self) -> str:
        return "List the drugs by generic name, one per line and with no other text."

    def member(self, context: Mapping[str, Any]) -> Member:
        return Member("items", list_of(TEXT), "the list of the drugs, by generic name")

    def best_constant(self, pool: Sequence[Item]) -> Any:
        lists = [list(map(matching.generic_name, members(item.target))) for item in pool]
        return write_list(best_list(lists, matching.drug_key))

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        from inspect_clinical.replies.lists import read_list

        reading = read_list(text, cut_short=cut_short)
        if reading.rule == FORMAT:
            return reading
        return read_list(_ROUTE.sub(r" \1", text), cut_short=cut_short)

    def own_part(self, case: Case) -> Case:
        # A restated "Disease: Gout" would be read as a list.
        reply = super().own_part(case).reply
        return replace(case, reply=replace(reply, text=without_fields(reply.text, reply.question)))

    def compare(self, answer: Any, case: Case) -> Mark:
        mark = list_mark(answer, matching.tally_drugs(answer or (), members(case.target)))
        mark.stats["f1"] = mark.value
        return mark
