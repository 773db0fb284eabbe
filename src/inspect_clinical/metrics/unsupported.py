"""Numbers and sides that a summary states and its source does not. English only."""

import re
from itertools import pairwise

_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+"
# In a summary, the digits of T12, HbA1c and COVID-19 are part of a name, and "one" is a pronoun.
_STATED = re.compile(
    rf"covid-19|(?<![^\W_])(?P<number>{_NUMBER}|(?:{'|'.join(_WORDS[1:])})\b)|[^\W_]+",
    re.IGNORECASE,
)
_FOUND = re.compile(rf"{_NUMBER}|\b(?:{'|'.join(_WORDS)})\b", re.IGNORECASE)
_MARKER = re.compile(
    r"(?P<opens>^[ \t>#*_-]{0,12}|(?<=[a-z)][.!?;]) {1,3})?(?<![\w,/-])(?<!\d\.)"
    r"(?:step |[(#])?(?P<place>\d{1,2})(?:[.)]|:(?= ))(?!\d)(?=[ \t*]{0,6}[^\s*])",
    re.IGNORECASE | re.MULTILINE,
)

_SIDES = {
    "left": (
        r"(?<!be )\bleft\b(?! (?:the|against|untreated|in place|over|out|off)\b)",
        r"\b(?:left\w*|lt|l|l[ul][lqe]|lva?|lvef|lvh|lad)\b",
    ),
    "right": (
        r"(?<!all )\bright\b(?! (?:away|now|after|before|to|time|way|dose|amount)\b)",
        r"\b(?:right\w*|rt|r|r[ulm][lqe]|rv|rca)\b",
    ),
    "both": (r"\bbilateral(?:ly)?\b", r"\b(?:bilat\w*|both|bibas\w+|biapical|b/l)\b"),
}


def states_unsupported(summary: str, source: str) -> bool:
    """Whether a summary has a number or a side that is found nowhere in its source."""
    stated = {_value(x["number"]) for x in _STATED.finditer(_unlisted(summary)) if x["number"]}
    if stated - set(map(_value, _FOUND.findall(_unlisted(source)))):
        return True
    # "mg/L" and "r/o" name no side.
    source = re.sub(r"(?i)(?<!\bb)/l\b|\br/o\b|\d ?l\b", " ", source)
    found = {side for side, (_, p) in _SIDES.items() if re.search(p, source, re.IGNORECASE)}
    if found >= {"left", "right"}:
        return False
    return any(
        side not in found and re.search(pattern, summary, re.IGNORECASE)
        for side, (pattern, _) in _SIDES.items()
    )


def _value(number: str) -> float:
    word = number.casefold()
    if word.isalpha():
        return _WORDS.index(word) + 1 if word in _WORDS else 0
    return float(word.replace(",", ""))


def _unlisted(text: str) -> str:
    """A text without list markers: those that open a line or sentence, or count in a row."""
    places = {found.start(): int(found["place"]) for found in _MARKER.finditer(text)}
    seconds = {start for start, after in pairwise(places) if places[after] == 2}
    last = 0

    def drop(found: re.Match[str]) -> str:
        nonlocal last
        start, place = found.start(), int(found["place"])
        begins = place == 1 and (start in seconds or text.endswith((": ", ":** "), 0, start))
        if found["opens"] is None and not (begins or place - 1 == last > 0):
            return found[0]
        last = place
        return " "

    return _MARKER.sub(drop, text)
