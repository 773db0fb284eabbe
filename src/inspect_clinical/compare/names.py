"""Naming arms and settings without giving away a path or a prompt."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from inspect_clinical._files import digest
from inspect_clinical.compare.identity import Generation

_FREE_TEXT = ("system_message", "stop_seqs")
_PATH = re.compile(r"(?:^|[/:])[/~.]|\\")
_FROM_FOLDERS = ("hf", "vllm", "sglang")
_WORD = re.compile(r"[\w.:+-]{1,40}")


def without_path(name: str) -> str:
    """A model's name; of a folder that stands in it, only the last part.

    One slash may follow a publisher's name, and a second a service's before it.
    """
    parts = re.split(r"[/\\]", name.rstrip("/\\"))
    return parts[-1] if _PATH.search(name) or len(parts) > 3 else name


def model_name(model: str) -> str:
    """`provider/model`, as it may be shown."""
    provider, _, name = model.partition("/")
    shorten = served_name if provider.startswith(_FROM_FOLDERS) else without_path
    return f"{provider}/{shorten(name)}"


def served_name(name: str) -> str:
    """Like `without_path`, for a name that has no service before it."""
    return without_path("/" + name if name.count("/") > 1 else name)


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
        settings = [{"model": g.model, **g.settings, "server": at} for g, at in namesakes]
        parts = [differences(settings)[namesakes.index((generation, server))]]
        if prompts:
            peers = [g for g, _ in namesakes] if generation.is_baseline else asked
            wordings = [g.prompt if len(seeds) > 1 else {**g.prompt, "seed": None} for g in peers]
            parts.insert(0, differences(wordings)[peers.index(generation)])
        details = ", ".join(filter(None, parts))
        labels.append(f"{name} ({details})" if details else name)
    return labels


def shown(name: str, value: object) -> str:
    """`name=value`, with a checksum in place of anything that could be private."""
    text = str(value).lower() if isinstance(value, bool) or value is None else str(value)
    if re.search("file|path|model|folder|tokenizer", name):
        text = re.split(r"[/\\]", text.rstrip("/\\"))[-1]
    if name in _FREE_TEXT or not _WORD.fullmatch(text):
        text = f"#{digest(str(value))[:6]}"
    return f"{name}={text}"


def differences(members: Sequence[Mapping[str, Any]]) -> list[str]:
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
