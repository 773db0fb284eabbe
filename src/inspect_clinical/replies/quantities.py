"""Reading a probability, a number of hours or a stated confidence.

A reply is full of other numbers. So outside the format that was asked for, a number counts only
if every word that describes it could describe the answer.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from inspect_clinical.replies import _numbers, _single
from inspect_clinical.replies._markup import plain
from inspect_clinical.replies._rules import CONFIDENCE, answered, first_reading, last_first, pattern
from inspect_clinical.replies._single import NOT_MEANT, Mention, Single, clause_before
from inspect_clinical.replies.status import FORMAT, Reading

_NEUTRAL = """a an the this that my our his her their its I d s we it they there is are be being
    will would has of in for to at as by from within during until before now next patient answer
    final best overall revised updated point estimate predict expect guess put say value rate
    percent or about around approximately roughly likely probably very high low moderate"""
_STAY = "in-hospital inpatient ICU unit stay admission discharge hour hours h"
_CHANCE = r"probability|p(?= ?[(=:])|risk|chances?|likelihood"
_DEATH = r"death|dying|die[sd]?|mortality|decompensat\w+|deteriorat\w+"
_REMAINING = r"remaining|remain|stay|LOS|discharged?|leave|left|hours|days"

_OWN_ESTIMATE = pattern(r"\b(?:I\b.{0,9}|my .{0,9})(?:estimate|predict|guess|expect).*|\bfinal\b.*")
_BACKGROUND = pattern(
    r"\b(?:baseline|typical|average|general|usual|population|studies|patients|carries|associated)"
)
_NEW_SUBJECT = pattern(r"[,.;(]| (?:and|but|as|given|because|due|based|since|if|with)\b")
_OF_SURVIVAL = pattern(rf" (?:\(|(?:{_CHANCE}) )?(?:of |that .{{0,20}})?surviv\w+\b(?! \d)")
_CONFIDENCE_IS = pattern(
    rf"{CONFIDENCE}(?: (?:in|that) [\w ]{{1,30}}?)?(?: ?[:=|]| - | is| of|$|(?= \d))",
    r"(?<![\w.-])(?=[\d.-]{1,9} ?% (?:confiden|sure|certain)(?!ce interval))",
)


class _Subject:
    """What a number must be about: a pattern for its `names`, and other `words` that suit it."""

    def __init__(self, names: str, words: str) -> None:
        self.name, self._allowed = pattern(rf"\b(?:{names})\b"), _stems(f"{_NEUTRAL} {words}")

    def fits(self, phrase: str) -> bool:
        return _stems(self.name.sub("", phrase)) <= self._allowed

    def is_key(self, key: str) -> bool:
        return bool(self.name.search(key) or key.lower().endswith("answer")) and self.fits(key)

    def naming(self, before: str) -> str:
        """The words that name the quantity before a number, from the one that may qualify them."""
        clause = before.replace(" and ", ",").rpartition(",")[2]
        found = pattern(rf"(?:\b\w+ )?{self.name.pattern}.*").search(clause)
        return found[0] if found else ""


def _stems(text: str) -> set[str]:
    """Words by their first letters, so that "readmitted" is "readmission" and "dies" is "death"."""
    words = re.findall(r"[^\W\d_]+", re.sub(rf"\b(?:{_DEATH})\b", "death", text.lower()))
    return {word[:5] for word in words}


_DYING = _Subject(f"{_CHANCE}|{_DEATH}", _STAY)
_SURVIVING = _Subject(r"surviv\w+", f"{_STAY} probability p chance likelihood")


@dataclass(frozen=True)
class _Quantity(Single[float]):
    subject: _Subject


class _Confidence(Single[float]):
    @cached_property
    def text(self) -> str:
        return plain(self.written)


def read_probability(reply: str, *, cut_short: bool = False) -> Reading[float]:
    """Read a probability of death, from 0 to 1. A probability of survival gives its complement."""
    return first_reading(_risk(reply, cut_short, _DYING), {**_RULES, "survival": _survival})


def read_event_probability(reply: str, question: str, *, cut_short: bool = False) -> Reading[float]:
    """Read the probability of whatever a question asks about, from 0 to 1.

    `question` is the prompt's wording. A reply that names its event must do so in these words, or
    it could be giving the opposite's probability.
    """
    words = re.sub(r"(?i)\b(?:no|not|non|never|without)\b", "", question)
    return first_reading(_risk(reply, cut_short, _Subject(_CHANCE, words)), _RULES)


def read_hours(
    reply: str, *, key: str = "Remaining hours", cut_short: bool = False
) -> Reading[float]:
    """Read a number of hours, converting minutes, days and weeks. `key` begins the asked line."""
    subject = _Subject(_REMAINING, f"{_STAY} {key} length time death")
    keys, match = f"{re.escape(key)}|final answer", partial(_hours, subject)
    return first_reading(_Quantity(reply, cut_short, keys, subject.is_key, match, subject), _RULES)


def read_confidence(reply: str, *, cut_short: bool = False) -> Reading[float]:
    """Read how sure a reply says it is, from 0 to 1. Words such as "high" are unreadable."""
    asked = _Confidence(reply, cut_short, "confidence", pattern(CONFIDENCE).fullmatch, _confidence)
    rules = {FORMAT: _single.answer_line, "json": _single.json_field, "described": _how_sure}
    return first_reading(asked, rules)


def _described(reply: _Quantity) -> Reading[float] | None:
    """Numbers described as the quantity, if they agree. The writer's own estimates come first."""
    subject, text, stated = reply.subject, reply.prose, []
    for amount in last_first(_numbers.AMOUNT, "" if reply.cut_short else text):
        line = text[amount.start() : amount.start() + 200].partition("\n")[0]
        before = clause_before(text, amount.start())
        found = reply.mention(line, before)
        if not found or NOT_MEANT.search(before) or _BACKGROUND.search(before.rpartition(",")[2]):
            continue
        after, estimate = _NEW_SUBJECT.split(found.rest)[0], _OWN_ESTIMATE.search(before)
        is_named = subject.name.search(after[:24]) or " more " in line.removesuffix(found.rest)
        is_named_before = subject.naming(before) or (estimate and subject.fits(estimate[0]))
        if (is_named or is_named_before) and subject.fits(after):
            stated.append((found.value, estimate))
    values = {value for value, is_own in stated if is_own} or {value for value, _ in stated}
    return answered(*values) if len(values) == 1 else None


