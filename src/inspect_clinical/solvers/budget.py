"""How many tokens a model may spend on a reply."""

import re
from collections.abc import Sequence

from inspect_ai.model import (
    ChatMessage,
    GenerateConfig,
    Model,
    ModelInfo,
    ModelName,
    get_model_info,
)

from inspect_clinical._inspect import effort_to_reasoning_tokens

# Tokens added for reasoning. The smaller step comes first, since it fits a short context window.
REASONING_STEPS = (4096, 16_384)

# A server of the user's own may have a short context window, whatever the model's name says.
_SELF_HOSTED = ("hf", "vllm", "sglang", "ollama", "llama-cpp", "openai-api", "baseline", "mockllm")
# Output caps on Bedrock that Inspect does not know.
_BEDROCK_CAPS = {"llama3-3": 8192, "nova-pro": 10_000}
_CLAUDE_GENERATION = re.compile(r"claude-[a-z]+-(\d+)")

# Tokenizers take common words whole and numbers in pieces, so characters alone would put an ICU
# record at a fraction of its size.
_TOKEN = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,3}| (?=[0-9])|\n+|[^\sA-Za-z0-9]")
_TOKENS_PER_MESSAGE = 4


def count_tokens(prompt: Sequence[ChatMessage]) -> int:
    """An estimate that needs no tokenizer."""
    return sum(len(_TOKEN.findall(message.text)) + _TOKENS_PER_MESSAGE for message in prompt)


def starting_config(model: Model | None, answer_tokens: int) -> GenerateConfig:
    """A task's decoding for a model: the user's settings, or else greedy with our budget."""
    if model is None:
        return GenerateConfig(max_tokens=answer_tokens, temperature=0)
    budget, given = starting_budget(model, answer_tokens), model.config
    config = GenerateConfig(max_tokens=budget, temperature=given.temperature or 0)
    # Inspect turns these models' effort into a thinking budget, which must fit inside the cap.
    thinking = effort_to_reasoning_tokens(given.reasoning_effort) or 0
    is_ours = not given.max_tokens and not given.reasoning_tokens
    if is_ours and re.search("claude|gemini", model.name) and 0 < budget - answer_tokens < thinking:
        config.reasoning_tokens = budget - answer_tokens
    return config


def starting_budget(model: Model | None, answer_tokens: int) -> int:
    """The user's budget; else the answer's length, plus room to reason if the model is known to."""
    if model is None:
        return answer_tokens
    config = model.config
    if config.max_tokens:
        return config.max_tokens
    room = 0
    if config.reasoning_tokens:
        room = config.reasoning_tokens
    elif config.reasoning_effort != "none" if config.reasoning_effort else _reasons(model):
        room = max(REASONING_STEPS[-1], effort_to_reasoning_tokens(config.reasoning_effort) or 0)
    return within_cap(model, answer_tokens + room)


def largest_budget(model: Model | None, answer_tokens: int) -> int:
    """The most that a sample can get. A budget that the user set is never raised."""
    budget = starting_budget(model, answer_tokens)
    if budget != answer_tokens or (model and model.config.max_tokens):
        return budget
    return within_cap(model, answer_tokens + REASONING_STEPS[-1])


def within_cap(model: Model | None, budget: int) -> int:
    """A budget that the model is not known to reject."""
    caps = [budget]
    if info := model and _info(model):
        caps.append(info.output_tokens or budget)
        # Where a reply may fill the whole window, the prompt still needs its half.
        caps.append(info.context_length // 2 if info.context_length else budget)
    if model and ModelName(model).api == "bedrock":
        caps += [cap for name, cap in _BEDROCK_CAPS.items() if name in model.name]
    return min(caps)


def budget_note(model: Model | None, answer_tokens: int) -> str:
    """Which budget applies, in words for the log."""
    budget, most = starting_budget(model, answer_tokens), largest_budget(model, answer_tokens)
    if model and model.config.max_tokens:
        return f"{budget} tokens, set by the user"
    if budget > answer_tokens:
        return f"{budget} tokens, not {answer_tokens}, because the model reasons first"
    if most == budget:
        return f"{budget} tokens, the most that the model allows"
    return f"{budget} tokens, and up to {most} for a sample that runs out while reasoning"


def _info(model: Model) -> ModelInfo | None:
    is_unknown = ModelName(model).api.startswith((*_SELF_HOSTED, "none"))
    return None if is_unknown else get_model_info(model)


def _reasons(model: Model) -> bool:
    """Whether a model reasons without being asked. Claude does so from its fifth generation."""
    if ModelName(model).api == "anthropic":
        named = _CLAUDE_GENERATION.search(model.name)
        return bool(named and int(named[1]) >= 5)
    info = _info(model)
    return bool(info and info.reasoning)
