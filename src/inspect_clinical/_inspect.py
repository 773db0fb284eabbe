"""Everything that we take from Inspect beyond its documented interface. Tests pin each part."""

import ast
import os
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partialmethod, wraps
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urljoin

import anyio
from inspect_ai import Task, eval
from inspect_ai._eval.loader import (
    _load_task_specs,
    load_task_spec,
    resolve_task_args,
    resolve_tasks,
)
from inspect_ai._eval.task.log import plan_to_eval_plan
from inspect_ai._eval.task.run import resolve_plan
from inspect_ai._eval.task.task import PreviousTask, resolve_scorer_metrics
from inspect_ai._util.error import PrerequisiteError
from inspect_ai._util.path import chdir_python
from inspect_ai._util.registry import registry_add, registry_info, registry_lookup, registry_params
from inspect_ai.log import EvalLog, EvalPlan, EvalSpec
from inspect_ai.log._log import EvalScorer
from inspect_ai.model import GenerateConfig, Model, ModelCall
from inspect_ai.model._generate_config import active_generate_config
from inspect_ai.model._model import AttemptTimeoutError, ModelGenerateError
from inspect_ai.model._model_config import model_args_for_log
from inspect_ai.model._providers.util.batch import Batch, Batcher
from inspect_ai.model._reasoning import effort_to_reasoning_tokens
from inspect_ai.util import sample_limits
from rich import get_console
from rich.markup import escape

from inspect_clinical._messages import ClinicalError

__all__ = ["EvalScorer", "PrerequisiteError", "active_generate_config", "load_task_spec"]
__all__ += ["effort_to_reasoning_tokens", "model_args_for_log", "resolve_scorer_metrics"]
__all__ += ["AttemptTimeoutError", "ModelGenerateError"]

F = TypeVar("F", bound=Callable[..., Any])

user_config: ContextVar[GenerateConfig | None] = ContextVar("user_config", default=None)
"""The settings that were given to `eval`. A solver sees them only merged with the task's."""


class _PlainError(ClinicalError, PrerequisiteError):
    """Inspect prints this without a traceback, and programs still catch it as ours."""

    def __init__(self, text: str) -> None:
        self.args = (text,)

    @property
    def message(self) -> str:  # type: ignore[override]
        # Inspect reads the message as markup, which would swallow `[neural]`, unless it is quiet.
        return str(self) if get_console().quiet else escape(str(self))


@cache
def _plain(kind: type[ClinicalError]) -> type[ClinicalError]:
    """A plain error that is still of its kind."""
    if issubclass(kind, _PlainError):
        return kind
    return type(_PlainError.__name__, (_PlainError, kind), {})


@contextmanager
def plain_errors() -> Iterator[None]:
    """Have Inspect show our errors as a few plain lines. It also works as a decorator."""
    try:
        yield
    except ClinicalError as error:
        raise _plain(type(error))(str(error)) from None  # type: ignore[arg-type]


def mid_run() -> bool:
    """Whether a metric is being computed for the live display rather than for the log."""
    try:
        sample_limits()
    except RuntimeError:
        return False
    return True


def replaces(registered: Callable[..., Any]) -> Callable[[F], F]:
    """Have a function stand for a task or a scorer in Inspect's registry."""

    def register(function: F) -> F:
        registry_add(wraps(registered)(function), registry_info(registered))
        return function

    return register


def takes_frames(function: Callable[..., Task]) -> Callable[..., Task]:
    """Inspect logs an argument by its `name`, which in a pandas frame may be a column's values."""

    def unnamed(value: Any) -> Any:
        if not hasattr(value, "iloc") or "name" not in getattr(value, "columns", ()):
            return value
        frame = value.copy(deep=False)
        object.__setattr__(frame, "name", None)
        return frame

    @replaces(function)
    def create(*args: Any, **kwargs: Any) -> Task:
        return function(*map(unnamed, args), **{k: unnamed(v) for k, v in kwargs.items()})

    return create


