"""Each mention of a finding in a text, with its status, side and grade."""

from collections.abc import Iterator

from inspect_clinical.findings.details import set_details
from inspect_clinical.findings.links import link
from inspect_clinical.findings.phrases import (
    ABSENT,
    NOUNS,
    PRESENT,
    UNCERTAIN,
    Mention,
    Phrase,
    phrases_of,
)
from inspect_clinical.findings.sentences import sentences
from inspect_clinical.findings.status import NOT_A_FINDING, set_statuses
from inspect_clinical.findings.subjects import add_predicate, is_called_normal
from inspect_clinical.findings.vocabulary import Term, vocabulary

_DENIALS = ("denies_next", "denies_either", "denies_last", "ends_next")


def mentions(text: str) -> list[Mention]:
    """Every mention of a finding or a sign, in order."""
    found: list[Mention] = []
    last = None
    for terms, status in _statements(text):
        phrases = phrases_of(terms)
        _add_mentions(phrases)
        set_statuses(phrases, status)
        set_details(phrases)
        link(phrases, last, refers_back="refers_back" in terms[0].traits)
        _drop_headings(phrases)
        for phrase in phrases:
            for last in phrase.mentions:
                if _is_kept(last):
                    found.append(_finished(last))
    return found


def _statements(text: str) -> Iterator[tuple[list[Term], str]]:
    """The sentences that name something, each with the status that its lead-in implies."""
    lead_in, lead_in_depth = PRESENT, 0
    is_after_colon = is_other_section = False
    heading: list[Term] = []  # A line such as "Pneumothorax:", which the next one completes.
    for sentence in sentences(text):
        terms = vocabulary().terms(sentence.text)
        if not terms:
            continue
        if not is_after_colon and sentence.depth <= lead_in_depth:
            lead_in = PRESENT
        is_after_colon = terms[-1].role == "colon"
        if len(terms) == 1 and not heading and _leads_in(terms[0]):
            lead_in, lead_in_depth = (
                ABSENT if terms[0].role == "denies_next" else NOT_A_FINDING,
                sentence.depth,
            )
            continue
        is_other_section = is_other_section and not sentence.is_first
        is_headed = any(term.role == "colon" for term in terms)
        if is_other_section or is_headed:
            terms, is_other_section = _without_other_sections(terms, is_other_section)
        if heading and is_headed and (is_after_colon or not sentence.depth):
            if _is_sentence(heading):
                yield heading, PRESENT
            heading = []
        if is_after_colon:
            lead_in = NOT_A_FINDING if is_other_section else _implied(terms)
            lead_in_depth = sentence.depth
            heading = terms if _names_something(terms) else []
        elif heading:
            yield heading + terms, PRESENT
            heading = []
        elif _names_something(terms):
            yield terms, lead_in
    if _is_sentence(heading):
        yield heading, PRESENT


def _names_something(terms: list[Term]) -> bool:
    return any(term.role in NOUNS for term in terms)


def _leads_in(term: Term) -> bool:
    """Whether a line of one term, such as "Pertinent negatives", heads a list without a colon."""
    return term.role == "denies_next" or "other_sections" in term.traits


def _is_sentence(heading: list[Term]) -> bool:
    """Whether words before a colon say something themselves, unlike "Support devices:"."""
    return len(heading) > 2


def _implied(lead_in: list[Term]) -> str:
    """What a line that ends in a colon makes of the list under it."""
    cue = next((term for term in lead_in[-2::-1] if term.role != "seen"), None)
    if cue and cue.role in _DENIALS:
        return ABSENT
    is_hedged = any(term.role in ("hedges_next", "hedges_either") for term in lead_in[-4:])
    return UNCERTAIN if is_hedged else PRESENT


def _without_other_sections(terms: list[Term], is_other: bool) -> tuple[list[Term], bool]:
    """Leave out what follows a heading such as "History:", up to the next heading."""
    kept: list[Term] = []
    for term, following in zip(terms, [*terms[1:], None], strict=True):
        if following and following.role == "colon":
            is_heading = "finding_sections" in term.traits or term is terms[0]
            is_other = "other_sections" in term.traits or (is_other and not is_heading)
        if not is_other:
            kept.append(term)
    return kept, is_other


def _add_mentions(phrases: list[Phrase]) -> None:
    for number, phrase in enumerate(phrases):
        for index, term in enumerate(phrase.terms):
            if term.role == "finding":
                is_normal = is_called_normal(phrase, index)
                for name in term.names:
                    phrase.mentions.append(
                        Mention(name, index, index, term.kinds, is_normal=is_normal)
                    )
            elif term.role == "others":
                phrase.mentions.append(Mention("", index, index, term.kinds))
            elif term.role == "subject":
                for name in term.names:
                    add_predicate(phrases, number, index, name)
    for phrase in phrases:
        if len(phrase.mentions) > 1:
            phrase.mentions.sort(key=lambda mention: mention.end)


def _drop_headings(phrases: list[Phrase]) -> None:
    """In "Pneumothorax: there is no pneumothorax" the first word claims nothing."""
    colon = next((n for n, phrase in enumerate(phrases) if phrase.join == "colon"), 0)
    below = {mention.name for phrase in phrases[colon:] for mention in phrase.mentions}
    for phrase in phrases[:colon]:
        if phrase.roles == {"finding"}:
            phrase.mentions = [x for x in phrase.mentions if x.name not in below]


def _is_kept(mention: Mention) -> bool:
    if mention.status == NOT_A_FINDING:
        return False
    if not mention.name:
        return bool(mention.kinds)
    is_elsewhere = mention.words & vocabulary().findings[mention.name].not_with
    return not is_elsewhere or bool(mention.words & vocabulary().in_chest)


def _finished(mention: Mention) -> Mention:
    if not mention.name:
        return mention
    entry = vocabulary().findings[mention.name]
    mention.kinds |= {entry.kind_by_word[x] for x in mention.words if x in entry.kind_by_word}
    mention.kinds = mention.kinds or frozenset({mention.name})
    if entry.side == "none":
        mention.sides, mention.graded_sides = frozenset(), frozenset()
    if not entry.is_abnormality:
        mention.grades, mention.graded_sides = frozenset(), frozenset()
    return mention
