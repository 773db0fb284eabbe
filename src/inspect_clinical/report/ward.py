"""The tables and sentences of recalibration and alerts."""

import math
from collections.abc import Iterator, Sequence

from inspect_clinical.comparison.analysis import Analysis
from inspect_clinical.comparison.policy import AFTER, name_at
from inspect_clinical.comparison.suppression import HIDDEN, HIDDEN_NOTE, SMALLEST_GROUP
from inspect_clinical.comparison.ward import FIT, RECALIBRATED, THRESHOLD, ArmOnWard, Ward
from inspect_clinical.metrics.alerts import BY_SAMPLE, BY_STAY, Target
from inspect_clinical.metrics.calibration import FEWEST, INTERCEPT, SLOPE, ZERO
from inspect_clinical.report.text_table import Cell, TextTable
from inspect_clinical.report.wording import names, number
from inspect_clinical.scorers.figures import Figure

_TITLES = {
    "brier": "Brier score",
    SLOPE: "calibration slope",
    INTERCEPT: "calibration intercept",
    "alert_share": "share that raise an alert",
    "sensitivity": "sensitivity",
    "ppv": "PPV",
    "alerts_per_event": "alerts for each event caught",
    "alerts_per_100_patient_days": "alerts for 100 patient-days",
    "alert_hours_per_100_patient_days": "hours on alert for 100 patient-days",
    "deaths_caught": "share of deaths caught",
    "alerts_per_death_caught": "alerts for each death caught",
    "hours_of_warning": "mean hours of warning",
}
_BY_STAY = (
    "Above the patient-days, each hour counts by itself. From there on, an alert lasts until the "
    "risk falls under the threshold, a death is caught by an alert in its last 24 hours, and the "
    "warning runs from the first such hour."
)


def aim_of(target: Target) -> str:
    """What a threshold was chosen for, as the end of a sentence."""
    return f"a {'budget' if target.kind == 'budget' else 'sensitivity'} of {target.share * 100:g}%"


def ward_tables(analysis: Analysis) -> list[TextTable]:
    """Each has a column for each arm."""
    if not (ward := analysis.ward):
        return []
    if all(arm.policy.lacking for arm in ward.arms):
        note = " ".join(_reasons(analysis, ward, FIT[0]))
        return [TextTable("Recalibration and alerts", [], [], note)]
    return [_recalibration(analysis, ward), *(_alerts(analysis, ward, x) for x in ward.targets)]


def _header(analysis: Analysis, *first: str) -> list[str]:
    return [*first, *(arm.label for arm in analysis.section.arms)]


def _rows(analysis: Analysis, ward: Ward, title: str, name: str) -> Iterator[list[Cell]]:
    """A figure's row, and that of its difference from the reference."""
    yield [title, *(arm.figures.get(name, HIDDEN) for arm in ward.arms)]
    reference = analysis.section.reference
    if reference and any(name in arm.differences for arm in ward.arms):
        yield ["... minus the reference", *(x.differences.get(name, "-") for x in ward.arms)]


def _reasons(analysis: Analysis, ward: Ward, name: str) -> list[str]:
    pairs = list(zip(analysis.section.arms, (x.reason(name) for x in ward.arms), strict=True))
    return [
        f"Undefined for {names(arm for arm, own in pairs if own == reason)}: {reason}."
        for reason in dict.fromkeys(reason for _, reason in pairs if reason)
    ]


def _digits(figure: Figure) -> str:
    """Enough to put to use."""
    if 0.999 < figure.value < 1:  # As token risks can be.
        return str(figure.value)
    return "undefined" if math.isnan(figure.value) else f"{figure.value:z.6g}"


def _recalibration(analysis: Analysis, ward: Ward) -> TextTable:
    rows: list[Sequence[Cell]] = []
    for after in RECALIBRATED:
        title = _TITLES[name := after.removesuffix(AFTER)]
        rows.append([f"{title}, before", *(x.figures.get(name, "-") for x in analysis.summaries)])
        rows += _rows(analysis, ward, f"{title}, after", after)
    for title, name in zip(("fitted intercept, a", "fitted slope, b"), FIT, strict=True):
        rows.append([title, *(_digits(arm.figures[name]) for arm in ward.arms)])
    rows.append(["validation samples (cases)", *(_learnt(analysis, arm) for arm in ward.arms)])
    if any(arm.policy.patients < arm.policy.cases for arm in ward.arms):
        rows.append(["... patients with those cases", *(_whose(analysis, x) for x in ward.arms)])
    note = (
        "The new risk has log odds of a + b x, where x is the old risk's log odds, or a score as "
        "it is. a and b were fitted on the validation split, and the other figures are the test "
        "split's. A slope of 1 and an intercept of 0 are right; a slope under 1 means that the "
        "risks are too extreme, and an intercept under 0 that they are too high."
    )
    notes = " ".join([note, *_reversed(analysis), *_reasons(analysis, ward, FIT[0])])
    return TextTable("Before and after recalibration", _header(analysis, ""), rows, notes)


def _learnt(analysis: Analysis, arm: ArmOnWard) -> str:
    policy = arm.policy
    rarer = min(policy.patients, policy.samples - policy.cases)
    cases = (
        HIDDEN if analysis.section.restricted and rarer < SMALLEST_GROUP else f"{policy.cases:,}"
    )
    return f"{policy.samples:,} ({cases})" if policy.samples else "-"


