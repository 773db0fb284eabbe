"""Pairing a risk task's test arms with the same arms' runs on its validation split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspect_clinical._files import digest
from inspect_clinical.comparison.arms import Arm, Section, join_logs
from inspect_clinical.comparison.logs import Log, with_results
from inspect_clinical.comparison.policy import HeldOut
from inspect_clinical.comparison.question import Question
from inspect_clinical.scorers.probability import Probability

CALIBRATES = "calibrates"
"""In the metadata of a validation log that was made only to calibrate its arm."""


@dataclass(frozen=True)
class ValidationRun:
    """An arm on the validation split. Its rows are not kept, since there may be half a million.

    Attributes:
        asked: What it shares with its arm on the test split.
        sample: None if it has scored nothing yet.
    """

    asked: str
    model: object
    endpoints: set[str | None]
    age: tuple[object, ...]
    sample: HeldOut | None


def set_aside(
    logs: Sequence[Log], question: Question | None
) -> tuple[list[Log], list[ValidationRun]]:
    """The logs to report on, and the validation runs of their risk tasks.

    A validation run that was made for its own sake is among both.
    """
    tests = [log for log in logs if log.identity.items[2] == "test"]
    tested, asked = {log.identity.items[:2] for log in tests}, {*map(_asked, tests)}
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

    groups = ([log for log in held.values() if _asked(log) == each] for each in sorted(asked))
    runs = [run for group in groups if group for run in _runs(group)]
    return [x for x in logs if x.path not in held or is_reported(x)], runs


def runs_like(arm: Arm, runs: Sequence[ValidationRun]) -> list[ValidationRun]:
    """Those that asked a test arm's model in the same way."""
    log = arm.logs[-1]
    return [run for run in runs if log.identity.items[2] == "test" and run.asked == _asked(log)]


def held_out(section: Section, arm: Arm, runs: Sequence[ValidationRun]) -> HeldOut | None:
    """An arm's answers on the validation split."""
    alike = [run for run in runs_like(arm, runs) if run.sample and run.model == _model(arm)]
    # Shards may go to several servers, but a name that two arms share may be two models.
    same = [run for run in alike if run.endpoints & _endpoints(arm)]
    is_alone = sum(_model(other) == _model(arm) for other in section.arms) == 1
    fitting = same or (alike if is_alone and len(alike) == 1 else [])
    return max(fitting, key=lambda run: run.age).sample if fitting else None


def _runs(headers: Sequence[Log]) -> Iterator[ValidationRun]:
    for section in join_logs(with_results(headers)[0]):
        for arm in (*section.arms, *section.empty):
            sample = HeldOut.of(arm.by_patient, arm.unfinished) if arm.results else None
            latest = arm.logs[-1]
            yield ValidationRun(_asked(latest), _model(arm), _endpoints(arm), latest.age, sample)


def _asked(log: Log) -> str:
    return digest([*log.identity.items[:2], log.identity.generation.as_read.request])


def _model(arm: Arm) -> object:
    server = arm.generation.server or {}
    return arm.generation.request, server.get("files"), server.get("version")


def _endpoints(arm: Arm) -> set[str | None]:
    return {(log.identity.generation.server or {}).get("endpoint") for log in arm.logs}
