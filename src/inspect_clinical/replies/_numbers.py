"""Numbers as people write them, as probabilities and as lengths of time."""

import math
import re
from decimal import Decimal

from inspect_clinical.replies._rules import pattern
from inspect_clinical.replies._single import Mention

_ONES = "zero one two three four five six seven eight nine ten eleven twelve"
_WORDS = {word: value for value, word in enumerate(_ONES.split())}
_MINUTES = {"m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}

_GROUPED = r"[1-9]\d{0,2}(?:,\d{3}){1,4}(?!\d)"
_DIGITS = rf"{_GROUPED}(?:\.\d{{1,30}})?|\d{{1,30}}(?:[.,]\d{{1,30}})?|\.\d{{1,30}}"
_NUMBER = rf"(?:-?(?:{_DIGITS})(?:e[-+]?\d{{1,3}})?(?![.,]?\d)|(?:{'|'.join(_WORDS)})\b)"
_PERCENT = r" ?(?:%|per ?cent\b)"
_UNIT = r"[ -]?(?:more |additional )?(hours?|hrs?|h|days?|d|weeks?|minutes?|mins?)(?![a-z])"
_GRADE = r"(?:very )?(?:high|low|moderate)[ ,(:\u2013\u2014-]{1,3}(?:at )?"
_ROUGHLY = r"(?:about|approx(?:\.|imately)?|around|roughly|nearly|close to|another|only|[~≈]) ?"
_BOUND = r"(?:[<>≤≥]=?|\w{4,7} than|under|over|above|below|at least|at most|up to|between|from) ?"
_OR = r"or\b(?:(?<=% or)|(?! [\d.]{1,8}%))"  # "0.15 or 15%" is no range
_UP_TO = rf"(?:{_PERCENT}|{_UNIT})? ?(?:[-~\u2013\u2014]|to\b|{_OR}|(?(bound)and|(?!))) ?{_NUMBER}"
AMOUNT = pattern(
    r"(?<![\w./-])(?<!\d[ :])(?!\d\) \w|1\. \w)"  # not part of a word, or a list's marker
    rf"(?:{_GRADE})?(?:{_ROUGHLY}){{0,2}}(?P<bound>{_BOUND})?(?P<number>{_NUMBER})"
    rf"(?P<range>{_UP_TO}(?![ -]year)|\+|(?=[^\d\n]{{0,7}} or (?:more|less|higher|lower|longer)))?"
)
"""A number, with the words that make it rough, a bound or a range."""

_ARITHMETIC = pattern(r"[\d.(][\d.%() ]{0,20}[-+x\u00d7/][-+x\u00d7/\d.%() ]{1,60}[=≈] ?")
_SCALE = pattern(rf"{_PERCENT}|(?: ?/ ?| in | out of )({_NUMBER})")
_UNITS = pattern(rf"{_UNIT}(?:,? ?(?:and )?({_NUMBER}){_UNIT})?")  # as in "2 days and 6 hours"
_IN_PERCENT = pattern(r"\((?:in )?%\)|percent|0 ?(?:-|to) ?100")
_ENDS = pattern(
    r" ?\Z|(?!\.X|:\d) ?[^\w\s/%≤\u00d7-]| ?-(?!\w)| (?:because|since|as|given|based|due|with)\b",
    r" (?:for|that|which|and|but|or|in(?! \d)|within|over(?:all)?|during|at|of|left|remaining)\b",
    r" (?:risk|chance|probab|likel|mortality|hospital|survival|confiden|sure|certain|more\Z)",
)


def probability(text: str, heading: str = "") -> Mention[float] | None:
    """The probability that a text begins with: 0.35, 35%, 7 in 20, or 35 if `heading` says "%"."""
    if not (found := _amount(text)):
        return None
    value, rest, _ = found
    whole = Decimal(100 if _IN_PERCENT.search(heading) else 1)
    if scale := _SCALE.match(rest):
        whole, rest = _decimal(scale[1] or "100"), rest[scale.end() :]
    share = (
        abs(float(value / whole)) if value is not None and whole and 0 <= value <= whole else None
    )
    return Mention(share, rest) if _ENDS.match(rest) else None


def hours(text: str, unit: str) -> Mention[float] | None:
    """The time that a text begins with, in hours. A bare number is in `unit`, "h" or "d"."""
    found = _amount(re.sub(r"(?i)\Aan? (?=hour|day|week)", "1 ", text))
    named = found and _UNITS.match(found.rest)
    if not found or not (named or _ENDS.match(found.rest)) or " and a half" in found.rest[:18]:
        return None
    size = _MINUTES[named[1][0].lower() if named else unit]
    minutes = Decimal(-1) if found.value is None else found.value * size
    rest = found.rest[named.end(1) :] if named else found.rest
    if (
        named
        and named[2]
        and 0 <= (part := _decimal(named[2]) * _MINUTES[named[3][0].lower()]) < size
    ):
        minutes, rest = minutes + part if minutes >= 0 else minutes, found.rest[named.end() :]
    is_valid = minutes >= 0 and math.isfinite(minutes / 60)
    return Mention(abs(float(minutes / 60)) if is_valid else None, rest)


def _amount(text: str) -> Mention[Decimal] | None:
    """The number that a text begins with, or that its sum comes to. Ranges and bounds are None."""
    worked = _ARITHMETIC.match(text)
    found = AMOUNT.match(text, worked.end() if worked else 0)
    if not found:
        return None
    is_exact = found["bound"] is None and found["range"] is None
    return Mention(_decimal(found["number"]) if is_exact else None, text[found.end() :])


def _decimal(number: str) -> Decimal:
    if number[0].isalpha():
        return Decimal(_WORDS.get(number.lower(), -1))
    is_grouped = re.match(rf"-?{_GROUPED}", number)
    return Decimal(number.replace(",", "" if is_grouped else "."))
