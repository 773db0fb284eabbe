"""From the command's words to tasks, each with the arguments that it takes."""

import difflib
import inspect
import os
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from inspect_clinical._files import digest
from inspect_clinical._inspect import load_task_spec
from inspect_clinical._inspect.tasks import tasks_in_file
from inspect_clinical._messages import ClinicalError, listed, notice
from inspect_clinical.comparison.question import Aim
from inspect_clinical.data.sources import sources
from inspect_clinical.tasks.assemble import ClinicalTask
from inspect_clinical.tasks.declaration import Declaration
from inspect_clinical.tasks.index import TASKS

_DEFAULT_MODEL = "INSPECT_EVAL_MODEL"
_SUITES = list(dict.fromkeys(task.suite for task in TASKS.values()))


@dataclass(frozen=True)
class ChosenTask:
    """A task that is not yet built: one of ours, or a `@task` function in the user's file."""

    name: str
    takes: Collection[str]  # The names of its arguments.
    # Ours has one already. The user's has one only once it is built.
    declaration: Declaration | None = None
    file: Path | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    aim: Aim = field(default_factory=Aim)
    place: str = ""  # Where a study file gives it.
    places: Mapping[str, str] = field(default_factory=dict)  # Where it gives each of its keys.
    fingerprint: str | None = None  # How its data's must begin.

    @property
    def names(self) -> list[str]:
        """What an arm's `tasks` may call it."""
        suite = self.declaration.suite if self.declaration else None
        return [name for name in (self.aim.name, self.name, suite) if name]

    def accepts(self, name: str, value: object) -> bool:
        if self.declaration and name == "data" and isinstance(value, str) and value in sources():
            return value in self.declaration.sources()
        return name in self.takes

    def build(self) -> ClinicalTask:
        """The task for no model. Otherwise its checks would see whichever model is the default."""
        spec = f"{self.file}@{self.name}" if self.file else f"inspect_clinical/{self.name}"
        default = os.environ.pop(_DEFAULT_MODEL, None)
        try:
            with _errors_in(self.file):
                # As `inspect eval` builds it, so that its log can be retried.
                task = Context().run(load_task_spec, spec, dict(self.arguments))[0]
        finally:
            if default is not None:
                os.environ[_DEFAULT_MODEL] = default
        if not isinstance(task, ClinicalTask):
            raise ClinicalError(
                f"{spec} does not return a clinical_task, so it has no baselines and no report. "
                "Run it with `inspect eval`."
            )
        return task


def choose(names: Sequence[str], given: Mapping[str, str]) -> list[ChosenTask]:
    """The tasks of these suites, names and files, given `-T` arguments as `[SCOPE:]NAME`."""
    tasks = [task for name in names for task in tasks_named(name, Path())]
    tasks = list({(task.file, task.name): task for task in tasks}.values())
    if not tasks:
        raise ClinicalError("Name a suite or a task to run, such as icu.")
    arguments: list[dict[str, Any]] = [{} for _ in tasks]
    # The narrower scope comes later, and wins.
    for key in sorted(given, key=lambda key: (":" in key, split_key(key)[0] not in _SUITES)):
        (scope, name), value = split_key(key), parse_value(given[key])
        offered = [task for task in tasks if not scope or (task.file and task.name == scope)]
        offered = offered or [task for task in tasks if task.declaration in _declared(scope)]
        takers = [task for task in offered if task.accepts(name, value)]
        if not takers:
            raise _not_taken(key, given[key], offered)
        if len(takers) < len(offered):
            some = [task.name for task in takers]
            some = some if len(some) < 5 else [*some[:3], f"{len(some) - 3} more"]
            notice(f"-T {key} goes to {listed(some, 'and')}. The other tasks do not take it.")
        for task in takers:
            arguments[tasks.index(task)][name] = value
    return [replace(task, arguments=own) for task, own in zip(tasks, arguments, strict=True)]


def split_key(key: str) -> tuple[str, str]:
    """The scope, which may be empty, and the name in `SCOPE:NAME`."""
    scope, _, name = key.rpartition(":")
    return scope.removeprefix("inspect_clinical/"), name.replace("-", "_")


def parse_value(text: str) -> Any:
    """Read a value as `inspect eval` does: as YAML, with text split at commas."""
    try:
        value = yaml.safe_load(text)
        digest(value)  # It goes into the log as JSON, and a file may be named like a date.
    except (yaml.YAMLError, TypeError, ValueError):
        value = text
    return value.split(",") if isinstance(value, str) and "," in value else value


def tasks_named(name: str, folder: Path) -> list[ChosenTask]:
    """The tasks of a suite, a name or a file, whose path is relative to `folder`."""
    file, _, function = (name, "", "") if name.endswith(".py") else name.rpartition("@")
    if file.endswith(".py"):
        return _in_file(folder / Path(file).expanduser(), function)
    return [
        ChosenTask(x.name, [key for key in x.defaults if key not in x.refuses], x)
        for word in filter(None, name.split(","))
        for x in _declared(word)
    ]


def _in_file(path: Path, name: str) -> list[ChosenTask]:
    if not path.is_file():
        raise ClinicalError(f"{path} does not exist. Give a file with a @task, as FILE.py@TASK.")
    with _errors_in(path):
        functions = tasks_in_file(path)
    if not functions or (name and name not in functions):
        problem = f"{path} has no @task {name}".strip()
        raise ClinicalError(f"{problem}. It has {listed(functions)}.")
    return [
        ChosenTask(each, list(inspect.signature(functions[each]).parameters), file=path)
        for each in ([name] if name else functions)
    ]


@contextmanager
def _errors_in(file: Path | None) -> Iterator[None]:
    """Name the place of an error in the user's code. Its text could quote their records."""
    try:
        yield
    except Exception as error:
        if file is None or isinstance(error, ClinicalError):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename).name == file.name]
        line = lines[-1] if lines else getattr(error, "lineno", None)
        harmless = isinstance(error, OSError | ImportError | NameError | SyntaxError)
        raise ClinicalError(
            f"{file}{f', line {line}' if line else ''}: {type(error).__name__}"
            f"{f': {error}' if harmless else ''}. `inspect eval {file}` shows the whole error."
        ) from None


def _declared(word: str) -> list[Declaration]:
    name = word.removeprefix("inspect_clinical/")
    if found := [task for task in TASKS.values() if name in (task.name, task.suite)]:
        return found
    known = [*_SUITES, *TASKS]
    close = [x for x in known if x.endswith(f"_{name}")] or difflib.get_close_matches(name, known)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise ClinicalError(
        f"There is no suite or task {word}.{hint} The suites are {listed(_SUITES, 'and')}; "
        "`inspect-clinical list` shows the tasks. Give your own as FILE.py@TASK."
    )


def _not_taken(key: str, text: str, offered: Collection[ChosenTask]) -> ClinicalError:
    scope, name = split_key(key)
    if not offered:
        return ClinicalError(f"-T {key} is for {scope}, which this command does not run.")
    names = sorted({each for task in offered for each in task.takes})
    if name in names:
        return ClinicalError(
            f"-T {key}={text}: none of the chosen tasks reads that source. Give `sample`, a path, "
            "or a source that suits the task."
        )
    return ClinicalError(f"None of the chosen tasks takes -T {key}. Choose from {listed(names)}.")
