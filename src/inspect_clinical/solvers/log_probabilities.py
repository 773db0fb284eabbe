"""Refusing `risk=tokens` to a model whose first token's probabilities cannot be had."""

from typing import Any

from inspect_ai.model import Model, ModelName

from inspect_clinical._messages import ClinicalError, notice_once
from inspect_clinical.replies.status import Status
from inspect_clinical.replies.yes_no import bare, offer_in
from inspect_clinical.scorers.reply import Reply
from inspect_clinical.solvers.call import CallError
from inspect_clinical.solvers.failures import Cause, Failure

# Inspect asks these providers for none. What any other gives shows in its first reply.
_WITHOUT = ("anthropic", "azureai", "bedrock", "groq", "meta", "mistral")


def check_provider(model: Model) -> None:
    """Stop if a model's provider is known to give none, and warn of rounded ones."""
    if (provider := ModelName(model).api) in _WITHOUT:
        raise ClinicalError(
            f"{model} cannot be asked with risk=tokens, since {provider}/ gives no "
            "log-probabilities. Use -T risk=stated, which any model can answer."
        )
    api: Any = model.api
    if provider == "hf" and api.model.dtype.itemsize < 4:
        notice_once(
            f"{model} computes in 16 bits, which rounds its probabilities so that many risks tie. "
            "If memory allows, add -M dtype=float32."
        )


def check_reply(reply: Reply) -> None:
    """Raise `CallError` unless a reply's log-probabilities are there, and are its answer's."""
    if reply.failure in (Status.REFUSED, Status.OVERFLOWED):
        return
    word = offer_in(reply.steps).word
    if reply.reasoned and not (word and bare(reply.text).startswith(word)):
        raise CallError.of(Failure(Cause.REASONS))
    if reply.text and not (reply.steps and all(step.listed for step in reply.steps)):
        raise CallError.of(Failure(Cause.LOGPROBS))
