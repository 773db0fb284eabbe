"""`mimic_repsum`: from a report's findings to its impression."""

from dataclasses import asdict
from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Sample

from inspect_clinical._errors import ClinicalError
from inspect_clinical._inspect import plain_errors
from inspect_clinical._progress import notice_once
from inspect_clinical.baselines.provider import Reference
from inspect_clinical.replies.summary import MIN_CHARACTERS, long_enough
from inspect_clinical.scorers.metric_models import NEURAL, MetricPlan, ModelChoice, plan_metrics
from inspect_clinical.scorers.repsum import repsum, repsum_figures
from inspect_clinical.tasks import arguments
from inspect_clinical.tasks.assemble import Recipe, assemble, check_destination
from inspect_clinical.tasks.repsum_prompt import messages, shots_by_id
from inspect_clinical.tasks.sampling import shuffled
from inspect_clinical.tasks.template import read_template

# 256 is lm-eval's. The clean protocol cuts nothing, so it leaves room for a long impression.
ANSWER_TOKENS = {"lm-eval": 256, "clean": 1024}
BASELINES = ("constant", "lead", "nearest")


@task
@plain_errors()
def mimic_repsum(
    data: str | None = None,
    columns: arguments.Columns = None,
    access: str | None = None,
    split: str = "test",
    shots: int = 0,
    seed: int = arguments.DEFAULT_SEED,
    template: str | None = None,
    shard: str | None = None,
    protocol: str = "lm-eval",
    chat: bool = True,
    metrics: str | list[str] | None = None,
    bert_score_model: str | None = None,
    bert_score_layer: int | None = None,
    bleurt_model: str | None = None,
    radgraph_model: str | None = None,
    metric_dtype: str = "float32",
) -> Task:
    """Summarise a report's findings, scored against its impression.

    Args:
        data: `iu_xray`, `sample` or a path. By default lm-eval's Hub set, which is restricted.
        columns: Our name, then yours: `findings=Body,impression=Conclusion`.
        access: `open` lets your own data go to any model. It is `restricted` otherwise.
        split: `test`, or `validation` for tuning prompts.
        shots: How many examples go before each question.
        seed: Chooses the examples. The default is lm-eval's.
        template: A file with your own wording, with `{findings}` in it.
        shard: One slice of the samples, such as `2/8`.
        protocol: `lm-eval`, or `clean` for real headings only and no cut at a blank line.
        chat: False sends lm-eval's plain prompt, for base models.
        metrics: The metrics that must run. By default, all whose packages and weights are here.
        bert_score_model: A folder to use in place of roberta-large.
        bert_score_layer: That model's layer.
        bleurt_model: A folder to use in place of bleurt-base-512.
        radgraph_model: A folder that holds `radgraph-xl/`.
        metric_dtype: `bfloat16` makes BERTScore and BLEURT faster and less exact.
    """
    from inspect_clinical.data.catalog import load_text

    shared = arguments.shared(data, columns, access, split, shots, seed, template, shard)
    protocol = arguments.one_of("protocol", protocol, tuple(ANSWER_TOKENS))
    chat = arguments.flag("chat", chat)
    choice = model_choice(
        bert_score_model, bert_score_layer, bleurt_model, radgraph_model, metric_dtype
    )
    wording = read_template(shared.template, ["findings"]) if shared.template else None
    options = report_options(shared, protocol)
    reports = load_text("mimic_repsum", options)
    check_destination(reports.origin, shared)

    items = [item for item in reports.items if long_enough(item.answer)]
    excluded = count_excluded(len(items), len(reports.items), shared)
    examples = shots_by_id(reports, shared.shots, shared.seed, protocol)
    reference = Reference("text", "mimic_repsum", options, reports.origin.fingerprint)
    samples, prompts = [], {}
    for item in shared.shard.of(items if protocol == "lm-eval" else shuffled(items)):
        prompt = prompts[item.id] = messages(item, examples[item.id], chat, wording)
        prompt[-1].metadata = reference.metadata(item.id)
        labels = {"cluster": item.cluster, "groups": dict(item.groups)}
        # The question alone, or the viewer would list the same instructions in every row.
        samples.append(Sample(prompt[-1].text, target=item.answer, id=item.id, metadata=labels))

    plan = announced_plan(metrics, choice)
    recipe = Recipe(
        name="mimic_repsum",
        version=1,
        prompt_version=1,
        origin=reports.origin,
        samples=samples,
        prompter=lambda name: list(prompts[name]),
        total=len(items),
        scorer=repsum(protocol, plan.metrics, **asdict(choice)),
        figures=repsum_figures(excluded),
        headline=plan.metrics[0],
        answer_tokens=ANSWER_TOKENS[protocol],
        settings={"protocol": protocol, "chat": chat},
        template=wording,
        reference=reference,
        baselines=BASELINES,
        chat=chat,
        extra={
            "excluded": excluded,
            "has_training_split": bool(reports.pool),
            "metric_models": plan.models,
            "metrics_left_out": plan.left_out,
        },
    )
    return assemble(recipe, shared)


def report_options(shared: arguments.Shared, protocol: str) -> dict[str, Any]:
    """What the loader of reports takes."""
    return {
        "data": shared.data,
        "columns": shared.columns,
        "split": shared.split,
        "protocol": protocol,
    }


def count_excluded(kept: int, rows: int, shared: arguments.Shared) -> int:
    """Say how many rows are left out, and stop if that is all of them."""
    reason = f"lack findings or an impression of at least {MIN_CHARACTERS} characters"
    if not kept:
        raise ClinicalError(
            f"{shared.data or 'The data'}: all {rows:,} rows {reason}. Check that whole reports "
            "have FINDINGS and IMPRESSION headings, or map two columns with "
            "columns=findings=...,impression=..."
        )
    if kept < rows:
        notice_once(f"{rows - kept:,} of {rows:,} rows {reason}, and are excluded.")
    return rows - kept


def model_choice(
    bert_score_model: object = None,
    bert_score_layer: object = None,
    bleurt_model: object = None,
    radgraph_model: object = None,
    metric_dtype: object = "float32",
) -> ModelChoice:
    """Check the arguments that choose the metrics' models."""
    return ModelChoice(
        arguments.text(bert_score_model),
        None
        if bert_score_layer is None
        else arguments.whole("bert_score_layer", bert_score_layer, least=1),
        arguments.text(bleurt_model),
        arguments.text(radgraph_model),
        arguments.one_of("metric_dtype", metric_dtype, ("float32", "bfloat16")),
    )


def announced_plan(metrics: object, choice: ModelChoice) -> MetricPlan:
    """Plan the metrics, and say which of the default ones are left out."""
    asked = arguments.names(metrics)
    plan = plan_metrics(asked, choice)
    for name in () if asked else NEURAL:
        if name in plan.left_out:
            notice_once(f"{name} is left out: {plan.left_out[name]}")
    return plan
