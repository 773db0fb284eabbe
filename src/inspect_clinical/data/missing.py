"""What stands in a table or a report where a text is absent."""

import re

_LONGEST = 80
_BY_PROGRAM = (
    r"nan|nat|null|n ?[/.]? ?a|undefined|missing|empty|blank|0|x{3,}|(?:np|numpy|pd) \w+"
    r"|value|ref|name|div/0|num|n|no data|no text|redacted"
)
_PART = r"(?:the )?(?:full |final |attached |separate )?(?:findings?|impression|report|body|text)"
_BY_PERSON = (
    r"none(?: (?:given|provided|available|recorded))?|nil|unknown|unavailable|tbd|pending|deleted"
    r"|not (?:available|applicable|provided|given|recorded|reported|dictated|stated|specified)"
    r"|no (?:impression|conclusion|report|summary|instructions)(?: (?:given|provided|available))?"
    rf"|{_PART} (?:pending|to follow|not available)|ditto"
    rf"|(?:please )?(?:{_PART} |same )?(?:see|as|refer to|per)"
    rf"(?: (?:described|discussed|detailed|noted|stated|per))?(?: in)?"
    rf"(?: above| below| {_PART}| section| of| comments?| discussion| description)+"
    r"(?: for (?:\w+ )?details)?"
)
_BLANK = re.compile(_BY_PROGRAM)
_MISSING = re.compile(f"{_BY_PROGRAM}|{_BY_PERSON}")


def is_missing(text: str) -> bool:
    """Whether a text is blank, a mark such as `nan`, or a pointer such as `See above`."""
    return _is_one_of(_MISSING, text)


def is_blank(text: str) -> bool:
    """Like `is_missing`, for a text where a person's "None." says something, as a comparison's."""
    return _is_one_of(_BLANK, text)


def _is_one_of(marks: re.Pattern[str], text: str) -> bool:
    if not any(map(str.isalnum, text)):
        return True
    text = text.strip().removeprefix("1. ")
    if len(text) > _LONGEST:
        return False
    words = re.findall(r"[^\W_]+(?:/[^\W_]+)?", text.lower())
    return marks.fullmatch(" ".join(words)) is not None
