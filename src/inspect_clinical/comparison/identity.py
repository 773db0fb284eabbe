"""A run's identity, derived from a log's header of any format, and the names that tell runs apart.

A name never gives away a path or a prompt.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from inspect_ai.log import EvalPlan
from inspect_ai.model import GenerateConfig

from inspect_clinical._files import digest
from inspect_clinical.baselines.provider import IMPORTED, READ_NO_RECORD
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.token_risk import RISK
from inspect_clinical.solvers.names import deciding, model_name
from inspect_clinical.tasks.arguments import column_map, rejoined
from inspect_clinical.tasks.declaration import DEMOGRAPHICS
from inspect_clinical.tasks.index import TASKS

# The settings that are not the prompt's: the items', and one that follows from the provider.
_NOT_PROMPT = ("split", "first_token_scored")
# The settings that change only the wording, which a baseline does not read.
_WORDING = (
    *("prompt_version", "shots", "seed", "template", "chat", "format", "budget", "abstain"),
    *("structured", "shuffle", RISK),
)
# The settings that follow from how a risk is asked for. A baseline reads none of these either.
_OF_RISK = ("max_tokens", "logprobs", "top_logprobs")
# Their arguments follow from the task's settings, or cannot change a reply.
_OUR_STEPS = {f"inspect_clinical/{name}" for name in ("guard", "render", "answer")}
_FREE_TEXT = ("system_message", "stop_seqs")
_WORD = re.compile(r"[\w.:+-]{1,40}")


@dataclass(frozen=True)
class Generation:
    """All that decides the replies. Runs that differ here are other arms.

    Attributes:
        prompt: The task's settings, such as `shots`.
        settings: Decoding, `-M` arguments, epochs, and a solver that replaced ours.
        server: The endpoint, the state of the model's files and a baseline's version. None in a
            log of format 1, which does not say.
        named: What a label shows in place of some settings. It is no part of the identity.
    """

    model: str
    prompt: Mapping[str, Any]
    settings: Mapping[str, Any]
    server: Mapping[str, Any] | None
    named: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def is_baseline(self) -> bool:
        return self.model.startswith("baseline/")

    @property
    def as_read(self) -> "Generation":
        """Without what the model does not read, so that one baseline serves every wording."""
        if not self.is_baseline:
            return self
        unread = (*_WORDING, DEMOGRAPHICS) if self.model in READ_NO_RECORD else _WORDING
        prompt = {k: v for k, v in self.prompt.items() if k not in unread}
        settings = {k: v for k, v in self.settings.items() if k not in _OF_RISK}
        return replace(self, prompt=prompt, settings=settings)

    @property
    def request(self) -> str:
        """A checksum of all but the server."""
        return digest([self.model, self.prompt, self.settings])


@dataclass(frozen=True)
class Identity:
    """What makes a run the run that it is."""

    # The task, the data's fingerprint and the split. Others are never compared.
    items: tuple[str, str, str]
    generation: Generation
    # The task's version and its answer type's rules. A log that differs only here can be scored
    # again, with no call to the model.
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
    asked = {**metadata["settings"], "prompt_version": metadata["prompt_version"]}
    prompt = {name: value for name, value in asked.items() if name not in _NOT_PROMPT}
    settings = _as_logged(deciding(settings))
    # A log of format 1 names no answer type, and was scored under the first version of its own.
    version = metadata.get("answer", {}).get("version", 1)
    scoring = {**answer.rules(), "version": version, "task_version": metadata["task_version"]}
    items = metadata["task"], metadata["data"]["fingerprint"], asked["split"]
    generation = Generation(model, prompt, settings, metadata.get("server"))
    if model == f"baseline/{IMPORTED}":
        generation = _by_content(generation, metadata)
    return Identity(items, generation, _as_logged(scoring))


def _by_content(generation: Generation, metadata: Mapping[str, Any]) -> Generation:
    """Imported predictions go by what they say, and not by their file's path or name."""
    settings, server = dict(generation.settings), generation.server or {}
    # Format 1 has the file's checksum only among the facts of the fit.
    content = server.get("files") or digest([metadata.get("baseline", {}).get("sha256")])[:12]
    reply = column_map(settings.pop("columns", None)).get("reply")
    arm = settings.pop("arm", None)
    # A label shows the last part of such a name, and a checksum if two arms share that.
    named: dict[str, Any]
    if "file" not in settings:
        named = {"column": f"{content}/{rejoined(settings.get('column'))}"}
        return replace(generation, settings={**settings, "column": content}, named=named)
    named = {"file": f"{content}/{rejoined(settings['file'])}", "column": reply, "arm": arm}
    return replace(generation, settings={**settings, "file": content}, named=named)


