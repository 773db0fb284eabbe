"""What a log says about how its figures were made."""

from collections.abc import Mapping
from typing import Any

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import digest

LOG_FORMAT = 1

# The model, the shard and `--limit` are not here: runs that differ only in those can be compared.
_SIGNED = ("task", "task_version", "prompt_version", "settings", "metric_models")


def signed(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The metadata with a short signature of everything that makes two runs comparable."""
    facts = {key: metadata[key] for key in _SIGNED} | {"data": metadata["data"]["fingerprint"]}
    return {**metadata, "signature": digest(facts)[:12]}


def check_ours(metadata: Mapping[str, Any] | None, name: object) -> None:
    """Stop unless a log is this package's, in a format that this version reads."""
    if not metadata or not {"log_format", "signature"} <= metadata.keys():
        raise ClinicalError(f"{name} is not the log of an inspect_clinical task.")
    if metadata["log_format"] > LOG_FORMAT:
        raise ClinicalError(f"{name} was written by a newer inspect_clinical. Upgrade to read it.")
