import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from inspect_ai.log import read_eval_log, write_eval_log
from sklearn.metrics import average_precision_score, roc_auc_score
from support.icu_ward import ward, ward_rows
from support.runs import figures, output, run, scores, scripted

from inspect_clinical.metrics import bootstrap
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.figures import estimates, log_figures
from inspect_clinical.scorers.rows import Row, row_of
from inspect_clinical.study.rescore import rescore
from inspect_clinical.tasks import scorer
from inspect_clinical.tasks.icu import ANSWERS

REPLIES = [
    ("Probability: 0.9", "answered", 0.9),
    ("maybe 0.9</think>20%", "answered", 0.2),
    ("At 48 hours, lactate is 0.9; I cannot estimate.", "abstained", None),
    ("Probability: 7", "unreadable", None),
    (output("<think>maybe 0.9", "max_tokens"), "truncated", None),
    (output("Probability: 0.1", "max_tokens"), "truncated", None),
    (output("Probability: 0.4", "content_filter"), "refused", None),
    (output("0.9 million tokens is too long", "model_length"), "overflowed", None),
    (RuntimeError("down"), "errored", None),
    *((f"{n / 10}", "answered", n / 10) for n in range(9)),
]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return ward(tmp_path_factory.mktemp("ward"))


def run_in_turn(task, cohort, replies, **arguments):
    """The log, and the scores in the order of the replies."""
    order = {}
    model = scripted(lambda text: replies[order.setdefault(text, len(order))])
    options = {"limit": len(replies), "fail_on_error": False, "max_tokens": 50}
    log = run(f"icu_{task}", model, options, data=str(cohort.folder), **arguments)
    samples = sorted(log.samples, key=lambda sample: order[sample.messages[0].text])
    return log, [sample.scores["icu"] for sample in samples]


def rows(labels, predictions, clusters=None):
    return [
        Row(
            f"{n:04}",
            1,
            str(cluster),
            Status.ANSWERED,
            {},
            {"label": y, "prediction": p, "filled": np.zeros_like(y, bool).tolist()},
        )
        for n, (y, p, cluster) in enumerate(
            zip(labels, predictions, clusters or range(len(labels)), strict=True)
        )
    ]


def results(task, rows, resample):
    answer = ANSWERS[task].with_options({"resample": resample})
    return log_figures(answer, answer.resampled(rows), None)


def test_every_sample_is_scored_and_the_answered_stand_beside_the_filled(cohort):
    log, found = run_in_turn("mortality", cohort, [reply for reply, _, _ in REPLIES])
    prevalence = round(cohort.samples("mortality", "train")["label"].mean(), 6)
    assert [s.metadata["status"] for s in found] == [status for _, status, _ in REPLIES]
    stats = [s.metadata["stats"] for s in found]
    assert [(s["prediction"], s["filled"]) for s in stats] == [
        (prevalence, True) if given is None else (given, False) for _, _, given in REPLIES
    ]
    truth = dict(cohort.samples("mortality", "test").select("id", "label").iter_rows())
    assert {name: s.metadata["stats"]["label"] for name, s in scores(log).items()} == truth
    y, p, filled = (np.array([s[key] for s in stats]) for key in ("label", "prediction", "filled"))
    expected = {
        "auroc": roc_auc_score(y, p),
        "average_precision": average_precision_score(y, p),
        "auroc_answered": roc_auc_score(y[~filled], p[~filled]),
        "auroc_answered_n": 11,
        "filled": 7 / 18,
        "truncated": 2 / 18,
        "n": 18,
        "positives": y.sum(),
        "distinct_scores": 11,
    }
    assert {name: figures(log)[name] for name in expected} == pytest.approx(expected)
    stored = [row_of(name, score) for name, score in scores(log).items()]
    alone = results("mortality", [row for row in stored if not row.stats["filled"]], "patient")
    for end in ("ci_low", "ci_high"):
        assert figures(log)[f"auroc_answered_{end}"] == alone[f"auroc_{end}"]


def test_a_missing_stay_takes_the_training_median(cohort):
    log, found = run_in_turn(
        "length_of_stay", cohort, ["About 2 days", "Unknown.", "1e300", "9" * 60]
    )
    median = cohort.samples("length_of_stay", "train")["label"].median()
    assert [s.metadata["stats"]["prediction"] for s in found] == pytest.approx([48, *[median] * 3])
    assert [s.answer for s in found] == ["48", None, None, None]
    assert figures(log)["mae_answered"] == pytest.approx(abs(48 - found[0].value["label"]))


