"""One judge's calls. Whatever goes wrong with them is a failed judgement, and never a score."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import anyio
from anyio.lowlevel import RunVar
from inspect_ai.model import GenerateConfig, Model, ModelUsage, ResponseSchema
from inspect_ai.util import JSONSchema

from inspect_clinical._files import digest
from inspect_clinical._inspect import active_generate_config, model_args_for_log
from inspect_clinical._messages import GuardError, notice_once
from inspect_clinical._settings import MAX_RETRIES
from inspect_clinical.judge import prompt
from inspect_clinical.judge.prompt import Texts
from inspect_clinical.judge.verdict import NoVerdictError, before_loop, read_verdict
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.judged import Judgement
from inspect_clinical.scorers.prompt_size import prompt_tokens
from inspect_clinical.scorers.reply import Reply
from inspect_clinical.solvers.asking import Asker
from inspect_clinical.solvers.budget import starting_config
from inspect_clinical.solvers.call import CallError
from inspect_clinical.solvers.destinations import endpoint
from inspect_clinical.solvers.failures import FATAL, Cause
from inspect_clinical.solvers.limits import limits_of
from inspect_clinical.solvers.names import deciding, model_name
from inspect_clinical.solvers.supervisor import ERRORS_IN_A_ROW, FATAL_ERRORS

TOKENS = 2048
"""The budget for a verdict, without reasoning."""

# Inspect scores all of a log's samples at once, and a judge that is down must show before that.
_OPEN_CALLS = 32
_NO_REPLY = {
    Status.OVERFLOWED: "the texts do not fit its context window",
    Status.REFUSED: "it refused",
    Status.TRUNCATED: "it reached its token cap",
}


@dataclass
class _Record:
    """How a judge's calls have fared in one run."""

    places: anyio.Semaphore
    alone: anyio.Lock = field(default_factory=anyio.Lock)
    is_let_in: bool = False  # Whether a call has ended in anything but a refused key or the like.
    errors_in_a_row: int = 0
    given_up: str = ""
    takes_schema: bool = True

    def note(self, error: CallError | None) -> None:
        self.errors_in_a_row = self.errors_in_a_row + 1 if error else 0
        self.is_let_in |= not error or error.failure.cause not in FATAL
        if error and self.errors_in_a_row >= (ERRORS_IN_A_ROW if self.is_let_in else FATAL_ERRORS):
            self.given_up = str(error.failure)


# For each event loop, so that a judge which was given up on is tried again by the next run.
_records: RunVar[WeakKeyDictionary[Model, _Record]] = RunVar("records")


def _record_of(model: Model) -> _Record:
    _records.set(records := _records.get(WeakKeyDictionary[Model, _Record]()))
    places = anyio.Semaphore(max(_OPEN_CALLS, model.config.max_connections or 0))
    return records.setdefault(model, _Record(places))


class Juror:
    """A model as a judge."""

    def __init__(self, model: Model) -> None:
        self.model, self.name = model, model_name(str(model))

    @cached_property
    def settings(self) -> str:
        """A checksum of all that decides its verdicts, but for its server."""
        given = self.model.config.model_dump(exclude_none=True)
        chosen = deciding(given | model_args_for_log(self.model.model_args))
        logged = json.dumps(chosen, sort_keys=True, default=lambda value: type(value).__name__)
        return digest([prompt.VERSION, str(self.model), logged])

    @cached_property
    def identity(self) -> str:
        """`settings`, with the server."""
        return digest([self.settings, endpoint(self.model)])

    def key(self, texts: Texts) -> str:
        """What a request's judgement is found by."""
        return digest([self.identity, texts])[:24]

    async def judge(self, texts: Texts) -> Judgement:
        """A verdict, or a `failure`; with what it took."""
        record, asker = _record_of(self.model), self._asker(texts)
        async with record.places:
            async with record.alone:
                verdict = None if record.is_let_in else await self._verdict(asker, record, texts)
            verdict = verdict or await self._verdict(asker, record, texts)
        return {"judge": self.name, "key": self.key(texts), **verdict, **_spent(asker.usage)}

    def _asker(self, texts: Texts) -> Asker:
        given = self.model.config
        # A role inherits none of the task's decoding, and by default is retried for ever.
        inherited = active_generate_config().model_dump(include={"max_retries", "attempt_timeout"})
        config = GenerateConfig(max_retries=MAX_RETRIES).merge(GenerateConfig(**inherited))
        return Asker(
            self.model,
            prompt.messages(texts),
            config.merge(given).merge(starting_config(self.model, TOKENS)),
            chat=True,
            limits=limits_of(self.model),
            our_cap=not given.max_tokens,
            our_temperature=given.temperature is None,
        )

    async def _verdict(self, asker: Asker, record: _Record, texts: Texts) -> dict[str, Any]:
        if record.given_up:
            notice_once(f"The judge {self.name} is asked no more in this run: {record.given_up}.")
            return {"failure": record.given_up}
        try:
            reply = await _reply(asker, record)
        except CallError as error:
            record.note(error)
            return {"failure": str(error.failure)}
        except GuardError:
            raise
        except Exception as error:  # A scorer that raises would drop the sample unseen.
            return {"failure": f"its call raised {type(error).__name__}"}
        record.note(None)
        if reply.failure:
            return {"failure": _NO_REPLY.get(reply.failure, "it gave no reply")}
        if reply.prompt_size.is_cut:
            return {"failure": "its server read only a part of the texts"}
        try:
            return read_verdict(before_loop(reply.text) if reply.capped else reply.text, texts)
        except NoVerdictError as error:
            return {"failure": _NO_REPLY[Status.TRUNCATED] if reply.capped else str(error)}


async def _reply(asker: Asker, record: _Record) -> Reply:
    schema = ResponseSchema(name="verdict", json_schema=JSONSchema(**prompt.SCHEMA), strict=True)
    asker.config.response_schema = schema if record.takes_schema else None
    budget = asker.config.max_tokens or TOKENS
    try:
        response = await asker.ask(budget)
    except CallError as error:
        if error.failure.cause is not Cause.SCHEMA or not asker.config.response_schema:
            raise
        record.takes_schema = False
        return await _reply(asker, record)
    if asker.our_cap and budget == TOKENS:
        response = await asker.extend(response, TOKENS)
    return response.reply


def _spent(usage: ModelUsage) -> dict[str, Any]:
    tokens = {"input_tokens": prompt_tokens(usage), "output_tokens": usage.output_tokens}
    return {**tokens, "cost": usage.total_cost}
