"""The report's first page: the question and its answer, in words that need no statistician."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from inspect_clinical._messages import listed
from inspect_clinical.comparison.analysis import Analysis, Report
from inspect_clinical.comparison.arms import Arm
from inspect_clinical.comparison.pairs import Difference
from inspect_clinical.comparison.summary import ArmSummary, count_text
from inspect_clinical.report import wording
from inspect_clinical.report.glossary import meaning, plain_name
from inspect_clinical.report.tables import Cell, TextTable
from inspect_clinical.report.wording import names
from inspect_clinical.scorers.figures import Figure
from inspect_clinical.scorers.findings import FINDINGS
from inspect_clinical.scorers.judged import JUDGED
from inspect_clinical.scorers.prediction import Prediction
from inspect_clinical.scorers.summary import Summary

CASES = 1000
# What fits on one sheet: by the number of tasks, the arms of each; or else a line for each task.
_ARMS_SHOWN = {1: 12, 2: 4}
_TASKS_IN_FULL, _TASKS_SHOWN = 6, 22
_CAUTIONS_SHOWN = 3
_ALERT_BUDGET = 0.1
_ERRORS = {
    "any_error": "with a clinical error",
    "called_normal": f"no finding named, of {CASES:,} abnormal",
    "judged_significant_error": "with an error that the judge found",
}


@dataclass(frozen=True)
class Finding:
    """One task on the page."""

    analysis: Analysis
    question: str
    answer: str
    more: str
    warning: str
    table: TextTable


@dataclass(frozen=True)
class Committee:
    """The page. It has `findings` or, where they would not fit, an `overview` of the tasks."""

    findings: Sequence[Finding]
    overview: TextTable | None
    limits: Sequence[str]
    tasks_left_out: int

    @property
    def has_room(self) -> bool:
        """Whether it fits its sheet in larger type too."""
        return len(self.findings) == 1 and len(self.findings[0].table.rows) <= _ARMS_SHOWN[2] + 1


def committee(report: Report) -> Committee:
    """Of many tasks, those that have a reference are the ones that somebody has to decide on."""
    shown = list(report.analyses)
    if len(shown) not in _ARMS_SHOWN:
        shown = [x for x in shown if x.section.reference] or shown
    shown = shown[:_TASKS_SHOWN]
    arms = _ARMS_SHOWN.get(len(shown))
    findings = (
        [Finding(x, question(x), *answer(x), warning(x), _table(x, arms)) for x in shown]
        if arms
        else []
    )
    overview = None if arms else _overview(shown)
    return Committee(findings, overview, _limits(report, shown), len(report.analyses) - len(shown))


def question(analysis: Analysis) -> str:
    """What is asked of a task, and how it is decided."""
    section, headline, pairs = analysis.section, analysis.headline, analysis.against_reference
    if section.reference and pairs:
        subject = (
            listed(pair.a.label for pair in pairs)
            if len(pairs) < 3
            else f"any of the {len(pairs)} others"
        )
        margin = section.margins.get(headline.name)
        within = f", or at least no worse, within a margin of {margin:g}" if margin else ""
        asked = f"Is {subject} better than {section.reference.label}{within}?"
    elif (count := len(analysis.contenders)) > 1:
        asked = f"Which of {count} models does this best?"
    else:
        asked = f"How well does {analysis.contenders[0].label} do this?"
    cases = max((x.cases or [] for x in analysis.summaries), key=len)
    events = f", {count_text(section, cases)} of them with the outcome" if cases else ""
    data = "invented data" if section.synthetic else wording.data_name(analysis)
    return f"{asked} Decided by {meaning(headline)}, on {_size(analysis)} cases of {data}{events}."


def answer(analysis: Analysis) -> tuple[str, str]:
    """The answer in a sentence, and what must be said with it."""
    reference, pairs = analysis.section.reference, analysis.against_reference
    if not reference or not pairs:
        verdict, sentences = wording.verdict_of(analysis)
        return f"{verdict}.", " ".join(sentences)
    groups: dict[tuple[int, str], list[Difference]] = {}
    for pair in pairs:
        groups.setdefault(_relation(pair), []).append(pair)
    sentences = []
    for (_, relation), members in sorted(groups.items()):
        verb, arms = "is" if len(members) == 1 else "are", names(pair.a for pair in members)
        sentences.append(f"{arms} {relation.format(be=verb, reference=reference.label)}.")
    first = sentences.pop(0)
    open_pairs = [pair for pair in pairs if not pair.winner and not pair.within_margin]
    if needed := wording.would_tell(pair.n_needed for pair in open_pairs):
        total = analysis.section.facts.get("split_samples", analysis.section.facts["total_samples"])
        short = any((pair.n_needed or 0) > total for pair in open_pairs)
        sentences.append(
            f"About {needed} cases would tell{f'; the data has {total:,}' if short else ''}."
        )
    if needed := wording.would_tell(pair.n_for_margin for pair in open_pairs):
        sentences.append(f"About {needed} cases could show that any loss is within the margin.")
    adequate = [pair.a for pair in pairs if pair.winner is pair.a or pair.within_margin]
    return first, " ".join([*sentences, *_choice(analysis, adequate), *_baseline(analysis)])


def _choice(analysis: Analysis, arms: Sequence[Arm]) -> list[str]:
    """Which to take, of several arms that would all do."""
    if len(arms) < 2:
        return []
    rivals = analysis.rivals(leader := analysis.leader(arms))
    if level := [arm for arm in arms if arm in rivals and rivals[arm].winner is not leader]:
        return [f"{leader.label} is not shown to be better than {names(level, 'or')}."]
    return [f"Of those, {leader.label} is best."]


def warning(analysis: Analysis) -> str:
    """What likeness of wording, or the deciding measure, hides about clinical errors."""
    sentences: list[str] = []
    reversals = (both for view in analysis.by_measure for both in view.reversals)
    for overlap, errors in reversals:
        if errors.winner and errors.family != "baselines" and not sentences:
            sentences.append(
                f"{overlap.leader.label} sounds more like the original than {errors.leader.label} "
                f"does ({overlap.measure.title}), but is clinically worse."
            )
    told = {pair.a for pair in analysis.against_reference if pair.winner is pair.b}
    for view in (view for view in analysis.by_measure[1:] if view.headline.clinical):
        worse = [x for x in view.against_reference if x.winner is x.b and x.a not in told]
        if worse:
            told |= {pair.a for pair in worse}
            sentences.append(
                f"By {view.headline.title}, {names(pair.a for pair in worse)} "
                f"{'are' if worse[1:] else 'is'} worse than {worse[0].b.label}."
            )
    return " ".join(sentences)


def _relation(pair: Difference) -> tuple[int, str]:
    """An arm's standing to the reference, the best first, as the end of a sentence."""
    if pair.winner is pair.a:
        return 0, "{be} better than {reference}"
    if pair.within_margin:
        shown = "worse than {reference}, but" if pair.winner else "no worse than {reference},"
        return 1, f"{{be}} {shown} within the margin of {pair.margin:g}"
    if pair.winner:
        return 3, "{be} worse than {reference}"
    if pair.withheld:
        return 4, f"cannot be judged against {{reference}}: {pair.withheld}"
    return 2, "may be better or worse than {reference}: these cases cannot tell"


