"""Putting a task together: the checks, the log's metadata and the settings that all tasks share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import GenerateConfig, Model, ModelName, get_model
from inspect_ai.scorer import Metric, Scorer
from inspect_ai.solver import Solver
from inspect_ai.viewer import ViewerConfig

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._files import digest
from inspect_clinical._progress import notice_once
from inspect_clinical.baselines.provider import BaselineAPI, Described, Reference
from inspect_clinical.data.origin import Origin
from inspect_clinical.data.sources import sources
from inspect_clinical.solvers import guard
from inspect_clinical.solvers.answer import answer
from inspect_clinical.solvers.budget import REASONING_STEPS, starting_budget
from inspect_clinical.solvers.render import LazyDataset, Prompter, prompt_of, render
from inspect_clinical.solvers.supervisor import Supervisor
from inspect_clinical.tasks.arguments import Shared
from inspect_clinical.tasks.provenance import LOG_FORMAT, signed
from inspect_clinical.tasks.template import Template

# Past this share of errored samples the log is marked as failed; its figures are still there.
ERROR_SHARE = 0.05

# A sample holds its place while it waits for a batch of scoring, so allow many.
MAX_SAMPLES = 128


@dataclass(frozen=True)
class Recipe:
    """A task's own parts.

    Attributes:
        version: Raised whenever a change can move a figure.
        prompt_version: Raised whenever our wording changes.
        samples: This shard's, each with `cluster` and `groups` in its metadata.
        total: How many samples all shards have together.
        figures: The one unreduced metric. It gives `headline` first, which is what Inspect shows.
        answer_tokens: The budget for an answer, without reasoning.
        settings: Whatever else can move a figure. It goes into the signature.
        template: The user's wording, if it replaces ours.
        reference: What the samples' last messages carry for baselines.
        baselines: The baselines that can answer this task.
        prompter: Makes each prompt when its sample runs; `input` then only describes the sample.
        solver: In place of generating an answer.
        check: A further check of the model, before any call.
        extra: More metadata for the log.
    """

    name: str
    version: int
    prompt_version: int
    origin: Origin
    samples: Sequence[Sample]
    total: int
    scorer: Scorer
    figures: Metric
    headline: str
    answer_tokens: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    template: Template | None = None
    reference: Reference | None = None
    baselines: Sequence[str] = ()
    chat: bool = True
    prompter: Prompter | None = None
    solver: Solver | None = None
    check: Callable[[Model], dict[str, Any]] = lambda model: {}
    extra: Mapping[str, Any] = field(default_factory=dict)


def current_model() -> Model | None:
    """The model that the task is being built for. In Python there may be none yet."""
    try:
        return get_model()
    except ValueError:
        return None


def check_destination(origin: Origin, shared: Shared) -> None:
    """Run the guard early, for a task whose other parts are slow to prepare."""
    access = origin.access_as(shared.access)
    if model := current_model():
        guard.check(model, access)


def assemble(recipe: Recipe, shared: Shared) -> Task:
    """Check everything that can be checked before a call, and build the task."""
    access = recipe.origin.access_as(shared.access)
    metadata = signed(_metadata(recipe, shared, access))
    dataset, setup = MemoryDataset(list(recipe.samples), name=recipe.origin.name), []
    if recipe.prompter:
        dataset = LazyDataset(recipe.samples, recipe.origin.name, recipe.prompter)
        setup = [render(recipe.prompter)]
    first_prompt = prompt_of(dataset, recipe.samples[0])

    def admit(model: Model) -> dict[str, Any]:
        destination = guard.check(model, access)
        settings = {**metadata["settings"], **recipe.check(model)}
        facts = _check_provider(model, recipe, len(first_prompt))
        return {
            **facts,
            "destination": asdict(destination),
            "settings": settings,
            "signature": signed({**metadata, "settings": settings})["signature"],
        }

    model = current_model()
    budget = starting_budget(model, recipe.answer_tokens)
    decoding = {} if recipe.solver else {"token_budget": _budget_note(recipe, budget, model)}
    return Task(
        dataset=dataset,
        setup=[guard.guard(access), *setup],
        solver=recipe.solver or answer(recipe.answer_tokens, recipe.chat),
        scorer=recipe.scorer,
        metrics=[recipe.figures],
        config=GenerateConfig(
            max_tokens=budget, temperature=(model.config.temperature if model else None) or 0
        ),
        # A generated answer can be missing and still count. A missing likelihood cannot.
        score_on_error=recipe.solver is None,
        fail_on_error=True if recipe.solver else ERROR_SHARE,
        early_stopping=Supervisor(admit),
        max_samples=MAX_SAMPLES,
        version=recipe.version,
        metadata={**metadata, **decoding, **(admit(model) if model else {})},
        tags=["synthetic"] if recipe.origin.synthetic else None,
        # As plain text: Markdown would eat de-identification marks and load a reply's images.
        viewer=ViewerConfig(trust_content=False),
    )


def _check_provider(model: Model, recipe: Recipe, turns: int) -> dict[str, Any]:
    if isinstance(model.api, BaselineAPI):
        if model.name not in recipe.baselines or recipe.reference is None:
            raise ClinicalError(
                f"{model} is not a baseline of {recipe.name}. "
                f"Use {listed(f'baseline/{name}' for name in recipe.baselines)}."
            )
        if isinstance(fit := model.api.prepare(recipe.reference), Described):
            return {"baseline": dict(fit.facts)}
    if ModelName(model).api.endswith("-completions") and turns > 1:
        raise ClinicalError(
            f"{model} takes plain text, and this prompt is a chat. Use the server's chat "
            "provider, or, for mimic_repsum, pass -T chat=false."
        )
    return {}


def _budget_note(recipe: Recipe, budget: int, model: Model | None) -> str:
    if model and model.config.max_tokens:
        return f"{model.config.max_tokens} tokens, set by the user"
    if budget > recipe.answer_tokens:
        return f"{budget} tokens, not {recipe.answer_tokens}, because the model reasons first"
    most = budget + REASONING_STEPS[-1]
    return f"{budget} tokens, and up to {most} for a sample that runs out while reasoning"


def _metadata(recipe: Recipe, shared: Shared, access: str) -> dict[str, Any]:
    origin, entry = recipe.origin, sources().get(recipe.origin.name)
    if origin.synthetic:
        notice_once("The data is synthetic: its figures say nothing about clinical use.")
    if origin.pinned is False:
        notice_once(f"The local copy of {origin.name} is not the pinned one. The log says so.")
    languages = {(s.metadata or {}).get("groups", {}).get("language") for s in recipe.samples}
    unlabelled = "unknown" if origin.name == "own" else "en"
    return {
        "log_format": LOG_FORMAT,
        "task": recipe.name,
        "task_version": recipe.version,
        "prompt_version": recipe.prompt_version,
        "headline": recipe.headline,
        "data": {
            "name": origin.name,
            "fingerprint": origin.fingerprint,
            "access": access,
            "pinned": origin.pinned,
            "synthetic": origin.synthetic,
            "citation": entry and entry.citation,
            "licence": entry and entry.licence,
        },
        "language": ", ".join(sorted(language or unlabelled for language in languages)),
        "seed": shared.seed,
        "settings": {
            "split": shared.split,
            "shots": shared.shots,
            "seed": shared.seed if shared.shots else None,
            "template": recipe.template and digest(recipe.template.wording)[:12],
            **recipe.settings,
        },
        "shard": asdict(shared.shard),
        "total_samples": recipe.total,
        "metric_models": {},
        **recipe.extra,
    }
