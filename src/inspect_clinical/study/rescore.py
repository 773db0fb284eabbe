"""Scoring a log's replies again, without calling its model."""

from collections.abc import Mapping, Sequence
from contextvars import copy_context
from importlib.metadata import version
from pathlib import Path

from inspect_ai import score
from inspect_ai.log import EvalLog, read_eval_log, write_eval_log
from inspect_ai.model import Model
from inspect_ai.scorer import Scorer

from inspect_clinical._files import atomic_file
from inspect_clinical._messages import ClinicalError, listed, progress
from inspect_clinical.compare.identity import current_version
from inspect_clinical.compare.logs import Log, log_errors, read_header, scorer_name
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.rows import is_ours
from inspect_clinical.solvers.supervisor import running_log
from inspect_clinical.tasks.index import TASKS
from inspect_clinical.tasks.provenance import scored_under
from inspect_clinical.tasks.scorer import SCORERS, on_score


def rescore(path: Path, out: Path | None, overrides: Mapping[str, str]) -> tuple[EvalLog, Path]:
    """Write a copy of a log that is scored under today's rules. Other scorers' scores are kept.

    `overrides` are new values for the task's arguments that decide only its scoring.
    """
    out = out or path.with_name(f"{path.stem.removesuffix('-rescored')}-rescored{path.suffix}")
    if out.suffix not in (".eval", ".json"):
        raise ClinicalError(f"--out {out} must be a file whose name ends in .eval or .json.")
    before = read_header(path)
    answer, spec = _adjusted(before, overrides), before.scorer
    with log_errors(path):
        log = read_eval_log(path)
    # A cancelled sample has an error but was never answered, and must not count as a failure.
    log.samples = [x for x in log.samples or () if not (x.error and is_cancelled(x.error.message))]
    if not log.samples:
        raise ClinicalError(f"{path} holds no samples, so it has no replies to score.")
    task_version = current_version(before.metadata)
    log.eval.task_args = {**log.eval.task_args, **overrides}
    log.eval.task_version = task_version
    log.eval.metadata = scored_under(before.metadata, answer, task_version) | {
        "rescored_by": version("inspect_clinical"),
        "rescored_from": {key: before.metadata[key] for key in ("task_version", "signature")},
    }
    options = {**(spec.options or {}), **answer.dump(), "excluded": before.metadata.get("excluded")}
    _score_beside_others(log, SCORERS[scorer_name(spec)](**options))
    log.recompute_tags_and_metadata()
    with atomic_file(out) as scratch:
        write_eval_log(log, scratch)
    return log, out


def is_cancelled(error: str) -> bool:
    """Whether a sample's error is that its run was stopped. A log keeps only the error's text."""
    return "Cancelled" in error[:20]


def score_again(log: EvalLog, scorers: Sequence[Scorer], model: Model | str) -> EvalLog:
    """Replace a log's scores in place, and show progress."""
    with progress("Scoring again", len(log.samples or ())) as advance:
        context = copy_context()
        context.run(on_score.set, lambda: advance(1))
        context.run(running_log.set, log.eval)
        # A metric that is set on the whole log would replace each scorer's own.
        log.eval.metrics = None
        return context.run(
            score, log, list(scorers), model=model, action="overwrite", copy=False, display="none"
        )


def _adjusted(log: Log, overrides: Mapping[str, str]) -> Answer:
    declaration = TASKS.get(log.metadata["task"])
    allowed = log.answer.adjustable if declaration else ()
    if unknown := [name for name in overrides if name not in allowed]:
        raise ClinicalError(
            f"-T {unknown[0]} cannot change without asking the model again. "
            f"For {log.metadata['task']}, these can: {listed(allowed, 'and')}."
        )
    if not declaration:
        return log.answer
    given = {**log.header.eval.task_args, **overrides}
    arguments = declaration.arguments.checked({x: given[x] for x in allowed if x in given})
    return log.answer.adjusted(dict(arguments))


def _score_beside_others(log: EvalLog, scorer: Scorer) -> None:
    """Inspect can replace all scores or add to them, but cannot replace one scorer's."""
    samples, results = log.samples or [], log.results
    theirs = [{k: v for k, v in (x.scores or {}).items() if not is_ours(v)} for x in samples]
    names = {name for scores in theirs for name in scores}
    specs = [spec for spec in log.eval.scorers or () if scorer_name(spec) not in SCORERS]
    reductions = [each for each in log.reductions or () if each.scorer in names]
    score_again(log, [scorer], "none/none")
    for sample, scores in zip(samples, theirs, strict=True):
        sample.scores = {**(sample.scores or {}), **scores}
    log.eval.scorers = [*(log.eval.scorers or ()), *specs]
    log.reductions = [*(log.reductions or ()), *reductions]
    if log.results and results:
        log.results.total_samples = results.total_samples
        log.results.scores += [each for each in results.scores if each.scorer in names]
