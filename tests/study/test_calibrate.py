"""`--calibrate`, from the command to the report's figures."""

import csv
import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, precision_score, recall_score
from support.chat import MODEL, rejection
from support.icu_ward import ward, ward_rows

from inspect_clinical import ClinicalError, compare, run_study, scores
from inspect_clinical.cli import main

FIXED = r"^(threshold|recalibration_)"


def rows(patients=160):
    """Each stay has a noisy score in points, and an overconfident risk."""
    (stays, events), generator = ward_rows(patients=patients), np.random.default_rng(0)
    for stay in stays:
        points, odds = 2 * stay["mortality"] + generator.normal(size=2) * (2, 1.3)
        stay |= {"points": round(20 + 3 * points), "risk": expit(3 * odds - 1)}
    return stays, events


def study(folder, stays, events, arms=None, **keys):
    task = {"task": "icu_mortality", "calibrate": True, **keys}
    task["args"] = {"data": str(ward(folder, stays, events).folder), "access": "open"}
    task["args"] |= keys.get("args", {})
    arms = arms or [{"name": name, "predictions": name} for name in ("risk", "points")]
    found = {"tasks": [task], "arms": arms, "log_dir": str(folder / "logs"), "baselines": False}
    return found | {"reference": arms[-1]["name"]}


def values(comparison, arm):
    return dict(comparison.results.filter(arm=arm)["metric", "value"].rows())


