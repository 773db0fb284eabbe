"""A study's design, from a file or from a command's flags: its tasks, its arms and its question."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from inspect_ai.model import GenerateConfig
from pydantic import ValidationError

from inspect_clinical._messages import ClinicalError
from inspect_clinical._settings import MAX_RETRIES
from inspect_clinical.comparison.question import OF_THE_TASK, Aim
from inspect_clinical.data.sources import sources
from inspect_clinical.judge.panel import ROLE
from inspect_clinical.study.choice import ChosenTask, choose, tasks_named
from inspect_clinical.study.file import ArmEntry, Place, Source, StudyEntries, nearest, read_study
from inspect_clinical.study.models import PREDICTIONS, Candidate, candidates, judges, priced
from inspect_clinical.study.resume import RunOptions
from inspect_clinical.tasks.imported import ImportArguments

_OF_RISKS = {"calibrate", "sensitivity"}
_DATA = ("data", "fitted_on")
_PATHS = (*_DATA, "template", "file", "load")


@dataclass(frozen=True)
class Flags:
    """What a command says beside its tasks and models. It overrides a study's own keys."""

    config: GenerateConfig = field(default_factory=lambda: GenerateConfig(max_retries=MAX_RETRIES))
    log_dir: str | None = None
    out: Path | None = None
    limit: int | None = None
    epochs: int | None = None
    roles: Sequence[str] = ()
    prices: Path | None = None
    agreements: Sequence[Path] = ()
    reference: str | None = None
    baselines: bool = True
    calibrate: bool = False
    alert_budgets: Sequence[float] = ()
    sensitivities: Sequence[float] = ()

    def aimed(self, aim: Aim) -> Aim:
        """A task's aim, with what these say of it."""
        return replace(
            aim,
            reference=self.reference or aim.reference,
            calibrate=self.calibrate or aim.calibrate,
            alert_budgets=self.alert_budgets or aim.alert_budgets,
            sensitivities=self.sensitivities or aim.sensitivities,
        )


@dataclass(frozen=True)
class Study:
    """All that is to be run and reported.

    Attributes:
        baselines: Whether each task's quick baselines are added.
        from_file: Whether it lists its arms, so that the log folder's others are not reported.
    """

    tasks: Sequence[ChosenTask]
    candidates: Sequence[Candidate]
    judges: Sequence[Candidate]
    options: RunOptions
    out: Path
    title: str | None = None
    baselines: bool = True
    agreements: Sequence[Path] = ()
    from_file: bool = False


def from_flags(
    names: Sequence[str],
    task_arguments: Mapping[str, str],
    models: Sequence[str],
    model_arguments: Mapping[str, str],
    flags: Flags,
) -> Study:
    """The study that a command's words describe."""
    log_dir = _log_dir(flags.log_dir or "logs", Path())
    return Study(
        [replace(x, aim=flags.aimed(x.aim)) for x in choose(names, task_arguments)],
        candidates(models, model_arguments, flags.config, flags.prices),
        judges(flags.roles, flags.config, flags.prices),
        RunOptions(log_dir, flags.limit, flags.epochs or 1),
        flags.out or log_dir / "report",
        baselines=flags.baselines,
        agreements=flags.agreements,
    )


