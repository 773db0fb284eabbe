"""A baseline's log, written without Inspect's work on each sample.

The baseline's own `generate` and the task's own scorer run as they would in Inspect. What the log
lacks is each sample's transcript, but for the one call, and any prompt that is made on demand.
"""

import re
import time
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from anyio.lowlevel import checkpoint
from inspect_ai.dataset import Sample
from inspect_ai.event import ModelEvent
from inspect_ai.log import EvalLog, EvalSample, EvalStats
from inspect_ai.model import ChatMessage, ChatMessageUser, ModelName, ModelOutput, ModelUsage
from inspect_ai.scorer import SampleScore, Target
from inspect_ai.solver import TaskState
from inspect_ai.util import registry_info

from inspect_clinical._files import atomic_file, write_errors
from inspect_clinical._inspect import logs, run_coroutine
from inspect_clinical._inspect.tasks import eval_from, logged_plan
from inspect_clinical._messages import progress
from inspect_clinical.baselines.provider import IMPORTED, BaselineAPI
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.solvers import guard
from inspect_clinical.solvers.answer import answer
from inspect_clinical.solvers.render import LazyDataset, prompt_of, render
from inspect_clinical.solvers.supervisor import running_log
from inspect_clinical.study.resume import Run
from inspect_clinical.tasks.scorer import SCORERS

NO_PROMPT = "This sample's prompt was not made, since a baseline does not read it."
_BARE_NUMBER = re.compile(r"([A-Za-z ]+: )?[-+.\de]*")


class _SampleError(Exception):
    """The baseline or the scorer raised."""


def is_lean(run: Run) -> bool:
    """Whether `write_log` can make this run: a baseline's, on a task as we assembled it."""
    task = run.task
    if not isinstance(run.model.api, BaselineAPI) or logs.needs_loop(task):
        return False
    lazy = [render] if isinstance(task.dataset, LazyDataset) else []
    usual = [registry_info(step).name for step in (guard.guard, *lazy, answer)]
    if [step.solver for step in logged_plan(task, task.config).steps] != usual:
        return False
    ours = {registry_info(scorer).name for scorer in SCORERS.values()}
    if any(registry_info(scorer).name not in ours for scorer in task.scorer or ()):
        return False
    return not _has_costly_scores(run)


def _has_costly_scores(run: Run) -> bool:
    """Whether a judge or a neural metric scores it, or a judge has scored an earlier log of it.

    Those cost far more than Inspect's loop, which keeps them through a failure or an interruption.
    """
    if not isinstance(run.task.content.answer, Summary):
        return False
    if run.panel or (run.task.metadata or {})["metric_models"]:
        return True
    return any(log.header.eval.model_roles for log in run.earlier())


def write_log(run: Run) -> Path:
    """Make a whole run of a baseline that is fitted. The caller holds its folder's lock."""
    guard.check_log(str(run.folder), run.task.access)
    with write_errors(run.folder):
        try:
            return run_coroutine(_write(run))
        except _SampleError:
            # Inspect logs each failed sample with its cause, and decides if the run has failed.
            options = {"limit": run.limit, "epochs": 1, "display": "none", "log_format": "eval"}
            return eval_from([(run.task, None)], log_dir=str(run.folder), **options)[0]


async def _write(run: Run) -> Path:
    task, started, count = run.task, _now(), run.options.samples(run.task)
    spec, path = logs.log_spec(task, run.limit, run.folder)
    spec.metadata = {**(spec.metadata or {}), **task.admit(run.model)}
    # What the guard notes of restricted data: in each sample, and in the header.
    guarded = {}
    if task.access != "open":
        guarded["destination"] = asdict(guard.check(run.model, task.access))
        spec.metadata["destinations"] = [{"model": spec.model, **guarded["destination"]}]
    scores, usage = [], ModelUsage()
    with atomic_file(path) as scratch, logs.log_writer(scratch) as writer:
        with progress("  ...", count) as advance:
            for place in range(count):
                await checkpoint()  # Nothing else here waits, so Ctrl-C would go unheard.
                try:
                    record, score = await _run_sample(run, task.dataset[place], guarded)
                except Exception as error:
                    raise _SampleError from error
                writer.add(record)
                scores.append(score)
                usage += record.model_usage[spec.model]
                advance(1)
        running_log.set(spec)
        results = logs.results_of(task, scores)
        stats = EvalStats(started_at=started, completed_at=_now(), model_usage={spec.model: usage})
        plan = logged_plan(task, task.config)
        writer.finish(
            EvalLog(
                status="success",
                eval=spec,
                plan=plan,
                results=results,
                stats=stats,
                total_samples=count,
            )
        )
    return path


async def _run_sample(
    run: Run, sample: Sample, guarded: dict[str, Any]
) -> tuple[EvalSample, SampleScore]:
    assert sample.id is not None
    assert run.task.scorer
    began, started, model = time.perf_counter(), _now(), ModelName(run.model)
    prompt, output = await _ask(run, sample)
    # A scorer finds the prompt and the token cap in this event, now and when scoring again.
    call = ModelEvent(
        model=str(model),
        input=prompt,
        tools=[],
        tool_choice="none",
        config=run.task.config,
        output=output,
        completed=datetime.now(UTC),
        working_time=output.time,
    )
    state = TaskState(
        model,
        sample.id,
        epoch=1,
        input=sample.input,
        messages=[*prompt, output.message],
        target=Target(sample.target),
        output=output,
        metadata={**(sample.metadata or {}), **guarded},
    )
    score = await logs.scored(run.task.scorer[0], state, [call])
    seconds = round(time.perf_counter() - began, 3)
    record = EvalSample(
        id=sample.id,
        epoch=1,
        input=sample.input,
        target=sample.target,
        messages=list(state.messages),
        output=output,
        scores={str(score.scorer): score.score},
        metadata=state.metadata,
        events=[call],
        model_usage={str(model): output.usage or ModelUsage()},
        started_at=started,
        completed_at=_now(),
        total_time=seconds,
        working_time=seconds,
        uuid=state.uuid,
        error_retries=[],
        turn_count=1,
    )
    return record, score


async def _ask(run: Run, sample: Sample) -> tuple[list[ChatMessage], ModelOutput]:
    task, is_lazy = run.task, isinstance(run.task.dataset, LazyDataset)
    prompt: list[ChatMessage]
    if is_lazy:
        prompt = [ChatMessageUser(content=NO_PROMPT, metadata=task.row_reference(sample.id))]
    else:
        prompt = prompt_of(task.dataset, sample)
    began = time.perf_counter()
    output = await run.model.api.generate(prompt, [], "none", task.config)
    assert isinstance(output, ModelOutput)
    assert not output.error
    if output.time is None:
        output.time = time.perf_counter() - began
    # A reply from a file may go on to repeat parts of the prompt, and is then cut there.
    if is_lazy and run.model.name == IMPORTED and not _BARE_NUMBER.fullmatch(output.completion):
        prompt = prompt_of(task.dataset, sample)
    return prompt, output


def _now() -> str:
    return datetime.now(UTC).isoformat()