def command(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrated")
    return folder, run_study(study(folder, *rows(), alert_budget=0.3, sensitivity=[0.9]))


def test_the_figures_agree_with_scikit_learn(calibrated):
    table, sensitivities = pl.DataFrame(rows()[0]), {}
    held, test = table.filter(split="validation"), table.filter(split="test")
    for arm, scale in (("risk", logit), ("points", np.asarray)):
        found, labels = values(calibrated[1], arm), test["mortality"].to_numpy()
        x, new = (scale(part[arm].to_numpy())[:, None] for part in (held, test))
        model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
        risks = model.fit(x, held["mortality"]).predict_proba(new)[:, 1]
        expected = {
            "recalibration_intercept": model.intercept_[0],
            "recalibration_slope": model.coef_[0, 0],
            "brier_recalibrated": brier_score_loss(labels, risks),
        }
        cases = held.filter(mortality=1)[arm]
        thresholds = {
            "budget=0.3": min(t for t in held[arm] if (held[arm] >= t).mean() <= 0.3),
            "wanted_sensitivity=0.9": max(t for t in cases if (cases >= t).mean() >= 0.9),
        }
        for target, threshold in thresholds.items():
            alerted, women = test[arm].to_numpy() >= threshold, test["sex"].to_numpy() == "F"
            expected |= {
                f"threshold({target})": threshold,
                f"sensitivity({target})": recall_score(labels, alerted),
                f"sensitivity({target})(sex=F)": recall_score(labels[women], alerted[women]),
                f"ppv({target})": precision_score(labels, alerted),
                f"alerts_per_event({target})": 1 / precision_score(labels, alerted),
            }
        assert {name: found[name] for name in expected} == pytest.approx(expected)
        sensitivities[arm] = found["sensitivity(budget=0.3)"]
    found = values(calibrated[1], "risk")
    lead = sensitivities["risk"] - sensitivities["points"]
    assert found["sensitivity_difference(budget=0.3)"] == pytest.approx(lead)
    assert found["brier_recalibrated"] < found["brier"]


def test_changing_test_labels_changes_no_threshold_and_no_recalibration(calibrated, tmp_path):
    def flipped(split):
        stays, events = rows()
        for stay in [x for x in stays if x["split"] == split][:8]:
            dies = 1 - stay["mortality"]
            stay |= {"mortality": dies, "death_hours": stay["los_hours"] if dies else ""}
        asked = study(tmp_path / split, stays, events, alert_budget=0.3, sensitivity=0.9)
        return run_study(asked).results

    def fixed(results):
        return results.filter(pl.col("metric").str.contains(FIXED))["value"].to_list()

    before, after = calibrated[1].results, flipped("test")
    assert len(fixed(before)) == 8
    assert fixed(after) == fixed(before) != fixed(flipped("validation"))
    assert after.filter(metric="auroc")["value"][0] != before.filter(metric="auroc")["value"][0]


def test_the_logs_alone_give_the_same_report_and_the_study_repeats(calibrated):
    folder, first = calibrated
    again = compare(folder / "logs", reference="points", alert_budget=0.3, sensitivity=0.9)
    assert again.results.sort("arm", "metric").equals(first.results.sort("arm", "metric"))
    assert set(scores(folder / "logs")["variant"]) == {"split=test", "split=validation"}
    resolved = (folder / "logs/report/study.yaml").read_text()
    assert all(x in resolved for x in ("calibrate: true", "alert_budget:", "- 0.9"))
    page = (folder / "logs/report/index.html").read_text()
    assert all(x in page for x in ("Calibration, recalibrated", "Decision curve, recalibrated"))
    assert "set beforehand on other cases to alert on at most 30% of them" in page


def test_the_dry_run_counts_the_extra_calls_and_none_is_made_twice(server, tmp_path):
    server.script = lambda request: f"Probability: 0.{len(str(request['messages'])) % 9}"
    words = "run", "icu_mortality", "-T", "data=sample", "--model", MODEL, "--no-baselines"
    words += "--log-dir", tmp_path / "logs", "--limit", 50
    said = [line.split() for line in command(*words, "--calibrate", "--dry-run").splitlines()]
    assert ["icu_mortality", "(validation)", MODEL, "45"] in [line[:4] for line in said]
    assert ["all", MODEL, "95"] in [line[:3] for line in said]
    command(*words)
    assert len(server.requests) == 50
    assert "brier_recalibrated" in command(*words, "--calibrate")
    command(*words, "--calibrate", "--sensitivity", 0.5)
    assert len(server.requests) == 95
    assert "(wanted_sensitivity=0.5)" in (tmp_path / "logs/report/results.csv").read_text()


def test_failed_validation_calls_are_named_as_the_cause(server, tmp_path):
    words = "run", "icu_mortality", "-T", "data=sample", "--model", MODEL, "--no-baselines"
    words += "--log-dir", tmp_path / "logs", "--limit", 45, "--max-retries", 0
    server.script = lambda request: "Probability: 0.2"
    command(*words)
    down = rejection("Down.", 500)
    server.script = lambda request: down if len(server.requests) > 55 else "Probability: 0.2"
    CliRunner().invoke(main, list(map(str, [*words, "--calibrate"])))
    cautions = " ".join(compare(tmp_path / "logs").report.cautions)
    assert "undefined" in cautions
    assert "has failed calls, so give the same command again" in cautions
    assert "run more of it" not in cautions


def test_a_validation_run_of_its_own_is_not_asked_for_thresholds(tmp_path):
    for split in ("test", "validation"):
        words = "-T", "data=sample", "-T", f"split={split}", "--no-baselines", "--log-dir", tmp_path
        command("run", "icu_mortality", *words, "--model", "baseline/constant")
    found = compare(tmp_path, sensitivity=0.9)
    assert found.results.filter(metric="threshold(wanted_sensitivity=0.9)")["value"].len() == 1
    assert "no run on the validation split" not in " ".join(found.report.cautions)


def test_a_reversed_score_has_its_fit_and_threshold_explained(calibrated, tmp_path):
    stays, events = rows()
    arms = [{"name": "coma", "predictions": {"column": "coma", "reverse": True}}]
    found = run_study(study(tmp_path, [x | {"coma": -x["points"]} for x in stays], events, arms))
    expected = values(calibrated[1], "points")["recalibration_slope"]
    assert values(found, "coma")["recalibration_slope"] == pytest.approx(expected)
    assert (tmp_path / "logs/report/results.md").read_text().count("For coma, read minus the") == 2


def one_class(stay):
    return stay | {"mortality": 0, "death_hours": ""}


def few_events(stay):
    return stay if stay["stay"] < "S020" else one_class(stay)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (one_class, "has only one outcome; run more"),
        (few_events, "under 5 patients of one outcome; run more"),
    ],
)
def test_a_validation_split_that_cannot_serve_leaves_the_rest_standing(
    calibrated, tmp_path, change, words
):
    stays, events = rows()
    stays = [change(x) if x["split"] == "validation" else x for x in stays]
    found = run_study(study(tmp_path, stays, events))
    assert_undefined(found, "risk", words)
    assert values(found, "risk")["auroc"] == values(calibrated[1], "risk")["auroc"]
    assert words in (tmp_path / "logs/report/index.html").read_text()


