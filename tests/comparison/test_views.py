import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix, precision_score, recall_score, roc_auc_score
from support.sections import compared, icu_arm, make_arm, section

from inspect_clinical.comparison.breakdowns import breakdowns
from inspect_clinical.comparison.views import views
from inspect_clinical.scorers.probability import IS_SCORE

GENERATOR = np.random.default_rng(0)
SCORES = GENERATOR.beta(1, 4, 1000)
LABELS = (GENERATOR.random(1000) < SCORES).astype(float)


def risk(scores=SCORES, labels=LABELS, restricted=False, **options):
    arms = [icu_arm("a", labels, scores, **options)]
    return section("icu_mortality", arms, restricted=restricted)


def test_curves_and_alerts_agree_with_scikit_learn():
    view = views(risk(), [0.1])
    roc, _, calibration, decision = (plot.lines[0] for plot in view.plots)
    assert np.trapezoid(roc[1], roc[0]) == pytest.approx(roc_auc_score(LABELS, SCORES), abs=0.002)
    observed, predicted = calibration_curve(LABELS, SCORES, n_bins=10, strategy="quantile")
    assert np.array(calibration) == pytest.approx(np.array([predicted, observed]))
    threshold, benefit = decision[0][20], decision[1][20]
    (_, false), (_, true) = confusion_matrix(LABELS, threshold <= SCORES)
    assert benefit == pytest.approx((true - false * threshold / (1 - threshold)) / 1000)
    top = np.sort(SCORES)[-100] <= SCORES
    expected = recall_score(LABELS, top), precision_score(LABELS, top)
    assert (view.alerts[0].sensitivity, view.alerts[0].ppv) == pytest.approx(expected)


def test_a_score_gets_no_calibration_no_decision_curve_and_no_brier_verdict():
    arms = [icu_arm(name, LABELS, SCORES) for name in ("score", "a", "b")]
    for row in arms[0].rows:
        row.stats[IS_SCORE] = True
    plots = views(section("icu_mortality", arms[:2]), [0.1]).plots
    assert [sorted(plot.lines) for plot in plots] == [[0, 1], [0, 1], [1], [1]]
    alone = views(section("icu_mortality", arms[:1]), [0.1])
    assert ([x.title for x in alone.plots], len(alone.alerts)) == (["ROC", "Precision-recall"], 1)
    found = compared("icu_mortality", arms, 50)
    assert (len(found["auroc"]), [(x.a, x.b) for x in found["brier"]]) == (3, [tuple(arms[1:])])


def test_a_constant_score_catches_only_its_budget():
    (alerts,) = views(risk(np.full(1000, 0.2)), [0.1]).alerts
    assert (alerts.sensitivity, alerts.ppv) == pytest.approx((0.1, LABELS.mean()))


def test_curves_on_few_restricted_cases_are_withheld():
    labels = (np.arange(1000) < 10).astype(float)
    assert views(risk(labels=labels), [0.1]).plots
    view = views(risk(labels=labels, restricted=True), [0.1])
    assert (view.plots, view.alerts, view.withheld) == ([], [], True)


@pytest.mark.parametrize(
    ("restricted", "shown"), [(True, ["big"]), (False, ["big", "just", "small"])]
)
def test_groups_are_sized_in_patients_and_not_hours(restricted, shown):
    patients = np.arange(1000) // 10
    groups = [{"ward": "small" if p < 10 else "just" if p < 21 else "big"} for p in patients]
    made = risk(restricted=restricted, clusters=patients, groups=groups)
    (found,) = breakdowns(made, [])
    assert ([group.name for group in found.groups], found.withheld) == (shown, 3 - len(shown))
    assert found.groups[0].figures[0].value == pytest.approx(
        roc_auc_score(LABELS[210:], SCORES[210:])
    )


def test_the_stay_table_counts_true_against_predicted_bins():
    arm = icu_arm("a", [10.0] * 11 + [400.0] * 3, [24.0] * 11 + [200.0] * 3)
    for restricted, cells in ((False, ("11", "3", "0")), (True, ("*", "*", "0"))):
        table = views(section("icu_length_of_stay", [arm], restricted=restricted), []).stay_tables[
            0
        ]
        assert (table[0][1], table[9][8], table[1][0]) == cells


def test_accuracy_against_coverage_takes_the_surest_first():
    pairs = [(0.9, 1), (0.9, 1), (0.6, 0), (0.6, 1), (None, 0)]
    arm = make_arm("a", [{"confidence": sure, "correct": right} for sure, right in pairs])
    (plot,) = views(section("clinicbench_medqa", [arm]), []).plots
    assert np.array(plot.lines[0]).tolist() == [[0.4, 0.8], [1, 0.75]]
