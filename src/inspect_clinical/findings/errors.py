"""A summary's errors: its findings against the reference's, and the source's."""

from collections.abc import Iterator
from dataclasses import dataclass

from inspect_clinical.findings.phrases import ABSENT, PRESENT, Mention
from inspect_clinical.findings.reader import by_name, grades_of, merged, sides_of
from inspect_clinical.findings.scope import is_english_chest_report as is_english_chest_report
from inspect_clinical.findings.vocabulary import vocabulary

KINDS = ("missed", "invented", "contradicted", "wrong_side", "wrong_severity")
# Distinct mentions of one finding that are compared pair by pair. No real report has so many.
_MOST_MENTIONS = 40


@dataclass(frozen=True)
class Error:
    """One error in a summary.

    Attributes:
        kind: One of `KINDS`.
        name: The finding's.
        text: What to show after the kind. It holds the vocabulary's words, never the patient's.
    """

    kind: str
    name: str
    text: str


@dataclass(frozen=True)
class Check:
    """A reply's findings against the reference's.

    Attributes:
        reference: The names that are present or uncertain in the reference.
        reply: The same for the reply.
        matched: How many of the reference's the reply has, by name or by a fair rewording.
        errors: The reference's findings first, in its order.
        unstated: How many of the missed findings the source lacked too.
        called_normal: Whether the reply has no abnormal finding; None if the reference has none.
    """

    reference: tuple[str, ...]
    reply: tuple[str, ...]
    matched: int
    errors: tuple[Error, ...]
    unstated: int
    called_normal: bool | None

    @property
    def score(self) -> float:
        """Matched over matched plus errors, or 1 where both are zero."""
        total = self.matched + len(self.errors)
        return self.matched / total if total else 1.0


class _Reading:
    """A text's claims (present or uncertain) and denials, under each finding's name."""

    def __init__(self, text: str) -> None:
        self.claims: dict[str, list[Mention]] = {}
        self.denials: dict[str, list[Mention]] = {}
        for name, group in by_name(text).items():
            distinct = {(x.kind, x.status, x.sides, x.grades, x.words): x for x in group}
            for mention in distinct.values():
                home = self.denials if mention.status == ABSENT else self.claims
                if len(home.setdefault(name, [])) < _MOST_MENTIONS:
                    home[name].append(mention)

    def denies(self, claims: list[Mention]) -> bool:
        """Whether it rules out any of some claims of one finding."""
        denials = self.denials.get(claims[0].name, [])
        return any(_rules_out(denial, claim) for denial in denials for claim in claims)

    def rewordings(self, name: str, other: "_Reading") -> list[Mention]:
        """Its claims under other names that say what `other` says by this one."""
        claims = [claim for group in self.claims.values() for claim in group]
        return [x for x in claims if any(_rewords(x, y, other) for y in other.claims[name])]

    def is_abnormal(self) -> bool:
        return any(vocabulary().findings[name].is_abnormality for name in self.claims)


def compare(reply: str, reference: str, source: str) -> Check:
    """Name a reply's errors. `source` is the text that both it and the reference summarise."""
    said, wanted, given = _Reading(reply), _Reading(reference), _Reading(source)
    errors: list[Error] = []
    matched = unstated = 0
    for name, claims in wanted.claims.items():
        if name not in said.claims and said.denies(claims):
            errors.append(Error("contradicted", name, f"{_described(claims)} (denied)"))
        elif found := said.claims.get(name) or _stand_ins(name, said, wanted, given):
            matched += 1
            errors += _wrong_details(name, found, wanted, given)
        else:
            errors.append(Error("missed", name, _described(claims)))
            unstated += name not in given.claims and not _beside(name, given, wanted)
    for name, claims in said.claims.items():
        if name in wanted.claims:
            continue
        if wanted.denies(claims):
            text = f"{_described(claims)} (the reference denies it)"
            errors.append(Error("contradicted", name, text))
        elif not _is_supported(name, said, wanted, given):
            errors.append(Error("invented", name, _described(claims)))
    errors += _denied_from_source(said, wanted, given)
    return Check(
        reference=tuple(wanted.claims),
        reply=tuple(said.claims),
        matched=matched,
        errors=tuple(errors),
        unstated=unstated,
        called_normal=not said.is_abnormal() if wanted.is_abnormal() else None,
    )


