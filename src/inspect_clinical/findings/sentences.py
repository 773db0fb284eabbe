"""Cutting a report or a reply into sentences, whether it is wrapped, listed or tabulated."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_BULLET = re.compile(r"[-*+\u2022\u2013\u00b7]+\s+|[-\u2022](?=[A-Za-z])|\(?\d\d?[.)](?!\d)\s*")
_HEADING = re.compile(r"[#|]|\*\*|[A-Za-z][A-Za-z /&]{0,30}:")
_STOP = re.compile(
    r"\.(?<!\bvs\.)(?<!\b[egi]\.)(?!(?<=\d\.)\d)|!|(?<=\w\?)\s| \d\d?\) (?-i:(?=[A-Z]))", re.I
)
_UNFINISHED = re.compile(
    r"(?:,|\b(?:no|not|or|and|of|the|a|an|is|are|with|without|for|in|to|be|may))\Z", re.I
)
_ADJECTIVE = re.compile(
    r"(?:(?<!norm)al|ar|ary|ic|ous|ant|\b(?:acute|definite|large|small|mild|left|right|new|overt))\Z",
    re.I,
)
_DASH = re.compile(r" [-\u2013] |\u2014|\||=")
# A line this long may have been ended by a margin.
_WRAPPED = 40


class Sentence(NamedTuple):
    """A sentence, whether it is in a list's item, and whether it begins a line of its own."""

    text: str
    is_listed: bool
    is_first: bool


def sentences(text: str) -> Iterator[Sentence]:
    """A text's sentences. A table's bars and a dash between words become colons."""
    for lines, is_listed in _paragraphs(text):
        parts = _STOP.split(_DASH.sub(":", " ".join(lines).strip("|")))
        for number, part in enumerate(filter(None, parts)):
            yield Sentence(part, is_listed, number == 0)


def _paragraphs(text: str) -> Iterator[tuple[list[str], bool]]:
    """Lines that belong together, without a list's marker, and whether they had one."""
    lines: list[str] = []
    is_listed = False
    for line in map(str.strip, text.splitlines()):
        bullet = _BULLET.match(line)
        if lines and (bullet or not line or not _continues(lines, line)):
            yield lines, is_listed
            lines = []
        if not lines:
            is_listed = bool(bullet)
        if line := line[bullet.end() :] if bullet else line:
            lines.append(line)
    if lines:
        yield lines, is_listed


def _continues(lines: list[str], line: str) -> bool:
    """Whether a line goes on from those above it, rather than starting a statement."""
    above = lines[-1]
    if _HEADING.match(line):
        return False
    if above.endswith(":"):
        return line[0].islower()
    if _UNFINISHED.search(above[-10:]) and not above.lower().endswith(": no"):
        return True
    if _ADJECTIVE.search(above[-10:]) and not line[:2].istitle() and ":" not in above:
        return True
    if line[0].islower():
        return len(above) >= _WRAPPED or not lines[0][0].islower()
    return len(above) >= _WRAPPED and (line.isupper() or not line[0].isalpha())
