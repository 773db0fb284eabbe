"""Reading which option of a multiple-choice question a reply picks."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from string import ascii_uppercase

from inspect_clinical.replies._closed import ENDS, RULES, is_key
from inspect_clinical.replies._markup import plain
from inspect_clinical.replies._rules import first_reading, pattern
from inspect_clinical.replies._single import Mention, Single
from inspect_clinical.replies.status import Reading

_LETTER = pattern(
    r"""(?P<named>(?:options?|choice|letter|answer) ?[("']?|[(\[](?:option |choice )?)?"""
    r"(?P<letter>[a-z])(?!\w|\.[a-z]\.|-\w|\+|'[a-z]|(?<=n)/a)(?P<closed>[)\]])?"
)
_BETWEEN = " .:,)](\"'=\u2013\u2014"
# Signs and arrows tell options apart. Other punctuation does not.
_TOKEN = re.compile(r"\d+(?:\.\d+)+|[^\W_]+|[<>+≤≥↑↓]|(?<![\w%])-(?=\d)")
_ARTICLES = ("the", "a", "an")


def read_choice(reply: str, options: Sequence[str], *, cut_short: bool = False) -> Reading[str]:
    """Read the letter of the option that a reply picks, by its letter, its text or both.

    The first of `options` is A.
    """
    asked = Single(reply, cut_short, "answer", is_key, _Options(options).match)
    return first_reading(asked, RULES)


class _Options:
    """Finds the option that a text begins with."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = dict(zip(ascii_uppercase, texts, strict=False))

    @cached_property
    def _words(self) -> dict[str, list[str]]:
        words = {key: _TOKEN.findall(plain(text).lower()) for key, text in self._texts.items()}
        return {key: found for key, found in words.items() if found}

    def match(self, text: str, _before: str) -> Mention[str] | None:
        found = _LETTER.match(text)
        if not found:
            return self._by_text(text)
        letter, rest = found["letter"].upper(), text[found.end() :]
        value = letter if letter in self._texts else None
        is_lettered = bool(value and (found["named"] or found["closed"]) and letter in found[0])
        if not _TOKEN.search(rest):
            # The prompt's own "Answer: X" is no answer.
            return Mention(value, rest, is_lettered) if value or letter != "X" else None
        named, after = self._named(rest.lstrip(_BETWEEN).removeprefix("- "))
        is_marked = bool(found["named"] or found["closed"] or ENDS.match(rest))
        if letter in named and (is_marked or found["letter"] != "a"):
            return Mention(letter, after, is_marked)
        # Some options begin with a letter of their own, as "A and C" does.
        whole = self._by_text(text)
        if whole and len(whole.rest) < len(rest) - 1:
            return whole
        if not is_marked or (not value and rest[0] == " ") or self._is_initial(letter, rest):
            return None
        if named and after.lstrip(" \"')]")[:1] in ("", ".", ";", "("):
            return Mention(None, after)  # one option's letter with another's text
        return Mention(value, rest, is_lettered)

    def _is_initial(self, letter: str, rest: str) -> bool:
        """Whether a letter shortens the first word of a name, as it does in that of a species."""
        word = re.match(r"\. ([a-z]{4,})\b(\W*\Z)?", rest)
        if not word or word[1][:4] in self._texts.get(letter, "").lower():
            return False
        in_full = re.compile(rf"\b{letter}[a-z]*\.? {word[1]}\b")
        return word[2] is not None or any(map(in_full.search, self._texts.values()))

    def _by_text(self, text: str) -> Mention[str] | None:
        letters, rest = self._named(text)
        if not letters or not ENDS.match(rest):
            return None
        # A letter after the text settles which of two equal options is meant, or contradicts it.
        label = _LETTER.match(rest.lstrip(" "))
        if label and label["closed"]:
            letter, after = label["letter"].upper(), rest.lstrip(" ")[label.end() :]
            return Mention(letter if letter in letters else None, after, is_lettered=True)
        return Mention(letters[0] if len(letters) == 1 else None, rest)

    def _named(self, text: str) -> tuple[list[str], str]:
        """The options with the longest text that `text` begins with, and what is left of it."""
        first = _TOKEN.search(text)
        if not first or first.start() > 3:
            return [], text
        ends = {}
        for letter, words in self._words.items():
            if len(words) > 1 and words[0] in _ARTICLES and words[0] != first[0].lower():
                words = words[1:]
            if words[0] == first[0].lower():
                tokens = list(islice(_TOKEN.finditer(text), len(words)))
                if [token[0].lower() for token in tokens] == words:
                    ends[letter] = tokens[-1].end()
        end = max(ends.values(), default=0)
        return [letter for letter in ends if ends[letter] == end], text[end:]
