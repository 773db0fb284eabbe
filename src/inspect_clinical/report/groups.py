"""Figures by age band, sex, specialty, language and label, with small groups held back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from inspect_clinical.report.families import Family
from inspect_clinical.report.resampling import Figure, Resampler
from inspect_clinical.report.runs import Section
from inspect_clinical.report.summary import Summary
from inspect_clinical.scorers import figures
from inspect_clinical.scorers.clinicbench.measures import label_measure
from inspect_clinical.scorers.rows import Row

SMALLEST_GROUP = 11

# Fewer than for a headline: there are many groups, and no verdict rests on them.
GROUP_REPLICATES = 1000


@dataclass(frozen=True)
class Group:
    """One group's figure for each run; None where a run has none or too few of it.

    Attributes:
        cases: For a risk task, how many of the group had the outcome, as it may be shown.
    """

    name: str
    figures: Sequence[Figure | None]
    cases: str | None = None


@dataclass(frozen=True)
class Breakdown:
    """One figure by one kind of group.

    Attributes:
        withheld: How many groups are too small to show. Even their names are held back.
    """

    by: str
    metric: str
    groups: Sequence[Group]
    withheld: int


def too_few(section: Section, rows: Iterable[Row]) -> bool:
    """Whether these rows are of so few patients that showing them could single one out."""
    return section.restricted and figures.count_clusters(rows) < SMALLEST_GROUP


def count_text(section: Section, rows: Sequence[Row]) -> str:
    """A count of samples as it may be shown."""
    return "few" if rows and too_few(section, rows) else f"{figures.count(rows):,}"


def stored_rows(section: Section) -> list[list[Row]]:
    """Each run's rows with their patients as clusters, whatever the run resamples."""
    return [[result.row for result in run.results] for run in section.runs]


def breakdowns(section: Section, family: Family, summaries: Sequence[Summary]) -> list[Breakdown]:
    """Every breakdown that the section's rows allow."""
    runs, resampler = stored_rows(section), Resampler(GROUP_REPLICATES)
    found = [
        _by_group(section, family, kind, runs, resampler)
        for kind in sorted({kind for rows in runs for row in rows for kind in row.groups})
    ]
    if "phenotypes" in runs[0][0].stats:
        found.append(_by_phenotype(section, runs, summaries))
    if "gold" in runs[0][0].stats:
        found.append(_by_label(section, runs, resampler))
    return found


def _by_group(
    section: Section, family: Family, kind: str, runs: list[list[Row]], resampler: Resampler
) -> Breakdown:
    members: dict[str, list[list[Row]]] = {}
    for index, rows in enumerate(runs):
        for row in (row for row in rows if kind in row.groups):
            members.setdefault(row.groups[kind], [[] for _ in runs])[index].append(row)
    groups = []
    for name, parts in sorted(members.items(), key=lambda x: (not x[0].startswith("under"), x[0])):
        cells = [
            resampler.of_rows(rows, family.measure_of).figure(family.headline, figures.count(rows))
            if rows and not too_few(section, rows)
            else None
            for rows in parts
        ]
        cases = [row for row in max(parts, key=len) if row.stats.get("label") == 1]
        shown = count_text(section, cases) if family.headline == "auroc" else None
        groups.append(Group(name, cells, shown))
    return _visible(kind, family.headline, groups)


def _by_phenotype(
    section: Section, runs: list[list[Row]], summaries: Sequence[Summary]
) -> Breakdown:
    groups = []
    for index, name in enumerate(runs[0][0].stats["phenotypes"]):
        cases = [[row for row in rows if row.stats["label"][index]] for rows in runs]
        cells = [
            None if too_few(section, rows) else summary.labels[index]
            for rows, summary in zip(cases, summaries, strict=True)
        ]
        groups.append(Group(name, cells, count_text(section, max(cases, key=len))))
    return _visible("phenotype", "auroc", groups)


def _by_label(section: Section, runs: list[list[Row]], resampler: Resampler) -> Breakdown:
    groups = []
    for label in sorted({label for rows in runs for row in rows for label in row.stats["gold"]}):
        cells = []
        for rows in runs:
            cases = [row for row in rows if label in row.stats["gold"]]
            found = resampler.of_rows(rows, label_measure(label))
            hidden = not cases or too_few(section, cases)
            cells.append(None if hidden else found.figure("f1", figures.count(cases)))
        groups.append(Group(label, cells))
    return _visible("label", "f1", groups)


def _visible(kind: str, metric: str, groups: Sequence[Group]) -> Breakdown:
    shown = [group for group in groups if any(group.figures)]
    return Breakdown(kind, metric, shown, len(groups) - len(shown))