def from_file(study: str | os.PathLike[str] | Mapping[str, Any], flags: Flags) -> Study:
    """The study in a file or a dict. No data is read yet."""
    entries, source = read_study(study)
    folder = source.folder
    with _at(source, ("log_dir",)):
        log_dir = _log_dir(flags.log_dir or entries.log_dir, Path() if flags.log_dir else folder)
    prices = flags.prices or (_path(entries.prices, folder) if entries.prices else None)
    tasks = _tasks(entries, source, flags)
    arms = [_arm(arm, ("arms", n), tasks, source, flags) for n, arm in enumerate(entries.arms)]
    for key in entries.roles.keys() - {ROLE}:
        raise source.unknown(("roles", key), "a role", [ROLE])
    roles = flags.roles or [f"{ROLE}={json.dumps(x, default=str)}" for x in _graders(entries)]
    try:
        judges(roles, flags.config, None)
    except ClinicalError:
        if flags.roles:
            raise
        fix = "a language model as PROVIDER/MODEL, as {model: M, max_tokens: 4096}, or as a list"
        raise source.error(("roles", ROLE), f"give the {ROLE} {fix} for a jury.") from None
    return Study(
        tasks,
        priced(arms, prices),
        judges(roles, flags.config, prices),
        RunOptions(log_dir, flags.limit or entries.limit, flags.epochs or entries.epochs),
        flags.out or (_path(entries.out, folder) if entries.out else log_dir / "report"),
        entries.title,
        flags.baselines and entries.baselines,
        flags.agreements or [_path(name, folder) for name in entries.agreement],
        from_file=True,
    )


@contextmanager
def _at(source: Source, place: Place) -> Iterator[None]:
    try:
        yield
    except ClinicalError as error:
        raise source.error(place, str(error)) from None


def _log_dir(name: str, folder: Path) -> Path:
    if "://" in name:
        raise ClinicalError("--log-dir must be a folder on this machine, or a mounted one.")
    return _path(name, folder)


def _path(name: str, folder: Path) -> Path:
    return folder / Path(name).expanduser()


def _graders(entries: StudyEntries) -> list[Any]:
    given = entries.roles.get(ROLE) or []
    members = given.split(",") if isinstance(given, str) else given
    members = members if isinstance(members, list) else [members]
    return [{"model": x} if isinstance(x, str) else x for x in members]


def _tasks(entries: StudyEntries, source: Source, flags: Flags) -> list[ChosenTask]:
    reference = flags.reference
    if not entries.tasks:
        raise source.error(("tasks",), "tasks is empty. Name one, such as mimic_repsum.")
    found: list[ChosenTask] = []
    for index, entry in enumerate(entries.tasks):
        place = ("tasks", index)
        with _at(source, (*place, "task")):
            named = tasks_named(entry.task, source.folder)
        if len(named) > 1 and entry.name:
            fix = "Name none, or list each as a task."
            raise source.error((*place, "name"), f"{entry.task} is {len(named)} tasks. {fix}")
        if entry.name and entry.name in (task.aim.name for task in found):
            raise source.error((*place, "name"), f'two tasks are named "{entry.name}". Rename one.')
        arguments = _taken(entry.args, named, (*place, "args"), source)
        against = reference or entry.reference or entries.reference
        if entry.margin and not against:
            fix = "Add `reference: NAME`, with an arm's name."
            raise source.error((*place, "margin"), f"a margin needs a reference. {fix}")
        alerts = entry.calibrate, entry.alert_budget, entry.sensitivity
        aim = flags.aimed(Aim(entry.name, entry.primary, entry.margin, against, *alerts))
        keys = ["primary", "margin", "fingerprint", *entry.model_fields_set & _OF_RISKS]
        places = {key: source.where((*place, key)) for key in keys}
        given_at = (*place, "reference") if entry.reference else ("reference",)
        places["reference"] = "" if reference else source.where(given_at)
        for task in named:
            own = {name: x for name, x in arguments.items() if task.accepts(name, x)}
            task = replace(task, arguments=own, aim=aim, fingerprint=entry.fingerprint)
            found.append(replace(task, place=source.where(place), places=places))
    return found


def _taken(
    given: Mapping[str, Any], tasks: Sequence[ChosenTask], place: Place, source: Source
) -> dict[str, Any]:
    """Task arguments, each of which one of the tasks must take."""
    known = list(dict.fromkeys(name for task in tasks for name in task.takes))
    for name, value in given.items():
        if name not in known:
            owner = tasks[0].name if len(tasks) == 1 else "these tasks"
            raise source.unknown((*place, name), f"an argument of {owner}", known)
        if not any(task.accepts(name, value) for task in tasks):
            fix = "Give `sample`, a path, or a source that suits it."
            raise source.error((*place, name), f"this task does not read {value}. {fix}")
    return _located(given, source.folder, ours=all(task.declaration for task in tasks))


