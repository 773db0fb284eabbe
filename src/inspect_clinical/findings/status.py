"""Whether each mention is present, uncertain or absent: the scope of denials and hedges."""

from inspect_clinical.findings.phrases import (
    ABSENT,
    LIST_JOINS,
    NOUNS,
    PRESENT,
    REACH,
    UNCERTAIN,
    Mention,
    Phrase,
)
from inspect_clinical.findings.vocabulary import vocabulary

NOT_A_FINDING = "not a finding"
_FORWARD = {
    "denies_next": ABSENT,
    "denies_either": ABSENT,
    "ends_next": ABSENT,
    "hedges_next": UNCERTAIN,
    "hedges_either": UNCERTAIN,
    "not_findings": NOT_A_FINDING,
    "affirms": PRESENT,
}
_BACKWARD = {
    "denies_last": ABSENT,
    "denies_either": ABSENT,
    "hedges_last": UNCERTAIN,
    "hedges_either": UNCERTAIN,
    "not_findings_last": NOT_A_FINDING,
}
_CUES = frozenset(_FORWARD | _BACKWARD)
_HEDGES = ("hedges_next", "hedges_either")


def set_statuses(phrases: list[Phrase], status: str) -> None:
    """Give each mention of a sentence its status. `status` is what a list's lead-in implies."""
    for number, phrase in enumerate(phrases):
        if number and status != PRESENT and _ends_scope(phrases, number, status):
            status = PRESENT
        if _is_answer(phrases, number):
            _reach_back(phrases, number, [], ABSENT, is_bare=True)
            for mention in phrase.mentions:
                _set(mention, status)
        elif len(phrase.mentions) > 1 or not _CUES.isdisjoint(phrase.roles):
            status = _apply_cues(phrases, number, status)
        elif phrase.mentions:
            _set(phrase.mentions[0], status)
        if phrase.join == "alternatives":
            _doubt_alternatives(phrases[number - 1], phrase)


def _doubt_alternatives(first: Phrase, second: Phrase) -> None:
    """Neither side of "atelectasis or aspiration" is certain."""
    if first.mentions and all(term.role for term in first.after(first.mentions[-1].end)[1:]):
        _set(first.mentions[-1], UNCERTAIN)
    if second.mentions and (first.mentions or first.terms[-1].role == ""):
        _set(second.mentions[0], UNCERTAIN)


def _set(mention: Mention, status: str) -> None:
    """A later cue may add doubt or denial, and never takes one away."""
    if mention.is_normal:
        mention.status = ABSENT
    elif status != PRESENT and mention.status in (PRESENT, UNCERTAIN):
        mention.status = status


def _apply_cues(phrases: list[Phrase], number: int, status: str) -> str:
    """Read one phrase from left to right, and return the status in force at its end."""
    phrase = phrases[number]
    waiting, passed = phrase.mentions[::-1], list[Mention]()
    for index, term in enumerate(phrase.terms):
        role = "" if term.role == "denies_last" and _denies_nothing(phrase, index) else term.role
        if role in _BACKWARD and not (role in _FORWARD and _looks_forward(phrases, number, index)):
            is_bare = all(x.role in ("verbs", "seen", "described") for x in phrase.before(index))
            if passed or role not in _FORWARD or not _has_own_subject(phrase, index):
                _reach_back(phrases, number, passed[-REACH:], _BACKWARD[role], is_bare=is_bare)
            if _heads_a_list(phrases, number, index):
                status = _BACKWARD[role]
        elif role in _FORWARD and (role not in _HEDGES or status == PRESENT):
            status = _FORWARD[role]
        elif status == ABSENT and _runs_on(phrase, index):
            status = PRESENT
        while waiting and waiting[-1].end <= index:
            passed.append(waiting.pop())
            _set(passed[-1], status)
    return status


def _denies_nothing(phrase: Phrase, index: int) -> bool:
    """As in "a nodule, not seen on the prior film", and "the tube's tip is not seen"."""
    following = [term for term in phrase.after(index)[:2] if term.text not in ("on", "in")]
    if following and "earlier" in following[0].traits:
        return True
    subject = [term for term in phrase.before(index) if term.role != "verbs"]
    is_place = any(term.role == "places" and term.text != "of" for term in subject)
    return not is_place and any("landmarks" in term.traits for term in subject[:1])


def _heads_a_list(phrases: list[Phrase], number: int, index: int) -> bool:
    """As in "Not seen: effusion, pneumothorax"."""
    phrase, joins = phrases[number], [x.join for x in phrases[number : number + 2]]
    return joins == ["breaks", "colon"] and not phrase.mentions and not phrase.after(index)


def _runs_on(phrase: Phrase, index: int) -> bool:
    """Whether a full stop has been left out, as in "no pneumothorax small effusion"."""
    term = phrase.terms[index]
    is_start = (
        term.role in ("sites", "subject") or term.grade == "mild" or "persists" in term.traits
    )
    return is_start and phrase.role_at(index - 1) == "finding"


