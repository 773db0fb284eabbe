"""A summary without what a model wrapped it in, so that its form does not move its overlap."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from inspect_clinical.replies._chatter import TITLE, without_asides, without_lead_ins
from inspect_clinical.replies._marks import without_marks
from inspect_clinical.replies._rules import pattern
from inspect_clinical.replies.headings import AFTERWORD, CONTEXT, FINDINGS, IMPRESSION
from inspect_clinical.replies.prose import read_prose
from inspect_clinical.replies.status import Status

# One wrapper can hide another, so passes repeat. A real reply settles in two or three.
_MOST_PASSES = 6
_MOST_HEADINGS = 5  # Of impressions with nothing under them, which bounds the time.

_NOTES = (
    r"(?:brief |detailed )?(?:explanation|rationale|reasoning|justification)"
    r"(?: (?:of|for) (?:the |this )?(?:terms|changes|impression|summary|findings))?"
    r"|why this (?:impression|summary|is|works)[\w ]{0,30}"
    r"|(?:recommended )?next steps|(?:electronically )?signed by"
)
_NAME = (
    rf"(?P<other>{'|'.join(CONTEXT.values())})|(?P<after>{AFTERWORD}|{_NOTES})"
    rf"|(?P<impression>{IMPRESSION})|(?P<findings>{FINDINGS})"
    rf"|(?P<title>{TITLE}|(?:final )?diagnos[ie]s|assessment"
    r"|in (?:simpler?|plain|lay(?:man's)?) (?:terms|language|English))"
)
_HEADING = pattern(
    rf"^(?:{_NAME})(?:\(s\))?(?: ?:| [-\u2013\u2014] |$)",
)
_INLINE = pattern(rf"(?<=[.!?]) (?=(?:{IMPRESSION}|{FINDINGS}|{AFTERWORD}|{_NOTES})(?:\(s\))?:)")
_SECOND_IMPRESSION = pattern(r"\w\W{1,40}(?:impression|conclusion)")
_CATEGORY = pattern(r"assessment:\s{1,4}(?:ACR )?(?:BI-?RADS|category)")
_BOLD = pattern(rf"^[# ]{{0,8}}\*\*((?:{IMPRESSION}|{FINDINGS}|summary))\*\*(?= (?-i:[A-Z\d]))")
_TITLE_ONLY = pattern(rf"(?:{TITLE}:?\s*+){{1,5}}")

_TAG = pattern(
    r"<(/?)(impression|findings|summary|answer|response|output|result|instructions|report"
    r"|diagnostic_statements|explanation|recommendations?)>"
)
_END_OF_TURN = re.compile(r"<\|(?:im_end|eot_id|end\w{0,10})\|>|<end_of_turn>|</s>")
# Our prompts' own words, with which a base model goes on to the next case.
_OPENS_CASE = re.compile(
    r"^ ?Given the findings:|Instructions: The following text is from"
    r"|Write (?:the impression for this chest|a short summary of this hospital record)"
    r"|This patient is leaving hospital\. Write",
    re.MULTILINE,
)
_CLOSES_CASE = re.compile(r"Summarize the findings\.|Reply with the \w{1,20} alone\.")
_FIELD = re.compile(r"Given the findings:|^(?:Findings|Record):", re.MULTILINE)


class Unwrapped(NamedTuple):
    """What is scored of a reply, and whether more than white space was removed."""

    text: str
    changed: bool


def unwrap(reply: str, impression: bool) -> Unwrapped:
    """A reply's clinical content. It is empty only if the reply is no more than a heading.

    Args:
        reply: Without its reasoning.
        impression: Whether a radiology impression was asked for. A reply that restates a report's
            sections then gives that one. Otherwise inner headings and advice are content.
    """
    text = _settled(reply, lambda text: _unwrapped_once(text, impression))
    return Unwrapped(text, "".join(text.split()) != "".join(reply.split()))


def as_scored(reference: str, impression: bool) -> str:
    """A reference less what a reply would lose, so that a reply which equals it scores in full."""
    return unwrap(reference, impression).text or reference


def headed_impression(reply: str) -> str:
    """The impression of a reply that has other sections too; otherwise nothing."""
    if not _SECOND_IMPRESSION.search(reply):
        return ""
    own = unwrap(reply, impression=True).text
    return own if own != unwrap(reply, impression=False).text else ""


def _settled(text: str, once: Callable[[str], str]) -> str:
    """The text that another pass leaves alone. One that will not settle is kept as it came."""
    current = text
    for _ in range(_MOST_PASSES):
        previous, current = current, once(current)
        if current == previous:
            return current
    return text


def _unwrapped_once(reply: str, impression: bool) -> str:
    whole = without_marks(_BOLD.sub(r"\1:", _as_sections(reply)))
    if _TITLE_ONLY.fullmatch(whole):
        return ""
    # Without its apology a refusal would pass for an answer. A colon shows that an answer follows.
    if ":\n" not in whole and read_prose(whole).status is Status.ABSTAINED:
        return whole
    text = without_asides(own_case(whole), to_patient=not impression)
    text = without_lead_ins(_impression_of(text) if impression else text)
    return text if _has_words(text) else whole


def _as_sections(reply: str) -> str:
    """Tags and the members of a JSON object as headings."""
    reply = next(filter(_has_words, _END_OF_TURN.split(reply)), reply)
    with suppress(ValueError, RecursionError):
        members = json.loads(reply) if reply.startswith("{") else {}
        values = [x if isinstance(x, list) else [x] for x in members.values()]
        if values and all(isinstance(part, str) for value in values for part in value):
            names = (name.replace("_", " ") for name in members)
            return "\n".join(
                f"{name}: " + "\n".join(value) for name, value in zip(names, values, strict=True)
            )
    return _TAG.sub(lambda tag: "\n" if tag[1] else f"\n{tag[2].replace('_', ' ')}:\n", reply)


def own_case(text: str) -> str:
    """Without an echo of the prompt before it, and without the cases invented after it."""
    start = 0
    for closing in _CLOSES_CASE.finditer(text):
        part = text[start : closing.start()]
        opening = _OPENS_CASE.search(part) or _FIELD.search(part)
        answer = part[: opening.start()] if opening else part
        if _has_words(without_lead_ins(answer)):
            return answer.strip()
        start = closing.end()
    text = text[start:].strip()
    opening = _OPENS_CASE.search(text, 1)
    if opening and _has_words(without_lead_ins(text[: opening.start()])):
        return text[: opening.start()].strip()
    return text


def _impression_of(text: str) -> str:
    """The impression if one is headed so, or else all but the sections that are never one."""
    lined = _INLINE.sub("\n", text)
    # A mammogram's impression ends in its category, in a reference too.
    headings = [x for x in _HEADING.finditer(lined) if not _CATEGORY.match(lined, x.start())]
    if not headings:
        return text
    opening = lined[: headings[0].start()].strip()
    ends = [heading.start() for heading in headings[1:]] + [len(lined)]
    sections = [("title", "", opening)] + [
        (str(heading.lastgroup), heading[0].lower(), lined[heading.end() : end].strip())
        for heading, end in zip(headings, ends, strict=True)
    ]
    named = [index for index, (kind, _, _) in enumerate(sections) if kind == "impression"]
    if len(named) > 1 and _has_words(without_lead_ins(opening)) and not _HEADING.search(text):
        return text  # A second report pasted into a paragraph: nothing shows which is meant.
    kinds = {kind for kind, _, body in sections if _has_words(body)}
    for index in named[:_MOST_HEADINGS]:
        # A conclusion under a list of diagnoses is its last item, not its replacement.
        replaces = "impression" in sections[index][1] or "findings" in kinds
        if replaces and (own := _run_of(sections[index:])):
            return own
    has_own = any(
        _has_words(without_lead_ins(body)) for kind, _, body in sections[1:] if kind == "title"
    )
    wanted = ("title", "impression") if has_own else ("title", "impression", "findings")
    # A base model goes on to questions of its own.
    asked = takewhile(lambda section: not section[1].startswith("question"), sections)
    kept = "\n".join(body for kind, _, body in asked if kind in wanted and body)
    return kept if _has_words(without_lead_ins(kept)) else text


def _run_of(sections: list[tuple[str, str, str]]) -> str:
    """The first section that has words, and those after it under mere titles."""
    kept: list[str] = []
    for kind, _, body in sections:
        if kind in ("other", "after") or (kept and kind != "title"):
            break
        if _has_words(body):
            kept.append(body)
    return "\n".join(kept)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))