def _baseline(analysis: Analysis) -> list[str]:
    """Whether a classic method does as well as the best of the user's arms."""
    baselines = [arm for arm in analysis.measured if arm.automatic]
    if not baselines:
        return []
    best, leader = analysis.leader(baselines), analysis.leader()
    pair = analysis.rivals(leader)[best]
    if pair.winner is leader:
        return []
    if pair.winner:
        return [f"{_row_name(best)} is better than {leader.label}."]
    if pair.has_leader and pair.leader is best:
        return [f"{_row_name(best)} does better than {leader.label} here, but that may be chance."]
    return [f"{leader.label} is not shown to be better than {plain_name(best)}."]


def _row_name(arm: Arm) -> str:
    return wording.capitalised(plain_name(arm)) if arm.automatic else arm.label


def _size(analysis: Analysis) -> str:
    sizes = sorted(len(arm.ids) for arm in analysis.contenders)
    return " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes[0], sizes[-1])))


def _table(analysis: Analysis, most: int) -> TextTable:
    section, headline = analysis.section, analysis.headline
    chosen = analysis.foremost(most, baselines=1)
    summaries = sorted(
        (x for x in analysis.ranked if x.arm in chosen), key=lambda x: x.arm.automatic
    )
    columns: dict[str, Sequence[Cell]] = {
        wording.capitalised(headline.title): [x.figures.get(headline.name, "-") for x in summaries]
    }
    if section.reference:
        pairs = {pair.a: pair for pair in analysis.rivals(section.reference).values()}
        columns[f"Against {section.reference.label}"] = [
            _standing(pairs[x.arm]) if x.arm in pairs else "-" for x in summaries
        ]
    harms, note = _errors(analysis, summaries) or _alerts(analysis, summaries) or ({}, "")
    columns |= harms | {"No usable answer": [_count(1 - x.shares["answered"]) for x in summaries]}
    asked = [x for x in summaries if not x.arm.is_baseline]
    if asked:
        columns["Cost"] = [_cost(x) if x in asked else "-" for x in summaries]
        columns["Waiting time"] = [_wait(x) if x in asked else "-" for x in summaries]
    notes = [
        f"{'Counts, cost and time' if asked else 'Counts'} are for {CASES:,} cases.",
        "Small figures are 95% intervals.",
        note,
    ]
    if left_out := sum(not arm.automatic for arm in section.arms if arm not in chosen):
        notes.append(f"The next page shows {left_out} more.")
    rows = zip((_row_name(x.arm) for x in summaries), *columns.values(), strict=True)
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


