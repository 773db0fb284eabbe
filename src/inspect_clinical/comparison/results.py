"""A log's scored samples, read in the cheapest way that gives all that is needed of them."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inspect_ai.event import ModelEvent, SpanBeginEvent
from inspect_ai.log import (
    EvalSample,
    EvalSampleSummary,
    EvalSpec,
    read_eval_log_sample_summaries,
    read_eval_log_samples_by_id,
)
from inspect_ai.model import ModelUsage

from inspect_clinical._inspect.logs import plain_summaries
from inspect_clinical.scorers.answer import Answer, Case
from inspect_clinical.scorers.prompt_size import PromptSize
from inspect_clinical.scorers.reply import reply_in
from inspect_clinical.scorers.rows import STORED, Row, is_ours, row_of, stored_row, with_cuts
from inspect_clinical.scorers.summary import Summary

# Inspect's summaries shorten a longer text, and drop a larger value.
_SUMMARY_LIMIT = 1000
# One object for each, in place of one for each row.
_LABELS = {0.0: 0.0, 1.0: 1.0}


@dataclass(frozen=True)
class Texts:
    """What a patient or a model wrote. No report reads it."""

    reply: str | None
    answer: str | None
    target: str
    source: str | None = None  # What a summary was to be written from.


@dataclass(frozen=True, slots=True)
class Result:
    """One scored sample in one epoch."""

    row: Row
    usage: ModelUsage  # The evaluated model's own, without any scorer's.
    seconds: float | None = None
    served_by: str | None = None
    # The hash of the reply's uuid, which it keeps when scored again or taken into another log.
    reply: int | None = None
    texts: Texts | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.row.id, self.row.epoch

    @property
    def input_tokens(self) -> int:
        """Cached ones too."""
        return self.usage.total_tokens - self.usage.output_tokens


def read_results(path: Path, spec: EvalSpec, answer: Answer, texts: bool) -> list[Result]:
    """Those of a log with this header and answer type."""
    is_alone = len(spec.scorers or ()) <= 1
    if is_alone and not texts and (streamed := _streamed(path, spec.model)) is not None:
        return marked_cuts(streamed)
    # Summaries read ten times faster than samples, and usually hold all that is needed.
    summaries = read_eval_log_sample_summaries(path)
    samples: Iterable[EvalSample | EvalSampleSummary] = summaries
    others = not is_alone or not all(_is_usage_clear(each, spec.model) for each in summaries)
    scores = (x for each in summaries for x in (each.scores or {}).values() if is_ours(x))
    if texts or others or not all(_is_whole(score.metadata or {}) for score in scores):
        samples = whole_samples(path, summaries)
    found = (_result(each, spec.model, answer, others, texts) for each in samples)
    return marked_cuts([result for result in found if result])


def whole_samples(
    path: Path, summaries: Sequence[EvalSampleSummary] | None = None
) -> Iterator[EvalSample]:
    """A log's samples, in at most 20 batches.

    Inspect's own stream opens the archive for each, so its time grows with the square of the size.
    """
    listed = summaries or read_eval_log_sample_summaries(path)
    keys = list({(str(each.id), each.epoch): None for each in listed})
    size = max(100, math.ceil(len(keys) / 20))
    for start in range(0, len(keys), size):
        yield from read_eval_log_samples_by_id(path, keys[start : start + size])


def marked_cuts(results: Sequence[Result]) -> list[Result]:
    """One log's results, with those marked whose prompt the server cut."""
    pairs = zip(results, with_cuts([result.row for result in results]), strict=True)
    return [result if row is result.row else replace(result, row=row) for result, row in pairs]


def _number(uuid: str | None) -> int:
    """A hash of 60 bits, which takes under half the memory of the text."""
    return hash(uuid) >> 4


class _Stats:
    """The dicts of one class's instances share their keys, and take half the memory."""

    def __init__(self, stats: Mapping[str, Any]) -> None:
        for name, value in stats.items():
            vars(self)[name] = _LABELS.get(value, value) if type(value) is float else value


