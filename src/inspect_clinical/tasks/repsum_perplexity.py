"""`mimic_repsum_perplexity`: how likely a model finds the impressions."""

from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import Model, ModelName

from inspect_clinical._errors import ClinicalError
from inspect_clinical._inspect import plain_errors
from inspect_clinical._progress import notice_once
from inspect_clinical.scorers.perplexity import perplexity_figures, target_likelihood
from inspect_clinical.solvers.likelihood import check_provider, likelihood, load_tokenizer
from inspect_clinical.tasks import arguments
from inspect_clinical.tasks.assemble import Recipe, assemble
from inspect_clinical.tasks.repsum import ANSWER_TOKENS, count_excluded, report_options
from inspect_clinical.tasks.sampling import shuffled


@task
@plain_errors()
def mimic_repsum_perplexity(
    data: str | None = None,
    columns: arguments.Columns = None,
    access: str | None = None,
    split: str = "test",
    shard: str | None = None,
    protocol: str = "lm-eval",
    max_length: int | None = None,
    tokenizer: str | None = None,
) -> Task:
    """The perplexity of each report's impression, with no prompt before it.

    Args:
        data: As for `mimic_repsum`.
        columns: As for `mimic_repsum`.
        access: As for `mimic_repsum`.
        split: `test` or `validation`.
        shard: One slice of the samples, such as `2/8`.
        protocol: How the impression is found in a whole report: `lm-eval` or `clean`.
        max_length: The rolling window, in tokens. By default an `hf/` model's context length.
        tokenizer: For a server: its model's tokenizer, as a Hub name or a folder. Without it the
            server tokenises and leaves its first token unscored, which lm-eval does not.
    """
    from inspect_clinical.data.catalog import load_text

    shared = arguments.shared(data, columns, access, split, shard=shard)
    protocol = arguments.one_of("protocol", protocol, tuple(ANSWER_TOKENS))
    window = None if max_length is None else arguments.whole("max_length", max_length, least=1)
    tokenizer = arguments.text(tokenizer)
    reports = load_text("mimic_repsum", report_options(shared, protocol))
    # lm-eval has no NaN rule here. An empty target of its parser still adds a word.
    items = [item for item in reports.items if item.answer or item.parsed]
    excluded = count_excluded(
        len(items) if any(item.answer for item in items) else 0, len(reports.items), shared
    )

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

    samples = [
        Sample(
            item.answer or "(empty)",
            target=item.answer,
            id=item.id,
            metadata={"cluster": item.cluster, "groups": dict(item.groups)},
        )
        for item in shared.shard.of(items if protocol == "lm-eval" else shuffled(items))
    ]
    recipe = Recipe(
        name="mimic_repsum_perplexity",
        version=1,
        prompt_version=1,
        origin=reports.origin,
        samples=samples,
        total=len(items),
        scorer=target_likelihood(),
        figures=perplexity_figures(excluded),
        headline="word_perplexity",
        answer_tokens=1,
        settings={"protocol": protocol, "max_length": window},
        solver=likelihood(window, tokenizer),
        check=check,
        extra={"excluded": excluded},
    )
    return assemble(recipe, shared)
