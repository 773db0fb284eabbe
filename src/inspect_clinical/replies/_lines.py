"""What lists of any kind share: their lines, their final version and the word for none."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from inspect_clinical.replies._markup import REACH, Field, json_fields
from inspect_clinical.replies._rules import ABSTENTION, Reply, answered, first_reading, pattern
from inspect_clinical.replies.status import FORMAT, Reading

Items = Reading[tuple[str, ...]]
L = TypeVar("L", bound="Listing")
Rule = Callable[[L], Items | None]

MARKER = pattern(
    r"(?P<indent> *)(?:(?P<number>\(?\d{1,3}[.):](?: |(?=[a-z]))|\(?(?-i:[a-z])\) )"
    r"|[-+•·●◦▪‣\u2013\u2014] |-(?=[a-z])|•|\| ?(?:\d{1,3} ?\| ?)?) *"
)
_FINAL = pattern(
    r"⇒|(?:^[- ]{0,9}|[.,] )(?:the |my )?(?:(?:final |correct |corrected )?answers?"
    r"|(?:final|corrected|revised|updated) \w+)(?: ?:| is:| are:|$)"
)
_RULE = "-|: =_"
_NAMES_COLUMN = pattern(r"\| ?(?:generic name|(?:drug|medication|mention)s?(?: name)?) ?(?:\||$)")
COMMENTARY = "explanation|reason(?:ing|s)?|rationale|justification|analysis|notes?|disclaimer"
_ASIDE = pattern(
    r"\b(?:not|avoid|avoided|contraindicated|exclud\w+|rejected|ruled out|absent)\b|n't\b",
    rf"\A(?:\w+ )?(?:{COMMENTARY}|warnings?|considerations|precautions|side effects|steps|tests)\Z",
)
_CAVEAT = pattern(r"\A.*\b(?:but|however|here (?:is|are))\b|\bnot (?:an? )?(?:exhaustive|limited)")
_THINGS = r"(?:(?!other|more)\w+ ){0,2}(?:disease|mention|entit|drug|medic|label|hallmark|of the)"
NONE = pattern(
    r"\A\W{0,3}(?:none|nothing|nil|null|n/a)(?: found| mentioned| appl\w+)?(?: ?[^\w\s-]| - |\Z)",
    rf"(?:\A\W{{0,3}}|\b(?:are|is|were|contains|mentions|has|found) )no(?:ne)? {_THINGS}",
    rf"(?:\bnot|n't) (?:\w+ ){{1,3}}any {_THINGS}|(?:\bare|\bis|:) none\b",
)


class Line(NamedTuple):
    """A line without its list marker. Its depth is None if it had no marker."""

    text: str
    depth: int | None
    is_numbered: bool = False


class Listing(Reply):
    """A reply that should hold a list."""

    @cached_property
    def rows(self) -> list[str]:
        """Its lines as they stand. Of a text that is out of reach even without repeats, none."""
        rows = self.text.strip().split("\n")
        if len(self.text) > REACH:
            rows = list(dict.fromkeys(rows))
        return rows if sum(map(len, rows)) <= REACH else []

    @cached_property
    def lines(self) -> list[Line]:
        """The lines that may hold items: no table heads, or asides such as "Not included:"."""
        return list(_without_asides(list(_without_table_heads(self.rows))))

    @cached_property
    def fields(self) -> list[Field]:
        """Its JSON fields, without those that explain the answer or set things aside."""
        fields = json_fields(self.written) if len(self.written) <= REACH else []
        return [field for field in fields if not _ASIDE.search(field.key)]


def read_listing(reply: L, bare: Rule[L], json: Rule[L], layouts: Mapping[str, Rule[L]]) -> Items:
    """Try a kind of list's own rules, in their places among those that all lists share."""
    if reply.text.lower().strip(" .\n") == "none":
        return answered(())
    within: dict[str, Rule[L]] = {
        "list and remarks": partial(_list_and_remarks, bare),
        "none": _explained_none,
        **layouts,
        "nothing found": _nothing_found,
    }
    final = partial(_final_list, within)
    return first_reading(reply, {FORMAT: bare, "json": json, "final list": final, **within})


