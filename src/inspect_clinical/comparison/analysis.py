"""Everything that a report says, before it is put in any format."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from inspect_clinical._messages import ClinicalError, listed, notice, progress
from inspect_clinical.baselines.provider import READ_NO_RECORD
from inspect_clinical.comparison.arms import Arm, Section
from inspect_clinical.comparison.breakdowns import GROUP_REPLICATES, Breakdown, breakdowns
from inspect_clinical.comparison.errors import ErrorCounts, error_counts
from inspect_clinical.comparison.external import External, externals
from inspect_clinical.comparison.held_out import ValidationRun, held_out, runs_like, set_aside
from inspect_clinical.comparison.logs import read_headers, with_results
from inspect_clinical.comparison.pairs import Difference, differences
from inspect_clinical.comparison.question import Question
from inspect_clinical.comparison.risk_groups import GroupRisks, risk_groups
from inspect_clinical.comparison.sections import sections_of
from inspect_clinical.comparison.summary import ArmSummary, summarise
from inspect_clinical.comparison.validation import Validation, read_validations
from inspect_clinical.comparison.views import Views, views
from inspect_clinical.comparison.ward import ALERT_BUDGETS, Ward, on_ward, policy_of, targets_of
from inspect_clinical.comparison.ward_cautions import ward_cautions
from inspect_clinical.scorers.answer import Measure
from inspect_clinical.scorers.figures import Resampler
from inspect_clinical.scorers.judged import judges
from inspect_clinical.scorers.probability import Probability
from inspect_clinical.tasks.declaration import DEMOGRAPHICS


@dataclass(frozen=True)
class Analysis:
    """One section, measured.

    Attributes:
        summaries: In the order of the section's arms, as are `errors`.
        judges: Each judge's label, with what is known of its agreement with people.
        ward: For a risk task that has validation runs, or was to have them.
        cautions: Its sentences about those.
        place: Which of the section's leading measures orders the arms, and is the `headline`.
    """

    section: Section
    summaries: Sequence[ArmSummary]
    differences: Sequence[Difference]
    breakdowns: Sequence[Breakdown]
    views: Views
    errors: Sequence[ErrorCounts]
    judges: Mapping[str, Sequence[Validation]]
    ward: Ward | None = None
    risk_groups: Sequence[GroupRisks] = ()
    cautions: Sequence[str] = ()
    place: int = 0

    @property
    def externals(self) -> list[External]:
        return externals(self.section)

    @property
    def headline(self) -> Measure:
        return self.section.leading[self.place]

    @property
    def by_measure(self) -> list["Analysis"]:
        """This, with each leading measure as the headline in turn."""
        return [replace(self, place=place) for place in range(len(self.section.leading))]

    @property
    def ranked(self) -> list[ArmSummary]:
        """Best first, but a lucky handful of samples does not top the table."""
        return sorted(self.summaries, key=lambda x: (x.few, -self._standing(x)))

    def _standing(self, summary: ArmSummary) -> float:
        name = self.headline.name
        return summary.standings[name] if name in summary.figures else -math.inf

    @property
    def contenders(self) -> list[Arm]:
        """The arms that a verdict chooses among: the user's, or all if only one is the user's."""
        own = [arm for arm in self.measured if not arm.automatic]
        return own if len(own) > 1 else self.measured

    @property
    def against_reference(self) -> list[Difference]:
        """Each of the user's arms against the reference on the headline, the best first."""
        reference = self.section.reference
        rivals = self.rivals(reference) if reference else {}
        return [rivals[x.arm] for x in self.ranked if x.arm in rivals and not x.arm.automatic]

    def foremost(self, most: int, baselines: int = 0) -> list[Arm]:
        """At most so many arms: the reference, the user's best, and the best automatic `baselines`.

        More baselines are taken where the user has at most one arm.
        """
        ranked = [summary.arm for summary in self.ranked]
        own = sorted(
            (x for x in ranked if not x.automatic), key=lambda x: x is not self.section.reference
        )
        automatic = [arm for arm in ranked if arm.automatic]
        kept = automatic[: baselines if len(own) > 1 else most - len(own)]
        return [*own[: most - len(kept)], *kept]

    def summary_of(self, arm: Arm) -> ArmSummary:
        return next(summary for summary in self.summaries if summary.arm is arm)

    @property
    def headline_pairs(self) -> list[Difference]:
        return [pair for pair in self.differences if pair.measure.name == self.headline.name]

    @property
    def title(self) -> str:
        """The task, with what tells this section from its others, and a mark on invented data."""
        return f"{self.section.name} [SYNTHETIC]" if self.section.synthetic else self.section.name

    @property
    def measured(self) -> list[Arm]:
        """The arms that were scored with the headline."""
        having = [x.arm for x in self.summaries if self.headline.name in x.figures]
        return having or list(self.section.arms)

    @property
    def reversals(self) -> list[tuple[Difference, Difference]]:
        """If the headline is one of overlap: its pairs that clinical errors put the other way.

        Each comes with the clinical pair. Those that tests bear out are first, and of them the
        user's arms'.
        """
        found: dict[tuple[Arm, Arm], tuple[Difference, Difference]] = {}
        ours = {(x.a, x.b): x for x in self.headline_pairs if x.has_leader}
        views = [x for x in self.by_measure if x.headline.clinical and not self.headline.clinical]
        theirs = (pair for view in views for pair in view.headline_pairs if pair.has_leader)
        for pair in sorted(theirs, key=lambda pair: not pair.winner):
            if (overlap := ours.get((pair.a, pair.b))) and overlap.leader is not pair.leader:
                found.setdefault((pair.a, pair.b), (overlap, pair))

        def rank(both: tuple[Difference, Difference]) -> tuple[float, ...]:
            overlap, errors = both
            baselines = overlap.a.automatic + overlap.b.automatic
            return not errors.winner, baselines, not overlap.winner, -abs(errors.figure.value)

        return sorted(found.values(), key=rank)

    def leader(self, arms: Sequence[Arm] | None = None) -> Arm:
        """The top one of the arms that none of them beats; by default, of the contenders."""
        arms = arms or self.contenders
        decided = [p for p in self.headline_pairs if p.winner and p.a in arms and p.b in arms]
        losses = Counter(pair.b if pair.winner is pair.a else pair.a for pair in decided)
        return min((x.arm for x in self.ranked if x.arm in arms), key=lambda arm: losses[arm])

    def rivals(self, arm: Arm) -> dict[Arm, Difference]:
        """Each other arm, and its difference from this one on the headline."""
        return {p.b if p.a is arm else p.a: p for p in self.headline_pairs if arm in (p.a, p.b)}


