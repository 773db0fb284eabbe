"""The scorer of `mimic_repsum_perplexity`."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.rows import Row, make_score, rows_of

if TYPE_CHECKING:
    from inspect_clinical.metrics.bootstrap import Indices, Measure

_SUMS = ("loglikelihood", "words", "bytes")


def perplexity_measure(rows: Sequence[Row], indices: "Indices", clusters: int) -> "Measure":
    """The three corpus figures."""
    import numpy as np

    from inspect_clinical.metrics.perplexity import perplexities

    sums = np.array([[row.stats[name] for name in _SUMS] for row in rows], dtype=np.float64)
    return perplexities(sums, indices, clusters)


@metric(scores="unreduced")
def perplexity_figures(excluded: int = 0) -> Metric:
    """Word and byte perplexity and bits per byte, with their intervals."""

    def compute(scores: list[SampleScore]) -> Value:
        from inspect_clinical.scorers import figures

        every = rows_of(scores)
        rows = [row for row in every if row.status == Status.ANSWERED]
        if not rows:
            return {}
        result = figures.estimates(rows, perplexity_measure)
        return {
            **result,
            "n": figures.count(rows),
            "errored": 1 - len(rows) / len(every),
            "excluded": excluded,
            **figures.intervals(rows, perplexity_measure),
            **figures.breakdown(rows, perplexity_measure, list(result)),
        }

    return compute


@scorer(metrics=[perplexity_figures()])
def target_likelihood() -> Scorer:
    """Keep the log-likelihood that the solver found, with the target's size."""

    async def score(state: TaskState, target: Target) -> Score:
        from inspect_clinical.metrics.perplexity import count_words

        found = state.metadata.get("likelihood")
        stats = {"words": count_words(target.text), "bytes": len(target.text.encode())}
        if found is None:
            return make_score(state, Status.ERRORED, dict.fromkeys(_SUMS, math.nan), stats)
        stats |= found
        return make_score(state, Status.ANSWERED, {name: stats[name] for name in _SUMS}, stats)

    return score
