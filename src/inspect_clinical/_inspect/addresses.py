"""The addresses that providers keep to themselves."""

import os
from typing import Any

from inspect_ai.model import Model


def vllm_url(api: Any) -> str | None:
    """A vLLM model's server, or None if Inspect starts it. Models of one name share the first."""
    if api._server.process is not None:
        return None
    return api._server.base_url or api._init_base_url or os.getenv("VLLM_BASE_URL")


async def settle_vllm_server(model: Model) -> None:
    """Bind a vLLM model to its server, so that no namesake can move it after a check."""
    if hasattr(model.api, "_resolve_server_off_loop") and not model._redacted:
        await model.api._resolve_server_off_loop()


def google_url(api: Any) -> str | None:
    """The address that Google's SDK would use. Inspect remembers it; the SDK reads it afresh."""
    variable = "GOOGLE_VERTEX_BASE_URL" if api.is_vertex() else "GOOGLE_GEMINI_BASE_URL"
    url: str | None = api.base_url or os.getenv(variable) or api._client_endpoint()
    return url
