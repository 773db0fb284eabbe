"""A seeded order for a question's options, in which each still means what it did."""

import random
import re
from collections.abc import Sequence
from itertools import groupby

# An option that speaks of the others by their place: "All of the above", "None", "Both of these".
_BY_PLACE = re.compile(
    r"\b(?:all|none|any|both|neither|either|each|one|two|three|more|of|the)\s+(?:the\s+)?"
    r"(?:above|below|preceding|foregoing|aforementioned)\b(?!\s+(?:the\b|an?\b|\d))"
    r"|^\W*(?:all|none|any|both|neither|either)\b(?:\W+(?:of|the|these|them|those|following|other"
    r"|others|options?|answers?|choices?|statements?|mentioned|listed|is|are|correct|true|false"
    r"|right|wrong))*\W*$",
    re.IGNORECASE,
)
# One that names others by their letters or numbers: "A and B", "Both (a) & (c)", "Only option 2".
_LABEL, _JOIN = r"[('\"]?[a-h1-8][)'\"]?", r"(?:\s*(?:[,&+/]|\b(?:and|or|nor|but|not)\b)\s*)+"
_BY_LABEL = re.compile(
    rf"^\W*(?:(?:both|only|either|neither|all|of|answers?|choices?|options?)\s+)*"
    rf"(?![\d.,/\s]+$){_LABEL}(?:{_JOIN}{_LABEL})+"
    r"(?:\W+(?:only|both|above|are|is|correct|true|false))*\W*$"
    rf"|\b(?:option|choice|answer)s?\s+{_LABEL}(?!\w)"
    r"|^\W*(?:only\s+\(?[a-h]\)?|\(?[a-h]\)?\s+only)\W*$"
    # MedMCQA writes "a and c" as "ac".
    r"|^\W*(?-i:(?=[a-e]{2})a?b?c?d?e?)\W*$|^both [a-e]{2}\W*$",
    re.IGNORECASE,
)


def names_others(options: Sequence[str]) -> bool:
    """Whether an option may name others by their letters, so that none can move."""
    return any(map(_BY_LABEL.search, options))


def option_order(options: Sequence[str], key: str) -> list[int]:
    """The index of the option to show in each place.

    One such as "All of the above" stays where it is, and no other option passes it.
    """
    places = range(len(options))
    if names_others(options):
        return list(places)
    draw, order = random.Random(key), []
    for is_fixed, run in groupby(places, key=lambda place: bool(_BY_PLACE.search(options[place]))):
        part = list(run)
        order += part if is_fixed else draw.sample(part, len(part))
    return order
