"""Making a log outside Inspect's loop, from the parts that the loop uses; and streaming one."""

import logging
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import ijson
from inspect_ai import Task
from inspect_ai._eval.loader import resolve_tasks
from inspect_ai._eval.task.constants import TASK_ALL_PARAMS_ATTR
from inspect_ai._eval.task.log import TaskLogger
from inspect_ai._eval.task.results import eval_results
from inspect_ai._eval.task.util import task_run_dir
from inspect_ai._util.json import to_json_safe
from inspect_ai._util.path import chdir
from inspect_ai._util.registry import registry_unqualified_name
from inspect_ai.event import Event
from inspect_ai.log import EvalConfig, EvalLog, EvalResults, EvalSample, EvalSpec, Transcript
from inspect_ai.log._recorders import eval as recorder
from inspect_ai.log._transcript import init_transcript
from inspect_ai.model._model import init_model_roles
from inspect_ai.scorer import SampleScore, Scorer
from inspect_ai.scorer._scorer import as_scorer_spec
from inspect_ai.solver import TaskState
from pydantic import BaseModel
from pydantic_core import PydanticSerializationError

# The settings of a task that only Inspect's loop can carry out.
_OF_THE_LOOP = (
    *("cleanup", "sandbox", "approval", "review", "sentinel", "checkpoint", "sample_source"),
    *("metrics", "epochs_reducer", "message_limit", "token_limit", "turn_limit", "time_limit"),
    *("working_limit", "cost_limit"),
)


def needs_loop(task: Task) -> bool:
    """Whether a task asks more of Inspect than to run its solvers and one scorer."""
    return len(task.scorer or ()) != 1 or any(getattr(task, x) is not None for x in _OF_THE_LOOP)


def log_spec(task: Task, limit: int | None, folder: Path) -> tuple[EvalSpec, Path]:
    """The header and the file name that `eval` would give one epoch of a task with its model."""
    assert task.model
    assert task.scorer
    (resolved,) = resolve_tasks(task, {}, task.model, None, None, None)
    files = recorder.EvalRecorder(os.fspath(folder))
    own = ("fail_on_error", "continue_on_fail", "score_on_error", "max_samples")
    config = EvalConfig(limit=limit, epochs=1, **{name: getattr(task, name) for name in own})
    with chdir(task_run_dir(task)):  # Where the git revision is read.
        spec = TaskLogger(
            task_name=task.name,
            task_version=task.version,
            task_file=resolved.task_file,
            task_registry_name=task.registry_name,
            task_display_name=task.display_name,
            task_description=task.description,
            task_id=resolved.id,
            eval_set_id=None,
            run_id=uuid4().hex,
            solver=None,
            tags=task.tags or None,
            model=task.model,
            model_roles=resolved.model_roles,
            dataset=task.dataset,
            scorer=[as_scorer_spec(scorer) for scorer in task.scorer],
            metrics=None,
            headline_metric=task.headline_metric,
            sandbox=None,
            task_attribs=task.attribs,
            task_args=getattr(task, TASK_ALL_PARAMS_ATTR, resolved.task_args),
            task_args_passed=resolved.task_args,
            model_args=task.model.model_args,
            eval_config=config,
            metadata=task.metadata,
            viewer=task.viewer,
            recorder=files,
            header_only=False,
        ).eval
    return spec, folder / f"{files._log_file_key(spec)}.eval"


async def scored(scorer: Scorer, state: TaskState, events: list[Event]) -> SampleScore:
    """A sample's score, from a scorer that sees these events and no model role."""
    init_transcript(Transcript(events))
    init_model_roles({})
    score = await scorer(state, state.target)
    assert score
    name = registry_unqualified_name(scorer)
    return SampleScore(
        score=score, sample_id=state.sample_id, sample_metadata=state.metadata, scorer=name
    )


def results_of(task: Task, scores: Sequence[SampleScore]) -> EvalResults:
    """The figures of a task's one scorer. As with `display="none"`, no warning is printed."""
    named = [{str(score.scorer): score} for score in scores]
    package, silent = logging.getLogger("inspect_clinical"), logging.NullHandler()
    package.addHandler(silent)
    try:
        return eval_results(
            len(named), named, None, task.scorer, None, headline_metric=task.headline_metric
        )[0]
    finally:
        package.removeHandler(silent)


class LogWriter:
    """Writes an `.eval` file sample by sample, keeping only the summaries in memory.

    `write_eval_log` takes ten times as long: it searches each sample for texts to share, and
    starts a pool of compression threads for each.
    """

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._summaries = archive, list[bytes]()

    def add(self, sample: EvalSample) -> None:
        self._archive.writestr(recorder._sample_filename(sample.id, sample.epoch), _json(sample))
        self._summaries.append(_json(sample.summary()))

    def finish(self, header: EvalLog) -> None:
        """Write what describes the samples."""
        start = recorder.LogStart(version=header.version, eval=header.eval, plan=header.plan)
        members = {
            recorder._journal_path(recorder.START_JSON): to_json_safe(start, indent=None),
            recorder.SUMMARIES_JSON: b"[%s]" % b",".join(self._summaries),
            recorder.REDUCTIONS_JSON: b"[]",
            recorder.HEADER_JSON: to_json_safe(header, indent=None),
        }
        for name, content in members.items():
            self._archive.writestr(name, content)


@contextmanager
def log_writer(path: Path) -> Iterator[LogWriter]:
    """A writer of a new file."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        yield LogWriter(archive)


def plain_summaries(path: Path) -> Iterator[dict[str, Any] | None]:
    """A finished `.eval` file's summaries as JSON values, one at a time.

    It ends with None if they cannot all be read so: the log is unfinished, or holds a NaN.
    """
    try:
        with zipfile.ZipFile(path) as archive, archive.open(recorder.SUMMARIES_JSON) as member:
            # There is an entry for every sample, and no other is needed.
            archive.filelist, archive.NameToInfo = [], {}
            yield from ijson.items(member, "item", use_float=True)
    except (KeyError, zipfile.BadZipFile, ijson.JSONError):
        yield None


def _json(record: BaseModel) -> bytes:
    try:
        return record.model_dump_json(exclude_none=True).encode()
    except PydanticSerializationError:  # Such as half a surrogate pair, which Inspect escapes.
        return to_json_safe(record, indent=None)
