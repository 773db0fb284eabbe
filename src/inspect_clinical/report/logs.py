"""Reading what a report needs from log files, and nothing that a patient or a model wrote."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspect_ai.log import (
    EvalLog,
    EvalSample,
    EvalSampleSummary,
    read_eval_log,
    read_eval_log_sample_summaries,
    read_eval_log_samples,
)

from inspect_clinical._errors import ClinicalError
from inspect_clinical._progress import notice, progress
from inspect_clinical.scorers.rows import Row, row_of
from inspect_clinical.tasks.provenance import check_ours

# What Inspect keeps beside its logs.
_NOT_LOGS = ("logs.json", "listing.json", "eval-set.json")

# Inspect's summaries shorten a longer text, and drop a larger value.
_SUMMARY_LIMIT = 1000


@dataclass(frozen=True)
class Result:
    """One scored sample in one epoch, and what it cost."""

    row: Row
    input_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float | None
    served_by: str | None


@dataclass(frozen=True)
class Part:
    """One log: a whole run, a shard, or one attempt at either."""

    path: Path
    header: EvalLog
    results: list[Result]


def read_logs(paths: Sequence[Path]) -> tuple[list[Part], list[str]]:
    """The logs in these files and folders, and a sentence on each one that was passed over."""
    files: dict[Path, Path] = {}
    passed_over = []
    for path in paths:
        found = sorted(_logs_in(path)) if path.is_dir() else [path] * path.exists()
        files |= {file.resolve(): file for file in found}
        if not found:
            passed_over.append(f"{path} {'holds no logs' if path.exists() else 'does not exist'}.")
    parts = []
    with progress("Reading logs", len(files)) as advance:
        for file in files.values():
            try:
                parts.append(_read(file))
            except ClinicalError as error:
                passed_over.append(str(error))
            except Exception:  # Zip, JSON and validation errors alike; they may quote a prompt.
                passed_over.append(f"{file} is not a whole Inspect log.")
            advance(1)
    return parts, passed_over


def _logs_in(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*"):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix in (".eval", ".json") and path.name not in _NOT_LOGS and not hidden:
            yield path


def _read(path: Path) -> Part:
    header = read_eval_log(path, header_only=True)
    check_ours(header.eval.metadata, path)
    header.reductions = None
    if header.eval.config.log_samples is False:
        raise ClinicalError(f"{path} was written with --no-log-samples, so it cannot be compared.")
    # Summaries read ten times faster than samples, and usually hold all that is needed.
    summaries = read_eval_log_sample_summaries(path)
    samples: Iterator[EvalSample | EvalSampleSummary] = iter(summaries)
    if not all(map(_is_whole, summaries)):
        samples = read_eval_log_samples(path, all_samples_required=False)
    results = [result for sample in samples if (result := _result(sample))]
    if not results and header.status == "success":
        notice(f"{path} has no scores. `inspect-clinical rescore` adds them, in a copy.")
    return Part(path, header, results)


def _is_whole(summary: EvalSampleSummary) -> bool:
    return all(
        isinstance(stored["stats"], dict)
        and isinstance(stored["groups"], dict)
        and len(stored["cluster"]) < _SUMMARY_LIMIT
        for score in (summary.scores or {}).values()
        if "stats" in (stored := score.metadata or {})
    )


def _result(sample: EvalSample | EvalSampleSummary) -> Result | None:
    scores = [s for s in (sample.scores or {}).values() if "stats" in (s.metadata or {})]
    if not scores:
        return None
    stored, usage = scores[-1].metadata or {}, list(sample.model_usage.values())
    costs = [use.total_cost for use in usage if use.total_cost is not None]
    return Result(
        row_of(sample.id, scores[-1]),
        sum(use.total_tokens - use.output_tokens for use in usage),
        sum(use.output_tokens for use in usage),
        sum(costs) if costs else None,
        stored.get("seconds"),
        stored.get("served_by"),
    )
