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
_AS_COLON = re.compile(r" [-\u2013] |\u2014|\||=|\?(?= (?:Yes|No|None)(?:[.,]|\Z))")
_BREAK = re.compile(r"</?(?:p|br|li|div|tr|h\d) ?/?>|\\n", re.I)
_TAG = re.compile(r"</?[a-z]{1,12}>", re.I)
# A line this long may have been ended by a margin.
_WRAPPED = 40


class Sentence(NamedTuple):
    """A sentence and its place."""

    text: str
    depth: int  # Zero outside a list, and greater the more that its item is indented.
    is_first: bool  # In its paragraph or item.


def sentences(text: str) -> Iterator[Sentence]:
    """A text's sentences. A table's bars, and other marks that stand for a colon, become one."""
    for lines, depth in _paragraphs(_TAG.sub("", _BREAK.sub("\n\n", text))):
        parts = _STOP.split(_AS_COLON.sub(":", " ".join(lines).strip("|")))
        for number, part in enumerate(filter(None, parts)):
            yield Sentence(part, depth, number == 0)


def _paragraphs(text: str) -> Iterator[tuple[list[str], int]]:
    """Lines that belong together, without a list's marker, and their depth."""
    lines: list[str] = []
    depth = 0
    for row in text.splitlines():
        line = row.strip()
        bullet = _BULLET.match(line)
        if lines and (bullet or not line or not _continues(lines, line)):
            yield lines, depth
            lines = []
        if not lines:
            depth = 1 + len(row) - len(row.lstrip()) if bullet else 0
        if line := line[bullet.end() :] if bullet else line:
            lines.append(line)
    if lines:
        yield lines, depth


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
