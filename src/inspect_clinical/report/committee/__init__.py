"""The report's first page: the question and its answer, in words that need no statistician."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspect_clinical.comparison.analysis import Analysis, Report
from inspect_clinical.report.committee.answers import answer, question, warning
from inspect_clinical.report.committee.tables import arms_table, overview_table
from inspect_clinical.report.text_table import TextTable
from inspect_clinical.report.wording import capitalised
from inspect_clinical.scorers.findings import FINDINGS
from inspect_clinical.scorers.judged import JUDGED
from inspect_clinical.scorers.prediction import Prediction
from inspect_clinical.scorers.summary import Summary

# What fits on one sheet: by the number of tasks, the arms of each; or else a line for each task.
_ARMS_SHOWN = {1: 12, 2: 4}
_TASKS_SHOWN = 22
_CAUTIONS_SHOWN = 3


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
        [Finding(x, question(x), *answer(x), warning(x), arms_table(x, arms)) for x in shown]
        if arms
        else []
    )
    overview = None if arms else overview_table(shown)
    return Committee(findings, overview, _limits(report, shown), len(report.analyses) - len(shown))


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
    limits += [x if shown[1:] else _without_task(x, shown[0]) for x in remarks[:most]]
    if more := len(remarks[most:]):
        limits.append(f"Further cautions, which the next page lists: {more}.")
    return limits


def _without_task(remark: str, analysis: Analysis) -> str:
    """As a sentence, unless a capital would change an arm's name."""
    section = analysis.section
    rest = remark.removeprefix(f"{section.name}: ")
    labels = tuple(f"{arm.label}{x}" for arm in (*section.arms, *section.empty) for x in " ,")
    is_plain = rest != remark and rest.split()[0].isalpha() and not rest.startswith(labels)
    return capitalised(rest) if is_plain else rest
