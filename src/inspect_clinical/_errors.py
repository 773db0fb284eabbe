"""The one error that users are meant to see."""

from collections.abc import Iterable


class ClinicalError(Exception):
    """Bad input or set-up. The message gives the place and the fix, and quotes no patient text."""


def listed(names: Iterable[object], last: str = "or") -> str:
    """Join names for a message: `a, b or c`."""
    *head, tail = [str(name) for name in names] or ["none"]
    return f"{', '.join(head)} {last} {tail}" if head else tail