def _final_list(rules: Mapping[str, Rule[L]], reply: L) -> Items | None:
    """What follows the last "Answer:" or "Final list:", or a bare list that ends the working."""
    sections = [x for x in _FINAL.split(reply.ending)[1:] if x.strip()]
    working, _, last = reply.ending.strip().lower().rpartition("\n\n")
    above, names = working.rpartition("\n")[2], last.split("\n")
    is_working = MARKER.match(above) or (above.endswith((".", '."')) and above.count(" ") > 2)
    if is_working and not (sections or above.endswith(":") or " also " in above or names[40:]):
        is_restated = all(x in working and not MARKER.match(x) for x in names)
        if is_restated or NONE.fullmatch(last):
            sections = [reply.ending.strip().rpartition("\n\n")[2]]
    return first_reading(replace(reply, written=sections[-1]), rules) if sections else None


def _list_and_remarks(bare: Rule[L], reply: L) -> Items | None:
    """Paragraphs in the asked format, the first among them. The remarks between are not read."""
    paragraphs = "\n".join(reply.rows).split("\n\n")[:50]
    lists = [x for x in paragraphs if not x.endswith(".") and bare(replace(reply, written=x))]
    is_listed = any(line.depth is not None for line in reply.lines)
    # One line over a marked list is its title.
    if lists[:1] != paragraphs[:1] or (is_listed and "\n" not in paragraphs[0]):
        return None
    return bare(replace(reply, written="\n".join(lists)))


def _explained_none(reply: Listing) -> Items | None:
    """A reply that opens with "None" and goes on to say why. With items after it, it is unclear."""
    texts = [line.text for line in reply.lines]
    if not texts or not NONE.match(texts[0]) or " but " in texts[0]:
        return None
    if all(text.endswith(".") or ":" in text for text in texts[1:2]):
        return answered(())
    return None if " " in texts[0] else answered(None)


def _nothing_found(reply: Listing) -> Items | None:
    """A sentence that says there is nothing to list, where no rule found anything."""
    says_so = any(NONE.search(line.text) for line in reply.lines)
    return answered(()) if says_so and not ABSTENTION.search(reply.ending) else None


def _without_table_heads(rows: list[str]) -> Iterator[str]:
    """A table's rows begin at the column that its head gives to the names."""
    skipped = 0
    for row, following in zip(rows, [*rows[1:], ""], strict=False):
        if "|" in row and "|" in following and not following.strip(_RULE):
            column = _NAMES_COLUMN.search(row)
            skipped = row.count("|", 0, column.start() + 1) if column else 0
        else:
            yield "|" + row.split("|", skipped)[-1] if skipped and "|" in row else row


def _without_asides(rows: list[str]) -> Iterator[Line]:
    """An aside runs from its heading to the end of a paragraph, or to the list's next number."""
    in_aside = has_content = has_items = False
    count = 0
    for row in rows:
        if not row.strip():
            in_aside = in_aside and not has_content
            continue
        if not row.strip(_RULE):
            continue
        marker = MARKER.match(row)
        text = row[marker.end() if marker else 0 :].strip()
        heading, colon, tail = text.partition(":")
        if colon and not marker and (not tail or len(heading) < 30):
            is_lead_in = not has_items and heading.count(" ") > 8
            is_aside = not is_lead_in and bool(_ASIDE.search(_CAVEAT.sub("", heading[-200:])))
            if not tail:
                in_aside, has_content = is_aside, False
            if is_aside:
                continue
        if in_aside and not (count and row.startswith(f"{count + 1}.")):
            has_content = True
        elif text:
            is_numbered = bool(marker and marker["number"])
            in_aside, has_items, count = False, True, count + is_numbered
            yield Line(text, len(marker["indent"]) if marker else None, is_numbered)
