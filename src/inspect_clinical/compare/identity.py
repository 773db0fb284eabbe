"""A run's identity, in three parts. It is derived from a log's header, of any format."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from inspect_ai.log import EvalLog, EvalPlan, EvalSpec
from inspect_ai.model import GenerateConfig

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import digest
from inspect_clinical._inspect import EvalScorer
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.scorer import SCORERS
from inspect_clinical.tasks.index import TASKS

# How a call travels, which shards and retries may change without changing the replies.
_TRANSPORT = re.compile(
    r"max_(retries|connections)|.*timeout|adaptive_connections|batch(_size)?|cache(_prompt)?|"
    r"extra_headers|device(_map)?|port|host|base_url|api_key|token"
)
# The settings that are not the prompt's: the items', and one that follows from the provider.
_NOT_PROMPT = ("split", "first_token_scored")
# The settings that change only the wording, which a baseline does not read.
_WORDING = ("prompt_version", "shots", "seed", "template", "chat", "format", "budget", "abstain")
# Their arguments follow from the task's settings, or cannot change a reply.
_OUR_STEPS = {f"inspect_clinical/{name}" for name in ("guard", "render", "answer")}


@dataclass(frozen=True)
class Generation:
    """All that decides the replies. Runs that differ here are other arms.

    Attributes:
        prompt: The task's settings, such as `shots`.
        settings: Decoding, `-M` arguments, epochs, and a solver that replaced ours.
        server: The endpoint, the state of the model's files and a baseline's version. None in a
            log of format 1, which does not say.
    """

    model: str
    prompt: Mapping[str, Any]
    settings: Mapping[str, Any]
    server: Mapping[str, Any] | None

    @property
    def is_baseline(self) -> bool:
        return self.model.startswith("baseline/")

    @property
    def as_read(self) -> "Generation":
        """Without what the model does not read, so that one baseline serves every wording."""
        unread = _WORDING if self.is_baseline else ()
        return replace(self, prompt={k: v for k, v in self.prompt.items() if k not in unread})

    @property
    def request(self) -> str:
        """A checksum of all but the server."""
        return digest([self.model, self.prompt, self.settings])


@dataclass(frozen=True)
class Identity:
    """What makes a run the run that it is.

    Attributes:
        items: The task, the data's fingerprint and the split. Others are never compared.
        scoring: The task's version and its answer type's rules. A log that differs only here can
            be scored again, with no call to the model.
    """

    items: tuple[str, str, str]
    generation: Generation
    scoring: Mapping[str, Any]


def identity(
    metadata: Mapping[str, Any],
    answer: Answer,
    model: str,
    model_args: Mapping[str, Any],
    config: GenerateConfig,
    plan: EvalPlan,
    epochs: int,
) -> Identity:
    """The identity of a run that has, or will have, a header with these parts."""
    settings = {**config.merge(plan.config).model_dump(exclude_none=True), **model_args}
    if epochs > 1:
        settings["epochs"] = epochs
    if steps := [step for step in plan.steps if step.solver not in _OUR_STEPS]:
        settings["solver"] = "+".join(step.solver.rpartition("/")[2] for step in steps)
        given = [{k: v for k, v in step.params.items() if v is not None} for step in steps]
        if any(given):
            settings["solver_arguments"] = given
    prompt = {**metadata["settings"], "prompt_version": metadata["prompt_version"]}
    # A log of format 1 names no answer type, and was scored under the first version of its own.
    version = metadata.get("answer", {}).get("version", 1)
    return Identity(
        (metadata["task"], metadata["data"]["fingerprint"], metadata["settings"]["split"]),
        Generation(
            model,
            {name: value for name, value in prompt.items() if name not in _NOT_PROMPT},
            _as_logged({k: v for k, v in settings.items() if not _TRANSPORT.fullmatch(k)}),
            metadata.get("server"),
        ),
        _as_logged(
            {**answer.rules(), "version": version, "task_version": metadata["task_version"]}
        ),
    )


def identity_of(header: EvalLog) -> Identity:
    """A log's identity."""
    spec = header.eval
    return identity(
        spec.metadata or {},
        answer_of(spec),
        spec.model,
        spec.model_args,
        spec.model_generate_config,
        header.plan,
        spec.config.epochs or 1,
    )


def our_scorer(spec: EvalSpec) -> EvalScorer:
    """The scorer of ours that a log was last scored with. It may have others too."""
    for scorer in reversed(spec.scorers or ()):
        if scorer_name(scorer) in SCORERS:
            return scorer
    raise ClinicalError("its scorer was replaced with another package's")


def scorer_name(scorer: EvalScorer) -> str:
    """Its key in `SCORERS`, if it is ours."""
    return scorer.name.removeprefix("inspect_clinical/")


def answer_of(spec: EvalSpec) -> Answer:
    """A log's answer type under today's rules. It needs none of an outside task's code."""
    scorer = our_scorer(spec)
    # Format 1 keeps some of a run's options, such as `resample`, in the metadata alone.
    options = {**(spec.metadata or {}), **(scorer.options or {})}
    return SCORERS[scorer_name(scorer)].answer_of(**options)


def current_version(metadata: Mapping[str, Any]) -> int:
    """The version of a log's task today. An outside task's is the one in its log."""
    declared = TASKS.get(metadata["task"])
    return declared.version if declared else int(metadata["task_version"])


def _as_logged(values: Mapping[str, Any]) -> dict[str, Any]:
    """So that a tuple equals the list that it is read back as."""
    return dict(json.loads(json.dumps(values, default=str)))
