"""Which models run which tasks, and everything that can be checked before a call."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inspect_ai.model import Model

from inspect_clinical import _messages
from inspect_clinical._messages import ClinicalError, listed, notice, progress
from inspect_clinical.data.fetch import readiness
from inspect_clinical.data.sources import sources
from inspect_clinical.judge.panel import as_role
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.solvers.names import model_name
from inspect_clinical.study.choice import ChosenTask
from inspect_clinical.study.models import Candidate
from inspect_clinical.tasks.assemble import ClinicalTask
from inspect_clinical.tasks.declaration import Declaration

NO_LIKELIHOOD = "it needs the probability of a text, which only hf/ and -completions models give"


@dataclass(frozen=True)
class PlannedTask:
    """A task that is ready, built for no model in particular, and the models that will run it."""

    task: ClinicalTask
    candidates: list[Candidate]

    @property
    def name(self) -> str:
        return self.task.declaration.name

    @property
    def is_summary(self) -> bool:
        return isinstance(self.task.content.answer, Summary)


@dataclass
class Plan:
    """What will run, and what will not."""

    tasks: list[PlannedTask] = field(default_factory=list)
    # Reasons by task, or by `task with model`. They are shared, so they hold no path.
    not_run: dict[str, str] = field(default_factory=dict)
    judges: Sequence[Candidate] = ()

    def bind_judges(self, models: Sequence[Model]) -> None:
        """Make the judges, once loaded, the grader of every summary task."""
        for task in (planned.task for planned in self.tasks if planned.is_summary and models):
            task.model_roles = {**(task.model_roles or {}), **as_role(models)}


def make_plan(
    chosen: Sequence[ChosenTask], candidates: Sequence[Candidate], judges: Sequence[Candidate] = ()
) -> Plan:
    """Load each task's data and check its arguments. This loads no model."""
    plan = Plan(judges=judges)
    with progress("Checking the data", len(chosen)) as advance:
        # The user's own tasks show their baselines only once they are built.
        built = {index: task.build() for index, task in enumerate(chosen) if not task.declaration}
        declared = [x.declaration or built[index].declaration for index, x in enumerate(chosen)]
        for candidate in candidates:
            if candidate.is_baseline and not any(_suits(candidate, x) for x in declared):
                names = dict.fromkeys(f"baseline/{name}" for x in declared for name in x.baselines)
                raise ClinicalError(
                    f"{candidate.name} is not a baseline of the chosen tasks. "
                    f"They have {listed(names, 'and')}."
                )
        for index, declaration in enumerate(declared):
            able = [candidate for candidate in candidates if _suits(candidate, declaration)]
            if not able and not declaration.generates:
                plan.not_run[declaration.name] = NO_LIKELIHOOD
            elif candidates and not able:
                plan.not_run[declaration.name] = "none of the chosen models can answer it"
            elif task := built.get(index) or _build(chosen[index], declaration, plan, len(chosen)):
                _add(plan, task, candidates)
            advance(1)
    if judges and plan.tasks and not any(planned.is_summary for planned in plan.tasks):
        raise ClinicalError(
            "A judge checks summaries, and these tasks have none. Drop --model-role."
        )
    return plan


def _build(task: ChosenTask, declared: Declaration, plan: Plan, among: int) -> ClinicalTask | None:
    """The task; or None, with the reason in the plan, if the fault is not in the command."""
    try:
        return task.build()
    except ClinicalError as error:
        if reason := _reason(error, str(task.arguments.get("data", declared.sources()[0]))):
            notice(f"{declared.name} will not run. {error}")
            plan.not_run[declared.name] = reason
            return None
        hint = ""
        if among > 1 and task.arguments:
            scope = declared.suite
            hint = f"\nTo give an argument to one suite or task, write -T {scope}:NAME=VALUE."
        raise ClinicalError(f"{declared.name}: {error}{hint}") from None


def _reason(error: ClinicalError, data: str) -> str | None:
    source = sources().get(data)
    match error:
        case _messages.MissingDataError() if source and readiness(source) != "ready":
            cause = readiness(source) if source.obtain else "could not be downloaded"
            return f"its data ({source.name}) is not on this machine, and {cause}"
        case _messages.NoLabelsError():
            return "the cohort has no labels for this task"
        case _messages.NoValidationSplitError():
            return "its data has no validation split"
    return None


def _add(plan: Plan, task: ClinicalTask, candidates: Sequence[Candidate]) -> None:
    declaration, able = task.declaration, {}
    for candidate in candidates:
        if _suits(candidate, declaration):
            able[candidate.name] = candidate
        else:
            reason = "it is not a baseline of this task" if declaration.generates else NO_LIKELIHOOD
            plan.not_run[f"{declaration.name} with {model_name(candidate.name)}"] = reason
    for name in declaration.baselines:
        if name not in declaration.slow_baselines:
            able.setdefault(f"baseline/{name}", Candidate(f"baseline/{name}", added=True))
    plan.tasks.append(PlannedTask(task, list(able.values())))


def _suits(candidate: Candidate, declaration: Declaration) -> bool:
    if candidate.is_baseline:
        return candidate.name.removeprefix("baseline/") in declaration.baselines
    provider = candidate.provider
    return declaration.generates or provider == "hf" or provider.endswith("-completions")