def tasks_in_file(path: Path) -> dict[str, Any]:
    """Load a Python file as `inspect eval` does, and give its `@task` functions by name."""
    file = path.absolute()
    ast.parse(file.read_bytes(), file)  # Inspect would take a syntax error for a file of no tasks.
    with chdir_python(file.parent.as_posix()):
        return {name: registry_lookup("task", name) for name in _load_task_specs(file)}


def scorer_options(task: Task) -> dict[str, dict[str, Any]]:
    """The arguments of each of a task's scorers, by its name without the package."""
    return {
        registry_info(scorer).name.rpartition("/")[2]: registry_params(scorer)
        for scorer in task.scorer or ()
    }


def logged_plan(task: Task, config: GenerateConfig) -> EvalPlan:
    """The solvers and the decoding, as a task's log will hold them."""
    return plan_to_eval_plan(resolve_plan(task, None), config)


def eval_from(starts: Sequence[tuple[Task, EvalLog | None]], **options: Any) -> list[Path]:
    """Run tasks that have their models, each keeping the finished samples of a log, if it has one.

    `eval_set` and `eval_retry` carry on only from a log of the very same arguments.
    """
    tasks: list[Any] = []
    for task, log in starts:
        assert task.model
        (fresh,) = resolve_tasks(task, {}, task.model, None, None, None)
        if log:
            log.eval.task_file, arguments = fresh.task_file, resolve_task_args(task)
        tasks.append(
            PreviousTask(log.eval.task_id, task, arguments, task.model, None, None, log, None)
            if log
            else fresh
        )
    logs = eval(tasks, model=starts[0][0].model, max_tasks=len(tasks), **options)
    # Inspect keeps a failure to write a log to itself, and Ctrl-C too.
    for log in logs:
        if log.error and (found := re.match(r"(?:OS|Permission)Error\((\d+),", log.error.message)):
            raise OSError(int(found[1]), os.strerror(int(found[1])))
    if len(logs) < len(tasks) or any(log.status == "cancelled" for log in logs):
        raise KeyboardInterrupt
    paths = {log.eval.task_id: Path(log.location) for log in logs}
    return [paths[task.id] for task in tasks]


@contextmanager
def without_traceback() -> Iterator[None]:
    """Inspect has Rich draw a traceback for any error that ends a run, however plain."""
    _rich_traceback_guard = True  # Rich drops every frame up to the one that has this name.
    try:
        with plain_errors():
            yield
    except ClinicalError as error:
        raise error.with_traceback(None) from None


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


# The guard wraps Inspect's functions because its hooks cannot do the job: they get a model's name
# but not its address, miss token counting and compaction, never learn the log's place, cannot fail
# a run, and once registered print a banner in everybody's runs.
def _wrap(owner: Any, name: str, around: Callable[..., Awaitable[Any]]) -> None:
    """Replace an async function with `around(original, *args, **kwargs)`."""
    is_classmethod = isinstance(vars(owner)[name], classmethod)
    original = getattr(owner, name).__func__ if is_classmethod else getattr(owner, name)

    @wraps(original)
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        return await around(original, *args, **kwargs)

    setattr(owner, name, classmethod(wrapper) if is_classmethod else wrapper)


def around_model_calls(context: Callable[[Model], AbstractAsyncContextManager[None]]) -> None:
    """Enter `context(model)` for each of a model's methods that can send text."""

    async def call(original: Any, /, self: Model, *args: Any, **kwargs: Any) -> Any:
        async with context(self):
            return await original(self, *args, **kwargs)

    for name in ("generate", "count_tokens", "compact"):
        _wrap(Model, name, call)


def around_rescoring(context: Callable[[EvalLog], AbstractContextManager[None]]) -> None:
    """Enter `context(log)` while `score` runs its scorers on a sample of that log."""

    async def score(original: Any, log: EvalLog, *args: Any, **kwargs: Any) -> Any:
        with context(log):
            return await original(log, *args, **kwargs)

    _wrap(import_module("inspect_ai._eval.score"), "_run_score_task", score)


