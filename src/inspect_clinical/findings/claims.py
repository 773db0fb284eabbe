"""What a text claims and denies, and how that stands to what another text does."""

from inspect_clinical.findings.phrases import ABSENT, PRESENT, Mention
from inspect_clinical.findings.reader import by_name
from inspect_clinical.findings.vocabulary import vocabulary

# Distinct mentions of one finding that are compared pair by pair. No real report has so many.
_MOST_MENTIONS = 30


class Reading:
    """A text's claims (present or uncertain) and denials, under each finding's name."""

    def __init__(self, text: str) -> None:
        self.claims: dict[str, list[Mention]] = {}
        self.denials: dict[str, list[Mention]] = {}
        for name, group in by_name(text).items():
            for mention in _distinct(group):
                home = self.denials if mention.status == ABSENT else self.claims
                if len(home.setdefault(name, [])) < _MOST_MENTIONS:
                    home[name].append(mention)
        self._all_claims = [claim for group in self.claims.values() for claim in group]
        self.claims.pop("", None)
        self.denials.pop("", None)

    @property
    def is_abnormal(self) -> bool:
        """Whether it claims anything but devices."""
        return any(vocabulary().findings[name].is_abnormality for name in self.claims)

    def denies(self, claims: list[Mention]) -> bool:
        """Whether it rules out any of some claims, which are all of one finding."""
        denials = self.denials.get(claims[0].name, [])
        return any(_rules_out(denial, claim) for denial in denials for claim in claims)

    def contradicts(self, claims: list[Mention]) -> bool:
        """Whether it denies some claims, and does not go on to make them itself.

        A text that has the finding may still deny one sort: "old fractures, no acute fracture".
        """
        name = claims[0].name
        if name not in self.claims:
            return self.denies(claims)
        for denial in self.denials.get(name, []):
            is_denied = any(_rules_out(denial, x) and _is_same_sort(denial, x) for x in claims)
            if is_denied and not any(_may_be_meant(denial, own) for own in self.claims[name]):
                return True
        return False

    def leans_the_other_way(self, claims: list[Mention]) -> bool:
        """Whether it says "top normal" of what the claims call "borderline"."""
        edge = vocabulary().borderline
        is_near = any(x.words & edge for x in self.denials.get(claims[0].name, []))
        return is_near and any(claim.words & edge for claim in claims)

    def rewordings(self, name: str, other: "Reading") -> list[Mention]:
        """Its claims under other names that say what `other` says by this one, on any side."""
        theirs = other.claims[name]
        return [x for x in self._all_claims if any(other._is_reworded(y, x) for y in theirs)]

    def rewordings_in_place(self, name: str, other: "Reading") -> list[Mention]:
        """The same, without those that are elsewhere in the chest."""
        theirs = other.claims[name]
        return [x for x in self.rewordings(name, other) if any(_may_meet(x, y) for y in theirs)]

    def lists_apart(self, name: str, claim: Mention) -> bool:
        """Whether it has both a finding and another text's claim, as two separate things."""
        if name not in self.claims or claim.name not in self.claims:
            return False
        return not any(self._is_reworded(own, claim) for own in self.claims[name])

    def explains(self, name: str, by: str) -> bool:
        """Whether it gives one finding as the cause of another: "opacity, likely pneumonia"."""
        groups = {claim.group for claim in self.claims.get(by, [])}
        return any(claim.group in groups for claim in self.claims[name])

    def _is_reworded(self, own: Mention, by: Mention) -> bool:
        """Whether another text's claim says what one of this text's does, under another name.

        It cannot if this text lists the two apart, for then they are two findings.
        """
        if not by.kinds.isdisjoint(vocabulary().implied_by[own.name]):
            return True
        if by.name in vocabulary().findings[own.name].due_to:
            return any(x.group == own.group for x in self.claims.get(by.name, []))
        if by.name == own.name or all(
            by.kinds.isdisjoint(vocabulary().said_by[x]) for x in own.kinds
        ):
            return False
        namesakes = [
            x for x in self.claims.get(by.name, []) if x.kinds & by.kinds and _may_meet(x, by)
        ]
        return not namesakes or any(namesake.group == own.group for namesake in namesakes)


def _distinct(group: list[Mention]) -> list[Mention]:
    return list({(x.status, x.sides, x.grades, x.words): x for x in group}.values())


def _may_meet(one: Mention, other: Mention) -> bool:
    """Whether two mentions could be in the same place."""
    ours, theirs = ([x for x in vocabulary().levels if x & y.words] for y in (one, other))
    if len(ours) == len(theirs) == 1 and ours != theirs:
        return False
    if not (one.sides and other.sides) or one.is_side_guessed or other.is_side_guessed:
        return True
    return not one.sides.isdisjoint(other.sides)


def _rules_out(denial: Mention, claim: Mention) -> bool:
    """Whether both cannot be true. "No large effusion" leaves room for a small one."""
    if denial.name not in denial.kinds and not denial.kinds <= claim.kinds:
        return False
    if len(denial.sides) == 1 and denial.sides.isdisjoint(claim.sides):
        return False
    if denial.grades and not claim.grades & (denial.grades | {"severe"}):
        return False
    return not any(
        claim.status != PRESENT or not spares or spares & claim.words
        for words, spares in vocabulary().limits
        if words & denial.words and not words & claim.words
    )


def _is_same_sort(denial: Mention, claim: Mention) -> bool:
    """Whether a denial is of a narrower sort of its finding, and the claim names that sort."""
    shared = denial.words & claim.words
    is_qualified = any(shared & words for words, _ in vocabulary().limits)
    return is_qualified or denial.name not in denial.kinds


def _may_be_meant(denial: Mention, own: Mention) -> bool:
    """Whether a text's own claim could be of the sort that it denies, as "other tubes" could."""
    return _rules_out(denial, own) or (own.name in own.kinds and denial.name not in denial.kinds)
