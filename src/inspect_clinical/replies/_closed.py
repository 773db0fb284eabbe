"""The rules for picking one of a closed set, which choices and labels share."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from inspect_clinical.replies import _single
from inspect_clinical.replies._rules import answered, pattern
from inspect_clinical.replies._single import NOT_MEANT, REJECTED, Mention, Single, clause_before
from inspect_clinical.replies.status import FORMAT, Reading

_KEY = "answer|option|choice|letter|label|classification|decision|prediction"
is_key = pattern(rf"(?:(?:final|correct|best|selected) )?(?:(?:{_KEY}) ?){{1,2}}").fullmatch

_IS_PRAISED = (
    r"(?:(?:is|are|would be|seems(?: to be)?|appears to be|remains)(?: \w+ly| therefore)?"
    r"(?: the| my)? (?:correct|right|best|better(?! than)|answer|most|closest|preferred|appropriate"
    r"|(?:\w+ ){1,2}of choice|only (?:\w+ )?(?:one|option|choice))|fits best|best \w+s)\b"
)
ENDS = pattern(
    rf" ?\Z| ?[^\w\s'-]|'(?!\w)| ?-(?!\w)| {_IS_PRAISED}| to (?-i:[a-z]{{2}})| the best\b",
    r" (?:because|since|as|due|given|based|which|and|or|vs|but|if|are|here|(?:in|for) this)\b",
)
"""What may follow an answer, as opposed to words that make it part of another phrase."""

_SENTENCE_BREAK = pattern(r"(?<=[^\s.][^\s.][.!?]) (?=(?-i:[A-Z(\d]))|(?<= \w\.) (?=so|th)|\n")
_CONCLUDES = pattern(
    r"[\W\d]*(?:so|therefore|thus|hence|consequently|overall|(?:in )?conclusion|in short"
    r"|in summary|based on|given|considering|among|out of)\b"
)
_PRAISED = pattern(
    rf"""[ "')\],]{{0,3}}(?:\([^()]{{1,80}}\),? ?)?{_IS_PRAISED}""",
    r"\)? (?:the (?:correct|best|most)|should be (?:chosen|selected))\b",
    r".{0,200}?(?:[-:(\u2013\u2014] ?correct(?: answer| choice)?(?: ?[^\w\s?]|\Z)|[✅✓✔])",
)
# These end the words before an answer.
_CLAUSE_START = pattern(r"(?:\A|[,;:]|\b(?:but|so|thus|hence|therefore|that|think|the|makes))\W*\Z")
_LINK = r"(?:\b(?:is|are|be|was|with|by|for|from|that|to(?: \w+)?)|:)(?: \w+ly)?(?: an?| the)?\W*\Z"
_CHOOSES = pattern(
    rf"\b(?:most|best|correct|right|likely|closest|diagnosis(?! of)|of choice)\b.*{_LINK}",
    r"\b(?:I|we)(?:'d|'ll| would| will| can)? (?:choose|pick|select|say|recommend|go with)\W*\Z",
    r"\b(?:classified as|this fits|points to|concluded|conclusion:|leav(?:es|ing))\W*\Z",
    r"\b(?:it's|(?:it|there|type) is|should receive|greatest risk (?:for|from|of))\W*\Z",
    r"\bfalls under\W*\Z",
)
_EQUATES = pattern(r"(?:\A|, )the (?!other|second|altern|.*distract)[^,;(]{3,} is:? \Z")
_INFERS = pattern(r"\A(?:based on [^,]*, )?\Z|\b(?:so|therefore|thus|hence|overall)\W*\Z")
_SETS_ASIDE = pattern(
    r"\b(?:not|than|unlike|except|instead of|anything but|rul\w+ out|eliminat\w+|exclud\w+)\b"
    r"(?:(?! is )[^,;]){0,40}\Z",
    r"\) or (?:\w+ )?\w*\Z|\A\W*(?:while|although|though|whereas)\b[^,]*\Z",
)
# A pick's phrase stops after it, and its sentence does not hedge.
_STOPS = pattern(
    r"""["')\]%]{0,3}(?:\Z| ?[.!;:,(\u2013\u2014-](?! but)| (?:because|as|due|to)\b)"""
)
_HEDGES = pattern(
    r"\b(?:not?|none|may|might|could|also|unlikely|but|all|is out|avoid\w*|contraindicated)\b|n't"
)


