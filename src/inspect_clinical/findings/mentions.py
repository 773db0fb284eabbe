"""Each mention of a finding in a text, with its status, side and grade.

A sentence is cut into clauses, and a clause into phrases at commas and joining words. Every step
is one pass over those, so the time is linear in the text's length.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from inspect_clinical.findings.sentences import sentences
from inspect_clinical.findings.vocabulary import UNKNOWN, Term, vocabulary

PRESENT, UNCERTAIN, ABSENT = "present", "uncertain", "absent"
_NO_FINDING = "no finding"
_JOINS = {"comma", "and", "alternatives", "with", "explains", "bracket", "colon"}
_LISTS = {"comma", "and", "alternatives"}
_NOUNS = {"finding", "subject", "others"}
# How far a word reaches within a phrase. It also bounds the work for each mention.
_REACH = 12


@dataclass(slots=True)
class Mention:
    """One place where a text speaks of a finding."""

    name: str
    kind: str  # The name again, unless the vocabulary has a narrower kind.
    status: str
    words: frozenset[str]  # The vocabulary's terms around it.
    sides: frozenset[str] = frozenset()
    grades: frozenset[str] = frozenset()
    sentence: int = 0


@dataclass(slots=True)
class _Phrase:
    join: str  # The role of the term that began it.
    terms: list[Term] = field(default_factory=list)
    roles: set[str] = field(default_factory=set)
    mentions: list[Mention] = field(default_factory=list)


def mentions(text: str) -> list[Mention]:
    """Every mention of a finding, in order."""
    found: list[Mention] = []
    lead_in = PRESENT
    for number, sentence in enumerate(sentences(text)):
        terms = vocabulary().terms(sentence.text)
        status = lead_in if sentence.is_listed else PRESENT
        if terms and not sentence.is_listed:
            lead_in = _lead_in(terms)
        if not any(term.names for term in terms):
            continue
        for clause in _clauses(terms):
            for mention in _read_clause(clause, status):
                mention.sentence = number
                found.append(mention)
    return found


def _lead_in(terms: list[Term]) -> str:
    if len(terms) > 1 and terms[-1].role == "colon":
        if terms[-2].role in ("denies_next", "denies_either", "denies_last"):
            return ABSENT
        if "other_sections" in terms[-2].traits:
            return _NO_FINDING
    return PRESENT


def _clauses(terms: list[Term]) -> Iterator[list[_Phrase]]:
    clause = [_Phrase("")]
    for term in terms:
        if term.role == "breaks":
            yield clause
            clause = [_Phrase("")]
        elif term.role in _JOINS:
            clause.append(_Phrase(term.role))
        else:
            clause[-1].terms.append(term)
            clause[-1].roles.add(term.role)
    yield clause


def _read_clause(clause: list[_Phrase], status: str) -> list[Mention]:
    found: list[Mention] = []
    for phrase in clause:
        for index, term in enumerate(phrase.terms):
            role = term.role
            if role == "denies_next":
                status = ABSENT
            elif role in ("hedges_next", "hedges_either") and status == PRESENT:
                status = UNCERTAIN
            elif role == "not_findings":
                status = _NO_FINDING
            elif role == "affirms":
                status = PRESENT
            elif role in ("denies_last", "denies_either", "hedges_last"):
                for mention in phrase.mentions:
                    mention.status = UNCERTAIN if role == "hedges_last" else ABSENT
            elif term.names:
                near = phrase.terms[max(0, index - _REACH) : index + _REACH]
                words = frozenset(x.text for x in near if x is not UNKNOWN)
                for name in term.names:
                    entry = vocabulary().findings[name]
                    own = status
                    if words & entry.not_with:
                        continue
                    if role == "subject":
                        if words & entry.abnormal:
                            own = ABSENT if "denies_next" in phrase.roles else status
                        elif "normal" in phrase.roles:
                            own = ABSENT
                        else:
                            continue
                    mention = Mention(name, term.kind or name, own, words)
                    if entry.side != "none":
                        mention.sides = frozenset(s for x in near for s in x.sides)
                    mention.grades = frozenset(x.grade for x in near if x.grade)
                    phrase.mentions.append(mention)
        found += phrase.mentions
    return [mention for mention in found if mention.status != _NO_FINDING]
