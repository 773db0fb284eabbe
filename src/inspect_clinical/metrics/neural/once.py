"""Keeping what an encoder made of each text, since all arms share the references."""

import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from threading import Lock
from typing import IO, Any, TypeVar

from inspect_clinical._files import digest

Text = TypeVar("Text", str, tuple[str, str])
Encoding = TypeVar("Encoding")

# BERTScore's vectors take 4 KB a token, so past this many bytes they go to a file with no name.
_IN_MEMORY = 128 * 2**20
# The share of the temporary folder's free space that this file may take.
_OF_FREE_SPACE = 0.25


class _Store:
    """Once full it keeps what it has. Every arm goes through the references from the first."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, Lock()  # Each metric works in a thread of its own.
        self._places: dict[tuple[object, str], int] = {}
        self._end = 0
        self._room = _IN_MEMORY
        with suppress(OSError):
            free = shutil.disk_usage(tempfile.gettempdir()).free
            self._room = max(_IN_MEMORY, int(free * _OF_FREE_SPACE))

    def get(self, model: object, text: object) -> Any:
        with self._lock:
            if (place := self._places.get((model, digest(text)))) is None:
                return None
            self._file.seek(place)
            return pickle.load(self._file)  # Only `put` has written here.

    def put(self, model: object, text: object, encoding: object) -> None:
        stored = pickle.dumps(encoding)
        with self._lock:
            if self._end + len(stored) > self._room:
                return
            try:
                self._file.seek(self._end)
                self._file.write(stored)
                self._file.flush()
            except OSError:  # A full disk must cost only time, and may have spoilt the file.
                self._places, self._room = {}, 0
                return
            self._places[model, digest(text)] = self._end
            self._end += len(stored)


_store: ContextVar[_Store | None] = ContextVar("encodings", default=None)


@contextmanager
def encoding_once() -> Iterator[None]:
    """Have each neural metric encode a text only once in this block, which may be in another."""
    if is_keeping():
        yield
        return
    file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
    token = _store.set(_Store(file))
    try:
        yield
    finally:
        _store.reset(token)
        with suppress(OSError):  # Closing repeats a write that failed.
            file.close()


def is_keeping() -> bool:
    """Whether this is inside `encoding_once`."""
    return _store.get() is not None


def encodings(
    model: object, texts: Iterable[Text], encode: Callable[[list[Text]], Sequence[Encoding]]
) -> dict[Text, Encoding]:
    """Each distinct text's encoding. `encode` gets only those that are not kept for this model."""
    store = _store.get()
    found: dict[Text, Any] = dict.fromkeys(texts)
    if store:
        found = {text: store.get(model, text) for text in found}
    if new := [text for text, encoding in found.items() if encoding is None]:
        found.update(zip(new, encode(new), strict=True))
    if store:
        for text in new:
            store.put(model, text, found[text])
    return found
