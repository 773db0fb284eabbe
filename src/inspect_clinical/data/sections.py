"""Finding the findings and the impression in a whole report."""

import re
from typing import NamedTuple

_GAP = " " * 5


class Sections(NamedTuple):
    """A report's two parts; a missing one is empty."""

    findings: str
    impression: str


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


_FINDINGS = r"findings?"
_IMPRESSION = (
    r"(?:final |overall )?(?:impressions?|conclusions?)"
    r"(?: ?(?:and|&|/) ?(?:recommendations?|plan|conclusions?))?"
)
# These end a section. Organ headings such as "LUNGS:" belong to the findings and do not.
_OTHER = (
    rf"{_FINDINGS} ?(?:and|&|/) ?{_IMPRESSION}|clinical (?:history|information|indications?|"
    r"impression|findings)|indications?|history|comparisons?|technique|examination|"
    r"reason for (?:this )?exam(?:ination)?|recommendations?|notifications?|addendum|wet read|"
    r"(?:electronically )?(?:signed|dictated) by"
)
_NAME = rf"(?:(?P<other>{_OTHER})|(?P<findings>{_FINDINGS})|(?P<impression>{_IMPRESSION}))"
_HEADING = re.compile(
    rf"(?:(?<!\w)|(?<=_))[#*_]{{0,6}} ?{_NAME}(?:\(s\))?[*_]{{0,3}}[ \t\xa0]{{0,9}}"
    r"(?:(?P<colon>:)(?:\*{1,3}(?=\s))?|(?=[\r\n]|\Z))",
    re.IGNORECASE,
)
_SIGNATURE = re.compile(r"\belectronically signed\b", re.IGNORECASE)
_REPLY_HEADING = re.compile(
    rf"\s*+[#*_ ]*+(?:{_IMPRESSION}|{_FINDINGS}|summary(?: of (?:the )?findings)?)(?:\(s\))?"
    r"[*_ \t]*+(?::[*_]*+|(?=[\r\n]))",
    re.IGNORECASE,
)


def clean_sections(text: str) -> Sections:
    """The text under the first real FINDINGS and IMPRESSION headings, without the headings."""
    headings: list[re.Match[str]] = []
    for match in filter(_is_heading, _HEADING.finditer(text)):
        # "CT HEAD FINDINGS:" under the impression is one of its items.
        before = text[max(0, match.start() - 40) : max(0, match.start("findings"))]
        qualified = re.search(r"[\r\n:] *[A-Z][A-Z/ ]* \Z", before)
        if not (headings and headings[-1]["impression"] and qualified):
            headings.append(match)
    ends = [match.start() for match in headings[1:]] + [len(text)]
    found = {"findings": "", "impression": ""}
    for match, end in zip(headings, ends, strict=False):
        for name in found:
            if match[name] and not found[name]:
                found[name] = _SIGNATURE.split(text[match.end() : end])[0].strip()
    return Sections(**found)


def _is_heading(match: re.Match[str]) -> bool:
    """Alone on its line; or with a colon, and either in capitals or starting a sentence."""
    before = match.string[max(0, match.start() - 80) : match.start()].rstrip(" \t\xa0")
    starts_line = not before or before[-1] in "\r\n"
    name = match["other"] or match["findings"] or match["impression"]
    if not match["colon"]:
        # In lower case it is the end of a wrapped sentence.
        return starts_line and name[0].isupper()
    if not starts_line and re.search(r"\b(?:OTHER|ADDITIONAL|INCIDENTAL|ANCILLARY)$", before):
        return False
    return starts_line or name.isupper() or before[-1] in ".!?"


def without_heading(text: str) -> str:
    """A section or a reply without its leading headings, such as `**Impression:**`."""
    start = 0
    while match := _REPLY_HEADING.match(text, start):
        start = match.end()
    return text[start:].strip()
