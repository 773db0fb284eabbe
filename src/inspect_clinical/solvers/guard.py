"""The data guard: restricted data goes only where the user has allowed.

Importing this module puts the guard around Inspect's model calls and logs. It acts only on
restricted runs and logs of this package.
"""

import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from typing import Any

import anyio
from inspect_ai.log import EvalLog, EvalPlan, EvalSpec
from inspect_ai.model import Model, ModelName, get_model, model_roles
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import registry_info

from inspect_clinical import _settings
from inspect_clinical._inspect.addresses import settle_vllm_server
from inspect_clinical._inspect.errors import without_traceback
from inspect_clinical._inspect.hooks import (
    around_model_calls,
    around_rescoring,
    before_logging,
    before_redirects,
    before_task,
)
from inspect_clinical._messages import GuardError, listed
from inspect_clinical.solvers import destinations

RULE = "https://physionet.org/news/post/llm-responsible-use/"

_MODEL_ARGUMENT = re.compile(r"((critic|critique|grader|judge)_)?models?")


@dataclass(frozen=True)
class Destination:
    """Where prompts or a log go, and on what grounds."""

    host: str  # The host, a log's `scheme://bucket`, or the provider's name where no host shows.
    # `in-process`, `loopback`, `local`, `open data`, or the variable that cleared it.
    permission: str

    @property
    def is_hosted(self) -> bool:
        """Whether the data leaves this machine, as far as can be told."""
        return self.permission not in ("in-process", "loopback", "local")


def check(model: Model, access: str) -> Destination:
    """Stop unless data of this access class may go to this model. This opens no connection."""
    if destinations.in_process(model):
        return Destination(ModelName(model).api, "in-process")
    return _check_url(model, destinations.address(model), access)


def check_log(location: str, access: str) -> Destination:
    """Stop unless a log of this access class may be written there. This opens no connection."""
    stores = destinations.remote_stores(location)
    if not stores:
        return Destination("this machine", "local")
    if access == "open":
        return Destination(stores[-1], "open data")
    cleared = [entry.rstrip("/") for entry in _settings.allowed_hosts()]
    if missing := [store for store in stores if store not in cleared]:
        raise GuardError(
            f"This data is restricted, and its log would be written to {listed(missing, 'and')}. "
            "No sample was written there.\nIf your institution has approved that storage, "
            f"{_line_to_add(missing)}Otherwise keep the log in a local folder."
        )
    return Destination(stores[-1], _settings.ALLOW_HOSTS)


@solver
def guard(access: str) -> Solver:
    """Marks a run as guarded, and checks its model even when the task's solver is replaced."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if access != "open":
            state.metadata["destination"] = asdict(check(get_model(), access))
        return state

    return solve


def check_known_models() -> None:
    """Stop a restricted run whose roles, solvers or scorers name a model that is not allowed."""
    if run := _run.get():
        steps = [step.params for step in run.plan.steps]
        scorers = [scorer.options for scorer in run.spec.scorers or []]
        for model in models_in([{"models": list(model_roles().values())}, steps, scorers]):
            check(model, "restricted")


def has_refused() -> bool:
    """Whether a call of this run has been refused."""
    return bool((run := _run.get()) and run.refusal)


def raise_if_refused() -> None:
    """Repeat this run's refusal, which Inspect or a solver may have taken for a failed call."""
    if (run := _run.get()) and run.refusal:
        with without_traceback():
            raise GuardError(run.refusal)


def _check_url(model: Model, url: str | None, access: str, how: str = "send") -> Destination:
    hosts = destinations.hosts(model, url)
    if not hosts:
        return Destination(destinations.hostname(str(url)), "loopback")
    if access == "open":
        return Destination(hosts[-1], "open data")
    # An entry such as s3://bucket clears storage, not a host of that name.
    entries = [e for e in _settings.allowed_hosts() if "://" not in e or e.startswith("http")]
    cleared = {destinations.hostname(entry) for entry in entries}
    if ModelName(model).api in cleared:
        cleared.update(host for host in hosts if destinations.is_default_host(model, host))
    if not (missing := [host for host in hosts if host not in cleared]):
        return Destination(hosts[-1], _settings.ALLOW_HOSTS)
    remedy = "use a local model"
    first = destinations.hostname(url or "")
    if destinations.is_loopback(first) and missing[0] != "ollama.com":
        remedy = f"add {first} to NO_PROXY, because {missing[0]} is a proxy in your environment"
    raise GuardError(
        f"This data is restricted, and {model} would {how} it to {listed(missing, 'and')}. "
        "Nothing was sent there.\n"
        "PhysioNet allows a hosted model only if you have verified that it does not keep the "
        f"data, train on it or show it to people: {RULE}\n"
        f"If you have, or your own institution has approved this host, {_line_to_add(missing)}"
        f"Otherwise {remedy}. If the data is yours and holds nothing private, give the task "
        "access=open."
    )


