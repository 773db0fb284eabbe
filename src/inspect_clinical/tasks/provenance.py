"""What a log says about how its figures were made."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from inspect_clinical._files import digest, file_sha256
from inspect_clinical._messages import notice_once
from inspect_clinical.data.sources import sources
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.tasks.arguments import Arguments, rejoined
from inspect_clinical.tasks.declaration import Content, Declaration

LOG_FORMAT = 2

_SIGNED = ("task", "task_version", "prompt_version", "settings", "metric_models")


def signed(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The metadata with a short checksum of the task, its data and its settings, to cite."""
    facts = {key: metadata[key] for key in _SIGNED} | {"data": metadata["data"]["fingerprint"]}
    return {**metadata, "signature": digest(facts)[:12]}


def scored_under(metadata: Mapping[str, Any], answer: Answer, task_version: int) -> dict[str, Any]:
    """A log's metadata once its replies have been scored again, with the rules that were used."""
    rules = {"log_format": LOG_FORMAT, "task_version": task_version, **answer.facts()}
    return signed({**metadata, **rules})


def task_metadata(
    declaration: Declaration, arguments: Arguments, content: Content, languages: set[str | None]
) -> dict[str, Any]:
    """What a log says whatever its model. A language of None is one that no column gives."""
    origin, source = content.origin, sources().get(content.origin.name)
    if origin.synthetic:
        notice_once("The data is synthetic: its figures say nothing about clinical use.")
    if origin.pinned is False:
        notice_once(f"The local copy of {origin.name} is not the pinned one. The log says so.")
    template = content.prompt.template if content.prompt else None
    unlabelled = "unknown" if origin.name == "own" else "en"
    metadata = {
        "log_format": LOG_FORMAT,
        "task": declaration.name,
        "task_version": declaration.version,
        "prompt_version": declaration.prompt_version,
        "data": {
            **{x: getattr(origin, x) for x in ("name", "fingerprint", "pinned", "synthetic")},
            "access": origin.access_as(arguments.access),
            "citation": source and source.citation,
            "licence": source and source.licence,
        },
        "language": ", ".join(sorted(language or unlabelled for language in languages)),
        "seed": arguments.seed,
        "settings": {
            "split": arguments.split,
            "shots": arguments.shots,
            "seed": arguments.seed if arguments.shots else None,
            "template": digest(template.wording)[:12] if template and template.by_user else None,
            **content.settings,
            # Only where it is on, so that a plain run keeps the identity that it has always had.
            **({"structured": True} if content.prompt and content.prompt.structured else {}),
        },
        "shard": {"number": arguments.shard.number, "count": arguments.shard.total},
        "total_samples": len(content.items),
        **content.answer.facts(),
        **content.facts,
    }
    if content.excluded is not None:
        metadata["excluded"] = content.excluded
    return signed(metadata)


def server_facts(
    declaration: Declaration, name: str, model_args: Mapping[str, Any], endpoint: str | None
) -> dict[str, Any]:
    """What stands behind a model's name: its address, its files and a baseline's version."""
    states = [_state(path) for path in model_paths(name, model_args)]
    provider, _, baseline = name.partition("/")
    return {
        "endpoint": endpoint,
        "files": digest(states)[:12] if states else None,
        "version": declaration.baseline_version(baseline) if provider == "baseline" else None,
    }


def model_paths(name: str, model_args: Mapping[str, Any]) -> list[Path]:
    """The predictions or weights on this machine that a model's name and arguments point to."""
    given = [name.partition("/")[2], *(x for key, x in model_args.items() if key != "api_key")]
    texts = [text for text in map(rejoined, given) if isinstance(text, str) and text]
    if name.startswith("baseline/"):
        texts = texts[1:]
    return [Path(x).expanduser() for x in texts if os.path.exists(os.path.expanduser(x))]  # noqa: PTH110, PTH111


def _state(path: Path) -> object:
    with suppress(OSError):
        if path.is_file():
            return _checksum(path.resolve(), path.stat().st_size, path.stat().st_ctime_ns)
        files = (file for file in sorted(path.iterdir()) if file.is_file())
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return None


@lru_cache(maxsize=32)
def _checksum(path: Path, size: int, changed: int) -> str:
    """Weights can take a minute to read, and every task of a command asks."""
    return file_sha256(path)
