"""Reading logs into the rows of the score table. Text is read only where it is asked for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from inspect_ai.event import ModelEvent, SpanBeginEvent
from inspect_ai.log import (
    EvalLog,
    EvalSample,
    EvalSampleSummary,
    read_eval_log,
    read_eval_log_sample_summaries,
    read_eval_log_samples,
)
from inspect_ai.model import ModelUsage

from inspect_clinical._inspect import EvalScorer
from inspect_clinical._messages import ClinicalError, notice, progress
from inspect_clinical.comparison.identity import Identity, identity
from inspect_clinical.scorers.answer import Answer, Case
from inspect_clinical.scorers.judged import judges_part
from inspect_clinical.scorers.reply import reply_in
from inspect_clinical.scorers.rows import Row, is_ours, row_of, with_cuts
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.tasks.provenance import LOG_FORMAT, scored_under
from inspect_clinical.tasks.scorer import ANSWER_TYPES

# What Inspect keeps beside its logs.
_NOT_LOGS = ("logs.json", "listing.json", "eval-set.json")
# Inspect's summaries shorten a longer text, and drop a larger value.
_SUMMARY_LIMIT = 1000


@dataclass(frozen=True)
class Texts:
    """What a patient or a model wrote. No report reads it."""

    reply: str | None
    answer: str | None
    target: str
    source: str | None = None  # What a summary was to be written from.


@dataclass(frozen=True)
class Result:
    """One scored sample in one epoch."""

    row: Row
    usage: ModelUsage  # The evaluated model's own, without any scorer's.
    seconds: float | None = None
    served_by: str | None = None
    # The reply's, which it keeps when it is scored again or taken into another log.
    uuid: str | None = None
    texts: Texts | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.row.id, self.row.epoch

    @property
    def input_tokens(self) -> int:
        """Cached ones too."""
        return self.usage.total_tokens - self.usage.output_tokens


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

    @cached_property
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
    log.header.reductions = None
    if not {"log_format", "signature"} <= log.metadata.keys():
        raise ClinicalError(f"{path} is not the log of an inspect_clinical task.")
    if log.metadata["log_format"] > LOG_FORMAT:
        raise ClinicalError(f"{path} was written by a newer inspect_clinical. Upgrade to read it.")
    with log_errors(path):
        _ = log.identity, log.age
    return log


def read_logs(paths: Sequence[Path], texts: bool = False) -> tuple[list[Log], int]:
    """The logs in these files and folders, and how many were passed over with a notice."""
    files: dict[Path, Path] = {}
    passed_over = []
    for path in paths:
        if not path.exists():
            passed_over.append(f"{path} does not exist.")
        elif found := sorted(_logs_in(path)) if path.is_dir() else [path]:
            files |= {file.resolve(): file for file in found}
        else:
            passed_over.append(f"{path} holds no logs.")
    logs = []
    with progress("Reading logs", len(files)) as advance:
        for file in files.values():
            try:
                logs.append(_with_results(read_header(file), texts))
            except ClinicalError as error:
                passed_over.append(str(error))
            advance(1)
    for sentence in passed_over:
        notice(f"Passed over: {sentence}")
    return logs, len(passed_over)


def known_servers(logs: Sequence[Log]) -> dict[Path, Mapping[str, Any] | None]:
    """Each log's server. One of format 1 has that of a later log which carried on from it."""
    own = {log.path: log.identity.generation.server for log in logs}
    heirs = {log.header.eval.task_id: own[log.path] for log in logs if own[log.path]}
    return {log.path: own[log.path] or heirs.get(log.header.eval.task_id) for log in logs}


def reread(log: Log, task_version: int) -> Log:
    """A log as today's rules score its replies. Its file stays as it is."""
    marks = {}
    with log_errors(log.path):
        for sample in read_eval_log_samples(log.path, all_samples_required=False):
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
        log.path, log.header.model_copy(update={"eval": spec}), _with_cuts(results), reread=True
    )


def _with_results(log: Log, texts: bool) -> Log:
    path, spec = log.path, log.header.eval
    if spec.config.log_samples is False:
        raise ClinicalError(f"{path} was written with --no-log-samples, so it cannot be compared.")
    with log_errors(path):
        # Summaries read ten times faster than samples, and usually hold all that is needed.
        summaries = read_eval_log_sample_summaries(path)
        samples: Iterable[EvalSample | EvalSampleSummary] = summaries
        others = len(spec.scorers or ()) > 1 or not all(
            _is_usage_clear(each, spec.model) for each in summaries
        )
        if texts or others or not all(map(_is_whole, summaries)):
            samples = read_eval_log_samples(path, all_samples_required=False)
        results = [result for each in samples if (result := _result(each, log, others, texts))]
    if not results and log.header.status == "success":
        notice(f"{path} has no scores. `inspect-clinical rescore` adds them, in a copy.")
    return replace(log, results=_with_cuts(results))


def _with_cuts(results: Sequence[Result]) -> list[Result]:
    rows = with_cuts([result.row for result in results])
    return [replace(result, row=row) for result, row in zip(results, rows, strict=True)]


def _is_usage_clear(summary: EvalSampleSummary, model: str) -> bool:
    """Whether the tokens under a model's name are all its own: the rest are just the roles'."""
    rest = sum(usage.total_tokens for name, usage in summary.model_usage.items() if name != model)
    return rest == sum(usage.total_tokens for usage in summary.role_usage.values())


def _is_whole(summary: EvalSampleSummary) -> bool:
    return all(
        isinstance(stored["stats"], dict)
        and isinstance(stored["groups"], dict)
        and len(stored["cluster"]) < _SUMMARY_LIMIT
        for score in filter(is_ours, (summary.scores or {}).values())
        for stored in [score.metadata or {}]
    )


def _result(
    sample: EvalSample | EvalSampleSummary, log: Log, others: bool, texts: bool
) -> Result | None:
    """A sample's result. With `others`, its totals do not tell the evaluated model's tokens."""
    score = next(filter(is_ours, reversed((sample.scores or {}).values())), None)
    if score is None:
        return None
    model = log.header.eval.model
    usages, found = [sample.model_usage.get(model, ModelUsage())], None
    if others and isinstance(sample, EvalSample):
        usages = list(_own_usage(sample, model))
    if texts and isinstance(sample, EvalSample):
        reply = reply_in(sample.output, sample.messages, sample.events)
        said = sample.output.completion if reply.too_long else reply.text
        target = sample.target if isinstance(sample.target, str) else "\n".join(sample.target)
        case, answer = Case(reply, [target], sample.metadata), log.answer
        source = answer.source(case) if isinstance(answer, Summary) else None
        found = Texts(said if said or not reply.failure else None, score.answer, target, source)
    seconds, served_by = map((score.metadata or {}).get, ("seconds", "served_by"))
    row, usage = row_of(sample.id, score), sum(usages, ModelUsage())
    return Result(row, usage, seconds, served_by, sample.uuid, found)


def _own_usage(sample: EvalSample, model: str) -> Iterator[ModelUsage]:
    """The calls before scoring. The totals by name would not do, as a model may judge itself."""
    for event in sample.events:
        if isinstance(event, SpanBeginEvent) and event.name == "scorers":
            return
        if isinstance(event, ModelEvent) and (event.model, event.role) == (model, None):
            yield (event.cache != "read" and event.output.usage) or ModelUsage()


def scorer_name(scorer: EvalScorer) -> str:
    """Its key in `SCORERS`, if it is ours."""
    return scorer.name.removeprefix("inspect_clinical/")


def _logs_in(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*"):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix in (".eval", ".json") and path.name not in _NOT_LOGS and not hidden:
            yield path