def _line_to_add(missing: list[str]) -> str:
    entries = ",".join([*_settings.allowed_hosts(), *missing])
    return f"add this line to .env:\n\n{_settings.ALLOW_HOSTS}={entries}\n\n"


def models_in(value: Any, named: bool = False) -> Iterator[Model]:
    """The models in logged arguments. Any that cannot be made here is checked when it is called."""
    if isinstance(value, Model):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from models_in(item, named)
    elif isinstance(value, str) and named:
        yield from _cheap_model(value)
    elif isinstance(value, dict) and {"model", "base_url", "model_args"} <= value.keys():
        yield from _cheap_model(value["model"], base_url=value["base_url"], **value["model_args"])
    elif isinstance(value, dict):
        # Beside an address of its own, a name does not tell where the model is.
        has_url = any("url" in str(key) and item for key, item in value.items())
        for key, item in value.items():
            yield from models_in(item, bool(_MODEL_ARGUMENT.fullmatch(str(key))) and not has_url)


def _cheap_model(name: str, **arguments: Any) -> list[Model]:
    # Making these would load weights or start a server.
    if name.partition("/")[0] not in (*destinations.IN_PROCESS, "sglang"):
        with suppress(Exception):
            return [get_model(name, **arguments)]
    return []


@dataclass
class _Run:
    """A restricted task that is running, or a restricted sample that is being scored again."""

    spec: EvalSpec
    plan: EvalPlan
    refusal: str | None = None

    def record(self, model: Model, destination: Destination) -> None:
        metadata = self.spec.metadata or {}
        used, entry = metadata.get("destinations", []), {"model": str(model), **asdict(destination)}
        if entry not in used:
            self.spec.metadata = {**metadata, "destinations": [*used, entry]}


# Each task has its own context, so restricted and open tasks can run at once.
_run: ContextVar[_Run | None] = ContextVar("run", default=None)
_on_redirect: ContextVar[Callable[[str], None]] = ContextVar("redirect", default=lambda url: None)


def _is_restricted(metadata: dict[str, Any] | None) -> bool:
    data = metadata.get("data") if metadata and "log_format" in metadata else None
    return isinstance(data, dict) and data.get("access") == "restricted"


def _run_of(spec: EvalSpec, plan: EvalPlan) -> _Run | None:
    # The user can replace a task's metadata or its setup, so either one is enough.
    steps = [step for step in plan.steps if step.solver == registry_info(guard).name]
    guarded = any(step.params.get("access", "open") != "open" for step in steps)
    return _Run(spec, plan) if guarded or _is_restricted(spec.metadata) else None


def _before_logging(location: str, metadata: dict[str, Any] | None) -> None:
    if _is_restricted(metadata):
        with without_traceback():
            check_log(location, "restricted")


def _before_task(spec: EvalSpec, plan: EvalPlan, locations: list[str]) -> None:
    _run.set(run := _run_of(spec, plan))
    with without_traceback():
        for location in locations:
            check_log(location, "restricted" if run else "open")


@contextmanager
def _rescoring(log: EvalLog) -> Iterator[None]:
    token = _run.set(_run_of(log.eval, log.plan))
    try:
        yield
        raise_if_refused()
    finally:
        _run.reset(token)


@asynccontextmanager
async def _calling(model: Model) -> AsyncIterator[None]:
    if (run := _run.get()) is None:
        yield
        return

    def redirected(url: str) -> None:
        try:
            run.record(model, _check_url(model, url, "restricted", "follow a redirect, and send"))
        except GuardError as error:
            run.refusal = str(error)
            call.cancel()  # The SDK would take the error for a lost connection, and try for ever.
            raise

    if run.refusal:
        # Inspect prints every running sample's error, so only the first and the run's are long.
        with without_traceback():
            raise GuardError(run.refusal.partition("\n")[0])
    try:
        if ModelName(model).api.startswith("vllm"):
            check(model, "restricted")
            await settle_vllm_server(model)
        run.record(model, check(model, "restricted"))
    except GuardError as error:
        run.refusal = str(error)
        raise_if_refused()
    if not destinations.in_process(model):
        before_redirects(_on_redirect)
    token = _on_redirect.set(redirected)
    try:
        with anyio.CancelScope() as call:
            yield
    finally:
        _on_redirect.reset(token)
        if call.cancel_called:
            raise_if_refused()


before_logging(_before_logging)
before_task(_before_task)
around_rescoring(_rescoring)
around_model_calls(_calling)
