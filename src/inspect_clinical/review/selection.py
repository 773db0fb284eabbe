"""Which cases a clinician is asked to rate, and in what order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from inspect_clinical._files import digest
from inspect_clinical._messages import ClinicalError, listed, notice
from inspect_clinical.review.cases import Case, Pool, Reply
from inspect_clinical.review.scorers import ROUGE
from inspect_clinical.scorers.findings import ERRORS


@dataclass(frozen=True)
class Entry:
    """A case in the workbook, with each distinct summary under its code, in shuffled order."""

    case: Case
    summaries: dict[str, str]


def choose(pool: Pool, worst: int, random: int, seed: int, baselines: bool) -> list[Entry]:
    """A random sample and the worst of the other cases, shuffled together."""
    arms = [label for label, arm in pool.arms.items() if baselines or not arm.automatic]
    if not arms:
        notice(f"{pool.name} is left out: only automatic baselines ran. --baselines includes them.")
        return []
    shared = _shared(pool, arms)
    # Drawn from all the cases, or the sample would lack the worst and flatter every model.
    drawn = sorted(shared, key=lambda case: digest(["random", seed, case.key]))
    sample, rest = drawn[:random], drawn[random:]
    picked = _worst(rest, sorted(arms, key=lambda arm: digest([seed, arm])), worst)
    if picked:
        _say_basis(pool, arms, shared)
    entries = [_entry(case, arms, case in sample, seed) for case in (*sample, *picked)]
    notice(
        f"{pool.name}: {len(sample)} random and {len(picked)} worst of {len(shared):,} cases, "
        f"from {listed(arms, 'and')}."
    )
    return sorted(entries, key=lambda entry: digest(["order", seed, entry.case.key]))


def _shared(pool: Pool, arms: Sequence[str]) -> list[Case]:
    """The cases that every arm was asked, and at least one answered."""
    asked = [case for case in pool.cases.values() if any(arm in case.by_arm for arm in arms)]
    shared = [case for case in asked if all(arm in case.by_arm for arm in arms)]
    if not shared:
        raise ClinicalError(
            f"{pool.name}: no case was run on all of {listed(arms, 'and')}. Finish the runs, or "
            "give only the logs of models that share their cases."
        )
    if len(shared) < len(asked):
        notice(f"{pool.name}: only {len(shared):,} of {len(asked):,} cases ran on every model.")
    return [case for case in shared if any(case.by_arm[arm] for arm in arms)]


def _worst(cases: Sequence[Case], arms: Sequence[str], count: int) -> list[Case]:
    """Each arm in turn adds its worst case, so that the weakest does not supply them all."""
    queues = []
    for arm in arms:
        replies = filter(None, (case.by_arm[arm] for case in cases))
        queues.append(iter([reply.case for reply in sorted(replies, key=_rank)]))
    picked: dict[Case, None] = {}
    for queue in chain.from_iterable([queues] * count):
        if len(picked) < count and (case := next((x for x in queue if x not in picked), None)):
            picked[case] = None
    return list(picked)


def _rank(reply: Reply) -> tuple[float, float]:
    """Most clinical errors first, and then least overlap."""
    stats = reply.stats
    errors = sum(len(stats[kind]) for kind in ERRORS) if stats.get("chest") else 0
    return -errors - stats.get("judged_errors", 0), reply.scores[ROUGE] or 0


def _say_basis(pool: Pool, arms: Sequence[str], cases: Sequence[Case]) -> None:
    def by_overlap(arm: str) -> bool:
        stats = [reply.stats for case in cases if (reply := case.by_arm[arm])]
        return bool(stats) and not any(x.get("chest") or "judged_errors" in x for x in stats)

    if lacking := list(filter(by_overlap, arms)):
        notice(
            f"{pool.name}: the logs count no clinical errors for {listed(lacking, 'and')}, so "
            "their worst cases go by word overlap. `inspect-clinical rescore` can add findings, "
            "for chest reports, or a judge."
        )


def _entry(case: Case, arms: Sequence[str], random: bool, seed: int) -> Entry:
    coded = {reply.code(random): reply.shown for arm in arms if (reply := case.by_arm[arm])}
    # Twins are joined before the shuffle, or a text that several arms wrote would tend to lead.
    codes = {shown: code for code, shown in sorted(coded.items())}
    shuffled = sorted(codes.values(), key=lambda code: digest([seed, code]))
    return Entry(case, {code: coded[code] for code in shuffled})
