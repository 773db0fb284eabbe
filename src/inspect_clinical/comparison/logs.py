"""Reading logs into the rows of the score table. Text is read only where it is asked for."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from inspect_ai.log import EvalLog, read_eval_log

from inspect_clinical._inspect import EvalScorer
from inspect_clinical._messages import ClinicalError, notice, progress
from inspect_clinical.comparison.identity import Identity, identity
from inspect_clinical.comparison.results import Result, marked_cuts, read_results, whole_samples
from inspect_clinical.scorers.answer import Answer, Case
from inspect_clinical.scorers.judged import judges_part
from inspect_clinical.scorers.reply import reply_in
from inspect_clinical.tasks.provenance import LOG_FORMAT, scored_under
from inspect_clinical.tasks.scorer import ANSWER_TYPES

T = TypeVar("T")

# What Inspect keeps beside its logs.
_NOT_LOGS = ("logs.json", "listing.json", "eval-set.json")


@dataclass(frozen=True)
class Log:
    """One log: a whole run, a shard, or one attempt at either."""

    path: Path
    header: EvalLog
    results: Sequence[Result] = ()
    reread: bool = False  # Whether its replies were read again here, under today's rules.

    @property
    def metadata(self) -> dict[str, Any]:
        return self.header.eval.metadata or {}

    @cached_property
    def identity(self) -> Identity:
        spec = self.header.eval
        asked = spec.model, spec.model_args, spec.model_generate_config, self.header.plan
        return identity(self.metadata, self.answer, *asked, spec.config.epochs or 1)

    @cached_property
    def answer(self) -> Answer:
        """Its answer type under today's rules. It needs none of an outside task's code."""
        # Format 1 keeps some of a run's options, such as `resample`, in the metadata alone.
        options = {**self.metadata, **(self.scorer.options or {})}
        return ANSWER_TYPES[scorer_name(self.scorer)](**options)

    @property
    def scorer(self) -> EvalScorer:
        """The scorer of ours that it was last scored with. It may have others too."""
        for scorer in reversed(self.header.eval.scorers or ()):
            if scorer_name(scorer) in ANSWER_TYPES:
                return scorer
        raise ClinicalError(f"{self.path} has no scores of inspect_clinical, only others'.")

    @property
    def planned(self) -> set[tuple[str, int]]:
        """The id and epoch of each sample that it set out to score."""
        spec = self.header.eval
        epochs = range(1, (spec.config.epochs or 1) + 1)
        return {(str(name), epoch) for name in spec.dataset.sample_ids or () for epoch in epochs}

    @cached_property
    def age(self) -> tuple[datetime, bool, int]:
        """What orders logs, the oldest first."""
        created = datetime.fromisoformat(self.header.eval.created).astimezone()
        return created, "rescored_by" in self.metadata, self.path.stat().st_mtime_ns


@contextmanager
def log_errors(path: Path) -> Iterator[None]:
    """Report a log that cannot be read, without the cause's text, which may quote a prompt."""
    try:
        yield
    except ClinicalError:
        raise
    except Exception:  # Zip, JSON and validation errors alike.
        raise ClinicalError(
            f"{path} is not a whole Inspect log. Give the .eval file that a run wrote."
        ) from None


def read_header(path: Path) -> Log:
    """A log of this package, in a format that this version reads, without its results."""
    with log_errors(path):
        log = Log(path, read_eval_log(path, header_only=True))
    log.header.reductions, dataset = None, log.header.eval.dataset
    # Arms have the same ids, and there may be half a million.
    if dataset.sample_ids:
        dataset.sample_ids = [sys.intern(str(name)) for name in dataset.sample_ids]
    if not {"log_format", "signature"} <= log.metadata.keys():
        raise ClinicalError(f"{path} is not the log of an inspect_clinical task.")
    if log.metadata["log_format"] > LOG_FORMAT:
        raise ClinicalError(f"{path} was written by a newer inspect_clinical. Upgrade to read it.")
    with log_errors(path):
        _ = log.identity, log.age
    return log