def current_version(metadata: Mapping[str, Any]) -> int:
    """The version of a log's task today. An outside task's is the one in its log."""
    declared = TASKS.get(metadata["task"])
    return declared.version if declared else int(metadata["task_version"])


def _as_logged(values: Mapping[str, Any]) -> dict[str, Any]:
    """So that a tuple equals the list that it is read back as."""
    return dict(json.loads(json.dumps(values, default=str)))


def model_labels(arms: Sequence[tuple[Generation, str | None]], prompts: bool) -> list[str]:
    """Each arm's model, with the settings and the server that tell it from its namesakes.

    With `prompts`, it also says how its prompt differs from any other arm's, of whatever model:
    that would otherwise pass for a difference between the models.
    """
    asked = [generation for generation, _ in arms if not generation.is_baseline]
    # The seed comes with the examples, so it says something only where there are two.
    seeds = {generation.prompt.get("seed") for generation in asked} - {None}
    labels = []
    for generation, server in arms:
        name = model_name(generation.model)
        namesakes = [arm for arm in arms if model_name(arm[0].model) == name]
        settings = [
            {"model": g.model, **_beside(g, generation), **g.named, "server": at}
            for g, at in namesakes
        ]
        parts = [distinctions(settings)[namesakes.index((generation, server))]]
        if prompts:
            peers = [g for g, _ in namesakes] if generation.is_baseline else asked
            wordings = [g.prompt if len(seeds) > 1 else {**g.prompt, "seed": None} for g in peers]
            parts.insert(0, distinctions(wordings)[peers.index(generation)])
        details = ", ".join(filter(None, parts))
        labels.append(f"{name} ({details})" if details else name)
    return labels


def _beside(other: Generation, own: Generation) -> Mapping[str, Any]:
    """A namesake's settings, without the differences that the word `risk` already names."""
    if other.prompt.get(RISK) == own.prompt.get(RISK):
        return other.settings
    kept = {name: x for name, x in other.settings.items() if name not in _OF_RISK}
    return kept | {name: x for name, x in own.settings.items() if name in _OF_RISK}


def shown(name: str, value: object) -> str:
    """`name=value`, with a checksum in place of anything that could be private."""
    text = str(value).lower() if isinstance(value, bool) or value is None else str(value)
    if re.search("file|path|model|folder|tokenizer|column|fitted_on", name):
        text = re.split(r"[/\\]", text.rstrip("/\\"))[-1]
    plain = text.replace(" ", "_") if name == "column" else text
    if name in _FREE_TEXT or not _WORD.fullmatch(plain):
        text = f"#{digest(str(value))[:6]}"
    return f"{name}={text}"


def distinctions(members: Sequence[Mapping[str, Any]]) -> list[str]:
    """For each member, the settings in which it differs from another."""
    names = dict.fromkeys(name for member in members for name in member)
    varying = [name for name in names if any(m.get(name) != members[0].get(name) for m in members)]
    labels = [
        ", ".join(shown(name, member[name]) for name in varying if member.get(name) is not None)
        for member in members
    ]
    pairs = list(zip(labels, members, strict=True))
    # Two files of one name in different folders would otherwise look alike.
    return [
        f"{label} #{digest(str(member))[:6]}".strip()
        if any(label == theirs and member != other for theirs, other in pairs)
        else label
        for label, member in pairs
    ]
