"""`Choice`: one of a question's lettered options."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Any, Self

from inspect_clinical._messages import BadItemError, notice_once
from inspect_clinical.data.items import OPTIONS, Item
from inspect_clinical.data.option_order import names_others, option_order
from inspect_clinical.replies.status import Reading
from inspect_clinical.scorers.answer import Case
from inspect_clinical.scorers.discrete import ANSWER_LINE, Discrete
from inspect_clinical.scorers.rows import Mark
from inspect_clinical.scorers.structured import Member, one_of

# In a shuffled sample's context and statistics: the options' own letters, in the order shown.
ORDER = "option_order"


@dataclass(frozen=True, kw_only=True)
class Choice(Discrete):
    """One of the item's `options`, scored by accuracy. A target is a letter or an option's text.

    Targets and answers are in the item's own letters, in whatever order its options were shown.

    Attributes:
        seed: That of the order in which options are shown. None keeps the item's.
    """

    seed: int | None = field(default=None, repr=False, compare=False)

    def shuffled(self, seed: int, items: Sequence[Item]) -> Self:
        """This type as it asks about these items with their options in a seeded order."""
        if kept := sum(names_others(item.options) for item in items):
            notice_once(
                f"{kept:,} of {len(items):,} questions keep their order, since an option such as "
                '"A and B" may name others.'
            )
        return replace(self, seed=seed)

    def shown(self, item: Item) -> Item:
        if self.seed is None:
            return item
        order = self._order(item)
        options = tuple(item.options[ascii_uppercase.index(letter)] for letter in order)
        target = ascii_uppercase[order.index(item.target)]
        return replace(item, fields={**item.fields, OPTIONS: options}, target=target)

    def _order(self, item: Item) -> str:
        order = option_order(item.options, f"{self.seed}:{item.id}")
        return "".join(ascii_uppercase[index] for index in order)

    def instruction(self) -> str:
        return f"{ANSWER_LINE} the letter of one option."

    def target(self, item: Item) -> str:
        given = str(item.target).strip()
        options = dict(zip(ascii_uppercase, item.options, strict=False))
        by_text = {x for x, text in options.items() if text.casefold() == given.casefold()}
        named = by_text | ({given.upper()} & options.keys())
        # A number could count from 0 or from 1, and a letter could be another option's text.
        if len(named) != 1 or not isinstance(item.target, str):
            raise BadItemError(
                f"its target must name one option, by its text or a letter from A to {max(options)}"
                ", and must not be the text of one and the letter of another"
            )
        return named.pop()

    def context(self, item: Item) -> dict[str, Any]:
        order = {} if self.seed is None else {ORDER: self._order(item)}
        return {OPTIONS: list(self.shown(item).options), **order}

    def write(self, value: Any) -> str:
        return f"Answer: {value}"

    def baseline(self, name: str, pool: Sequence[Item]) -> Callable[[Item], str]:
        reply = super().baseline(name, pool)
        if self.seed is None:
            return reply

        def relettered(item: Item) -> str:
            """It picks the option that it always does, so one run serves every order."""
            first, newline, rest = reply(item).partition("\n")
            shown = dict(zip(map(self.write, self._order(item)), ascii_uppercase, strict=False))
            return (self.write(shown[first]) if first in shown else first) + newline + rest

        return relettered

    def best_constant(self, pool: Sequence[Item]) -> Any:
        counts = Counter(item.target for item in pool)
        return min(counts, key=lambda letter: (-counts[letter], letter))

    def member(self, context: Mapping[str, Any]) -> Member:
        letters = list(ascii_uppercase[: len(context[OPTIONS])])
        return Member("answer", one_of(letters), "the letter of one option")

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        from inspect_clinical.replies.choice import read_choice

        return read_choice(text, context[OPTIONS], cut_short=cut_short)

    def compare(self, answer: Any, case: Case) -> Mark:
        order = case.context.get(ORDER)
        chosen = order[ascii_uppercase.index(answer)] if order and answer else answer
        correct = float(chosen == case.target)
        mark = Mark(chosen, correct, {"correct": correct})
        if order:
            mark.stats |= {ORDER: order, "answer_as_shown": answer}
            mark.notes.append(f"The options were shown in the order {', '.join(order)}.")
        return mark
