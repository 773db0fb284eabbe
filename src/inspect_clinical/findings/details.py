"""The side, grade and describing words of each mention, and which mentions explain each other."""

from collections.abc import Iterator
from itertools import pairwise, product

from inspect_clinical.findings.phrases import NOUNS, REACH, Mention, Phrase
from inspect_clinical.findings.vocabulary import SIDES, Term, vocabulary

_HEDGES = frozenset({"hedges_next", "hedges_either"})
_DESCRIBING = frozenset({"sites", "places", "seen", "verbs", "described"})


def set_details(phrases: list[Phrase]) -> None:
    """Describe each mention of a sentence by the words of its own phrase, then by loose ones."""
    for phrase in phrases:
        for mention in phrase.mentions:
            _describe(mention, phrase)
    _attach_loose_phrases(phrases)
    for phrase in phrases:
        for mention in phrase.mentions:
            if not mention.sides and not vocabulary().paired_sites.isdisjoint(mention.words):
                mention.sides = frozenset(SIDES["bilateral"])


def link(phrases: list[Phrase], last: Mention | None, *, refers_back: bool) -> None:
    """Group each mention with the one that it explains, and share a side that is stated once.

    `last` is the mention before the sentence, which "This may be atelectasis" refers back to.
    """
    placed = list(_placed(phrases))
    if placed and last:
        placed[0][0].group = last.group + (not refers_back)
        if refers_back:
            _share(last, placed[0][0])
    for (first, above, _), (second, phrase, joins) in pairwise(placed):
        is_same = _is_same_thing(first, second, phrase, joins)
        second.group = first.group + (not is_same)
        if is_same:
            _share(first, second)
        elif _is_beside(above, phrase, joins):
            _share(first, second, is_guess=True)
        if joins == ["alternatives"] and second.start == 0 and second.name:
            second.grades = second.grades or first.grades
    for (second, phrase, joins), (first, above, _) in pairwise(reversed(placed)):
        is_listed = joins in (["alternatives"], ["and"]) and "sites" not in above.roles
        if is_listed and not any(x.sides for x in phrase.before(second.start)):
            _share(second, first, is_guess=joins == ["and"])


def _placed(phrases: list[Phrase]) -> Iterator[tuple[Mention, Phrase, list[str]]]:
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


def _describe(mention: Mention, phrase: Phrase) -> None:
    before, after = _leading(phrase, mention.start), _trailing(phrase, mention.end)
    own = phrase.terms[mention.start : mention.end + 1]
    mention.words |= {term.text for term in (*before, *own, *after) if term.text}
    mention.sides = _sides(before + own)
    if not mention.sides and not _is_where_it_ends(mention, after):
        mention.sides = _sides(after)
    count = next((n for n in range(len(before)) if _ends_grades(before, n)), len(before))
    mention.grades = _grades(phrase, mention.start - count, mention.end + 1, mention)
    stop = mention.end + len(after) + 1
    is_said_after = after and after[-1].role and phrase.role_at(stop) not in NOUNS
    if is_said_after and not mention.grades:
        mention.grades = _grades(phrase, mention.end + 1, stop, mention)
    mention.graded_sides = frozenset(product(mention.sides, mention.grades))


def _is_where_it_ends(mention: Mention, after: list[Term]) -> bool:
    """Whether a side after a name is not the thing's own, as in "tube in the right bronchus"."""
    if not mention.name or vocabulary().findings[mention.name].side != "before":
        return False
    return not any(term.text in ("on", "via") for term in after[:2])


def _leading(phrase: Phrase, start: int) -> list[Term]:
    """The terms before a mention that describe it, nearest first."""
    terms = phrase.before(start)
    for count, term in enumerate(terms):
        if term.role in NOUNS and count:
            # In "opacity at the left base obscuring the heart", the place is the opacity's.
            is_theirs = any(x.role == "places" and x.text != "of" for x in terms[:count])
            return [x for x in terms[:count] if not (is_theirs and x.sides)]
    return terms


def _trailing(phrase: Phrase, end: int) -> list[Term]:
    """The terms after a mention that describe it."""
    terms = phrase.after(end)
    for count, term in enumerate(terms):
        if term.role in NOUNS and count:
            is_place = any(x.role == "places" for x in terms[:count])
            return terms[:count] if is_place else []
    return terms


