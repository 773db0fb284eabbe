"""From a dataset and its instruction to an Inspect task."""

from collections.abc import Callable
from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Sample

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._inspect import plain_errors
from inspect_clinical._progress import notice_once
from inspect_clinical.baselines.provider import Reference
from inspect_clinical.data.clinicbench.datasets import DATASETS, Dataset
from inspect_clinical.data.items import Item
from inspect_clinical.scorers.clinicbench.scorer import clinicbench, clinicbench_figures
from inspect_clinical.tasks import arguments
from inspect_clinical.tasks.assemble import Recipe, assemble
from inspect_clinical.tasks.clinicbench.prompt import Prompt, our_wording, requests
from inspect_clinical.tasks.sampling import draw_shots, shuffled
from inspect_clinical.tasks.template import read_template

# Enough for a model that explains at length before it answers.
ANSWER_TOKENS = 2048


def baselines_of(dataset: Dataset) -> tuple[str, ...]:
    """The baselines that can answer a dataset."""
    return ("constant", "lead", "nearest") if dataset.kind == "summary" else ("constant", "nearest")


def inapplicable(dataset: Dataset) -> list[str]:
    """The arguments that a dataset's task refuses."""
    applies = {
        "confidence": dataset.kind != "summary",
        "evidence": dataset.evidence_shown is not None,
        "options": dataset.name == "medqa",
    }
    return [name for name in applies if not applies[name]]


def declare(name: str, title: str, instruction: str) -> Callable[..., Task]:
    """Register `clinicbench_<name>`.

    Args:
        name: The dataset.
        title: The first line of the task's docstring.
        instruction: What the prompt says before the item.
    """
    dataset = DATASETS[name]

    # Inspect only warns of an argument that a task lacks, so each task has all and refuses some.
    @plain_errors()
    def build(
        data: str | None = None,
        columns: arguments.Columns = None,
        access: str | None = None,
        split: str = "test",
        shots: int = 0,
        seed: int = arguments.DEFAULT_SEED,
        template: str | None = None,
        shard: str | None = None,
        abstain: bool = False,
        confidence: bool = False,
        evidence: bool | None = None,
        options: int | None = None,
    ) -> Task:
        """{title}.

        Args:
            data: `sample`, or the path of a table or of the release's folder. By default, the
                dataset's own source.
            columns: Our name, then yours: `{text}=Body,{answer}=Gold`.
            access: `open` or `restricted`, for your own data.
            split: `test`, or `validation` for tuning prompts.
            shots: How many examples go before each question. The paper has 0, 1, 3 and 5.
            seed: Chooses the examples.
            template: A file with your own wording, with `{{{text}}}` in it.
            shard: One slice of the samples, such as `2/8`.
            abstain: Tell the model that it may decline.
            confidence: Ask how sure it is, and report calibration. Not for summaries.
            evidence: Show or hide the supporting text. PubMedQA, Pharmacology QA and Referral QA.
            options: 5 (the default) or 4. MedQA only.
        """
        shared = arguments.shared(data, columns, access, split, shots, seed, template, shard)
        confidence = arguments.flag("confidence", confidence)
        _refuse(dataset, confidence=confidence or None, evidence=evidence, options=options)
        if options is not None:
            options = 4 if arguments.one_of("options", options, ("4", "5")) == "4" else None
        shown = dataset.evidence_shown if evidence is None else arguments.flag("evidence", evidence)
        abstain = arguments.flag("abstain", abstain)
        return _task(dataset, instruction, shared, abstain, confidence, shown, options)

    build.__name__ = build.__qualname__ = f"clinicbench_{name}"
    build.__doc__ = (build.__doc__ or "").format(
        title=title, text=dataset.text[0], answer=dataset.answer[0]
    )
    return task(build)


def _refuse(dataset: Dataset, **given: object) -> None:
    for name in inapplicable(dataset):
        if given[name] is not None:
            others = [other.name for other in DATASETS.values() if name not in inapplicable(other)]
            where = "tasks whose answer is right or wrong" if others[3:] else listed(others, "and")
            raise ClinicalError(
                f"{name}= does not apply to clinicbench_{dataset.name}, only to {where}. Drop it."
            )


def _task(
    dataset: Dataset,
    instruction: str,
    shared: arguments.Shared,
    abstain: bool,
    confidence: bool,
    evidence: bool | None,
    options: int | None,
) -> Task:
    from inspect_clinical.data.clinicbench.load import load_clinicbench

    variant: dict[str, Any] = {"evidence": evidence, "options": options}
    source = {"data": shared.data, "columns": shared.columns, "split": shared.split, **variant}
    loaded = load_clinicbench(dataset.name, **source)
    if loaded.excluded:
        notice_once(
            f"{loaded.excluded:,} of {loaded.excluded + len(loaded.items):,} rows lack "
            f"{dataset.text[0]} or {dataset.answer[0]} that can be scored, and are excluded."
        )
    shown = any(item.evidence for item in loaded.items)
    places = [dataset.text[0], *dataset.evidence[:shown], *["options"] * (dataset.kind == "choice")]
    theirs = read_template(shared.template, places) if shared.template else None
    wording = theirs or our_wording(dataset, instruction, shown)
    prompt = Prompt(dataset, wording, requests(dataset, abstain, confidence))
    reference = Reference(
        "clinicbench", dataset.name, {**source, "confidence": confidence}, loaded.origin.fingerprint
    )
    pool = loaded.pool or loaded.items
    samples = []
    for item in shared.shard.of(shuffled(loaded.items)):
        # One draw serves the run; an item only skips the examples that are too close to it.
        shots = draw_shots(pool, shared.shots, shared.seed, dataset.name, item.is_apart_from)
        turns = prompt.messages(item, shots)
        turns[-1].metadata = reference.metadata(item.id)
        samples.append(
            Sample(turns, target=item.answer, id=item.id, metadata=_labels(dataset, item))
        )
    settings = {"abstain": abstain, "confidence": confidence, **variant}
    recipe = Recipe(
        name=f"clinicbench_{dataset.name}",
        version=1,
        prompt_version=1,
        origin=loaded.origin,
        samples=samples,
        total=len(loaded.items),
        scorer=clinicbench(dataset.name, confidence),
        figures=clinicbench_figures(dataset.headline, loaded.excluded),
        headline=dataset.headline,
        answer_tokens=ANSWER_TOKENS,
        settings={name: value for name, value in settings.items() if value is not None},
        template=theirs,
        reference=reference,
        baselines=baselines_of(dataset),
        extra={"excluded": loaded.excluded, "has_training_split": bool(loaded.pool)},
    )
    return assemble(recipe, shared)


def _labels(dataset: Dataset, item: Item) -> dict[str, Any]:
    """All that the scorer needs besides the target, so that a log can be scored again."""
    labels: dict[str, Any] = {"cluster": item.cluster, "groups": dict(item.groups)}
    if item.options:
        labels["options"] = list(item.options)
    if dataset.kind in ("entities", "summary"):
        labels["source"] = item.text
    return labels
