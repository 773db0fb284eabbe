"""Reading an open list, such as disease mentions or drug names.

Nothing here knows a name. What is an item is told from a line's shape, from ordinary English
words, and from the text that the items were to be copied from.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

from inspect_clinical.replies import _lines
from inspect_clinical.replies._lines import COMMENTARY, NONE, Items, Line, Listing
from inspect_clinical.replies._rules import ABSTENTION, DOUBT, answered, first_reading, pattern
from inspect_clinical.replies.status import FORMAT

_PROSE = pattern(
    r"\A(?:sure|certainly|okay|of course|here|please|note|let me|hope|always|consult|based on"
    r"|sorry|thanks?|that's|it's|as an|remember|disclaimer|warning|important)\b",
    r"\A(?-i:I)(?:'\w| [a-z])|n't\b|[?!]\Z|\A\((?:[^()]*\Z|.* .*\)\.?\Z)",
    r"\b(?-i:is|are|should|must|may|can|cannot|could|would|will|does|do|includes?|you|your|we)\b",
    r"\b(?:sentence|text) (?:mentions|contains)\b",
    r"\b(?-i:was|were|has|have|had|[Tt]he|[Tt]his|[Tt]hese)\b.*\w ?\.\Z",
)
_EXPLAINS = (
    r"(?:(?:an?|the|this|it|to|for|if|as|when|which|often|usually|such as|especially|used|not"
    r"|mentioned|refers|helps|reduces|relieves|treats|prevents|lowers|controls) \w|e\.g|i\.e)"
)
_EXPLANATION = pattern(
    rf":(?: |\Z)| ?\u2014| \u2013 | (?:--|->|→|\|)|(?P<hyphen> - )(?={_EXPLAINS})",
    rf" \((?=(?-i:{_EXPLAINS}))|, (?:which|an?|used) | \(?\d[\d.,-]{{0,9}} ?(?:mg|mcg|g|ml|units)\b",
)
_PURPOSE = pattern(r" (?-i:for [a-z]|to (?:treat|reduce|relieve|control|prevent))")
_RULED_OUT = pattern(r"\W{0,4}(?:(?:this |it )?is )?(?:not (?:an?|recommended)|avoid)\b")
_KINDS = (
    r"diseases?|disorders?|conditions?|mentions?|entit(?:y|ies)|drugs?|medications?|treatments?"
    r"|therapy|options?|names?|list|output|result|line|relief|found|identified|mentioned"
)
_GROUP = pattern(rf"\b(?:{_KINDS})(?: \d\d?|\(s\))?\Z")
_TITLE = pattern(rf"(?:(?:{_KINDS}|{COMMENTARY}|answer|solution) ?){{1,3}}\Z")
_DETAIL = pattern(
    rf"(?:dos(?:e|age|ing)|route|class|type|uses?|indications?|side effects?|{COMMENTARY}):"
)
_EXAMPLES = pattern(
    r"([^:()]{1,80}?)(?:: | \((?=e\.g|such as|like)|,? (?=such as|like))(?:e\.g\.?,? |such as |like )?"
)
_INTRODUCES = pattern(
    rf"(?:\b(?:{_KINDS})\b[^.:]{{0,100}}?(?:\b(?P<one>is):?|\bare:?|\binclude:?|:)|\bI would recommend)"
    r" (?!not?\b|\w+(?:ed|ly|ing)\b)(?P<items>.+?)(?:\. |\Z)"
)
# A comma with a space before it was copied from a tokenised sentence, so it is inside a mention.
# One before a code, such as "type 2" or "X1", qualifies a name.
_SEPARATOR = pattern(
    r"(?P<opens>[(\[])|(?P<closes>[)\]])|(?P<last> (?:and|or) )",
    r"(?P<comma>(?:(?<! );| \||,? \d\d?[.)](?= )|(?<! ),(?!\d| (?:type \w+|(?-i:[A-Z]+\d\w*))(?:,|\.?\Z)))"
    r" ?(?:(?:and|or) )?)",
)
_NAME_KEY = pattern(r"(?:\w+ )?(?:name|text|mention|entity|item|disease|drug|medication)")
_BOLD_LINE = pattern(r"^\*\*([^*:\n]{1,60})\*\*(?= {0,2}\r?\n\w)")


@dataclass(frozen=True)
class _List(Listing):
    source: str

    @cached_property
    def _squeezed_source(self) -> str:
        return "".join(self.source.casefold().split())

    def is_copied(self, text: str) -> bool:
        """Whether a text is part of the source, and not the whole sentence."""
        squeezed = "".join(text.casefold().split())
        return squeezed in self._squeezed_source and not text.endswith((".", ":"))

    def is_bare(self, line: Line) -> bool:
        """Whether a line holds an item and nothing else."""
        text = line.text
        if line.depth is not None or NONE.match(text):
            return False
        is_more = _EXPLANATION.search(text) or _is_prose(text) or _TITLE.match(text)
        return not (is_more or text.startswith(("[", '"'))) or self.is_copied(text)


def read_list(reply: str, *, source: str = "", cut_short: bool = False) -> Items:
    """Read the items of a list as written, in order and without repeats. "None" is an empty list.

    `source` is the text that the model was asked to copy items from, if there is one.
    """
    listing = _List(_BOLD_LINE.sub(_as_heading, reply), cut_short, source)
    if cut_short and not _had_ended(listing):
        return answered(None)
    rules = {"none": _lines.says_none, "marked list": _marked_list, "plain lines": _plain_lines}
    final = partial(_lines.final_list, rules=rules)
    return first_reading(
        listing, {FORMAT: _one_per_line, "json": _json, "final list": final, **rules}
    )


def _one_per_line(reply: _List) -> Items | None:
    """Nothing but one bare item a line, each taken as it stands, or nothing but "None"."""
    lines = reply.lines
    if len(lines) < len(list(filter(None, reply.rows))) or not all(map(reply.is_bare, lines)):
        return answered(()) if reply.is_none else None
    is_inline = len(lines) == 1 and len(_split(reply, lines[0].text)) > 1
    return None if is_inline else _items(line.text for line in lines)


def _json(reply: _List) -> Items | None:
    """A JSON array of names, or of records that each have one."""
    names = [x for field in reply.fields if _NAME_KEY.fullmatch(field.key) for x in field.values]
    arrays = [field.values for field in reply.fields if field.is_array or field.values == ["null"]]
    if not re.search(r"\[\s*\{", reply.written):
        names = [name for array in arrays for name in array if name != "null"]
    return _items(x for x in names if not NONE.match(x)) or (answered(()) if arrays else None)


def _marked_list(reply: _List) -> Items | None:
    """Bullets, numbers or a table's rows. What is under an item explains it."""
    entries = _outline([line for line in reply.lines if line.depth is not None])
    if reply.lines[1:] and all(map(reply.is_bare, reply.lines[:2])):
        return None  # the list came first, and these are remarks on it
    are_groups = 2 * sum(_is_group(head) for head, _ in entries) > len(entries)
    texts = []
    for head, under in entries:
        if are_groups or _TITLE.match(head.partition(":")[0]):
            below = [x for x, _ in _outline(under) if not _is_explanation(x)]
            texts += below or _members(reply, head) or [head]
        else:
            texts += [head] if entries[1:] else re.split(r",? \d\d?[.)] ", head)
    return _names(reply, texts, is_marked=True)


