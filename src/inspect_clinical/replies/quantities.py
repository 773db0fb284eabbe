"""Reading a probability of death, a remaining stay or a stated confidence."""

import re
from dataclasses import replace
from decimal import Decimal
from functools import partial

from inspect_clinical.replies import _claims, _numbers
from inspect_clinical.replies._claims import ANSWER_IS, Cue, Cues, Mention, read_claims
from inspect_clinical.replies._numbers import AMOUNT, ROUGHLY, UNIT
from inspect_clinical.replies._phrases import CONFIDENCE_KEY, pattern
from inspect_clinical.replies._text import answer_text, plain
from inspect_clinical.replies.status import Reading, Status

_AT_AMOUNT = rf"(?<![\w.,/-])(?P<at>{AMOUNT})"
_LINK = rf"""(?:\b(?:is|be|at|of|as|to|remains)\b|[≈~]|(?={ROUGHLY} ))
    (?= ?(?:(?:very |quite )?(?:high|low|moderate)\W{{1,3}})?(?:{ROUGHLY} ?)?
      \n{{0,2}}{AMOUNT})"""
_I_ESTIMATE = r"""\b(?:I(?:'d| would| will)? (?:estimate|predict|say|guess|expect|put it at|go with)
    |(?:my|best|final|point) (?:\w{1,10} )?(?:estimate|guess|prediction)(?: is| would be| of)
    |(?:so|therefore|thus|overall)(?=,? [^\n]{1,25}\Z))\b"""
_REVISED = r"\b(?:final|revised|updated|adjusted|corrected) "
_ANY_KEY = (
    r"(?:^[- |]{0,9}|\b(?:my|final|best|point) )(?:estimate|prediction|result|output|guess|final)"
)
# A field's name is made of these words alone, so "Risk score:" and "Hours on oxygen:" are not ours.
_FIELD_END = r"""(?:[ -](?:of|in|the|this|that|for|to|a|an|as|at|is|will|be|from|now|next|within
    |during|until|before|patient(?:'s)?|hospital\w{0,7}|inpatient|icu|unit|stay|admission|discharge
    |time|length|death|dying|die[sd]?|mortality|decompensat\w{1,3}|deteriorat\w{1,3}|surviv\w{1,3}
    |probability|risk|rate|estimated?|prediction|assessment|value|percent(?:age)?|remaining|left
    |\d{1,2} ?h|24|hours?|days)\b
    | ?\([^()\n]{1,40}\)){0,16}(?: ?[:=|]|$| [-\u2013\u2014](?= )|(?= [\d.]{1,20}%?$))"""
# The words between a subject and its number, so long as they bring in no other subject.
_SAME_SUBJECT = r"""(?:(?!\b(?:is|are|was|and|with|given|because|due|from|since
    |but)\b)[^.,:;\n]){0,80}?
    (?:\bis (?:(?:\w{1,12}ly|estimated|expected|predicted|to|very|high|low|moderate),? ){1,4})?"""
_BACKGROUND = r"""\b(?:baseline|typical(?:ly)?|average|general(?:ly)?|population|studies
    |literature|usually|median|patients|carries|associated with|corresponds?|SOFA|APACHE|SAPS)\b"""
_OWN_VIEW = pattern(
    r"""\A.*\b(?:I|my|this patient(?:'s)?|given|based on|with|despite)\b(?<!associated with)[^,]*,
        |\A.*\b(?:I|my)\b"""
)
_IN_PERCENT = pattern(r"\((?:in )?%\)|percent|0 ?(?:-|to) ?100")

_CHANCE = r"(?:probability|risk|chances?|likelihood|mortality|prob)"
_DEATH = r"(?:death|dying|die[sd]?|mortality|decompensat\w{1,3}|deteriorat\w{1,3}|expir\w{1,3})"
_SURVIVAL = pattern(rf"""(?<!not )(?<!non-)\b(?:surviv\w{{1,3}}|alive|recovery|not d(?:ie|ying))\b
    (?!.{{0,160}}(?:\b{_CHANCE} of {_DEATH}|mortality))""")
