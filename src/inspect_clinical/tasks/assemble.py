"""From a declaration to an Inspect task, with everything checked that can be before a call."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from inspect import Parameter, Signature
from typing import Any, Self

from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelName, get_model
from inspect_ai.viewer import TaskSamplesColumn, TaskSamplesView, ViewerConfig

from inspect_clinical._files import digest
from inspect_clinical._inspect.errors import plain_errors
from inspect_clinical._inspect.tasks import logged_plan, scorer_options, takes_frames
from inspect_clinical._messages import ClinicalError, listed, notice_once
from inspect_clinical.baselines.provider import IMPORTED, BaselineAPI
from inspect_clinical.data.items import Item
from inspect_clinical.data.sources import Origin
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.prediction import STATUS, Prediction
from inspect_clinical.scorers.structured import SCHEMA
from inspect_clinical.solvers import guard
from inspect_clinical.solvers.answer import answer
from inspect_clinical.solvers.budget import budget_note, starting_config
from inspect_clinical.solvers.destinations import endpoint
from inspect_clinical.solvers.log_probabilities import check_provider
from inspect_clinical.solvers.render import LazyDataset, prompt_of, render
from inspect_clinical.solvers.supervisor import Supervisor
from inspect_clinical.tasks.arguments import Arguments
from inspect_clinical.tasks.declaration import Declaration
from inspect_clinical.tasks.imported import ImportArguments, Imported, read_replies
from inspect_clinical.tasks.provenance import server_facts, signed, task_metadata

# Past this share of errored samples the log is marked as failed; its figures are still there.
ERROR_SHARE = 0.05
# A sample holds its place while it waits for a batch of scoring, so allow many.
MAX_SAMPLES = 128


def register(declaration: Declaration) -> Callable[..., Task]:
    """Make and register a declaration's `@task` function."""
    parameters = [
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default)
        for name, default in declaration.defaults.items()
    ]
    signature = Signature(parameters, return_annotation=Task)

    @plain_errors()
    def build(*args: Any, **kwargs: Any) -> Task:
        arguments = declaration.arguments.checked(signature.bind(*args, **kwargs).arguments)
        for name, where in declaration.refuses.items():
            if getattr(arguments, name) != declaration.defaults[name]:
                raise ClinicalError(
                    f"{name}= does not apply to {declaration.name}, only to {where}. Drop it."
                )
        return ClinicalTask(declaration, arguments)

    fields = declaration.arguments.model_fields
    lines = [f"    {name}: {fields[name].description}" for name in declaration.defaults]
    build.__doc__ = "\n".join([f"{declaration.title}.", "", "Args:", *lines])
    build.__name__ = build.__qualname__ = declaration.name
    build.__signature__ = signature  # type: ignore[attr-defined]
    return takes_frames(task(build))


def current_model() -> Model | None:
    """The model that the task is being built for. In Python there may be none yet."""
    try:
        return get_model()
    except ValueError:
        return None


def check_destination(origin: Origin, arguments: Arguments) -> None:
    """Run the guard early, for a task whose other parts are slow to prepare."""
    access = origin.access_as(arguments.access)
    if model := current_model():
        guard.check(model, access)


def _viewer(answer: Answer) -> ViewerConfig:
    # As plain text: Markdown would eat de-identification marks and load a reply's images.
    viewer = ViewerConfig(trust_content=False)
    if isinstance(answer, Prediction):
        # Inspect's green tick says only that a sample ran, so our status takes its place.
        viewer.task_samples_view = TaskSamplesView(
            name="Samples",
            columns=[TaskSamplesColumn(id="sampleStatus", visible=False)],
            score_color_scales={
                STATUS: {x.value: "good" if x is Status.ANSWERED else "bad" for x in Status}
            },
        )
    return viewer


