"""Figures by age band, sex, specialty, language and label, with small groups held back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from inspect_clinical.compare.arms import Section
from inspect_clinical.compare.summary import ArmSummary
from inspect_clinical.scorers.figures import Figure, Resampler
from inspect_clinical.scorers.labels import Labelled, label_estimator
from inspect_clinical.scorers.probability import Probabilities, Probability
from inspect_clinical.scorers.rows import Row, count, count_clusters

SMALLEST_GROUP = 11
# Fewer than for a headline: there are many groups, and no verdict rests on them.
GROUP_REPLICATES = 1000


@dataclass(frozen=True)
class Group:
    """One group's figure for each arm; None where an arm has none or too few of it.

    Attributes:
        cases: For a risk task, how many of the group had the outcome, as it may be shown.
    """

    name: str
    figures: Sequence[Figure | None]
    cases: str | None = None


@dataclass(frozen=True)
class Breakdown:
    """One figure, by name and by title, for one kind of group.

    Attributes:
        withheld: How many groups are too small to show. Even their names are held back.
    """

    by: str
    metric: str
    title: str
    groups: Sequence[Group]
    withheld: int


def too_few(section: Section, rows: Iterable[Row]) -> bool:
    """Whether these rows are of so few patients that showing them could single one out."""
    return section.restricted and count_clusters(rows) < SMALLEST_GROUP


def count_text(section: Section, rows: Sequence[Row]) -> str:
    """A count of samples as it may be shown."""
    return "few" if rows and too_few(section, rows) else f"{count(rows):,}"


def breakdowns(section: Section, summaries: Sequence[ArmSummary]) -> list[Breakdown]:
    """Every breakdown that the section's rows allow."""
    arms, resampler = [arm.by_patient for arm in section.arms], Resampler(GROUP_REPLICATES)
    kinds = sorted({kind for rows in arms for row in rows for kind in row.groups})
    found = [_by_group(section, kind, arms, resampler) for kind in kinds]
    if isinstance(section.answer, Probabilities):
        found.append(_by_phenotype(section, section.answer.phenotypes, arms, summaries))
    if isinstance(section.answer, Labelled):
        found.append(_by_label(section, arms, resampler))
    return found


def _by_group(
    section: Section, kind: str, arms: list[list[Row]], resampler: Resampler
) -> Breakdown:
    answer, headline = section.answer, section.answer.headline
    members: dict[str, list[list[Row]]] = {}
    for index, rows in enumerate(arms):
        for row in (row for row in rows if kind in row.groups):
            members.setdefault(row.groups[kind], [[] for _ in arms])[index].append(row)
    groups = []
    for name, parts in sorted(members.items(), key=lambda x: (not x[0].startswith("under"), x[0])):
        cells = [
            resampler.of(rows, answer.statistic).figure(headline.name, count(rows))
            if rows and not too_few(section, rows)
            else None
            for rows in parts
        ]
        cases = [row for row in max(parts, key=len) if row.stats.get("label") == 1]
        shown = count_text(section, cases) if isinstance(answer, Probability) else None
        groups.append(Group(name, cells, shown))
    return _visible(kind, headline.name, headline.title, groups)


def _by_phenotype(
    section: Section, names: Sequence[str], arms: list[list[Row]], summaries: Sequence[ArmSummary]
) -> Breakdown:
    groups = []
    for index, name in enumerate(names):
        cases = [[row for row in rows if row.stats["label"][index]] for rows in arms]
        cells = [
            None if too_few(section, rows) else summary.phenotypes[index]
            for rows, summary in zip(cases, summaries, strict=True)
        ]
        groups.append(Group(name, cells, count_text(section, max(cases, key=len))))
    return _visible("phenotype", "auroc", "AUROC", groups)


def _by_label(section: Section, arms: list[list[Row]], resampler: Resampler) -> Breakdown:
    groups = []
    for label in sorted({label for rows in arms for row in rows for label in row.stats["gold"]}):
        cells = []
        for rows in arms:
            cases = [row for row in rows if label in row.stats["gold"]]
            found = resampler.of(rows, label_estimator(label))
            hidden = not cases or too_few(section, cases)
            cells.append(None if hidden else found.figure("f1", count(cases)))
        groups.append(Group(label, cells))
    return _visible("label", "f1", "F1", groups)


def _visible(kind: str, metric: str, title: str, groups: Sequence[Group]) -> Breakdown:
    shown = [group for group in groups if any(group.figures)]
    return Breakdown(kind, metric, title, shown, len(groups) - len(shown))
