"""Scoring a log's replies again, without calling its model."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from importlib.metadata import version
from pathlib import Path
from typing import Any

from inspect_ai import score
from inspect_ai.log import EvalLog, EvalSample, read_eval_log, write_eval_log
from inspect_ai.model import Model
from inspect_ai.scorer import Score, Scorer

from inspect_clinical._files import atomic_file
from inspect_clinical._inspect import model_roles_to_model_roles_config
from inspect_clinical._messages import ClinicalError, listed, notice, progress
from inspect_clinical.comparison.identity import current_version
from inspect_clinical.comparison.logs import Log, log_errors, read_header, scorer_name
from inspect_clinical.comparison.results import whole_samples
from inspect_clinical.judge.journal import journal
from inspect_clinical.judge.panel import ROLE, Panel, Roles, as_role, panel_in
from inspect_clinical.judge.scoring import JUDGEMENTS, earlier_scores
from inspect_clinical.metrics.neural.once import encoding_once
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.rows import is_ours
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.solvers import guard
from inspect_clinical.solvers.supervisor import running_log
from inspect_clinical.study import protocol
from inspect_clinical.study.models import Candidate
from inspect_clinical.study.protocol import PROTOCOL
from inspect_clinical.tasks.index import TASKS
from inspect_clinical.tasks.provenance import scored_under
from inspect_clinical.tasks.scorer import SCORERS, on_score


def rescore(
    path: Path, out: Path | None, overrides: Mapping[str, str], judges: Sequence[Candidate] = ()
) -> tuple[EvalLog, Path]:
    """Write a copy of a log that is scored under today's rules. Other scorers' scores are kept.

    `overrides` are new values for the task's arguments that decide only its scoring. Without
    `judges`, the log's judgements stay as they are.
    """
    may_replace = out is not None
    out = out or path.with_name(f"{path.stem.removesuffix('-rescored')}-rescored{path.suffix}")
    if out.suffix not in (".eval", ".json"):
        raise ClinicalError(f"--out {out} must be a file whose name ends in .eval or .json.")
    before = read_header(path)
    answer, spec = _adjusted(before, overrides), before.scorer
    roles = _judging(before, judges)
    with log_errors(path):
        log = read_eval_log(path)
    # A cancelled sample has an error but was never answered, and must not count as a failure.
    log.samples = [x for x in log.samples or () if not (x.error and is_cancelled(x.error.message))]
    if not log.samples:
        raise ClinicalError(f"{path} holds no samples, so it has no replies to score.")
    if _moves(before, overrides):
        protocol.move(log, TASKS[before.metadata["task"]], overrides)
    if isinstance(answer, Summary):
        _keep_judgements(log, out, panel_in(roles), may_replace)
    task_version = current_version(before.metadata)
    log.eval.task_args = {**log.eval.task_args, **overrides}
    log.eval.task_version = task_version
    log.eval.metadata = scored_under(log.eval.metadata or {}, answer, task_version) | {
        "rescored_by": version("inspect_clinical"),
        "rescored_from": {key: before.metadata[key] for key in ("task_version", "signature")},
    }
    excluded = log.eval.metadata.get("excluded")
    options = {**(spec.options or {}), **answer.dump(), "excluded": excluded}
    with journal(out.with_name(f".{out.name}.judgements")):
        _score_beside_others(log, SCORERS[scorer_name(spec)](**options), roles)
        log.recompute_tags_and_metadata()
        with atomic_file(out) as scratch:
            write_eval_log(log, scratch)
    return log, out


def is_cancelled(error: str) -> bool:
    """Whether a sample's error is that its run was stopped. A log keeps only the error's text."""
    return "Cancelled" in error[:20]


@encoding_once()
def score_again(log: EvalLog, scorers: Sequence[Scorer], model: Model | str, roles: Roles) -> None:
    """Replace a log's scores in place, with these model roles alone, and show progress."""
    earlier = {
        (str(sample.id), sample.epoch): each.metadata or {}
        for sample in log.samples or ()
        for each in filter(is_ours, (sample.scores or {}).values())
    }
    # Inspect would load the logged roles' models, and so ask for their keys.
    logged, log.eval.model_roles = log.eval.model_roles or {}, None
    # A metric that is set on the whole log would replace each scorer's own.
    log.eval.metrics = None
    label = "Judging and scoring" if ROLE in roles else "Scoring again"
    with progress(label, len(log.samples or ())) as advance:
        context = copy_context()
        context.run(on_score.set, lambda: advance(1))
        context.run(running_log.set, log.eval)
        context.run(earlier_scores.set, earlier)
        options: dict[str, Any] = {"action": "overwrite", "copy": False, "display": "none"}
        context.run(score, log, list(scorers), model=model, model_roles=roles, **options)
    log.eval.model_roles = {**logged, **(model_roles_to_model_roles_config(roles) or {})} or None


