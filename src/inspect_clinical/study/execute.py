"""Carrying out a plan: one call of Inspect for each log folder, which asks only what is missing."""

import ast
import asyncio
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspect_ai.log import read_eval_log_sample_summaries
from inspect_ai.model import Model
from inspect_ai.util import DisplayType

from inspect_clinical._files import locked, write_errors
from inspect_clinical._inspect.tasks import eval_from
from inspect_clinical._messages import ClinicalError, listed, notice, progress
from inspect_clinical.comparison.logs import Log, read_header
from inspect_clinical.judge.journal import journal
from inspect_clinical.judge.scoring import warn_if_own_judge
from inspect_clinical.metrics.neural.once import encoding_once
from inspect_clinical.solvers import answer, guard
from inspect_clinical.solvers.failures import FATAL, Cause, cause_of_status
from inspect_clinical.solvers.supervisor import on_start
from inspect_clinical.study import lean
from inspect_clinical.study.attempts import finished, is_complete, ran_out, tidy
from inspect_clinical.study.batches import pending_batches
from inspect_clinical.study.checks import check_distinct, in_study_terms
from inspect_clinical.study.models import Candidate
from inspect_clinical.study.plan import Plan, PlannedTask
from inspect_clinical.study.rescore import is_cancelled
from inspect_clinical.study.resume import Run, RunOptions
from inspect_clinical.tasks.assemble import MAX_SAMPLES
from inspect_clinical.tasks.scorer import on_score

# A batch holds only samples that are open at once.
_BATCH_SAMPLES = 10_000
_SILENT_SECONDS = 30.0
_OWN_ERROR = re.compile(r"_PlainError\((['\"].*['\"])\)")
_STATUS = re.compile(r"(?:Error code|status(?:[ _]code)?)[:= ]+(\d{3})\b", re.IGNORECASE)


@dataclass
class Outcome:
    """What a command did.

    Attributes:
        arms: The log of each of this command's runs, with its task and arm, in the plan's order.
        not_run: As in `Plan`.
        problems: A line for each run that has failed calls or stopped.
        failed: Whether any of those runs failed as a whole.
        abandoned: Whether it was given up because none of the user's models worked.
    """

    arms: dict[Path, tuple[PlannedTask, Candidate]] = field(default_factory=dict)
    not_run: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    failed: bool = False
    abandoned: bool = False


@encoding_once()
def execute(plan: Plan, options: RunOptions, display: DisplayType = "none") -> Outcome:
    """Check every model against every task, and only then run what is not yet done."""
    runner = _Runner(plan, options, display)
    for number, planned in enumerate(plan.tasks, 1):
        notice(f"[{number}/{len(plan.tasks)}] {planned.name}")
        runner.run(planned)
        if runner.outcome.abandoned:
            break
    return runner.outcome


