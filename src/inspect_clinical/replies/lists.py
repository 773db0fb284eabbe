"""Reading an open list, such as disease mentions or drug names.

Nothing here knows a name. What is an item is told from a line's shape, from ordinary English
words, and from the text that the items were to be copied from.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from inspect_clinical.replies import _lines
from inspect_clinical.replies._lines import COMMENTARY, NONE, Items, Line, Listing
from inspect_clinical.replies._rules import ABSTENTION, DOUBT, answered, pattern

_PROSE = pattern(
    r"\A(?:sure|certainly|okay|of course|here|please|note|let me|let's|hope|always|consult|based on"
    r"|sorry|thanks?|that's|it's|as an|remember|disclaimer|warning|important)\b",
    r"\A(?-i:I|It|They)(?:'\w| [a-z])|n't\b|[?!]\Z|\A\((?:[^()]*\Z|.* .*\)\.?\Z)",
    r"\b(?-i:is|are|should|must|may|can|cannot|could|would|will|does|do|includes?|you|your|we)\b",
    r"\A(?=.*\w ?\.\Z).*\b(?:was|were|has|have|had|the|this|these)\b|\b(?:sentence|text) mentions",
)
_EXPLAINS = (
    r"(?:(?:an?|the|this|it|to|for|if|as|when|which|often|usually|such as|especially|used|not"
    r"|mentioned|refers|helps|reduces|relieves|treats|prevents|lowers|controls) \w|e\.g|i\.e)"
)
_EXPLANATION = pattern(
    r":(?: |\Z)| ?\u2014| \u2013 | (?:--|->|→|\|)|, (?:which|an?|used) |(?<=\w{4})\. ",
    rf"(?<!\b\w) - (?={_EXPLAINS})| \((?=(?-i:{_EXPLAINS}))",
    r" \(?\d[\d.,-]{0,9} ?(?:mg|mcg|g|ml|units)\b",
)
_RULED_OUT = pattern(r"\W{0,4}(?:(?:this |it )?is )?(?:not (?:an?|recommended)|avoid)\b")
_KIND = (
    r"\b(?:disease|disorder|condition|mention|entit(?:y|ie)|drug|medication|treatment|therapy"
    r"|option|name|item|text|list|output|result|answer|line|relief|found|identified|mentioned)s?\b"
)
_TITLE = pattern(rf"(?:(?:{_KIND}|{COMMENTARY}) ?){{1,3}}(?:\d\d?|\(s\))?")
_DETAIL = pattern(rf"(?:dos\w+|route|class|type|uses?|indications?|side effects?|{COMMENTARY}):")
_GROUP = pattern(
    rf"(?:{_KIND}(?<!\w disease)(?<!\w disorder)(?: \d\d?)?|(?-i:[^isu']s))\Z|\Afor \w",
    # The part that a treatment plays.
    r"\A(?:acute|chronic|abortive|prevent\w+|prophyla\w+|supportive|symptomatic|maintenance|other"
    r"|adjunct\w*|alternative|rescue|(?:first|second|third)[- ]line|(?:long|short)[- ]term)\Z",
)
_EXAMPLES = pattern(r":(?: |\Z)(?:such as )?|,? \(?(?:e\.g\.?,?|such as|like) ")
_INTRODUCES = pattern(
    rf"(?:{_KIND}[^.:]{{0,100}}?(?:\b(?P<one>is):?|\bare:?|\binclude:?|:)|\bI would recommend)"
    r" (?!not?\b|\w+(?:ed|ly|ing)\b)(?P<items>.+?)(?:\. |\Z)"
)
# A comma with a space before it was copied from a tokenised sentence, so it is inside a mention.
# One before a code, such as "type 2" or "X1", qualifies a name.
_COMMA = r"(?<! ),(?!\d| (?:type \w+|(?-i:[A-Z]+\d\w*))(?:,|\.?\Z))"
_SEPARATOR = pattern(rf"[][()]|(?:{_COMMA}|(?<! );| \|) ?(?:and |or )?| and | or ")
_BOLD = pattern(r"^ ?(?P<marker>(?:\d\d?\.|[-*]) )?\*\*(?P<name>[^*:\n]{1,60})\*\*(?=(?P<rest>.*))")


@dataclass(frozen=True)
class _List(Listing):
    source: str

    @cached_property
    def _source_words(self) -> str:
        return _words(self.source)

    def is_copied(self, text: str) -> bool:
        """Whether a text is some of the source's words, and not the whole sentence."""
        is_part = text[-1:] not in ".:" and text.lower() != "none"
        return is_part and bool(self.source) and _words(text) in self._source_words

    def without_gloss(self, text: str) -> str:
        """The copied words that a text begins with, if a bracket or a dash adds to them."""
        head = re.split(r" \(| - ", text, maxsplit=1)[0]
        return head if head != text and self.is_copied(head) and not self.is_copied(text) else text

    def is_bare(self, row: str) -> bool:
        is_more = _EXPLANATION.search(row) or _is_prose(row) or _TITLE.fullmatch(row)
        is_plain = not (is_more or row.startswith(("[", '"'))) or self.is_copied(row)
        return is_plain and not _lines.MARKER.match(row) and any(map(str.isalpha, row))


