"""Keeping judgements that have been paid for until a log holds them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from inspect_clinical._files import write_errors
from inspect_clinical.scorers.judged import Judgement

_open: ContextVar[tuple[Path, dict[str, Judgement]] | None] = ContextVar("journal", default=None)


@contextmanager
def journal(path: Path) -> Iterator[None]:
    """In the block, save each judgement as it comes, and reuse those of a block that was stopped.

    The file quotes patient text, so it is removed once the block has succeeded. It needs no
    version: a judgement is found by a key that covers the judge's.
    """
    saved = {}
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValueError):  # A kill may have cut it.
            judgement = json.loads(line)
            saved[judgement["key"]] = judgement
    token = _open.set((path, saved))
    try:
        yield
    finally:
        _open.reset(token)
    path.unlink(missing_ok=True)


def recall(key: str) -> Judgement | None:
    """A stopped command's judgement of this very request. Each serves once, as it was paid once."""
    return found[1].pop(key, None) if (found := _open.get()) else None


def save(judgement: Judgement) -> None:
    """Add to the journal, if one is open."""
    if found := _open.get():
        with write_errors(path := found[0]):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a", encoding="utf-8") as handle:
                handle.write("\n" + json.dumps(judgement))