def _whose(analysis: Analysis, arm: ArmOnWard) -> str:
    patients = arm.policy.patients
    is_small = analysis.section.restricted and patients < SMALLEST_GROUP
    return "-" if not arm.policy.samples else HIDDEN if is_small else f"{patients:,}"


def _reversed(analysis: Analysis) -> list[str]:
    arms = [arm for arm in analysis.section.arms if arm.generation.settings.get("reverse")]
    said = "read minus the score, since it is reversed: at or above -6 means 6 or under."
    return [f"For {names(arms)}, {said}"] if arms else []


def _alerts(analysis: Analysis, ward: Ward, target: Target) -> TextTable:
    threshold, by_stay = name_at(THRESHOLD, target), any(arm.by_stay for arm in ward.arms)
    rows: list[Sequence[Cell]] = [
        ["threshold", *(_digits(x.figures[threshold]) for x in ward.arms)]
    ]
    for name in (*BY_SAMPLE, *(BY_STAY if by_stay else ())):
        rows += _rows(analysis, ward, _TITLES[name], name_at(name, target))
    notes = _reasons(analysis, ward, threshold)
    if target == ward.targets[0]:
        notes[:0] = [
            "An arm's own risk or score raises an alert at or above its threshold, which was "
            "chosen on the validation split. A missing answer raises none.",
            *_reversed(analysis),
            *([_BY_STAY] if by_stay else []),
        ]
    if any(HIDDEN in row for row in rows):
        notes.append(HIDDEN_NOTE)
    caption = f"Alerts at thresholds fixed for {aim_of(target)}"
    return TextTable(caption, _header(analysis, ""), rows, " ".join(notes))


def in_brief(analysis: Analysis) -> TextTable | None:
    """A line for each arm, for a terminal."""
    ward = analysis.ward
    if not ward or all(arm.policy.lacking for arm in ward.arms):
        return None
    shown = ["sensitivity", "ppv"]
    if any(arm.by_stay for arm in ward.arms):
        shown = ["deaths_caught", "alerts_per_100_patient_days"]
    rows: list[Sequence[Cell]] = []
    for summary in analysis.ranked:
        own = ward.arms[analysis.section.arms.index(summary.arm)].figures
        before = number(summary.figures["brier"].value) if "brier" in summary.figures else "-"
        alerts = (own.get(name_at(name, ward.main), HIDDEN) for name in shown)
        rows.append([summary.arm.label, before, number(own[RECALIBRATED[0]].value), *alerts])
    caption = f"Recalibrated on validation, with thresholds chosen there for {aim_of(ward.main)}:"
    return TextTable(caption, ["model", "brier", RECALIBRATED[0], *shown], rows)


def group_tables(analysis: Analysis) -> list[TextTable]:
    """For each kind of group, the calibration and any sensitivity, with a column for each arm."""
    titles = {name: _TITLES[name] for name in (SLOPE, INTERCEPT)}
    subject, notes = "Calibration", []
    if (ward := analysis.ward) and not all(arm.policy.lacking for arm in ward.arms):
        titles = {name_at("sensitivity", ward.main): "sensitivity"} | {
            name + AFTER: title for name, title in titles.items()
        }
        subject = "Sensitivity and calibration"
        notes = [f"At the thresholds for {aim_of(ward.main)}, and after recalibration."]
    tables = []
    for kind in dict.fromkeys(group.by for group in analysis.risk_groups):
        groups = [group for group in analysis.risk_groups if group.by == kind]
        # A score has no calibration, which is not the same as one that is withheld.
        absent = [HIDDEN if ward or SLOPE in x.figures else "-" for x in analysis.summaries]
        rows: list[Sequence[Cell]] = [
            [title, group.name, *(x.get(name, y) for x, y in zip(group.arms, absent, strict=True))]
            for name, title in titles.items()
            for group in groups
            if any(name in arm for arm in group.arms)
        ]
        own = list(notes)
        if any(math.isnan(x.value) for row in rows for x in row if isinstance(x, Figure)):
            own.append(f"A fit needs {FEWEST} patients of each outcome, and risks that differ.")
        if analysis.section.restricted:
            own.append(f"{HIDDEN_NOTE} So is a group that has no row.")
        tables.append(
            TextTable(f"{subject} by {kind}", _header(analysis, "", kind), rows, " ".join(own))
        )
    return tables


def method(analysis: Analysis) -> list[str]:
    """The sentences of a risk task's methods."""
    if not any(SLOPE in summary.figures for summary in analysis.summaries) and not analysis.ward:
        return []
    sentences = [
        "The calibration slope is that of a logistic regression on the risks' log odds, and the "
        f"intercept is fitted with the slope held at 1. A risk of 0 counts as {ZERO:g}, or as half "
        "the odds of the lowest other risk if that is less, and 1 likewise. Each resample takes "
        "one Newton step from the whole sample's fit."
    ]
    if (ward := analysis.ward) and not all(arm.policy.lacking for arm in ward.arms):
        sentences.append(
            "Each arm's logistic recalibration and alert thresholds were fixed on the validation "
            "split and applied to the test split. Their intervals resample test patients, and "
            "leave out the uncertainty of that choice."
        )
    return sentences