def assert_undefined(comparison, arm, words):
    for name in ("brier_recalibrated", "threshold(budget=0.1)", "ppv(wanted_sensitivity=0.8)"):
        ((value, notes),) = comparison.results.filter(arm=arm, metric=name)["value", "notes"].rows()
        assert value is None
        assert words in notes
    assert words in " ".join(comparison.report.cautions)


def test_a_cohort_without_a_validation_split_says_how_to_get_one(tmp_path):
    stays, events = rows(60)
    found = run_study(study(tmp_path, [x | {"split": "test"} for x in stays], events))
    assert_undefined(found, "risk", "no validation split; build it with")
    assert values(found, "risk")["auroc"] > 0.7


def test_a_file_needs_validation_rows_and_the_other_arms_do_not_wait_for_it(tmp_path):
    stays, events = rows()
    arms = [{"name": "file", "predictions": str(tmp_path / "risks.csv")}]
    asked = study(
        tmp_path / "ward", stays, events, [*arms, {"name": "risk", "predictions": "risk"}]
    )
    for splits in (["test"], ["test", "validation"]):
        with (tmp_path / "risks.csv").open("w", newline="") as handle:
            own = [(x["stay"], round(x["risk"], 9)) for x in stays if x["split"] in splits]
            csv.writer(handle).writerows([("id", "reply"), *own])
        found = run_study(asked)
        expected = values(found, "risk")["brier_recalibrated"]
        if splits == ["test"]:
            assert_undefined(found, "file", "add those rows to its file")
    assert values(found, "file")["brier_recalibrated"] == pytest.approx(expected, abs=1e-5)


def test_decompensation_needs_all_hours_for_the_figures_by_stay(tmp_path):
    stays, events = rows(64)
    task = {"task": "icu_decompensation", "alert_budget": 0.4}
    asked = study(tmp_path, stays, events, [{"name": "risk", "predictions": "risk"}], **task)
    some = run_study(asked | {"limit": 300})
    assert values(some, "risk")["deaths_caught(budget=0.4)"] is None
    assert values(some, "risk")["sensitivity(budget=0.4)"] > 0
    assert "a subsample of hours cannot give them; run all" in " ".join(some.report.cautions)

    whole = run_study(asked)
    found, test = values(whole, "risk"), [x for x in stays if x["split"] == "test"]
    alerted = [x for x in test if x["risk"] >= found["threshold(budget=0.4)"]]
    days = sum(int(x["los_hours"]) - 4 for x in test) / 24
    caught = sum(x["mortality"] for x in alerted) / sum(x["mortality"] for x in test)
    assert found["deaths_caught(budget=0.4)"] == pytest.approx(caught)
    assert found["hours_of_warning(budget=0.4)"] == 23.5
    assert found["alerts_per_100_patient_days(budget=0.4)"] == pytest.approx(
        100 * len(alerted) / days
    )
    assert "subsample" not in " ".join(whole.report.cautions)
    dead, held = (
        len({x["patient"] for x in stays if x["mortality"] and x["split"] == split})
        for split in ("test", "validation")
    )
    page = (tmp_path / "logs/report/index.html").read_text()
    assert f"one hour of a stay, and those with the outcome are from {dead} patients" in page
    tables = (tmp_path / "logs/report/results.md").read_text()
    assert f"patients with those cases | {held} |" in tables


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"task": "icu_phenotyping", "calibrate": True}, "line 1: only a risk can be calibrated"),
        ({"sensitivity": 0.8}, "line 1: a threshold for a sensitivity .* `calibrate: true`"),
        ({"calibrate": True, "alert_budget": 10}, "alert_budget should be less than or equal to 1"),
        (
            {"calibrate": True, "args": {"data": "sample", "split": "validation"}},
            "cannot be scored there too",
        ),
    ],
)
def test_a_study_that_asks_the_impossible_names_its_line(tmp_path, task, words):
    task = {"task": "icu_mortality", "args": {"data": "sample"}} | task
    (path := tmp_path / "study.yaml").write_text(json.dumps({"tasks": [task]}))
    with pytest.raises(ClinicalError, match=words):
        run_study(path, dry_run=True)


def test_the_flag_is_for_the_risks_of_a_suite():
    words = "-T", "data=sample", "--model", "baseline/constant", "--calibrate", "--dry-run"
    said = command("run", "icu", *words)
    assert [x.split()[0] for x in said.splitlines() if "(validation)" in x] == [
        "icu_mortality",
        "icu_decompensation",
    ]
    assert "Drop --calibrate" in command("run", "clinicbench_medqa", *words, status=1)
