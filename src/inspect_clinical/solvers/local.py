"""What Inspect's `hf/` provider leaves undone: greedy decoding, plain prompts, stop reasons."""

import copy
from typing import Any

from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelOutput

_VERBATIM = "{{ messages[0]['content'] }}"
_DEFAULT_CONTEXT = 2048


def context_length(network: Any, tokenizer: Any) -> int:
    """How many tokens a model can read, found as lm-eval finds it."""
    config = network.config.get_text_config()
    for name in ("n_positions", "max_position_embeddings", "n_ctx"):
        if length := getattr(config, name, None):
            return int(length)
    # A tokenizer saved without a limit reports a huge one.
    return int(tokenizer.model_max_length) if tokenizer.model_max_length < 1e9 else _DEFAULT_CONTEXT


async def generate_locally(
    model: Model, messages: list[ChatMessage], config: GenerateConfig, chat: bool
) -> ModelOutput:
    """Generate with an `hf/` model, and say why it stopped."""
    # Copies, because other tasks share the model. The weights are not copied.
    model = copy.copy(model)
    api: Any = copy.copy(model.api)
    model.api = api
    if not config.temperature:
        api.do_sample = False
        config = config.model_copy(update={"temperature": None})
    if not chat:
        api.chat_template, api.use_chat_template = _VERBATIM, True
        api.tokenizer_call_args = {"add_special_tokens": True, **api.tokenizer_call_args}
    prompt = api.hf_chat(messages, [])
    if not hasattr(api.model, "_counter"):  # The provider's tokenizer is busy in another thread.
        api.model._counter = copy.deepcopy(api.tokenizer)
    size = len(api.model._counter.encode(prompt, add_special_tokens=not chat, verbose=False))
    room = context_length(api.model, api.tokenizer) - size
    if room < 1:
        return ModelOutput.from_content(
            model.name, f"The prompt's {size:,} tokens exceed the context window.", "model_length"
        )
    budget = min(config.max_tokens or room, room)
    output = await model.generate(messages, config=config.merge(GenerateConfig(max_tokens=budget)))
    capped = output.usage is not None and output.usage.output_tokens >= budget
    output.choices[0].stop_reason = "max_tokens" if capped else "stop"
    if prompt.rstrip().endswith("<think>"):
        # The template opened the reasoning; without its tag a cut-off draft would be the answer.
        output.completion = "<think>" + output.completion
    return output
