"""One call to a model's server, with its failure explained and what Inspect would drop kept."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import anyio
from inspect_ai.model import ChatMessage, ContentText, GenerateConfig, Model, ModelOutput

from inspect_clinical._inspect.calls import CallWatch, watched_call
from inspect_clinical._messages import ClinicalError
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.prompt_size import WINDOW_STEP, prompt_tokens
from inspect_clinical.scorers.reply import ENDING, WINDOW, ending_in
from inspect_clinical.solvers import destinations, guard
from inspect_clinical.solvers.failures import Cause, EmptyResponseError, Failure, failure_of

# Seconds. The SDKs would wait half an hour, and Inspect would then try again.
TIMEOUT = 600
# How many times a call may hang.
_HANGS = 2
# When a run is stopped, replies that are on their way get this long, since they are paid for.
GRACE_SECONDS = 10


class CallError(ClinicalError):
    """A call failed, for a reason that `failure` gives."""

    failure: Failure

    @classmethod
    def of(cls, failure: Failure) -> "CallError":
        error = cls(f"{failure}.")
        error.failure = failure
        return error


async def call(model: Model, prompt: Sequence[ChatMessage], config: GenerateConfig) -> ModelOutput:
    """Send exactly this config, and raise `CallError` if no reply comes back."""
    if destinations.in_process(model):
        return await model.generate(list(prompt), config=config)
    # Inspect would fill in the task's settings for the model under test, but not for a copy.
    bare = copy.copy(model)
    bare.config = GenerateConfig()
    # A batch can take a day, and a server that Inspect starts must first load its weights.
    if not config.attempt_timeout and not config.batch and destinations.endpoint(model):
        config = config.merge(GenerateConfig(attempt_timeout=TIMEOUT))
    body: Any = None

    def received(response: Any) -> None:
        nonlocal body
        body = response
        # Before Inspect caches it. Where there is no list of choices, Inspect fails by itself.
        if ending_in(body) is Status.ERRORED and body.get("choices", []) is not None:
            raise EmptyResponseError

    def grace() -> float:
        # A batch is collected by the next command.
        return 0 if config.batch or guard.has_refused() else GRACE_SECONDS

    try:
        with watched_call(CallWatch(received, _HANGS, grace)):
            output = await bare.generate(list(prompt), config=config)
    except Exception as error:
        failure = failure_of(error, body)
        if failure is None and ending_in(body) is not Status.ERRORED:
            raise
        raise CallError.of(failure or Failure(Cause.EMPTY)) from None
    _clear_empty_refusal(output, body)
    seen = {ENDING: ending_in(body), WINDOW: await _window_if_full(model, output, body)}
    if any(seen.values()):
        output.metadata = {**(output.metadata or {}), **{k: v for k, v in seen.items() if v}}
    return output


def _clear_empty_refusal(output: ModelOutput, body: Any) -> None:
    """Inspect takes `"refusal": ""`, which some gateways send with every reply, for a refusal."""
    choices = body.get("choices") if isinstance(body, dict) else None
    if choices and choices[0].get("message", {}).get("refusal") == "":
        for part in output.message.content_list:
            if isinstance(part, ContentText):
                part.refusal = None


async def _window_if_full(model: Model, output: ModelOutput, body: Any) -> int | None:
    """Through the Responses API, llama-server calls a reply complete that its window cut off."""
    usage, api = output.usage, model.api
    if not usage or not isinstance(body, dict) or body.get("status") != "completed":
        return None
    if (prompt_tokens(usage) + usage.output_tokens) % WINDOW_STEP:
        return None
    # Any other server lacks the list, or the field.
    with suppress(Exception), anyio.move_on_after(10):
        listed = await api.client.models.list()  # type: ignore[attr-defined]
        return int(listed.data[0].meta["n_ctx"])
    return None
