"""A summary's errors: its findings against the reference's, and the source's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from inspect_clinical.findings.claims import Reading
from inspect_clinical.findings.mismatches import wrong_severity, wrong_side
from inspect_clinical.findings.phrases import Mention
from inspect_clinical.findings.reader import side_name, sides_of
from inspect_clinical.findings.scope import is_english_chest_report as is_english_chest_report

KINDS = ("missed", "invented", "contradicted", "wrong_side", "wrong_severity")
_SAYS_NORMAL = re.compile(r"\b(?:no acute|no active|normal|unremarkable)\b", re.IGNORECASE)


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


def compare(reply: str, reference: str, source: str) -> Check:
    """Name a reply's errors. `source` is the text that both it and the reference summarise."""
    said, wanted, given = Reading(reply), Reading(reference), Reading(source)
    errors: list[Error] = []
    matched = unstated = 0
    for name, claims in wanted.claims.items():
        if said.contradicts(claims):
            errors.append(_denied(claims))
        elif name in said.claims and wanted.contradicts(said.claims[name]):
            errors.append(_asserted(said.claims[name]))
        elif found := said.claims.get(name) or _stand_ins(name, said, wanted, given):
            matched += 1
            if sides := wrong_side(name, found, said, wanted, given):
                errors.append(Error("wrong_side", name, f"{name} ({sides})"))
            if grades := wrong_severity(name, found, wanted, given):
                errors.append(Error("wrong_severity", name, f"{name} ({grades})"))
        elif said.leans_the_other_way(claims):
            matched += 1
        else:
            errors.append(Error("missed", name, _described(claims)))
            if name not in given.claims and not given.rewordings_in_place(name, wanted):
                unstated += 1
    return Check(
        reference=tuple(wanted.claims),
        reply=tuple(said.claims),
        matched=matched,
        errors=(*errors, *_additions(said, wanted, given), *_denials(said, wanted, given)),
        unstated=unstated,
        called_normal=not said.is_abnormal if wanted.is_abnormal else None,
    )


def with_impression(whole: Check, impression: str, reference: str, source: str) -> Check:
    """Add the errors of a reply's own impression, which its restated findings would hide.

    It may leave out what it has restated, unless it calls the study normal.
    """
    part = compare(impression, reference, source)
    is_normal = bool(part.called_normal and _SAYS_NORMAL.search(impression))
    known = {error.name for error in whole.errors}
    more = [x for x in part.errors if x.name not in known and (is_normal or x.kind != "missed")]
    lost = sum(x.kind in ("missed", "contradicted") and x.name in whole.reference for x in more)
    return replace(
        whole,
        matched=whole.matched - lost,
        errors=(*whole.errors, *more),
        called_normal=is_normal or whole.called_normal,
    )


def _stand_ins(name: str, said: Reading, wanted: Reading, given: Reading) -> list[Mention]:
    """The reply's rewordings of a finding. One in the wrong place counts if it is nothing else."""
    in_place = [x for x in said.rewordings_in_place(name, wanted) if not given.lists_apart(name, x)]
    named = {"", *wanted.claims, *given.claims}
    return in_place or [
        claim
        for claim in said.rewordings(name, wanted)
        if claim.name not in named or wanted.explains(name, claim.name)
    ]


def _additions(said: Reading, wanted: Reading, given: Reading) -> Iterator[Error]:
    """Errors among the reply's findings that the reference does not claim by name."""
    for name, claims in said.claims.items():
        if name in wanted.claims:
            continue
        if wanted.denies(claims):
            yield _asserted(claims)
        elif not _is_supported(name, said, wanted, given):
            yield Error("invented", name, _described(claims))


def _is_supported(name: str, said: Reading, wanted: Reading, given: Reading) -> bool:
    claims = said.claims[name]
    if name in given.claims or any(x.leans_the_other_way(claims) for x in (wanted, given)):
        return True
    if given.denies(claims):
        return False
    # If it is on the wrong side of what it replaces, that is the error, and is already counted.
    replaces = any(x.name and x.name not in said.claims for x in wanted.rewordings(name, said))
    return replaces or any(x.rewordings_in_place(name, said) for x in (wanted, given))


def _denials(said: Reading, wanted: Reading, given: Reading) -> Iterator[Error]:
    """What the source asserts and the reply denies, where the reference is silent."""
    for name in said.denials:
        if name in said.claims or name in wanted.claims or name in wanted.denials:
            continue
        # A source that both asserts and denies a finding supports either.
        claims = [x for x in given.claims.get(name, []) if not given.denies([x])]
        if claims and said.denies(claims) and not said.rewordings_in_place(name, given):
            yield _denied(claims)


def _denied(claims: list[Mention]) -> Error:
    return Error("contradicted", claims[0].name, f"{_described(claims)} (the reply denies it)")


def _asserted(claims: list[Mention]) -> Error:
    return Error("contradicted", claims[0].name, f"{_described(claims)} (the reference denies it)")


def _described(claims: list[Mention]) -> str:
    side = side_name(sides_of(claims))
    return f"{side} {claims[0].name}" if side else claims[0].name