def _moves(log: Log, overrides: Mapping[str, str]) -> bool:
    logged = log.metadata["settings"].get(PROTOCOL)
    return PROTOCOL in overrides and overrides[PROTOCOL].lower() != logged


def _adjusted(log: Log, overrides: Mapping[str, str]) -> Answer:
    declaration = TASKS.get(log.metadata["task"])
    allowed = log.answer.adjustable if declaration else ()
    files = protocol.FILES if PROTOCOL in allowed and _moves(log, overrides) else ()
    if unknown := [name for name in overrides if name not in (*allowed, *files)]:
        raise ClinicalError(
            f"-T {unknown[0]} cannot change without asking the model again. "
            f"For {log.metadata['task']}, these can: {listed(allowed, 'and')}."
        )
    if not declaration:
        return log.answer
    given = {**log.header.eval.task_args, **overrides}
    arguments = declaration.arguments.checked({x: given[x] for x in allowed if x in given})
    return log.answer.adjusted(dict(arguments))


def _judging(log: Log, judges: Sequence[Candidate]) -> Roles:
    if judges and not isinstance(log.answer, Summary):
        raise ClinicalError(
            f"A judge checks summaries, and {log.metadata['task']} has none. Drop --model-role."
        )
    models = [judge.load() for judge in judges]
    for model in models:
        guard.check(model, log.metadata["data"]["access"])
    return as_role(models)


def _keep_judgements(log: EvalLog, out: Path, panel: Panel | None, may_replace: bool) -> None:
    """Take over those of the copy that is about to be replaced, since they were paid for."""
    copies: dict[str | None, Score] = {}
    with suppress(ClinicalError), log_errors(out):
        copies = _judged(whole_samples(out))
    own = _judged(log.samples or ())
    labels = {(x.metadata or {})["stats"]["judge"] for x in copies.values()}
    if panel and labels - {panel.label} and not may_replace:
        raise ClinicalError(
            f"{out} holds the verdicts of another judge, {min(labels - {panel.label})}. Choose "
            "another name with --out, or give that one to replace them."
        )
    for sample in log.samples or ():
        if sample.uuid in copies and (labels == {panel.label} if panel else True):
            sample.scores = {**(sample.scores or {}), "earlier": copies[sample.uuid]}
    if not (panel or own or copies) and ROLE in (log.eval.model_roles or {}):
        notice(f"The run had a {ROLE}. To have it judge these summaries, give --model-role again.")


def _judged(samples: Iterable[EvalSample]) -> dict[str | None, Score]:
    scores = ((x.uuid, score) for x in samples for score in (x.scores or {}).values())
    return {uuid: x for uuid, x in scores if is_ours(x) and JUDGEMENTS in (x.metadata or {})}


def _score_beside_others(log: EvalLog, scorer: Scorer, roles: Roles) -> None:
    """Inspect can replace all scores or add to them, but cannot replace one scorer's."""
    samples, results = log.samples or [], log.results
    theirs = [{k: v for k, v in (x.scores or {}).items() if not is_ours(v)} for x in samples]
    names = {name for scores in theirs for name in scores}
    specs = [spec for spec in log.eval.scorers or () if scorer_name(spec) not in SCORERS]
    reductions = [each for each in log.reductions or () if each.scorer in names]
    score_again(log, [scorer], "none/none", roles)
    for sample, scores in zip(samples, theirs, strict=True):
        sample.scores = {**(sample.scores or {}), **scores}
    log.eval.scorers = [*(log.eval.scorers or ()), *specs]
    log.reductions = [*(log.reductions or ()), *reductions]
    if log.results and results:
        log.results.total_samples = results.total_samples
        log.results.scores += [each for each in results.scores if each.scorer in names]
