"""The log-likelihood of a sample's target, with nothing before it."""

import math
import threading
from functools import cache
from typing import Any

import anyio.to_thread
from inspect_ai.model import ChatMessageUser, GenerateConfig, Model, ModelName, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_clinical import _settings
from inspect_clinical._inspect import active_generate_config
from inspect_clinical._inspect.errors import plain_errors
from inspect_clinical._messages import ClinicalError
from inspect_clinical.solvers.call import call
from inspect_clinical.solvers.local import context_length
from inspect_clinical.solvers.supervisor import watching

# lm-eval's window for servers, less the scored token and the one token that they must generate.
SERVER_WINDOW = 2046

_LOCAL_TURN = threading.Lock()


def check_provider(model: Model) -> None:
    """Stop unless the model can give the probability of a text."""
    provider = ModelName(model).api
    if provider != "hf" and not provider.endswith("-completions"):
        raise ClinicalError(
            f"{model} cannot give the probability of a text, so it has no perplexity. Use hf/..., "
            "or a server that returns prompt log-probabilities through vllm-completions/... or "
            "openai-api-completions/... (a chat route would score its template too)."
        )


@cache
def load_tokenizer(name: str) -> Any:
    """A served model's tokenizer, by Hub name or folder."""
    try:
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(name, local_files_only=_settings.offline())
    except (ImportError, OSError, ValueError) as error:
        raise ClinicalError(
            f"tokenizer={name} could not be loaded ({type(error).__name__}). Give the served "
            "model's Hub name or folder, and install the neural extra."
        ) from None


@solver
def likelihood(max_length: int | None = None, tokenizer: str | None = None) -> Solver:
    """Put the target's rolling log-likelihood and token count in the sample's metadata."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        model, text = get_model(), state.target.text
        with plain_errors(), watching() as start_others:
            if ModelName(model).api == "hf":
                values = await anyio.to_thread.run_sync(_local, model.api, text, max_length)
            elif tokenizer:
                values = []
                for ids, scored in _windows(load_tokenizer(tokenizer), text, max_length):
                    values += (await _served(model, text, ids))[-scored:]
            else:
                values = await _served(model, text, None) if text else []
            if not math.isfinite(total := math.fsum(values)):
                raise ClinicalError(f"{model} gave no finite log-probability. Try it in float32.")
        start_others()
        state.metadata["likelihood"] = {"loglikelihood": total, "tokens": len(values)}
        return state

    return solve


def _windows(tokenizer: Any, text: str, length: int | None) -> list[tuple[list[int], int]]:
    from inspect_clinical.metrics.pooled import rolling_windows

    prefix = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    has_prefix = text.startswith(tokenizer.decode([prefix]))
    tokens = tokenizer.encode(text, add_special_tokens=not has_prefix, verbose=False)
    length = length or min(SERVER_WINDOW, tokenizer.model_max_length - 2)
    return list(rolling_windows(tokens, prefix, length))


def _local(api: Any, text: str, max_length: int | None) -> list[float]:
    import torch

    context = context_length(api.model, api.tokenizer)
    values = []
    with _LOCAL_TURN, torch.inference_mode():
        for ids, scored in _windows(api.tokenizer, text, min(max_length or context, context)):
            row = torch.tensor(ids, device=api.model.device)
            logits = api.model(row[None, :-1]).logits[0, -scored:].float()
            values += logits.log_softmax(-1).gather(1, row[-scored:, None])[:, 0].tolist()
    return values


async def _served(model: Model, text: str, ids: list[int] | None) -> list[float]:
    config = model.config.merge(active_generate_config())
    message = ChatMessageUser(content=text, metadata={"prompt_token_ids": ids} if ids else None)
    output = await call(
        model, [message], config.merge(GenerateConfig(prompt_logprobs=1, max_tokens=1))
    )
    found = output.choices[0].prompt_logprobs if output.choices else None
    values = [token.logprob for token in found.content] if found else []
    # A server gives nothing for the first token, so a text of one token has no values.
    size = len(ids) if ids else output.usage.input_tokens if output.usage else None
    if len(values) != size - 1 if ids and size else not values and size != 1:
        raise ClinicalError(
            f"{model} did not return a log-probability for each prompt token. Use a server with "
            "vLLM's prompt_logprobs extension, or run the model with hf/."
        )
    return values
