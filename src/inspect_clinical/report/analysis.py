"""Everything that a report says, before it is put in any format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspect_clinical._errors import ClinicalError
from inspect_clinical._progress import notice, progress
from inspect_clinical.report.bedside import Bedside, bedside
from inspect_clinical.report.compare import Comparison, compare, replicates_needed
from inspect_clinical.report.families import Family, family_of
from inspect_clinical.report.groups import Breakdown, breakdowns
from inspect_clinical.report.logs import read_logs
from inspect_clinical.report.resampling import Resampler
from inspect_clinical.report.runs import Section, sections_of
from inspect_clinical.report.summary import Summary, summarise

ALERT_BUDGETS = (0.05, 0.1, 0.2)


@dataclass(frozen=True)
class Analysis:
    """One section, measured. `summaries` are in the order of the section's runs."""

    section: Section
    family: Family
    summaries: Sequence[Summary]
    comparisons: Sequence[Comparison]
    breakdowns: Sequence[Breakdown]
    bedside: Bedside

    @property
    def ranked(self) -> list[Summary]:
        """Best first, but a lucky handful of samples does not top the table."""
        return sorted(self.summaries, key=lambda summary: (summary.thin, -summary.merit))

    @property
    def headline_pairs(self) -> list[Comparison]:
        return [pair for pair in self.comparisons if pair.metric == self.family.headline]

    @property
    def title(self) -> str:
        """The task, with what tells this section from its others, and a mark on invented data."""
        section = self.section
        variant = f" ({section.variant})" if section.variant else ""
        return section.task + variant + " [SYNTHETIC]" * section.synthetic


@dataclass(frozen=True)
class Report:
    """The analyses, and the sentences that a reader needs before trusting them."""

    analyses: Sequence[Analysis]
    cautions: Sequence[str]
    not_run: Mapping[str, str]

    @property
    def synthetic(self) -> list[bool]:
        return [analysis.section.synthetic for analysis in self.analyses]


def analyse(
    paths: Sequence[Path],
    not_run: Mapping[str, str] | None = None,
    alert_budgets: Sequence[float] = ALERT_BUDGETS,
) -> Report:
    """Read logs and measure them. Files that are passed over are named on the terminal only."""
    parts, passed_over = read_logs(paths)
    for sentence in passed_over:
        notice(f"Passed over: {sentence}")
    sections = sections_of(parts)
    analyses = []
    with progress("Comparing", sum(len(section.runs) for section in sections)) as advance:
        for section in (section for section in sections if section.runs):
            analyses.append(_analyse(section, alert_budgets))
            advance(len(section.runs))
    if not analyses:
        raise ClinicalError(
            "There is nothing to report: no log of an inspect_clinical task with a scored sample "
            "was found. Give the .eval files, or the folder that --log-dir named."
        )
    return Report(analyses, _cautions(sections, len(passed_over)), not_run or {})


def _analyse(section: Section, alert_budgets: Sequence[float]) -> Analysis:
    family = family_of(section)
    resampler = Resampler(replicates_needed(family, len(section.runs)))
    summaries = [summarise(run, section, family, resampler) for run in section.runs]
    return Analysis(
        section,
        family,
        summaries,
        compare(section.runs, family, resampler),
        breakdowns(section, family, summaries),
        bedside(section, alert_budgets),
    )


def _cautions(sections: Sequence[Section], passed_over: int) -> list[str]:
    cautions = []
    tasks = [section.task for section in sections]
    for task in dict.fromkeys(task for task in tasks if tasks.count(task) > 1):
        cautions.append(
            f"{task} was run in {tasks.count(task)} ways that cannot be compared, "
            "so they are shown apart."
        )
    for section in sections:
        where = f"{section.task} ({section.variant})" if section.variant else section.task
        if section.facts["data"]["pinned"] is False:
            cautions.append(f"{where}: the data is not the pinned copy of its source.")
        for run in (*section.runs, *section.empty):
            cautions += [f"{where}: {run.label} {note}." for note in run.notes]
    if passed_over:
        cautions.append(
            f"Files or folders passed over as empty, damaged or foreign: {passed_over}."
        )
    return cautions