def _streamed(path: Path, model: str) -> list[Result] | None:
    """From a finished log's summaries, one at a time. None if those will not do.

    An hourly task can have half a million. So no object of Inspect's is made for each, and rows
    share whatever they have in common.
    """
    found: dict[tuple[str, int], Result] = {}
    known: dict[tuple[Any, ...], Any] = {}

    def shared(kind: Callable[..., Any], values: Mapping[str, Any]) -> Any:
        key = kind, *values.items()
        return known[key] if key in known else known.setdefault(key, kind(**values))

    for summary in plain_summaries(path):
        if summary is None:
            return None
        usages, name = summary.get("model_usage", {}), sys.intern(str(summary["id"]))
        found.pop(key := (name, summary["epoch"]), None)  # A sample that ran again comes later.
        for score in (summary.get("scores") or {}).values():
            if not (stored := score.get("metadata") or {}).keys() >= STORED:
                continue
            if not _is_whole(stored) or usages.keys() - {model} or summary.get("role_usage"):
                return None
            stored["stats"] = vars(_Stats(stored["stats"]))
            for part in stored.keys() & ("groups", "adjusted"):
                stored[part] = shared(dict, stored[part])
            for part in (x for x in ("cluster", "rule", "served_by") if stored.get(x)):
                stored[part] = sys.intern(stored[part])
            row = stored_row(name, stored, shared(PromptSize, stored.get("prompt_size", {})))
            usage = shared(ModelUsage, usages.get(model, {}))
            seconds, served_by = stored.get("seconds"), stored.get("served_by")
            found[key] = Result(row, usage, seconds, served_by, _number(summary.get("uuid")))
    return list(found.values())


def _is_usage_clear(summary: EvalSampleSummary, model: str) -> bool:
    """Whether the tokens under a model's name are all its own: the rest are just the roles'."""
    rest = sum(usage.total_tokens for name, usage in summary.model_usage.items() if name != model)
    return rest == sum(usage.total_tokens for usage in summary.role_usage.values())


def _is_whole(stored: Mapping[str, Any]) -> bool:
    """Whether a summary has kept all of a score's metadata."""
    return (
        isinstance(stored["stats"], dict)
        and isinstance(stored["groups"], dict)
        and len(stored["cluster"]) < _SUMMARY_LIMIT
    )


def _result(
    sample: EvalSample | EvalSampleSummary, model: str, answer: Answer, others: bool, texts: bool
) -> Result | None:
    """A sample's result. With `others`, its totals do not tell the evaluated model's tokens."""
    score = next(filter(is_ours, reversed((sample.scores or {}).values())), None)
    if score is None:
        return None
    usages, found = [sample.model_usage.get(model, ModelUsage())], None
    if others and isinstance(sample, EvalSample):
        usages = list(_own_usage(sample, model))
    if texts and isinstance(sample, EvalSample):
        reply = reply_in(sample.output, sample.messages, sample.events)
        said = sample.output.completion if reply.too_long else reply.text
        target = sample.target if isinstance(sample.target, str) else "\n".join(sample.target)
        case = Case(reply, [target], sample.metadata)
        source = answer.source(case) if isinstance(answer, Summary) else None
        found = Texts(said if said or not reply.failure else None, score.answer, target, source)
    seconds, served_by = map((score.metadata or {}).get, ("seconds", "served_by"))
    row, usage = row_of(sample.id, score), sum(usages, ModelUsage())
    return Result(row, usage, seconds, served_by, _number(sample.uuid), found)


def _own_usage(sample: EvalSample, model: str) -> Iterator[ModelUsage]:
    """The calls before scoring. The totals by name would not do, as a model may judge itself."""
    for event in sample.events:
        if isinstance(event, SpanBeginEvent) and event.name == "scorers":
            return
        if isinstance(event, ModelEvent) and (event.model, event.role) == (model, None):
            yield (event.cache != "read" and event.output.usage) or ModelUsage()
