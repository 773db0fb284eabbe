"""Phrases that mean the same whatever was asked."""

import re

from inspect_clinical.replies.status import Status


def pattern(source: str) -> re.Pattern[str]:
    """Compile without regard to case. Line breaks and indentation in `source` are layout."""
    return re.compile(re.sub(r"\n *", "", source), re.IGNORECASE | re.MULTILINE)


ABSTENTION = pattern(r"""\b(?:
    (?:do not|don'?t|dont) (?:\w{1,12}ly )?(?:know|have (?:enough|sufficient|access|the (?:info|a)))
    |(?:cannot|can'?t|can not|could not|couldn't|unable to|not able to|impossible to|won't|will not
      |not possible to|no way to|hard to|difficult to)(?: be)?(?: \w{1,12}ly)?
      (?: (?:determin|tell|say|said|answer|estimat|predict|know|decid|choos|provid|giv|assess|offer
      |help|assist|identif|select|calculat|conclud|mak|recommend|classif|judg|sure|certain))
    |(?:not enough|insufficient|(?:n't|not) (?:have|provide|contain) (?:enough|sufficient)
      |n't enough|need more)(?: \w{1,12})? (?:info|data|context|detail|evidence to)
    |(?:isn't|doesn't \w{4,7}) enough|(?:data|information) (?:\w{1,12} )?(?:is|are) insufficient
    |(?:I am|I'm) (?:not (?:\w{1,12} )?(?:sure|certain)|unsure|uncertain)|no idea|idk\b
    |I (?:\w{1,12} ){0,2}(?:abstain|decline|pass)\b
    )|\A\W{0,3}(?:unknown|unsure|uncertain|unclear|not sure|undetermined|indeterminate
    |abstain(?:ed)?|declined?|pass|no answer)(?: ?[^\w\s]|$)""")

CORRECTION = pattern(r"""(?:^|[.!?,;(\u2014-] ?)(?:(?:but|oh|hmm|no),? )?(?:
    (?P<retraction>wait\W{1,4}no(?= ?[^\w\s]|$)|scratch that|I was wrong|I made an? (?:mistake
      |error)
      |(?:(?:wait|actually|no)\W{1,3})?that(?:'s| is| was) (?:wrong|incorrect|not (?:right
      |correct)))
    |wait(?= ?[^\w\s-])|actually|correction(?= ?[:,-])|on second thoughts?|oops|sorry(?=,)|I meant?
    |(?:up)?on (?:further |closer )?(?:reflection|review|reconsideration)
    |let me (?:reconsider|correct|revise)
    )\b[ ,.:!\u2014-]{0,5}""")

DOUBT = pattern(r"""\b(?:wait|hmm|hold on|but (?:let|maybe|what|then|I)|let(?: me|'s| us)
    (?: \w{1,10})? (?:re|check|double|verify|think|consider)|on the other hand|alternatively
    |however,? (?:I|if|we|let|maybe|\S{0,20}\Z)|so far|for now|tentative|draft|initial (?:answer
      |guess)
    |first guess|preliminary)""")

_NOT_MEANT = pattern(r"""
    \b(?:if(?! (?:I (?:had|have|must|were)|forced|pressed))|unless|whether|suppose|otherwise
      |(?:some|many|one|you|students?) (?:\w{1,10} )?(?:think|say|argue|assume|choose|believe)
      |tempting to|initially|at first|I (?:first )?thought|e\.g|for example|second[- ]best
      |next[- ]best answer)\b
    |\A\W*(?:in|for) (?:an?|other|another)\b[^,]*,.*\bwould be\b
    |(?:\bnot|n't|never|cannot) (?:think|believe|say|mean|sure|conclude|claim)\b[^,]*\Z
    |\b(?:not|\w{2,6}n't|never|cannot|wrong|incorrect|previous|earlier|example|least likely)
      (?: (?!is\b)[\w']{1,12})?(?: is| be)?[ :]{0,2}\Z""")
_CLAUSE_BREAK = pattern(
    r"(?s:.*)(?:[.!?;] |\n|\b(?:but|however|so(?! far)|therefore|thus|hence)\b)"
)
ANSWER_LINE = pattern(r"^\W{0,9}(?:final |correct )?answer ?:")
_OWN_ANSWER = pattern(r"""\A\W*(?:(?:the|my|our|correct|right|best|only|real|true|most \w+|I think
    |I believe|overall|now|then|in \w+(?=,))\b,? )*answer|(?-i:Answer:)
    |\b(?:final|re-?(?:check|consider|think|vis|view|read|examin|evaluat)|chang|corrected
    |updated|instead|mistake|again|after all)""")

_AMOUNT = r"""(?:about |approximately |around |[~≈>])?\d[\d.]{0,20}(?:e-\d{1,3})? ?(?:%|percent
    |/ ?10{1,2})?"""
CONFIDENCE_KEY = r"""\b(?:confidence|certainty)(?: (?:level|score|rating))?
    (?: (?:in|that) [\w ]{1,30}?)?(?: ?\([^()\n]{1,20}\))?"""
_CONFIDENCE = pattern(rf"""
    ^[- ]{{0,9}}(?:my |overall |level of )?{CONFIDENCE_KEY} ?[:=]
      (?![^\n]{{0,200}}answer)\n{{0,2}}[^\n]*
    |[(\[]?(?:with (?:a )?|my )?{CONFIDENCE_KEY}(?: ?[:=]| is| of)? ?
      (?:{_AMOUNT}|(?:very )?(?:high|medium|moderate|low)\b)[)\]]?
    |[(\[]?(?:with |I am |I'm )?{_AMOUNT} (?:confiden(?:t|ce)|sure
      |certain(?:ty)?)\b(?! interval)[)\]]?
    """)
_MAY_STATE_CONFIDENCE = ("confiden", "certain", "sure")


def without_confidence(text: str) -> str:
    """Drop statements of confidence, whose numbers and words belong to no answer."""
    lower = text.lower()
    if any(word in lower for word in _MAY_STATE_CONFIDENCE):
        return _CONFIDENCE.sub("", text).lstrip()
    return text


def clause_before(text: str, position: int) -> str:
    """The clause that leads up to a position, or the line above if that introduces it."""
    before = text[max(0, position - 160) : position].rstrip()
    if text[position - 1 : position] == "\n" and not before.endswith((":", " is")):
        return ""
    found = _CLAUSE_BREAK.match(before)
    return before[found.end() :] if found else before


def is_meant(clause: str) -> bool:
    """Whether what follows is the writer's own view: not denied, supposed or someone else's."""
    return not _NOT_MEANT.search(clause)


def is_remark(text: str, position: int) -> bool:
    """Whether an answer is qualified, as in "the tempting answer" or "in a child, the answer"."""
    clause = clause_before(text, position)
    return "answer" in clause.lower() and not _OWN_ANSWER.search(clause)


def why_unanswered(text: str, cut_short: bool = False) -> Status:
    """The status of a text that gives no answer. One that was cut off has not abstained."""
    return Status.ABSTAINED if not cut_short and ABSTENTION.search(text) else Status.UNREADABLE
