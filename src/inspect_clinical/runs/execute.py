"""Carrying out a plan: one `eval_set` for each log folder."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspect_ai import Task, eval_set
from inspect_ai.model import Model
from inspect_ai.util import DisplayType

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._files import locked, write_errors
from inspect_clinical._progress import notice
from inspect_clinical.runs import folders
from inspect_clinical.runs.failures import failure_of
from inspect_clinical.runs.folders import Extent
from inspect_clinical.runs.models import Entrant
from inspect_clinical.runs.plan import Plan, Row, admit, build
from inspect_clinical.runs.watch import watched
from inspect_clinical.tasks.assemble import MAX_SAMPLES

# A batch holds only samples that are open at once.
_BATCH_SAMPLES = 10_000


@dataclass
class Outcome:
    """What a command did.

    Attributes:
        logs: The log of each task and model of this command, and no other.
        not_run: As in `Plan`.
        problems: A line for each run that has failed calls or stopped.
        failed: Whether any of those runs failed as a whole.
        abandoned: Whether it was given up because none of the user's models worked.
    """

    logs: list[Path] = field(default_factory=list)
    not_run: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    failed: bool = False
    abandoned: bool = False


def execute(plan: Plan, extent: Extent, display: DisplayType = "none") -> Outcome:
    """Check every model against every task, and only then run what is not yet done."""
    runner = _Runner(plan, extent, display)
    for number, row in enumerate(plan.rows, 1):
        notice(f"[{number}/{len(plan.rows)}] {row.job.entry.name}")
        runner.run(row)
        if runner.outcome.abandoned:
            break
    return runner.outcome


class _Runner:
    def __init__(self, plan: Plan, extent: Extent, display: DisplayType) -> None:
        self.outcome = Outcome(not_run=dict(plan.not_run))
        self._extent, self._display = extent, display
        self._models: dict[str, Model] = {}
        self._broken: set[str] = set()
        named = {e.name: e for row in plan.rows for e in row.entrants if not e.added}
        # Slow ones last, so that a missing key or a refusal does not wait for weights or a fit.
        for entrant in sorted(named.values(), key=lambda e: e.provider in ("hf", "baseline")):
            model = self._models[entrant.name] = entrant.load()
            for row in (row for row in plan.rows if entrant in row.entrants):
                try:
                    admit(row.task, model)
                except ClinicalError as error:
                    raise ClinicalError(f"{row.job.entry.name}: {error}") from None

    def run(self, row: Row) -> None:
        """Language models go first, so that a wrong key shows at once."""
        for baselines in (False, True):
            entrants = [entrant for entrant in row.entrants if entrant.is_baseline == baselines]
            if not entrants or self.outcome.abandoned:
                continue
            # The user's files may have been edited while earlier runs took their hours.
            own_files = "template" in row.job.arguments or Path(row.job.data).exists()
            task = build(row.job) if own_files else row.task
            groups = defaultdict(list)
            for entrant in entrants:
                if entrant.name in self._broken:
                    self._skip(row, entrant, "every call to this model failed on an earlier task")
                else:
                    groups[self._extent.folder(row.job, task, entrant)].append(entrant)
            for folder, group in groups.items():
                with locked(folder):
                    self._fill(folder, row, task, group)
            self.outcome.abandoned = bool(self._broken) and self._broken >= self._models.keys()

    def _fill(self, folder: Path, row: Row, task: Task, entrants: Sequence[Entrant]) -> None:
        folders.tidy(folder)
        calls, before = self._extent.calls(task, entrants[0]), folders.latest(folder)
        pending: list[tuple[Entrant, Model]] = []
        for entrant in entrants:
            if entrant.name in before and folders.is_complete(before[entrant.name][1], calls):
                notice(f"  {entrant.name}: done already")
                self.outcome.logs.append(before[entrant.name][0])
            elif model := self._model(row, task, entrant):
                folders.reopen(folder, entrant.name)
                pending.append((entrant, model))
        if not pending:
            return
        kept = {name: folders.kept(path) for name, (path, _) in folders.latest(folder).items()}
        label = listed((entrant.name for entrant, _ in pending), "and")
        resumed = sum(kept.get(entrant.name, 0) for entrant, _ in pending)
        each = " each" * (len(pending) > 1)
        notice(f"  {label}: {calls:,} samples{each}" + f", {resumed:,} kept" * bool(resumed))
        options = self._options(task, entrants[0])
        quiet = options["display"] == "none"
        with (
            write_errors(folder),
            watched("  ...", calls * len(pending)) if quiet else nullcontext(),
        ):
            # By name, so that Inspect builds the task for each model, with that model's budget.
            eval_set(
                f"inspect_clinical/{row.job.entry.name}",
                model=[model for _, model in pending],
                task_args=row.job.arguments,
                log_dir=str(folder),
                **options,
            )
        after = folders.latest(folder)
        for entrant, _ in pending:
            path, log = after[entrant.name]
            self.outcome.logs.append(path)
            if not folders.is_complete(log, calls):
                failure = failure_of(path, log, kept.get(entrant.name, 0))
                problem = f"{row.job.entry.name} with {entrant.name}: {failure.message}."
                self.outcome.problems.append(f"{problem}\n  Its log: {path}")
                self.outcome.failed |= log.status != "success"
                notice(f"  {entrant.name}: {failure.message}.")
                if failure.hopeless and not entrant.is_baseline:
                    self._broken.add(entrant.name)

    def _model(self, row: Row, task: Task, entrant: Entrant) -> Model | None:
        if not entrant.added:
            return self._models[entrant.name]
        model = entrant.load()
        try:
            admit(task, model)
        except ClinicalError as error:
            notice(f"  {entrant.name} will not run. {error}")
            self._skip(row, entrant, "it could not be fitted to this data")
            return None
        return model

    def _options(self, task: Task, entrant: Entrant) -> dict[str, Any]:
        config = entrant.config
        options = {
            "limit": self._extent.limit_for(task),
            "epochs": self._extent.epochs_for(entrant),
            "display": "none" if entrant.is_baseline else self._display,
            "max_samples": max(
                _BATCH_SAMPLES if config.batch else MAX_SAMPLES, config.max_connections or 0
            ),
            "log_format": "eval",
            "log_dir_allow_dirty": True,
            # Calls are retried; whole runs are not, or a wrong key would be tried ten times over.
            "retry_attempts": 1,
            "retry_immediate": False,
            **config.model_dump(exclude_none=True),
        }
        if entrant.is_baseline:
            # Saving each sample from a kill takes longer than answering it again.
            options |= {"log_realtime": False, "log_buffer": 1000, "ctl_server": False}
            # Open samples advance in step, so with fewer of them progress shows sooner.
            options["max_samples"] = 32
        return options | {"score_display": options["display"] != "none"}

    def _skip(self, row: Row, entrant: Entrant, reason: str) -> None:
        self.outcome.not_run[f"{row.job.entry.name} with {entrant.label}"] = reason