def _plain_lines(reply: _List) -> Items | None:
    """Lines without markers, among sentences and headings. One line may hold several items."""
    texts = [x.text for x in reply.lines if x.depth is None and not x.text.endswith(":")]
    texts = [x for x in texts if not _TITLE.match(x)]
    entries = [x for x in texts if reply.is_copied(x) or not _is_prose(x)]
    if len(entries) == 1 and ": " not in entries[0]:
        parts = _split(reply, entries[0])
        # In "a (x), b, c (y)", the brackets end two items where the commas end three.
        ends = [part.endswith(")") for part in parts]
        return answered(None) if ends[0] and ends[-1] and not all(ends) else _names(reply, parts)
    if entries:
        return _names(reply, [x for text in entries for x in _members(reply, text) or [text]])
    # A sentence may introduce them: "The diseases are a and b".
    found = filter(None, map(_INTRODUCES.search, texts))
    return _names(reply, [x for y in found for x in _split(reply, y["items"], at_and=not y["one"])])


def _outline(lines: list[Line]) -> list[tuple[str, list[Line]]]:
    """Each top line with those under it. Bullets are under a number even if not indented."""
    entries: list[tuple[str, list[Line]]] = []
    top = None
    for line in lines:
        is_deeper = top and (line.depth or 0) > (top.depth or 0) + 1
        if top and (is_deeper or (top.is_numbered and not line.is_numbered)):
            entries[-1][1].append(line)
        else:
            top = line
            entries.append((line.text, []))
    return entries


def _is_group(text: str) -> bool:
    """Whether a line is headed by a plural, or by a word such as "treatment" that names no item."""
    head = re.split(r":| \(|,? such as | like ", text)[0]
    is_illness = re.search(r"(?i)\w (?:disease|disorder|condition)\Z", head)
    return bool(_GROUP.search(head) or re.search(r"[^isu']s\Z", head)) and not is_illness


