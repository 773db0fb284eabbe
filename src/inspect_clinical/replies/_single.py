"""The rules for a reply that has one answer, of any kind."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import isclose
from typing import Generic, NamedTuple, TypeVar

from inspect_clinical.replies._markup import json_fields
from inspect_clinical.replies._rules import ABSTENTION, DOUBT, Reply, answered, last_first, pattern
from inspect_clinical.replies.status import Reading, Status

T = TypeVar("T")

_LONGEST_ANSWER = 700
# What may stand between a cue and its answer, and what may follow the answer.
_LEAD_IN = pattern(
    r"""[ "'(\[<|:,•⇒→✅✓✔👉]{1,4}|[->\u2013\u2014] |(?:the|an?(?! [a-z]\b)|that|it's|it is)\b""",
    r"(?:(?:most )?likely|probably|clearly|definitely|actually|therefore|thus|okay|I think)\b",
)
# The prompt's own letter for the answer, as in "Answer: X = B".
_PLACEHOLDER = pattern(r"\A(?-i:([XN])(?: ?=|,? where \1 (?:is|=))) ?")
_ALTERNATIVE = pattern(
    r"""[ "')\]]{0,3}(?P<either>,? ?\(?(?:or|and/or|vs\.?|versus)\b(?: \w{5,9}(?= \w\b| \())?)""",
    r"""[ "')\]]{0,3}(?:,? ?\(?(?:and\b|&)|[,/(+|;](?! it\b)|->|→)""",
    r"(?P<listed> )(?=\(?[a-z][.)] )",
)
REJECTED = pattern(
    r"""["')]?(?:\?| (?:is|are|would|does) ?n[o']t\b(?! only))|[^.\n]{0,60}[❌✗✘]""",
    r"[-:( \u2013\u2014]{0,4}(?:(?:this |it )?(?:is|are|would be|seems|can be) )?(?:an )?"
    r"(?:incorrect|wrong|unlikely|less|tempting|ruled out|eliminated|inappropriate)\b",
)
_NO_ONE_ANSWER = pattern(r"\W{0,3}(?:none|neither|both|either|all of)\b")
_DISOWNED = pattern(r"""["')]?(?:\?| is (?:incorrect|wrong|tempting|not (?:correct|right)))""")
NOT_MEANT = pattern(
    r"\b(?:if(?! I (?:had|have|must|were))|unless|whether|suppose|otherwise|for example)\b",
    r"\b(?:some|many|one|you|students?) (?:\w+ )?(?:think|say|argue|assume|choose|believe)\b",
    r"\b(?:tempting|initially|at first|I (?:first )?thought|(?:second|next)[- ]best answer)\b",
    r"\A\W*(?:(?:in|for) (?:an?|other|another)|had)\b[^,]*,.*\banswer\b|\b(?:or|and) ⇒\Z",
    r"(?:\bnot|n't|never) (?:think|believe|say|mean|sure|conclude)\b[^,]*\Z",
    r"(?:\b(?:not|wrong|incorrect|least likely|alternative)|n't)(?: (?!is)\w+)?(?: is| be)?\W*\Z",
)
"""Finds, in the clause before an answer, that it is denied, supposed or someone else's."""

