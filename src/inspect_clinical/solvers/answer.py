"""The solver of every generating task: it asks in a way that the model's server accepts."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import MappingProxyType

from inspect_ai.model import (
    ChatMessage,
    GenerateConfig,
    Model,
    ModelName,
    ModelOutput,
    ResponseSchema,
    StopReason,
    get_model,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_clinical._inspect import active_generate_config
from inspect_clinical._inspect.errors import plain_errors
from inspect_clinical._inspect.hooks import user_config
from inspect_clinical._messages import notice_once
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.prompt_size import prompt_tokens
from inspect_clinical.scorers.reply import COMPLETION_CAP, WINDOW, Reply, reply_of
from inspect_clinical.scorers.rows import ADJUSTED, EXTENDED
from inspect_clinical.scorers.structured import SCHEMA
from inspect_clinical.solvers import supervisor
from inspect_clinical.solvers.budget import REASONING_STEPS, starting_budget, within_cap
from inspect_clinical.solvers.call import CallError, call
from inspect_clinical.solvers.failures import Cause, Failure, overflow
from inspect_clinical.solvers.limits import SMALLEST_CAP, Limits, is_too_long, limits_of
from inspect_clinical.solvers.local import generate_locally

_SMALLEST_STEP = 1024
# A reply is asked for again only with a cap that is this many times its last.
_WORTH_ASKING = 1.25

ran_out: ContextVar[Mapping[tuple[str, str, int], tuple[ModelOutput, int]]] = ContextVar(
    "ran_out", default=MappingProxyType({})
)
"""By model, id and epoch: a stopped run's reply that ran out while reasoning, with its cap."""


