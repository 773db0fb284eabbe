"""Loading `vocabulary.toml`, and turning text into its terms by longest match."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

SIDES = {"left": {"left"}, "right": {"right"}, "bilateral": {"left", "right"}}
# Numbers are passed over, but not that of a vertebra: "L1" is not "L" for left.
_TOKEN = re.compile(r"[lr]\d+|[^\W\d_]+(?:'[a-z]+)?|[,:;?()/<>]|(?<=\w )#")
_MARKS = {
    ",": "comma",
    "(": "bracket",
    ")": "bracket",
    ":": "colon",
    "and": "and",
    "with": "with",
    "w/": "with",
}
# These cue lists describe a word, and leave it free to have a role as well.
_TRAITS = (
    *("persists", "longstanding", "changes", "formerly", "earlier", "landmarks", "singular"),
    *("sizes", "generalities", "examples", "refers_back", "other_sections", "finding_sections"),
)


@dataclass(slots=True)
class Term:
    """A word or phrase, with all that the vocabulary says of it. Never changed once loaded."""

    text: str
    role: str = ""  # The name of a cue list, "finding", "subject" or one of `_MARKS`.
    names: tuple[str, ...] = ()  # The findings that it names, or is the subject of.
    kinds: frozenset[str] = frozenset()  # The narrower kind of finding, or the sign, that it names.
    sides: frozenset[str] = frozenset()
    grade: str = ""
    traits: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Entry:
    """What the vocabulary says of one finding."""

    side: str
    is_abnormality: bool
    abnormal: frozenset[str]
    normal: frozenset[str]
    not_with: frozenset[str]
    due_to: frozenset[str]
    kind_by_word: dict[str, str]


@dataclass
class _Node:
    """A trie of phrases, word by word."""

    value: Any = None
    after: dict[str, "_Node"] = field(default_factory=dict)

    def at(self, words: Iterable[str]) -> "_Node":
        node = self
        for word in words:
            node = node.after.setdefault(word, _Node())
        return node

    def scan(self, words: list[str], unknown: Any) -> list[Any]:
        """The value of each longest phrase, and `unknown` for each word outside one."""
        found, start, count, first = [], 0, len(words), self.after
        while start < count:
            value, node = unknown, first.get(words[start])
            start = end = start + 1
            while node:
                if node.value is not None:
                    value, start = node.value, end
                node = node.after.get(words[end]) if end < count else None
                end += 1
            found.append(value)
        return found


UNKNOWN = Term("")


class Vocabulary:
    """The findings and cues of a TOML file, ready to be matched."""

    def __init__(self, table: dict[str, Any]) -> None:
        cues = dict(table["cues"])
        self._rewrites: dict[str, list[tuple[list[str], list[str]]]] = {}
        for old, new in (dict.fromkeys(cues.pop("fillers"), "") | table["spellings"]).items():
            for words in _with_plurals(old.split(), new.split()):
                self._rewrites.setdefault(words[0][0], []).append(words)
        self._singular: dict[str, str] = {}
        for word in {x for text in _strings(table) for x in _TOKEN.findall(text) if len(x) > 2}:
            self._singular[_plural(word)] = word
        self.paired_sites = frozenset(cues.pop("paired_sites"))
        for word in self.paired_sites:
            self._singular.pop(word, None)
        cues["sites"] = [*cues["sites"], *self.paired_sites]
        self._phrases = _Node()
        self.findings: dict[str, Entry] = {}
        self.said_by: dict[str, frozenset[str]] = {}
        self.implied_by: dict[str, frozenset[str]] = {}
        for name, finding in table["findings"].items():
            self._add_finding(name, finding)
        for sign, phrases in table["signs"].items():
            for term in self._with_role("others", phrases):
                term.kinds = frozenset({sign})
        self.levels = [self._texts(words) for words in table["levels"].values()]
        self.in_chest = self._texts(cues.pop("in_chest"))
        self.borderline = self._texts(cues.pop("borderline"))
        described = cues["persists"] + cues["changes"] + cues.pop("describes")
        self._add_cues(cues)
        for side, phrases in table["sides"].items():
            for term in self._terms(phrases):
                term.sides, term.role = frozenset(SIDES[side]), term.role or "described"
        for grade, phrases in table["grades"].items():
            for term in self._terms(phrases):
                term.grade, term.role = grade, term.role or "described"
        self.limits = [
            (self._texts(limit["words"]), self._texts(limit.get("spares", [])))
            for limit in table["limits"]
        ]
        # These may stand alone in a phrase, as in "effusion, left, unchanged".
        for term in self._terms(described):
            term.role = term.role or "described"
        self.scope = {
            name: frozenset(word for text in texts for word in self.words(text))
            for name, texts in table["scope"].items()
        }
        known = {word for text in _strings(table) for word in self.words(text)}
        self.english = known - self.scope["foreign"]

    def words(self, text: str) -> list[str]:
        """A text's words and marks: lower case, singular, in one spelling and without fillers."""
        tokens = _TOKEN.findall(text.lower().replace("\u2019", "'"))
        words, skip_to = [], 0
        for index, token in enumerate(tokens):
            if index < skip_to:
                continue
            for old, new in self._rewrites.get(token, ()):
                if tokens[index : index + len(old)] == old:
                    words += new
                    skip_to = index + len(old)
                    break
            else:
                words.append(self._singular.get(token, token))
        return words

    def terms(self, text: str) -> list[Term]:
        """A text's terms, with `UNKNOWN` for each word that the vocabulary lacks."""
        return self._phrases.scan(self.words(text), UNKNOWN)

    def _terms(self, phrases: Iterable[str]) -> Iterator[Term]:
        for phrase in phrases:
            words = self.words(phrase)
            node = self._phrases.at(words)
            node.value = node.value or Term(" ".join(words))
            yield node.value

    def _texts(self, phrases: Iterable[str]) -> frozenset[str]:
        return frozenset(term.text for term in self._terms(phrases))

    def _with_role(self, role: str, phrases: Iterable[str]) -> Iterator[Term]:
        for term in self._terms(phrases):
            if term.role not in ("", role):
                raise ValueError(f"vocabulary.toml has {term.text!r} as {term.role} and as {role}.")
            term.role = role
            yield term

    def _named(self, role: str, phrases: list[str]) -> Iterator[Term]:
        """The terms of some phrases. One that ends in "lung" may have a side before that word."""
        yield from self._with_role(role, phrases)
        for stem in (x.removesuffix("lung") for x in phrases if x.endswith(" lung")):
            for word, side in (("left", "left"), ("right", "right"), ("both", "bilateral")):
                for term in self._with_role(role, [f"{stem}{word} lung"]):
                    term.sides = frozenset(SIDES[side])
                    yield term

    def _add_finding(self, name: str, finding: dict[str, Any]) -> None:
        kinds = finding.get("kinds", {})
        self.implied_by[name] = frozenset(finding.get("implied_by", []))
        for kind, about in {name: finding, **kinds}.items():
            self.said_by[kind] = frozenset(finding.get("said_by", []) + about.get("said_by", []))
            for term in self._named("finding", about.get("phrases", [])):
                term.names += (name,) * (name not in term.names)
                term.kinds = frozenset({kind} - {name})
        for term in self._named("subject", finding.get("subjects", [])):
            term.names += (name,) * (name not in term.names)
        self.findings[name] = Entry(
            side=finding.get("side", "shared"),
            is_abnormality=finding.get("abnormality", True),
            abnormal=self._texts(finding.get("abnormal", [])),
            normal=self._texts(finding.get("normal", [])),
            not_with=self._texts(finding.get("not_with", [])),
            due_to=frozenset(finding.get("due_to", [])),
            kind_by_word={
                word: kind for kind in kinds for word in self._texts(kinds[kind].get("words", []))
            },
        )

    def _add_cues(self, cues: dict[str, list[str]]) -> None:
        for trait in _TRAITS:
            for term in self._terms(cues.pop(trait)):
                term.traits |= {trait}
        for role, phrases in cues.items():
            list(self._with_role(role, phrases))
        for mark, role in (_MARKS | {";": "breaks", "?": "hedges_either"}).items():
            list(self._with_role(role, [mark]))


@cache
def vocabulary() -> Vocabulary:
    """The packaged vocabulary, loaded on first use."""
    text = files(__package__).joinpath("vocabulary.toml").read_text("utf-8")
    return Vocabulary(tomllib.loads(text))


def _plural(word: str) -> str:
    if word.endswith("y") and word[-2] not in "aeou":
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch")) else "s")


def _with_plurals(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    yield old, new
    for index, word in enumerate(old):
        if len(word) > 3:
            yield [*old[:index], _plural(word), *old[index + 1 :]], new


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
