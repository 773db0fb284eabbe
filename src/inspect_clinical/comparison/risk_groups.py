"""Calibration, and sensitivity at the fixed thresholds, in each group of a risk task."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from inspect_clinical.comparison.arms import Section
from inspect_clinical.comparison.breakdowns import Breakdown
from inspect_clinical.comparison.policy import name_at
from inspect_clinical.comparison.summary import too_few
from inspect_clinical.comparison.suppression import HIDDEN, Crossing, Key
from inspect_clinical.comparison.ward import RECALIBRATED, ArmOnWard, Ward, figure_of
from inspect_clinical.metrics.alerts import Target
from inspect_clinical.scorers.figures import Figure, Resampler
from inspect_clinical.scorers.probability import CALIBRATION, are_scores
from inspect_clinical.scorers.rows import Row, count


@dataclass(frozen=True)
class GroupRisks:
    """One group's figures for each arm, by name. Those that are withheld are absent."""

    by: str
    name: str
    arms: Sequence[Mapping[str, Figure]]


def risk_groups(
    section: Section, breakdowns: Sequence[Breakdown], ward: Ward | None, resampler: Resampler
) -> list[GroupRisks]:
    """For the groups of the headline's breakdowns, whose resampler this is.

    These figures can give a group's number of cases, so they are withheld wherever that is.
    """
    shown = {
        (x.by, group.name): group
        for x in breakdowns
        if x.metric == section.answer.headline.name
        for group in x.groups
    }
    counted = {key for key, group in shown.items() if group.cases != HIDDEN}
    members: dict[tuple[str, str], list[list[Row]]] = {x: [[] for _ in section.arms] for x in shown}
    for index, arm in enumerate(section.arms):
        for row in arm.by_patient:
            for key in row.groups.items() & counted:
                members[key][index].append(row)
    used = ward.arms if ward else [None] * len(section.arms)
    hidden = [
        dict(_withheld(section, arm.by_patient, own, {*counted})) if own else {}
        for arm, own in zip(section.arms, used, strict=True)
    ]
    found = []
    for key, parts in members.items():
        arms: list[dict[str, Figure]] = [{} for _ in parts]
        for index, (rows, own) in enumerate(zip(parts, used, strict=True)):
            outcomes = ((row for row in rows if row.stats["label"] == y) for y in (0, 1))
            if (
                not rows
                or not shown[key].figures[index]
                or any(too_few(section, x) for x in outcomes)
            ):
                continue
            size = count(rows)
            if not are_scores(rows):
                drawn = resampler.of(rows, section.answer.statistic, (*key, index))
                arms[index] |= {name: drawn.figure(name, size) for name in CALIBRATION}
            if ward and own:
                allowed = [x for x in ward.targets if key not in hidden[index].get(x, ())]
                arms[index] |= _on_ward(rows, own, allowed, resampler)
        found.append(GroupRisks(*key, arms))
    return found


def _on_ward(
    rows: Sequence[Row], arm: ArmOnWard, targets: Sequence[Target], resampler: Resampler
) -> dict[str, Figure]:
    names = [*RECALIBRATED[1:], *(name_at("sensitivity", target) for target in targets)]
    drawn = resampler.of(rows, arm.policy.statistic)
    size = count(rows)
    return {name: figure_of(drawn, name, size) for name in names if name in arm.figures}


def _withheld(
    section: Section, rows: Sequence[Row], arm: ArmOnWard, counted: set[Key]
) -> Iterator[tuple[Target, set[Key]]]:
    """At each threshold, the groups whose cases caught or missed are few, or give such away."""
    cases = [row for row in rows if row.stats["label"]]
    if not section.restricted or not cases:
        return
    for target, alerted in arm.policy.alerted(cases).items():
        caught = zip(cases, alerted.tolist(), strict=True)
        crossing = Crossing([replace(row, stats={"label": x}) for row, x in caught])
        yield target, crossing.withheld_cases(crossing.members.keys() - counted)
