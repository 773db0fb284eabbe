"""From the command's words to tasks, each with the arguments that it takes."""

import difflib
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml
from inspect_ai import Task

from inspect_clinical import _registry
from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._files import digest
from inspect_clinical._progress import notice
from inspect_clinical.data.clinicbench.datasets import DATASETS
from inspect_clinical.data.sources import sources
from inspect_clinical.icu.sources import NAMES as COHORTS
from inspect_clinical.tasks.clinicbench.build import inapplicable
from inspect_clinical.tasks.index import TASKS, Entry

_READ_IU_XRAY = ("mimic_repsum", "mimic_repsum_perplexity", "clinicbench_mimic_cxr")


@dataclass(frozen=True)
class Job:
    """A task and its arguments."""

    entry: Entry
    arguments: dict[str, Any]

    @property
    def define(self) -> Callable[..., Task]:
        """The `@task` function."""
        return _function(self.entry)

    @property
    def data(self) -> str:
        """A source's name, `sample`, or a path."""
        return str(self.arguments.get("data", self.entry.source))


def choose(names: Sequence[str], given: Mapping[str, str]) -> list[Job]:
    """The tasks of these suites or names.

    Args:
        names: Suites and tasks.
        given: The `-T` arguments. A key is `NAME`, or `SCOPE:NAME` for one suite or task.
    """
    words = [word for name in names for word in name.split(",") if word]
    entries = {entry.name: entry for word in words for entry in _entries(word)}
    if not entries:
        raise ClinicalError("Name a suite or a task to run, such as icu.")
    arguments: dict[str, dict[str, Any]] = {name: {} for name in entries}
    # The narrower scope comes later, and wins.
    for key in sorted(given, key=lambda key: -len(_scope(key))):
        name, value = split_key(key)[1], parse_value(given[key])
        offered = [entry for entry in _scope(key) if entry.name in entries]
        takers = [entry for entry in offered if _takes(entry, name, value)]
        if not takers:
            raise _not_taken(key, given[key], offered)
        if len(takers) < len(offered):
            notice(f"-T {key} goes to {_some(takers)}. The other tasks do not take it.")
        for entry in takers:
            arguments[entry.name][name] = value
    return [Job(entry, _not_defaults(entry, arguments[name])) for name, entry in entries.items()]


def split_key(key: str) -> tuple[str, str]:
    """The scope, which may be empty, and the name in `SCOPE:NAME`."""
    scope, _, name = key.rpartition(":")
    return scope, name.replace("-", "_")


def parse_value(text: str) -> Any:
    """Read a value as `inspect eval` does: as YAML, with text split at commas."""
    try:
        value = yaml.safe_load(text)
        digest(value)  # It goes into the log's folder name, and a file may be named like a date.
    except (yaml.YAMLError, TypeError, ValueError):
        value = text
    return value.split(",") if isinstance(value, str) and "," in value else value


def _entries(word: str) -> list[Entry]:
    name = word.removeprefix("inspect_clinical/")
    if found := [entry for entry in TASKS if name in (entry.name, entry.suite)]:
        return found
    suites = list(dict.fromkeys(entry.suite for entry in TASKS))
    known = [*suites, *(entry.name for entry in TASKS)]
    close = [x for x in known if x.endswith(f"_{name}")] or difflib.get_close_matches(name, known)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise ClinicalError(
        f"There is no suite or task {word}.{hint} The suites are {listed(suites, 'and')}; "
        "`inspect-clinical list` shows the tasks."
    )


def _scope(key: str) -> Sequence[Entry]:
    scope = split_key(key)[0]
    return _entries(scope) if scope else TASKS


def _function(entry: Entry) -> Callable[..., Task]:
    function: Callable[..., Task] = getattr(_registry, entry.name)
    return function


def _defaults(entry: Entry) -> dict[str, Any]:
    refused = inapplicable(DATASETS[entry.source]) if entry.suite == "clinicbench" else []
    parameters = inspect.signature(_function(entry)).parameters
    return {name: p.default for name, p in parameters.items() if name not in refused}


def _takes(entry: Entry, name: str, value: object) -> bool:
    if name != "data" or str(value) not in sources():
        return name in _defaults(entry)
    if entry.suite == "icu":
        return value in COHORTS
    return value == entry.source or (value == "iu_xray" and entry.name in _READ_IU_XRAY)


def _not_defaults(entry: Entry, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Spelling out a default must not make another run of it."""
    defaults = _defaults(entry)
    return {name: value for name, value in arguments.items() if repr(value) != repr(defaults[name])}


def _not_taken(key: str, text: str, offered: Collection[Entry]) -> ClinicalError:
    if not offered:
        return ClinicalError(
            f"-T {key} is for {split_key(key)[0]}, which this command does not run."
        )
    if split_key(key)[1] == "data":
        return ClinicalError(
            f"-T {key}={text}: none of the chosen tasks reads that source. Give `sample`, a path, "
            "or a source that suits the task."
        )
    names = sorted({name for entry in offered for name in _defaults(entry)})
    return ClinicalError(f"None of the chosen tasks takes -T {key}. Choose from {listed(names)}.")


def _some(entries: Sequence[Entry]) -> str:
    names = [entry.name for entry in entries]
    return listed(names if len(names) < 5 else [*names[:3], f"{len(names) - 3} more"], "and")
