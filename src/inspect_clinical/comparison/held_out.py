"""Pairing a risk task's test arms with the same arms' runs on its validation split."""

from collections.abc import Sequence

from inspect_clinical.comparison.arms import Arm, Section, join_logs
from inspect_clinical.comparison.logs import Log, with_results
from inspect_clinical.comparison.question import Question
from inspect_clinical.scorers.probability import Probability

CALIBRATES = "calibrates"
"""In the metadata of a validation log that was made only to calibrate its arm."""


def set_aside(logs: Sequence[Log], question: Question | None) -> tuple[list[Log], list[Log]]:
    """The logs to report on, and the validation logs of their risk tasks.

    A validation run that was made for its own sake is among both.
    """
    tested = {x.identity.items[:2] for x in logs if x.identity.items[2] == "test"}
    held = {
        log.path: log
        for log in logs
        if log.identity.items[2] == "validation"
        and log.identity.items[:2] in tested
        and isinstance(log.answer, Probability)
    }

    def is_reported(log: Log) -> bool:
        if question and question.aims:
            return log.path in question.aims
        return not log.metadata.get(CALIBRATES)

    return [x for x in logs if x.path not in held or is_reported(x)], list(held.values())


def validation_logs(arm: Arm, held: Sequence[Log]) -> list[Log]:
    """Those of the held logs that asked a test arm's model in the same way."""
    task, fingerprint, split = arm.logs[-1].identity.items
    return [
        log
        for log in held
        if log.identity.items[:2] == (task, fingerprint)
        and split == "test"
        and log.identity.generation.as_read.request == arm.generation.request
    ]


def validation_arm(section: Section, arm: Arm, held: Sequence[Log]) -> Arm | None:
    """An arm's run on the validation split. It is read only now, so that one is held at a time."""
    logs, _ = with_results(validation_logs(arm, held))
    alike = [run for each in join_logs(logs) for run in each.arms if _model(run) == _model(arm)]
    # Shards may go to several servers, but a name that two arms share may be two models.
    same = [run for run in alike if _endpoints(run) & _endpoints(arm)]
    is_alone = sum(_model(other) == _model(arm) for other in section.arms) == 1
    fitting = same or (alike if is_alone and len(alike) == 1 else [])
    return max(fitting, key=lambda run: run.logs[-1].age, default=None)


def _model(arm: Arm) -> object:
    server = arm.generation.server or {}
    return arm.generation.request, server.get("files"), server.get("version")


def _endpoints(arm: Arm) -> set[str | None]:
    return {(log.identity.generation.server or {}).get("endpoint") for log in arm.logs}
