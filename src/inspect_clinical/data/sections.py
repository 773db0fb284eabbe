"""A report's sections, from its whole text or from a table's columns."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from inspect_clinical.data.headings import Heading, find_headings
from inspect_clinical.data.markup import without_markup
from inspect_clinical.data.missing import is_blank, is_missing
from inspect_clinical.data.sign_off import without_sign_off
from inspect_clinical.replies.headings import CONTEXT, FINDINGS, IMPRESSION

OTHER_SECTIONS = tuple(CONTEXT)
"""Those that a template may show beside the findings."""

_GAP = " " * 5
_MOST_TRIES = 5  # Of headings with nothing under them, which bounds the time.
_OPENING_HEADING = re.compile(
    rf"\s*+[#*_ ]*+(?:(?:{FINDINGS} ?(?:and|&|/) ?)?{IMPRESSION}|{FINDINGS}"
    r"|summary(?: of (?:the )?findings)?)(?:\(s\))?[*_ \t]*+(?::[*_]*+|(?=[\r\n]))",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|[\r\n]")
_PARAGRAPH_END = re.compile(r"\n[^\S\n]*\n")
_LABELLED_LINE = re.compile(r"\n *[A-Z][A-Z ,/()&-]{2,60}:")


class Sections(NamedTuple):
    """A report's two parts; a missing one is empty."""

    findings: str
    impression: str


class Report(NamedTuple):
    """A report as the clean protocol reads it. `others` has only the sections that it gives."""

    findings: str
    impression: str
    others: Mapping[str, str]


def lm_eval_sections(text: str) -> Sections:
    """Split as lm-eval does: at the first "finding" and "impression", in prose or not.

    Headings stay, and a part ends at a run of five spaces. A missing word has offset -1, which
    lm-eval slices with; the odd results for such reports are part of its protocol.
    """
    finding, impression = (
        match.start() if (match := re.search(word, text, re.IGNORECASE)) else -1
        for word in ("FINDING", "IMPRESSION")
    )
    if impression < finding:
        findings, target = text[finding:].partition(_GAP)[0], text[impression:finding]
    elif finding < 0:
        findings, target = text[: max(impression, 0)], text[impression:]
    else:
        findings, target = text[finding:impression].partition(_GAP)[0], text[impression:]
    return Sections(findings, target.partition(_GAP)[0])


def clean_sections(text: str) -> Sections:
    """The text under a report's real findings and impression headings, without the headings."""
    return Sections(*read_report(text)[:2])


def read_report(text: str) -> Report:
    """A whole report's sections, without markup, paperwork or placeholders."""
    return _split(without_markup(text))


def read_row(record: Mapping[str, str], whole: str | None, others: Sequence[str] = ()) -> Report:
    """A table's row. One without findings cannot be asked about, so it has no impression either.

    Args:
        record: Its cells, under our names.
        whole: The column of whole reports, or None if the findings and impression are apart.
        others: The other sections that are wanted. A column comes before a report's heading.
    """
    if whole:
        findings, impression, found = read_report(record[whole])
    else:
        (findings, _, found), (_, impression, _) = (
            _read_cell(record[name], name) for name in Sections._fields
        )
    found = {**found, **other_columns(record, others)}
    wanted = {name: found[name] for name in others if name in found}
    return Report(findings, impression if findings else "", wanted)


def other_columns(record: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
    """Those of a row's other sections that it gives, each up to any findings or impression."""
    found = {}
    for name in names:
        text = without_markup(as_prose(record.get(name, "")))
        headings = find_headings(text)
        start = next((x.end for x in headings[:1] if x.kind == name and not x.start), 0)
        ends = (x.start for x in headings if x.kind not in CONTEXT)
        if not is_blank(text := text[start : next(ends, None)].strip()):
            found[name] = text
    return found


def as_prose(cell: str) -> str:
    """A section that was saved as a list of sentences, as one text."""
    with suppress(ValueError, RecursionError):
        parts = json.loads(cell) if cell.startswith(('["', "[]")) else None
        if isinstance(parts, list) and all(isinstance(part, str) for part in parts):
            return " ".join(parts)
    return cell


def without_heading(text: str) -> str:
    """A section or a reply without its leading headings, such as `**Impression:**`."""
    start = 0
    while match := _OPENING_HEADING.match(text, start):
        start = match.end()
    return text[start:].strip()


def _read_cell(cell: str, name: str) -> Report:
    """A cell is read as if under its column's name, so that it ends where a report's would."""
    text = without_markup(as_prose(cell))
    return _split(f"{name.upper()}: {without_heading(text)}")


def _split(text: str) -> Report:
    headings = find_headings(text)
    # A wet read or an addendum that stands before the final report may have sections of its own.
    last = max((i for i, x in enumerate(headings) if x.kind == "impression"), default=0)
    first = max((i for i, x in enumerate(headings[:last]) if x.kind == "final"), default=0)
    final = headings[first:]
    own = next((i for i, x in enumerate(final) if x.kind == "impression"), len(final))
    final = final[
        : next((i for i, x in enumerate(final) if x.kind == "addendum" and i > own), None)
    ]
    at, findings = _first(text, final, "findings")
    if sum(x.kind == "findings" for x in final) == 1:
        # Then an impression before the findings is the referrer's, if there is another.
        impression = _first(text, final[at:], "impression")[1]
    else:
        impression = ""
    impression = impression or _first(text, final, "impression")[1]
    others: dict[str, str] = {}
    for heading in (*final, *headings[:first]):
        if heading.kind in CONTEXT and heading.kind not in others:
            in_findings = bool(findings) and final[at].start < heading.start
            body = text[heading.end : _own_end(text, heading, in_findings)]
            if not is_blank(body := without_sign_off(_LABELLED_LINE.split(body)[0])):
                others[heading.kind] = body
    return Report(findings, impression, others)


def _first(text: str, headings: Sequence[Heading], kind: str) -> tuple[int, str]:
    """The first section of a kind that says something, and its heading's index."""
    firm = next((i for i, x in enumerate(headings) if x.kind == kind and x.is_firm), 0)
    # One in passing, as in a history that quotes an old report, yields to one that is set apart.
    indices = [i for i, x in enumerate(headings) if x.kind == kind]
    for index in sorted(indices, key=lambda i: i < firm)[:_MOST_TRIES]:
        section = without_sign_off(text[headings[index].end : _end(text, headings, index)])
        if not is_missing(section := without_heading(section)):
            return index, section
    return 0, ""


def _end(text: str, headings: Sequence[Heading], index: int) -> int:
    """Where a section ends. It goes on past a short aside, such as a comparison, in its midst."""
    section = headings[index]
    end, is_empty = section.stop, is_missing(text[section.end : section.stop])
    for later in headings[index + 1 :]:
        if section.kind == "impression":
            is_aside = later.kind == "comparison" and not later.in_capitals
        else:
            is_aside = later.kind in (*CONTEXT, "afterword")
        if later.kind == section.kind == "findings" and not is_empty:
            end = later.stop
        elif not is_aside:
            break
        elif text[_own_end(text, later, True) : later.stop].strip():
            end = later.stop
    return end


def _own_end(text: str, heading: Heading, is_aside: bool) -> int:
    """Where the words under a minor heading end: with its paragraph, or an aside's sentence."""
    body = text[heading.end : heading.stop]
    start = heading.stop - len(body.lstrip())
    is_short = heading.kind == "comparison" or not (heading.in_capitals and heading.starts_line)
    boundary = _SENTENCE_END if is_aside and is_short else _PARAGRAPH_END
    found = boundary.search(text, start, heading.stop)
    return found.start() if found else heading.stop
