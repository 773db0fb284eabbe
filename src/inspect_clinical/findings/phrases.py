"""A sentence as phrases, cut at commas and joining words, and the things that each one names."""

from dataclasses import dataclass, field

from inspect_clinical.findings.vocabulary import Term

PRESENT, UNCERTAIN, ABSENT = "present", "uncertain", "absent"
NOUNS = frozenset({"finding", "subject", "others"})
LIST_JOINS = frozenset({"comma", "and", "alternatives"})
_JOINS = LIST_JOINS | {"with", "explains", "bracket", "colon", "breaks"}
# No rule looks further than this many terms or phrases, which keeps the time linear.
REACH = 14


@dataclass(slots=True)
class Mention:
    """One place where a text speaks of a finding."""

    name: str  # Empty for a thing that is no finding. If it is a sign, `kinds` says which.
    start: int  # Its first and last terms, within its phrase.
    end: int
    kinds: frozenset[str] = frozenset()  # The name again, unless it has narrower kinds.
    status: str = PRESENT
    is_normal: bool = False  # As in "the heart is normal", which no cue can alter.
    words: frozenset[str] = frozenset()  # The terms that describe it.
    sides: frozenset[str] = frozenset()
    grades: frozenset[str] = frozenset()
    graded_sides: frozenset[tuple[str, str]] = frozenset()  # "Small left and large right".
    is_side_guessed: bool = False  # As the effusion's in "left lower lobe pneumonia and effusion".
    group: int = 0  # The same for a finding and what explains it: "opacity, likely atelectasis".


@dataclass(slots=True)
class Phrase:
    """The terms between two joins."""

    join: str  # The role of the term before it, or "breaks" at the sentence's start.
    is_after_comma: bool = False  # As well, as in ", and".
    terms: list[Term] = field(default_factory=list)
    roles: set[str] = field(default_factory=set)
    traits: set[str] = field(default_factory=set)
    mentions: list[Mention] = field(default_factory=list)

    def role_at(self, index: int) -> str:
        """The role of a term, or "edge" outside the phrase."""
        return self.terms[index].role if 0 <= index < len(self.terms) else "edge"

    def before(self, index: int) -> list[Term]:
        """The terms within reach before one, nearest first."""
        return self.terms[max(0, index - REACH) : index][::-1]

    def after(self, index: int) -> list[Term]:
        """The terms within reach after one."""
        return self.terms[index + 1 : index + 1 + REACH]


def phrases_of(terms: list[Term]) -> list[Phrase]:
    """Cut a sentence. Of two joins together, as in ", or", the one that says more is kept."""
    phrases = [Phrase("breaks")]
    last = phrases[0]
    for term in terms:
        if term.role not in _JOINS:
            last.terms.append(term)
            last.roles.add(term.role)
            last.traits |= term.traits
        elif last.terms:
            last = Phrase(term.role)
            phrases.append(last)
        elif last.join not in ("breaks", "colon") and term.role not in ("comma", "bracket"):
            last.join, last.is_after_comma = term.role, last.join == "comma"
    return phrases
