"""How many tokens a model may spend on a reply."""

from inspect_ai.model import Model, ModelName, get_model_info

# Tokens added for reasoning. The smaller step comes first, since it fits a short context window.
REASONING_STEPS = (4096, 16_384)

# A server of the user's own may have a short context window, whatever the model's name says.
_SELF_HOSTED = ("hf", "vllm", "sglang", "ollama", "llama-cpp", "openai-api", "baseline", "mockllm")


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
