"""Our errors, shown by Inspect without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from inspect_ai._util.error import PrerequisiteError
from rich import get_console
from rich.markup import escape
from rich.text import Text

from inspect_clinical._messages import ClinicalError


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
        raise _plain(type(error))(str(error)) from None  # type: ignore[arg-type]


@contextmanager
def without_traceback() -> Iterator[None]:
    """Inspect has Rich draw a traceback for any error that ends a run, however plain."""
    _rich_traceback_guard = True  # Rich drops every frame up to the one that has this name.
    try:
        with plain_errors():
            yield
    except ClinicalError as error:
        raise error.with_traceback(None) from None


def cause_of(error: Exception) -> str:
    """Why a model could not be made, on one line."""
    if isinstance(error, PrerequisiteError):
        text = Text.from_markup(str(error.message)).plain
        return " ".join(text.removeprefix("ERROR:").split())
    return f"{type(error).__name__}: {error}".removeprefix("ClinicalError: ")
