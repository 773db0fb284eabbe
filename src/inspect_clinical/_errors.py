"""The errors that users are meant to see. Code tells them apart by type, never by wording."""

from collections.abc import Iterable


class ClinicalError(Exception):
    """Bad input or set-up. The message gives the place and the fix, and quotes no patient text."""


class MissingDataError(ClinicalError):
    """A source is not on this machine, and could not be downloaded."""


class NoLabelsError(ClinicalError):
    """A cohort lacks the outcome that a task predicts."""


class NoValidationSplitError(ClinicalError):
    """A dataset has too few spare rows to tune on."""


class GuardError(ClinicalError):
    """Restricted data would have gone where the user has not allowed."""


def listed(names: Iterable[object], last: str = "or") -> str:
    """Join names for a message: `a, b or c`."""
    *head, tail = [str(name) for name in names] or ["none"]
    return f"{', '.join(head)} {last} {tail}" if head else tail
