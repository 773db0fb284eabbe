"""Loading, registering and running tasks."""

import ast
import os
import re
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from inspect_ai import Task, eval
from inspect_ai._eval.loader import (
    _load_task_specs,
    resolve_task_args,
    resolve_tasks,
)
from inspect_ai._eval.task.log import plan_to_eval_plan
from inspect_ai._eval.task.run import resolve_plan
from inspect_ai._eval.task.task import PreviousTask
from inspect_ai._util._async import current_async_backend
from inspect_ai._util.path import chdir_python
from inspect_ai._util.platform import running_in_notebook
from inspect_ai._util.registry import registry_add, registry_info, registry_lookup, registry_params
from inspect_ai.log import EvalLog, EvalPlan
from inspect_ai.model import GenerateConfig
from inspect_ai.util import sample_limits

F = TypeVar("F", bound=Callable[..., Any])


def mid_run() -> bool:
    """Whether a metric is being computed for the live display rather than for the log."""
    try:
        sample_limits()
    except RuntimeError:
        return False
    return True


def blocks_loop() -> bool:
    """Whether an event loop is running here that `eval` cannot enter, as it can a notebook's."""
    return current_async_backend() is not None and not running_in_notebook()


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
