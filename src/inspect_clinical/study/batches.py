"""Batches that a provider is still working on, so that the next command collects them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from inspect_clinical._files import digest, read_versioned, write_versioned
from inspect_clinical._inspect.batches import resumed_batches
from inspect_clinical._messages import ClinicalError, notice
from inspect_clinical.solvers.failures import Cause, failure_of

BATCHING = ("openai", "anthropic", "google", "grok", "together")
"""The providers whose batch API Inspect can use."""

_FORMAT, _VERSION = "inspect_clinical batches", 1


class PendingBatches:
    """A file of batch ids, each with its requests' ids and checksums. It holds no prompt."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._batches: dict[str, dict[str, str]] = {}
        if path.exists():
            try:
                self._batches = read_versioned(path, _FORMAT, _VERSION, "list")["batches"]
            except (ValueError, KeyError):
                raise ClinicalError(
                    f"{path} is damaged. Delete it; any batch that it lists is then sent again."
                ) from None
            notice(f"  Collecting what was sent earlier: {', '.join(self._batches)}")
        self._unclaimed: dict[str, list[tuple[str, str]]] = {}
        for batch, requests in self._batches.items():
            for name, checksum in requests.items():
                self._unclaimed.setdefault(checksum, []).append((batch, name))
        self._ended: set[str] = set()

    def checksum(self, request: Mapping[str, Any]) -> str:
        """What tells a request from others. Its headers differ every time."""
        body = {name: value for name, value in request.items() if name != "extra_headers"}
        return digest(repr(sorted(body.items())))

    def claim(self, checksum: str) -> tuple[str, str] | None:
        """The batch that already holds a request, and the request's id in it."""
        places = self._unclaimed.get(checksum)
        return places.pop() if places else None

    def sent(self, batch: str, checksums: Mapping[str, str]) -> None:
        self._batches[batch] = dict(checksums)
        self._save()

    def ended(self, batch: str, error: Exception | None = None) -> None:
        """Note that a batch gave its results or, with an error, that it could not be checked."""
        failure = error and failure_of(error)
        # Only a 404 shows that there is nothing to collect another time.
        if not error or (failure and failure.cause is Cause.MODEL):
            self._ended.add(batch)

    def forget_ended(self) -> None:
        """Call this once their replies are in a log."""
        self._batches = {k: v for k, v in self._batches.items() if k not in self._ended}
        self._save()

    def _save(self) -> None:
        if self._batches:
            write_versioned(self._path, _FORMAT, _VERSION, {"batches": self._batches})
        else:
            self._path.unlink(missing_ok=True)


@contextmanager
def pending_batches(folder: Path) -> Iterator[None]:
    """Keep track of the batches that are sent in the block. The caller holds the folder's lock."""
    pending = PendingBatches(folder / ".batches.json")
    with resumed_batches(pending):
        yield
    pending.forget_ended()
