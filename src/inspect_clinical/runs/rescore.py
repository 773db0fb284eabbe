"""Scoring a log's replies again, without calling its model."""

from dataclasses import asdict, fields
from importlib.metadata import version
from pathlib import Path

from inspect_ai import score
from inspect_ai.log import EvalLog, read_eval_log, write_eval_log
from inspect_ai.scorer import Scorer
from inspect_ai.util import registry_create

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import atomic_file
from inspect_clinical.scorers.metric_models import ModelChoice
from inspect_clinical.scorers.repsum import repsum
from inspect_clinical.tasks.provenance import check_ours, signed
from inspect_clinical.tasks.repsum import announced_plan, model_choice


def rescore(path: Path, out: Path | None, overrides: dict[str, str]) -> tuple[EvalLog, Path]:
    """Write a rescored copy of a log, beside it unless `out` says where.

    Args:
        path: The log.
        out: Where to write. It may be the log itself.
        overrides: New values for `mimic_repsum`'s metric arguments.
    """
    out = out or path.with_name(f"{path.stem.removesuffix('-rescored')}-rescored{path.suffix}")
    if out.suffix not in (".eval", ".json"):
        raise ClinicalError(f"--out {out} must be a file whose name ends in .eval or .json.")
    log = _read(path)
    if not log.samples or not log.eval.scorers:
        raise ClinicalError(f"{path} holds no samples, so it has no replies to score.")
    spec = log.eval.scorers[0]
    name = spec.name.removeprefix("inspect_clinical/")
    if name == "repsum":
        scorer = _repsum_scorer(log, overrides)
    elif overrides:
        raise ClinicalError(f"-T applies only to logs of mimic_repsum, and {path} is not one.")
    else:
        scorer = registry_create("scorer", f"inspect_clinical/{name}", **(spec.options or {}))
    # A cancelled sample has an error but was never answered, and must not count as a failure.
    log.samples = [s for s in log.samples if not (s.error and "Cancelled" in s.error.message[:20])]
    planned = log.results.total_samples if log.results else None
    log = score(log, scorer, model="none/none", action="overwrite", copy=False, display="plain")
    if log.results and planned:
        log.results.total_samples = planned
    log.eval.metadata = {**(log.eval.metadata or {}), "rescored_by": version("inspect_clinical")}
    log.recompute_tags_and_metadata()
    with atomic_file(out) as scratch:
        write_eval_log(log, scratch)
    return log, out


def _read(path: Path) -> EvalLog:
    try:
        log = read_eval_log(path)
    except Exception:  # Zip, JSON and validation errors alike; their text may quote a prompt.
        raise ClinicalError(
            f"{path} is not a whole Inspect log. Give the .eval file that a run wrote."
        ) from None
    check_ours(log.eval.metadata, path)
    return log


def _repsum_scorer(log: EvalLog, overrides: dict[str, str]) -> Scorer:
    """Plan the metrics afresh, so that weights fetched since the run are used."""
    models = [field.name for field in fields(ModelChoice)]
    if unknown := [name for name in overrides if name not in ("metrics", *models)]:
        raise ClinicalError(
            f"-T {unknown[0]} cannot change without asking the model again. "
            f"These can: metrics, {', '.join(models)}."
        )
    log.eval.task_args = given = {**log.eval.task_args, **overrides}
    choice = model_choice(**{name: given[name] for name in models if name in given})
    plan = announced_plan(given.get("metrics"), choice)
    metadata = log.eval.metadata or {}
    log.eval.metadata = signed(
        {**metadata, "metric_models": plan.models, "metrics_left_out": plan.left_out}
    ) | {"headline": plan.metrics[0]}
    return repsum(metadata["settings"]["protocol"], plan.metrics, **asdict(choice))
