"""A study file: its keys, and errors that name the line."""

import difflib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.data.decoding import open_text
from inspect_clinical.report.resolved import WITHHELD

Place = tuple[str | int, ...]
"""The keys and indices that lead to a value."""

# YAML would make a boolean of the name No, and 1.1 of the name 1.10.
_TEXTS = (
    *("title", "name", "task", "tasks", "model", "primary", "reference", "fingerprint"),
    *("predictions", "file", "column", "columns", "groups", "data", "template"),
    *("log_dir", "out", "prices", "agreement"),
)
_TAG = "tag:yaml.org,2002:"
_HINTS = {"-T": "args", "-M": "model_args", "models": "arms", "metric": "primary"}


def _text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _short_for(key: str) -> BeforeValidator:
    """Let an entry's one needed key stand for the entry."""
    return BeforeValidator(lambda x: {key: x} if isinstance(x, str | os.PathLike) else x)


Text = Annotated[str, BeforeValidator(_text), Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(_list)]
Shares = Annotated[list[Annotated[float, Field(gt=0, le=1)]], BeforeValidator(_list)]
Settings = Annotated[dict[str, Any], BeforeValidator(lambda x: {} if x is None else x)]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class TaskEntry(_Entry):
    """One of `tasks`."""

    task: Text
    name: Text | None = None
    args: Settings = {}
    primary: Text | None = None
    margin: float | None = Field(None, gt=0, allow_inf_nan=False)
    reference: Text | None = None
    fingerprint: Text | None = None
    calibrate: bool = False
    alert_budget: Shares = []
    sensitivity: Shares = []


class ArmEntry(_Entry):
    """One of `arms`."""

    name: Text | None = None
    model: Text | None = None
    predictions: Annotated[Settings, _short_for("file")] | None = None
    args: Settings = {}
    config: Settings = {}
    model_args: Settings = {}
    tasks: Texts = []


class StudyEntries(_Entry):
    """The whole file."""

    title: Text | None = None
    tasks: Annotated[list[Annotated[TaskEntry, _short_for("task")]], BeforeValidator(_list)]
    arms: Annotated[list[Annotated[ArmEntry, _short_for("model")]], BeforeValidator(_list)] = []
    reference: Text | None = None
    roles: Settings = {}
    limit: int | None = Field(None, gt=0)
    epochs: int = Field(1, gt=0)
    baselines: bool = True
    prices: Text | None = None
    agreement: Texts = []
    log_dir: Text = "logs"
    out: Text | None = None


_ENTRIES: dict[str | int, tuple[str, type[BaseModel]]] = {
    "tasks": ("a task", TaskEntry),
    "arms": ("an arm", ArmEntry),
}


@dataclass(frozen=True)
class Source:
    """Where a study came from: a file, or else a dict in Python."""

    path: Path | None = None
    lines: dict[Place, int] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """What the study's paths are relative to."""
        return self.path.parent if self.path else Path()

    def where(self, place: Place) -> str:
        """A place, for a message."""
        if self.path is None:
            return "study" + "".join(f"[{step!r}]" for step in place)
        known = (self.lines.get(place[:depth]) for depth in range(len(place), 0, -1))
        line = next(filter(None, known), None)
        return f"{self.path}, line {line}" if line else str(self.path)

    def error(self, place: Place, problem: str) -> ClinicalError:
        return ClinicalError(f"{self.where(place)}: {problem}")

    def unknown(self, place: Place, noun: str, known: Sequence[str]) -> ClinicalError:
        """The error for the key that `place` ends in."""
        return self.error(place, f"{place[-1]} is not {noun}. {nearest(str(place[-1]), known)}")


def nearest(word: str, known: Sequence[str]) -> str:
    """A sentence that offers the known word most like this one."""
    hinted = [_HINTS[word]] if _HINTS.get(word) in known else []
    close = hinted or difflib.get_close_matches(word.lower(), known, 1, 0)
    every = f" The choices are {listed(known, 'and')}." if 1 < len(known) <= 20 else ""
    return f"The nearest is {close[0]}.{every}" if close else "There are none."


def read_study(study: str | os.PathLike[str] | Mapping[str, Any]) -> tuple[StudyEntries, Source]:
    """The entries of a file or of a dict, each of the right kind."""
    if isinstance(study, Mapping):
        values, source = dict(study), Source()
    elif isinstance(study, str | os.PathLike):
        values, source = _parse(Path(study).expanduser())
    else:
        raise ClinicalError(f"Give a study as a path or a dict, not a {type(study).__name__}.")
    try:
        return StudyEntries.model_validate(values), source
    except ValidationError as error:
        # A misspelt key is a missing one too, and the misspelling is the more useful.
        fault = min(error.errors(), key=lambda x: x["type"] != "extra_forbidden")
    place = fault["loc"]
    if fault["type"] == "extra_forbidden":
        noun, entry = _ENTRIES.get(place[0], ("a study", StudyEntries))
        raise source.unknown(place, f"a key of {noun}", list(entry.model_fields))
    key = next(step for step in reversed(place) if isinstance(step, str))
    if fault["type"] == "missing":
        raise source.error(place, f"{key} is missing. Add it, as in `{_example(key)}`.")
    if fault["type"] in ("dict_type", "model_type"):
        raise source.error(place, f"{key} should hold `key: value` pairs here.")
    raise source.error(place, f"{key} {fault['msg'].partition(' ')[2].partition(',')[0]}.")


def _example(key: str) -> str:
    return "tasks: [mimic_repsum]" if key == "tasks" else "task: mimic_repsum"


def _parse(path: Path) -> tuple[dict[str, Any], Source]:
    if not path.is_file():
        raise ClinicalError(f"{path} does not exist. Give the path of a study file.")
    source = Source(path)
    with open_text(path) as handle:
        text = handle.read()
    try:
        loader = yaml.SafeLoader(text)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise source.error((), f"this is not a study. Begin with `{_example('tasks')}`.")
        _prepare(root, (), source)
        return loader.construct_document(root), source
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        raise ClinicalError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML"
            f"{f' ({problem})' if problem else ''}. Indent with spaces, and put quotes around a "
            "text that has a colon, a bracket or a backslash: 'like: this'."
        ) from None


def _prepare(node: yaml.Node, place: Place, source: Source) -> None:
    """Note each value's line, and keep as text what is meant as text."""
    source.lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, yaml.SequenceNode):
        for index, member in enumerate(node.value):
            _prepare(member, (*place, index), source)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            inner, line = (*place, str(key.value)), key.start_mark.line + 1
            if inner in source.lines:  # YAML would keep the second, in silence.
                raise ClinicalError(
                    f"{source.path}, line {line}: {key.value} was given on line "
                    f"{source.lines[inner]} already. Keep one."
                )
            source.lines[inner] = line
            key.tag = key.tag if key.tag == f"{_TAG}merge" else f"{_TAG}str"
            _prepare(value, inner, source)
    elif node.value == WITHHELD:
        raise source.error(place, "a report left this value out. Fill it in.")
    elif node.tag != f"{_TAG}null" and (_is_text(place) or node.tag == f"{_TAG}timestamp"):
        node.tag = f"{_TAG}str"


def _is_text(place: Place) -> bool:
    keys = [step for step in place if isinstance(step, str)]
    return keys[-1] in _TEXTS or "columns" in keys
