"""Closed sets of labels, and the other names that models give them."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

_WORD = re.compile(r"[^\W_]+")
_SPELLINGS = {
    "and": "(?:and|&|or|/)?",
    "tumor": "tumou?rs?",
    "signaling": "signal(?:l?ing|s)",
    "hemorrhage": "ha?emorrhage",
    "septicemia": "septica?emia",
    "labor": "labou?r",
}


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


def _spelled(name: str) -> str:
    words = [
        _SPELLINGS.get(word) or (word.removesuffix("s") + "s?" if len(word) > 4 else word)
        for word in _WORD.findall(name.lower())
    ]
    between = r"[ _,;:/()'\u2013-]{0,3}" if re.search(r"[,;:/()']", name) else r"[ _\u2013-]{0,3}"
    return between.join(words) + (r"\)?" if name.endswith(")") else "") or re.escape(name)
