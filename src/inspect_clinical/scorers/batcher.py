"""Gathering samples' work into batches that run off the event loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import anyio
import anyio.to_thread

In = TypeVar("In")
Out = TypeVar("Out")

_GATHER_SECONDS = 0.05


@dataclass
class _Slot(Generic[In, Out]):
    item: In
    result: Out | Exception | None = None


class Batcher(Generic[In, Out]):
    """Callers queue their item, and whoever holds the lock computes what is waiting."""

    def __init__(self, function: Callable[[Sequence[In]], Sequence[Out]], size: int = 128) -> None:
        self._function = function
        self._size = size
        self._waiting: list[_Slot[In, Out]] = []
        self._lock = anyio.Lock()

    async def __call__(self, item: In) -> Out | Exception:
        """The item's result, or what computing it raised."""
        slot = _Slot[In, Out](item)
        self._waiting.append(slot)
        async with self._lock:
            while slot.result is None:
                if len(self._waiting) < self._size:
                    await anyio.sleep(_GATHER_SECONDS)
                batch = self._waiting[: self._size]
                del self._waiting[: self._size]
                # Others' items are in this batch, so cancelling this caller must not drop it.
                with anyio.CancelScope(shield=True):
                    results = await anyio.to_thread.run_sync(self._run, [s.item for s in batch])
                    for member, result in zip(batch, results, strict=True):
                        member.result = result
        return slot.result

    def _run(self, items: Sequence[In]) -> Sequence[Out | Exception]:
        try:
            return self._function(items)
        except Exception as error:
            # One bad item fails its whole batch, so try them one by one.
            return [error] if len(items) == 1 else [self._run([item])[0] for item in items]
