"""Reading which option of a multiple-choice question a reply picks."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from string import ascii_uppercase

from inspect_clinical.replies._claims import ENDS, Mention, closed_cues, read_claims
from inspect_clinical.replies._phrases import pattern
from inspect_clinical.replies._text import answer_text, undecorated
from inspect_clinical.replies.status import Reading

_CUES = closed_cues(
    not_after_opening=r""" (?:and|or|as|which|but)\b|,(?! (?:because|since|as|which|not
        |given)\b) ?\w
        |(?: \([^()]{1,80}\)|, which[^,]{1,120},) \w"""
)
_LETTER = pattern(r"""(?P<named>(?:option|choice|letter|answer) ?[("']?|[(\[])?
    (?P<letter>[a-z])(?!\w|\.[a-z]\.|-\w|\+|(?<=n)/a
      |\. ?(?:coli|diff|difficile|cereus|albicans|faecalis|jejuni|fragilis|histolytica|pertussis)\b)
    (?P<closed>[)\]])?""")
_BETWEEN = re.compile(r"""[ .:,)\]("'=\u2013\u2014]{0,5}(?:- )?""")
# Signs and arrows tell options apart. Other punctuation does not.
_TOKEN = re.compile(r"\d+(?:\.\d+)+|[^\W_]+|[<>+≤≥↑↓]|(?<![\w%])-(?=\d)")
_ARTICLES = ("the", "a", "an")
_PHRASE_ENDS = re.compile(r"""[ "')\]]{0,3}(?:[.;(]|\Z)""")


def read_choice(reply: str, options: Sequence[str], *, cut_short: bool = False) -> Reading[str]:
    """Read the letter of the option that a reply picks, by its letter, its text or both.

    The first of `options` is A.
    """
    text = answer_text(reply)
    return read_claims(text, _CUES, _Options(options).match, cut_short=cut_short)


class _Options:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = dict(zip(ascii_uppercase, texts, strict=False))

    @cached_property
    def _words(self) -> dict[str, list[str]]:
        words = {
            key: _TOKEN.findall(undecorated(text).lower()) for key, text in self._texts.items()
        }
        return {key: found for key, found in words.items() if found}

    def match(self, text: str, _before: str) -> Mention[str] | None:
        found = _LETTER.match(text)
        if not found:
            return self._by_text(text)
        letter, rest = found["letter"].upper(), text[found.end() :]
        value = letter if letter in self._texts else None
        if not _TOKEN.search(rest):
            # A prompt's "Answer: X" is no answer.
            return Mention(value, rest) if value or letter != "X" else None
        named, after = self._named(_BETWEEN.sub("", rest, count=1))
        is_marked = bool(found["named"] or found["closed"] or ENDS.match(rest))
        if letter in named and (is_marked or found["letter"] != "a"):
            return Mention(letter, after)
        # Some options begin with a letter of their own, as "B cells" and "A and C" do.
        whole = self._by_text(text)
        if whole and len(whole.rest) < len(rest) - 1:
            return whole
        if not is_marked or (value is None and rest[0] == " " and not found["named"]):
            return None
        if named and _PHRASE_ENDS.match(after):
            return Mention(None, after)
        return Mention(value, rest)

    def _by_text(self, text: str) -> Mention[str] | None:
        letters, rest = self._named(text)
        if not letters or not ENDS.match(rest):
            return None
        # A letter after the text settles which of two equal options is meant, or contradicts it.
        label = _LETTER.match(rest.lstrip(" "))
        label = label or (_LETTER.match(rest, 2) if rest.startswith(" (") else None)
        if label and label["closed"]:
            letter, after = label["letter"].upper(), rest.partition(label["closed"])[2]
            return Mention(letter if letter in letters else None, after)
        return Mention(letters[0] if len(letters) == 1 else None, rest)

    def _named(self, text: str) -> tuple[list[str], str]:
        """The options with the longest text that `text` begins with, and what is left of it."""
        longest = max(map(len, self._words.values()), default=0)
        tokens = list(islice(_TOKEN.finditer(text), longest))
        if not tokens or tokens[0].start() > 3:
            return [], text
        said = [token[0].lower() for token in tokens]
        lengths = {}
        for letter, words in self._words.items():
            if len(words) > 1 and words[0] in _ARTICLES and said[0] != words[0]:
                words = words[1:]
            if said[: len(words)] == words:
                lengths[letter] = len(words)
        if not lengths:
            return [], text
        length = max(lengths.values())
        rest = text[tokens[length - 1].end() :]
        return [letter for letter in lengths if lengths[letter] == length], rest