def _rules_out(denial: Mention, claim: Mention) -> bool:
    """Whether both cannot be true. "No large effusion" leaves room for a small one."""
    if denial.kind not in (denial.name, claim.kind):
        return False
    if len(denial.sides) == 1 and denial.sides.isdisjoint(claim.sides):
        return False
    if denial.grades and denial.grades.isdisjoint(claim.grades):
        is_spared = claim.status != PRESENT or bool(claim.grades)
        if is_spared and "severe" not in claim.grades:
            return False
    for words, spares in vocabulary().limits:
        if not words.isdisjoint(denial.words) and words.isdisjoint(claim.words):
            is_spared = claim.status != PRESENT or not spares.isdisjoint(claim.words)
            if is_spared or not spares:
                return False
    return True


def _rewords(ours: Mention, theirs: Mention, other: _Reading) -> bool:
    """Whether one text's claim says what the other's does, under another name.

    It cannot if the other text lists the two apart: then they are two findings.
    """
    if ours.kind in vocabulary().implied_by[theirs.kind]:
        return True
    if ours.name == theirs.name or ours.kind not in vocabulary().said_by[theirs.kind]:
        return False
    namesakes = other.claims.get(ours.name, [])
    return not namesakes or any(namesake.group == theirs.group for namesake in namesakes)


def _beside(name: str, reading: _Reading, other: _Reading) -> list[Mention]:
    """One text's rewordings of the other's finding, unless they are on the opposite side."""
    sides = sides_of(other.claims[name])
    return [
        x for x in reading.rewordings(name, other) if not (sides and x.sides) or sides & x.sides
    ]


def _stand_ins(name: str, said: _Reading, wanted: _Reading, given: _Reading) -> list[Mention]:
    """The reply's rewordings of a finding. One on the wrong side counts if it is nothing else."""
    return _beside(name, said, wanted) or [
        claim
        for claim in said.rewordings(name, wanted)
        if claim.name not in wanted.claims and claim.name not in given.claims
    ]


def _is_supported(name: str, said: _Reading, wanted: _Reading, given: _Reading) -> bool:
    """Whether a finding of the reply, which the reference does not name, has any ground."""
    if name in given.claims:
        return True
    if given.denies(said.claims[name]):
        return False
    stands_in = any(x.name not in said.claims for x in wanted.rewordings(name, said))
    return stands_in or bool(_beside(name, wanted, said) or _beside(name, given, said))


def _denied_from_source(said: _Reading, wanted: _Reading, given: _Reading) -> Iterator[Error]:
    """What the source asserts and the reply denies, where the reference is silent."""
    for name in said.denials:
        if name in said.claims or name in wanted.claims or name in wanted.denials:
            continue
        # A source that both asserts and denies a finding supports either.
        claims = [x for x in given.claims.get(name, []) if not given.denies([x])]
        if claims and said.denies(claims):
            yield Error("contradicted", name, f"{_described(claims)} (denied)")


def _wrong_details(
    name: str, found: list[Mention], wanted: _Reading, given: _Reading
) -> Iterator[Error]:
    """Side and severity against the reference's, or the source's where that states none."""
    claims, grounds = wanted.claims[name], given.claims.get(name, [])
    if _is_wrong_side(found, claims, grounds):
        ours, theirs = merged(found).side, merged(claims).side or merged(grounds).side
        yield Error("wrong_side", name, f"{name} ({ours}, not {theirs})")
    # A rewording has its own scale: mild scarring may be a large opacity.
    graded = claims if grades_of(claims) else grounds
    grades = grades_of(found) if found[0].name == name else set()
    if grades and grades_of(graded) and grades.isdisjoint(grades_of(graded)):
        ours, theirs = merged(found).severity, merged(graded).severity
        yield Error("wrong_severity", name, f"{name} ({ours}, not {theirs})")


def _is_wrong_side(found: list[Mention], claims: list[Mention], grounds: list[Mention]) -> bool:
    ours, wanted, given = sides_of(found), sides_of(claims), sides_of(grounds)
    if not ours or not (wanted or given):
        return False
    if not wanted:  # Of two separate findings in the source, the reference may mean either.
        return ours != given and not any(ours == ground.sides for ground in grounds)
    return not wanted <= ours <= wanted | given


def _described(claims: list[Mention]) -> str:
    finding = merged(claims)
    return f"{finding.side} {finding.name}" if finding.side else finding.name