def _words(text: str) -> str:
    """With a space around each word and mark, so that "none" is not found in "in one"."""
    return " ".join(["", *re.findall(r"\w+|\S", text.casefold()), ""])


def read_list(reply: str, *, source: str = "", cut_short: bool = False) -> Items:
    """Read the items of a list as written, in order and without repeats. "None" is an empty list.

    `source` is the text that the model was asked to copy items from, if there is one.
    """
    listing = _List(_BOLD.sub(_end_bold_name, reply), cut_short, source)
    if cut_short and not _had_ended(listing):
        return answered(None)
    layouts = {"headings": _headings, "marked list": _marked_list, "plain lines": _plain_lines}
    return _lines.read_listing(listing, _one_per_line, _json, layouts)


def _one_per_line(reply: _List) -> Items | None:
    """Nothing but one bare item a line, each taken as it stands."""
    rows = [row.strip() for row in reply.rows if row]
    is_inline = len(rows) == 1 and len(_split(reply, rows[0])) > 1
    is_glossed = any(reply.without_gloss(row) != row for row in rows)
    return _items(rows) if all(map(reply.is_bare, rows)) and not (is_inline or is_glossed) else None


def _json(reply: _List) -> Items | None:
    """A JSON array of names, or of records that each have one."""
    arrays = [field.values for field in reply.fields if field.is_array or field.values == ["null"]]
    if '[{"' in "".join(reply.written.split()):
        return _items([x for y in reply.fields if _TITLE.fullmatch(y.key) for x in y.values])
    names = [name for array in arrays for name in array if not NONE.match(name)]
    return _items(names) or (answered(()) if arrays else None)


def _headings(reply: _List) -> Items | None:
    """Names without markers, most of which have an explanation under them."""
    pairs = [(a.text.rstrip(":"), b.text) for a, b in pairwise(reply.lines) if a.depth is None]
    pairs = [(head, below) for head, below in pairs if reply.is_bare(head)]
    explained = sum(reply.is_copied(head) or _is_explanation(below) for head, below in pairs)
    is_headed = explained > max(1, len(pairs) / 2) and not any(x.is_numbered for x in reply.lines)
    last = [x.text for x in reply.lines[-1:] if x.depth is None and not x.text.endswith(".")]
    return _names(reply, [head for head, _ in pairs] + last) if is_headed else None


def _marked_list(reply: _List) -> Items | None:
    """Bullets, numbers or a table's rows. What is under an item explains it."""
    entries = _outline([line for line in reply.lines if line.depth is not None])
    are_groups = 2 * sum(_is_group(reply, head) for head, _ in entries) > len(entries)
    # What begins a line under every entry, as "Symptoms:" may, is no member of a group.
    keys = Counter(x.text.partition(":")[0] for _, under in entries for x in under if ":" in x.text)
    texts = []
    for head, under in entries:
        if are_groups or _TITLE.fullmatch(head.partition(":")[0]):
            below = [x for x, _ in _outline(under) if keys[x.partition(":")[0]] < 2]
            texts += [x for x in below if not _is_explanation(x)] or _members(reply, head)
        else:
            texts += [head] if entries[1:] else re.split(r",? \d\d?[.)] ", head)
    return _names(reply, texts, at_hyphen=len(texts) > 1 and all(" - " in x for x in texts))


def _plain_lines(reply: _List) -> Items | None:
    """Lines without markers, among sentences. One line, or one sentence, may hold several items."""
    texts = [x.text for x in reply.lines if x.depth is None and not x.text.endswith(":")]
    entries = [x for x in texts if reply.is_copied(x) or not (_is_prose(x) or _TITLE.fullmatch(x))]
    if len(entries) == 1 and ": " not in entries[0]:
        parts = _split(reply, entries[0])
        # In "a (x), b, c (y)", the brackets end two items where the commas end three.
        ends = [part.endswith(")") for part in parts]
        return answered(None) if ends[0] and ends[-1] and not all(ends) else _names(reply, parts)
    names = [name for text in entries for name in _members(reply, text)]
    for found in filter(None, map(_INTRODUCES.search, [] if entries else texts)):
        names += _split(reply, found["items"], at_and=not found["one"])
    return _names(reply, names)


def _outline(lines: list[Line]) -> list[tuple[str, list[Line]]]:
    """Each top line with those under it. Bullets are under a number even if not indented."""
    entries: list[tuple[Line, list[Line]]] = []
    for line in lines:
        top = entries[-1][0] if entries else line
        if (line.depth or 0) > (top.depth or 0) + 1 or (top.is_numbered and not line.is_numbered):
            entries[-1][1].append(line)
        else:
            entries.append((line, []))
    return [(top.text, under) for top, under in entries]


def _is_group(reply: _List, text: str) -> bool:
    """Whether a line is headed by a plural, or by a word such as "treatment" that names no item."""
    head = _EXAMPLES.split(text)[0].partition(" (")[0]
    return bool(_GROUP.search(head)) and not reply.is_copied(head)


