"""Finding the one answer that a reply commits to.

A *cue* marks a place where an answer may begin, such as the end of "Answer:". A *matcher* says
what, if anything, is written there. Together they make a claim. The last explicit claim wins,
unless it is a passing remark after an "Answer:" line. Without one, the claims of the strongest tier
of cues must all agree. Whatever follows a self-correction is read first. Each claim looks at a
bounded stretch of text, so time is linear.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from inspect_clinical.replies import _phrases
from inspect_clinical.replies._phrases import pattern
from inspect_clinical.replies.status import Reading, Status

T = TypeVar("T")

_LONGEST_ANSWER = 700
_NEARBY_LINES = 24


class Mention(NamedTuple, Generic[T]):
    """An answer at the start of a text. Its value is None if it is ambiguous or out of range."""

    value: T | None
    rest: str

    @property
    def is_alone(self) -> bool:
        return not _WORD.search(self.rest)


Matcher = Callable[[str, str], Mention[T] | None]
"""Takes the text at a cue, and the clause that led up to it."""


class Cue:
    """An answer may begin after `before` (or at its group `at`), if `after` follows the answer."""

    def __init__(self, before: str, after: str = "") -> None:
        self.before, self.after = pattern(before), pattern(after)


@dataclass(frozen=True)
class Cues:
    """The ways of giving one kind of answer."""

    explicit: Sequence[Cue]
    """From the form that the prompt asks for, to others."""
    opening: Cue | None
    tiers: Sequence[Sequence[Cue]]
    """From the strongest, which is the opening's equal."""


ANSWER_IS = r"""(?:\banswer|答案)(?: (?:choice|letter|here|to [^\n:.]{1,60}?|for [^\n:.]{1,40}?))?
    (?: ?\([^()\n]{1,30}\))?(?: ?[:=|是→]| ?[\u2013\u2014]| -|'s|$|(?= \(?(?-i:[A-Z])\)?\.?$)
    |(?: \w{1,10}ly|,? therefore,?| then)? (?:is|remains|(?:would|should|must|will|has to|seems to
      |appears to) be)\b:?)"""
_ALONE = r"[^\w?]*\Z"
LAST_SENTENCE = Cue(r"(?:\n|[a-z]{2}[.!] )(?=[^\n]{1,700}\s{0,2}\Z)", _ALONE)

# Picking one from a closed set, which choices and labels share.
_PRAISE = r"""(?:correct|right|best|better|answer|most (?:\w{1,15})|(?:\w{1,15} ){1,2}of choice
    |preferred|appropriate|only (?:\w{1,12} )?(?:one|option|choice)|my (?:answer|choice|pick))\b"""
_IS_PRAISED = rf"""(?:is|are|would be|seems(?: to be| like)?|appears to be|remains)
    (?: \w{{1,10}}ly| therefore| indeed)?(?: the)? {_PRAISE}|(?:fits|matches) best|best (?:fits
      |explains)"""

ENDS = pattern(rf"""\Z| ?[^\w\s'-]|'(?!\w)| ?-(?!\w)
    | (?:because|since|as|due to|given (?:the|that|his|her|its)|based on|which|and|or|vs|versus|but
      |here|in this|for this|then|with\Z|{_IS_PRAISED})(?!\w)| \Z""")
"""What may follow an answer, as opposed to words that make it part of another phrase."""

_VERDICT = rf"""[ "')\],]{{0,3}}(?:\([^()]{{1,80}}\) ?)?(?:{_IS_PRAISED})
    |[^\n]{{0,120}}?(?:[-:(.\u2013\u2014] ?(?:this is (?:the )?)?correct(?: answer
      | choice)?(?: ?[^\w\s?]|\Z)
    |[✅✓✔])"""
_REJECTED = r"""[^\n.]{0,60}\?|\W{0,4}(?:(?:this |it )?(?:is|are|would be|seems) )?
    (?:incorrect|wrong|unlikely|less likely|tempting|ruled out|[❌✗✘])|\W{0,2} (?:is|are
      |would) ?n[o']t
    |,? I (?:do not|don't|cannot|can't) (?:know|tell|say|determine|answer)"""
_STOPS = r"""[ "')\]]{0,3}(?:\Z|[.!;:,(\u2013\u2014-]|(?:because|since|as|due|given
    |which)\b)
    (?![^\n.]{0,60}\?)"""

_EXPLICIT = rf"""{ANSWER_IS}|^ans\b\.?|^correct:
    |(?:^[- |]{{0,9}}|\b(?:correct|best|final|right|my|selected|chosen|predicted) )
      (?:option|choice|letter|label|class|classification|category|selection|decision|verdict
      |prediction|(?:interaction |relation )?type|relation|response|final)(?: ?[:=|]| is\b)"""
