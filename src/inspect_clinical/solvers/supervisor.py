"""Stopping a run that must not start, or that cannot succeed."""

from collections.abc import Callable
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSpec
from inspect_ai.model import Model, get_model
from inspect_ai.scorer import SampleScore
from inspect_ai.util import EarlyStop
from pydantic import JsonValue

from inspect_clinical._errors import ClinicalError
from inspect_clinical._inspect import plain_errors
from inspect_clinical.replies.status import Status

ERRORS_IN_A_ROW = 25


class Supervisor:
    """Uses Inspect's early-stopping hooks, the only ones whose errors end a run.

    Errored samples are scored so that they stay in the denominator, and Inspect then never gives
    up: with a wrong key it would go through every sample.

    Args:
        admit: Checks the model that really runs, and returns what the log should say of it.
    """

    def __init__(self, admit: Callable[[Model], dict[str, Any]]) -> None:
        self._admit = admit
        self._errors: dict[str, int] = {}

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        model = get_model()
        self._errors[str(model)] = 0
        with plain_errors():
            task.metadata = {**(task.metadata or {}), **self._admit(model)}
        return "inspect_clinical"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        if self._errors[str(get_model())] >= ERRORS_IN_A_ROW:
            with plain_errors():
                raise ClinicalError(
                    f"{ERRORS_IN_A_ROW} calls in a row failed, so the run was stopped. Check the "
                    "key, the model's name and the address; the log has each sample's error. "
                    "`inspect eval-retry LOG` carries on and keeps the finished samples."
                )
        return None

    async def complete_sample(
        self, id: str | int, epoch: int, scores: dict[str, SampleScore]
    ) -> None:
        statuses = [(score.score.metadata or {}).get("status") for score in scores.values()]
        model = str(get_model())
        self._errors[model] = self._errors[model] + 1 if Status.ERRORED in statuses else 0

    async def complete_task(self) -> dict[str, JsonValue]:
        return {}