class ClinicalTask(Task):
    """A task with the guard, statuses, intervals and baselines."""

    def __init__(self, declaration: Declaration, arguments: Arguments, name: str | None = None):
        content = declaration.load(declaration, arguments)
        self.declaration, self.content = declaration, content
        self._split, self._imports = arguments.split, dict[str, Imported]()
        self.access = content.origin.access_as(arguments.access)
        self.tokens = content.tokens or content.answer.tokens
        self._assumed_open = content.origin.name == "own" and arguments.access is None
        # The data's and the settings', so that neither a fit nor a cached reply outlives them.
        key = [declaration.name, content.origin.fingerprint, arguments.split, content.settings]
        self._key = digest([*key, content.answer.instruction(), len(content.items)])[:16]
        places = arguments.shard.of(len(content.items))
        samples = [self._sample(content.items[place]) for place in places]
        dataset, setup = MemoryDataset(samples, content.origin.name), [guard.guard(self.access)]
        if content.prompt and content.describe:
            place_of = {sample.id: place for sample, place in zip(samples, places, strict=True)}
            dataset = LazyDataset(
                samples, content.origin.name, lambda x: self._messages(content.items[place_of[x]])
            )
            setup.append(render(dataset.prompter))
        self._is_chat = len(prompt_of(dataset, samples[0])) > 1
        languages = {(x.metadata or {})["groups"].get("language") for x in samples}
        self._metadata = task_metadata(declaration, arguments, content, languages)
        if content.groups:
            groups = [(sample.id, (sample.metadata or {})["groups"]) for sample in samples]
            self._metadata["groups"] = digest(groups)[:12]
        super().__init__(
            dataset=dataset,
            setup=setup,
            solver=content.solver or answer(self.tokens, not content.prompt or content.prompt.chat),
            scorer=declaration.scorer(**content.answer.dump(), excluded=content.excluded),
            config=self._config(None),
            # A generated answer can be missing and still count. A missing likelihood cannot.
            score_on_error=declaration.generates,
            fail_on_error=ERROR_SHARE if declaration.generates else True,
            early_stopping=Supervisor(self.admit),
            max_samples=MAX_SAMPLES,
            name=name,
            version=declaration.version,
            metadata=self._metadata | self._decoding(None),
            tags=["synthetic"] if content.origin.synthetic else None,
            viewer=_viewer(content.answer),
        )
        if model := current_model():
            self.config = self._config(model)
            self.metadata = self._metadata | self._decoding(model) | self.admit(model)

    def for_model(self, model: Model) -> Self:
        """A copy of a task that was built for no model, as it would be built for this one.

        The model is checked, but a baseline is not yet fitted.
        """
        bound = copy.copy(self)
        bound.model, bound.config = model, self.config_for(model)
        bound.metadata = {**(self.metadata or {}), **self.check(model)}
        if self.config == self._config(None):
            bound.metadata |= self._decoding(model)
        return bound

    def config_for(self, model: Model | None) -> GenerateConfig:
        """The decoding for a model, unless the user has replaced the task's."""
        return self._config(model) if self.config == self._config(None) else self.config

    def other_models(self) -> dict[str, Model]:
        """The models that its roles, solvers and scorers name, each under a label."""
        steps = [step.params for step in logged_plan(self, self.config).steps]
        named = {
            **(self.model_roles or {}),
            "solver": steps,
            "scorer": scorer_options(self),
        }
        return {f"{x} ({use})": x for use, where in named.items() for x in guard.models_in(where)}

    def check(self, model: Model) -> dict[str, Any]:
        """Stop unless a model may and can run this task. Return what the log should say of it."""
        destination = guard.check(model, self.access)
        if self._assumed_open and self.access == "open" and destination.is_hosted:
            notice_once(
                f"Your table goes to {destination.host}. It counts as open, since no column's name "
                "identifies a person; its text was not checked. If it may hold patient data, stop "
                "and pass -T access=restricted."
            )
        if ModelName(model).api.endswith("-completions") and self._is_chat:
            raise ClinicalError(
                f"{model} takes plain text, and this prompt is a chat. Use the server's chat "
                "provider or, where the task has it, -T chat=false."
            )
        baselines = self.declaration.baselines
        if isinstance(model.api, BaselineAPI) and model.name not in baselines:
            raise ClinicalError(
                f"{model} is not a baseline of {self.declaration.name}. "
                f"Use {listed(f'baseline/{name}' for name in baselines)}."
            )
        server = self.server(str(model), model.model_args, endpoint(model))
        if self.content.listed:
            check_provider(model)
        settings = {**self._metadata["settings"], **self.content.check(model)}
        return {
            "destination": asdict(destination),
            "server": server,
            "settings": settings,
            "signature": signed({**self._metadata, "settings": settings})["signature"],
        }

    def server(
        self, name: str, model_args: Mapping[str, Any], address: str | None
    ) -> dict[str, Any]:
        """What stands behind a model's name. Predictions that it names are read and checked."""
        if name == f"baseline/{IMPORTED}":
            return {"endpoint": address, "files": self._imported(model_args).checksum, "version": 1}
        facts = server_facts(self.declaration, name, model_args, address)
        provider, _, baseline = name.partition("/")
        elsewhere = provider == "baseline" and self.content.fitted_on(baseline, model_args)
        return facts | {"files": elsewhere} if elsewhere else facts

    def admit(self, model: Model) -> dict[str, Any]:
        """`check` a model, and fit it if it is a baseline."""
        facts = self.check(model)
        return facts | ({"baseline": fitted} if (fitted := self._fitted(model)) else {})

    def row_reference(self, sample_id: object) -> dict[str, Any]:
        """Where a baseline finds a sample. It holds no label, and API providers do not send it."""
        return {"baseline": self._key, "row": sample_id}

    def _fitted(self, model: Model) -> dict[str, Any]:
        if not isinstance(model.api, BaselineAPI) or not self.content.fit:
            return {}
        if model.name == IMPORTED:
            return dict(model.api.replay(self._key, self._imported(model.model_args).fit).facts)
        return dict(model.api.prepare(self._key, self.content.fit).facts)

    def _imported(self, model_args: Mapping[str, Any]) -> Imported:
        """Read once, unless the file changes."""
        content, given = self.content, ImportArguments.of(model_args, self.content.answer)

        def as_replies() -> Imported:
            run = self.declaration.name, self._split
            return read_replies(given, content.items, content.answer, *run, content.table)

        key = repr(given)
        with suppress(OSError):
            key += f" {given.path.stat().st_ctime_ns}" if given.file else ""
        if key not in self._imports:
            self._imports[key] = content.importer(given, as_replies)
        return self._imports[key]

    def _config(self, model: Model | None) -> GenerateConfig:
        config = starting_config(model, self.tokens)
        if self.content.listed:
            config.logprobs, config.top_logprobs = True, self.content.listed
        return config

    def _decoding(self, model: Model | None) -> dict[str, str]:
        if self.content.listed:
            return {"token_budget": f"{self._config(model).max_tokens} tokens, for one word"}
        return {"token_budget": budget_note(model, self.tokens)} if self.content.prompt else {}

    def _sample(self, item: Item) -> Sample:
        content, context = self.content, self.content.answer.context(item)
        labels: dict[str, Any] = {"cluster": item.cluster, "groups": dict(item.groups or {})}
        if content.prompt and content.prompt.structured:
            labels[SCHEMA] = content.prompt.schema(item)
        shown = content.describe(item) if content.describe else self._messages(item)
        return Sample(shown, target=item.target, id=item.id, metadata=labels | context)

    def _messages(self, item: Item) -> list[ChatMessage]:
        assert self.content.prompt
        messages = self.content.prompt.messages(item)
        messages[-1].metadata = self.row_reference(item.id)
        return messages