@dataclass(frozen=True)
class Report:
    """The analyses, and the sentences that a reader needs before trusting them."""

    analyses: Sequence[Analysis]
    cautions: Sequence[str]
    not_run: Mapping[str, str]
    title: str | None = None  # The study's.

    @property
    def synthetic(self) -> list[bool]:
        return [analysis.section.synthetic for analysis in self.analyses]

    @property
    def remarks(self) -> list[str]:
        """The cautions, then what was not run."""
        return [*self.cautions, *(f"Not run: {x}: {why}" for x, why in self.not_run.items())]


def analyse(
    paths: Sequence[Path],
    not_run: Mapping[str, str] | None = None,
    alert_budgets: Sequence[float] = (),
    agreements: Sequence[Path] = (),
    question: Question | None = None,
    sensitivities: Sequence[float] = (),
) -> Report:
    """Read logs and measure them. Files that are passed over are named on the terminal only."""
    validations = read_validations(agreements)
    headers, unopened = read_headers(paths)
    headers, runs = set_aside(headers, question)
    logs, unread = with_results(headers)
    sections = sections_of(logs, question)
    analyses = []
    with progress("Comparing", sum(len(section.arms) for section in sections)) as advance:
        for section in (section for section in sections if section.arms):
            if alert_budgets or sensitivities:
                aim = replace(section.aim, alert_budgets=alert_budgets, sensitivities=sensitivities)
                section = replace(section, aim=aim)
            analyses.append(measured(section, runs, validations))
            advance(len(section.arms))
    if not analyses:
        raise ClinicalError(
            "There is nothing to report: no log of an inspect_clinical task with a scored sample "
            "was found. Give the .eval files, or the folder that --log-dir named."
        )
    for label in {x.judge for x in validations} - {x for each in analyses for x in each.judges}:
        notice(f"The agreement of {label} is not used: no log has that judge with those settings.")
    title = question.title if question else None
    of_wards = [f"{x.section.name}: {sentence}" for x in analyses for sentence in x.cautions]
    cautions = [*_cautions(sections, unopened + unread), *of_wards]
    return Report(analyses, cautions, not_run or {}, title)