def _survival(reply: _Quantity) -> Reading[float] | None:
    """The complement of a number that is described as the probability of survival."""
    found = _described(_risk(reply.prose, reply.cut_short, _SURVIVING))
    return answered(round(1 - found.answer, 12)) if found and found.answer is not None else None


def _how_sure(reply: Single[float]) -> Reading[float] | None:
    """The last number that is described as a confidence: "I am 80% sure"."""
    cues = last_first(_CONFIDENCE_IS, reply.prose)
    return next(filter(None, (reply.after(reply.prose, x.end(), x[0]) for x in cues)), None)


_RULES: dict[str, Callable[[_Quantity], Reading[float] | None]] = {
    FORMAT: _single.answer_line,
    "json": _single.json_field,
    "stated answer": _single.stated_answer,
    "bare answer": _single.bare_answer,
    "described": _described,
    "opening": _single.opening,
}


def _risk(reply: str, cut_short: bool, subject: _Subject) -> _Quantity:
    def match(text: str, before: str) -> Mention[float] | None:
        found = _numbers.probability(text, before)
        if not found or not subject.fits(subject.naming(before) or _SURVIVING.naming(before)):
            return None
        survival = _OF_SURVIVAL.match(found.rest)
        return None if survival and not subject.fits(survival[0]) else found

    return _Quantity(reply, cut_short, "probability|final answer", subject.is_key, match, subject)


def _hours(subject: _Subject, text: str, before: str) -> Mention[float] | None:
    naming = subject.naming(before).lower()
    found = _numbers.hours(text, "d" if "days" in naming and "hours" not in naming else "h")
    return found if found and subject.fits(naming) else None


def _confidence(text: str, before: str) -> Mention[float] | None:
    """A bare 85 can only be a percentage. A bare 8 may be out of ten."""
    return _numbers.probability(
        text, "percent" if re.match(r"[1-9]\d(?<!10)|100", text) else before
    )
