"""The solver of every generating task."""

from inspect_ai.model import GenerateConfig, Model, ModelName, ModelOutput, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_clinical._inspect import active_generate_config
from inspect_clinical._progress import notice_once
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.reply import reply_of
from inspect_clinical.solvers.budget import REASONING_STEPS
from inspect_clinical.solvers.local import generate_locally

_SMALLEST_STEP = 1024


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
        steps = list(REASONING_STEPS) if _may_extend(model, config, answer_tokens) else []
        granted = 0
        while steps and _ran_out(output):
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


def _ran_out(output: ModelOutput) -> bool:
    reply = reply_of(output)
    return reply.capped and (reply.reasoned or reply.failure is not None)


def _may_extend(model: Model, config: GenerateConfig, answer_tokens: int) -> bool:
    return config.max_tokens == answer_tokens and model.config.max_tokens != answer_tokens