def before_task(notify: Callable[[EvalSpec, EvalPlan, list[str]], None]) -> None:
    """Call `notify(spec, plan, places of the log)` in the context that a task's samples inherit."""

    async def start(original: Any, logger: Any, plan: EvalPlan, *args: Any, **kwargs: Any) -> Any:
        store = logger._tamper_evident_store
        notify(logger.eval, plan, [logger.location, store.url] if store else [logger.location])
        return await original(logger, plan, *args, **kwargs)

    _wrap(import_module("inspect_ai._eval.task.log").TaskLogger, "log_start", start)


def before_logging(notify: Callable[[str, dict[str, Any] | None], None]) -> None:
    """Call `notify(location, task metadata)` before `eval` opens a folder or a log is written."""
    run: Any = import_module("inspect_ai._eval.eval")
    resolve, open_folder = run.eval_resolve_tasks, run.create_recorder_for_format
    metadata: ContextVar[list[dict[str, Any] | None]] = ContextVar("metadata")

    def remember(*args: Any, **kwargs: Any) -> Any:
        given = signature(resolve).bind(*args, **kwargs).arguments
        # `eval_retry` passes the log's settings, the task's among them, as if they were given.
        user_config.set(None if isinstance(given["tasks"], PreviousTask) else given["config"])
        resolved = resolve(*args, **kwargs)
        metadata.set([each.task.metadata for each in resolved[0]])
        return resolved

    def folder(log_format: str, log_dir: str, *args: Any, **kwargs: Any) -> Any:
        for each in metadata.get([]):
            notify(log_dir, each)
        return open_folder(log_format, log_dir, *args, **kwargs)

    async def stream(
        original: Any, self: Any, eval: EvalSpec, location: str | None = None, **kwargs: Any
    ) -> Any:
        notify(location or self.log_dir, eval.metadata)
        return await original(self, eval, location, **kwargs)

    async def whole(
        original: Any, cls: Any, location: str, log: EvalLog, *args: Any, **kwargs: Any
    ) -> Any:
        notify(location, log.eval.metadata)
        return await original(cls, location, log, *args, **kwargs)

    run.eval_resolve_tasks, run.create_recorder_for_format = remember, folder
    for module, name in (("eval", "EvalRecorder"), ("json", "JSONRecorder")):
        recorder = getattr(import_module(f"inspect_ai.log._recorders.{module}"), name)
        _wrap(recorder, "log_init", stream)
        _wrap(recorder, "write_log", whole)


@cache
def before_redirects(notify: ContextVar[Callable[[str], None]]) -> None:
    """Tell `notify` each URL before httpx or aiohttp, on which providers' SDKs run, moves to it."""

    def build(client: Any, original: Any, *args: Any) -> Any:
        request = original(client, *args)
        notify.get()(str(request.url))
        return request

    async def read(original: Any, response: Any, *args: Any) -> Any:
        result = await original(response, *args)
        target = response.headers.get("location") or response.headers.get("uri")
        if target and 300 <= response.status < 400:
            notify.get()(urljoin(str(response.url), target))
        return result

    for library in ("httpx", "httpx2"):
        with suppress(ModuleNotFoundError):
            client = import_module(library).AsyncClient
            client._build_redirect_request = partialmethod(build, client._build_redirect_request)
    _wrap(import_module("aiohttp").ClientResponse, "start", read)


@dataclass
class CallWatch:
    """What Inspect does not offer for a call.

    Attributes:
        received: Sees each body that comes with success. Inspect keeps only a model's first few.
        hangs_left: How many tries may time out. Inspect would retry a hang like any other error.
        grace: Gives the seconds for which a call that is under way outlives a cancellation.
    """

    received: Callable[[Any], None]
    hangs_left: int
    grace: Callable[[], float]
    is_stopping: bool = False


_call: ContextVar[CallWatch | None] = ContextVar("call", default=None)


@contextmanager
def watched_call(watch: CallWatch) -> Iterator[None]:
    """Apply a watch to the call that is made in the block."""
    _watch_calls()
    token = _call.set(watch)
    try:
        yield
    finally:
        _call.reset(token)


