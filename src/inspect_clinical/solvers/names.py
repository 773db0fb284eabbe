"""What tells one model from another, in words that give away no path."""

import re
from collections.abc import Mapping
from typing import Any

# How a call travels, which shards and retries may change without changing the replies.
_TRANSPORT = re.compile(
    r"max_(retries|connections)|.*timeout|adaptive_connections|batch(_size)?|cache(_prompt)?|"
    r"extra_headers|device(_map)?|port|host|base_url|api_key|token"
)
_PATH = re.compile(r"(?:^|[/:])[/~.]|\\")
_FROM_FOLDERS = ("hf", "vllm", "sglang")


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


def deciding(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a model's settings and arguments that can change its replies."""
    return {name: value for name, value in settings.items() if not _TRANSPORT.fullmatch(name)}