def measured(
    section: Section, runs: Sequence[ValidationRun], validations: Sequence[Validation]
) -> Analysis:
    """One section's analysis. The `runs` are those of all the risk tasks."""
    answer, aim = section.answer, section.aim
    resampler, by_group = Resampler(answer.draws), Resampler(GROUP_REPLICATES)
    summaries = [summarise(arm, answer, resampler, section.leading) for arm in section.arms]
    pairs = differences(section.arms, answer, resampler, section.reference, section.margins)
    groups = breakdowns(section, summaries, by_group)
    ward, policies, risks, cautions = None, [], [], []
    if isinstance(answer, Probability):
        has_runs = any(runs_like(arm, runs) for arm in section.arms)
        is_test = section.arms[0].logs[-1].identity.items[2] == "test"
        if has_runs or aim.calibrate or (aim.sensitivities and is_test):
            targets = targets_of(aim.alert_budgets, aim.sensitivities)
            policies = [
                policy_of(section, arm, held_out(section, arm, runs), targets)
                for arm in section.arms
            ]
            ward = on_ward(section, policies, targets, resampler)
            cautions = ward_cautions(section, ward)
        risks = risk_groups(section, groups, ward, by_group)
    curves = views(section, aim.alert_budgets or ALERT_BUDGETS, policies)
    errors = [error_counts(section, arm.by_patient) for arm in section.arms]
    labels = judges([row for arm in section.arms for row in arm.rows])
    known = {x: [each for each in validations if each.judge == x] for x in labels}
    return Analysis(section, summaries, pairs, groups, curves, errors, known, ward, risks, cautions)


def _cautions(sections: Sequence[Section], passed_over: int) -> list[str]:
    cautions = []
    tasks = [section.task for section in sections if not section.aim.name]
    for task in dict.fromkeys(task for task in tasks if tasks.count(task) > 1):
        ways = f"{tasks.count(task)} ways that cannot be compared"
        cautions.append(f"{task} was run in {ways}, so they are shown apart.")
    for section in sections:
        doubts: dict[str, list[str]] = {}
        for x in (x for x in externals(section) if x.caution):
            doubts.setdefault(f"fitted on {x.source}. {x.caution}", []).append(x.arm.label)
        for doubt, arms in doubts.items():
            verb = "were" if arms[1:] else "was"
            cautions.append(f"{section.name}: {listed(arms, 'and')} {verb} {doubt}")
        if section.facts["data"]["pinned"] is False:
            cautions.append(f"{section.name}: the data is not the pinned copy of its source.")
        if section.aim.reference and not section.reference:
            cautions.append(f"{section.name}: the reference, {section.aim.reference}, has no run.")
        deciding, rows = (
            section.leading[0].name,
            section.reference.rows if section.reference else (),
        )
        if rows and not any(section.answer.has(deciding, row) for row in rows):
            cautions.append(
                f"{section.name}: the reference has no {deciding}, which was to decide."
            )
        if section.aim.primary not in (None, section.leading[0].name):
            cautions.append(
                f"{section.name}: {section.aim.primary} was to decide, but no arm has it, so "
                f"{section.leading[0].name} is shown in its place."
            )
        readers = [x for x in section.arms if x.generation.model not in READ_NO_RECORD]
        given = [arm for arm in readers if DEMOGRAPHICS in arm.generation.prompt]
        if given and len(given) < len(readers):
            cautions.append(
                f"{section.name}: only {listed((arm.label for arm in given), 'and')} had age and "
                "sex, so a difference from another arm may come from those."
            )
        logs = (log for arm in section.arms for log in arm.logs)
        of_data = dict.fromkeys(x for log in logs for x in log.metadata.get("cautions", ()))
        cautions += [f"{section.name}: {sentence}" for sentence in of_data]
        cautions += [f"{section.name}: {note}" for note in section.notes]
    if passed_over:
        cautions += [f"Files or folders passed over as empty, damaged or foreign: {passed_over}."]
    return cautions
