"""Numbers as people write them, as shares of one and as lengths of time."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

from inspect_clinical.replies._claims import Mention
from inspect_clinical.replies._phrases import pattern

_NAMES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(f"{_NAMES} fifteen".split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_HOURS = {"h": Decimal(1), "d": Decimal(24), "w": Decimal(168), "m": 1 / Decimal(60)}

NUMBER = rf"""(?:-?(?:[1-9]\d{{0,2}}(?:,\d{{3}}){{1,4}}(?!\d)(?:\.\d{{1,30}})?|\d{{1,30}}
    (?:[.,]\d{{1,30}})?
      |\.\d{{1,30}})(?:(?:e| ?[x\u00d7] ?10\^)[-+]?\d{{1,3}})?(?![.,]?\d)
    |(?:{"|".join(_WORDS)})(?:[- ](?:{"|".join(_NAMES.split()[1:10])}))?\b)"""
PERCENT = r"(?: ?%| ?per ?cent\b)"
UNIT = r"(?:hours?|hrs?|h|days?|d|weeks?|wks?|minutes?|mins?)(?![a-z])"
_MORE = r"[ -]?(?:(?:more|additional|further|extra) )?"
RANGE_TO = rf"(?:{PERCENT}|{_MORE}{UNIT})? ?(?:[-~\u2013\u2014]|to\b|or\b) ?"
ROUGHLY = (
    r"(?:about|approx(?:\.|imately)?|around|roughly|nearly|close to|an estimated|another|only|[~≈])"
)
_BOUND = r"""(?:[<>≤≥]=?|(?:less|more|greater|higher|lower|fewer) than|under|over|above|below
    |at (?:least|most)|up to)"""
AMOUNT = rf"""(?:{_BOUND} ?|between {NUMBER}[%a-z ]{{0,6}} and )?{NUMBER}
    (?:(?:{RANGE_TO}| in | out of |/){NUMBER})?"""
"""A whole amount, bounds and ranges included, for cues that begin at one."""

_NUMBER = pattern(rf"""(?:(?:very |quite )?(?:high|low|moderate)[ ,(:\u2013\u2014-]{{1,3}}(?:at )?)?
    (?:{ROUGHLY} ?){{0,2}}(?P<bound>(?:{_BOUND}|between|from) ?)?(?P<number>{NUMBER})
    (?P<range>(?:{RANGE_TO}|(?(bound)[%a-z ]{{0,6}} and |(?!))){NUMBER}(?![ -]year)|\+)?""")
_ARITHMETIC = pattern(r"[\d.(][\d.%() ]{0,20}[-+x\u00d7/][-+x\u00d7/\d.%() ]{1,60}[=≈] ?")
_LIST_MARKER = pattern(r"1[.)] \w")
_PERCENT = pattern(PERCENT)
_OUT_OF = pattern(
    r"(?: ?/ ?| in | out of )(\d[\d,]{0,9}(?:\.\d{1,3})?|ten|five|four|three|two)(?<!,)"
)
_UNIT = pattern(rf"(?P<half> and a half)?{_MORE}(?P<unit>{UNIT})")
_AND = pattern(r",? ?(?:and )?")
_ARTICLE = pattern(rf"(?:{ROUGHLY} )?(?:(?P<half>half an?)|an?|another)(?= (?:hour|day|week)\b)")
_RESTATED = pattern(r" ?(?:\(|[=≈]|,? or |, i\.e\.,? ) ?(?:or |i\.e\.,? )?")
_OPEN_ENDED = pattern(r" or (?:more|less|higher|lower|longer|fewer)\b")
_ENDS = pattern(r"""\Z|(?!\.X) ?[^\w\s/-]| ?-(?!\w)| (?:because|since|as|given|based|due|with|for
    |that|which|and|but|or|in (?!\d)|within|over|during|at|of (?:d|in-|mort|surv)|risk|chance
    |probability|likelihood|mortality|(?:in-)?hospital|survival|confiden|sure|certain|remaining|left
    |more\Z)""")


class _Amount(NamedTuple):
    value: Decimal
    is_exact: bool
    rest: str


def share(text: str, *, in_percent: bool = False) -> Mention[Decimal] | None:
    """The share that a text begins with: 0.35, 35% or 7 in 20. Its range is not checked."""
    amount = _amount(text)
    if not amount:
        return None
    value, is_exact, rest = amount
    if percent := _PERCENT.match(rest):
        value, rest = value / 100, rest[percent.end() :]
    elif out_of := _OUT_OF.match(rest):
        whole = _decimal(out_of[1]) if out_of[1].count(",") < 2 else Decimal(0)
        is_exact, rest = is_exact and whole > 0, rest[out_of.end() :]
        value = value / (whole or 1)
    elif in_percent:
        value /= 100
    if not _ENDS.match(rest):
        return None
    return Mention(value if is_exact and not _OPEN_ENDED.match(rest) else None, rest)


def probability(text: str, *, in_percent: bool = False) -> Mention[float] | None:
    """The probability that a text begins with."""
    found = share(text, in_percent=in_percent)
    if not found:
        return None
    is_valid = found.value is not None and 0 <= found.value <= 1
    return Mention(abs(float(found.value or 0)) if is_valid else None, found.rest)


def hours(text: str, *, unit: str | None) -> Mention[float] | None:
    """The time that a text begins with, in hours. A bare number is in `unit`, if there is one."""
    found = _duration(text, unit)
    if not found:
        return None
    (value, is_exact, rest), size = found
    # "3 days (70 hours)" says one thing twice, and the finer unit says it better.
    restated = _RESTATED.match(rest)
    if restated and (again := _duration(rest[restated.end() :], None)):
        other, other_size = again
        if other.is_exact and other_size != size:
            is_exact = is_exact and abs(other.value - value) < max(size, other_size)
            value, rest = other.value if other_size < size else value, other.rest
    is_valid = is_exact and value >= 0 and math.isfinite(value) and not _OPEN_ENDED.match(rest)
    return Mention(abs(float(value)) if is_valid else None, rest)


def _duration(text: str, unit: str | None) -> tuple[_Amount, Decimal] | None:
    """A time in hours, and the hours in the unit that it was given in."""
    if article := _ARTICLE.match(text):
        text = ("0.5" if article["half"] else "1") + text[article.end() :]
    amount = _amount(text)
    if not amount:
        return None
    value, is_exact, rest = amount
    named = _UNIT.match(rest)
    if not named:
        if unit is None or not _ENDS.match(rest) or _PERCENT.match(rest):
            return None
        return _Amount(value * _HOURS[unit], is_exact, rest), _HOURS[unit]
    size = _HOURS[named["unit"][0].lower()]
    half = Decimal("0.5") if named["half"] else 0
    value, rest = (value + half) * size, rest[named.end() :]
    if rest.startswith(" and a half"):
        value, rest = value + size / 2, rest.removeprefix(" and a half")
    part = _amount(_AND.sub("", rest, count=1))
    if part and (part_unit := _UNIT.match(part.rest)):
        part_size = _HOURS[part_unit["unit"][0].lower()]
        if 0 <= part.value * part_size < size:  # "2 days and 6 hours"
            value, rest = value + part.value * part_size, part.rest[part_unit.end() :]
    return _Amount(value, is_exact, rest), size


def _amount(text: str) -> _Amount | None:
    if worked := _ARITHMETIC.match(text):
        text = text[worked.end() :]
    found = _NUMBER.match(text)
    if not found or _LIST_MARKER.match(text):
        return None
    is_exact = not found["bound"] and not found["range"]
    return _Amount(_decimal(found["number"]), is_exact, text[found.end() :])


def _decimal(number: str) -> Decimal:
    number = number.lower()
    if number[0].isalpha():
        return Decimal(sum(_WORDS.get(word, 0) for word in re.split("[- ]", number)))
    is_grouped = "." in number or re.match(r"-?[1-9]\d{0,2},\d{3}(?!\d)", number)
    if not is_grouped:
        number = number.replace(",", ".", 1)
    return Decimal(re.sub(r" ?[x\u00d7] ?10\^", "e", number.replace(",", "")))