def conclusion(reply: Single[str]) -> Reading[str] | None:
    """The last pick, if its sentence draws a conclusion: "Hence option (C) is correct"."""
    for sentence in reversed(_sentences(reply)):
        if picks := _picks(reply, sentence):
            return answered(*picks) if len(picks) == 1 and _CONCLUDES.match(sentence) else None
    return None


def verdict(reply: Single[str]) -> Reading[str] | None:
    """Picks anywhere in the reply, if they all agree: "B is best", "I would choose B"."""
    picks = {pick for sentence in _sentences(reply) for pick in _picks(reply, sentence)}
    return answered(*picks) if len(picks) == 1 else None


RULES: dict[str, Callable[[Single[str]], Reading[str] | None]] = {
    FORMAT: _single.answer_line,
    "json": _single.json_field,
    "stated answer": _single.stated_answer,
    "bare answer": _single.bare_answer,
    "conclusion": conclusion,
    "opening": _single.opening,
    "verdict": verdict,
}


def _sentences(reply: Single[str]) -> list[str]:
    """Those that state something. One that ends in a colon runs on into a single line below."""
    text = re.sub(r"(?<=\bis|\bbe|\w:)\n++(?=[^-].*(?:\n\n(?!\W*\w\W)|\s*\Z))", " ", reply.prose)
    sentences = [] if reply.cut_short else _SENTENCE_BREAK.split(text)[-100:]
    return [x for x in sentences if 1 < len(x.strip(" -.")) < 800 and not x.endswith("?")]


def _picks(reply: Single[str], sentence: str) -> set[str | None]:
    """The answers that a sentence singles out."""
    mentions = list(islice(_mentions(reply, sentence), 12))
    picks = {found.value for before, found in mentions if _is_picked(before, found)}
    if picks or len({found.value for _, found in mentions}) != 1 or not _CONCLUDES.match(sentence):
        return picks
    # A conclusion that names only one answer needs no word of praise.
    before, found = mentions[-1]
    predicate, is_last = before.rpartition(" is ")[2], reply.prose.rstrip().endswith(sentence)
    if found.is_lettered:
        is_linked = predicate != before or bool(re.search(_LINK, before))
        is_named = (is_last or is_linked) and not _HEDGES.search(predicate + found.rest[:60])
    else:
        is_linked = before.endswith((" is ", " is a ", " is the ", " are ", " be "))
        is_named = is_last and is_linked and bool(_STOPS.match(found.rest))
    return {found.value} if is_named else set()


def _is_picked(before: str, found: Mention[str]) -> bool:
    """Whether an answer is praised, chosen, or all that a sentence infers."""
    if _PRAISED.match(found.rest) and (found.is_lettered or _CLAUSE_START.search(before[-20:])):
        return ", but" not in found.rest
    # A letter may come after other words for its option: "The best is to wait (C)".
    is_after_best = re.search(r"\b(?:best|most)\b.* (?:is|be) [^,;(]*\Z", before)
    is_equated = _EQUATES.search(before) and not _HEDGES.search(before.rpartition(",")[2])
    if ((is_after_best or is_equated) and found.is_lettered) or _CHOOSES.search(before):
        return found.is_lettered or bool(_STOPS.match(found.rest))
    is_all = found.is_alone or found.rest.startswith((", it ", ", there ", ", because "))
    return is_all and not found.is_lettered and bool(_INFERS.search(before))


def _mentions(reply: Single[str], sentence: str) -> Iterator[tuple[str, Mention[str]]]:
    """Each answer that a sentence names and does not set aside, with the words before it."""
    end = 0
    for word in re.finditer(r"\((?=\w)|(?<![\w'(-])\w", sentence):
        text = sentence[word.start() : word.start() + 400]
        if word.start() >= end and reply.match(text, "") and (found := reply.mention(text)):
            end = word.start() + len(text) - len(found.rest)
            clause = clause_before(sentence, word.start())
            is_set_aside = _SETS_ASIDE.search(clause) or REJECTED.match(found.rest)
            if not (is_set_aside or NOT_MEANT.search(clause)):
                yield sentence[max(0, word.start() - 200) : word.start()], found
