"""lm-eval's `mimic_repsum`, from a report's findings to its impression, and its perplexity."""

import random
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from inspect_ai.model import Model, ModelName
from inspect_ai.scorer import Metric, metric
from pydantic import Field, PositiveInt

from inspect_clinical._messages import ClinicalError, notice_once
from inspect_clinical.data.items import Item, TextData
from inspect_clinical.replies.text import MIN_CHARACTERS, long_enough
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.likelihood import Likelihood
from inspect_clinical.scorers.lm_eval import QUESTION, LmEvalSummary
from inspect_clinical.scorers.text_metrics import METRICS, ModelChoice
from inspect_clinical.solvers.likelihood import check_provider, likelihood, load_tokenizer
from inspect_clinical.tasks.arguments import GROUPS, STRUCTURED, AnyCase, Arguments, Names, Text
from inspect_clinical.tasks.assemble import check_destination
from inspect_clinical.tasks.declaration import Content, Declaration, text_baselines
from inspect_clinical.tasks.prompt import Prompt, Template, draw_examples, shuffled
from inspect_clinical.tasks.report_template import ReportTemplate
from inspect_clinical.tasks.scorer import answer_scorer, figures_metric

# A protocol constant from EleutherAI/lm-evaluation-harness (MIT), task mimic_repsum 1.4, at commit
# 4e7e0d47f33bc71070c1d38394bafbb52b117163.
DESCRIPTION = (
    "Instructions: The following text is from a collection of medical records. Summarize the "
    "findings into diagnostic statements. Do not omit relevant information and avoid using "
    "abbreviations or jargon unless they appear in the original text.\n"
)

# 256 is lm-eval's. The clean protocol cuts nothing, so it leaves room for a long impression.
_TOKENS = {"lm-eval": 256, "clean": 1024}


class ReportArguments(Arguments):
    """Those of both tasks."""

    protocol: Annotated[Literal["lm-eval", "clean"], AnyCase] = Field(
        "lm-eval", description="`clean` takes real headings only, and cuts at no blank line."
    )


class SummaryArguments(ReportArguments):
    """Those of `mimic_repsum`."""

    chat: bool = Field(True, description="False sends lm-eval's plain prompt, for base models.")
    metrics: Names = Field(
        None, description="The metrics that must run. By default, all that can run here."
    )
    bert_score_model: Text = Field(None, description="A folder to use in place of roberta-large.")
    bert_score_layer: PositiveInt | None = Field(None, description="That model's layer.")
    bleurt_model: Text = Field(None, description="A folder to use in place of bleurt-base-512.")
    radgraph_model: Text = Field(None, description="A folder that holds `radgraph-xl/`.")
    metric_dtype: Annotated[Literal["float32", "bfloat16"], AnyCase] = Field(
        "float32", description="`bfloat16` makes BERTScore and BLEURT faster and less exact."
    )
    structured: bool = STRUCTURED
    groups: Names = GROUPS


class PerplexityArguments(ReportArguments):
    """Those of `mimic_repsum_perplexity`."""

    max_length: PositiveInt | None = Field(
        None, description="The rolling window, in tokens. By default an `hf/` model's context."
    )
    tokenizer: Text = Field(
        None,
        description="For a server: its model's tokenizer, as a Hub name or a folder. Without it "
        "the server tokenises and leaves its first token unscored, which lm-eval does not.",
    )
    groups: Names = GROUPS


def _summaries(declaration: Declaration, arguments: SummaryArguments) -> Content:
    from inspect_clinical.data.own import with_groups
    from inspect_clinical.tasks.repsum.reports import load_reports

    protocol = arguments.protocol
    wording = ReportTemplate.read(arguments.template)
    theirs, others = wording.template, wording.others
    reports = load_reports(arguments.data, arguments.columns, arguments.split, protocol, others)
    reports = with_groups(reports, arguments.groups, arguments.split)
    check_destination(reports.origin, arguments)
    rules = LmEvalSummary(protocol=protocol)
    items = [item for item in reports.items if rules.can_score(item.target)]
    excluded = _count_excluded(len(items), len(reports.items), arguments)
    answer = rules.adjusted(dict(arguments))
    # A user's template replaces both the description and the question.
    template, system = (theirs, "") if theirs else (Template(declaration.prompt), DESCRIPTION)
    examples = _examples(reports, arguments)
    prompt = Prompt(
        template,
        answer,
        examples,
        system,
        values=wording.values,
        chat=arguments.chat,
        structured=arguments.structured,
    )
    return Content(
        origin=reports.origin,
        items=items if protocol == "lm-eval" else shuffled(items),
        answer=answer,
        prompt=prompt,
        # The question alone, or the viewer would list the same instructions in every row.
        describe=lambda item: prompt.messages(item)[-1].text,
        fit=text_baselines(answer, reports),
        table=reports.table,
        groups=arguments.groups or (),
        excluded=excluded,
        settings={"protocol": protocol, "chat": arguments.chat, **wording.settings(reports, items)},
        tokens=_TOKENS[protocol],
        facts={"has_training_split": bool(reports.pool), **_cautions(reports)},
    )