def read_logs(paths: Sequence[Path], texts: bool = False) -> tuple[list[Log], int]:
    """The logs in these files and folders, and how many were passed over with a notice."""
    headers, unopened = read_headers(paths)
    logs, unread = with_results(headers, texts)
    return logs, unopened + unread


def read_headers(paths: Sequence[Path]) -> tuple[list[Log], int]:
    """Like `read_logs`, without the logs' results."""
    files: dict[Path, Path] = {}
    empty = 0
    for path in paths:
        found = sorted(_logs_in(path)) if path.is_dir() else [path] if path.exists() else []
        files |= {file.resolve(): file for file in found}
        if not found:
            empty += 1
            notice(f"Passed over: {path} {'holds no logs' if path.exists() else 'does not exist'}.")
    logs = _each_readable("Opening logs", list(files.values()), read_header)
    return logs, empty + len(files) - len(logs)


def with_results(headers: Sequence[Log], texts: bool = False) -> tuple[list[Log], int]:
    """These logs with their results, and how many were passed over with a notice."""

    def whole(log: Log) -> Log:
        path, spec = log.path, log.header.eval
        if spec.config.log_samples is False:
            raise ClinicalError(
                f"{path} was written with --no-log-samples, so it cannot be compared."
            )
        with log_errors(path):
            results = read_results(path, spec, log.answer, texts)
        if not results and log.header.status == "success":
            notice(f"{path} has no scores. `inspect-clinical rescore` adds them, in a copy.")
        return replace(log, results=results)

    logs = _each_readable("Reading logs", headers, whole)
    return logs, len(headers) - len(logs)


def _each_readable(label: str, sources: Sequence[T], read: Callable[[T], Log]) -> list[Log]:
    logs = []
    with progress(label, len(sources)) as advance:
        for source in sources:
            try:
                logs.append(read(source))
            except ClinicalError as error:
                notice(f"Passed over: {error}")
            advance(1)
    return logs


def known_servers(logs: Sequence[Log]) -> dict[Path, Mapping[str, Any] | None]:
    """Each log's server. One of format 1 has that of a later log which carried on from it."""
    own = {log.path: log.identity.generation.server for log in logs}
    heirs = {log.header.eval.task_id: own[log.path] for log in logs if own[log.path]}
    return {log.path: own[log.path] or heirs.get(log.header.eval.task_id) for log in logs}


def reread(log: Log, task_version: int) -> Log:
    """A log as today's rules score its replies. Its file stays as it is."""
    marks = {}
    with log_errors(log.path):
        for sample in whole_samples(log.path):
            targets = [sample.target] if isinstance(sample.target, str) else sample.target
            reply = reply_in(sample.output, sample.messages, sample.events)
            mark = log.answer.mark(Case(reply, targets, sample.metadata))
            marks[str(sample.id), sample.epoch] = mark, reply.prompt_size
    results = []
    for result in log.results:
        mark, size = marks[result.key]
        row = replace(result.row, stats=mark.stats | judges_part(result.row.stats))
        row = replace(row, status=mark.status, rule=mark.rule or "", prompt_size=size)
        texts = result.texts and replace(result.texts, answer=mark.answer)
        results.append(replace(result, row=row, texts=texts))
    metadata = scored_under(log.metadata, log.answer, task_version)
    spec = log.header.eval.model_copy(update={"metadata": metadata})
    return Log(
        log.path, log.header.model_copy(update={"eval": spec}), marked_cuts(results), reread=True
    )


def scorer_name(scorer: EvalScorer) -> str:
    """Its key in `SCORERS`, if it is ours."""
    return scorer.name.removeprefix("inspect_clinical/")


def _logs_in(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*"):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix in (".eval", ".json") and path.name not in _NOT_LOGS and not hidden:
            yield path
