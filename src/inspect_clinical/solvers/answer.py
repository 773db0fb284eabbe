"""The solver of every generating task, and how many tokens it lets a model spend."""

from inspect_ai.model import (
    GenerateConfig,
    Model,
    ModelName,
    ModelOutput,
    get_model,
    get_model_info,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_clinical._inspect import active_generate_config
from inspect_clinical._messages import notice_once
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.reply import reply_of
from inspect_clinical.solvers.local import generate_locally

# Tokens added for reasoning. The smaller step comes first, since it fits a short context window.
REASONING_STEPS = (4096, 16_384)
_SMALLEST_STEP = 1024
# A server of the user's own may have a short context window, whatever the model's name says.
_SELF_HOSTED = ("hf", "vllm", "sglang", "ollama", "llama-cpp", "openai-api", "baseline", "mockllm")


@solver
def answer(answer_tokens: int, chat: bool = True) -> Solver:
    """Ask once, and again with more tokens only if the model ran out while reasoning.

    A model's name does not always tell that it reasons, but its reply does. A budget that the user
    set is never raised.

    Args:
        answer_tokens: The task's own budget for an answer.
        chat: False sends an `hf/` model the prompt without its chat template.
    """

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        model, config = get_model(), active_generate_config()

        async def ask(settings: GenerateConfig) -> ModelOutput:
            if ModelName(model).api == "hf":
                return await generate_locally(model, state.messages, settings, chat)
            return await model.generate(state.messages, config=settings)

        output = await ask(config)
        is_ours = config.max_tokens == answer_tokens != model.config.max_tokens
        steps, granted = list(REASONING_STEPS) if is_ours else [], 0
        while steps and (reply := reply_of(output)).capped and (reply.reasoned or reply.failure):
            step = steps.pop(0)
            notice_once(
                f"{model} ran out of tokens while reasoning, so such samples are asked again with "
                "more. To ask only once, set --max-tokens."
            )
            longer = await ask(config.merge(GenerateConfig(max_tokens=answer_tokens + step)))
            if reply_of(longer).failure == Status.OVERFLOWED:
                # The server's window has no room for this much, so try for less.
                less = step * 3 // 4
                steps = [less] if less >= granted + _SMALLEST_STEP else []
                continue
            output, granted = longer, step
            state.metadata["extended_max_tokens"] = answer_tokens + step
        state.output = output
        if output.choices:
            state.messages.append(output.message)
        return state

    return solve


def starting_budget(model: Model | None, answer_tokens: int) -> int:
    """The user's budget; else the answer's length, plus room to reason if the model is known to."""
    if model is None:
        return answer_tokens
    provider, config = ModelName(model).api, model.config
    if config.max_tokens:
        return config.max_tokens
    info = None if provider.startswith((*_SELF_HOSTED, "none")) else get_model_info(model)
    if config.reasoning_tokens:
        return answer_tokens + config.reasoning_tokens
    # Most Claude models can reason but do so only when asked.
    by_default = bool(info and info.reasoning) and provider != "anthropic"
    if not (config.reasoning_effort != "none" if config.reasoning_effort else by_default):
        return answer_tokens
    budget = answer_tokens + REASONING_STEPS[-1]
    return min(budget, info.output_tokens or budget) if info else budget


def budget_note(model: Model | None, answer_tokens: int) -> str:
    """Which budget applies, in words for the log."""
    budget = starting_budget(model, answer_tokens)
    if model and model.config.max_tokens:
        return f"{budget} tokens, set by the user"
    if budget > answer_tokens:
        return f"{budget} tokens, not {answer_tokens}, because the model reasons first"
    most = budget + REASONING_STEPS[-1]
    return f"{budget} tokens, and up to {most} for a sample that runs out while reasoning"
