"""Which mentions explain each other, and so share a side: "left opacity, likely atelectasis"."""

from collections.abc import Iterator
from itertools import pairwise

from inspect_clinical.findings.phrases import ABSENT, LIST_JOINS, UNCERTAIN, Mention, Phrase
from inspect_clinical.findings.vocabulary import vocabulary

_Placed = tuple[Mention, Phrase, list[str]]
_HEDGES = ("hedges_next", "hedges_either")


def link(phrases: list[Phrase], last: Mention | None, *, refers_back: bool) -> None:
    """Group each mention with the one that it explains, and share a side that is stated once.

    `last` is the mention before the sentence, which "This may be atelectasis" refers back to.
    """
    placed = list(_placed(phrases))
    if placed and last:
        placed[0][0].group = last.group if refers_back else last.group + 1
        if refers_back:
            _share(last, placed[0][0])
    _link_forward(placed)
    # As in "atelectasis or scarring at the left base".
    for (second, phrase, joins), (first, above, _) in pairwise(reversed(placed)):
        is_listed = joins in (["alternatives"], ["and"]) and "sites" not in above.roles
        if is_listed and not any(x.sides for x in phrase.before(second.start)):
            _share(second, first, is_guess=joins == ["and"])


def _link_forward(placed: list[_Placed]) -> None:
    is_same, giver = False, None
    for (first, above, _), (second, phrase, joins) in pairwise(placed):
        if first.sides or not is_same or not giver:
            giver = first
        # As in "opacity due to atelectasis and effusion". In a doubtful list, that is no guess.
        is_next_cause = is_same and set(joins) <= LIST_JOINS and "sites" not in phrase.roles
        is_differential = is_next_cause and second.status == UNCERTAIN and not second.sides
        is_same = is_differential or _is_same_thing(first, second, phrase, joins)
        second.group = first.group if is_same else first.group + 1
        if is_same:
            _share(giver, second)
        elif (is_next_cause and joins == ["and"]) or _is_beside(above, phrase, joins):
            _share(giver, second, is_guess=True)
        if joins == ["alternatives"] and second.start == 0:
            _share_description(first, second)


def _share_description(first: Mention, second: Mention) -> None:
    """As in "mild scarring or atelectasis", and "no suspicious mass or nodule"."""
    if second.status != ABSENT:
        second.grades = second.grades or first.grades
    elif second.name == first.name:
        second.words |= first.words


def _placed(phrases: list[Phrase]) -> Iterator[_Placed]:
    """Each mention, its phrase, and the joins since the mention before."""
    joins: list[str] = []
    for phrase in phrases:
        joins.append(phrase.join)
        for mention in phrase.mentions:
            yield mention, phrase, joins
            joins = []


def _is_same_thing(first: Mention, second: Mention, phrase: Phrase, joins: list[str]) -> bool:
    is_hedged = any(term.role in _HEDGES for term in phrase.before(second.start))
    if joins and ("explains" in joins or joins[-1] in ("alternatives", "bracket", "colon")):
        return True
    if joins and (joins[-1] in ("and", "with") or second.sides):
        return False
    if is_hedged and not (joins and second.grades):
        return True
    if not joins and second.start - first.end < 2:
        return True
    # As in "left basilar opacity, atelectasis or pneumonia".
    is_explained = first.name and second.name in vocabulary().said_by[first.name]
    is_sign = not first.name and first.kinds
    return bool(is_explained or is_sign) and not second.sides and "breaks" not in joins


def _is_beside(above: Phrase, phrase: Phrase, joins: list[str]) -> bool:
    """As in "left lower lobe pneumonia and a small effusion", where one place may be for both."""
    is_listed = joins in (["and"], ["with"]) and "verbs" not in phrase.roles
    return is_listed and "sites" in above.roles and "sites" not in phrase.roles


def _share(giver: Mention, taker: Mention, *, is_guess: bool = False) -> None:
    if not taker.sides and (not taker.name or vocabulary().findings[taker.name].side == "shared"):
        taker.sides, taker.is_side_guessed = giver.sides, is_guess or giver.is_side_guessed
