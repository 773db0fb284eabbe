"""The solver of every generating task."""

from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType

from inspect_ai.model import (
    GenerateConfig,
    ModelOutput,
    ResponseSchema,
    get_model,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_clinical._inspect import active_generate_config
from inspect_clinical._inspect.errors import plain_errors
from inspect_clinical._inspect.hooks import user_config
from inspect_clinical._messages import notice_once
from inspect_clinical.baselines.provider import BaselineAPI
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.reply import reply_of
from inspect_clinical.scorers.rows import ADJUSTED, EXTENDED
from inspect_clinical.scorers.structured import SCHEMA
from inspect_clinical.scorers.token_risk import asks_tokens
from inspect_clinical.solvers import supervisor
from inspect_clinical.solvers.asking import Asker, Response
from inspect_clinical.solvers.budget import starting_budget
from inspect_clinical.solvers.limits import limits_of
from inspect_clinical.solvers.log_probabilities import check_reply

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
        if isinstance(model.api, BaselineAPI):
            model.api.stamp(state.messages[-1])
        given = model.config.merge(user_config.get() or GenerateConfig())
        config = model.config.merge(active_generate_config())
        if schema := state.metadata.get(SCHEMA):
            config.response_schema = ResponseSchema(name="answer", json_schema=schema, strict=True)
        usual = (answer_tokens, starting_budget(model, answer_tokens))
        asker = Asker(
            model,
            state.messages,
            config,
            chat,
            limits_of(model),
            our_cap=not given.max_tokens and config.max_tokens in usual,
            our_temperature=given.temperature is None and config.temperature == 0,
        )
        by_tokens = asks_tokens(state.metadata) and not isinstance(model.api, BaselineAPI)
        with plain_errors(), supervisor.watching() as start_others:
            may_extend = asker.our_cap and config.max_tokens == answer_tokens and not by_tokens
            earlier = ran_out.get().get((str(model), str(state.sample_id), state.epoch))
            if earlier and may_extend:
                output, cap = earlier
                response = Response(output, reply_of(output, state.messages, cap), cap)
            else:
                response = await asker.ask(config.max_tokens or answer_tokens)
            if may_extend:
                response = await asker.extend(response, answer_tokens)
            if by_tokens:
                check_reply(response.reply)
        # A prompt that is too long shows nothing of the settings that the others will need.
        if response.reply.failure is not Status.OVERFLOWED:
            start_others()
        if response.reply.prompt_size.is_cut:
            notice_once(
                f"{model} read only a part of a prompt, so this run can neither win nor lose. "
                "Give its server a larger context window, and run it again."
            )
        if asker.extended:
            state.metadata[EXTENDED] = asker.extended
        if asker.adjusted:
            state.metadata[ADJUSTED] = asker.adjusted
        state.output = response.output
        state.messages.append(response.output.message)
        return state

    return solve
