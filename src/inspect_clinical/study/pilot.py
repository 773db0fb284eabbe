"""What a pilot's logs say of the size that would settle a study, and of its cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from inspect_clinical.comparison.analysis import Analysis, analyse
from inspect_clinical.comparison.pairs import Difference
from inspect_clinical.report.wording import rounded_up
from inspect_clinical.study.attempts import finished
from inspect_clinical.study.models import Candidate
from inspect_clinical.study.plan import PlannedTask, question_of
from inspect_clinical.study.resume import Run


@dataclass(frozen=True)
class Need:
    """One question that a pilot left open.

    Attributes:
        no_worse: Whether the question is that of the margin, and not which arm is better.
        samples: What would answer it four times in five. None if no size would.
        available: The samples that the data has.
        calls: The further calls of all arms and judges, if the task is run to that size.
        cost: Theirs, in dollars. None if one of them has no price, or has had no pilot.
    """

    task: str
    pair: Difference
    no_worse: bool
    samples: int | None
    available: int
    calls: int
    cost: float | None


def needs(
    planned: PlannedTask, runs: Sequence[Run], judges: Sequence[Candidate], held: Sequence[Run] = ()
) -> list[Need]:
    """The open questions of a task on which at least two arms have finished samples.

    `held` are its runs on the validation split, which a larger limit extends too.
    """
    logs = {log.path: run for run in runs for log in run.earlier() if finished(log)}
    if len({run.candidate for run in logs.values()}) < 2:
        return []
    arms = {path: (planned, run.candidate) for path, run in logs.items()}
    report = analyse(list(logs), question=question_of(arms, None, from_file=True))
    analysis = max(report.analyses, key=lambda x: len(x.section.arms))
    available, found = len(planned.task.dataset), []
    for pair, no_worse, exact in _open(analysis):
        samples = exact and rounded_up(exact)
        further = [_further(run, samples or 0, analysis, judges, held) for run in runs]
        calls, costs = sum(calls for calls, _ in further), [cost for _, cost in further]
        total = None if None in costs else sum(filter(None, costs))
        found.append(Need(planned.name, pair, no_worse, samples, available, calls, total))
    return found


def _open(analysis: Analysis) -> Iterator[tuple[Difference, bool, int | None]]:
    rivals = analysis.rivals(analysis.leader())
    pairs = analysis.against_reference or [rivals[x] for x in analysis.contenders if x in rivals]
    for pair in pairs:
        if not pair.winner and not pair.withheld:
            yield pair, False, pair.n_needed
        if pair.within_margin is False and pair.winner is not pair.b:
            yield pair, True, pair.n_for_margin


def _further(
    run: Run, samples: int, analysis: Analysis, judges: Sequence[Candidate], held: Sequence[Run]
) -> tuple[int, float | None]:
    """The calls that take one arm to a size, and their cost at what its pilot's took."""
    paths = {log.path for log in run.earlier()}
    own = (x for x in analysis.summaries if any(log.path in paths for log in x.arm.logs))
    summary, judges = next(own, None), judges if run.panel else ()
    done = len(summary.arm.rows) if summary else 0
    more, asks = max(samples * run.epochs - done, 0), not run.candidate.is_baseline
    for other in (other for other in held if other.candidate is run.candidate):
        wanted = min(samples, len(other.task.dataset)) * run.epochs
        more += max(wanted - len({key for log in other.earlier() for key in finished(log)}), 0)
    calls = more * (asks + len(judges))
    prices = [judge.price for judge in judges if judge.price]
    if not calls:
        return 0, 0.0
    if not summary or len(prices) < len(judges) or (asks and not run.candidate.price):
        return calls, None
    usage = summary.usage
    spent = usage.cost or 0.0
    if prices:
        read, wrote = usage.judge_input_tokens or 0, usage.judge_output_tokens or 0
        spent += fmean(read * price.input + wrote * price.output for price in prices) / 1e6
    return calls, spent / done * more
