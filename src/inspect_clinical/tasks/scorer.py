"""An answer type as Inspect's scorer and metric."""

import logging
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from inspect_ai.log import transcript
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from inspect_clinical._inspect import resolve_scorer_metrics
from inspect_clinical._inspect.errors import plain_errors
from inspect_clinical._inspect.tasks import mid_run, replaces
from inspect_clinical.judge.scoring import add_judgement
from inspect_clinical.scorers.answer import Answer, Case, load_answer
from inspect_clinical.scorers.faults import adjustments, faults
from inspect_clinical.scorers.reply import reply_in
from inspect_clinical.scorers.rows import Row, make_score, rows_of
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.solvers.supervisor import running_log

logger = logging.getLogger(__name__)

on_score: ContextVar[Callable[[], None]] = ContextVar("on_score", default=lambda: None)
"""Called when a sample has been scored, for whoever started the work and shows its progress."""


# By the name that a log gives it: each scorer, and the answer type that its options stand for.
SCORERS: dict[str, Callable[..., Scorer]] = {}
ANSWER_TYPES: dict[str, Callable[..., Answer]] = {}


def figures_metric(answer_of: Callable[[Sequence[Row]], Answer], excluded: int | None) -> Metric:
    """All of a log's figures, as one unreduced metric."""

    def compute(scores: list[SampleScore]) -> Value:
        from inspect_clinical.scorers.figures import live_figures, log_figures

        rows = rows_of(scores)
        answer = answer_of(rows)
        if not rows:
            return {each.name: math.nan for each in answer.measures[:1]}
        answer, rows = answer.joined(rows), list(answer.resampled(rows))
        if mid_run():
            return live_figures(answer, rows)
        figures, reasons = log_figures(answer, rows, excluded), answer.undefined(rows)
        if log := running_log.get():
            log.metadata = {**(log.metadata or {}), "undefined": reasons}
            log.metadata["adjusted"] = adjustments(rows)
        for reason in dict.fromkeys(reasons.values()):
            names = ", ".join(name for name in reasons if reasons[name] == reason)
            logger.warning(f"Undefined, because {reason}: {names}.")
        for warning in [
            *(f"This run {fault}." for fault in [*faults(rows), *answer.cautions(rows)]),
            *answer.warnings(rows, figures),
        ]:
            logger.warning(warning)
        # The viewer's header has room for five.
        name = answer.headline.name
        first = (name, f"{name}_ci_low", f"{name}_ci_high", "n", "answered")
        return {key: figures[key] for key in first if key in figures} | figures

    return compute


@metric(scores="unreduced")
def clinical_figures(answer: dict[str, Any], excluded: int | None = None) -> Metric:
    """Every figure of a stored answer type. `excluded` counts the rows that were never sent."""
    loaded = load_answer(answer)
    return figures_metric(lambda rows: loaded, excluded)


def answer_scorer(answer_of: Callable[..., Answer]) -> Callable[..., Scorer]:
    """Register a scorer under the name of a function that gives its answer type.

    The scorer takes that function's arguments, and `excluded`. It carries its own metric, since
    one that is set on the task would replace those of any other scorer.
    """

    @scorer(metrics=[], name=answer_of.__name__)
    def marking(**options: Any) -> Scorer:
        answer = answer_of(**options)
        mark = answer.marker()

        async def score(state: TaskState, target: Target) -> Score:
            reply = reply_in(state.output, state.messages, transcript().events)
            case = Case(reply, target.target, state.metadata)
            made = make_score(state, await mark(case), reply.prompt_size)
            if isinstance(answer, Summary):
                await add_judgement(made, answer, case, state)
            on_score.get()()
            return made

        return score

    @replaces(marking)
    @plain_errors()
    def create(**options: Any) -> Scorer:
        figures = clinical_figures(answer_of(**options).dump(), options.get("excluded"))
        resolve_scorer_metrics([made := marking(**options)], [figures])
        return made

    SCORERS[answer_of.__name__], ANSWER_TYPES[answer_of.__name__] = create, answer_of
    return create


@answer_scorer
def clinical(**answer: Any) -> Answer:
    """The scorer of anyone's task, from the fields of `Answer.dump`."""
    return load_answer(answer)
