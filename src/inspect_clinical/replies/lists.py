"""Reading an open list, such as disease mentions or drug names."""

import re
from collections.abc import Iterator

from inspect_clinical.replies import _sections
from inspect_clinical.replies._phrases import ABSTENTION, DOUBT, pattern, why_unanswered
from inspect_clinical.replies._sections import NONE, Line
from inspect_clinical.replies._text import answer_text
from inspect_clinical.replies.status import Reading, Status

# One line of a list: the items in it, without their explanations.
_DRUG_CLASS = r"""(?:anti-?\w{3,20}(?:ic|ant|al|ine|ive)|\w{0,12}(?:steroid|biotic)|NSAID|SSRI
    |SNRI|TCA|PPI|opioid|analgesic|diuretic|benzodiazepine|statin|bronchodilator|inhibitor
    |(?:ant)?agonist|blocker|agent)"""
_PROSE = pattern(r"""\A(?:sure|certainly|okay|of course|here|please|note|let me|hope|always
    |consult|based on|sorry|thanks?|that's|it's|as an|remember|disclaimer|warning
    |important)\b|\A(?-i:I)(?:'\w
      | [a-z])
    |\b(?-i:is|are|should|must|may|can|cannot|could|would|will|does|do|include[sd]?|contains
      |depends?|you|your|we|mentions (?!found|in\b))\b|n't\b|[?!]\Z
    |\b(?:was|were|has|have|had|the|this|these)\b.*\w ?\.\Z""")
_EXPLAINS = rf"""(?:(?:the|this|it|to|for|if|as|when|which|used|helps?|mentioned|refers|often
    |usually|such as|especially|reduces|relieves|treats|prevents|lowers|controls|first|second)[ -]\w
    |an? \w|e\.g|i\.e|[^()]{{0,40}}\b(?:used|for (?!chromosome)(?-i:[a-z])|{_DRUG_CLASS}\b|\d ?(?:mg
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
    |human|oral|topical|ophthalmic|intravenous|inactivated|conjugated|saccharated|hypertonic
    |prenatal|aspart|glulisine|h1n1)
    (?: ?[,;(.]|\Z)) ?)(?:(?:and|or) )?)|(?P<last> (?:and|or) )""")
_QUOTED = re.compile(r"""["'\[<](\S.*?)[,.]?["'\]>]""")

# The layout of a whole list.
_LONGEST_LINE = 2000
_GROUP = pattern(rf"""(?:\b{_DRUG_CLASS}s|\b(?:diseases?|disorders|conditions?|mentions?
    |entit(?:y|ies)|drugs?|medications?|medicines?|treatments?|therap(?:y|ies)|options|names?|list
    |output|result|line|relief|found|identified|mentioned|recommended|recommendations?))
    (?: \d{{1,2}}|\(s\)| \([^()]{{1,60}}\))?\Z""")
_LEAD_IN = pattern(r"""(?:disease|disorder|condition|mention|entit|drug|medic|treatment|option
    |therap)
      [^.:]{0,100}?\b(?:(?P<one>is)|are|includes?|would be)\b:? (?!no\b|not\b|\w{1,15}ed\b|often
      |usually)
    |\b(?:I(?: would|'d)? (?:recommend|suggest|found|identified)|(?:sentence|text) (?:mentions
      |contains)
      |treated with) (?!no\b|\w{1,12}ing\b|that\b|you\b)""")
_EXAMPLES = pattern(
    r"""(?P<group>[^:()]{1,80}?)(?:: ?| \((?=e\.g|such as|like)|,? (?=such as
        |like))(?:e\.g\.?,? |such as |like )?"""
)
_DETAIL = pattern(r"""(?:dos(?:e|age|ing)|route|class|type|use|indication|mechanism
    |side effects?|notes?|purpose|frequency|duration|count|total|reason|explanation)s?:""")
_TITLE = pattern(r"(?:disease|drug) (?:mentions|entities|names|list)(?: found)?\Z")
_BOLD_LINE = pattern(r"^ ?\*\*(?P<title>[^*:\n]{1,60})\*\*(?= {0,2}\r?\n\w)")
_AN_ILLNESS = pattern(r"(?:disease|disorder|condition)s?\Z")
_RUN_IN = pattern(r",? \d{1,2}[.)] (?=[a-z])")
_STARTS_EXPLAINING = pattern(r"(?:an?|the|to|for|used|helps?) ")


