"""Findings that are said in two parts, as in "the heart is stable and mildly enlarged"."""

from collections.abc import Iterator

from inspect_clinical.findings.phrases import NOUNS, REACH, UNCERTAIN, Mention, Phrase
from inspect_clinical.findings.vocabulary import Entry, Term, vocabulary

_Place = tuple[Phrase, int]


def add_predicate(phrases: list[Phrase], number: int, index: int, name: str) -> None:
    """Add a mention where something is said of the subject at `phrases[number].terms[index]`."""
    phrase, entry = phrases[number], vocabulary().findings[name]
    if phrase.role_at(index + 1) in ("finding", "others"):  # As in "cardiac pacemaker".
        return
    found = (
        _said_before(phrase, index, entry)
        or _said_after(phrases, number, index, entry)
        or _shared(phrases, number, index, entry)
    )
    if not found:
        return
    (home, at), subject = found, phrase.terms[index].text
    start, end = sorted((index, at)) if home is phrase else (at, at)
    is_taken = any(
        (x.start, x.end) == (start, end) and x.words == {subject} for x in home.mentions[-2:]
    )
    if is_taken and not _is_normal(home.terms[at], entry):
        return  # An "enlarged cardiomediastinal silhouette" is one finding, the first that it fits.
    mention = Mention(name, start, end, is_normal=_is_normal(home.terms[at], entry))
    mention.words = frozenset({subject})
    if mention.is_normal and (further := _range_end(phrases, number, found, entry)):
        home, mention.start = further
        mention.end, mention.is_normal, mention.status = mention.start, False, UNCERTAIN
    home.mentions.append(mention)


def is_called_normal(phrase: Phrase, index: int) -> bool:
    """As in "vascular engorgement is within normal limits"."""
    if "normal" not in phrase.roles or phrase.role_at(index + 1) != "verbs":
        return False
    return "normal" in (phrase.role_at(index + 2), phrase.role_at(index + 3))


def _is_normal(term: Term, entry: Entry) -> bool:
    return term.role == "normal" or term.text in entry.normal


def _is_predicate(term: Term, entry: Entry) -> bool:
    return term.text in entry.abnormal or _is_normal(term, entry)


def _said_before(phrase: Phrase, index: int, entry: Entry) -> _Place | None:
    """As in "enlarged heart" and "fluid in the left pleural space"."""
    for distance, term in enumerate(phrase.before(index)[:4], 1):
        at = index - distance
        if _is_predicate(term, entry):
            return phrase, at
        is_link = term.role == "places" and _is_predicate(phrase.terms[max(0, at - 1)], entry)
        if term.role not in ("", "sites", "described") and not is_link:
            break
    return None


def _said_after(phrases: list[Phrase], number: int, index: int, entry: Entry) -> _Place | None:
    """As in "heart size and vessels are normal", but not "stable heart, enlarged hila"."""
    if any(x.role == "places" and x.text != "of" for x in phrases[number].before(index)[:1]):
        return None  # In "the opacity behind the heart is large", the heart is only a place.
    is_complete = False  # Whether the subject has had something said of it.
    for phrase in phrases[number : number + 5]:
        is_own = phrase is phrases[number]
        is_listed = not is_complete and phrase.join in ("and", "comma", "alternatives")
        for at in range(index + 1 if is_own else 0, len(phrase.terms))[:REACH]:
            term = phrase.terms[at]
            if _is_predicate(term, entry):
                return None if _describes_next(phrase, at, is_own) else (phrase, at)
            is_other = term.role in NOUNS or (term.role in ("", "sites") and not is_own)
            is_heading = phrase.join == "colon" and term.role != "finding"
            if is_other and not (is_listed or is_heading) and (is_complete or not is_own):
                return None
            if term.role == "finding":
                return None
            is_complete = is_complete or term.role == "verbs"
        is_complete = is_complete or "persists" in phrase.traits
    return None


def _describes_next(phrase: Phrase, at: int, is_own: bool) -> bool:
    """Whether an adjective belongs to the words after it, and not to the subject before."""
    term = phrase.terms[at]
    if term.text.endswith(" of"):
        return True
    # As in "obscured by a large collection".
    leading = next((x for x in phrase.before(at) if x.role != "described"), term)
    if term.role != "normal" and leading.text.rpartition(" ")[2] in ("by", "from"):
        return True
    following = next(
        (x.role for x in phrase.after(at) if not (x.sides and x.role == "described")), "edge"
    )
    if following in NOUNS or following == "sites":
        return not (is_own and term.role == "normal")
    return following == "" and not is_own and "verbs" not in phrase.roles and phrase.join != "colon"


def _shared(phrases: list[Phrase], number: int, index: int, entry: Entry) -> _Place | None:
    """As in "normal heart size and mediastinum"."""
    phrase = phrases[number]
    if phrase.join != "and" or index > 1 or phrase.after(index) or "persists" in phrase.traits:
        return None
    above = phrases[number - 1]
    if above.role_at(len(above.terms) - 1) != "subject":
        return None
    return _said_before(above, len(above.terms) - 1, entry)


def _range_end(phrases: list[Phrase], number: int, normal: _Place, entry: Entry) -> _Place | None:
    """The abnormal end of a range such as "top normal to mildly enlarged"."""
    for count, (phrase, at) in enumerate(_onward(phrases[number : number + 6], normal)):
        term = phrase.terms[at]
        if count == 0 and term.text != "to" and not (at == 0 and phrase.join == "alternatives"):
            break
        if term.text in entry.abnormal:
            return phrase, at
        if count == 2:
            break
    return None


def _onward(phrases: list[Phrase], place: _Place) -> Iterator[_Place]:
    has_passed = False
    for phrase in phrases:
        if has_passed or phrase is place[0]:
            first = 0 if has_passed else place[1] + 1
            yield from ((phrase, at) for at in range(first, len(phrase.terms)))
            has_passed = True