def _end_bold_name(found: re.Match[str]) -> str:
    """Put a colon after bold type that names a group, or that an entry's sentence begins with."""
    is_heading = not (found["marker"] or found["rest"].strip()) and _GROUP.search(found["name"])
    is_subject = found["marker"] and found["rest"][1:2].islower() and found["rest"].count(" ") > 2
    return found[0] + ":" if is_heading or is_subject else found[0]


def _members(reply: _List, text: str) -> list[str]:
    """The items after a group's name, as in "Diseases: a, b", or else the line itself."""
    found = _EXAMPLES.search(text)
    if not found or not _is_group(reply, text):
        return [text]
    tail = text[found.end() :].partition(")")[0] if "(" in found[0] else text[found.end() :]
    parts = _split(reply, tail, at_and=":" not in found[0])
    is_one_name = tail.istitle() or ":" not in found[0] or _TITLE.fullmatch(text[: found.start()])
    is_list = (parts[1:] or is_one_name) and all(part.count(" ") < 5 for part in parts)
    return parts if is_list and not _is_explanation(tail) else [text]


def _split(reply: _List, text: str, *, at_and: bool = False) -> list[str]:
    """Split at commas and semicolons outside brackets, and at the "and" that ends such a list."""
    if text.casefold() in reply.source.casefold() and not at_and:
        return [text]
    text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    parts, start, depth, last = [], 0, 0, None
    for found in _SEPARATOR.finditer(text):
        if found[0] in "([)]":
            depth = depth + 1 if found[0] in "([" else max(0, depth - 1)
        elif not depth and found[0].strip().isalpha():
            last = found
        elif not depth:
            parts.append(text[start : found.start()])
            start, last, at_and = found.end(), None, not found[0].endswith(("and ", "or "))
    if last and at_and:
        return [*parts, text[start : last.start()], text[last.end() :]]
    return [*parts, text[start:]]


def _names(reply: _List, texts: list[str], *, at_hyphen: bool = False) -> Items | None:
    """The items in some entries. A spaced hyphen starts an explanation if any other does."""
    at_hyphen = at_hyphen or any(x and x[0] == " - " for x in map(_EXPLANATION.search, texts))
    return _items([_name(reply, text, at_hyphen) for text in texts if not _DETAIL.match(text)])


def _name(reply: _List, text: str, at_hyphen: bool) -> str:
    """An entry without its explanation, or nothing if it is no item."""
    found = _EXPLANATION.search(text)
    if reply.is_copied(text) or (found and _RULED_OUT.match(text, found.start())):
        return text if reply.is_copied(text) else ""
    name = reply.without_gloss(text[: found.start()] if found else text)
    if at_hyphen and not (found and found[0] == " - ") and not reply.is_copied(name):
        name = name.rsplit(" - ", 1)[0]
    if not reply.is_copied(name):
        name = re.split(r" for [a-z]| to (?:treat|reduce|relieve|control|prevent)", name)[0]
    # A bracket goes if it held the explanation, or capitals that abbreviate something else.
    word, _, bracket = name.partition(" (")
    is_class = word.isalpha() and bracket[:-1].isalpha() and bracket.isupper()
    if name.count("(") > name.count(")") or (is_class and not _abbreviates(bracket[:-1], word)):
        name = word
    name = name.rstrip(".") if name.count(" ") < 5 else name
    return "" if _is_prose(name) or _TITLE.fullmatch(name) else name


def _abbreviates(capitals: str, word: str) -> bool:
    letters = iter(word.upper())
    return all(capital in letters for capital in capitals)


def _items(names: list[str]) -> Items | None:
    bare = (x if x.endswith(" ,") else x.strip().rstrip(".,;") for x in names)
    bare = (x[1:-1].rstrip(".,") if x[:1] + x[-1:] in ('""', "''", "<>") else x for x in bare)
    items = tuple(dict.fromkeys(x for x in bare if any(map(str.isalpha, x))))
    return answered(items) if items else None


def _is_prose(text: str) -> bool:
    head = _EXPLANATION.split(text, maxsplit=1)[0]
    is_sentence = text.endswith(".") and head.count(" ") > 4 and "," not in head
    return is_sentence or bool(_PROSE.search(head) or NONE.match(text) or ABSTENTION.search(head))


def _is_explanation(text: str) -> bool:
    """Whether a line says something of an item, as one that begins with a verb does."""
    starts = pattern(_EXPLAINS, r"(?-i:[A-Z][a-z]+[^isu']s (?!such|like)[a-z])").match(text)
    return bool(starts or _DETAIL.match(text)) or _is_prose(text)


def _had_ended(reply: _List) -> bool:
    """Whether a reply that was cut off had given its list and moved on to a paragraph of prose."""
    *above, last = reply.lines or [Line("", 0)]
    is_list = above and all(not _is_prose(x.text) for x in above[1:]) and ":" not in above[-1].text
    has_moved_on = last.depth is None and _is_prose(last.text) and ":" not in last.text
    return bool(is_list and has_moved_on and not DOUBT.search(reply.ending))
