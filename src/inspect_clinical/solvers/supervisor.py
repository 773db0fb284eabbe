"""Stopping a run that must not start, or that cannot succeed."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSpec
from inspect_ai.model import Model, get_model
from inspect_ai.scorer import SampleScore
from inspect_ai.util import EarlyStop
from pydantic import JsonValue

from inspect_clinical._inspect import without_traceback
from inspect_clinical._messages import ClinicalError
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.scorer import running_log
from inspect_clinical.solvers import guard

ERRORS_IN_A_ROW = 25

on_start: ContextVar[Callable[[], None]] = ContextVar("on_start", default=lambda: None)
"""Called in the run's event loop as it starts, for whoever shows its progress."""


# Inspect gives each run its own context, and the run's samples inherit it. So runs that share a
# task object count apart, even if their models have the same name.
_streak: ContextVar[list[str | int]] = ContextVar("streak")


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
        _streak.set([])
        on_start.get()()
        with without_traceback():
            task.metadata = {**(task.metadata or {}), **self.admit(get_model())}
            running_log.set(task)
            guard.check_known_models()
        return "inspect_clinical"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        guard.raise_if_refused()
        if len(_streak.get()) >= ERRORS_IN_A_ROW:
            with without_traceback():
                raise ClinicalError(
                    f"{ERRORS_IN_A_ROW} calls in a row failed, so the run was stopped. Check the "
                    "key, the model's name and the address; the log has each sample's error. "
                    "`inspect eval-retry LOG` carries on and keeps the finished samples."
                )
        return None

    async def complete_sample(
        self, id: str | int, epoch: int, scores: dict[str, SampleScore]
    ) -> None:
        guard.raise_if_refused()
        statuses = [(score.score.metadata or {}).get("status") for score in scores.values()]
        streak = _streak.get()
        streak[:] = [*streak, id] if Status.ERRORED in statuses else []

    async def complete_task(self) -> dict[str, JsonValue]:
        guard.raise_if_refused()
        return {}
