"""A text without its Markdown and list marks, and with every clinical number and sign."""

import re
from typing import NamedTuple

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff\ufe0f"))
# Applied in order. "T2*", "3*4 cm", "> 5 mm", "+ troponin" and "___" are no Markdown.
_REWRITES = [
    (re.compile(form, re.MULTILINE), replacement)
    for form, replacement in {
        r"\r\n?|<(?i:br ?/?|/?(?:p|div|[uo]l|li|h[1-6]))>": "\n",
        r"<(?i:/?(?:b|i|u|em|strong))>": "",
        r"[\U0001f300-\U0001f64f\U0001f680-\U0001f6ff\U0001f900-\U0001faff]": "",
        r"[^\S\n]+": " ",
        r"^ \+ (?=[A-Z])|^ | $": "",
        r"^(?:```|~~~)[\w-]{0,20}$|`+": "",
        r"^(?=[-=*|: ]{3})[-=*|: ]+$": "",
        r"^\| ?(.*)\|$": lambda row: " ".join(row[1].replace("|", " ").split()),
        r"^(?:> ?)+(?![ \d=.>])|^#{1,6} | #{2,6}$": "",
        r"(?:^|(?<=[.;:] ))(?:[-*\u2013\u2014\u00b7] |-(?=[A-Z][a-z]))+": "",
        r" ?[\u2022\u2023\u2043\u25aa\u25cf\u25e6\u27a4] ?": " ",
        r"\*{2,}+(?!\d)|(?<![\d*])\*{2,}+": "",
        r"(?<![\w*])(\*|__?)(?=[^\s*_])([^*_\n]{1,1000}+)(?<! )\1(?![\w*])": r"\2",
        r"\[([^][\n]{1,200})\]\(https?://[^)\s]{1,300}\)": r"\1",
        r"\$?\\boxed\{(?:\\text\{([^{}]*+)\}|([^{}]*+))\}\$?": r"\1\2",
        r"^ +| (?= |$)": "",
        r"\n{3,}": "\n\n",
    }.items()
]

_MARK = re.compile(
    r"(?<!\S)(?P<open>[(#]?)(?P<count>[1-9]\d?|[a-hA-H]|[iI]{1,3}|iv|IV)(?P<close>\.\)|[.)])"
    r"(?:\s(?=\s?\S)|(?=[A-Z][A-Za-z]))"
)
_ROMAN = ("i", "ii", "iii", "iv")
# A number after one of these says something, though a full stop follows it.
_TAKES_NUMBER = re.compile(
    r"(?:\b(?:ribs?|grade|type|stage|class|level|zone|segments?|station|category|score|rads|group"
    r"|bosniak|fazekas|series|images?|slice|figure|day|week|phase|number|factor|digit|toe|finger"
    r"|vertebrae?|nerves?|x|of|to|and|or|through|by|at|is|was|than|from|about|approximately"
    r"|[ctls]):?|\b(?:no|nos|fig|im|img|ser|approx|vs|dr)\.|[-/<>=\d#&]|\d,)\Z",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"[\"\u201c]{1,3}([^\"\u201c\u201d]*+)[\"\u201d]{1,3}|'([^']*+)'")


class _Mark(NamedTuple):
    """What may be a list's mark. A firm one starts a line or a sentence."""

    start: int
    end: int
    style: tuple[str, ...]
    place: int
    starts_line: bool
    firm: bool
    opens_item: bool


def without_marks(text: str) -> str:
    """One pass over a text. Marks that others hid need another."""
    text = text.translate(_INVISIBLE)
    for form, replacement in _REWRITES:
        text = form.sub(replacement, text)  # type: ignore[call-overload]
    text = _without_numbers(text.strip()).strip()
    quoted = _QUOTED.fullmatch(text)
    return (quoted[1] or quoted[2] or "").strip() if quoted else text


def _without_numbers(text: str) -> str:
    lists: dict[tuple[str, ...], list[_Mark]] = {}
    for found in _MARK.finditer(text):
        if mark := _mark(found):
            lists.setdefault(mark.style, []).append(mark)
    kept, start = [], 0
    for mark in sorted(mark for marks in lists.values() for mark in _in_list(marks)):
        kept.append(text[start : mark.start])
        start = mark.end - (text[mark.end - 1] == "\n")
    return "".join(kept) + text[start:]


def _mark(found: re.Match[str]) -> _Mark | None:
    count, after = found["count"], found.string[found.end() : found.end() + 2].strip()
    before = found.string[max(0, found.start() - 20) : found.start()]
    starts_line, last = not before or before.endswith("\n"), before.rstrip()
    is_apart = not before or before.endswith(("\n\n", ":\n"))
    is_bracketed = found["open"] == "(" and last.endswith((" and", ","))
    after_number = starts_line and last[-1:].isdigit()
    if _TAKES_NUMBER.search(last) and not (is_apart or is_bracketed or after_number):
        return None
    if count.isdigit():
        kind, place = "1", int(count)
    elif count.lower() in _ROMAN:
        kind, place = count[0], _ROMAN.index(count.lower()) + 1
    elif found["close"] == "." and after[0].islower():  # "A. fib", "C. difficile"
        return None
    else:
        kind, place = "a" if count.islower() else "A", ord(count.lower()) - ord("a") + 1
    firm = is_apart or last.endswith((".", ";", "!", "?")) or (starts_line and place == 1)
    opens_item = after[0].isupper() or found["close"] != "." or last.endswith((":", ","))
    style = (kind, found["open"], found["close"])
    return _Mark(*found.span(), style, place, starts_line, firm, opens_item)


def _in_list(marks: list[_Mark]) -> list[_Mark]:
    """Of the marks of one style, those that are firm or that carry on a count."""
    taken: list[_Mark] = []
    for mark, later in zip(marks, [*marks[1:], None], strict=True):
        follows = bool(taken) and mark.place == taken[-1].place + 1
        leads = later is not None and mark.place == 1 and later.place == 2
        # In "1. Nodules number 2. 2. No effusion", the count goes on at the second.
        outdone = later is not None and later.place == mark.place and later.firm
        if mark.firm or mark.starts_line:
            is_mark = follows or leads or (mark.firm and mark.style[0] == "1")
        else:
            # A list with an item on each line has no mark inside a line.
            by_line = later is not None and later.starts_line and follows and later.place > 1
            is_mark = (follows or leads) and mark.opens_item and not (outdone or by_line)
        if is_mark:
            taken.append(mark)
    return taken
