"""The scorer of the four ICU tasks."""

from collections.abc import Mapping
from typing import Any

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from inspect_clinical.icu.terms import Task
from inspect_clinical.replies.named import read_probabilities
from inspect_clinical.replies.quantities import read_hours, read_probability
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.replies.writing import write_probabilities
from inspect_clinical.scorers.reply import Reply, reply_of
from inspect_clinical.scorers.rows import make_score, rows_of

# A longer stay is out of range, and its squared error could overflow.
_LIFETIME_HOURS = 1_000_000


@metric(scores="unreduced")
def icu_figures(task: Task, resample: str = "patient") -> Metric:
    """A task's measures with their intervals, and what was filled in or is undefined.

    Args:
        task: Which measures.
        resample: `patient`, or `row` as in the paper.
    """

    def compute(scores: list[SampleScore]) -> Value:
        from inspect_clinical.scorers.icu.results import results

        return results(task, rows_of(scores), resample) if scores else {}

    return compute


# The task sets the metric, since that takes arguments too.
@scorer(metrics=[])
def icu(task: Task, fill: float | list[float], phenotypes: list[str] | None = None) -> Scorer:
    """Read a prediction, and keep it with its label.

    Args:
        task: Which kind of answer to read.
        fill: What stands in for a missing answer; for phenotyping, for each phenotype.
        phenotypes: Their names, in order. A target lists those that the stay has.
    """

    async def score(state: TaskState, target: Target) -> Score:
        reply = reply_of(state.output)
        if isinstance(fill, list):
            return _each(state, reply, target, dict(zip(phenotypes or (), fill, strict=True)))
        read = read_hours if task == "length_of_stay" else read_probability
        reading = read(reply.text, cut_short=reply.capped)
        if (reading.answer or 0) > _LIFETIME_HOURS:
            reading = Reading(Status.UNREADABLE)
        status = _status(reply, reading)
        given = reading.answer if status == Status.ANSWERED else None
        value = {"prediction": fill if given is None else given, "label": float(target.text)}
        return make_score(
            state,
            status,
            value,
            {**value, "filled": given is None},
            None if given is None else repr(given).removesuffix(".0"),
            f"{reply.why(status)} Scored as {fill:g}." if given is None else None,
        )

    return score


def _each(state: TaskState, reply: Reply, target: Target, fill: Mapping[str, float]) -> Score:
    names = list(fill)
    reading = read_probabilities(reply.text, names, cut_short=reply.capped)
    status = _status(reply, reading)
    given = (reading.answer or {}) if status == Status.ANSWERED else {}
    labels = [int(name in target.target) for name in names]
    predictions = [given.get(name, fill[name]) for name in names]
    stats = {
        "label": labels,
        "prediction": predictions,
        "filled": [name not in given for name in names],
        "phenotypes": names,
    }
    left_out = len(names) - len(given)
    brier = sum((p - y) ** 2 for p, y in zip(predictions, labels, strict=True)) / len(names)
    notes = [
        status != Status.ANSWERED and reply.why(status),
        left_out and f"{left_out} of {len(names)} phenotypes take their training prevalence.",
    ]
    explanation = " ".join(note for note in notes if isinstance(note, str)) or None
    value = {"brier": brier, "left_out": left_out}
    return make_score(state, status, value, stats, write_probabilities(given) or None, explanation)


def _status(reply: Reply, reading: Reading[Any]) -> Status:
    if reply.capped and reading.status == Status.UNREADABLE:
        return Status.TRUNCATED
    return reply.failure or reading.status