@solver
def answer(answer_tokens: int, chat: bool = True) -> Solver:
    """Ask once, and again with more tokens only if the model ran out while reasoning.

    A model's name does not always tell that it reasons, but its reply does. Our own cap and
    temperature give way if the server rejects them. A value that the user set is never changed.

    Args:
        answer_tokens: The task's own budget for an answer.
        chat: False sends an `hf/` model the prompt without its chat template.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        model = get_model()
        given = model.config.merge(user_config.get() or GenerateConfig())
        config = model.config.merge(active_generate_config())
        if schema := state.metadata.get(SCHEMA):
            config.response_schema = ResponseSchema(name="answer", json_schema=schema, strict=True)
        usual = (answer_tokens, starting_budget(model, answer_tokens))
        asker = _Asker(
            model,
            state.messages,
            config,
            chat,
            limits_of(model),
            our_cap=not given.max_tokens and config.max_tokens in usual,
            our_temperature=given.temperature is None and config.temperature == 0,
        )
        with plain_errors(), supervisor.watching() as start_others:
            may_extend = asker.our_cap and config.max_tokens == answer_tokens
            earlier = ran_out.get().get((str(model), str(state.sample_id), state.epoch))
            if earlier and may_extend:
                output, cap = earlier
                response = _Response(output, reply_of(output, state.messages, cap), cap)
            else:
                response = await asker.ask(config.max_tokens or answer_tokens)
            if may_extend:
                response = await _extended(asker, response, answer_tokens, state)
        # A prompt that is too long shows nothing of the settings that the others will need.
        if response.reply.failure is not Status.OVERFLOWED:
            start_others()
        if response.reply.prompt_size.is_cut:
            notice_once(
                f"{model} read only a part of a prompt, so this run can neither win nor lose. "
                "Give its server a larger context window, and run it again."
            )
        if asker.adjusted:
            state.metadata[ADJUSTED] = asker.adjusted
        state.output = response.output
        state.messages.append(response.output.message)
        return state

    return solve


@dataclass(frozen=True)
class _Response:
    output: ModelOutput
    reply: Reply
    cap: int  # The one that was sent.


@dataclass
class _Asker:
    """One sample's requests. `adjusted` says how they differ from the task's settings."""

    model: Model
    prompt: list[ChatMessage]
    config: GenerateConfig
    chat: bool
    limits: Limits
    our_cap: bool
    our_temperature: bool
    adjusted: dict[str, int | None] = field(default_factory=dict)

    async def ask(self, budget: int) -> _Response:
        """Get a response, with as much of the budget as the server allows."""
        cap = self.limits.cap_for(self.prompt, budget) if self.our_cap else budget
        response = await self._fitted(cap)
        tokens = prompt_tokens(usage) if (usage := response.output.usage) else 0
        if response.cap < budget and tokens:
            self.limits.count(self.prompt, tokens)
        # A guess at the room must not be what cut the reply.
        room = self.limits.room(tokens, budget)
        if response.reply.capped and room > response.cap * _WORTH_ASKING:
            self.limits.fitted = None
            response = await self._fitted(room, otherwise=response)
        if response.cap < budget and response.reply.failure is not Status.OVERFLOWED:
            self._adjust(
                "max_tokens", response.cap, "gets a lower token cap where ours is too high"
            )
        return response

    async def _fitted(self, cap: int, otherwise: _Response | None = None) -> _Response:
        """Lower a cap until it is taken. `otherwise` stands if that leaves no more than it had."""
        rejection: tuple[Failure, int] | None = None
        while not (otherwise and cap <= otherwise.cap * _WORTH_ASKING):
            config = self._config(cap)
            try:
                output = await self._generate(config)
            except CallError as error:
                failure = error.failure
            else:
                reply = reply_of(output, self.prompt, cap)
                if reply.failure is Status.ERRORED:
                    raise CallError.of(Failure(Cause.EMPTY))
                if reply.failure is not Status.OVERFLOWED or self._is_local:
                    if rejection:
                        self.limits.worked(cap, *rejection)
                    return _Response(output, reply, cap)
                failure = overflow(output.completion)
            if failure.cause is Cause.FILTER:
                return self._unanswered(failure, "content_filter", cap)
            if not (next_cap := self._learn(failure, config, cap)):
                return otherwise or self._unanswered(failure, "model_length", cap)
            rejection, cap = (failure, cap) if next_cap < cap else rejection, next_cap
        return otherwise

    def _unanswered(self, failure: Failure, reason: StopReason, cap: int) -> _Response:
        """A rejection that is the sample's outcome, as Inspect gives those that it recognises."""
        output = ModelOutput.from_content(self.model.name, failure.said, reason)
        return _Response(output, reply_of(output), cap)

    def _learn(self, failure: Failure, sent: GenerateConfig, cap: int) -> int | None:
        """The cap for another try, or None if the prompt is too long. Other failures are raised."""
        cause, limits = failure.cause, self.limits
        if cause is Cause.TEMPERATURE and self.our_temperature and sent.temperature is not None:
            limits.rejects_temperature = True
            return cap
        if cause is Cause.CAP_NAME and sent.max_tokens:
            limits.rejects_max_tokens = True
            return cap
        if cause is Cause.WINDOW and is_too_long(self.prompt, failure):
            return None
        is_ours = cause in (Cause.WINDOW, Cause.CAP) and self.our_cap
        if is_ours and (smaller := limits.smaller_cap(self.prompt, cap, failure)) >= SMALLEST_CAP:
            return smaller
        # Only the server's figures can show that the user's cap is at fault, and not the prompt.
        if cause is Cause.WINDOW and (
            self.our_cap or not (failure.window and failure.mentions_cap)
        ):
            return None
        # If no cap at all is taken, the cap was not the trouble.
        raise CallError.of(replace(failure, cause=Cause.REQUEST) if is_ours else failure)

    def _config(self, cap: int) -> GenerateConfig:
        config = self.config.model_copy(update={"max_tokens": cap})
        if self.limits.rejects_temperature and self.our_temperature:
            config.temperature = None
            self._adjust("temperature", None, "rejects temperature 0, and is asked with its own")
        if self.limits.rejects_max_tokens:
            config.max_tokens = None
            config.extra_body = {**(config.extra_body or {}), COMPLETION_CAP: cap}
            self._adjust(COMPLETION_CAP, cap, f"takes its token cap as {COMPLETION_CAP}")
        return config

    def _adjust(self, name: str, value: int | None, words: str) -> None:
        self.adjusted[name] = value
        notice_once(f"{self.model} {words}. The log records it.")

    @property
    def _is_local(self) -> bool:
        return ModelName(self.model).api == "hf"

    async def _generate(self, config: GenerateConfig) -> ModelOutput:
        if self._is_local:
            return await generate_locally(self.model, self.prompt, config, self.chat)
        return await call(self.model, self.prompt, config)


async def _extended(
    asker: _Asker, response: _Response, answer_tokens: int, state: TaskState
) -> _Response:
    """Ask again with more tokens for as long as the model runs out while reasoning."""
    steps = list(REASONING_STEPS)
    while steps and response.reply.ran_out:
        step = steps.pop(0)
        budget = within_cap(asker.model, answer_tokens + step)
        is_full = WINDOW in (response.output.metadata or {})
        if is_full or asker.limits.cap_for(asker.prompt, budget) <= response.cap * _WORTH_ASKING:
            continue
        notice_once(
            f"{asker.model} ran out of tokens while reasoning, so such samples are asked again "
            "with more. To ask only once, set --max-tokens."
        )
        longer = await asker.ask(budget)
        if longer.reply.failure is Status.OVERFLOWED:
            # The server's window has no room for this much, and it does not say how much it has.
            less = step * 3 // 4
            steps = [less] if answer_tokens + less >= response.cap + _SMALLEST_STEP else []
            continue
        if longer.cap <= response.cap:
            break
        response = longer
        state.metadata[EXTENDED] = longer.cap
    return response
