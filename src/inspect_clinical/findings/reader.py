"""The findings of a chest X-ray report: one entry for each that it mentions."""

from collections.abc import Iterable
from dataclasses import dataclass

from inspect_clinical._messages import ClinicalError
from inspect_clinical.findings.mentions import mentions
from inspect_clinical.findings.phrases import ABSENT, PRESENT, UNCERTAIN, Mention

_GRADES = ("mild", "moderate", "severe")


@dataclass(frozen=True)
class Finding:
    """What a text says of one finding.

    Attributes:
        name: One of the vocabulary's 20, such as "pleural effusion".
        status: "present", "uncertain" or "absent".
        side: "left", "right" or "bilateral", if the text says.
        severity: "mild", "moderate" or "severe", if the text says. Of several, the highest.
    """

    name: str
    status: str
    side: str | None = None
    severity: str | None = None


def read_findings(text: str) -> list[Finding]:
    """Read the findings that an English chest X-ray report mentions, in order of first mention.

    Across mentions, present beats uncertain, and uncertain beats absent. Side and severity come
    from the mentions that are not absent.

    Raises:
        ClinicalError: If `text` is not a string.
    """
    return [_merged(group) for group in by_name(text).values() if group[0].name]


def by_name(text: str) -> dict[str, list[Mention]]:
    """A text's mentions, under each finding's name. Signs are under the empty name."""
    if not isinstance(text, str):
        raise ClinicalError(
            f"Findings are read from a report's text, not from {type(text).__name__}. "
            'Pass one string at a time, and "" for a missing report.'
        )
    groups: dict[str, list[Mention]] = {}
    for mention in mentions(text):
        groups.setdefault(mention.name, []).append(mention)
    return groups


def _merged(group: list[Mention]) -> Finding:
    statuses = {mention.status for mention in group}
    status = next(x for x in (PRESENT, UNCERTAIN, ABSENT) if x in statuses)
    claims = [mention for mention in group if mention.status != ABSENT]
    return Finding(group[0].name, status, side_name(sides_of(claims)), highest(grades_of(claims)))


def side_name(sides: set[str]) -> str | None:
    """One word for some of "left" and "right"."""
    return "bilateral" if len(sides) > 1 else min(sides, default=None)


def highest(grades: set[str]) -> str | None:
    """The most severe of some grades."""
    return max(grades, key=_GRADES.index, default=None)


def sides_of(group: Iterable[Mention]) -> set[str]:
    """Which of "left" and "right" some mentions state."""
    return {side for mention in group for side in mention.sides}


def grades_of(group: Iterable[Mention]) -> set[str]:
    """The grades that some mentions state."""
    return {grade for mention in group for grade in mention.grades}