class _Runner:
    def __init__(self, plan: Plan, options: RunOptions, display: DisplayType) -> None:
        self.outcome = Outcome(not_run=dict(plan.not_run))
        self._options, self._display = options, display
        self._models: dict[str, Model] = {}
        self._broken: set[str] = set()
        self._made: dict[Candidate, Path] = {}  # For the task at hand.
        plan.bind_judges([judge.load() for judge in plan.judges])
        for planned in plan.tasks:
            for model in planned.task.other_models().values():
                guard.check(model, planned.task.access)
        named = dict.fromkeys(x for each in plan.tasks for x in each.candidates if not x.added)
        # Slow ones last, so that a missing key or a refusal does not wait for weights or a fit.
        for candidate in sorted(named, key=lambda x: x.provider in ("hf", "baseline")):
            if candidate.key not in self._models:
                self._models[candidate.key] = candidate.load()
            for planned in (each for each in plan.tasks if candidate in each.candidates):
                try:
                    planned.task_for(candidate).admit(self._models[candidate.key])
                except ClinicalError as error:
                    problem = in_study_terms(error) if candidate.place else error
                    raise ClinicalError(f"{candidate.place or planned.name}: {problem}") from None
        for planned in plan.tasks:
            own = (x for x in planned.candidates if not x.added)
            check_distinct([Run(planned.task_for(x), x, self._models[x.key], options) for x in own])

    def run(self, planned: PlannedTask) -> None:
        """Make a task's runs, and note their logs."""
        self._made = {}
        self._run(planned)
        for candidate in (x for x in planned.candidates if x in self._made):
            self.outcome.arms[self._made[candidate]] = planned, candidate

    def _run(self, planned: PlannedTask) -> None:
        """Language models go first, so that a wrong key shows at once."""
        for baselines in (False, True):
            folders = defaultdict(list)
            for candidate in (x for x in planned.candidates if x.is_baseline == baselines):
                if candidate.key in self._broken:
                    reason = "every call to this model failed on an earlier task"
                    self._skip(planned.name, candidate, reason)
                    continue
                model = candidate.load() if candidate.added else self._models[candidate.key]
                task = planned.task_for(candidate).for_model(model)
                run = Run(task, candidate, model, self._options)
                if run.panel:
                    warn_if_own_judge(run.panel, candidate.name)
                # One call of Inspect has one set of options.
                folders[run.folder, repr(candidate.config)].append(run)
            for (folder, _), runs in folders.items():
                with locked(folder), journal(folder / ".judgements"):
                    tidy(folder)
                    self._fill(planned.name, runs)
            if self._broken and self._broken >= self._models.keys():
                self.outcome.abandoned = True
                return

    def _fill(self, name: str, runs: Sequence[Run]) -> None:
        pending: list[tuple[Run, list[Log]]] = []
        for run in runs:
            earlier = _mended(run)
            if made := next(filter(run.is_made_by, earlier), None):
                notice(f"  {run.candidate.label}: done already")
                self._made[run.candidate] = made.path
            elif not self._can_fit(name, run):
                continue
            elif lean.is_lean(run):
                notice(f"  {run.candidate.label}: {len(run.wanted):,} samples")
                self._conclude(name, run, read_header(lean.write_log(run)), earlier, 0)
            else:
                pending.append((run, earlier))
        if not pending:
            return
        first, kept = pending[0][0], [len(run.answered(earlier)) for run, earlier in pending]
        label = listed((run.candidate.label for run, _ in pending), "and")
        each = " each" if len(pending) > 1 else ""
        resumed = f", {sum(kept):,} kept" if any(kept) else ""
        notice(f"  {label}: {len(first.wanted):,} samples{each}{resumed}")
        starts = [(run.task, run.carried_over(earlier)) for run, earlier in pending]
        options = self._eval_options(first)
        calls = len(first.wanted) * len(pending) - sum(kept)
        watch = watched("  ...", calls) if options["display"] == "none" else nullcontext()
        with write_errors(first.folder), watch, pending_batches(first.folder), _going_on(pending):
            paths = eval_from(starts, log_dir=str(first.folder), **options)
        for (run, earlier), path, count in zip(pending, paths, kept, strict=True):
            self._conclude(name, run, read_header(path), earlier, count)

    def _conclude(self, name: str, run: Run, log: Log, earlier: list[Log], kept: int) -> None:
        self._made[run.candidate] = log.path
        for attempt in earlier:
            superseded = attempt.path.parent == run.folder and attempt.path != log.path
            if superseded and finished(attempt) <= finished(log):
                attempt.path.unlink()
        if not is_complete(log):
            (message, hopeless), who = _failure(log, kept), run.candidate.label
            self.outcome.problems.append(f"{name} with {who}: {message}.\n  Its log: {log.path}")
            self.outcome.failed |= log.header.status != "success"
            notice(f"  {who}: {message}.")
            if hopeless and not run.candidate.is_baseline:
                self._broken.add(run.candidate.key)

    def _can_fit(self, name: str, run: Run) -> bool:
        try:
            run.task.admit(run.model)
        except ClinicalError as error:
            notice(f"  {run.candidate.label} will not run. {error}")
            self._skip(name, run.candidate, "it could not be fitted to this data")
            return False
        return True

    def _eval_options(self, run: Run) -> dict[str, Any]:
        config = run.candidate.config
        most = max(_BATCH_SAMPLES if config.batch else MAX_SAMPLES, config.max_connections or 0)
        options: dict[str, Any] = {"limit": run.limit, "epochs": run.epochs, "max_samples": most}
        options |= {"display": self._display, **config.model_dump(exclude_none=True)}
        if run.candidate.is_baseline:
            # Saving each sample from a kill takes longer than answering it again.
            options |= {"log_realtime": False, "log_buffer": 1000, "ctl_server": False}
            # Open samples advance in step, so with fewer of them progress shows sooner.
            options |= {"max_samples": 32, "display": "none"}
        return options | {"log_format": "eval", "score_display": options["display"] != "none"}

    def _skip(self, name: str, candidate: Candidate, reason: str) -> None:
        self.outcome.not_run[f"{name} with {candidate.public_label}"] = reason


