"""The committee's tables: errors or alerts, failures, cost and time."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from inspect_clinical.comparison.analysis import Analysis
from inspect_clinical.comparison.pairs import Difference
from inspect_clinical.comparison.policy import name_at
from inspect_clinical.comparison.summary import ArmSummary
from inspect_clinical.comparison.ward import USUAL_BUDGET
from inspect_clinical.report import wording
from inspect_clinical.report.committee.answers import answer, row_name, size_of, warning
from inspect_clinical.report.text_table import Cell, TextTable
from inspect_clinical.scorers.figures import Figure
from inspect_clinical.scorers.findings import FINDINGS
from inspect_clinical.scorers.judged import JUDGED

CASES = 1000
# Of more tasks than this, an overview only counts the arms that are better, worse and so on.
_TASKS_IN_FULL = 6
_ERRORS = {
    "any_error": "with a clinical error",
    "called_normal": f"no finding named, of {CASES:,} abnormal",
    "judged_significant_error": "with an error that the judge found",
}


def arms_table(analysis: Analysis, most: int) -> TextTable:
    """At most so many of a task's arms, with what each would mean for 1,000 cases."""
    section, headline = analysis.section, analysis.headline
    chosen = analysis.foremost(most, baselines=1)
    summaries = sorted(
        (x for x in analysis.ranked if x.arm in chosen), key=lambda x: x.arm.automatic
    )
    columns: dict[str, Sequence[Cell]] = {
        wording.capitalised(headline.title): [x.figures.get(headline.name, "-") for x in summaries]
    }
    homes = {x.arm: x.home.get(headline.name, "-") for x in analysis.externals if x.arm in chosen}
    if homes:
        columns["The same, at home"] = [homes.get(x.arm, "-") for x in summaries]
    if section.reference:
        pairs = {pair.a: pair for pair in analysis.rivals(section.reference).values()}
        columns[f"Against {section.reference.label}"] = [
            _standing(pairs[x.arm]) if x.arm in pairs else "-" for x in summaries
        ]
    found = (each(analysis, summaries) for each in (_errors, _fixed_alerts, _alerts))
    harms, note = next(filter(None, found), ({}, ""))
    columns |= harms | {"No usable answer": [_count(1 - x.shares["answered"]) for x in summaries]}
    asked = [x for x in summaries if not x.arm.is_baseline]
    if asked:
        columns["Cost"] = [_cost(x) if x in asked else "-" for x in summaries]
        columns["Waiting time"] = [_wait(x) if x in asked else "-" for x in summaries]
    counts = "Missing answers" if harms.keys() & dict(_BY_STAY.values()) else "Counts"
    notes = [
        f"{counts}{', cost and time' if asked else ''} are for {CASES:,} cases.",
        "Small figures are 95% intervals.",
        "At home is where a model from elsewhere was fitted." if homes else "",
        note,
    ]
    if left_out := sum(not arm.automatic for arm in section.arms if arm not in chosen):
        notes.append(f"The next page shows {left_out} more.")
    rows = zip((row_name(x.arm) for x in summaries), *columns.values(), strict=True)
    return TextTable("", ["", *columns], list(rows), " ".join(filter(None, notes)))


def _standing(pair: Difference) -> str:
    if pair.winner is pair.a:
        return "better"
    if pair.within_margin:
        return "worse, within the margin" if pair.winner else "no worse"
    return "worse" if pair.winner else "no verdict" if pair.withheld else "cannot tell"


def _errors(
    analysis: Analysis, summaries: Sequence[ArmSummary]
) -> tuple[dict[str, Sequence[Cell]], str] | None:
    leading = analysis.section.answer.leading
    # Where a check does not suit the data, its figures mean little.
    fit = [
        x.name
        for check in (FINDINGS, JUDGED)
        if check.leading[0] in leading
        for x in check.measures
    ]
    columns: dict[str, Sequence[Cell]] = {
        wording.capitalised(words): [_counted(x.figures.get(name)) for x in summaries]
        for name, words in _ERRORS.items()
        if name in fit
    }
    note = (
        "An error is a finding that is missed, invented, contradicted, or of wrong side or degree; "
        "or no answer."
    )
    return (columns, note if "any_error" in fit else "") if columns else None


def _fixed_alerts(
    analysis: Analysis, summaries: Sequence[ArmSummary]
) -> tuple[dict[str, Sequence[Cell]], str] | None:
    """At thresholds from the validation split, if any of these arms has one."""
    if not (ward := analysis.ward):
        return None
    arms = [ward.arms[analysis.section.arms.index(x.arm)] for x in summaries]
    if not any(ward.main in arm.policy.thresholds for arm in arms):
        return None
    by_stay = all(arm.by_stay for arm in arms)
    columns: dict[str, Sequence[Cell]] = {
        title: [_spanned(arm.figures.get(name_at(name, ward.main)), form) for arm in arms]
        for name, (title, form) in (_BY_STAY if by_stay else _BY_SAMPLE).items()
    }
    is_budget = ward.main.kind == "budget"
    aim = "to alert on at most {} of them" if is_budget else "to catch {} of events"
    others = "other patients' hours" if by_stay else "other cases"
    note = f"Each has its own threshold for an alert, set beforehand on {others} "
    note += aim.format(f"{ward.main.share * 100:g}%") + "."
    if any("-" in column for column in columns.values()):
        note += " A dash means that it has none, or that the count is too small to show."
    return columns, note