async def _with_grace(original: Any, *args: Any, **kwargs: Any) -> Any:
    if not (call := _call.get()):
        return await original(*args, **kwargs)
    shield, result, error = anyio.CancelScope(shield=True), None, None

    async def count_down() -> None:
        try:
            await anyio.sleep_forever()
        finally:
            call.is_stopping = True
            shield.deadline = anyio.current_time() + call.grace()

    async with anyio.create_task_group() as group:
        group.start_soon(count_down)
        with shield:
            try:
                result = await original(*args, **kwargs)
            except Exception as raised:  # The group would wrap it.
                error = raised
        group.cancel_scope.cancel()
    if result is None:
        await anyio.lowlevel.checkpoint()
        raise error or RuntimeError("The call was cancelled.")
    return result


@cache
def _watch_calls() -> None:
    set_response, should_retry = ModelCall.set_response, Model.should_retry

    def receive(self: ModelCall, *args: Any, **kwargs: Any) -> None:
        set_response(self, *args, **kwargs)
        if (call := _call.get()) and not self.error:
            call.received(self.response)

    def retry(self: Model, ex: BaseException) -> bool:
        if call := _call.get():
            call.hangs_left -= isinstance(ex, AttemptTimeoutError)
            if call.hangs_left <= 0 or call.is_stopping:
                return False
        return should_retry(self, ex)

    ModelCall.set_response, Model.should_retry = receive, retry  # type: ignore[method-assign]
    # It runs once the call has a connection, so calls that still wait for one are not shielded.
    _wrap(Model, "_generate", _with_grace)


_logs_all: ContextVar[bool] = ContextVar("logs_all", default=False)


def log_every_sample() -> None:
    """In this run, log a scored sample even if a cancellation comes while it waits for the log."""
    _shield_logging()
    _logs_all.set(True)


@cache
def _shield_logging() -> None:
    async def shielded(original: Any, *args: Any, **kwargs: Any) -> Any:
        with anyio.CancelScope(shield=_logs_all.get()):
            return await original(*args, **kwargs)

    _wrap(import_module("inspect_ai.hooks._hooks"), "drain_sample_events", shielded)
    _wrap(import_module("inspect_ai._eval.task.run"), "log_sample", shielded)


_pending: ContextVar[Any] = ContextVar("pending", default=None)


@contextmanager
def resumed_batches(pending: Any) -> Iterator[None]:
    """Tell `pending` of each batch, and wait for those that it knows in place of sending again."""
    _watch_batches()
    token = _pending.set(pending)
    try:
        yield
    finally:
        _pending.reset(token)


@cache
def _watch_batches() -> None:
    async def intake(original: Any, self: Any) -> Any:
        if not (pending := _pending.get()):
            return await original(self)
        queued, self._intake_queue = self._intake_queue, []
        known: dict[str, dict[str, Any]] = {}
        for each in queued:
            if place := pending.claim(pending.checksum(each.request)):
                each.custom_id = place[1]
                known.setdefault(place[0], {})[each.custom_id] = each
            else:
                self._intake_queue.append(each)
        for name, requests in known.items():
            batch = self._inflight_batches.setdefault(name, Batch(name, {}))
            batch.requests |= requests
            try:
                await self._check_batch(batch)
            except Exception as error:  # Inspect would keep checking for four hours.
                pending.ended(name, error)
                await self._fail_and_cleanup_inflight_batch("checking", batch, error)
        # Each request has been given the error, which would otherwise end every model's run.
        with suppress(Exception):
            return await original(self)
        return False

    async def create(original: Any, self: Any, requests: list[Any]) -> Any:
        pending = _pending.get()
        checksums = pending and {x.custom_id: pending.checksum(x.request) for x in requests}
        # A batch that the provider has taken is paid for, so its id must not be lost.
        with anyio.CancelScope(shield=bool(pending)):
            name = await original(self, requests)
            if pending:
                pending.sent(name, checksums)
        return name

    async def resolve(original: Any, self: Any, batch: Any, results: dict[str, Any]) -> Any:
        if pending := _pending.get():
            pending.ended(batch.id)
            results = {name: results[name] for name in results if name in batch.requests}
        return await original(self, batch, results)

    _wrap(Batcher, "_process_intake_queue", intake)
    _wrap(Batcher, "_wrapped_create_batch", create)
    _wrap(Batcher, "_resolve_inflight_batch", resolve)