def _located(given: Mapping[str, Any], folder: Path, ours: bool = True) -> dict[str, Any]:
    """Arguments with their paths made whole, since Inspect changes the working folder."""
    found = dict(given)
    for name, value in given.items():
        text = os.fspath(value) if isinstance(value, str | os.PathLike) else None
        if not text or "://" in text or (name in _DATA and text in ("sample", *sources())):
            continue
        path = _path(text, folder).absolute()
        # A word such as `test` may be a folder's name too, by chance.
        likely = name in _PATHS or "path" in name or "/" in text or "." in text
        if (ours and name in _PATHS) or (likely and os.path.exists(path)):  # noqa: PTH110
            text = str(path)
        found[name] = text
    return found


def _arm(
    entry: ArmEntry, place: Place, tasks: Sequence[ChosenTask], source: Source, flags: Flags
) -> Candidate:
    if (entry.model is None) == (entry.predictions is None):
        raise source.error(place, "an arm needs a model or predictions, and not both.")
    known = list(dict.fromkeys(x for task in tasks for x in task.names))
    for word in (word for word in entry.tasks if word not in known):
        problem = f"{word} is not a task of this study. {nearest(word, known)}"
        raise source.error((*place, "tasks"), problem)
    for key in (key for key in entry.args if key in OF_THE_TASK):
        problem = f"arms that differ in {key} cannot be compared. Move it to the task's args."
        raise source.error((*place, "args", key), problem)
    model, arguments, name = entry.model or PREDICTIONS, dict(entry.model_args), entry.name
    if "/" not in model or "," in model:
        problem = "give one model, as PROVIDER/MODEL, such as openai/gpt-4o."
        raise source.error((*place, "model"), problem)
    if entry.predictions is not None:
        arguments |= _predictions(entry.predictions, (*place, "predictions"), source)
        name = name or str(arguments.get("column") or Path(arguments["file"]).name)
    elif model.startswith("baseline/") and not arguments:
        name = name or model  # A baseline that the study lists is not an automatic one.
    if model.startswith("baseline/") and entry.config:
        raise source.error((*place, "config"), "only a language model has a config. Remove it.")
    own = [task for task in tasks if not entry.tasks or {*task.names} & {*entry.tasks}]
    return Candidate(
        model,
        _located(arguments, source.folder),
        flags.config.merge(_config(entry.config, (*place, "config"), source)),
        arm=name,
        task_arguments=_taken(entry.args, own, (*place, "args"), source),
        tasks=entry.tasks,
        place=source.where(place),
    )


def _predictions(given: Mapping[str, Any], place: Place, source: Source) -> dict[str, Any]:
    known = list(ImportArguments.model_fields)
    for key in (key for key in given if key not in known):
        raise source.unknown((*place, key), "a key of predictions", known)
    if not (given.get("file") or given.get("column")):
        raise source.error(place, "predictions needs a file or a column.")
    file = _path(str(given.get("file")), source.folder)
    # A bare word that is no file names a column of the stays table.
    if (
        list(given) == ["file"]
        and file.name == given["file"]
        and not (file.suffix or file.exists())
    ):
        return {"column": file.name}
    return dict(given)


def _config(given: Mapping[str, Any], place: Place, source: Source) -> GenerateConfig:
    for key in (key for key in given if key not in GenerateConfig.model_fields):
        raise source.unknown((*place, key), "a setting of a model", [*GenerateConfig.model_fields])
    try:
        return GenerateConfig(**given)
    except ValidationError as error:
        fault = error.errors()[0]
    key = str(fault["loc"][0])
    raise source.error((*place, key), f"{key} {fault['msg'].removeprefix('Input ')}.")