def _spanned(figure: Figure | None, form: Callable[[float], str]) -> Cell:
    if figure is None or math.isnan(figure.value):
        return "-"
    span = "" if math.isnan(figure.low) else f"{form(figure.low)} to {form(figure.high)}"
    return form(figure.value), span


def _alerts(
    analysis: Analysis, summaries: Sequence[ArmSummary]
) -> tuple[dict[str, Sequence[Cell]], str] | None:
    every = analysis.views.alerts
    if not every:
        return None
    budget = min({x.budget for x in every}, key=lambda x: (abs(x - USUAL_BUDGET), x))
    found = {analysis.section.arms[x.arm]: x for x in every if x.budget == budget}
    own = [found.get(x.arm) for x in summaries]
    columns: dict[str, Sequence[Cell]] = {
        f"True alerts, of {_count(budget)}": [_count(budget * x.ppv) if x else "-" for x in own],
        "Events caught": [f"{x.sensitivity:.0%}" if x else "-" for x in own],
    }
    return columns, (
        f"Alerts go to the {budget * 100:g}% of cases that each ranks highest. Those figures rest "
        f"on {max(x.alerts for x in found.values()):,.0f} alerts, and have no intervals."
    )


def _count(share: float) -> str:
    return "under 1" if 0 < share * CASES < 1 else f"{share * CASES:,.0f}"


_BY_SAMPLE = {
    "alert_share": (f"Alerts in {CASES:,} cases", _count),
    "ppv": ("Alerts that are true", "{:.0%}".format),
    "sensitivity": ("Events caught", "{:.0%}".format),
}
_BY_STAY = {
    "alerts_per_100_patient_days": ("Alerts in 100 patient-days", "{:.1f}".format),
    "deaths_caught": ("Deaths caught", "{:.0%}".format),
    "hours_of_warning": ("Hours of warning", "{:.0f}".format),
}


def _counted(figure: Figure | None) -> Cell:
    if figure is None or math.isnan(figure.value):
        return "-"
    if figure.value == 0 and figure.n:  # The bootstrap of no event has no width: the rule of three.
        return "0", f"up to {_count(min(3 / figure.n, 1))}"
    span = "" if math.isnan(figure.low) else f"{_count(figure.low)} to {_count(figure.high)}"
    return _count(figure.value), span


def _cost(summary: ArmSummary) -> str:
    cost = summary.usage.cost
    if cost is None:
        return "no price"
    dollars = cost / len(summary.arm.rows) * CASES
    return "under $0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def _wait(summary: ArmSummary) -> tuple[str, str]:
    """The calls' time if they are made one after another, and the mean call's."""
    timed = [x.seconds for x in summary.arm.results if x.seconds is not None]
    if not timed:
        return "-", ""
    total = sum(timed) / len(timed) * CASES
    unit, seconds = ("h", 3600) if total >= 36_000 else ("min", 60) if total >= 120 else ("s", 1)
    return f"{total / seconds:,.0f} {unit}", f"{total / CASES:.2f} s a case"


def overview_table(analyses: Sequence[Analysis]) -> TextTable:
    """A line for each of many tasks."""
    rows: list[Sequence[Cell]] = []
    for analysis in analyses:
        leader = analysis.summary_of(analysis.leader())
        figure = leader.figures.get(analysis.headline.name)
        value = wording.number(figure.value) if figure else "-"
        spent = ("-", "-") if leader.arm.is_baseline else (_cost(leader), _wait(leader)[0])
        failed = _count(1 - leader.shares["answered"])
        said = f"{answer(analysis)[0]} {warning(analysis)}".strip()
        if len(analyses) > _TASKS_IN_FULL:
            said = _tally(analysis) or answer(analysis)[0]
        start = analysis.title, said, size_of(analysis)
        rows.append([*start, leader.arm.label, f"{analysis.headline.name} {value}", failed, *spent])
    header = ("Task", "Answer", "Cases", "Ahead", "Its figure", "No answer", "Cost", "Time")
    note = (
        "On each task: which is best, or how do the others stand to the reference? Missing "
        f"answers, cost and time are for {CASES:,} cases of the one that is ahead, which it may "
        "be by chance."
    )
    return TextTable("", header, rows, note)


def _tally(analysis: Analysis) -> str:
    """How many arms stand in each way to the reference, if there is one."""
    counts = Counter(map(_standing, analysis.against_reference))
    return "; ".join(f"{count} {standing}" for standing, count in counts.items())