def _examples(reports: TextData, arguments: SummaryArguments) -> Callable[[Item], Sequence[Item]]:
    shots, seed = arguments.shots, arguments.seed
    if arguments.protocol == "lm-eval" and reports.pool and shots <= len(reports.pool):
        # In lm-eval one generator serves every row in order, unscorable ones too.
        generator = random.Random(seed)
        drawn = {item.id: generator.sample(reports.pool, shots) for item in reports.items}
        return lambda item: drawn[item.id]
    pool = [item for item in reports.pool or reports.items if long_enough(item.target)]
    return lambda item: draw_examples(pool, shots, f"{seed}:{item.id}", item.is_apart_from)


def _likelihoods(declaration: Declaration, arguments: PerplexityArguments) -> Content:
    from inspect_clinical.data.own import with_groups
    from inspect_clinical.tasks.repsum.reports import load_reports

    protocol, window, tokenizer = arguments.protocol, arguments.max_length, arguments.tokenizer
    reports = load_reports(arguments.data, arguments.columns, arguments.split, protocol)
    reports = with_groups(reports, arguments.groups, arguments.split)
    # lm-eval has no NaN rule here. An empty target of its parser still adds a word.
    items = [item for item in reports.items if item.target or reports.parsed]
    kept = len(items) if any(item.target for item in items) else 0

    def check(model: Model) -> dict[str, Any]:
        check_provider(model)
        by_server = ModelName(model).api != "hf" and not tokenizer
        if tokenizer:
            load_tokenizer(tokenizer)
        if by_server and window:
            raise ClinicalError("max_length needs the served model's tokenizer: -T tokenizer=NAME.")
        if by_server:
            notice_once(
                "The server tokenises, so each text's first token is unscored and the figures "
                "are not lm-eval's. For those, pass the model's tokenizer: -T tokenizer=NAME."
            )
        return {"first_token_scored": not by_server}

    return Content(
        origin=reports.origin,
        items=items if protocol == "lm-eval" else shuffled(items),
        answer=declaration.answer,
        describe=lambda item: item.target or "(empty)",
        excluded=_count_excluded(kept, len(reports.items), arguments),
        settings={"protocol": protocol, "max_length": window},
        groups=arguments.groups or (),
        solver=likelihood(window, tokenizer),
        check=check,
        facts=_cautions(reports),
    )


def _cautions(reports: TextData) -> dict[str, list[str]]:
    """Give the data's cautions as notices, and as facts for the log if there are any."""
    for caution in reports.cautions:
        notice_once(caution)
    return {"cautions": list(reports.cautions)} if reports.cautions else {}


def _count_excluded(kept: int, rows: int, arguments: ReportArguments) -> int:
    """Say how many rows are left out, and stop if that is all of them."""
    reason = "lack findings or an impression"
    if arguments.protocol == "lm-eval":
        reason += f" of at least {MIN_CHARACTERS} characters"
    if not kept:
        where = arguments.data if isinstance(arguments.data, str) else "The data"
        raise ClinicalError(
            f"{where}: all {rows:,} rows {reason}. Check that whole reports have FINDINGS and "
            "IMPRESSION headings, or map two columns with columns=findings=...,impression=..."
        )
    if kept < rows:
        notice_once(f"{rows - kept:,} of {rows:,} rows {reason}, and are excluded.")
    return rows - kept


@answer_scorer
def repsum(**options: Any) -> Answer:
    """The scorer of `mimic_repsum`, from its stored answer type or from that task's arguments."""
    answer = LmEvalSummary().with_options(options)
    if isinstance(answer.metrics, list) and {*answer.metrics} <= METRICS.keys():
        chosen = {name: options[name] for name in ModelChoice._fields if name in options}
        return answer.with_options({"models": options.get("models") or chosen})
    return answer.adjusted(dict(SummaryArguments.checked(options)))


@answer_scorer
def target_likelihood(**options: Any) -> Answer:
    """The scorer of `mimic_repsum_perplexity`."""
    return Likelihood()


@metric(scores="unreduced")
def repsum_figures(excluded: int = 0) -> Metric:
    """The metric that `mimic_repsum`'s logs of format 1 name."""
    return figures_metric(LmEvalSummary().joined, excluded)


@metric(scores="unreduced")
def perplexity_figures(excluded: int = 0) -> Metric:
    """The metric that `mimic_repsum_perplexity`'s logs of format 1 name."""
    return figures_metric(Likelihood().joined, excluded)


_SUITE: dict[str, Any] = {
    "suite": "repsum",
    "citation": "the mimic_repsum task of lm-evaluation-harness (EleutherAI), version 1.4",
    "sources": lambda: ("mimic_hospital_course", "iu_xray"),
}
DECLARATIONS = (
    Declaration(
        name="mimic_repsum",
        title="Summarise a report's findings, scored against its impression",
        load=_summaries,
        prompt=QUESTION,
        answer=LmEvalSummary(),
        scorer=repsum,
        baselines=LmEvalSummary().baselines,
        arguments=SummaryArguments,
        version=3,
        **_SUITE,
    ),
    Declaration(
        name="mimic_repsum_perplexity",
        title="The perplexity of each report's impression, with no prompt before it",
        load=_likelihoods,
        prompt="",
        answer=Likelihood(),
        scorer=target_likelihood,
        arguments=PerplexityArguments,
        omits=("shots", "seed", "template"),
        generates=False,
        version=2,
        **_SUITE,
    ),
)
