"""Studies from file to report, against a scripted server."""

import asyncio
import csv
import json
import os
import re
import shutil

import polars as pl
import pytest
import yaml
from click.testing import CliRunner
from inspect_ai.model import get_model_info
from polars.testing import assert_frame_equal
from support.server import Turn, model_server

from inspect_clinical import ClinicalError, compare, run_study, scores
from inspect_clinical._inspect.models import model_info_restored
from inspect_clinical.cli import main

STUDY = """\
title: Which drug?
tasks:
  - {task: clinicbench_medqa, name: The exam, args: {data: exam.jsonl}, margin: 0.3}
reference: Today
prices: prices.yaml
arms:
  - {name: Today, predictions: today.csv}
  - {name: Plain, model: openai/gpt-4o}
"""
HINTED = "  - {name: Hinted, model: openai/gpt-4o, args: {template: hint.txt}, config: {seed: 7}}\n"
FILES = ("exam.jsonl", "today.csv", "hint.txt")


def invoke(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def accuracies(folder):
    rows = csv.DictReader((folder / "results.csv").read_text("utf-8").splitlines())
    return {row["arm"]: float(row["value"]) for row in rows if row["metric"] == "accuracy"}


@pytest.fixture
def study(exam, tmp_path):
    """The tool in use gets every second question right, and the model two in three."""
    exam.write(18)
    replies = "".join(f"{n + 1},Answer: {'AB'[n % 2]}\n" for n in range(18))
    (tmp_path / "today.csv").write_text("id,reply\n" + replies)
    (tmp_path / "hint.txt").write_text("Think of platelets. {question}\n{options}")
    (tmp_path / "prices.yaml").write_text("openai/gpt-4o: {input: 1000, output: 2000}")
    (tmp_path / "study.yaml").write_text(STUDY)
    return tmp_path / "study.yaml"


@pytest.mark.slow
def test_an_arm_that_is_added_is_the_only_one_asked_and_a_colleague_can_repeat_all(
    study, exam, tmp_path
):
    invoke("run", study, "--no-baselines")
    assert exam.asked() == list(range(18))
    study.write_text(STUDY + HINTED)
    exam.faults = lambda number: Turn("Answer: A")
    output = invoke("run", study, "--no-baselines")
    assert {"platelets" in request["asked"] for request in exam.requests} == {True}
    assert {request["seed"] for request in exam.requests} == {7}
    assert exam.asked() == list(range(18))
    report, truth = tmp_path / "logs/report", {"Today": 1 / 2, "Plain": 2 / 3, "Hinted": 1}
    assert accuracies(report) == pytest.approx(truth)
    assert "Hinted" in output
    pairs = pl.read_csv(report / "comparisons.csv").filter(family="reference")
    assert pairs.select("arm_a", "arm_b", "verdict", "margin").rows() == [
        ("Plain", "Today", "cannot_tell", 0.3),
        ("Hinted", "Today", "a_better", 0.3),
    ]
    assert pairs["n_needed"][0] > 18
    assert pairs["within_margin"][1]

    # Every command that reads the logs knows the study's names.
    assert set(scores(tmp_path / "logs")["arm"]) == set(truth)
    assert set(compare(tmp_path / "logs", reference="Plain").comparisons["arm_b"]) >= {"Plain"}

    resolved = (report / "study.yaml").read_text("utf-8")
    assert str(tmp_path) not in resolved
    assert exam.address not in resolved
    (theirs := tmp_path / "colleague").mkdir()
    for path in (report / "study.yaml", *(tmp_path / name for name in FILES)):
        shutil.copy(path, theirs)
    exam.faults = lambda n: Turn("Answer: A") if "platelets" in exam.requests[-1]["asked"] else None
    invoke("run", theirs / "study.yaml", "--max-connections", "1")
    assert accuracies(theirs / "logs/report") == pytest.approx(truth)
    assert (theirs / "logs/report/study.yaml").read_text("utf-8") == resolved
    exam.write(18, first=100)
    shutil.copy(exam.path, theirs)
    assert "not the data that the study was run on" in invoke(
        "run", theirs / "study.yaml", status=1
    )


def test_after_a_pilot_the_dry_run_gives_the_size_that_would_tell_and_its_cost(study, exam):
    assert "would tell" not in invoke("run", study, "--dry-run")
    invoke("run", study, "--no-baselines")
    exam.asked()
    output = invoke("run", study, "--no-baselines", "--dry-run")
    assert not exam.asked()
    line = next(line for line in output.splitlines() if "Plain or Today?" in line)
    found = re.search(r"on 18 +([\d,]+) \(the data has 18\) +([\d,]+) +about \$([\d,.]+)", line)
    samples, calls, cost = (float(x.replace(",", "")) for x in found.groups())
    logs = study.parent / "logs"
    assert 1 <= samples / pl.read_csv(logs / "report/comparisons.csv")["n_needed"].item() < 1.1
    own = scores(logs).filter(arm="Plain")
    each = (own["input_tokens"].mean() * 1000 + own["output_tokens"].mean() * 2000) / 1e6
    assert (calls, cost) == (samples - 18, pytest.approx((samples - 18) * each, abs=0.006))


def test_run_study_takes_a_dict_with_a_frame_and_leaves_the_process_as_it_was(
    study, exam, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("A_KEY_IN_THE_FILE=1")
    given = yaml.safe_load(STUDY) | {"limit": 6, "out": tmp_path}
    given["tasks"][0]["args"]["data"] = pl.read_ndjson(exam.path)
    before = dict(os.environ), get_model_info("openai/gpt-4o").cost
    assert run_study(given, dry_run=True) is None
    assert not exam.asked()
    comparison = run_study(given)
    assert (dict(os.environ), get_model_info("openai/gpt-4o").cost) == before
    for name in ("results", "comparisons"):
        frame = getattr(comparison, name)
        written = pl.read_csv(tmp_path / f"{name}.csv", schema=frame.schema)
        assert_frame_equal(frame.fill_null(""), written.fill_null(""))
    assert "Plain" in comparison._repr_html_()
    assert repr(comparison).startswith("The exam. ")
    # The user's own study lies in the report's folder here.
    assert study.read_text() == STUDY
    resolved = (tmp_path / "study-resolved.yaml").read_text("utf-8")
    assert "left out" in resolved
    assert "which drug?" not in resolved


def test_prices_that_come_after_the_run_still_give_its_cost(study, exam):
    study.write_text(STUDY.replace("prices: prices.yaml", "limit: 3\nbaselines: false"))
    assert run_study(study).results.filter(metric="cost").is_empty()
    study.write_text(STUDY + "limit: 3\nbaselines: false\n")
    spent = dict(run_study(study).results.filter(arm="Plain")["metric", "value"].rows())
    assert spent["cost"] == pytest.approx(
        spent["input_tokens"] / 1e3 + spent["output_tokens"] / 500
    )


def test_a_model_that_is_added_by_flags_is_reported_beside_the_earlier_ones(exam):
    exam.faults = lambda number: Turn("Answer: A")
    invoke(*exam.words("--no-baselines"))
    exam.faults = lambda number: None
    invoke(*exam.words("--no-baselines", model="openai/gpt-4o-mini"))
    assert accuracies(exam.logs / "report") == pytest.approx(
        {"openai/gpt-4o": 1, "openai/gpt-4o-mini": 2 / 3}
    )
    words = ["run", "clinicbench_gad", "-T", "data=sample", "--model", "baseline/constant"]
    output = invoke(*words, "--no-baselines", "--log-dir", exam.logs)
    assert "leaves out other runs of clinicbench_medqa" in output


def test_a_name_that_moves_to_another_run_leaves_the_first(study, exam, tmp_path):
    study.write_text(STUDY + "limit: 3\nbaselines: false\n")
    run_study(study)
    study.write_text(study.read_text().replace("model: openai/gpt-4o", "model: openai/gpt-4o-mini"))
    run_study(study)
    names = set(scores(tmp_path / "logs")["arm", "model"].rows())
    assert names - {("Today", "baseline/predictions")} == {
        ("Plain", "openai/gpt-4o-mini"),
        ("openai/gpt-4o", "openai/gpt-4o"),
    }
    with pytest.raises(
        ClinicalError, match=r'"Yesterday" is not in these logs. They have .*"Today"'
    ):
        compare(tmp_path / "logs", reference="Yesterday")


@pytest.mark.parametrize("more", [["--model", "openai/a"], ["-T", "shots=1"], ["icu"]])
def test_a_study_is_given_alone(study, more):
    assert "Give it alone" in invoke("run", study, *more, status=1)


def test_a_bad_file_of_predictions_stops_a_study_before_any_call(study, exam, tmp_path):
    (tmp_path / "today.csv").write_text("case,draft\n1,A\n")
    for more in ([], ["--dry-run"]):
        assert "study.yaml, line 7" in invoke("run", study, *more, status=1)
    assert not exam.asked()


@pytest.mark.parametrize(
    ("arm", "words"),
    [
        ("model: openai/gpt-4o, args: {shots: 0}, config: {temperature: 0}", "just as Plain is"),
        ("predictions: copy.csv", "the very answers of Today"),
    ],
)
def test_two_arms_that_are_one_run_are_refused(study, exam, tmp_path, arm, words):
    shutil.copy(tmp_path / "today.csv", tmp_path / "copy.csv")
    study.write_text(f"{STUDY}  - {{name: Twin, {arm}}}\n")
    for more in ([], ["--dry-run"]):
        assert re.search(f"line 9: .*{words}", invoke("run", study, *more, status=1))
    assert not exam.asked()


def test_async_code_is_told_how_to_run_a_study_and_that_works(study, exam):
    study.write_text(STUDY + "limit: 2\nbaselines: false\n")

    async def both_ways():
        with pytest.raises(ClinicalError, match="to_thread"):
            run_study(study)
        return await asyncio.to_thread(run_study, study)

    assert set(asyncio.run(both_ways()).results["arm"]) == {"Today", "Plain"}


def test_drafts_that_are_the_references_are_pointed_out(tmp_path, capsys):
    (table := tmp_path / "reports.csv").write_text(
        "findings,impression\nClear lungs.,Normal chest."
    )
    task = {"task": "mimic_repsum", "args": {"data": table, "metrics": ["rougeL"]}}
    arm = {"predictions": {"file": table, "columns": {"reply": "impression"}}}
    run_study({"tasks": [task], "arms": [arm], "log_dir": tmp_path / "logs"}, dry_run=True)
    assert "is the reference text itself in 1 of 1" in capsys.readouterr().err


def test_a_score_as_the_reference_cannot_answer_a_question_about_probabilities(tmp_path):
    task = {"task": "icu_mortality", "args": {"data": "sample"}, "primary": "brier"}
    arms = ["baseline/constant", {"predictions": "bedside_score"}]
    study = {"tasks": [task], "arms": arms, "reference": "bedside_score", "baselines": False}
    comparison = run_study(study | {"limit": 20, "log_dir": tmp_path})
    assert "brier" not in comparison.comparisons["metric"]
    assert "the reference has no brier" in (tmp_path / "report/index.html").read_text("utf-8")


def test_a_studys_judge_is_priced_after_a_pilot_and_is_in_the_resolved_study(tmp_path, monkeypatch):
    def reply(prompt):
        verdict = {"matched": [], "errors": []}
        return Turn(json.dumps(verdict) if "matched" in prompt else "No acute abnormality.")

    (tmp_path / "prices.yaml").write_text(
        "openai/a: {input: 1000, output: 0}\nopenai/j: {input: 0, output: 4000}"
    )
    task = {
        "task": "mimic_repsum",
        "args": {"data": "sample", "metrics": ["rougeL"]},
        "primary": "rougeL",
    }
    study = {"tasks": [task], "arms": ["openai/a", "baseline/lead"], "baselines": False, "limit": 4}
    study |= {"roles": {"grader": {"model": "openai/j", "max_tokens": 99}}, "prices": "prices.yaml"}
    (path := tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    with model_server(reply, monkeypatch), model_info_restored():
        invoke("run", path)
        output = invoke("run", path, "--dry-run")
    resolved = yaml.safe_load((tmp_path / "logs/report/study.yaml").read_text("utf-8"))
    assert resolved["roles"] == {"grader": [{"model": "openai/j", "max_tokens": 99}]}
    found = re.search(r"on 4 +([\d,]+).*? ([\d,]+) +about \$([\d,.]+)", output)
    samples, calls, cost = (float(x.replace(",", "")) for x in found.groups())
    spent = scores(tmp_path / "logs").select(
        asked=pl.col("input_tokens").sum() / 1e3, judged=pl.col("judge_output_tokens").sum() / 250
    )
    assert spent["judged"].item() > 0
    assert calls == 3 * (samples - 4)
    assert cost == pytest.approx(sum(spent.row(0)) / 4 * (samples - 4), abs=0.006)