_CLAUSE_BREAK = pattern(r"[.!?;] |\n|\b(?:but|however|so(?! far)|therefore|thus|hence)\b")
_RETRACTION = pattern(
    r"\b(?:wait\W{1,3}no\b(?! \w)|scratch that|I was wrong|I made an? (?:mistake|error)"
    r"|(?:wait|actually|no)\W{1,3}that(?:'s| is) (?:wrong|incorrect|not right))\W*"
)
_CORRECTS = r"\b(?:actually|correction|on second thoughts?|I meant?)\b(?=[^\n]{1,12}$)"
_TAKEN_BACK = pattern(rf"\W*(?:{_RETRACTION.pattern}|{_CORRECTS})")
_REVISED = r"(?:my |the )?(?:final|correct|corrected|revised|updated) "
_BEFORE_KEY = pattern(rf"""(?:\A\W{{0,9}}|[.!?](?: \W{{0,3}})?|answer: ["']?)(?:{_REVISED})?\Z""")
_STATED = pattern(
    rf"⇒|^ans\b\.?|^(?:correct|final):|答案[:是]|{_CORRECTS}",
    r"\banswer(?: choice| letter| here| (?:to|for) [^\n:.]{1,60}?)?(?: \([^()\n]{1,30}\))?"
    r"(?: ?[:=|→\u2013\u2014]| -|$|(?= \(?(?-i:[A-Z])\)?\.?$)|(?: \w+ly|,? therefore,?| then)?"
    r" (?:is|remains|(?:would(?!.{0,30} if )|should|must|will|\w+ to) be)\b)",
    r"(?:^[- |]{0,9}|\b(?:correct|best|final|right|my|selected|chosen) )"
    r"(?:option|choice|letter|label|class|classification|decision|prediction)(?: ?[:=|]| is\b)",
)
# These follow an answer that is only a sentence's subject, and one that a cut has left whole.
_IS_SUBJECT = pattern(r"(?: \(.*?\)|, an? [^,]*,)? (?!because|since|given|and |or |are )\w")
_FINISHED = pattern(r"(?<!\d)\.\Z|(?! \w+ of \w*\Z)(?:\W{1,4}\w+){2}\W|.{0,40}[.!] ")


class Mention(NamedTuple, Generic[T]):
    """An answer at the start of a line. Its value is None if it is ambiguous or out of range."""

    value: T | None
    rest: str
    is_lettered: bool = False  # Whether it can only be a reference to an option, as "(B)" is.

    @property
    def is_alone(self) -> bool:
        return not any(x.isalnum() or x == "?" for x in self.rest)


@dataclass(frozen=True)
class Single(Reply, Generic[T]):
    """A reply that should hold one answer."""

    key: str  # A pattern for what the prompt said to begin the answer's line with.
    is_key: Callable[[str], object]  # Whether a JSON field of this name holds the answer.
    match: Callable[[str, str], Mention[T] | None]  # Takes a text, and the clause before it.

    @cached_property
    def prose(self) -> str:
        """What fallbacks read: the end of the text, after anything that the model took back."""
        return _RETRACTION.split(self.ending)[-1]

    @cached_property
    def line_openings(self) -> list[Mention[T] | None]:
        """What each line of `prose` begins with, leaving out blank ones."""
        return [self.mention(line) for line in self.prose.split("\n") if line]

    def mention(self, line: str, before: str = "") -> Mention[T] | None:
        """The answer that a line begins with. With an alternative after it, it is ambiguous."""
        first = other = self._past_lead_ins(line[:_LONGEST_ANSWER], before)
        for _ in range(3):  # past repeats of the first
            if not (first and other and (joint := _ALTERNATIVE.match(other.rest))):
                break
            other = self._past_lead_ins(other.rest[joint.end() :], before)
            if other and other.value != first.value and not _is_gloss(joint[0], first, other):
                is_subject = _IS_SUBJECT.match(other.rest) and not joint.lastgroup
                return first if is_subject else first._replace(value=None, rest=other.rest)
        return first

    def _past_lead_ins(self, text: str, before: str) -> Mention[T] | None:
        for _ in range(8):
            if text and (found := self.match(text, before)):
                return found
            if not (lead_in := _LEAD_IN.match(text)):
                break
            text = text[lead_in.end() :]
        return None

    def after(self, text: str, position: int, before: str) -> Reading[T] | None:
        """Read what follows a cue such as "Answer:", on its line or on the next."""
        following = text[position : position + 2 * _LONGEST_ANSWER].lstrip(": ")
        line, newline, below = _PLACEHOLDER.sub("", following.lstrip("\n")).partition("\n")
        found = self.mention(line, before)
        if found is None and ABSTENTION.search(line[:40]) and " but " not in line:
            return Reading(Status.ABSTAINED)
        if found is None or _DISOWNED.match(found.rest):
            return answered(None) if _NO_ONE_ANSWER.match(line) else None
        # A heading over several answers, as in a tour of the options, chooses none of them.
        other = following[0] == "\n" and self.mention(below.lstrip("\n").partition("\n")[0])
        if other and other.value != found.value and other.is_alone >= found.is_alone:
            return None
        is_finished = newline or _FINISHED.match(line, len(line) - len(found.rest))
        stands = (is_finished or not self.cut_short) and not _TAKEN_BACK.match(found.rest)
        return answered(found.value if stands else None)