def _ends_grades(before: list[Term], at: int) -> bool:
    """Whether a grade further back is another's, as in "mild blunting by an effusion"."""
    is_range = before[at].text == "to" and any(x.grade for x in before[max(0, at - 1) : at])
    return before[at].role in ("places", "verbs", "hedges_next", "affirms") and not is_range


def _sides(terms: list[Term]) -> frozenset[str]:
    return frozenset(side for term in terms for side in term.sides)


def _grades(phrase: Phrase, start: int, stop: int, mention: Mention | None) -> frozenset[str]:
    """The grades among some terms, but not that of a change, as in "slightly larger"."""
    own = (mention.start, mention.end) if mention else ()
    grades = set()
    for at in range(start, min(stop, start + 2 * REACH)):
        term = phrase.terms[at]
        if not term.grade or (at and "formerly" in phrase.terms[at - 1].traits):
            continue
        if not (at in own and "sizes" in term.traits):
            is_of_change = any("changes" in x.traits for x in phrase.terms[at + 1 : at + 2])
            # "Is mildly increased" is a size, and "has mildly increased" a change.
            is_size = at + 1 in own and phrase.terms[at - 1].text not in ("has", "have")
            if is_size or not is_of_change:
                grades.add(term.grade)
    return frozenset(grades)


def _attach_loose_phrases(phrases: list[Phrase]) -> None:
    """Give a phrase that holds only a side, site or grade to the mention that it describes."""
    last: Mention | None = None
    is_placed_after = False  # As in "opacity in the right upper lobe", which a list may go on from.
    loose: list[Phrase] = []
    for phrase, following in pairwise([*phrases, Phrase("breaks")]):
        if phrase.mentions:
            _add(phrase.mentions[0] if _takes_loose(phrase, loose) else last, loose)
            last, loose = phrase.mentions[-1], []
            is_placed_after = any(x.role == "places" for x in phrase.after(last.end))
        elif not phrase.roles <= _DESCRIBING and _dangles(phrase, following):
            _add(last, loose)
            last, loose = None, [phrase]
        elif not phrase.roles <= _DESCRIBING:
            if last and not last.sides and _places_something(phrase):
                last.sides, last.is_side_guessed = _sides(phrase.terms), True
            _add(last, loose if phrase.join not in ("and", "alternatives") else [])
            last, loose = None, []
        elif phrase.join == "breaks":
            _add(last, loose)
            last, loose = None, [phrase]
        elif last and not loose and _looks_back(phrase, is_placed_after):
            _add(last, [phrase])
        else:
            loose.append(phrase)
    _add(last, loose)


def _dangles(phrase: Phrase, following: Phrase) -> bool:
    """As the first half of "healed right sixth and left ninth rib fractures" does."""
    ends = ("sites", "described")
    is_parallel = phrase.role_at(len(phrase.terms) - 1) in ends and following.role_at(0) in ends
    return is_parallel and following.join == "and" and phrase.roles.isdisjoint(("normal", *NOUNS))


def _places_something(phrase: Phrase) -> bool:
    """As the end of "atelectasis, platelike in the right upper lobe" does."""
    is_place = "places" in phrase.roles and phrase.role_at(len(phrase.terms) - 1) == "sites"
    return is_place and phrase.join == "comma" and phrase.roles.isdisjoint(("verbs", "normal"))


def _looks_back(phrase: Phrase, is_placed_after: bool) -> bool:
    is_place = any(term.role == "places" and term.text != "to" for term in phrase.terms)
    return is_placed_after or is_place or phrase.join in ("colon", "bracket")


def _takes_loose(phrase: Phrase, loose: list[Phrase]) -> bool:
    """As in "small left and large right effusions", or "on the left, there is an effusion"."""
    if not loose or phrase.join in ("and", "alternatives", "colon"):
        return True
    return loose[0].join == "breaks" or (phrase.join == "comma" and loose[-1].join == "with")


def _add(mention: Mention | None, phrases: list[Phrase]) -> None:
    if mention:
        for phrase in phrases:
            mention.words |= {term.text for term in phrase.terms}
            sides, grades = _sides(phrase.terms), _grades(phrase, 0, len(phrase.terms), None)
            mention.sides |= sides
            mention.grades |= grades
            mention.graded_sides |= set(product(sides, grades))