def _has_own_subject(phrase: Phrase, index: int) -> bool:
    """As in "otherwise negative" and "none on the left", which deny nothing before them."""
    is_adjective = not phrase.terms[index].text.endswith("ed")
    is_sided = any(term.sides for term in phrase.after(index))
    is_apart = phrase.join == "breaks" or phrase.role_at(index + 1) in ("", "sites")
    return is_sided or (is_adjective and is_apart)


def _looks_forward(phrases: list[Phrase], number: int, index: int) -> bool:
    """Whether a cue such as "resolved" or "likely" is about what follows it."""
    phrase = phrases[number]
    if phrase.terms[index].role == "hedges_either":
        is_explained = any(x.join == "explains" for x in phrases[number + 1 : number + 2])
        return phrase.role_at(index + 1) not in ("edge", "seen") or is_explained
    if index == 0 and [x.join for x in phrases[number : number + 2]] == ["colon", "colon"]:
        return False  # A form on one line: "Pneumothorax: None Effusion: Small".
    for term in phrase.after(index):
        if term.role in ("finding", "places") or term.role in _CUES:
            return term.role == "finding" and phrase.role_at(index - 1) != "finding"
    return False


def _is_answer(phrases: list[Phrase], number: int) -> bool:
    """Whether a phrase is the "no" of "Pneumothorax: no"."""
    phrase = phrases[number]
    if phrase.join != "colon" or not phrases[number - 1].mentions:
        return False
    heading = phrases[number - 1]
    if heading.roles == {"finding"} and "finding" not in phrase.roles:
        normal = vocabulary().findings[heading.mentions[-1].name].normal
        if phrase.roles == {"normal"} or any(term.text in normal for term in phrase.terms):
            return True
    return "denies_next" in phrase.roles and phrase.roles <= {"denies_next", "seen"}


def _reach_back(
    phrases: list[Phrase], number: int, own: list[Mention], status: str, *, is_bare: bool
) -> None:
    """Apply a cue to what is before it: in its own phrase, and in the list which that ends.

    `is_bare` says that the cue's phrase has no subject, as in "effusion, now resolved".
    """
    for mention in own:
        _set(mention, status)
    has_verb, is_list = "verbs" in phrases[number].roles, False
    for at in range(number, max(0, number - REACH), -1):
        join, above = phrases[at].join, phrases[at - 1]
        is_list = is_list or join in ("and", "alternatives")
        if not is_bare:
            is_joined = (is_list and join in LIST_JOINS) or (has_verb and join == "explains")
            if join == "and" and own and "singular" in phrases[number].traits:
                return
            if not is_joined or "verbs" in above.roles or "persists" in above.traits:
                return
        for mention in above.mentions[-REACH:]:
            _set(mention, status)
        is_bare = is_bare and not above.mentions and (has_verb or "" not in above.roles)


def _ends_scope(phrases: list[Phrase], number: int, status: str) -> bool:
    """Whether a denial or doubt stops before a phrase."""
    phrase, above = phrases[number], phrases[number - 1]
    if phrase.join == "colon":
        return above.role_at(len(above.terms) - 1) not in _CUES and status != UNCERTAIN
    if phrase.join in ("breaks", "with"):
        return True
    if phrase.join == "explains":
        return status == NOT_A_FINDING and "verbs" in above.roles
    return phrase.join in ("comma", "and") and _is_statement(phrases, number)


def _is_statement(phrases: list[Phrase], number: int) -> bool:
    """Whether a phrase after a comma or "and" says something new, and is not a list's next item."""
    phrase, above = phrases[number], phrases[number - 1]
    if phrase.role_at(0) in _HEDGES or "persists" in phrase.traits:
        return True
    if phrase.is_after_comma and not _CUES.isdisjoint(above.roles):
        return True  # A list of two has no comma: "emphysema without pneumonia, and scarring".
    for later in phrases[number + 1 : number + REACH]:
        if later.join == "alternatives":
            return False
        if later.join != "comma" or not _CUES.isdisjoint(later.roles):
            break
    is_general = "generalities" in above.terms[-1].traits and "examples" not in phrase.traits
    is_longstanding = "longstanding" in phrase.traits and not _has_gone(phrases, number)
    if is_general or is_longstanding or _is_about_its_subject(above):
        return True
    if "verbs" in phrase.roles and ("verbs" in above.roles or "subject" in phrase.roles):
        return True
    if phrase.role_at(0) == "subject" and phrase.terms[-1].text.endswith("ed"):
        return True  # "Heart enlarged" is a statement, and "mediastinal widening" an item.
    # One chest tube may be removed with another; but nobody denies only a mild finding.
    is_sided = any(term.sides for term in phrase.terms) and not _has_gone(phrases, number)
    return is_sided or any(term.grade in ("mild", "moderate") for term in phrase.terms)


def _has_gone(phrases: list[Phrase], number: int) -> bool:
    """Whether the list is of things removed or resolved, which are described as fully as any."""
    return any("ends_next" in x.roles for x in phrases[max(0, number - REACH) : number])


def _is_about_its_subject(phrase: Phrase) -> bool:
    """As in "the heart is not enlarged", where nothing is left for a list to add to."""
    roles = [term.role for term in phrase.terms[-REACH:] if term.role in NOUNS | _CUES]
    return len(roles) > 1 and roles[-1] in _CUES and roles[-2] in NOUNS