_PREFERS = r"""\b(?:
    (?:I|we)(?:'d|'ll|'m| am| would| will| must)?(?: \w{1,10}ly| have to)?
      (?: (?:choose|chose|pick|select|say|answer|guess|recommend|vote|go(?:ing)? (?:with|for)
      |opt for|lean(?:ing)? towards?|(?:think|believe) it(?:'s| is)))
    |(?:classif|categori[sz]|label)\w{0,4}(?: (?:it|this)(?: \w{1,12})?)? as|falls under
    |(?:this|it|sentence) (?:best )?fits|(?:study|authors) concluded?
    |(?:best )?guess(?: is| would be|:)|leav(?:es|ing)(?: us with| only)?|left with
    |(?:conclusion|result|solution):|it(?:'s| is| must be| should be| has to be)(?= [^\n]{1,12}$)
    )(?![\w'])"""
_CONCLUDES = r"""\b(?:so|therefore|thus|hence|overall|in short|in summary|on balance
    |based on [^,.\n]{1,60}(?=,))\b[,:]?"""
_CLAUSE = r"^|(?<=\w\w)[.;,!] |(?<=\b[A-Z])[;,] |\b(?:but|so|thus|therefore|only|that|think)\b,?"
_LINK = r"\b(?:is|are|be|was|with|by)\b:?"
_SINGLES_OUT = rf"""\b(?:most|best|correct|likely|diagnosis|of choice|next step
    |first-line)\b
    (?:(?!{_LINK})[^.?\n]){{0,160}}(?:{_LINK}(?: \w{{1,10}}ed (?:by|with)| to)?|:)"""
_STILL_SINGLES_OUT = r"""\b(?:most|best)\b[^.?\n]{0,160}\b(?:is|are|would be)\b:?(?: to\b)?
    |\b(?:is|are) at (?:the )?(?:greatest|highest) risk (?:for|of|from)\b(?: developing)?
    |\b(?:to|with|is|matches) (?=option |choice )|(?=\((?:option|choice|answer) )"""
_ONLY_SENTENCE = r"""\A(?![^\n]{0,400}?(?:\w\w[.!?] |\n)\s{0,2}\S)[^\n]{0,200}?
    \b(?:is|are|has|be|receive|describes|states|indicates|suggests|causes|it's)\b"""
_SENTENCE_ENDS = r"[^\w?]*\Z|,? (?:because|since|as|which)\b| \([^()]*\)\.?\Z"

# What stands around a mention.
_WORD = re.compile(r"\w")
_GAP = re.compile(r"[\s:]{0,12}")
_LEAD_IN = pattern(r"""[ "'(\[<|:,•→✅✓✔👉]{1,4}|[->\u2013\u2014] |=>|(?:most likely|likely|probably
    |clearly|definitely|therefore|thus|indeed|still|actually|simply|perhaps|maybe|possibly|that|the
      |an?(?! [a-z]\b)|it's|it is|I think|I believe|I'd say|sure|okay|well|so)\b""")
_ALTERNATIVE = pattern(r"""[ "')\]]{0,3}(?:,? ?\(?(?P<either>or|and/or|vs\.?|versus)\b(?: else)?
    |,? ?\(?(?:and\b|&|as well as)(?: also)?|[,/(+|;]| ?(?:->|→)|(?P<listed> )(?=\(?[a-z][.)] ))""")
_ASKED = pattern(r"""[ "')\]]{0,3}\?""")
_OTHERS = pattern(r"why not|other (?:option|choice|answer)s|\bincorrect\b[^\n]{0,20}:$|explanation")
# Two whole words, unless they stop short of saying what a "chance of" is of.
_ENDED = pattern(r"(?! \w+ of \w*\Z)(?:\W{1,4}\w{1,30}){2}\W|[^\n]{0,40}[.!] ")


def closed_cues(*weakest: Cue, not_after_opening: str) -> Cues:
    """The ways of picking one from a closed set, with what suits choices or labels alone.

    Args:
        weakest: Further cues for the weakest tier.
        not_after_opening: What shows that a reply's first words are its subject, not its answer.
    """
    return Cues(
        explicit=[Cue(_EXPLICIT)],
        opening=Cue(r"\A", f"(?!{_REJECTED}|{not_after_opening})"),
        tiers=[
            [Cue(_PREFERS, _STOPS), Cue(_CLAUSE, _VERDICT), Cue(_CONCLUDES, _ALONE), LAST_SENTENCE],
            [Cue(_SINGLES_OUT, _STOPS), Cue(_STILL_SINGLES_OUT, _STOPS)],
            [Cue(_ONLY_SENTENCE, _SENTENCE_ENDS), Cue(r"\n", _ALONE), *weakest],
        ],
    )


def read_claims(text: str, cues: Cues, match: Matcher[T], *, cut_short: bool) -> Reading[T]:
    """Read the answer in a plain text."""
    end = len(text)
    for correction in reversed(list(_phrases.CORRECTION.finditer(text))):
        if reading := _Passage(text[correction.end() : end], match, cut_short).read(cues):
            return reading
        # A reply that was cut off may have been about to change its answer.
        if correction["retraction"] or cut_short:
            return Reading(_phrases.why_unanswered(text, cut_short))
        end = correction.start()
    reading = _Passage(text[:end], match, cut_short).read(cues)
    return reading or Reading(_phrases.why_unanswered(text, cut_short))