def test_a_phenotype_that_is_left_out_takes_its_prevalence_and_is_counted(cohort):
    log, found = run_in_turn("phenotyping", cohort, ["Shock: 0.9\nSepsis: 0.1", "shock: 0.3", "?"])
    sepsis, shock = cohort.samples("phenotyping", "train")["label"].to_numpy().mean(axis=0).round(6)
    stats = [s.metadata["stats"] for s in found]
    assert [s["prediction"] for s in stats] == [[0.1, 0.9], [sepsis, 0.3], [sepsis, shock]]
    assert [s["filled"] for s in stats] == [[False, False], [True, False], [True, True]]
    assert stats[0]["phenotypes"] == ["sepsis", "shock"]
    assert (figures(log)["phenotypes_left_out"], figures(log)["filled"]) == (1, 0.5)


def test_a_baseline_is_read_back_whatever_a_hospital_calls_its_phenotypes(tmp_path):
    names = [
        "1",
        "2",
        "A",
        "icd 250.1",
        "icd 250",
        "Type_2_diabetes",
        "confidence",
        "none",
        "心不全",
    ]
    stays, events = ward_rows(patients=40)
    for number, stay in enumerate(stays):
        stay |= {f"phenotype_{name}": int(number > 4 * k) for k, name in enumerate(names)}
    cohort = ward(tmp_path, stays, events)
    log = run("icu_phenotyping", "baseline/constant", {"limit": 1}, data=str(cohort.folder))
    assert len(cohort.phenotypes) == len(names) + 2
    assert log.samples[0].scores["icu"].metadata["stats"]["filled"] == [False] * 11


@pytest.mark.parametrize("task", ["decompensation", "phenotyping"])
def test_rescoring_in_another_order_changes_nothing(cohort, task):
    log = run(f"icu_{task}", "baseline/logistic", data=str(cohort.folder), rows=18, resample="row")
    expected = figures(log)
    stored = [row_of(name, score) for name, score in scores(log).items()]
    # With the run's own clusters: a sum in another order can differ in its last digit.
    answer = ANSWERS[task].with_options({"resample": "row"})
    assert estimates(answer.resampled(stored), answer.statistic).items() <= expected.items()
    log.samples.reverse()
    write_eval_log(log, log.location)
    again, _ = rescore(Path(log.location), None, {})
    assert figures(again) == expected


def test_rescoring_an_unscored_run(cohort):
    arguments = {"data": str(cohort.folder), "resample": "row"}
    log = run("icu_mortality", "baseline/logistic", {"score": False}, **arguments)
    again, _ = rescore(Path(log.location), None, {})
    scored = figures(run("icu_mortality", "baseline/logistic", **arguments))
    assert figures(again) == pytest.approx(scored, rel=0, abs=0, nan_ok=True)


def test_undefined_figures_say_why(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(scorer.logger, "warning", warnings.append)
    stays, events = ward_rows(patients=12)
    survivors = [stay | {"mortality": 0, "death_hours": ""} for stay in stays]
    log, _ = run_in_turn("mortality", ward(tmp_path, survivors, events), ["0.1", "0.2", "0.3"])
    found, reasons = figures(log), read_eval_log(log.location).eval.metadata["undefined"]
    assert all(math.isnan(found[name]) for name in ("auroc", "auroc_ci_low", "auroc_answered"))
    assert reasons["auroc"] == "there is no positive case among the 3 scored"
    assert not [name for name in found if " undefined" in name]
    assert found["brier"] == pytest.approx(0.14 / 3)
    assert "no positive case" in warnings[0]


def test_a_phenotype_with_one_class_leaves_the_macro_mean_and_is_counted():
    scored = rows([[0, 0], [1, 0]], [[0.1, 0.5], [0.9, 0.5]])
    found, reasons = (
        results("phenotyping", scored, "patient"),
        ANSWERS["phenotyping"].undefined(scored),
    )
    assert (found["macro_auroc"], found["macro_auroc_labels"]) == (1, 1)
    assert reasons["auroc_2"] == "there is no positive case among the 2 scored"
    assert 4800 < found["macro_auroc_undefined_replicates"] < 5200


def test_patients_give_wider_intervals_than_rows_and_epochs_change_nothing():
    errors = np.repeat(np.random.default_rng(0).uniform(0, 40, 20), 25)
    hours = rows([50.0] * 500, (50 + errors).tolist(), [n // 25 for n in range(500)])
    by_patient, by_row = (results("length_of_stay", hours, unit) for unit in ("patient", "row"))
    wide, narrow = (found["mae_ci_high"] - found["mae_ci_low"] for found in (by_patient, by_row))
    assert wide == pytest.approx(5 * narrow, rel=0.15)
    twice = hours + [replace(row, epoch=2) for row in hours]
    assert results("length_of_stay", twice, "patient") == pytest.approx(by_patient)


def test_the_bootstrap_runs_once(cohort, monkeypatch):
    calls, draw = [], bootstrap.draw_counts
    monkeypatch.setattr(
        bootstrap, "draw_counts", lambda *given: calls.append(given) or draw(*given)
    )
    run("icu_mortality", "baseline/constant", data=str(cohort.folder))
    assert calls == [(15, 10_000)]
