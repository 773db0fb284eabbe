"""Which models run which tasks, and everything that can be checked before a call."""

import os
import re
from collections.abc import Sequence
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any

from inspect_ai import Task
from inspect_ai.model import Model

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._progress import notice, progress
from inspect_clinical.baselines.icu.catalog import IMPORTED, names_for
from inspect_clinical.data.fetch import readiness
from inspect_clinical.data.sources import sources
from inspect_clinical.icu import terms
from inspect_clinical.runs.choice import Job
from inspect_clinical.runs.models import Entrant
from inspect_clinical.solvers.supervisor import Supervisor
from inspect_clinical.tasks.index import Entry

NO_LIKELIHOOD = "it needs the probability of a text, which only hf/ and -completions models give"

_DEFAULT_MODEL = "INSPECT_EVAL_MODEL"

# What the loaders say when the fault is not in the command. Tests pin each phrase.
_ABSENT = re.compile("is not on this machine|could not be downloaded|The download of")
_LACKING = {
    "has no samples for": "the cohort has no labels for this task",
    "has too few rows beyond": "its data has no validation split",
}


@dataclass(frozen=True)
class Row:
    """A task that is ready, built for no model in particular, and the models that will run it."""

    job: Job
    task: Task
    entrants: list[Entrant]


@dataclass
class Plan:
    """What will run, and what will not.

    Attributes:
        not_run: Reasons by task, or by `task with model`. They are shared, so they hold no path.
    """

    rows: list[Row] = field(default_factory=list)
    not_run: dict[str, str] = field(default_factory=dict)


def make_plan(jobs: Sequence[Job], entrants: Sequence[Entrant]) -> Plan:
    """Load each task's data and check its arguments. This loads no model."""
    plan = Plan()
    for entrant in entrants:
        if entrant.is_baseline and not any(_suits(entrant, job.entry) for job in jobs):
            names = dict.fromkeys(f"baseline/{x}" for job in jobs for x in _baselines(job.entry))
            raise ClinicalError(
                f"{entrant.name} is not a baseline of the chosen tasks. "
                f"They have {listed(names, 'and')}."
            )
    with progress("Checking the data", len(jobs)) as advance:
        for job in jobs:
            _add(plan, job, entrants, several=len(jobs) > 1)
            advance(1)
    return plan


def build(job: Job) -> Task:
    """The task for no model. Otherwise its checks would see whichever model is the default."""
    default = os.environ.pop(_DEFAULT_MODEL, None)
    try:
        return Context().run(job.define, **job.arguments)
    finally:
        if default is not None:
            os.environ[_DEFAULT_MODEL] = default


def admit(task: Task, model: Model) -> dict[str, Any]:
    """Run the task's own checks of a model, the guard among them. A baseline is fitted."""
    assert isinstance(task.early_stopping, Supervisor)
    return task.early_stopping.admit(model)


def _add(plan: Plan, job: Job, entrants: Sequence[Entrant], several: bool) -> None:
    entry = job.entry
    able = [entrant for entrant in entrants if _suits(entrant, entry)]
    if not able and not entry.generates:
        plan.not_run[entry.name] = NO_LIKELIHOOD
        return
    if entrants and not able:
        plan.not_run[entry.name] = "none of the chosen models can answer it"
        return
    try:
        task = build(job)
    except ClinicalError as error:
        if reason := _missing(job, str(error)):
            notice(f"{entry.name} will not run. {error}")
            plan.not_run[entry.name] = reason
            return
        hint = ""
        if several and job.arguments:
            hint = f"\nTo give an argument to one suite or task, write -T {entry.suite}:NAME=VALUE."
        raise ClinicalError(f"{entry.name}: {error}{hint}") from None
    for entrant in entrants:
        if entrant not in able:
            reason = "it is not a baseline of this task" if entry.generates else NO_LIKELIHOOD
            plan.not_run[f"{entry.name} with {entrant.label}"] = reason
    named = {entrant.name for entrant in able}
    quick = [Entrant(f"baseline/{name}", added=True) for name in entry.baselines]
    plan.rows.append(Row(job, task, able + [each for each in quick if each.name not in named]))


def _missing(job: Job, message: str) -> str | None:
    """Why a task has no data, if that is what the error means."""
    source = sources().get(job.data)
    if source and _ABSENT.search(message) and readiness(source) != "ready":
        cause = "needs credentials" if source.obtain else "could not be downloaded"
        return f"its data ({source.name}) is not on this machine, and {cause}"
    return next((reason for words, reason in _LACKING.items() if words in message), None)


def _suits(entrant: Entrant, entry: Entry) -> bool:
    if entrant.is_baseline:
        return entrant.name.removeprefix("baseline/") in _baselines(entry)
    return entry.generates or entrant.provider == "hf" or entrant.provider.endswith("-completions")


def _baselines(entry: Entry) -> Sequence[str]:
    for task in terms.TASKS:
        if entry.name == f"icu_{task}":
            return [*names_for(task), IMPORTED]
    return entry.baselines
