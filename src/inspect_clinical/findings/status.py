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
        if _CUES.isdisjoint(phrase.roles):
            for mention in phrase.mentions:
                _set(mention, status)
        elif _is_answer(phrases, number):
            _reach_back(phrases, number, [], ABSENT, is_bare=True)
        else:
            status = _apply_cues(phrases, number, status)
        if phrase.join == "alternatives" and phrase.mentions and phrases[number - 1].mentions:
            _set(phrases[number - 1].mentions[-1], UNCERTAIN)
            _set(phrase.mentions[0], UNCERTAIN)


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
        role = term.role
        if role in _BACKWARD and not (role in _FORWARD and _looks_forward(phrases, number, index)):
            is_bare = all(x.role in ("verbs", "seen", "described") for x in phrase.before(index))
            if passed or role not in _FORWARD or not _has_own_subject(phrase, index):
                _reach_back(phrases, number, passed[-REACH:], _BACKWARD[role], is_bare=is_bare)
        elif role in _FORWARD and (role not in _HEDGES or status == PRESENT):
            status = _FORWARD[role]
        while waiting and waiting[-1].end <= index:
            passed.append(waiting.pop())
            _set(passed[-1], status)
    return status


def _has_own_subject(phrase: Phrase, index: int) -> bool:
    """As in "negative chest" and "none on the left", which deny nothing in the phrase before."""
    is_adjective = not phrase.terms[index].text.endswith("ed")
    is_sided = any(term.sides for term in phrase.after(index))
    return is_sided or (is_adjective and phrase.role_at(index + 1) in ("", "sites"))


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
    is_only_cue = phrase.roles <= {"denies_next", "seen"}
    return phrase.join == "colon" and is_only_cue and bool(phrases[number - 1].mentions)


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
            if not is_joined or "verbs" in above.roles or above.has("persists"):
                return
        for mention in above.mentions[-REACH:]:
            _set(mention, status)
        is_bare = is_bare and not above.mentions and (has_verb or "" not in above.roles)


def _ends_scope(phrases: list[Phrase], number: int, status: str) -> bool:
    """Whether a denial or doubt stops before a phrase."""
    phrase, above = phrases[number], phrases[number - 1]
    if phrase.join == "colon":
        return above.role_at(len(above.terms) - 1) not in _FORWARD and status != UNCERTAIN
    if phrase.join in ("breaks", "with"):
        return True
    if phrase.join == "explains":
        return status == NOT_A_FINDING and "verbs" in above.roles
    return phrase.join in ("comma", "and") and _is_statement(phrases, number)


def _is_statement(phrases: list[Phrase], number: int) -> bool:
    """Whether a phrase after a comma or "and" says something new, and is not a list's next item."""
    phrase, above = phrases[number], phrases[number - 1]
    if phrase.role_at(0) in _HEDGES or phrase.has("persists"):
        return True
    for later in phrases[number + 1 : number + REACH]:
        if later.join == "alternatives":
            return False
        if later.join != "comma" or not _CUES.isdisjoint(later.roles):
            break
    is_general = "generalities" in above.terms[-1].traits and not phrase.has("examples")
    if is_general or _is_about_its_subject(above):
        return True
    if "verbs" in phrase.roles and ("verbs" in above.roles or "subject" in phrase.roles):
        return True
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
