"""A summary without the habits of layout by which a reader would know its model."""

import re

from inspect_clinical.replies.unwrap import unwrap

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2013", "-")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | {"\u2014": " - "}
)
# `Dr. Lee` and `C. Diff` stay whole.
_BREAK = re.compile(r"\n|(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DMS][rst]\.)(?<!\bMrs\.) +(?=[A-Z])")


def uniform(summary: str) -> str:
    """One sentence or item a line, so that a list and a paragraph look alike."""
    # Not as an impression, which would drop whole sections that the scorers may have read.
    text = unwrap(summary, impression=False).text.translate(_TYPOGRAPHY)
    lines = (" ".join(line.split()).rstrip(". ") for line in _BREAK.split(text))
    return "\n".join(filter(None, lines)) or summary
