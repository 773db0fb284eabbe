"""The scorer and the metric of every ClinicBench task."""

import math

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from inspect_clinical._inspect import mid_run
from inspect_clinical.data.clinicbench.datasets import DATASETS
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.reply import reply_of
from inspect_clinical.scorers.rows import make_score, rows_of


@metric(scores="unreduced")
def clinicbench_figures(headline: str = "accuracy", excluded: int = 0) -> Metric:
    """The dataset's measure and its companions, with intervals, status shares and breakdowns.

    Args:
        headline: The name that Inspect looks for before there is any score.
        excluded: How many rows were never sent, because their reference cannot be scored.
    """

    def compute(scores: list[SampleScore]) -> Value:
        from inspect_clinical.scorers import figures
        from inspect_clinical.scorers.clinicbench.measures import by_label, measure_of

        rows = rows_of(scores)
        if not rows:
            return {headline: math.nan}
        result = figures.estimates(rows, measure_of) | figures.shares(rows) | {"excluded": excluded}
        if "capped" in rows[0].stats:
            result["capped"] = float(figures.column(rows, "capped").mean())
        if mid_run():
            return result
        groups = figures.breakdown(rows, measure_of, [rows[0].stats["measure"]])
        return result | figures.intervals(rows, measure_of) | groups | by_label(rows)

    return compute


@scorer(metrics=[clinicbench_figures()])
def clinicbench(dataset: str, confidence: bool = False) -> Scorer:
    """Read a reply as its dataset's kind of answer, and compare it with the gold one.

    Args:
        dataset: The task's name without `clinicbench_`.
        confidence: Whether the prompt asked how sure the model is.
    """
    # The readers compile many patterns, which other people's tasks should not wait for.
    from inspect_clinical.scorers.clinicbench.judge import judge

    async def score(state: TaskState, target: Target) -> Score:
        reply = reply_of(state.output)
        found = judge(DATASETS[dataset], reply, target.text, state.metadata, confidence)
        if found.status is not Status.ANSWERED:
            explanation = reply.why(found.status)
        else:
            explanation = "The reply reached the token cap." if reply.capped else ""
        return make_score(
            state, found.status, found.value, found.stats, found.answer, explanation or None
        )

    return score
