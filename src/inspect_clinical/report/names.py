"""Naming models and settings without giving away a path or a prompt."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from inspect_ai.log import EvalLog

from inspect_clinical._files import digest

# How a call travels, which shards and retries may change without changing the replies.
_TRANSPORT = re.compile(
    r"max_(retries|connections)|.*timeout|adaptive_connections|batch(_size)?|cache(_prompt)?|"
    r"extra_headers|device(_map)?|port|host|base_url|api_key|token"
)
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


def model_name(header: EvalLog) -> str:
    """`provider/model`."""
    provider, _, name = header.eval.model.partition("/")
    shorten = served_name if provider.startswith(_FROM_FOLDERS) else without_path
    return f"{provider}/{shorten(name)}"


def served_name(name: str) -> str:
    """Like `without_path`, for a name that has no service before it."""
    return without_path("/" + name if name.count("/") > 1 else name)


def model_settings(header: EvalLog) -> dict[str, Any]:
    """All that was asked of the model besides the prompt. Runs that differ here are not joined."""
    config = header.eval.model_generate_config.merge(header.plan.config)
    settings = {**config.model_dump(exclude_none=True), **header.eval.model_args}
    if (header.eval.config.epochs or 1) > 1:
        settings["epochs"] = header.eval.config.epochs
    if header.eval.solver:
        settings["solver"] = header.eval.solver
    return {name: value for name, value in settings.items() if not _TRANSPORT.fullmatch(name)}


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
    # Two files of one name in different folders would otherwise look alike.
    return [
        f"{label} #{digest(str(member))[:6]}".strip() if labels.count(label) > 1 else label
        for label, member in zip(labels, members, strict=True)
    ]