def _as_heading(line: re.Match[str]) -> str:
    """A group's name in bold, with plain lines under it, is a heading."""
    return f"{line[1]}:" if _is_group(line[1]) else line[0]


def _members(reply: _List, text: str) -> list[str]:
    """The items that follow a group's name on its line: "Diseases: a, b", "Xs (e.g. a, b)"."""
    found = _EXAMPLES.match(text)
    if not found or not _is_group(text) or reply.is_copied(found[1]):
        return []
    tail = text[found.end() :].partition(")")[0] if "(" in found[0] else text[found.end() :]
    parts = _split(reply, tail, at_and=":" not in found[0])
    is_list = ":" not in found[0] or parts[1:] or tail.istitle() or _GROUP.search(found[1])
    is_short = all(part.count(" ") < 5 for part in parts)
    return parts if is_list and is_short and not _is_explanation(tail) else []


def _split(reply: _List, text: str, *, at_and: bool = False) -> list[str]:
    """Split at commas and semicolons outside brackets, and at the "and" that ends such a list."""
    if reply.is_copied(text) and not at_and:
        return [text]
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    parts, start, depth, last = [], 0, 0, None
    for found in _SEPARATOR.finditer(text):
        depth = max(0, depth + bool(found["opens"]) - bool(found["closes"]))
        if found["comma"] and not depth:
            parts.append(text[start : found.start()])
            start, last, at_and = found.end(), None, not found[0].endswith(("and ", "or "))
        elif found["last"] and not depth:
            last = found
    if last and at_and:
        return [*parts, text[start : last.start()], text[last.end() :]]
    return [*parts, text[start:]]


def _names(reply: _List, texts: list[str], *, is_marked: bool = False) -> Items | None:
    """The items in some entries. A spaced hyphen explains if one does, or each bullet has one."""
    explanations = filter(None, map(_EXPLANATION.search, texts))
    is_habit = is_marked and len(texts) > 1 and all(" - " in text for text in texts)
    at_hyphen = is_habit or any(found["hyphen"] for found in explanations)
    return _items(
        _name(reply, text, at_hyphen=at_hyphen) for text in texts if not _DETAIL.match(text)
    )


def _name(reply: _List, text: str, *, at_hyphen: bool = False) -> str:
    """An entry without its explanation, or nothing if it is no item."""
    if reply.is_copied(text):
        return text
    if found := _EXPLANATION.search(text):
        if _RULED_OUT.match(text, found.start()):
            return ""
        text = text[: found.start()]
    while (
        at_hyphen
        and " - " in text
        and not reply.is_copied(text)
        and not (found and found["hyphen"])
    ):
        text = text.rpartition(" - ")[0]
    if not reply.is_copied(text):
        text = _PURPOSE.split(text)[0]
    if text.count("(") > text.count(")"):  # the explanation began inside brackets
        text = text.rpartition("(")[0]
    # Capitals in brackets that do not abbreviate the word before them are its class.
    tagged = re.fullmatch(r"(\w+) \(([A-Z]{3,6})\)", text)
    if tagged and not re.match(".*?".join(tagged[2]), tagged[1][:30], re.IGNORECASE):
        text = tagged[1]
    return "" if _PROSE.search(text) or NONE.match(text) or ABSTENTION.search(text) else text


def _items(names: Iterable[str]) -> Items | None:
    bare = (re.sub(r"""\A["'<](.*?)[,.]?["'>]\Z""", r"\1", x.strip().rstrip(".,;")) for x in names)
    items = tuple(dict.fromkeys(x for x in bare if any(map(str.isalpha, x))))
    return answered(items) if items else None


def _is_prose(text: str) -> bool:
    head = _EXPLANATION.split(text, maxsplit=1)[0]
    is_sentence = text.endswith(".") and head.count(" ") > 4 and "," not in head
    return is_sentence or bool(_PROSE.search(head) or NONE.match(text) or ABSTENTION.search(head))


def _is_explanation(text: str) -> bool:
    return bool(_DETAIL.match(text) or re.match(_EXPLAINS, text, re.IGNORECASE)) or _is_prose(text)


def _had_ended(reply: _List) -> bool:
    """Whether a reply that was cut off had given its list and moved on to a paragraph of prose."""
    *above, last = reply.lines or [Line("", 0)]
    is_list = above and all(not _is_prose(x.text) for x in above[1:]) and ":" not in above[-1].text
    has_moved_on = last.depth is None and _is_prose(last.text) and ":" not in last.text
    return bool(is_list and has_moved_on and not DOUBT.search(reply.ending))