def answer_line(reply: Single[T]) -> Reading[T] | None:
    """The last line, or sentence, of the form that was asked for: "Answer: B"."""
    keys = pattern(rf"(?:{reply.key})(?: \(0 ?(?:-|to) ?1\))? ?:")
    for key in last_first(keys, reply.text, most=1000):
        before = reply.text[max(0, key.start() - 5000) : key.start()].rpartition("\n")[2]
        is_own_line = _BEFORE_KEY.search(before[-50:]) and '":' not in before  # not inside JSON
        if is_own_line and (reading := reply.after(reply.text, key.end(), key[0])):
            return reading
    return None


def json_field(reply: Single[T]) -> Reading[T] | None:
    """A JSON field that is named for the answer. The others may argue for other answers."""
    fields = [x for x in json_fields(reply.written) if reply.is_key(x.key)]
    fields.sort(key=lambda field: bool(pattern(reply.key).fullmatch(field.key)))
    for field in reversed(fields):
        if reading := reply.after(" or ".join(field.values) + "\n", 0, field.key):
            return reading
    return answered(None) if fields else None


def stated_answer(reply: Single[T]) -> Reading[T] | None:
    """The last statement such as "The answer is B", or LaTeX box, that the writer means."""
    for cue in last_first(_STATED, reply.prose):
        before = clause_before(reply.prose, cue.end())
        if not NOT_MEANT.search(before) and (found := reply.after(reply.prose, cue.end(), before)):
            is_draft = reply.cut_short and DOUBT.search(reply.prose, max(0, cue.start() - 60))
            return answered(None) if is_draft else found
    return None


def bare_answer(reply: Single[T]) -> Reading[T] | None:
    """A first or last line that holds only an answer, and is not one of a list of answers."""
    found = list(filter(None, reply.line_openings))
    if reply.cut_short or not found or reply.ending != reply.text:
        return None
    first = reply.line_openings[0]
    if first and first.is_alone and all(x.value == first.value for x in found if x.is_alone):
        return answered(first.value)
    above, _, line = reply.prose.rstrip().rpartition("\n")
    heading = clause_before(above, len(above)) if above.rstrip().endswith(":") else ""
    last = None if NOT_MEANT.search(heading) else reply.mention(line, heading)
    # After other answers, it must stand apart and go back to one of them.
    earlier = [x.value for x in found[:-1]]
    if last and last.is_alone and (not earlier or (above.endswith("\n") and last.value in earlier)):
        return answered(last.value)
    return None


def opening(reply: Single[T]) -> Reading[T] | None:
    """An answer that the reply opens with, and goes on to explain: "B, because it is quick"."""
    found = reply.line_openings[0] if reply.prose and reply.prose == reply.text else None
    if not found or found.value is None or REJECTED.match(found.rest):
        return None
    is_subject = _IS_SUBJECT.match(found.rest) and reply.text.lstrip("(")[1:3] not in (") ", ". ")
    others = [x for x in reply.line_openings if x and x.value != found.value]
    if is_subject or any(x.is_alone >= found.is_alone for x in others):
        return None
    # A reply that was cut off may have had doubts, or been at the start of a tour of the options.
    may_tour = found.value == "A" and len(reply.text.partition("\n")[2]) < 20
    is_draft = reply.cut_short and (may_tour or DOUBT.search(reply.text))
    declines = ABSTENTION.match(found.rest.removeprefix(", I "))
    return None if is_draft or declines else reply.after(reply.text, 0, "")


def _is_gloss(joint: str, first: Mention[T], other: Mention[T]) -> bool:
    """Whether a number in brackets says the first again, roughly or as a range."""
    if not joint.endswith("(") or not isinstance(first.value, float):
        return False
    return not isinstance(other.value, float) or isclose(first.value, other.value, rel_tol=0.5)


def clause_before(text: str, position: int) -> str:
    """The clause that leads up to a position."""
    return _CLAUSE_BREAK.split(text[max(0, position - 160) : position].rstrip())[-1]
