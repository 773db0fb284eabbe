"""The reader against people's labels, on the reports and sentences that it was not tuned on."""

import numpy as np
import pytest
from sklearn.metrics import f1_score
from support import finding_accuracy, negex
from support.finding_accuracy import MAIN, TARGETS

pytestmark = pytest.mark.slow


def test_findings_agree_with_the_mesh_codes(real_data):
    result = finding_accuracy.agreement(real_data, held_out=True)
    coded, read, figures = result.coded[:, :MAIN], result.read[:, :MAIN], result.figures()
    assert (len(coded), coded.sum()) == (749, 417)
    for average in ("micro", "macro"):
        assert figures[f"{average} F1"] == pytest.approx(f1_score(coded, read, average=average))
    assert {name: figures[name] for name in TARGETS if figures[name] < TARGETS[name]} == {}


def test_negation_agrees_with_the_negex_kit(real_data):
    truth, found, is_held_out = finding_accuracy.negations(real_data)
    assert (len(truth), truth.sum()) == (2376, 491)
    assert sum(not negex.locate(row) for row in negex.rows(real_data)) == 11
    assert finding_accuracy.f1(truth, found) == pytest.approx(f1_score(truth, found))
    assert f1_score(truth, found) >= 0.94
    assert f1_score(truth[is_held_out], found[is_held_out]) >= 0.94


def test_planted_errors_are_named_and_rewordings_pass(real_data):
    for plant, right in finding_accuracy.plantings(real_data, held_out=True).items():
        assert len(right) >= 30, plant
        assert np.mean(right) > 0.95, plant


def test_real_chest_reports_are_in_scope(real_data):
    assert np.mean(finding_accuracy.in_scope(real_data, held_out=True)) >= 0.99
