"""Adding the judge's verdict to a summary's score."""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

from inspect_ai.model import model_roles
from inspect_ai.scorer import Score
from inspect_ai.solver import TaskState

from inspect_clinical._messages import notice_once
from inspect_clinical.judge.blind import blinded
from inspect_clinical.judge.panel import Panel, panel_in
from inspect_clinical.scorers.answer import Case
from inspect_clinical.scorers.judged import explain, judged_stats
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.solvers.names import model_name

# In a score's metadata: what the jurors said, and the panel's identity unless one of them failed.
JUDGEMENTS, JUDGED_BY = "judgements", "judged_by"

earlier_scores: ContextVar[Mapping[tuple[str, int], Mapping[str, Any]]] = ContextVar(
    "earlier_scores", default=MappingProxyType({})
)
"""By id and epoch: the metadata of the scores that are being replaced."""

_RELEASE = re.compile(r"[-@:](?:latest|\d{4}-?\d\d-?\d\d)$")


async def add_judgement(score: Score, answer: Summary, case: Case, state: TaskState) -> None:
    """Have the `grader` role judge a summary. Without one, an earlier judgement is kept."""
    earlier = earlier_scores.get().get((str(state.sample_id), state.epoch), {})
    panel, judgements = panel_in(model_roles()), earlier.get(JUDGEMENTS, [])
    if not panel and JUDGEMENTS not in earlier:
        return
    summary, model = answer.written(case), str(state.model)
    if panel:
        facts = {"judge": panel.label, "self_judged": warn_if_own_judge(panel, model)}
        if summary:
            source = answer.source(case)
            text = blinded(summary, model, source)
            judgements = await panel.judge(source, case.target, text, judgements)
    elif summary and not judgements:
        return
    else:
        facts = {name: earlier["stats"][name] for name in ("judge", "self_judged")}
    judgements = judgements if summary else []
    stats = judged_stats(judgements) | facts
    by = panel.identity if panel else earlier[JUDGED_BY]
    assert score.metadata
    score.metadata["stats"] |= stats
    score.metadata |= {JUDGEMENTS: judgements, JUDGED_BY: None if stats["judge_failed"] else by}
    score.explanation = " ".join(filter(None, [score.explanation, *map(explain, judgements)]))


def warn_if_own_judge(panel: Panel, model: str) -> bool:
    """Whether a model is one of its own judges, through whichever provider."""
    is_own = _bare(model) in [_bare(str(juror)) for juror in panel.models]
    if is_own:
        notice_once(
            f"Warning: {model_name(model)} judges itself. Models favour their own text, so choose "
            "another grader."
        )
    return is_own


def _bare(model: str) -> str:
    return _RELEASE.sub("", model.rpartition("/")[2].casefold())
