"""Asking in a way that a model's server accepts, with room to reason."""

from dataclasses import dataclass, field, replace

from inspect_ai.model import (
    ChatMessage,
    GenerateConfig,
    Model,
    ModelName,
    ModelOutput,
    ModelUsage,
    StopReason,
)

from inspect_clinical._messages import notice_once
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.prompt_size import prompt_tokens
from inspect_clinical.scorers.reply import COMPLETION_CAP, WINDOW, Reply, reply_of
from inspect_clinical.solvers.budget import REASONING_STEPS, within_cap
from inspect_clinical.solvers.call import CallError, call
from inspect_clinical.solvers.failures import Cause, Failure, overflow
from inspect_clinical.solvers.limits import SMALLEST_CAP, Limits, is_too_long
from inspect_clinical.solvers.local import generate_locally

_SMALLEST_STEP = 1024
# A reply is asked for again only with a cap that is this many times its last.
_WORTH_ASKING = 1.25


@dataclass(frozen=True)
class Response:
    """An output, and what it really was."""

    output: ModelOutput
    reply: Reply
    cap: int  # The one that was sent.


@dataclass
class Asker:
    """One prompt's requests. `adjusted` says how they differ from the task's settings."""

    model: Model
    prompt: list[ChatMessage]
    config: GenerateConfig
    chat: bool
    limits: Limits
    our_cap: bool
    our_temperature: bool
    adjusted: dict[str, int | None] = field(default_factory=dict)
    extended: int | None = None  # The cap that it was raised to, having run out while reasoning.
    usage: ModelUsage = field(default_factory=ModelUsage)  # Of all its calls.

    async def ask(self, budget: int) -> Response:
        """Get a response, with as much of the budget as the server allows."""
        if self.our_cap and getattr(self.model.api, "responses_api", False):
            budget = max(budget, SMALLEST_CAP)  # OpenAI's Responses API rejects a lower cap.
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

    async def extend(self, response: Response, answer_tokens: int) -> Response:
        """Ask again with more tokens for as long as the model runs out while reasoning."""
        steps = list(REASONING_STEPS)
        while steps and response.reply.ran_out:
            step = steps.pop(0)
            budget = within_cap(self.model, answer_tokens + step)
            is_full = WINDOW in (response.output.metadata or {})
            if is_full or self.limits.cap_for(self.prompt, budget) <= response.cap * _WORTH_ASKING:
                continue
            notice_once(
                f"{self.model} ran out of tokens while reasoning, so such samples are asked again "
                "with more. To ask only once, set --max-tokens."
            )
            longer = await self.ask(budget)
            if longer.reply.failure is Status.OVERFLOWED:
                # The server's window has no room for this much, and does not say how much it has.
                less = step * 3 // 4
                steps = [less] if answer_tokens + less >= response.cap + _SMALLEST_STEP else []
                continue
            if longer.cap <= response.cap:
                break
            response = longer
            self.extended = longer.cap
        return response

    async def _fitted(self, cap: int, otherwise: Response | None = None) -> Response:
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
                    return Response(output, reply, cap)
                failure = overflow(output.completion)
            if failure.cause is Cause.FILTER:
                return self._unanswered(failure, "content_filter", cap)
            if not (next_cap := self._learn(failure, config, cap)):
                return otherwise or self._unanswered(failure, "model_length", cap)
            rejection, cap = (failure, cap) if next_cap < cap else rejection, next_cap
        return otherwise

    def _unanswered(self, failure: Failure, reason: StopReason, cap: int) -> Response:
        """A rejection that is the sample's outcome, as Inspect gives those that it recognises."""
        output = ModelOutput.from_content(self.model.name, failure.said, reason)
        return Response(output, reply_of(output), cap)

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
            output = await generate_locally(self.model, self.prompt, config, self.chat)
        else:
            output = await call(self.model, self.prompt, config)
        self.usage += output.usage or ModelUsage()
        return output
