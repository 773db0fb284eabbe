"""Each arm's figures by group, label or phenotype, with small groups held back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from inspect_clinical.comparison.arms import Section
from inspect_clinical.comparison.summary import ArmSummary, too_few
from inspect_clinical.comparison.suppression import (
    HIDDEN,
    SMALLEST_GROUP,
    Crossing,
    K,
    Key,
    alike_in_all_arms,
    total_gives_away,
    widest,
    withheld_cells,
)
from inspect_clinical.data.groups import MOST_GROUPS
from inspect_clinical.scorers.answer import Measure
from inspect_clinical.scorers.figures import Figure, Resampler
from inspect_clinical.scorers.labels import Labelled, label_estimator
from inspect_clinical.scorers.probability import Probabilities, Probability
from inspect_clinical.scorers.rows import Row, count, count_clusters

# Fewer than for a headline: there are many groups, and no verdict rests on them.
GROUP_REPLICATES = 1000


@dataclass(frozen=True)
class Group:
    """One group's figure for each arm; None where an arm has none or too few of it."""

    name: str
    figures: Sequence[Figure | None]
    # For a risk task, how many of the group had the outcome, as it may be shown.
    cases: str | None = None


@dataclass(frozen=True)
class Breakdown:
    """One figure, by name and by title, for one kind of group."""

    by: str
    metric: str
    title: str
    groups: Sequence[Group]
    withheld: int  # How many are small, or would give a small one away. They are not even named.


def breakdowns(
    section: Section, summaries: Sequence[ArmSummary], resampler: Resampler | None = None
) -> list[Breakdown]:
    """Every breakdown that the rows allow. The resampler keeps each by kind, group and arm."""
    arms = [arm.by_patient for arm in section.arms]
    resampler = resampler or Resampler(GROUP_REPLICATES)
    kinds = sorted({kind for rows in arms for row in rows for kind in row.groups})
    measures = {x.name: x for x in (section.leading[0], section.answer.headline)}
    hidden = _withheld_groups(section, arms, list(measures))
    found = [
        _by_group(section, x, kind, arms, hidden, resampler)
        for x in measures.values()
        for kind in kinds
    ]
    if isinstance(section.answer, Probabilities):
        found.append(_by_phenotype(section, section.answer.phenotypes, arms, summaries))
    if isinstance(section.answer, Labelled):
        found.append(_by_label(section, arms, resampler))
    return found


@dataclass(frozen=True)
class _Withheld:
    """The groups that each arm withholds, or None for all; and those whose cases are withheld."""

    groups: Sequence[set[Key] | None]
    cases: Collection[Key] = ()


def _withheld_groups(section: Section, arms: list[list[Row]], measures: list[str]) -> _Withheld:
    """It is decided for all the breakdowns together, since one can undo another's gaps."""
    if not section.restricted:
        return _Withheld([set() for _ in arms])
    answer = section.answer

    def uniform(name: str, rows: Sequence[Row]) -> bool:
        return all(answer.outcome(name, row) == answer.outcome(name, rows[0]) for row in rows)

    def telling(pool: list[Row]) -> bool:
        """Whether an arm scored alike on all of them, and its overall figure does not say so."""
        ids = {row.id for row in pool}
        parts = (([row for row in rows if row.id in ids], rows) for rows in arms)
        return any(
            uniform(name, part) and not uniform(name, rows)
            for part, rows in parts
            if count(part) == len(ids)
            for name in measures
        )

    groups: list[set[Key] | None] = alike_in_all_arms(
        arms, lambda index, hidden: Crossing(arms[index]).withheld_groups(hidden, telling)
    )
    if not isinstance(answer, Probability):
        return _Withheld(groups)
    hidden, crossing = groups[widest(arms)] or set(), Crossing(arms[widest(arms)])
    for kind, label in product({kind for kind, _ in crossing.members}, (0, 1)):
        members = {key: rows for key, rows in crossing.members.items() if key[0] == kind}
        # An undefined AUROC would show in which groups the few cases are not.
        if total_gives_away(
            [[x for x in xs if x.stats["label"] == label] for xs in members.values()]
        ):
            hidden = hidden | members.keys()
    groups = [None if each is None else hidden for each in groups]
    # The cases are counted in the widest arm, so a group that it lacks has no count.
    absent = {key for rows in arms for row in rows for key in row.groups.items()} - {
        *crossing.members
    }
    return _Withheld(groups, crossing.withheld_cases(hidden) | absent)


