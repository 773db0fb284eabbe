"""The side, grade and describing words of each mention."""

from itertools import pairwise, product, takewhile

from inspect_clinical.findings.phrases import NOUNS, REACH, Mention, Phrase
from inspect_clinical.findings.vocabulary import SIDES, Term, vocabulary

_DESCRIBING = frozenset({"sites", "places", "seen", "verbs", "described", "hedges_either"})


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
            # In "opacity at the left base obscuring a nodule", the place is the opacity's.
            if any(x.role == "places" and x.text != "of" for x in terms[:count]):
                return list(takewhile(lambda x: x.role in ("described", "sites"), terms))
            return terms[:count]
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
    if following.join != "and" or not phrase.roles.isdisjoint(("normal", *NOUNS)):
        return False
    is_parallel = any(term.sides or term.role == "sites" for term in following.terms[:3])
    return is_parallel and phrase.role_at(len(phrase.terms) - 1) in ("sites", "described")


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
