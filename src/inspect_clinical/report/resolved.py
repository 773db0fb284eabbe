"""`study.yaml`: the study that would make a report's runs again, derived from their logs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from inspect_clinical.baselines.provider import IMPORTED, READ_NO_RECORD
from inspect_clinical.comparison.analysis import Report
from inspect_clinical.comparison.arms import Arm, Section
from inspect_clinical.comparison.question import OF_THE_TASK
from inspect_clinical.judge.panel import ROLE
from inspect_clinical.solvers.names import deciding, model_name, without_path
from inspect_clinical.tasks.declaration import DEMOGRAPHICS
from inspect_clinical.tasks.index import TASKS

WITHHELD = "(left out: fill this in)"
"""Stands for a value that could be a prompt or a record. A study that still has it is refused."""

_HEADER = "# The study of this report, as inspect_clinical resolved it."
_ADVICE = (
    "# To repeat it, copy it beside the files that it names, for `inspect-clinical run`.\n"
    "# It holds no folder, server address or key."
)
_FILE = re.compile(r"data|template|file|load|fitted_on|.*(path|folder|dir)")
_FREE_TEXT = ("system_message", "stop_seqs", "extra_body", "response_schema", "chat_template")
_SECRET = re.compile(r".*(key|secret|password|credential|auth|header|url|endpoint|_token$).*")
_NAMES = ("file", "column", "columns", "groups")
_WORD = re.compile(r"[\w.:+-]{1,40}")


def file_name(folder: Path) -> str:
    """Where the study goes in a report's folder. The user's own study may lie there."""
    path = folder / "study.yaml"
    theirs = path.is_file() and not path.read_bytes().startswith(_HEADER.encode())
    return "study-resolved.yaml" if theirs else path.name


def study_text(report: Report) -> str:
    """The file."""
    sections = [analysis.section for analysis in report.analyses]
    arms: dict[str, dict[str, Any]] = {}
    tasks = []
    for section, analysis in zip(sections, report.analyses, strict=True):
        name = section.name if section.name != section.task else None
        tasks.append(task := _task(section, name))
        task["alert_budget"] = list(section.aim.alert_budgets)
        if analysis.ward:
            task |= {"calibrate": True, "sensitivity": list(section.aim.sensitivities)}
        for arm in (arm for arm in section.arms if not arm.automatic):
            entry = _arm(arm, section, task["args"])
            arms.setdefault(repr(entry), entry | {"tasks": []})["tasks"].append(section.name)
    every = [arm for section in sections for arm in section.arms]
    study = {
        "title": report.title,
        "tasks": [_given(task) for task in tasks],
        "arms": [
            _given(x | {"tasks": None} if len(x["tasks"]) == len(tasks) else x)
            for x in arms.values()
        ],
        "roles": _given({ROLE: _graders(every)}),
        "limit": _limit(every),
        "epochs": max(arm.generation.settings.get("epochs", 1) for arm in every),
        "baselines": any(arm.automatic for arm in every),
    }
    marks = ["# SYNTHETIC: some or all of its data is invented."] if any(report.synthetic) else []
    body = yaml.safe_dump(_given(study), sort_keys=False, allow_unicode=True, width=100)
    return "\n".join([_HEADER, _ADVICE, *marks, body])


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, {}, [])}


def _task(section: Section, name: str | None) -> dict[str, Any]:
    # A baseline reads no wording, so it may have run under any arm's.
    asked = [arm for arm in section.arms if not arm.is_baseline] or section.arms
    first, *others = (_arguments(arm, section) for arm in asked)
    spec = section.arms[0].logs[-1].header.eval
    file = None if section.task in TASKS else Path(spec.task_file or "")
    function = (spec.task_registry_name or spec.task).rpartition("/")[2]
    shared = {key: x for key, x in first.items() if all(own.get(key) == x for own in others)}
    # The arms have the same items, whatever the name of the file in which each found them.
    latest = _arguments(max(asked, key=lambda arm: arm.logs[-1].age), section)
    return {
        "task": section.task
        if file is None
        else f"{file.name}@{function}"
        if file.name
        else WITHHELD,
        "name": name,
        "args": shared | {key: x for key, x in latest.items() if key in OF_THE_TASK},
        "fingerprint": section.facts["data"]["fingerprint"][:12],
        "primary": section.leading[0].name,
        "margin": next(iter(section.margins.values()), None),
        "reference": section.reference and section.reference.label,
    }


def _arguments(arm: Arm, section: Section) -> dict[str, Any]:
    """Those that are not at their defaults, which no release changes."""
    declared, spec = TASKS.get(section.task), arm.logs[-1].header.eval
    given = spec.task_args if declared else spec.task_args_passed
    defaults = declared.defaults if declared else {}
    found = {
        key: _shareable(key, value, trusted=bool(declared))
        for key, value in given.items()
        if key != "shard" and value != defaults.get(key)
    }
    # Inspect logs a data frame as its class's name, or as nothing.
    is_own = declared and section.facts["data"]["name"] == "own"
    if is_own and found.get("data") in (None, "DataFrame", "LazyFrame"):
        found["data"] = WITHHELD
    return found


def _arm(arm: Arm, section: Section, of_task: Mapping[str, Any]) -> dict[str, Any]:
    spec = arm.logs[-1].header.eval
    own = {k: x for k, x in _arguments(arm, section).items() if k not in (*of_task, *OF_THE_TASK)}
    if "solver" in arm.generation.settings:
        own["solver"] = WITHHELD  # A study cannot replace the solver, and must not seem to.
    if spec.model == f"baseline/{IMPORTED}":
        return {"name": arm.label, "predictions": _settings(spec.model_args)}
    if arm.is_baseline:
        own = {} if spec.model in READ_NO_RECORD else _demographics(arm, of_task)
    config = spec.model_generate_config.model_dump(exclude_none=True)
    return {
        "name": arm.label,
        "model": model_name(spec.model),
        "args": own,
        "config": None if arm.is_baseline else _settings(config),
        "model_args": _settings(spec.model_args),
    }


def _demographics(arm: Arm, of_task: Mapping[str, Any]) -> dict[str, bool]:
    """The one argument that a baseline reads, if it is not the task's."""
    given = bool(arm.logs[-1].header.eval.task_args.get(DEMOGRAPHICS))
    return {} if given == bool(of_task.get(DEMOGRAPHICS)) else {DEMOGRAPHICS: given}


