"""Where a model's requests and a log's bytes go. Nothing here opens a connection."""

import ipaddress
import os
import re
import urllib.request
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from inspect_ai.model import Model, ModelName

from inspect_clinical._inspect.addresses import google_url, vllm_url

IN_PROCESS = ("baseline", "hf", "mockllm", "nnterp", "none", "transformer_lens")

_OWN_SERVER = "http://localhost:0"  # Inspect picks its port anew each time.
_STORE = re.compile(r"([^/:]+)://(?:[^/]*:[^/]*@)?([^/?]*)")  # Skips `user:password@`.
_AWS = r"(-fips)?(\.sagemaker)?\.[a-z]{2}(-[a-z]+)+-\d+\.(amazonaws\.com(\.cn)?|api\.aws)"
_DEFAULT_HOSTS = {
    "bedrock": rf"bedrock-runtime{_AWS}",
    "google": r"generativelanguage\.googleapis\.com",
    "mistral": r"api\.mistral\.ai",
    "sagemaker": rf"runtime{_AWS}",
}


def in_process(model: Model) -> bool:
    """Whether the model runs in this process. nnterp can hand its work to a remote service."""
    return ModelName(model).api in IN_PROCESS and not model.model_args.get("remote")


def endpoint(model: Model) -> str | None:
    """The address of a model's requests, without credentials, a query or a trailing slash.

    It is None on a model or a server that Inspect runs, and the provider's name if none shows.
    """
    if in_process(model) or (url := address(model)) == _OWN_SERVER:
        return None
    if url is None:
        return ModelName(model).api
    scheme, _, rest = re.split("[?#]", url)[0].partition("://")
    authority, slash, path = rest.rstrip("/").partition("/")
    return f"{scheme}://{authority.rpartition('@')[2]}".lower() + slash + path


def address(model: Model) -> str | None:
    """The URL that the provider's client will use, or None if that cannot be told."""
    api: Any = model.api
    match ModelName(model).api:
        case "azureai":
            url = api.endpoint_url
        case "bedrock":
            url = api.base_url or _aws_url("bedrock-runtime", api)
        case "google":
            url = google_url(api)
        case "mistral":
            region = api.model_args.get("server") or "global"
            default = "api.mistral.ai" if region == "global" else f"api.{region}.mistral.ai"
            url = api.model_args.get("server_url") or default
        case "nnterp":
            url = None
        case "sagemaker":
            url = api.model_args.get("endpoint_url") or _aws_url("sagemaker-runtime", api)
        case "sglang" if not api.server_found:
            return _OWN_SERVER
        case "vllm" | "vllm-completions":
            url = vllm_url(api) or _OWN_SERVER
        case _:
            # The client knows the real address, which may have come from the environment.
            url = getattr(getattr(api, "client", None), "base_url", None) or api.base_url
    if not url:
        return None
    return str(url) if "://" in str(url) else f"https://{url}"


def hosts(model: Model, url: str | None) -> list[str]:
    """The hosts, in order, that get the model's request to `url`; none if it stays on loopback."""
    provider = ModelName(model).api
    host = hostname(url) if url else provider
    found = [host]
    if url and is_loopback(host):
        found = _proxies(url, provider)
    # Ollama's daemon passes these on, whichever of its APIs they are asked through.
    may_be_ollama = provider == "ollama" or is_loopback(host) or ":" in model.name
    is_cloud = model.name.strip().lower().endswith(("-cloud", ":cloud"))
    if is_cloud and may_be_ollama and url != _OWN_SERVER and host != "ollama.com":
        found.append("ollama.com")
    return found


def is_default_host(model: Model, host: str) -> bool:
    """Whether the provider's name may stand for this host: its own, with nothing configured."""
    pattern = _DEFAULT_HOSTS.get(ModelName(model).api)
    return bool(pattern and re.fullmatch(pattern, host))


def remote_stores(location: str) -> list[str]:
    """The `scheme://bucket` of each remote file system in a location, which may chain several."""
    links = [_STORE.match(link) for link in location.lower().split("::")]
    return [f"{link[1]}://{link[2]}" for link in links if link and link[1] not in ("file", "local")]


def hostname(url: str) -> str:
    """The host of a URL, which may lack its scheme."""
    with suppress(ValueError):
        return urlsplit(url if "//" in url else f"//{url}").hostname or url
    return "an unreadable address"


def is_loopback(host: str) -> bool:
    """Whether the host is this machine, judged without resolving its name."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _proxies(url: str, provider: str) -> list[str]:
    """Clients send even loopback requests through a proxy that the environment names."""
    proxies = urllib.request.getproxies()
    exempt = {entry.strip().strip("[]") for entry in proxies.get("no", "").lower().split(",")}
    if exempt & {hostname(url), "*"}:
        return []
    kinds = ("grpc", "https", "http") if provider == "grok" else (urlsplit(url).scheme, "all")
    return [hostname(proxies[kind]) for kind in kinds if proxies.get(kind)][:1]


def _aws_url(service: str, api: Any) -> str | None:
    settings = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return _ask_botocore(service, api.model_args.get("region_name"), (api.session, settings))


@lru_cache(maxsize=32)
def _ask_botocore(service: str, region: str | None, cache_key: object) -> str | None:
    """Variables and profiles can move AWS's endpoints, and only botocore knows all the rules."""
    botocore = import_module("botocore.session")
    # With credentials to find, or in the `auto` mode, it would ask the instance metadata service.
    config = import_module("botocore.config").Config(
        signature_version=botocore.UNSIGNED, defaults_mode="legacy"
    )
    try:
        client = botocore.Session().create_client(service, region, config=config)
    except (import_module("botocore.exceptions").BotoCoreError, ValueError):
        return None
    return str(client.meta.endpoint_url)
