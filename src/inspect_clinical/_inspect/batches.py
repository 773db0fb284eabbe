"""Collecting the batches that an earlier command sent."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

import anyio
from inspect_ai.model._providers.util.batch import Batch, Batcher

from inspect_clinical._inspect.patch import wrap
from inspect_clinical._messages import ClinicalError

_pending: ContextVar[Any] = ContextVar("pending", default=None)


@contextmanager
def resumed_batches(pending: Any) -> Iterator[None]:
    """Tell `pending` of each batch, and wait for those that it knows in place of sending again."""
    _watch_batches()
    token = _pending.set(pending)
    try:
        yield
    finally:
        _pending.reset(token)


@cache
def _watch_batches() -> None:
    async def intake(original: Any, self: Any) -> Any:
        if not (pending := _pending.get()):
            return await original(self)
        queued, self._intake_queue = self._intake_queue, []
        known: dict[str, dict[str, Any]] = {}
        for each in queued:
            if place := pending.claim(pending.checksum(each.request)):
                each.custom_id = place[1]
                known.setdefault(place[0], {})[each.custom_id] = each
            else:
                self._intake_queue.append(each)
        for name, requests in known.items():
            batch = self._inflight_batches.setdefault(name, Batch(name, {}))
            batch.requests |= requests
            try:
                await self._check_batch(batch)
            except Exception as error:  # Inspect would keep checking for four hours.
                pending.ended(name, error)
                await self._fail_and_cleanup_inflight_batch("checking", batch, error)
        # Each request has been given the error, which would otherwise end every model's run.
        with suppress(Exception):
            return await original(self)
        return False

    async def create(original: Any, self: Any, requests: list[Any]) -> Any:
        pending = _pending.get()
        # Sending changes a request's body, and gives it the id that its result will have.
        checksums = pending and [pending.checksum(x.request) for x in requests]
        # A batch that the provider has taken is paid for, so its id must not be lost.
        with anyio.CancelScope(shield=bool(pending)):
            name = await original(self, requests)
            if pending:
                pending.sent(
                    name, {x.custom_id: y for x, y in zip(requests, checksums, strict=True)}
                )
        return name

    async def resolve(original: Any, self: Any, batch: Any, results: dict[str, Any]) -> Any:
        if pending := _pending.get():
            pending.ended(batch.id)
            # A request without a result would wait for ever.
            lost = ClinicalError("the provider's batch has no result for this request.")
            results = {name: results.get(name, lost) for name in batch.requests}
        return await original(self, batch, results)

    wrap(Batcher, "_process_intake_queue", intake)
    wrap(Batcher, "_wrapped_create_batch", create)
    wrap(Batcher, "_resolve_inflight_batch", resolve)