def read_list(reply: str, *, source: str = "", cut_short: bool = False) -> Reading[tuple[str, ...]]:
    """Read the items of a list as written, in order and without repeats. "None" is an empty list.

    `source` is the text that the model was asked to copy items from, if there is one.
    """
    text = answer_text(_BOLD_LINE.sub(_as_heading, reply))
    section = _sections.final_section(text) or text
    lines = [line for line in _sections.lines(section) if len(line.text) < _LONGEST_LINE]
    if cut_short and not _had_ended(text, lines):
        return Reading(Status.UNREADABLE)
    if lines and NONE.match(lines[0].text):
        is_explained = all(_is_prose(line.text) or ":" in line.text for line in lines[1:2])
        if is_explained:
            return Reading(Status.ANSWERED, ())
        if " " not in lines[0].text:
            return Reading(Status.UNREADABLE)
    marked = [line for line in lines if line.depth is not None]
    written = list(_from_marked(marked)) or list(_from_unmarked([line.text for line in lines]))
    items = tuple(
        dict.fromkeys(
            filter(None, (_bare_item(x, source) for x in _without_dash_explanations(written)))
        )
    )
    if items:
        return Reading(Status.ANSWERED, items)
    status = why_unanswered(section)
    tails = (part for line in lines for part in (line.text, line.text.partition(": ")[2]))
    if status is not Status.ABSTAINED and any(map(NONE.search, tails)):
        return Reading(Status.ANSWERED, ())
    return Reading(status)


def _as_heading(line: re.Match[str]) -> str:
    """A group's name in bold, with plain lines under it, is a heading."""
    is_group = _GROUP.search(line["title"]) and not _AN_ILLNESS.search(line["title"])
    return f"{line['title']}:" if is_group else line[0]


def _from_marked(lines: list[Line]) -> Iterator[str]:
    """Bullets under an item explain it. Bullets under a group's name are its members."""
    item_depth = None
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        depth = line.depth or 0
        if (item_depth is not None and depth > item_depth + 1) or _DETAIL.match(line.text):
            continue
        has_members = following and (following.depth or 0) > depth and not _is_aside(following.text)
        name = line.text.rstrip(":")
        if (has_members or name != line.text) and _GROUP.search(name):
            item_depth = None
        else:
            item_depth = depth
            yield from _members(name) or (_RUN_IN.split(name) if len(lines) == 1 else [name])


def _from_unmarked(lines: list[str]) -> Iterator[str]:
    """Plain lines are items. A single one, or a sentence that introduces some, may hold several."""
    lines = [x for x in lines if not (x.endswith(":") or _DETAIL.match(x) or _TITLE.match(x))]
    entries = [line for line in lines if _members(line) or not _is_prose(line)]
    for line in entries:
        is_inline = len(entries) == 1 and ": " not in line
        yield from _members(line) or (_split_items(line) if is_inline else [line])
    if not entries:
        for sentence in (part for line in lines for part in re.split(r"(?<=\w\w\.) ", line)):
            head, colon, tail = sentence.partition(": ")
            if colon and not ABSTENTION.search(head):
                yield from _split_items(tail, at_and=_is_plural(head))
            elif (lead_in := _LEAD_IN.search(sentence)) and not NONE.search(sentence):
                yield from _split_items(sentence[lead_in.end() :], at_and=not lead_in["one"])


def _members(line: str) -> list[str]:
    """The items in "Diseases: a, b" or "SSRIs (e.g. a, b)"."""
    found = _EXAMPLES.match(line)
    if not found or not _GROUP.search(found["group"]):
        return []
    tail = line[found.end() :]
    if "(" in found[0]:
        tail = tail.partition(")")[0]
    # "Crohn's disease: chronic illness" explains an item. It does not name a group.
    names_item = re.search(r"(?i)\w (?:disease|condition)\Z", found["group"])
    counted = ":" not in found[0] or _is_plural(found["group"])
    if NONE.match(tail):
        return [tail]
    return [] if names_item or _is_aside(tail) else _split_items(tail, at_and=counted)


def _is_plural(lead_in: str) -> bool:
    """Whether a lead-in promises several items, unlike the bare heading "Diseases"."""
    return bool(re.search(r"(?i)\b(?:two|three|2|3|are)\b", lead_in))


def _is_aside(text: str) -> bool:
    return bool(_DETAIL.match(text) or _STARTS_EXPLAINING.match(text)) or _is_prose(text)


def _had_ended(text: str, lines: list[Line]) -> bool:
    """Whether a reply had given its list and moved on to prose."""
    if len(lines) < 2 or DOUBT.search(text):
        return False
    last = lines[-1]
    is_listed = any(not _is_prose(x.text) or NONE.match(x.text) for x in lines[:-1])
    return is_listed and last.depth is None and _is_prose(last.text) and ":" not in last.text


def _without_dash_explanations(written: list[str]) -> list[str]:
    """A spaced hyphen may be inside a mention, unless it starts an explanation on another line."""
    explanations = map(_EXPLANATION.search, written)
    if any(found and found[0] == " - " for found in explanations):
        return [x if _EXPLANATION.search(x) else x.rsplit(" - ", 1)[0] for x in written]
    return written


def _split_items(text: str, *, at_and: bool = False) -> list[str]:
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
        return _split_items(text[1:-1].replace("[", "("))
    return [*parts, text[start:]]


def _bare_item(text: str, source: str) -> str | None:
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


def _is_prose(line: str) -> bool:
    explanation = _EXPLANATION.search(line)
    head = line[: explanation.start()] if explanation else line
    is_sentence = line.endswith(".") and head.count(" ") > 4 and "," not in head
    return is_sentence or bool(_PROSE.search(head) or NONE.match(line) or ABSTENTION.search(line))
