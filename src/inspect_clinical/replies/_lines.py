"""What lists of any kind share: their lines, their final version and the word for none."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from inspect_clinical.replies._markup import REACH, Field, json_fields
from inspect_clinical.replies._rules import ABSTENTION, Reply, answered, first_reading, pattern
from inspect_clinical.replies.status import Reading

Items = Reading[tuple[str, ...]]
L = TypeVar("L", bound="Listing")

_MARKER = pattern(
    r"(?P<indent> *)(?:(?P<number>\(?\d{1,3}[.):](?: |(?=[a-z]))|\(?(?-i:[a-z])\) )"
    r"|[-+•·●◦▪‣\u2013\u2014] |-(?=[a-z])|•|\| ?(?:\d{1,3} ?\| ?)?) *"
)
_RULE = pattern(r"[-|: =_]{3,}\Z")
_FINAL = pattern(
    r"⇒|(?:^[- ]{0,9}|[.,] )(?:the |my )?(?:(?:final |correct |corrected )?answers?"
    r"|(?:final|corrected|revised|updated) \w+)(?: ?:| is:| are:|$|(?<=answer) is\b)"
)
COMMENTARY = "explanation|reason(?:ing|s)?|rationale|justification|analysis|notes?|disclaimer"
_ASIDE = pattern(
    r"\b(?:not|avoid|avoided|contraindicated|exclud\w+|rejected|ruled out|absent)\b|n't\b",
    rf"\A(?:\w+ )?(?:{COMMENTARY}|warnings?|considerations|precautions|side effects)\Z",
)
_CAVEAT = pattern(r"\A.*\b(?:but|however|here (?:is|are))\b|\bnot (?:an? )?(?:exhaustive|limited)")
_THINGS = r"(?:(?!other|more|further)\w+ ){0,2}(?:disease|mention|entit|condition|drug|medic|label|hallmark|of the)"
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
        return list(_without_asides(self.rows))

    @cached_property
    def fields(self) -> list[Field]:
        """Its JSON fields, without those that explain the answer or set things aside."""
        fields = json_fields(self.written) if len(self.written) <= REACH else []
        return [field for field in fields if not _ASIDE.search(field.key)]

    @property
    def is_none(self) -> bool:
        return self.text.lower().strip(" .\n") == "none"


def final_list(reply: L, rules: Mapping[str, Callable[[L], Items | None]]) -> Items | None:
    """What follows the last "Answer:" or "Final list:", or a bare list that ends the working."""
    sections = [x for x in _FINAL.split(reply.ending)[1:] if x.strip()]
    working, _, last = reply.ending.strip().rpartition("\n\n")
    above, names = working.rpartition("\n")[2], last.lower().split("\n")
    is_working = _MARKER.match(above) or (above.endswith((".", '."')) and above.count(" ") > 2)
    if is_working and not (sections or above.endswith(":") or " also " in above or names[40:]):
        is_restated = all(x in working.lower() and not _MARKER.match(x) for x in names)
        sections = [last] if is_restated or NONE.fullmatch(last) else []
    return first_reading(replace(reply, written=sections[-1]), rules) if sections else None


def says_none(reply: Listing) -> Items | None:
    """ "None" with a reason, or only sentences, of which one says that there is nothing to list."""
    texts = [line.text for line in reply.lines]
    if texts and NONE.match(texts[0]) and not any(" but " in x for x in texts[:1]):
        is_explained = all(" " in x and x.endswith(".") or ":" in x for x in texts[1:2])
        return (
            answered(() if is_explained else None) if is_explained or " " not in texts[0] else None
        )
    says_so = texts and NONE.search(texts[-1]) and all(x.endswith((".", ":")) for x in texts[:-1])
    is_listed = any(line.depth is not None for line in reply.lines[:-1])
    return answered(()) if says_so and not (is_listed or ABSTENTION.search(reply.ending)) else None


def _without_asides(rows: list[str]) -> Iterator[Line]:
    """An aside runs from its heading to the end of a paragraph, or to the list's next number."""
    in_aside = has_content = has_items = False
    count = 0
    for row, following in zip(rows, [*rows[1:], ""], strict=False):
        if not row.strip():
            in_aside = in_aside and not has_content
            continue
        if _RULE.match(row) or ("|" in row and "|" in following and _RULE.match(following)):
            continue
        marker = _MARKER.match(row)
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
