"""Closed sets of labels, and the other names that models give them."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

_WORD = re.compile(r"[^\W_]+")


class Vocabulary:
    """Labels, each with its aliases.

    Case, punctuation between words, plurals and British spelling need no alias.

    Args:
        aliases: Each label's other names.
        statements: Patterns for the start of a sentence that gives a label by restating the
            question, as "The sentence reports no association" does. The first to match counts.
    """

    def __init__(
        self, aliases: Mapping[str, Sequence[str]], statements: Mapping[str, str] | None = None
    ) -> None:
        self.statements = statements or {}
        self.labels = tuple(aliases)
        names = [(name, label) for label, others in aliases.items() for name in (label, *others)]
        self._names = sorted(names, key=lambda pair: -len(pair[0]))

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Matches the longest name of any label."""
        # An empty group after each name tells which matched, and leaves `re` its quick first test.
        names = "|".join(f"{_spelled(name)}()" for name, _ in self._names)
        return re.compile(rf"(?<![^\W_])(?:{names})(?![^\W_])", re.IGNORECASE)

    def label(self, found: re.Match[str]) -> str:
        """The label that a match of `pattern` names."""
        return self._names[(found.lastindex or 0) - 1][1]

    def stated_by(self, sentence: str) -> str | None:
        """The label that a sentence gives by restating the question."""
        for label, statement in self.statements.items():
            if re.match(rf"(?:\w+, |so )?(?:{statement})", sentence, re.IGNORECASE):
                return label
        return None


def _spelled(name: str) -> str:
    between = r"[ _,;:/()'\u2013-]{0,3}" if re.search(r"[,;:/()']", name) else r"[ _\u2013-]{0,3}"
    words = between.join(map(_spellings, _WORD.findall(name.lower())))
    return words + (r"\)?" if name.endswith(")") else "") or re.escape(name)


def _spellings(word: str) -> str:
    """A pattern for a word in the singular or the plural, and in American or British spelling."""
    if word == "and":
        return "(?:and|&|or|/)?"
    if len(word) <= 4:
        return word
    word = re.sub(r"or\Z", "ou?r", word.removesuffix("s"))
    return word.replace("em", "a?em").replace("ling", "ll?ing") + "s?"
