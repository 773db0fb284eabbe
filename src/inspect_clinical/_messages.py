"""What users are told: errors, tables, notices and progress.

Code tells errors apart by type, never by wording. Notices and progress go to standard error, so
that results can be piped.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

_SECONDS_BETWEEN_LINES = 5.0
# Not a context variable, since a task is built in a context of its own.
_is_quiet = [False]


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


class BadItemError(Exception):
    """What is wrong with an item, and the fix. It quotes nothing; the caller names the item."""


def listed(names: Iterable[object], last: str = "or") -> str:
    """Join names for a message: `a, b or c`."""
    *head, tail = [str(name) for name in names] or ["none"]
    return f"{', '.join(head)} {last} {tail}" if head else tail


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns, never wrapped or shortened, so that names can be copied."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip(), flush=True)


def notice(message: str) -> None:
    """Tell the user something that is not an error."""
    if not _is_quiet[-1]:
        _say(message)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def quietly(is_quiet: bool = True) -> Iterator[None]:
    """Leave out the notices of a block, but not the progress of long work."""
    _is_quiet.append(is_quiet)
    try:
        yield
    finally:
        _is_quiet.pop()


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`, which prints a line every few seconds. Quick work prints nothing.

    Plain lines suit a scheduler's log, and do not fight Inspect's own live display.
    """
    started = shown = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, shown
        done += amount
        if (now := time.monotonic()) - shown >= _SECONDS_BETWEEN_LINES:
            shown = now
            state = f"{min(done / total, 1):.0%}" if total else f"{done:,.0f}"
            _say(f"{label}: {state} after {now - started:.0f} s")

    yield advance
    if shown > started:
        _say(f"{label}: done in {time.monotonic() - started:.0f} s")


@cache
def notice_once(message: str) -> None:
    """A notice that would otherwise repeat for every model or sample."""
    notice(message)
