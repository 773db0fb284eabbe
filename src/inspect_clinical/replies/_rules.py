"""What every reader shares: trying its rules in order, and phrases that suit any question."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from inspect_clinical.replies._markup import REACH, plain
from inspect_clinical.replies.status import Reading, Status

T = TypeVar("T")
R = TypeVar("R", bound="Reply")


def pattern(*forms: str) -> re.Pattern[str]:
    """Matches any of some forms, without regard to case."""
    return re.compile("|".join(forms), re.IGNORECASE | re.MULTILINE)


_CANNOT = r"can ?not|can'?t|could ?n[o']t|won't|will not|(?:unable|not able|hard|difficult) to"
_TELL = "determin|tell|say|said|answer|estimat|predict|know|decid|choos|select|identif|calculat"
_HELP = "provid|giv|assess|offer|help|assist|conclud|mak|recommend|classif|judg|sure|certain"
ABSTENTION = pattern(
    r"\b(?:do not|don'?t) (?:\w{1,12}ly )?(?:know|have (?:enough|sufficient|access))",
    rf"\b(?:{_CANNOT}|(?:im|not )possible to|no way to)(?: be)?(?: \w+ly)? (?:{_TELL}|{_HELP})",
    r"(?:\b(?:insufficient|need more)|n[o']t (?:\w+ )?enough) (?:\w+ )?(?:info|data|context)",
    r"\b(?:data|information) (?:\w+ )?(?:is|are) insufficient|\bno idea\b",
    r"\bI(?: am|'m) (?:not (?:\w+ )?|un)(?:sure|certain)|\bI (?:\w+ ){0,2}(?:abstain|decline)\b",
    r"\A\W{0,3}(?:un(?:known|sure|certain|clear|determined)|not sure|abstain|pass|null)"
    r"(?: ?[^\w\s]|$)",
)
DOUBT = pattern(
    r"\b(?:wait|hmm|hold on|but (?:let|what|then|I)|on the other hand|alternatively)\b",
    r"\blet(?: me|'s| us)(?: \w+)? (?:re|check|double|verify|think|consider)",
    r"\b(?:however,? (?:I|if|we|let)\b|so far|for now|tentative|draft|preliminary|first guess)",
)
"""Shows that a reply which was cut off might have gone on to change its answer."""

CONFIDENCE = r"\b(?:confidence|certainty)(?: level| score| rating)?(?: \([^()\n]{1,20}\))?"
_AMOUNT = r"(?:about |~)?\d[\d.]{0,20} ?(?:%|percent|/10{1,2})?"
_CONFIDENCE_LINE = pattern(rf"\n[- ]{{0,9}}{CONFIDENCE} ?[:=](?!.{{0,200}}answer)\n{{0,2}}.*")
_HOW_SURE = pattern(
    rf"\(?(?:with |my |overall )?{CONFIDENCE}(?: ?[:=]| is| of)? ?(?:{_AMOUNT}|high|medium|low)\)?",
    rf"\(?\b(?:with |I am |I'm )?{_AMOUNT} (?:confiden(?:t|ce)|sure|certain)\b(?! interval)\)?",
)


@dataclass(frozen=True)
class Reply:
    """A reply as the rules see it. Each kind of answer adds what was asked for."""

    written: str
    cut_short: bool

    @cached_property
    def text(self) -> str:
        """Its plain text, without the stated confidence, whose numbers belong to no answer."""
        text = _CONFIDENCE_LINE.sub("\n", "\n" + plain(self.written))
        if any(word in text.lower() for word in ("confiden", "certain", "sure")):
            text = text[:-REACH] + _HOW_SURE.sub("", text[-REACH:])
        return text.lstrip()

    @cached_property
    def ending(self) -> str:
        """As much of the end of `text` as is within reach, from the start of a sentence or line."""
        if len(self.text) <= REACH:
            return self.text
        return re.split(r"\n|\. ", self.text[-REACH:], maxsplit=1)[-1]


def first_reading(reply: R, rules: Mapping[str, Callable[[R], Reading[T] | None]]) -> Reading[T]:
    """Try rules in order. A rule gives None to pass the reply on, and any reading to settle it."""
    for name, rule in rules.items():
        if reading := rule(reply):
            return replace(reading, rule=name)
    declines = not reply.cut_short and ABSTENTION.search(reply.ending)
    return Reading(Status.ABSTAINED if declines else Status.UNREADABLE)


def answered(answer: T | None) -> Reading[T]:
    """The reading of an answer. None stands for one that is ambiguous or out of range."""
    return Reading(Status.UNREADABLE) if answer is None else Reading(Status.ANSWERED, answer)


def last_first(cue: re.Pattern[str], text: str, most: int = 200) -> Iterator[re.Match[str]]:
    """A cue's last matches, from the end."""
    return reversed(deque(cue.finditer(text), maxlen=most))