@contextmanager
def _going_on(pending: Sequence[tuple[Run, list[Log]]]) -> Iterator[None]:
    """Have samples that had run out while reasoning go straight on to their larger budget."""
    logs = ((run, log) for run, earlier in pending for log in reversed(earlier))
    replies = {(str(run.model), *key): x for run, log in logs for key, x in ran_out(log).items()}
    token = answer.ran_out.set(replies)
    try:
        yield
    finally:
        answer.ran_out.reset(token)


def _mended(run: Run) -> list[Log]:
    """A run's earlier logs, with what a kill left in other folders recovered too."""
    earlier = run.earlier()
    killed = {log.path.parent for log in earlier if log.header.status == "started"}
    killed -= {run.folder, run.options.log_dir}  # `inspect eval` takes no lock, and may be running.
    for folder in killed:
        with suppress(ClinicalError), locked(folder, wait=False):  # Its run may still be going on.
            tidy(folder)
    return run.earlier() if killed else earlier


@contextmanager
def watched(label: str, total: int) -> Iterator[None]:
    """Count the samples that are scored inside the block, and speak up while none is."""
    last, timed = time.monotonic(), False

    def scored() -> None:
        nonlocal last
        last = time.monotonic()
        advance(1)

    def check(wait: float) -> None:
        if (silent := time.monotonic() - last) >= wait:
            notice(
                f"{label}: no reply for {silent:.0f} s. The model is slow, or its calls fail and "
                "are being retried; --display plain counts the retries."
            )
        # Ever more rarely while it lasts: a batch can take a day.
        wait = max(_SILENT_SECONDS, silent)
        asyncio.get_running_loop().call_later(wait, check, wait)

    def started() -> None:
        nonlocal timed
        if not timed:
            timed = True
            check(float("inf"))

    with progress(label, total) as advance:
        tokens = on_score.set(scored), on_start.set(started)
        try:
            yield
        finally:
            on_score.reset(tokens[0])
            on_start.reset(tokens[1])


def _failure(log: Log, kept: int) -> tuple[str, bool]:
    """Why a run that had `kept` samples before is not complete, and whether no call can work."""
    samples = read_eval_log_sample_summaries(log.path)
    errors = [s.error for s in samples if s.error and not is_cancelled(s.error)]
    if not errors:
        error = log.header.error
        first = error.message.partition("\n")[0] if error else "it was interrupted"
        return f"the run stopped: {first}", False
    cause = Counter(map(_cause, errors)).most_common(1)[0][0]
    worked = sum(sample.error is None for sample in samples) > kept
    # A few calls that fail again on a retry say nothing about the model's other tasks.
    hopeless = not worked and (not kept or any(fatal in cause for fatal in FATAL))
    count = "1 call" if len(errors) == 1 else f"{len(errors):,} calls"
    return f"{count} failed: {cause}", hopeless


def _cause(error: str) -> str:
    """A sample's error in our own words, since another solver's may quote a prompt."""
    if error.startswith(tuple(Cause)):
        return error.removesuffix(".")
    if own := _OWN_ERROR.match(error):
        return str(ast.literal_eval(own[1])).removesuffix(".")
    if match := _STATUS.search(error):
        return f"{cause_of_status(int(match[1]))} (HTTP {match[1]})"
    return re.split(r"\W", error, maxsplit=1)[0] or "an unknown error"
