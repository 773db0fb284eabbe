"""Which models run which tasks, and everything that can be checked before a call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from inspect_ai.model import Model

from inspect_clinical import _messages
from inspect_clinical._messages import ClinicalError, listed, notice, progress
from inspect_clinical.baselines.provider import READ_NO_RECORD
from inspect_clinical.comparison.held_out import CALIBRATES
from inspect_clinical.comparison.question import Aim, Question
from inspect_clinical.data.fetch import readiness
from inspect_clinical.data.sources import sources
from inspect_clinical.judge.panel import as_role
from inspect_clinical.scorers.probability import Probability
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.study import checks
from inspect_clinical.study.choice import ChosenTask
from inspect_clinical.study.models import PREDICTIONS, Candidate
from inspect_clinical.tasks.assemble import ClinicalTask
from inspect_clinical.tasks.declaration import DEMOGRAPHICS, Declaration

NO_LIKELIHOOD = "it needs the probability of a text, which only hf/ and -completions models give"


@dataclass(frozen=True)
class PlannedTask:
    """A task that is ready, built for no model in particular, and the arms that will run it."""

    task: ClinicalTask
    candidates: list[Candidate]
    aim: Aim = field(default_factory=Aim)
    # The task as built for each arm that has arguments of its own.
    variants: Mapping[Candidate, ClinicalTask] = field(default_factory=dict)
    calibrates: bool = False  # Whether it is the validation split of the task before it.

    @property
    def name(self) -> str:
        name = self.aim.name or self.task.declaration.name
        return f"{name} (validation)" if self.calibrates else name

    def task_for(self, candidate: Candidate) -> ClinicalTask:
        return self.variants.get(candidate, self.task)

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
        for planned in (planned for planned in self.tasks if planned.is_summary and models):
            for task in (planned.task, *planned.variants.values()):
                task.model_roles = {**(task.model_roles or {}), **as_role(models)}


def question_of(
    arms: Mapping[Path, tuple[PlannedTask, Candidate]], title: str | None, from_file: bool
) -> Question:
    """What a report is asked about these logs, each given with its task and its arm."""
    return Question(
        title,
        aims={path: x.aim for path, (x, _) in arms.items() if not x.calibrates},
        names={path: x.arm for path, (_, x) in arms.items() if x.arm},
        prices={path: x.price for path, (_, x) in arms.items() if x.price},
        from_file=from_file,
    )


def make_plan(
    chosen: Sequence[ChosenTask],
    candidates: Sequence[Candidate],
    judges: Sequence[Candidate] = (),
    baselines: bool = True,
) -> Plan:
    """Load each task's data and check its arguments. This loads no model."""
    plan, risks = Plan(judges=judges), []
    with progress("Checking the data", len(chosen)) as advance:
        # The user's own tasks show their baselines only once they are built.
        built = {index: task.build() for index, task in enumerate(chosen) if not task.declaration}
        declared = [x.declaration or built[index].declaration for index, x in enumerate(chosen)]
        for candidate in candidates:
            if candidate.is_baseline and not any(_suits(candidate, x) for x in declared):
                names = dict.fromkeys(f"baseline/{name}" for x in declared for name in x.baselines)
                raise ClinicalError(
                    f"{checks.at(candidate.place)}{candidate.name} is not a baseline of the chosen "
                    f"tasks. They have {listed(names, 'and')}."
                )
        for index, (entry, declaration) in enumerate(zip(chosen, declared, strict=True)):
            name = entry.aim.name or declaration.name
            own = [x for x in candidates if not x.tasks or {*x.tasks} & {*entry.names}]
            able = [x for x in own if not _unsuited(x, entry, declaration)]
            if not able and not declaration.generates:
                plan.not_run[name] = NO_LIKELIHOOD
            elif not able and (own or not baselines):
                plan.not_run[name] = "none of the chosen models can answer it"
            elif task := built.get(index) or _build(entry, declaration, plan, len(chosen)):
                for x in (x for x in own if x not in able):
                    plan.not_run[f"{name} with {x.public_label}"] = _unsuited(x, entry, declaration)
                planned = _planned(entry, task, able)
                if baselines:
                    planned = _planned(entry, task, [*able, *_quick_baselines(planned)], planned)
                checks.check_aim(entry, task, bool(judges))
                checks.check_names(able)
                checks.check_apart(entry, task, [x.task for x in plan.tasks if not x.calibrates])
                plan.tasks += _with_validation(entry, planned)
                risks.append((entry, isinstance(task.content.answer, Probability)))
            advance(1)
    checks.check_references(chosen, [*candidates, *(x for p in plan.tasks for x in p.candidates)])
    checks.check_calibration(risks)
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
        data = task.arguments.get("data", declared.sources()[0])
        if reason := _reason(error, data if isinstance(data, str) else ""):
            notice(f"{declared.name} will not run. {error}")
            plan.not_run[task.aim.name or declared.name] = reason
            return None
        if task.place:
            raise ClinicalError(f"{task.place}: {checks.in_study_terms(error)}") from None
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