def _by_group(
    section: Section,
    headline: Measure,
    by: str,
    arms: list[list[Row]],
    withheld: _Withheld,
    resampler: Resampler,
) -> Breakdown:
    answer = section.answer
    members: dict[str, list[list[Row]]] = {}
    for index, rows in enumerate(arms):
        for row in (row for row in rows if by in row.groups):
            members.setdefault(row.groups[by], [[] for _ in arms])[index].append(row)
    groups, first = [], widest(arms)
    for name, parts in sorted(members.items(), key=lambda x: _natural(x[0])):
        # Among a hundred hospitals, those with a patient or two would only bury the rest.
        if len(members) > MOST_GROUPS and max(map(count_clusters, parts)) < SMALLEST_GROUP:
            groups.append(Group(name, []))
            continue
        cells = [
            resampler.of(rows, answer.statistic, (by, name, index)).figure(
                headline.name, count(rows)
            )
            if _shown((by, name), hidden) and any(answer.has(headline.name, row) for row in rows)
            else None
            for index, (rows, hidden) in enumerate(zip(parts, withheld.groups, strict=True))
        ]
        counted = parts[first] or max(parts, key=len)
        cases = count(row for row in counted if row.stats.get("label") == 1)
        shown = HIDDEN if (by, name) in withheld.cases else f"{cases:,}"
        groups.append(Group(name, cells, shown if isinstance(answer, Probability) else None))
    return _visible(by, headline.name, headline.title, groups)


def _natural(name: str) -> tuple[bool, int, str]:
    """The youngest band first, and numbered sites by their numbers."""
    return not name.startswith("under"), len(name) if name.isdigit() else 0, name


def _by_phenotype(
    section: Section, names: Sequence[str], arms: list[list[Row]], summaries: Sequence[ArmSummary]
) -> Breakdown:
    cases = [
        {name: [row for row in rows if row.stats["label"][i]] for i, name in enumerate(names)}
        for rows in arms
    ]
    # The macro AUROC is the mean of them all, so it would give back a lone one.
    withheld, groups = withheld_in_arms(section, arms, cases), []
    for index, name in enumerate(names):
        cells = [
            summary.phenotypes[index]
            if _shown(name, hidden) and not too_few(section, members[name])
            else None
            for members, hidden, summary in zip(cases, withheld, summaries, strict=True)
        ]
        groups.append(Group(name, cells, f"{max(count(each[name]) for each in cases):,}"))
    return _visible("phenotype", "auroc", "AUROC", groups)


def _by_label(section: Section, arms: list[list[Row]], resampler: Resampler) -> Breakdown:
    labels = sorted({label for rows in arms for row in rows for label in row.stats["gold"]})
    cases = [{x: [row for row in rows if x in row.stats["gold"]] for x in labels} for rows in arms]
    withheld, groups = withheld_in_arms(section, arms, cases), []
    for label in labels:
        cells = [
            resampler.of(rows, label_estimator(label)).figure("f1", count(members[label]))
            if members[label] and _shown(label, hidden)
            else None
            for rows, members, hidden in zip(arms, cases, withheld, strict=True)
        ]
        groups.append(Group(label, cells))
    return _visible("label", "f1", "F1", groups)


def withheld_in_arms(
    section: Section, arms: Sequence[Sequence[Row]], cells: Sequence[Mapping[K, Sequence[Row]]]
) -> list[set[K] | None]:
    """Of cells that go by the truth and not by an arm's answers, those that each arm withholds."""
    if not section.restricted:
        return [set() for _ in arms]
    return alike_in_all_arms(arms, lambda index, hidden: withheld_cells(cells[index], hidden))


def _shown(key: K, hidden: Collection[K] | None) -> bool:
    return hidden is not None and key not in hidden


def _visible(kind: str, metric: str, title: str, groups: Sequence[Group]) -> Breakdown:
    shown = [group for group in groups if any(group.figures)]
    return Breakdown(kind, metric, title, shown, len(groups) - len(shown))
