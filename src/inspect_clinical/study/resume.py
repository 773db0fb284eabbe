"""One model's run of one task: where its log goes, and which replies earlier logs already hold."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from inspect_ai.log import (
    EvalLog,
    EvalSample,
    EvalSampleSummary,
    read_eval_log_sample_summaries,
)
from inspect_ai.model import Model, ModelUsage

from inspect_clinical._files import digest
from inspect_clinical._inspect import model_args_for_log
from inspect_clinical._inspect.tasks import logged_plan, scorer_options
from inspect_clinical._messages import ClinicalError, notice_once
from inspect_clinical.comparison.identity import Identity, identity
from inspect_clinical.comparison.logs import Log, known_servers, log_errors, read_header
from inspect_clinical.judge.panel import Panel, panel_in
from inspect_clinical.scorers.prompt_size import prompt_tokens
from inspect_clinical.scorers.rows import is_ours
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.solvers import guard
from inspect_clinical.solvers.destinations import endpoint
from inspect_clinical.study.attempts import Key, finished, is_complete, judged, with_samples
from inspect_clinical.study.models import Candidate
from inspect_clinical.study.rescore import score_again
from inspect_clinical.tasks.assemble import ClinicalTask
from inspect_clinical.tasks.provenance import model_paths

# What a report takes from a log's metadata, beside its identity.
_REPORTED = ("signature", "data", "shard", "total_samples")


@dataclass(frozen=True)
class RunOptions:
    """Where a command logs, and how much of each task it runs."""

    log_dir: Path
    limit: int | None = None
    epochs: int = 1

    def samples(self, task: ClinicalTask) -> int:
        """How many of a task's samples are run."""
        return min(self.limit or len(task.dataset), len(task.dataset))


