"""Everything that we take from Inspect beyond its documented interface. Tests pin each part."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from inspect_ai._util.error import PrerequisiteError
from inspect_ai.model._generate_config import active_generate_config
from inspect_ai.util import sample_limits
from rich import get_console
from rich.markup import escape

from inspect_clinical._errors import ClinicalError

__all__ = ["PrerequisiteError", "active_generate_config", "mid_run", "plain_errors"]


class _PlainError(ClinicalError, PrerequisiteError):
    """Inspect prints this without a traceback, and programs still catch it as ours."""

    def __init__(self, text: str) -> None:
        self.args = (text,)

    @property
    def message(self) -> str:  # type: ignore[override]
        # Inspect reads the message as markup, which would swallow `[neural]`, unless it is quiet.
        return str(self) if get_console().quiet else escape(str(self))


@cache
def _plain(kind: type[ClinicalError]) -> type[ClinicalError]:
    """A plain error that is still of its kind."""
    if issubclass(kind, _PlainError):
        return kind
    return type(_PlainError.__name__, (_PlainError, kind), {})


@contextmanager
def plain_errors() -> Iterator[None]:
    """Have Inspect show our errors as a few plain lines. It also works as a decorator."""
    try:
        yield
    except ClinicalError as error:
        raise _plain(type(error))(str(error)) from None


def mid_run() -> bool:
    """Whether a metric is being computed for the live display rather than for the log."""
    try:
        sample_limits()
    except RuntimeError:
        return False
    return True
