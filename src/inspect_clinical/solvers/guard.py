"""The data guard: restricted data goes only where the user has allowed."""

import ipaddress
import os
import urllib.request
from dataclasses import asdict, dataclass
from urllib.parse import urlsplit

from inspect_ai.model import Model, ModelName, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver

from inspect_clinical import _settings
from inspect_clinical._errors import ClinicalError

RULE = "https://physionet.org/news/post/llm-responsible-use/"

_IN_PROCESS = ("baseline", "hf", "mockllm", "none", "transformer_lens")


@dataclass(frozen=True)
class Destination:
    """Where prompts go, and on what grounds.

    Attributes:
        host: The host, or the provider's name where no host shows.
        permission: `in-process`, `loopback`, `open data`, or the variable that cleared the host.
    """

    host: str
    permission: str


def check(model: Model, access: str) -> Destination:
    """Stop unless data of this access class may go to this model. This opens no connection."""
    provider = ModelName(model).api
    if provider in _IN_PROCESS:
        return Destination(provider, "in-process")
    host = _host(model, provider)
    if host and _is_loopback(host):
        return Destination(host, "loopback")
    host = host or provider
    if access == "open":
        return Destination(host, "open data")
    allowed = _settings.allowed_hosts()
    if host in map(_hostname, allowed):
        return Destination(host, _settings.ALLOW_HOSTS)
    raise ClinicalError(
        f"This data is restricted, and {model} would send it to {host}. Nothing was sent.\n"
        "PhysioNet allows a hosted model only if you have verified that it does not keep the "
        f"data, train on it or show it to people: {RULE}\n"
        "If you have, or your own institution has approved this host, add this line to .env:\n\n"
        f"{_settings.ALLOW_HOSTS}={','.join([*allowed, host])}\n\n"
        "Otherwise use a local model. If the data is yours and holds nothing private, "
        "pass -T access=open."
    )


@solver
def guard(access: str) -> Solver:
    """The backstop, run before each sample even when the task's solver has been replaced."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if access != "open":
            state.metadata["destination"] = asdict(check(get_model(), access))
        return state

    return solve


def _host(model: Model, provider: str) -> str | None:
    api = model.api
    if provider == "ollama" and model.name.endswith(("-cloud", ":cloud")):
        return "ollama.com"  # The local daemon passes these on.
    # The client knows the real address, which may have come from the environment.
    url = getattr(getattr(api, "client", None), "base_url", None) or api.base_url
    if not url and provider.startswith("vllm") and hasattr(api, "_init_base_url"):
        # It connects on first use: to the address that it was given, else to a server it starts.
        url = api._init_base_url or os.environ.get("VLLM_BASE_URL") or "http://localhost"
    if not url:
        return None
    host = _hostname(str(url))
    return (_proxy(str(url), host) or host) if _is_loopback(host) else host


def _proxy(url: str, host: str) -> str | None:
    """HTTP clients send even loopback requests through a proxy that the environment names."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(urlsplit(url).scheme) or proxies.get("all")
    exempt = {entry.strip().strip("[]") for entry in proxies.get("no", "").lower().split(",")}
    return _hostname(proxy) if proxy and exempt.isdisjoint({host, "*"}) else None


def _hostname(address: str) -> str:
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname or address
    except ValueError:
        return address


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
