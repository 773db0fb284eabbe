"""Progress lines for a run, which keep coming while no call returns."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from inspect_clinical._progress import notice, progress
from inspect_clinical.solvers.supervisor import on_sample

_SILENT_SECONDS = 30


@contextmanager
def watched(label: str, total: int) -> Iterator[None]:
    """Count the samples that end inside the block."""
    ended: list[None] = []
    over = threading.Event()

    def tick() -> None:
        shown = silent = 0
        with progress(label, total) as advance:
            while not over.wait(1):
                new = len(ended) - shown
                shown, silent = shown + new, 0 if new else silent + 1
                if new:
                    advance(new)
                # After half a minute, then ever more rarely: a batch can take a day.
                elif silent % _SILENT_SECONDS == 0 and (silent // _SILENT_SECONDS).bit_count() == 1:
                    notice(
                        f"{label}: no reply for {silent} s. The model is slow, or its calls fail "
                        "and are being retried; --display plain counts the retries."
                    )

    thread = threading.Thread(target=tick, daemon=True)
    token = on_sample.set(lambda: ended.append(None))
    thread.start()
    try:
        yield
    finally:
        on_sample.reset(token)
        over.set()
        thread.join()