def _mention_at(text: str, match: Matcher[T], before: str = "") -> Mention[T] | None:
    """What a text begins with, past words like "most likely". Two alternatives are ambiguous."""
    mention = _first_mention(text, match, before)
    other = mention
    # Past a repeat, as in "Yes, yes, or maybe".
    for _ in range(3):
        if not (mention and other and (joint := _ALTERNATIVE.match(other.rest))):
            break
        other = _first_mention(other.rest[joint.end() :], match, before)
        if other and other.value != mention.value:
            return Mention(None, other.rest) if joint.lastgroup or _stops(other.rest) else mention
    return mention


def _first_mention(text: str, match: Matcher[T], before: str) -> Mention[T] | None:
    for _ in range(8):
        if not text:
            break
        if mention := match(text, before):
            return mention
        if not (lead_in := _LEAD_IN.match(text)):
            break
        text = text[lead_in.end() :]
    return None


def _stops(rest: str) -> bool:
    return not rest.lstrip()[:1].isalnum() or rest.startswith((" and ", " or ", " are "))


@dataclass
class _Passage(Generic[T]):
    """A stretch of a reply with no self-correction in it."""

    text: str
    match: Matcher[T]
    cut_short: bool

    def read(self, cues: Cues) -> Reading[T] | None:
        for cue in cues.explicit:
            for position in self._last_first(cue):
                if reading := self._claim(position, cue, may_abstain=True):
                    return reading
        opening = self._claim(0, cues.opening) if cues.opening else None
        if self.cut_short:
            return opening
        readings = {opening} if opening else set()
        for tier in cues.tiers:
            claims = (self._claim(at, cue) for cue in tier for at in self._positions(cue))
            for claim in filter(None, claims):
                readings.add(claim)
                if len(readings) > 1:
                    return Reading(Status.UNREADABLE)
            if readings:
                return readings.pop()
        return None

    def _positions(self, cue: Cue) -> Iterator[int]:
        for found in cue.before.finditer(self.text):
            yield found.start("at") if found.lastgroup == "at" else found.end()

    def _last_first(self, cue: Cue) -> list[int]:
        """A cue's positions from the end, with any remarks after an "Answer:" line left to last."""
        positions = list(self._positions(cue))[::-1]
        line = _phrases.ANSWER_LINE.search(self.text) if positions[1:] else None
        if not line:
            return positions
        return sorted(positions, key=lambda x: x > line.end() and _phrases.is_remark(self.text, x))

    def _claim(self, position: int, cue: Cue, *, may_abstain: bool = False) -> Reading[T] | None:
        gap = _GAP.match(self.text, position)
        start = gap.end() if gap else position
        line = self.text[start : start + _LONGEST_ANSWER].partition("\n")[0]
        before = _phrases.clause_before(self.text, position) if position else ""
        mention = _mention_at(line, self.match, before)
        if mention is None:
            declines = may_abstain and _phrases.ABSTENTION.search(line[:40]) and " but " not in line
            return Reading(Status.ABSTAINED) if declines and _phrases.is_meant(before) else None
        if not cue.after.match(mention.rest) or _ASKED.match(mention.rest):
            return None
        if not _phrases.is_meant(before) or self._is_listed(start, mention, cue):
            return None
        if mention.value is None or (
            self.cut_short and not self._is_final(start, start + len(line), mention)
        ):
            return Reading(Status.UNREADABLE)
        return Reading(Status.ANSWERED, mention.value)

    def _is_listed(self, start: int, mention: Mention[T], cue: Cue) -> bool:
        """Whether a line is one of several that go through the possible answers."""
        if (start and self.text[start - 1] != "\n") or "\n" not in self.text:
            return False
        if not mention.is_alone and not cue.after.match("."):
            return False  # its cue asks for a verdict, which sets it apart from the others
        reach = _NEARBY_LINES * 100
        below = self.text[start : start + reach].split("\n")[1:_NEARBY_LINES]
        for distance, line in enumerate(filter(None, below)):
            if _OTHERS.search(line) or (distance and mention.is_alone):
                break
            other = _first_mention(line, self.match, "")
            if not other or other.value == mention.value:
                continue
            if other.is_alone or below[0] or not mention.is_alone:
                return True
        above = self.text[max(0, start - reach) : start].split("\n")[-_NEARBY_LINES:]
        values = []
        for line in filter(None, reversed(above)):
            if not (other := _first_mention(line, self.match, "")):
                break
            values.append(other.value)
        # After a whole list, one of its members again is a choice.
        return bool(set(values) - {mention.value}) and not (
            mention.value in values and len(set(values)) > 2
        )

    def _is_final(self, start: int, line_end: int, mention: Mention[T]) -> bool:
        """Whether an answer in a reply that was cut off is whole, and no draft."""
        if _phrases.DOUBT.search(self.text, max(0, start - 60)):
            return False
        if start == 0 and mention.value == "A" and len(self.text) - line_end < 20:
            return False  # it may be the first stop on a tour of the options
        if mention.rest == "." and line_end == len(self.text):
            return not self.text[-2].isdigit()
        return line_end < len(self.text) or bool(_ENDED.match(mention.rest))