def _graders(arms: Sequence[Arm]) -> list[dict[str, Any]]:
    logs = sorted((log for arm in arms for log in arm.logs), key=lambda log: log.age, reverse=True)
    bound = next(filter(None, ((x.header.eval.model_roles or {}).get(ROLE) for x in logs)), [])
    return [
        {
            "model": model_name(x.model),
            **_settings(x.config.model_dump(exclude_none=True)),
            **_given({"model_args": _settings(x.args)}),
        }
        for x in (bound if isinstance(bound, list) else [bound])
    ]


def _limit(arms: Sequence[Arm]) -> int | None:
    """The one limit that gives every arm all of its samples, if any arm had one."""
    limited = any(arm.logs[-1].header.eval.config.limit for arm in arms)
    return max(len(arm.ids) for arm in arms) if limited else None


def _settings(given: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in deciding(given).items() if not _SECRET.fullmatch(key)}
    return {key: _shareable(key, value, trusted=key in _NAMES) for key, value in kept.items()}


def _shareable(key: str, value: Any, trusted: bool) -> Any:
    """A value without its folders. Only a `trusted` one is known to hold no prompt or record."""
    if key in _FREE_TEXT:
        return WITHHELD
    if _FILE.fullmatch(key) and not isinstance(value, bool):
        # Inspect splits a path at its commas.
        is_split = isinstance(value, list) and all(isinstance(part, str) for part in value)
        text = ",".join(value) if is_split and trusted else value
        return re.split(r"[/\\]", text.rstrip("/\\"))[-1] if isinstance(text, str) else WITHHELD
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        text = value if key in _NAMES else without_path(value)
        return text if trusted or _WORD.fullmatch(text) else WITHHELD
    return value if trusted else WITHHELD
