"""The side, grade and describing words of each mention, and which mentions explain each other."""

from collections.abc import Iterator
from itertools import pairwise

from inspect_clinical.findings.phrases import NOUNS, REACH, Mention, Phrase
from inspect_clinical.findings.vocabulary import Term, vocabulary

_HEDGES = frozenset({"hedges_next", "hedges_either"})
_DESCRIBING = frozenset({"sites", "places", "seen", "verbs", "described"})


def set_details(phrases: list[Phrase]) -> None:
    """Describe each mention of a sentence by the words of its own phrase, then by loose ones."""
    for phrase in phrases:
        for mention in phrase.mentions:
            _describe(mention, phrase)
    _attach_loose_phrases(phrases)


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
        is_beside = joins in (["and"], ["with"]) and "sites" not in phrase.roles
        if is_same or (is_beside and "sites" in above.roles and _is_bare(second, phrase)):
            _share(first, second)
    for (second, phrase, joins), (first, above, _) in pairwise(reversed(placed)):
        is_listed = joins in (["alternatives"], ["and"]) and "sites" not in above.roles
        if is_listed and not any(x.sides for x in phrase.before(second.start)):
            _share(second, first)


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
    if not joins:
        return is_hedged or second.start - first.end < 2
    if "explains" in joins or joins[-1] in ("alternatives", "bracket", "colon"):
        return True
    return is_hedged and joins[-1] not in ("and", "with") and not (second.sides or second.grades)


def _is_bare(mention: Mention, phrase: Phrase) -> bool:
    return mention.start == 0 and "verbs" not in phrase.roles


def _share(giver: Mention, taker: Mention) -> None:
    if not taker.sides and (not taker.name or vocabulary().findings[taker.name].side == "shared"):
        taker.sides = giver.sides


def _describe(mention: Mention, phrase: Phrase) -> None:
    before, after = _leading(phrase, mention.start), _trailing(phrase, mention.end)
    own = phrase.terms[mention.start : mention.end + 1]
    mention.words |= {term.text for term in (*before, *own, *after) if term.text}
    mention.sides = _sides(before + own)
    if not mention.sides and not _is_sided_before(mention):
        mention.sides = _sides(after)
    stop = next((n for n, x in enumerate(before) if _ends_grades(before, n)), len(before))
    mention.grades = _grades(phrase, mention.start - stop, mention.end + 1, mention.end)
    if not mention.grades and phrase.role_at(mention.end + len(after) + 1) not in NOUNS:
        stop = mention.end + len(after) + 1
        is_predicate = "" not in {term.role for term in after[-1:]}
        mention.grades = _grades(phrase, mention.end + 1, stop, -1) if is_predicate else frozenset()


def _is_sided_before(mention: Mention) -> bool:
    return bool(mention.name) and vocabulary().findings[mention.name].side == "before"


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


def _grades(phrase: Phrase, start: int, stop: int, predicate: int) -> frozenset[str]:
    """The grades among some terms, but not that of a change, as in "slightly larger"."""
    grades = set()
    for at in range(start, min(stop, start + 2 * REACH)):
        if grade := phrase.terms[at].grade:
            following = phrase.terms[at + 1 : at + 2]
            if at + 1 == predicate or not any("changes" in x.traits for x in following):
                grades.add(grade)
    return frozenset(grades)


def _attach_loose_phrases(phrases: list[Phrase]) -> None:
    """Give a phrase that holds only a side, site or grade to the mention that it describes."""
    last: Mention | None = None
    is_placed_after = False  # As in "opacity in the right upper lobe", which a list may go on from.
    loose: list[Phrase] = []
    for phrase in phrases:
        if phrase.mentions:
            _add(phrase.mentions[0] if _takes_loose(phrase, loose) else last, loose)
            last, loose = phrase.mentions[-1], []
            is_placed_after = any(x.role == "places" for x in phrase.after(last.end))
        elif not phrase.roles <= _DESCRIBING:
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
            mention.sides |= _sides(phrase.terms)
            mention.grades |= _grades(phrase, 0, len(phrase.terms), -1)
