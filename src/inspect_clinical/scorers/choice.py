"""`Choice`: one of a question's lettered options."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from inspect_clinical._messages import BadItemError
from inspect_clinical.data.items import OPTIONS, Item
from inspect_clinical.replies.status import Reading
from inspect_clinical.scorers.answer import Case
from inspect_clinical.scorers.discrete import ANSWER_LINE, Discrete
from inspect_clinical.scorers.rows import Mark
from inspect_clinical.scorers.structured import Member, one_of


@dataclass(frozen=True, kw_only=True)
class Choice(Discrete):
    """One of the item's `options`, scored by accuracy. A target is a letter or an option's text."""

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
        return {OPTIONS: list(item.options)}

    def write(self, value: Any) -> str:
        return f"Answer: {value}"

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
        correct = float(answer == case.target)
        return Mark(answer, correct, {"correct": correct})
