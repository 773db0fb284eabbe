"""What lists of any kind share: markers, headings, the final list and the word for none."""

from collections.abc import Iterator
from typing import NamedTuple

from inspect_clinical.replies._phrases import pattern

_MARKER = pattern(r"""(?P<indent> *)(?:[-+•·●◦▪‣\u2013\u2014] |-(?=[a-z])|•
    |\(?\d{1,3}[.):](?: |(?=[a-z]))|\(?(?-i:[a-z])\) |\| ?(?:\d{1,3} ?\| ?)?) *""")
_RULE = pattern(r"[-|: =_]{3,}\Z")
_FINAL = pattern(r"""(?:^[- ]{0,9}|[.,] )(?:the |my )?(?:(?:final |correct(?:ed)? )?answers?
    |(?:final|corrected|revised|updated) (?:list|labels?|hallmarks?))(?: ?:| is:?| are:?|$)""")
_ASIDE = pattern(r"""\b(?:not|avoid(?:ed)?|contraindicated|exclud\w{1,3}|rejected|ruled out|absent
    |irrelevant|non-\w{1,15}|side effects?|lifestyle)\b|n't\b
    |\A(?:important |additional )?(?:explanations?|reasoning|rationale|justification|notes?
    |disclaimer|analysis|warnings?|considerations|precautions|chemicals|genes|symptoms
      |tests)\W*\Z""")
_CAVEAT = pattern(r"\A.*\b(?:but|however|here (?:is|are))\b|\bnot (?:an? )?(?:exhaustive|limited)")
_IN_BRACKETS = pattern(r"\((?:[^\s()]+ ){2}.*\)\.?\Z")
_ADDS = pattern(r"\b(?:also|too|missed|forgot|add\w{0,8})\b")
_MOST_RESTATED = 40

_THINGS = r"(?:disease|disorder|mention|entit|condition|drug|medic|hallmark|label|item|of the)"
NONE = pattern(rf"""\A\W{{0,3}}(?:none|nothing|nil|null|n/a|empty|no)
      (?: (?:found|mentioned|identified|appl\w{{1,6}}|present|needed))?(?: ?[^\w\s-]| - |\Z)
    |(?:\A\W{{0,3}}|\b(?:are|is|were|contains?|mentions?|has|found|find|see|with) )
      no(?:ne)? (?:(?!other|more|further|additional)\w{{1,12}} ){{0,2}}{_THINGS}
    |(?:\bnot|n't) (?:\w{{1,12}} ){{1,3}}any (?:(?!other|more|further)\w{{1,12}} ){{0,2}}{_THINGS}
    |\b(?:are|is) none\b""")


class Line(NamedTuple):
    """A line without its list marker. Its depth is None if it had no marker."""

    text: str
    depth: int | None


def final_section(text: str) -> str | None:
    """What follows the last "Answer:" or "Final list:" that anything follows, or a bare list."""
    end = len(text.rstrip())
    for found in reversed(list(_FINAL.finditer(text))):
        if text[found.end() : end].strip():
            return text[found.end() : end].lstrip(" ")
        end = found.start()
    return _after_working(text)


def _after_working(text: str) -> str | None:
    """A last paragraph that is "None", or only names that the reply had been weighing up."""
    working, _, last = text.strip().rpartition("\n\n")
    above, names = working.rpartition("\n")[2], last.lower().split("\n")
    is_working = _MARKER.match(above) or (above.endswith((".", '."')) and above.count(" ") > 2)
    if not is_working or above.endswith(":") or len(names) > _MOST_RESTATED:
        return None
    if any(map(_MARKER.match, names)) or (not names[1:] and _ADDS.search(above)):
        return None
    working = working.lower()
    is_restated = all(name in working and not name.endswith(".") for name in names)
    return last if is_restated or names in (["none"], ["none."]) else None


def lines(text: str) -> Iterator[Line]:
    """The lines that may hold items: no table heads, asides or what is under "Not included:"."""
    rows = text.split("\n")
    aside = seen = False
    for number, (row, following) in enumerate(zip(rows, [*rows[1:], ""], strict=True)):
        if not row.strip():
            aside = aside and not seen
            continue
        if _RULE.match(row) or ("|" in row and "|" in following and _RULE.match(following)):
            continue
        if number > 1 and not rows[number - 1] and _IN_BRACKETS.match(row):
            continue
        marker = _MARKER.match(row)
        content = row[marker.end() if marker else 0 :].strip()
        heading, colon, tail = content.partition(":")
        if colon and not marker and (not tail or len(heading) < 30):
            is_aside = bool(_ASIDE.search(_CAVEAT.sub("", heading[-200:])))
            if not tail:
                aside, seen = is_aside, False
            if is_aside:
                continue
        if aside:
            seen = True
        elif content:
            depth = len(marker["indent"]) if marker else None
            yield Line(content, depth)
