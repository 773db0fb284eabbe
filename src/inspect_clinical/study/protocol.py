"""Moving a log to another protocol, for the samples that it would have asked in the same words."""

from collections.abc import Mapping
from typing import Any

from inspect_ai.log import EvalLog

from inspect_clinical._messages import ClinicalError, notice
from inspect_clinical.scorers.text_metrics import ModelChoice
from inspect_clinical.solvers.render import prompt_of
from inspect_clinical.study.choice import ChosenTask
from inspect_clinical.tasks.assemble import ClinicalTask
from inspect_clinical.tasks.declaration import Declaration

PROTOCOL = "protocol"
FILES = ("data", "template")
"""The arguments that may be given with it, where the run's files have moved."""

_OF_ITEMS = ("data", "settings", "total_samples", "excluded", "language", "cautions")


def move(log: EvalLog, declaration: Declaration, overrides: Mapping[str, str]) -> None:
    """Give a log's samples the references, and the log the facts, of the overriding protocol.

    The data is read again, since a log does not hold what another parser would take from it.
    """
    spec, metadata = log.eval, dict(log.eval.metadata or {})
    files = {name: overrides[name] for name in FILES if name in overrides}
    arguments = {**spec.task_args, **files, "shard": None}
    old = _built(declaration, arguments)
    facts = old.metadata or {}
    if facts["data"]["fingerprint"] != metadata["data"]["fingerprint"] or (
        facts["settings"] != metadata["settings"]
    ):
        raise ClinicalError(
            "The data or the template no longer reads as it did for this log. Give the run's own "
            "with -T data=PATH or -T template=FILE, or run the model again."
        )
    new = _built(declaration, arguments | {PROTOCOL: overrides[PROTOCOL]})
    before, after = _prompts(old), _prompts(new)
    asked = {str(sample.id) for sample in log.samples or ()}
    same = {name for name in asked if after.get(name) == before.get(name)}
    lost = asked - same
    change = f"-T {PROTOCOL}={overrides[PROTOCOL]}"
    if len(same) <= len(asked) / 2:
        raise ClinicalError(
            f"{change} cannot be had without asking the model again: {len(lost):,} of "
            f"{len(asked):,} prompts would differ, in their sections or their examples."
        )
    metadata = {k: v for k, v in metadata.items() if k not in _OF_ITEMS}
    metadata |= {k: v for k, v in (new.metadata or {}).items() if k in _OF_ITEMS}
    if lost:
        notice(
            caution := f"A rescored log lacks {len(lost):,} of its samples, which {change} "
            "would have asked in other words, or not at all."
        )
        metadata["cautions"] = [*metadata.get("cautions", ()), caution]
    theirs = {str(sample.id): sample for sample in new.dataset}
    log.samples = [sample for sample in log.samples or () if str(sample.id) in same]
    for sample in log.samples:
        sample.target = theirs[str(sample.id)].target
        sample.metadata |= theirs[str(sample.id)].metadata or {}
    spec.dataset.sample_ids = [x for x in map(str, spec.dataset.sample_ids or ()) if x not in lost]
    spec.metadata = metadata


def _built(declaration: Declaration, arguments: dict[str, Any]) -> ClinicalTask:
    # Only its prompts and references are wanted, so no metric's model is loaded.
    plain = {k: v for k, v in arguments.items() if k not in ModelChoice._fields}
    plain["metrics"] = "rougeL"
    try:
        return ChosenTask(declaration.name, (), declaration, arguments=plain).build()
    except ClinicalError as error:
        raise ClinicalError(
            f"Another protocol needs the run's data; -T data=PATH gives its place now. {error}"
        ) from None


def _prompts(task: ClinicalTask) -> dict[str, list[str]]:
    """Without white space, which one protocol strips from around a section."""
    return {
        str(x.id): ["".join(message.text.split()) for message in prompt_of(task.dataset, x)]
        for x in task.dataset
    }
