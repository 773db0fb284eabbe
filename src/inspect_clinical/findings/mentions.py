"""Each mention of a finding in a text, with its status, side and grade."""

from collections.abc import Iterator

from inspect_clinical.findings.details import link, set_details
from inspect_clinical.findings.phrases import ABSENT, PRESENT, Mention, Phrase, phrases_of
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
    lead_in, is_next, is_other_section = PRESENT, False, False
    heading: list[Term] = []
    for sentence in sentences(text):
        terms = vocabulary().terms(sentence.text)
        if not terms:
            continue
        if len(terms) == 1 and not heading and _leads_in(terms[0]):
            terms += vocabulary().terms(":")
        if not (sentence.is_listed or is_next):
            lead_in = PRESENT
        has_colon = terms[-1].role == "colon"
        is_other_section = is_other_section and not sentence.is_first
        if is_other_section or any(term.role == "colon" for term in terms):
            terms, is_other_section = _without_other_sections(terms, is_other_section)
        is_next = not terms or terms[-1].role == "colon"
        if is_next:
            if heading and _is_sentence(heading):
                yield heading, lead_in
            if terms or has_colon:
                lead_in = _implied(terms, is_other_section)
            else:
                is_next = False
            heading = terms if any(term.names for term in terms) else []
            continue
        if heading and not sentence.is_listed and any(x.role == "colon" for x in terms[:4]):
            heading = heading if _is_sentence(heading) else []
        terms, heading = heading + terms, []
        if any(term.names or term.role == "others" for term in terms):
            yield terms, lead_in
    if heading and _is_sentence(heading):
        yield heading, PRESENT


def _leads_in(term: Term) -> bool:
    """Whether a line of one term, such as "Pertinent negatives", heads a list without a colon."""
    return term.role == "denies_next" or "other_sections" in term.traits


def _is_sentence(heading: list[Term]) -> bool:
    """Whether words before a colon say something themselves, unlike "Support devices:"."""
    return len(heading) > 2


def _implied(lead_in: list[Term], is_other_section: bool) -> str:
    """What a line that ends in a colon makes of the list under it."""
    if is_other_section:
        return NOT_A_FINDING
    cue = next((term for term in lead_in[-2::-1] if term.role != "seen"), None)
    return ABSENT if cue and cue.role in _DENIALS else PRESENT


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
    return vocabulary().findings[mention.name].not_with.isdisjoint(mention.words)


def _finished(mention: Mention) -> Mention:
    if not mention.name:
        return mention
    entry = vocabulary().findings[mention.name]
    mention.kinds |= {entry.kind_by_word[x] for x in mention.words if x in entry.kind_by_word}
    mention.kinds = mention.kinds or frozenset({mention.name})
    if entry.side == "none":
        mention.sides = frozenset()
    if not entry.is_abnormality:
        mention.grades = frozenset()
    return mention