def _alerts(
    analysis: Analysis, summaries: Sequence[ArmSummary]
) -> tuple[dict[str, Sequence[Cell]], str] | None:
    every = analysis.views.alerts
    if not every:
        return None
    budget = min({x.budget for x in every}, key=lambda x: (abs(x - _ALERT_BUDGET), x))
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


def _overview(analyses: Sequence[Analysis]) -> TextTable:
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
        start = analysis.title, said, _size(analysis)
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


def _limits(report: Report, shown: Sequence[Analysis]) -> list[str]:
    answers = [x.section.answer for x in shown]
    limits = [
        "These are past cases. Results may differ at another site, and after a model is updated.",
        '"Cannot tell" does not mean "the same". Each "better", "worse" or "no worse" passed a '
        "test that chance alone passes at most 1 time in 20.",
    ]
    if any(FINDINGS.leading[0] in x.leading for x in answers):
        limits.append(
            "Errors were found by rules that know 20 chest findings, against the original report, "
            "and not by a clinician. The rules do not weigh harm, and miss other findings."
        )
    elif any(isinstance(x, Summary) and JUDGED.leading[0] not in x.leading for x in answers):
        limits.append("Summaries were scored on shared words, which says nothing about safety.")
    if any(not known for x in shown for known in x.judges.values()):
        limits.append("The judge is a model, and has not been checked against clinicians.")
    if any(isinstance(x, Prediction) for x in answers):
        limits.append("That a prediction is accurate does not show that acting on it helps.")
    if any(summary.few for x in shown for summary in x.summaries):
        limits.append(
            "Some figures rest on under 10 cases or events, so their intervals are too narrow."
        )
    remarks = report.remarks
    if len(shown) < len(report.analyses):
        starts = tuple(f"{x}{y.section.name}" for x in ("", "Not run: ") for y in shown)
        remarks = [remark for remark in remarks if remark.startswith(starts)]
    most = _CAUTIONS_SHOWN if len(shown) <= _TASKS_SHOWN / 2 else 0
    # Of one task, its name need not be repeated.
    limits += [
        x.removeprefix(f"{shown[0].section.name}: ") if not shown[1:] else x for x in remarks[:most]
    ]
    if more := len(remarks[most:]):
        limits.append(f"Further cautions, which the next page lists: {more}.")
    return limits
