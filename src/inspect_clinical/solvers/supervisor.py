"""Stopping a run that must not start, or that cannot succeed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import anyio
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSpec
from inspect_ai.model import Model, get_model
from inspect_ai.scorer import SampleScore
from inspect_ai.util import EarlyStop
from pydantic import JsonValue

from inspect_clinical._inspect import active_generate_config
from inspect_clinical._inspect.calls import log_every_sample
from inspect_clinical._inspect.errors import without_traceback
from inspect_clinical._messages import ClinicalError
from inspect_clinical.replies.status import Status
from inspect_clinical.solvers import destinations, guard
from inspect_clinical.solvers.call import CallError
from inspect_clinical.solvers.failures import CERTAIN, FATAL, Failure

ERRORS_IN_A_ROW = 25
# Of a kind that no other sample would escape, before any call has worked. Inspect may send one
# call of its own before these.
FATAL_ERRORS = 2
# A server rejects a key or a setting at once, so a call that takes longer has been let in.
_REJECTION_SECONDS = 15
_RETRY = " `inspect eval-retry LOG` carries on and keeps the finished samples."

running_log: ContextVar[EvalSpec | None] = ContextVar("running_log", default=None)
"""The log that is being made. A figure can only be a number, so reasons go in its metadata."""

on_start: ContextVar[Callable[[], None]] = ContextVar("on_start", default=lambda: None)
"""Called in the run's event loop as it starts, for whoever shows its progress."""


@dataclass
class _Watch:
    """One run's. Its samples go one at a time until a call has worked."""

    is_open: bool
    # The sample that is going alone, and the event of its end.
    alone: tuple[tuple[str | int, int], anyio.Event] | None = None
    has_worked: bool = False
    fatal: list[Failure] = field(default_factory=list)
    errors_in_a_row: int = 0

    def open(self) -> None:
        self.is_open = True
        self.next()

    def next(self) -> None:
        if self.alone:
            self.alone[1].set()
        self.alone = None

    async def turn(self, key: tuple[str | int, int]) -> None:
        while self.alone:
            with anyio.move_on_after(_REJECTION_SECONDS) as wait:
                await self.alone[1].wait()
            if wait.cancelled_caught:
                self.open()
        if not self.is_open and not self.reason_to_stop():
            self.alone = key, anyio.Event()

    def reason_to_stop(self) -> str | None:
        is_certain = any(failure.cause in CERTAIN for failure in self.fatal)
        if (is_certain or len(self.fatal) >= FATAL_ERRORS) and not self.has_worked:
            advice = "" if is_certain else _RETRY
            return f"No call worked, so the run was stopped: {self.fatal[-1]}.{advice}"
        if self.errors_in_a_row >= ERRORS_IN_A_ROW:
            return (
                f"{ERRORS_IN_A_ROW} calls in a row failed, so the run was stopped. Check the key, "
                f"the model's name and the address; the log has each sample's error.{_RETRY}"
            )
        return None


# Inspect gives each run its own context, and the run's samples inherit it. So runs that share a
# task object count apart, even if their models have the same name.
_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watching() -> Iterator[Callable[[], None]]:
    """Note how the block's calls fare. It is given a function that lets the other samples start."""
    watch = _watch.get() or _Watch(is_open=True)
    try:
        yield watch.open
    except CallError as error:
        if error.failure.cause in FATAL:
            watch.fatal.append(error.failure)
        watch.next()
        raise
    watch.has_worked = True


class Supervisor:
    """Uses Inspect's early-stopping hooks, the only ones whose errors end a run.

    Errored samples are scored so that they stay in the denominator, and Inspect then never gives
    up: with a wrong key it would go through every sample, and a call that the guard refused would
    count as the model's failure.

    Args:
        admit: Checks the model that really runs, and returns what the log should say of it.
    """

    def __init__(self, admit: Callable[[Model], dict[str, Any]]) -> None:
        self.admit = admit

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        # A batch, at a provider or in this process, needs its samples together.
        together = destinations.in_process(get_model()) or bool(active_generate_config().batch)
        _watch.set(_Watch(is_open=together))
        log_every_sample()
        on_start.get()()
        with without_traceback():
            task.metadata = {**(task.metadata or {}), **self.admit(get_model())}
            running_log.set(task)
            guard.check_known_models()
        return "inspect_clinical"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        watch = _watch.get()
        assert watch
        await watch.turn((id, epoch))
        guard.raise_if_refused()
        if reason := watch.reason_to_stop():
            with without_traceback():
                raise ClinicalError(reason)
        return None

    async def complete_sample(
        self, id: str | int, epoch: int, scores: dict[str, SampleScore]
    ) -> None:
        guard.raise_if_refused()
        watch = _watch.get()
        assert watch
        statuses = [(score.score.metadata or {}).get("status") for score in scores.values()]
        errored = Status.ERRORED in statuses
        watch.errors_in_a_row = watch.errors_in_a_row + 1 if errored else 0
        if watch.alone and watch.alone[0] == (id, epoch):
            # A solver that has replaced ours does not say that its call worked.
            watch.is_open |= bool(statuses) and not errored and Status.OVERFLOWED not in statuses
            watch.next()

    async def complete_task(self) -> dict[str, JsonValue]:
        guard.raise_if_refused()
        return {}