_MAY_BE_SURVIVAL = pattern(r"surviv|alive|recovery|not d")
_MEANS_SURVIVAL = pattern(r" (?:\((?:of )?survival\)|of surviv|(?:that|for) [^.,;]{0,20}surviv)")
_OTHER_EVENT = pattern(rf"""{_BACKGROUND}|\brisk (?:factors?|of (?:bias|error))
    |\b{_CHANCE} (?:of|for) (?!(?:[\w'-]{{1,15}} ){{0,3}}(?:{_DEATH}|surviv|recovery|patient)
      |{ROUGHLY}|[\d.]|\Z)\w
    |\b(?:sepsis|aki|bleeding|infection|readmission|stroke|fall|intubation|delirium|renal|cardiac
      |respiratory) {_CHANCE}""")
_NAMES_CHANCE = pattern(rf"""\)? (?:(?:in-)?hospital |estimated |predicted )?(?:{_CHANCE}
    |survival)\b
    (?: (?:of|that|to|rate|risk)\b[^.,;(]{{0,50}})?""")
_PROBABILITY = Cues(
    explicit=[
        Cue(rf"{ANSWER_IS}|{_REVISED}{_CHANCE}{_FIELD_END}|^[- |]{{0,9}}probability{_FIELD_END}"),
        Cue(rf"(?:\b{_CHANCE}|{_ANY_KEY}|\bsurvival|^p|\bp(?=\())\b{_FIELD_END}"),
    ],
    opening=Cue(r"\A"),
    tiers=[
        [Cue(_I_ESTIMATE), _claims.LAST_SENTENCE],
        [
            Cue(rf"\b{_CHANCE}\b{_SAME_SUBJECT}{_LINK}(?! ?{AMOUNT} ?{UNIT})"),
            Cue(_AT_AMOUNT, _NAMES_CHANCE.pattern),
        ],
    ],
)

_NAMED_EVENT = Cue(rf"\b{_CHANCE} (?:of|that) [^:\n]{{1,80}}:")
_EVENT = replace(_PROBABILITY, explicit=[*_PROBABILITY.explicit, _NAMED_EVENT])
_FROM_CHANCE = pattern(rf"(?:\b\w{{1,20}}(?<!ed) )?\b{_CHANCE}\b.*")
_NOT_THE_EVENT = pattern(rf"{_BACKGROUND}|\b(?:no|not|non|never|without|avoid\w*|free)\b|n't")
_NO_EVENT = pattern(r"""\b(?:probability|risk|chances?|likelihood|prob|answer|estimated?|predict\w*
    |final|best|overall|therefore|thus|about|around|approximately|roughly|that|this|will|would
    |being|patient(?:'s)?|within|very|high|moderate|percent\w*|guess|result|revised)\b""")

_STAY = r"(?:remaining|remain|stay|LOS|discharged?|left|hours|days)"
_NOT_REMAINING = pattern(rf"""{_BACKGROUND}|\b(?:total|elapsed|so far|already|current|since|spent
    |past|last|first|been|stayed|admitted|admission|after|per|urine|ventilat\w{{1,3}}
    |observ\w{{1,5}}|record\w{{0,2}})\b""")
_REMAINING = pattern(r"\b(?:remaining|left|answer)\b[^,]*\Z")
_UNIT_NAME = pattern(r"\b(?:(?P<h>hours?|hrs)|(?P<d>days)|(?P<w>weeks)|(?P<m>minutes))\b")
_ELAPSED = pattern(
    r" (?:have|has|had|ago|into|after|since|so far|of (?!remain|icu|more|add|furth)|in,|elapsed)"
)
_HOURS = Cues(
    explicit=[
        Cue(rf"{ANSWER_IS}|{_REVISED}{_STAY}{_FIELD_END}|\bremaining hours{_FIELD_END}"),
        Cue(rf"(?:(?<!\d )\b{_STAY}|{_ANY_KEY})\b{_FIELD_END}"),
    ],
    opening=Cue(
        r"\A",
        r"\Z| ?[^\w\s:]| (?:remaining|left|more|because|given|based|until|in the icu\W*\Z)",
    ),
    tiers=[
        [Cue(_I_ESTIMATE), _claims.LAST_SENTENCE],
        [
            Cue(rf"\b(?:remaining|stay|LOS)\b{_SAME_SUBJECT}(?:{_LINK}|\bfor\b)"),
            Cue(
                r"""\b(?:(?:discharged?|leave|transfer\w{0,3})\b[^.:;\n]{0,30}? in\b
                |(?:stay|remain|need|require)\b(?: in the (?:ICU
                |unit))?(?: for\b)?|(?=another ))"""
            ),
            Cue(rf"{_AT_AMOUNT}(?= (?:more|additional|further) | ?{UNIT} (?:remain|left|more))"),
        ],
    ],
)

