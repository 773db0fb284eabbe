"""Seeing a call's whole response, ending a hang, and keeping what has been paid for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import anyio
from inspect_ai.model import Model, ModelCall
from inspect_ai.model._model import AttemptTimeoutError
from inspect_ai.model._providers.util.batch import Batcher

from inspect_clinical._inspect.patch import wrap


@dataclass
class CallWatch:
    """What Inspect does not offer for a call.

    Attributes:
        received: Sees each body that comes with success. Inspect keeps only a model's first few.
        hangs_left: How many tries may time out. Inspect would retry a hang like any other error.
        grace: Gives the seconds for which a call that is under way outlives a cancellation.
    """

    received: Callable[[Any], None]
    hangs_left: int
    grace: Callable[[], float]
    is_stopping: bool = False


_call: ContextVar[CallWatch | None] = ContextVar("call", default=None)


@contextmanager
def watched_call(watch: CallWatch) -> Iterator[None]:
    """Apply a watch to the call that is made in the block."""
    _watch_calls()
    token = _call.set(watch)
    try:
        yield
    finally:
        _call.reset(token)


async def _with_grace(original: Any, *args: Any, **kwargs: Any) -> Any:
    if not (call := _call.get()):
        return await original(*args, **kwargs)
    shield, result, error = anyio.CancelScope(shield=True), None, None

    async def count_down() -> None:
        try:
            await anyio.sleep_forever()
        finally:
            call.is_stopping = True
            shield.deadline = anyio.current_time() + call.grace()

    async with anyio.create_task_group() as group:
        group.start_soon(count_down)
        with shield:
            try:
                result = await original(*args, **kwargs)
            except Exception as raised:  # The group would wrap it.
                error = raised
        group.cancel_scope.cancel()
    if result is None:
        await anyio.lowlevel.checkpoint()
        raise error or RuntimeError("The call was cancelled.")
    return result


@cache
def _watch_calls() -> None:
    set_response, should_retry = ModelCall.set_response, Model.should_retry

    def receive(self: ModelCall, *args: Any, **kwargs: Any) -> None:
        set_response(self, *args, **kwargs)
        if (call := _call.get()) and not self.error:
            call.received(self.response)

    def retry(self: Model, ex: BaseException) -> bool:
        if call := _call.get():
            call.hangs_left -= isinstance(ex, AttemptTimeoutError)
            if call.hangs_left <= 0 or call.is_stopping:
                return False
        return should_retry(self, ex)

    async def fail_batch(original: Any, self: Any, message: str, *args: Any) -> Any:
        # Inspect prints the message, and the server's error in it may quote a prompt.
        return await original(self, message.split(" Error: ")[0] if _call.get() else message, *args)

    wrap(Batcher, "_fail_all_requests", fail_batch)
    ModelCall.set_response, Model.should_retry = receive, retry  # type: ignore[method-assign]
    # It runs once the call has a connection, so calls that still wait for one are not shielded.
    wrap(Model, "_generate", _with_grace)


_logs_all: ContextVar[bool] = ContextVar("logs_all", default=False)


def log_every_sample() -> None:
    """In this run, log a scored sample even if a cancellation comes while it waits for the log."""
    _shield_logging()
    _logs_all.set(True)


@cache
def _shield_logging() -> None:
    async def shielded(original: Any, *args: Any, **kwargs: Any) -> Any:
        with anyio.CancelScope(shield=_logs_all.get()):
            return await original(*args, **kwargs)

    wrap(import_module("inspect_ai.hooks._hooks"), "drain_sample_events", shielded)
    wrap(import_module("inspect_ai._eval.task.run"), "log_sample", shielded)
