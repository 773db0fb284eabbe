"""The scorer of `mimic_repsum`."""

import logging
import math
from collections.abc import Callable, Sequence
from functools import partial

from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, metric, scorer
from inspect_ai.solver import TaskState

from inspect_clinical._inspect import mid_run, plain_errors
from inspect_clinical.data.sections import without_heading
from inspect_clinical.replies.status import Status
from inspect_clinical.replies.summary import first_paragraph, long_enough
from inspect_clinical.scorers.batcher import Batcher
from inspect_clinical.scorers.metric_models import (
    METRICS,
    NEURAL,
    ModelChoice,
    load_metric,
    plan_metrics,
)
from inspect_clinical.scorers.reply import reply_of
from inspect_clinical.scorers.rows import Row, make_score, rows_of

logger = logging.getLogger(__name__)

LARGE_CUT_SHARE = 0.1


@metric(scores="unreduced")
def repsum_figures(excluded: int = 0) -> Metric:
    """Each metric's nanmean, count, standard error and interval, and what they leave out.

    Args:
        excluded: How many rows were never sent, because their reference cannot be scored.
    """

    def compute(scores: list[SampleScore]) -> Value:
        from inspect_clinical.metrics.bootstrap import cluster_indices
        from inspect_clinical.metrics.means import standard_error
        from inspect_clinical.scorers import figures

        rows = rows_of(scores)
        if not rows:
            return {}
        names = [name for name in METRICS if name in rows[0].stats]
        means = figures.means_of(names)
        result = figures.estimates(rows, means) | figures.shares(rows) | {"excluded": excluded}
        for flag in ("cut", "capped"):
            result[flag] = float(figures.column(rows, flag).mean())
        result |= figures.intervals(rows, means)
        indices, _ = cluster_indices([row.cluster for row in rows])
        for name in names:
            result[f"{name}_n"] = figures.count(r for r in rows if r.stats[name] is not None)
            result[f"{name}_stderr"] = standard_error(figures.column(rows, name), indices)
            if name in ("bert_score", "bleurt"):
                result[f"{name}_clipped"] = sum(name in r.stats["clipped"] for r in rows) / len(
                    rows
                )
        result["metric_failures"] = sum(len(row.stats["failures"]) for row in rows)
        if not mid_run():
            _warn(rows, result)
        return result | figures.breakdown(rows, means, names)

    return compute


def _warn(rows: Sequence[Row], result: dict[str, float]) -> None:
    if result["cut"] >= LARGE_CUT_SHARE:
        logger.warning(
            f"The cut at the first blank line shortened {result['cut']:.0%} of the replies, so "
            "these figures may score a heading or a lead-in. -T protocol=clean cuts nothing."
        )
    if result["answered"] < 1:
        logger.warning(
            f"{1 - result['answered']:.1%} of the samples have no answer. As in lm-eval, the "
            "means leave them out, which can flatter a model."
        )
    if failed := sorted({name for row in rows for name in row.stats["failures"]}):
        logger.warning(
            f"{', '.join(failed)} failed on some samples, which its mean leaves out. The replies "
            "are in the log, with each cause: `inspect-clinical rescore LOG` tries again."
        )


@scorer(metrics=[repsum_figures()])
def repsum(
    protocol: str = "lm-eval",
    metrics: str | list[str] | None = None,
    bert_score_model: str | None = None,
    bert_score_layer: int | None = None,
    bleurt_model: str | None = None,
    radgraph_model: str | None = None,
    metric_dtype: str = "float32",
) -> Scorer:
    """Score a summary against its reference. The arguments are those of `mimic_repsum`."""
    choice = ModelChoice(
        bert_score_model, bert_score_layer, bleurt_model, radgraph_model, metric_dtype
    )
    with plain_errors():
        names = plan_metrics([metrics] if isinstance(metrics, str) else metrics, choice).metrics
    batchers = {name: Batcher(load_metric(name, choice)[0]) for name in names if name in NEURAL}

    async def score(state: TaskState, target: Target) -> Score:
        reply = reply_of(state.output)
        text = without_heading(reply.text) if protocol == "clean" else first_paragraph(reply.text)
        cut = protocol != "clean" and bool(reply.text[len(text) :].strip())
        values = dict.fromkeys(names, math.nan)
        clipped, failures = [], {}
        for name in names if long_enough(text) and long_enough(target.text) else ():
            pair = (text, target.text)
            outcome = await batchers[name](pair) if name in batchers else _lexical(name, *pair)
            if isinstance(outcome, Exception):
                failures[name] = f"{type(outcome).__name__}: {outcome}"[:500]
            else:
                values[name] = outcome[0]
                clipped += [name] * outcome[1]
        if reply.failure or (long_enough(text) and text.strip()):
            status = reply.failure or Status.ANSWERED
        else:
            status = Status.TRUNCATED if reply.capped and not cut else Status.UNREADABLE
        stats = {name: None if math.isnan(value) else value for name, value in values.items()}
        flags = {"cut": cut, "capped": reply.capped, "clipped": clipped, "failures": failures}
        notes = [
            status != Status.ANSWERED and reply.why(status),
            cut and "Scored up to the reply's first blank line.",
            reply.capped and "The reply reached the token cap.",
            *(f"{name} read only the start of a long text." for name in clipped),
            *(f"{name} failed: {cause}" for name, cause in failures.items()),
        ]
        explanation = " ".join(note for note in notes if note) or None
        return make_score(state, status, values, stats | flags, text, explanation)

    return score


def _lexical(name: str, prediction: str, reference: str) -> tuple[float, bool] | Exception:
    from inspect_clinical.metrics import lexical

    functions: dict[str, Callable[[str, str], float]] = {
        "bleu": lexical.bleu,
        "rouge1": partial(lexical.rouge_n, order=1),
        "rouge2": partial(lexical.rouge_n, order=2),
        "rougeL": lexical.rouge_l,
    }
    try:
        return functions[name](prediction, reference), False
    except Exception as error:  # A scorer that raises would drop the sample from every figure.
        return error
