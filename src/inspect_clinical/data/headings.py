"""Telling a report's headings from the same words in its prose."""

import re
from typing import NamedTuple

from inspect_clinical.replies.headings import AFTERWORD, CONTEXT, FINDINGS, IMPRESSION

# Organ headings such as "LUNGS:" belong to the findings, so they are not here.
_KINDS = {
    # Opinions that are not the report's own, and what else ends a section for good.
    "other": rf"{FINDINGS} ?(?:and|&|/) ?{IMPRESSION}|wet ?read(?: version #?\d)?|pfi"
    r"|(?:clinical|provisional|preliminary|prelim|wet read|resident|referring|initial|prior"
    rf"|previous|ED|ER)(?: {FINDINGS})? (?:{IMPRESSION}|read|interpretation)(?: \(pfi\))?"
    rf"|(?:provisional|preliminary) {FINDINGS}|(?:electronically )?(?:signed|dictated) by",
    "addendum": r"(?:final )?addend(?:um|a)(?: #?\d)?",
    "final": r"(?:final|original) report",
    **CONTEXT,
    "afterword": rf"(?:additional |follow-?up )?(?:{AFTERWORD})|critical (?:results?|values?)",
    "findings": FINDINGS,
    "impression": IMPRESSION,
}
_NAMES = "|".join(f"(?P<{kind}>{names})" for kind, names in _KINDS.items())
_HEADING = re.compile(
    rf"(?:(?<!\w)|(?<=_))[#*_]{{0,6}} ?(?:{_NAMES})(?:\(s\))?(?: ?[*_]{{1,6}})?[ \t]{{0,9}}"
    r"(?::(?:\*{1,3}(?=\s))?|(?=[\r\n]|\Z)|[-\u2013\u2014;.] |(?<= )(?=(?-i:[A-Z][a-z]|1\.)))",
    re.IGNORECASE,
)
_COMMON_WORD = re.compile(
    r"(?:prior |previous )?(?:stud|exam|proc|prot)|comment|communic|critical|medical", re.IGNORECASE
)
_MORE_FINDINGS = re.compile(r"\b(?:OTHER|ADDITIONAL|INCIDENTAL|ANCILLARY)$")
_QUALIFIER = re.compile(r"[\r\n:] *[A-Z][A-Z/ ]* \Z")

# These serve only in a report that lacks the usual heading.
_LABEL = re.compile(
    r"(?:^|(?<=\. ))[ \t#*]{0,9}(?P<name>[A-Z](?:\d:\d|[^\n:.]|\.[Mm]\.){1,100}+):\**", re.MULTILINE
)
_FOR_IMPRESSION = re.compile(r"opinion|summary|assessment|interpretation|diagnosis", re.IGNORECASE)
_FOR_FINDINGS = re.compile(
    r"(?:report|results?|description|observations?|discussion|interpretation|comments?"
    r"|(?:the )?(?:chest|thorax|abdomen|pelvis|ribs))\Z"
    r"|(?!.*\b(?:dose|compar|prior|previous|history|reason|indicat|shows?|is|are|was|were)\w*)"
    r".*\b(?:views?|radiographs?|x-?rays?|films?|portable|frontal|lateral|lat|upright|supine|ap|pa"
    r"|cxr|kub|cta?|mr[ia]?|ultrasound|sonogram|mammogram)\b",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"[^\W\d]{2}\s+[^\W\d]{2}|[^\W\d]{4}\.")


class Heading(NamedTuple):
    """A heading's kind and place. Its text runs from `end` to `stop`, where the next starts."""

    kind: str
    start: int
    end: int
    starts_line: bool
    in_capitals: bool
    stop: int = 0

    @property
    def is_firm(self) -> bool:
        return self.starts_line or self.in_capitals


def find_headings(text: str) -> list[Heading]:
    """A plain report's headings, in order."""
    found: list[Heading] = []
    for match in _HEADING.finditer(text):
        if heading := _heading(match, found[-1].kind if found else ""):
            found.append(heading)
    found = _with_findings(text, _with_impression(text, found))
    stops = [heading.start for heading in found[1:]] + [len(text)]
    return [heading._replace(stop=stop) for heading, stop in zip(found, stops, strict=False)]


def _heading(match: re.Match[str], previous: str) -> Heading | None:
    """Alone on its line; or with a colon, and either in capitals or starting a sentence."""
    kind, text = str(match.lastgroup), match.string
    name, spaced = match[kind], text[max(0, match.start() - 80) : match.start(kind)]
    before = text[max(0, match.start() - 80) : match.start()].rstrip(" \t")
    starts_line = not before or before[-1] in "\r\n"
    starts_sentence = starts_line or before[-1] in ".!?"
    if ":" not in match[0]:
        # In lower case it is the end of a wrapped sentence.
        is_alone = text[match.end() : match.end() + 1] in "\r\n" and name[0].isupper()
        is_main = kind in ("findings", "impression") and name[0].isupper()
        # "FINDINGS." alone may be the end of a sentence in capitals.
        is_set_off = match[0].endswith(("- ", "\u2013 ", "\u2014 ")) or (
            name.isupper() and not re.search(r"[A-Z,] ?\r?\n\Z", before)
        )
        is_heading = starts_line and (is_alone or (is_main and is_set_off))
    elif _COMMON_WORD.match(name):
        is_spaced = name.isupper() and not before[-1:].isupper()
        is_heading = (starts_sentence and name[0].isupper()) or is_spaced
    else:
        is_heading = starts_sentence or (name.isupper() and not _MORE_FINDINGS.search(before))
    # "CT HEAD FINDINGS:" under the impression is one of its items.
    if not is_heading or (
        (kind, previous) == ("findings", "impression") and _QUALIFIER.search(spaced)
    ):
        return None
    return Heading(kind, match.start(), match.end(), starts_line, name.isupper())


def _with_impression(text: str, found: list[Heading]) -> list[Heading]:
    """Where no heading is the impression's, one such as `OPINION:` after the findings is."""
    findings = next((x for x in found if x.kind == "findings"), None)
    if not findings or any(x.kind == "impression" for x in found):
        return found
    for label in _LABEL.finditer(text, findings.end):
        if _FOR_IMPRESSION.fullmatch(label["name"].strip("* ")):
            return _with(found, Heading("impression", *label.span(), True, True))
    return found


def _with_findings(text: str, found: list[Heading]) -> list[Heading]:
    """Where no heading is the findings', the study's name before the impression is."""
    impressions = [x for x in found if x.kind == "impression"]
    if not impressions or any(x.kind == "findings" for x in found):
        return found
    end = impressions[-1].start
    # The name also heads the whole report, above its history, so later ones are tried first.
    starts = [0, *(x.start for x in found if x.start < end)]
    for start, stop in reversed(list(zip(starts, [*starts[1:], end], strict=True))):
        if any(x.start == start < stop for x in impressions[:1]):
            continue
        for label in _LABEL.finditer(text, start, stop):
            is_named = _FOR_FINDINGS.match(label["name"].strip("* "))
            if is_named and _SENTENCE.search(text, label.end(), min(stop, label.end() + 200)):
                return _with(found, Heading("findings", *label.span(), True, True))
    return found


def _with(found: list[Heading], new: Heading) -> list[Heading]:
    apart = [x for x in found if x.end <= new.start or x.start >= new.end]
    return sorted([*apart, new], key=lambda heading: heading.start)
