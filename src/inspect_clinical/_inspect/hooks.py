"""Where the guard steps in.

Inspect's own hooks cannot do the job: they get a model's name but not its address, miss token
counting and compaction, never learn the log's place, cannot fail a run, and once registered print a
banner in everybody's runs.
"""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, suppress
from contextvars import ContextVar
from functools import cache, partialmethod
from importlib import import_module
from inspect import signature
from typing import Any
from urllib.parse import urljoin

from inspect_ai._eval.task.task import PreviousTask
from inspect_ai.log import EvalLog, EvalPlan, EvalSpec
from inspect_ai.model import GenerateConfig, Model

from inspect_clinical._inspect.patch import wrap

user_config: ContextVar[GenerateConfig | None] = ContextVar("user_config", default=None)
"""The settings that were given to `eval`. A solver sees them only merged with the task's."""


def around_model_calls(context: Callable[[Model], AbstractAsyncContextManager[None]]) -> None:
    """Enter `context(model)` for each of a model's methods that can send text."""

    async def call(original: Any, /, self: Model, *args: Any, **kwargs: Any) -> Any:
        async with context(self):
            return await original(self, *args, **kwargs)

    for name in ("generate", "count_tokens", "compact"):
        wrap(Model, name, call)


def around_rescoring(context: Callable[[EvalLog], AbstractContextManager[None]]) -> None:
    """Enter `context(log)` while `score` runs its scorers on a sample of that log."""

    async def score(original: Any, log: EvalLog, *args: Any, **kwargs: Any) -> Any:
        with context(log):
            return await original(log, *args, **kwargs)

    wrap(import_module("inspect_ai._eval.score"), "_run_score_task", score)


def before_task(notify: Callable[[EvalSpec, EvalPlan, list[str]], None]) -> None:
    """Call `notify(spec, plan, places of the log)` in the context that a task's samples inherit."""

    async def start(original: Any, logger: Any, plan: EvalPlan, *args: Any, **kwargs: Any) -> Any:
        store = logger._tamper_evident_store
        notify(logger.eval, plan, [logger.location, store.url] if store else [logger.location])
        return await original(logger, plan, *args, **kwargs)

    wrap(import_module("inspect_ai._eval.task.log").TaskLogger, "log_start", start)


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
        wrap(recorder, "log_init", stream)
        wrap(recorder, "write_log", whole)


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
    wrap(import_module("aiohttp").ClientResponse, "start", read)