@dataclass(frozen=True)
class Run:
    """A run that is wanted, whether or not it has been made."""

    task: ClinicalTask
    candidate: Candidate
    model: Model  # The candidate once loaded or, in a dry run, a stand-in.
    options: RunOptions

    @property
    def limit(self) -> int | None:
        """The limit, if it leaves any sample out."""
        samples = self.options.samples(self.task)
        return samples if samples < len(self.task.dataset) else None

    @property
    def epochs(self) -> int:
        """A baseline would only repeat itself."""
        return 1 if self.candidate.is_baseline else self.options.epochs

    @cached_property
    def wanted(self) -> set[Key]:
        ids = (str(self.task.dataset[i].id) for i in range(self.options.samples(self.task)))
        return {(name, epoch) for name in ids for epoch in range(1, self.epochs + 1)}

    @cached_property
    def identity(self) -> Identity:
        task, name, arguments = self.task, self.candidate.name, self.candidate.arguments
        server = task.server(name, arguments, endpoint(self.model))
        config = task.config_for(self.model).merge(self.candidate.config)
        logged, plan = model_args_for_log(arguments), logged_plan(task, config)
        metadata = {**(task.metadata or {}), "server": server}
        answer = task.content.answer
        return identity(metadata, answer, name, logged, self.candidate.config, plan, self.epochs)

    @cached_property
    def panel(self) -> Panel | None:
        """The judges of its summaries."""
        is_summary = isinstance(self.task.content.answer, Summary)
        return panel_in(self.task.model_roles) if is_summary else None

    @cached_property
    def folder(self) -> Path:
        """Models that are asked alike share one. A log is found by its header, not by this name."""
        facts = {key: (self.task.metadata or {})[key] for key in _REPORTED}
        asked = self.candidate.config.model_dump(include={"max_tokens", "reasoning_effort"})
        if self.candidate.config.temperature:
            asked["temperature"] = self.candidate.config.temperature
        if self.panel:  # Or one judge's log would replace another's.
            asked["judge"] = self.panel.identity
        arguments = {k: str(v) for k, v in self.candidate.arguments.items() if k != "api_key"}
        code = digest([facts, self.identity.scoring, asked, arguments, self.epochs])[:8]
        pilot = f"-first{self.limit}" if self.limit else ""
        return self.options.log_dir / f"{self.task.declaration.name}-{code}{pilot}"

    def earlier(self) -> list[Log]:
        """The logs whose replies can stand for this run's: its own folder's first, newest first."""
        name, logs = self.task.declaration.name, []
        # Our own folders, then the files that `inspect eval` writes beside them.
        patterns = f"{name}-*/[!.]*.eval", f"[!.]*_{name.replace('_', '-')}_*.eval"
        for path in (path for pattern in patterns for path in self.options.log_dir.glob(pattern)):
            with suppress(ClinicalError):
                logs.append(read_header(path))
        servers = known_servers(logs)
        found = [log for log in logs if self._can_use(log, servers[log.path])]
        return sorted(found, key=lambda x: (x.path.parent == self.folder, x.age), reverse=True)

    def _can_use(self, log: Log, server: Mapping[str, Any] | None) -> bool:
        ours, theirs = self.identity.generation, log.identity.generation
        if (log.identity.items, theirs.request) != (self.identity.items, ours.request):
            return False
        if not log.planned & self.wanted or log.header.eval.config.log_samples is False:
            return False
        if server:
            return server == ours.server
        # Format 1 has the host but not the whole address, and does not describe the model's files.
        host = guard.check(self.model, "open").host
        paths = model_paths(self.candidate.name, self.candidate.arguments)
        files = [file for path in paths for file in (path, *path.glob("*"))]
        return (
            log.metadata.get("destination", {}).get("host") in (host, self.candidate.provider)
            and log.header.eval.model_base_url == self.model.explicit_base_url
            and all(file.stat().st_ctime < log.age[0].timestamp() + 1 for file in files)
            and (ours.server or {})["version"] in (None, 1)
        )

    def is_made_by(self, log: Log) -> bool:
        """Whether one of `earlier` is this whole run already, scored and labelled as it is now."""
        metadata, server = self.task.metadata or {}, self.identity.generation.server or {}
        return (
            is_complete(log)
            and log.planned == self.wanted
            and self._is_scored_alike(log)
            and finished(log) == self.wanted
            and not self._unjudged(log)
            and all(log.metadata[key] == metadata[key] for key in _REPORTED)
            and log.metadata.get("groups") == metadata.get("groups")
            # A log that names no endpoint is taken into one that does.
            and bool(log.identity.generation.server or not server["endpoint"])
        )

    def _is_scored_alike(self, log: Log) -> bool:
        names = [scorer.name.rpartition("/")[2] for scorer in log.header.eval.scorers or ()]
        same_scorers = {*names} >= {*scorer_options(self.task)}
        return same_scorers and log.identity.scoring == self.identity.scoring

    def _unjudged(self, log: Log) -> set[Key]:
        return self.wanted - judged(log, self.panel).keys() if self.panel else set()

    def answered(self, logs: list[Log]) -> set[Key]:
        """The wanted samples that need no further call."""
        return self.wanted & {key for log in logs for key in finished(log)}

    def spent(self, logs: list[Log]) -> dict[Key, ModelUsage]:
        """What each of those samples took of this run's model."""
        found = {}
        for log in reversed(logs):
            keys = finished(log) & self.wanted
            with log_errors(log.path):
                for x in read_eval_log_sample_summaries(log.path) if keys else ():
                    if (key := (str(x.id), x.epoch)) in keys:
                        found[key] = _own_usage(x, log.header.eval.model)
        return found

    def carried_over(self, logs: list[Log]) -> EvalLog | None:
        """Those samples, under this run's scoring, as a log for Inspect to carry on from."""
        start, samples = None, dict[Key, EvalSample]()
        for log in sorted(logs, key=lambda log: len(self._unjudged(log))):
            if not (keys := (finished(log) & self.wanted) - samples.keys()):
                continue
            whole = with_samples(log, keys)
            kept = whole.samples or []
            if log.metadata.get("groups") != (self.task.metadata or {}).get("groups"):
                self._regroup(kept)
            stale = self._unjudged(log) if self._is_scored_alike(log) else keys
            whole.samples = [x for x in kept if not x.scores or (str(x.id), x.epoch) in stale]
            if whole.samples:
                score_again(whole, self.task.scorer or [], self.model, self.task.model_roles or {})
            if not log.identity.generation.server and endpoint(self.model):
                notice_once(
                    "Logs of format 1 name only their server's host, so their replies are taken "
                    "to be from today's address there. If they are not, use a new --log-dir."
                )
            samples |= {(str(x.id), x.epoch): x for x in kept}
            start = start or whole
        if start:
            start.samples, start.eval.dataset.samples = [*samples.values()], len(self.task.dataset)
            start.stats.model_usage = _total([x.model_usage for x in start.samples])
            start.stats.role_usage = _total([x.role_usage for x in start.samples])
        return start

    def _regroup(self, samples: list[EvalSample]) -> None:
        """Give samples today's groups, which change neither a reply nor its marks."""
        groups = {str(x.id): (x.metadata or {})["groups"] for x in self.task.dataset}
        for sample in samples:
            scores = filter(is_ours, (sample.scores or {}).values())
            for metadata in (sample.metadata, *(score.metadata or {} for score in scores)):
                metadata["groups"] = groups[str(sample.id)]


def _own_usage(sample: EvalSampleSummary, model: str) -> ModelUsage:
    """A model that judges itself has its roles' tokens under its name too."""
    if not sample.role_usage:
        return sample.model_usage.get(model, ModelUsage())
    every, roles = (sum(x.values(), ModelUsage()) for x in (sample.model_usage, sample.role_usage))
    return ModelUsage(
        input_tokens=prompt_tokens(every) - prompt_tokens(roles),
        output_tokens=every.output_tokens - roles.output_tokens,
    )


def _total(usages: list[dict[str, ModelUsage]]) -> dict[str, ModelUsage]:
    names = dict.fromkeys(name for usage in usages for name in usage)
    return {name: sum((x[name] for x in usages if name in x), ModelUsage()) for name in names}