def _planned(
    entry: ChosenTask, task: ClinicalTask, arms: list[Candidate], known: PlannedTask | None = None
) -> PlannedTask:
    """A task with these arms. The variants of one that is `known` are not built again."""
    built = known.variants if known else {}
    variants = {x: built.get(x) or _variant(entry, task, x) for x in arms if x.task_arguments}
    return PlannedTask(task, arms, entry.aim, variants)


def _with_validation(entry: ChosenTask, planned: PlannedTask) -> list[PlannedTask]:
    """A task and, if its arms are to be calibrated, the same on its validation split."""
    if not (entry.aim.calibrate and isinstance(planned.task.content.answer, Probability)):
        return [planned]
    checks.check_split(entry, planned.task)
    if not entry.declaration:
        return [
            _unvalidated(
                planned, "only the ICU's tasks have a validation split; drop calibrate here"
            )
        ]
    held = replace(entry, arguments=entry.arguments | {"split": "validation"})
    try:
        task = held.build()
    except _messages.NoValidationSplitError:
        fix = "build it with some stays marked validation, or with a smaller --test-share"
        return [_unvalidated(planned, f"the cohort has no validation split; {fix}")]
    found = _planned(held, task, [x for x in planned.candidates if _covers(x, task, planned.name)])
    for each in (task, *found.variants.values()):
        each.metadata = {**(each.metadata or {}), CALIBRATES: True}
    return [planned, replace(found, calibrates=True)]


def _unvalidated(planned: PlannedTask, reason: str) -> PlannedTask:
    notice(f"{planned.name} cannot be calibrated: {reason}.")
    return replace(planned, aim=replace(planned.aim, no_validation=reason))


def _covers(candidate: Candidate, validation: ClinicalTask, name: str) -> bool:
    """Whether an arm can answer the validation split. A file may hold only the test rows."""
    if candidate.name == PREDICTIONS:
        try:
            validation.server(candidate.name, candidate.arguments, None)
        except ClinicalError as error:
            notice(f"{name}: {candidate.label} will not be calibrated. {error}")
            return False
    return True


def _variant(entry: ChosenTask, task: ClinicalTask, candidate: Candidate) -> ClinicalTask:
    try:
        variant = replace(entry, arguments=entry.arguments | candidate.task_arguments).build()
    except ClinicalError as error:
        raise ClinicalError(f"{candidate.place}: {checks.in_study_terms(error)}") from None
    checks.check_comparable(candidate, variant, task)
    return variant


def _quick_baselines(planned: PlannedTask) -> list[Candidate]:
    """Each on the task's inputs; and again on an arm's, if only one of the two has demographics."""

    def has_demographics(task: ClinicalTask) -> bool:
        return DEMOGRAPHICS in task.content.settings

    declared, usual = planned.task.declaration, has_demographics(planned.task)
    named = {x: has_demographics(planned.task_for(x)) for x in planned.candidates}
    names = [f"baseline/{x}" for x in declared.baselines if x not in declared.slow_baselines]
    # One with arguments, such as another penalty, is another arm than the usual one.
    taken = [(x.name, given) for x, given in named.items() if not (x.arm and x.arguments)]
    return [
        Candidate(name, added=True, task_arguments={} if given == usual else {DEMOGRAPHICS: given})
        for given in dict.fromkeys([usual, *named.values()])
        for name in names
        if (name, given) not in taken and (given == usual or name not in READ_NO_RECORD)
    ]


def _unsuited(candidate: Candidate, entry: ChosenTask, declaration: Declaration) -> str:
    """Why an arm cannot run a task, if it cannot."""
    if not _suits(candidate, declaration):
        return "it is not a baseline of this task" if declaration.generates else NO_LIKELIHOOD
    lacking = [name for name in candidate.task_arguments if name not in entry.takes]
    return f"this task has no {listed(lacking)}" if lacking else ""


def _suits(candidate: Candidate, declaration: Declaration) -> bool:
    if candidate.is_baseline:
        return candidate.name.removeprefix("baseline/") in declaration.baselines
    provider = candidate.provider
    return declaration.generates or provider == "hf" or provider.endswith("-completions")
