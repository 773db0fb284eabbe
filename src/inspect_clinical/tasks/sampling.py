"""The order of samples, and their few-shot examples."""

import hashlib
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from inspect_clinical._errors import ClinicalError


class _Named(Protocol):
    @property
    def id(self) -> str: ...


N = TypeVar("N", bound=_Named)
T = TypeVar("T")


def shuffled(items: Iterable[N]) -> list[N]:
    """A fixed order that depends on the ids alone, so that `--limit` is a fair, shared sample."""
    return sorted(items, key=lambda item: hashlib.sha256(item.id.encode()).digest())


def draw_shots(
    pool: Sequence[T], shots: int, seed: int, item_id: str, allowed: Callable[[T], bool]
) -> list[T]:
    """An item's examples. They depend on its id and the seed, not on which other items run."""
    if not shots:
        return []
    drawn = []
    for index in _lazy_shuffle(len(pool), random.Random(f"{seed}:{item_id}")):
        if allowed(pool[index]):
            drawn.append(pool[index])
            if len(drawn) == shots:
                return drawn
    raise too_few(shots, len(drawn))


def too_few(shots: int, found: int) -> ClinicalError:
    """The error for a pool that is too small."""
    return ClinicalError(
        f"shots={shots}, but only {found} rows can serve as examples. Ask for fewer, or add rows "
        "marked train in a split column."
    )


def _lazy_shuffle(size: int, generator: random.Random) -> Iterator[int]:
    """Fisher-Yates that costs only as much as is taken from it."""
    moved: dict[int, int] = {}
    for position in range(size):
        pick = generator.randrange(position, size)
        yield moved.get(pick, pick)
        moved[pick] = moved.get(position, position)