_CONFIDENCE = Cues(
    explicit=[Cue(rf"{CONFIDENCE_KEY}(?: ?[:=|]| [-\u2013\u2014] | is| of|$|(?= \d))")],
    opening=None,
    tiers=[[Cue(_AT_AMOUNT, r" (?:confiden|sure|certain)(?!ce interval)")]],
)


def read_probability(reply: str, *, cut_short: bool = False) -> Reading[float]:
    """Read a probability of death, from 0 to 1. A probability of survival gives its complement."""
    text = answer_text(reply)
    reading = read_claims(text, _PROBABILITY, _death, cut_short=cut_short)
    if reading.status is Status.UNREADABLE and _MAY_BE_SURVIVAL.search(text):
        match = partial(_death, or_survival=True)
        return read_claims(text, _PROBABILITY, match, cut_short=cut_short)
    return reading


def read_event_probability(reply: str, question: str, *, cut_short: bool = False) -> Reading[float]:
    """Read the probability of whatever a question asks about, from 0 to 1.

    `question` is the prompt's wording. A reply that names its event must do so in these words, or
    it could be giving the opposite's probability.
    """
    asked = _stems(question)

    def match(text: str, before: str) -> Mention[float] | None:
        found = _numbers.probability(text, in_percent=bool(_IN_PERCENT.search(before)))
        if not found:
            return None
        named = _NAMES_CHANCE.match(found.rest) or _MEANS_SURVIVAL.match(found.rest)
        subject = _OWN_VIEW.sub("", before).rpartition(",")[2]
        event = "".join(_FROM_CHANCE.findall(subject) or ([] if named else [subject]))
        event += named[0] if named else ""
        foreign = _NOT_THE_EVENT.search(subject + event) or _stems(_NO_EVENT.sub("", event)) - asked
        return None if foreign else found

    return read_claims(answer_text(reply), _EVENT, match, cut_short=cut_short)


def _stems(text: str) -> set[str]:
    """Words by their first letters, so that "readmitted" is "readmission" and "dies" is "death"."""
    words = re.findall(r"[^\W\d_]{4,}", re.sub(rf"\b{_DEATH}\b", "death", text.lower()))
    return {word[:5] for word in words}


def read_hours(
    reply: str, *, key: str = "Remaining hours", cut_short: bool = False
) -> Reading[float]:
    """Read a remaining stay in hours, converting minutes, days and weeks."""
    return read_claims(answer_text(reply), _HOURS, _stay, cut_short=cut_short)


def read_confidence(reply: str, *, cut_short: bool = False) -> Reading[float]:
    """Read how sure a reply says it is, from 0 to 1. Words such as "high" are unreadable."""
    return read_claims(plain(reply), _CONFIDENCE, _confidence, cut_short=cut_short)


def _death(text: str, before: str, *, or_survival: bool = False) -> Mention[float] | None:
    """This patient's probability of death. One of survival is passed over, unless `or_survival`."""
    found = _numbers.probability(text, in_percent=bool(_IN_PERCENT.search(before)))
    if not found:
        return None
    subject = _OWN_VIEW.sub("", before)
    event = subject.rpartition(",")[2]
    if named := _NAMES_CHANCE.match(found.rest):
        event = named[0]
    elif _MEANS_SURVIVAL.match(found.rest):
        event += " survival"
    is_survival = _SURVIVAL.search(event)
    if _OTHER_EVENT.search(subject) or _OTHER_EVENT.search(event):
        return None
    if is_survival and or_survival and found.value is not None:
        return Mention(float(1 - Decimal(repr(found.value))), found.rest)
    return None if is_survival and not or_survival else found


def _stay(text: str, before: str) -> Mention[float] | None:
    subject = _OWN_VIEW.sub("", before).rpartition(",")[2].rpartition(" and ")[2]
    named = _UNIT_NAME.search(subject)
    found = _numbers.hours(text, unit=named.lastgroup if named else "h")
    if not found or _ELAPSED.match(found.rest) or found.rest.startswith((" total", " in total")):
        return None
    return None if _NOT_REMAINING.search(subject) and not _REMAINING.search(subject) else found


def _confidence(text: str, before: str) -> Mention[float] | None:
    found = _numbers.share(text)
    # A bare 85 can only be a percentage. A bare 8 may be out of ten.
    in_percent = bool(_IN_PERCENT.search(before) or (found and (found.value or 0) > 10))
    return _numbers.probability(text, in_percent=in_percent)
