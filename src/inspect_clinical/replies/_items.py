"""One line of an open list: the items in it, without their explanations."""

import re

from inspect_clinical.replies._phrases import ABSTENTION, pattern
from inspect_clinical.replies._sections import NONE

DRUG_CLASS = r"""(?:anti-?\w{3,20}(?:ic|ant|al|ine|ive)|\w{0,12}(?:steroid|biotic)|NSAID|SSRI
    |SNRI|TCA|PPI|opioid|analgesic|diuretic|benzodiazepine|statin|bronchodilator|inhibitor
    |(?:ant)?agonist|blocker|agent)"""
_PROSE = pattern(r"""\A(?:sure|certainly|okay|of course|here|please|note|let me|hope|always
    |consult|based on
      |sorry|thanks?|that's|it's|as an|remember|disclaimer|warning|important)\b|\A(?-i:I)(?:'\w
      | [a-z])
    |\b(?-i:is|are|should|must|may|can|cannot|could|would|will|does|do|include[sd]?|contains
      |depends?|you
      |your|we|mentions (?!found|in\b))\b|n't\b|[?!]\Z
    |\b(?:was|were|has|have|had|the|this|these)\b.*\w ?\.\Z""")
_EXPLAINS = rf"""(?:(?:the|this|it|to|for|if|as|when|which|used|helps?|mentioned|refers|often
    |usually|such as|especially|reduces|relieves|treats|prevents|lowers|controls|first|second)[ -]\w
    |an? \w|e\.g|i\.e|[^()]{{0,40}}\b(?:used|for (?!chromosome)(?-i:[a-z])|{DRUG_CLASS}\b|\d ?(?:mg
      |mcg)\b|is\b))"""
_EXPLANATION = pattern(rf""": | ?\u2014| \u2013 | (?:--|->|→) | \|
    | - (?=(?-i:(?![A-Z] \w*\Z)){_EXPLAINS})(?<!\d - )(?<!anti - )(?!(?:first|second) -)
    | \((?! )(?={_EXPLAINS})(?!the magic)|, (?:which|an?|used)\b| (?:to (?:treat|reduce|relieve
      |control|prevent))
    | \(?\d[\d.,-]{{0,9}} ?(?:mg|mcg|g|ml|units)\b| for (?!chromosome)(?=(?-i:[a-z]))""")
_REJECTED = pattern(
    r"""\W{0,4}(?:this is |it is |is )?(?:not an? disease|not recommended|avoid\b
        |contraindicated(?! in| if))"""
)
# A comma with a space before it was copied from a tokenised sentence, so it is inside a mention.
_SEPARATOR = pattern(r"""[(\[]|[)\]]|(?P<break>(?<! )(?:; ?| \| |,(?!\d| ?(?:type \w{1,3}|usp
    |human|oral|topical
    |ophthalmic|intravenous|inactivated|conjugated|saccharated|hypertonic|prenatal|aspart
      |glulisine|h1n1)
    (?: ?[,;(.]|\Z)) ?)(?:(?:and|or) )?)|(?P<last> (?:and|or) )""")
_QUOTED = re.compile(r"""["'\[<](\S.*?)[,.]?["'\]>]""")


def dashes_settled(written: list[str]) -> list[str]:
    """A spaced hyphen may be inside a mention, unless it starts an explanation on another line."""
    explanations = map(_EXPLANATION.search, written)
    if any(found and found[0] == " - " for found in explanations):
        return [x if _EXPLANATION.search(x) else x.rsplit(" - ", 1)[0] for x in written]
    return written


def split(text: str, *, at_and: bool = False) -> list[str]:
    """Split at commas and semicolons outside brackets, and at the "and" that ends such a list."""
    parts, start, depth, last = [], 0, 0, None
    for found in _SEPARATOR.finditer(text):
        if not found.lastgroup:
            depth = depth + 1 if found[0] in "([" else max(0, depth - 1)
        elif not depth and found.lastgroup == "break":
            parts.append(text[start : found.start()])
            start, last, at_and = found.end(), None, not found[0].endswith(("and ", "or "))
        elif not depth:
            last = found
    if last and at_and:
        return [*parts, text[start : last.start()], text[last.end() :]]
    if text.startswith("[") and text.endswith("]") and not parts:
        return split(text[1:-1].replace("[", "("))
    return [*parts, text[start:]]


def item(text: str, source: str) -> str | None:
    """An item without its explanation, or None. Words copied from `source` explain nothing."""
    if NONE.match(text) or ABSTENTION.search(text):
        return None
    explanation = _EXPLANATION.search(text)
    if explanation and text.casefold() not in source.casefold():
        if _REJECTED.match(text, explanation.start()):
            return None
        text = text[: explanation.start()]
    text = text.strip()
    text = text.rstrip(".,;") if not text.endswith(" ,") else text
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[1]
    is_item = any(map(str.isalpha, text)) and not _PROSE.search(text) and "(not a" not in text
    return text if is_item else None


def is_prose(line: str) -> bool:
    explanation = _EXPLANATION.search(line)
    head = line[: explanation.start()] if explanation else line
    is_sentence = line.endswith(".") and head.count(" ") > 4 and "," not in head
    return is_sentence or bool(_PROSE.search(head) or NONE.match(line) or ABSTENTION.search(line))
