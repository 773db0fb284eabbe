"""What makes a command ask again, and what does not."""

import csv
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from inspect_ai.log import read_eval_log
from inspect_ai.model import get_model
from support.needs import FIXTURES
from support.notes import FILE, good_guess
from support.runs import figures, run_repsum, write_rows
from support.server import Turn, model_server

from inspect_clinical import scores
from inspect_clinical.cli import main

MODEL = "openai/gpt-4o"
PLAIN = "from inspect_ai import Task, task\n@task\ndef plain():\n    return Task()\n"
STORED = ["mimic_repsum", "icu_mortality", "clinicbench_medqa", "-T", "data=sample"]
STORED += ["-T", "metrics=rougeL", "-T", "format=summary", "--limit", 6]


def reply(prompt):
    if "Probability" in prompt:
        return Turn(good_guess(prompt) if "Case" in prompt else f"Probability: 0.{len(prompt) % 9}")
    return Turn("Answer: A" if "Answer: X" in prompt else "No acute abnormality.")


class Site:
    """Runs commands in one log folder, and counts their calls."""

    def __init__(self, folder, requests):
        self.logs, self.out, self.requests = folder / "logs", folder / "out", requests

    def invoke(self, *words, status=0):
        self.requests.clear()
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        self.output = result.output
        return len(self.requests)

    def run(self, *words, status=0):
        places = ["--log-dir", self.logs, "--out", self.out]
        return self.invoke("run", *words, "--model", MODEL, *places, status=status)

    def results(self, metric, everything=False):
        if everything:
            self.invoke("report", self.logs, "--out", self.out)
        with (self.out / "results.csv").open(encoding="utf-8") as handle:
            rows = csv.DictReader(handle)
            return [x for x in rows if x["metric"] == metric and x["model"].startswith(MODEL)]


@pytest.fixture
def site(tmp_path, monkeypatch):
    with model_server(reply, monkeypatch) as requests:
        yield Site(tmp_path, requests)


@pytest.fixture
def reports(tmp_path):
    rows = [{"findings": f"Case {n}.", "impression": f"No acute change {n}."} for n in range(4)]
    return write_rows(tmp_path / "reports.jsonl", rows)


def test_other_metrics_another_path_and_another_access_class_ask_nothing(site, reports, tmp_path):
    assert site.run("mimic_repsum", "-T", f"data={reports}", "-T", "metrics=rougeL") == 4
    moved = shutil.move(reports, tmp_path / "elsewhere.jsonl")
    words = ["mimic_repsum", "-T", f"data={moved}"]
    assert site.run(*words, "-T", "metrics=rougeL") == 0
    assert site.output.count("done already") == 5
    assert site.run(*words, "-T", "metrics=rouge1", "-T", "access=open") == 0
    (row,) = site.results("rouge1")
    # Two of three words in the reply, and of four in the reference.
    assert float(row["value"]) == pytest.approx(4 / 7)
    assert not site.results("rougeL")
    assert [x["value"] for x in site.results("input_tokens", everything=True)] == ["36"]
    assert [x["notes"] for x in site.results("rougeL")] == [""]


@pytest.mark.slow
def test_resampling_is_scoring_and_more_rows_ask_only_for_the_new_ones(site):
    words = ["icu_decompensation", "-T", "data=sample", "-T", "format=summary"]
    assert site.run(*words, "-T", "rows=10") == 10
    assert site.run(*words, "-T", "rows=20") == 10
    assert site.run(*words, "-T", "rows=20", "--limit", 5) == 0
    assert [x["n"] for x in site.results("brier")] == ["5"]
    assert [x["n"] for x in site.results("brier", everything=True)] == ["20"]
    assert "scored on 20 of 20 samples" in (site.out / "results.md").read_text()
    assert site.run(*words, "-T", "rows=20", "-T", "resample=row") == 0
    assert "resamples of rows" in (site.out / "results.md").read_text()


def test_another_endpoint_is_another_run_and_another_arm(site, reports, monkeypatch):
    words = ["mimic_repsum", "-T", f"data={reports}", "-T", "metrics=rougeL"]
    assert site.run(*words) == 4
    with monkeypatch.context() as patch, model_server(lambda _: Turn("Edema."), patch) as other:
        site.run(*words, "--dry-run")
        assert " of 4" not in site.output
        assert (site.run(*words), len(other)) == (0, 4)
    assert site.run(*words) == 0
    rows = site.results("rougeL", everything=True)
    assert sorted(float(row["value"]) for row in rows) == pytest.approx([0, 4 / 7])
    assert all("(server=" in row["arm"] for row in rows)


@pytest.mark.slow
def test_a_folder_of_release_b5fc67a_is_carried_on_without_a_call(site, monkeypatch):
    shutil.copytree(FIXTURES / "stored" / "run_v1", site.logs)
    before = {path: path.read_bytes() for path in site.logs.rglob("*.eval")}
    replies = scores(site.logs).select("task", "arm", "id", "reply", "answer")
    assert site.run(*STORED, "--limit", 2) == 0
    assert site.run(*STORED) == 0
    assert site.run(*STORED) == 0
    assert "kept" not in site.output
    assert site.run(*STORED, "-T", "metrics=bleu", "-T", "resample=row") == 0
    assert [row["n"] for row in site.results("bleu")] == ["6"]
    assert before == {path: path.read_bytes() for path in before}
    after = scores(site.logs).select(replies.columns)
    # That release had no `copy`.
    assert {row for row in after.rows() if row[1] != "baseline/copy"} == {*replies.rows()}
    assert site.run(*STORED, "--limit", 7) == 2
    with monkeypatch.context() as patch, model_server(reply, patch) as other:
        site.run(*STORED)
    assert len(other) == 6 + 6 + 5


def test_old_and_new_versions_are_compared_and_rescoring_records_its_rules(site, tmp_path):
    (folder,) = (FIXTURES / "stored" / "run_v1").glob("icu_mortality-*")
    (old,) = (x for x in folder.glob("*.eval") if read_eval_log(x, True).eval.model == MODEL)
    site.invoke("rescore", old, "--out", tmp_path / "again.eval")
    before, after = (read_eval_log(path) for path in (old, tmp_path / "again.eval"))
    assert (before.eval.task_version, after.eval.task_version) == (1, 3)
    assert after.eval.metadata["task_version"] == after.eval.metadata["answer"]["version"] == 3
    assert after.eval.metadata["rescored_from"]["signature"] == before.eval.metadata["signature"]
    assert figures(after)["brier"] == figures(before)["brier"]

    (other,) = (x for x in folder.glob("*.eval") if "constant" in read_eval_log(x, True).eval.model)
    site.invoke("report", tmp_path / "again.eval", other, "--out", site.out)
    assert "cannot be compared" not in site.output
    assert "baseline/constant was scored under other rules" in site.output


@pytest.mark.slow
def test_a_baselines_new_version_is_fitted_and_asked_again(site, monkeypatch):
    words = ["icu_mortality", "-T", "data=sample", "-T", "format=summary", "--limit", 3]
    site.run(*words)
    monkeypatch.setattr("inspect_clinical.baselines.icu.constant.VERSION", 99)
    assert site.run(*words) == 0
    assert "baseline/constant: 3 samples\n" in site.output
    assert site.output.count("done already") == 3


def test_a_task_in_the_users_file_runs_resumes_and_is_reported(site, tmp_path):
    file = tmp_path / "ward.py"
    file.write_text(FILE)
    assert site.run(f"{file}@readmission", "--dry-run") == 0
    assert "logs" in site.output.split("Destinations")[1]
    assert site.run(f"{file}@readmission") == 24
    assert [row["value"] for row in site.results("auroc")] == ["1.0"]
    assert "baseline/nearest" in site.output
    assert site.run(shutil.move(file, tmp_path / "moved.py")) == 0
    assert site.run(tmp_path / "moved.py", "-T", "shots=1", "--limit", 4) == 4
    arms = [row["arm"] for row in site.results("auroc", everything=True)]
    assert arms == [f"{MODEL} (shots=0)", f"{MODEL} (shots=1)"]
    assert scores(site.logs)["arm"].n_unique() == 4


@pytest.mark.parametrize(
    ("code", "name", "message"),
    [
        (FILE, "other", "has no @task other. It has readmission"),
        (FILE + "    x = 1 +\n", "readmission", "ward.py, line 8: SyntaxError"),
        (FILE.replace("build(", "int('ZQX') or build("), "readmission", "line 7: ValueError."),
        (PLAIN, "plain", "does not return a clinical_task"),
    ],
)
def test_a_fault_in_the_users_file_is_named(code, name, message, site, tmp_path):
    (tmp_path / "ward.py").write_text(code)
    assert site.run(f"{tmp_path / 'ward.py'}@{name}", status=1) == 0
    assert message in site.output
    assert "ZQX" not in site.output


@pytest.mark.parametrize(
    ("options", "calls"),
    [
        ({}, 0),
        ({"limit": 3}, 1),
        ({"score": False}, 0),
        ({"log_samples": False}, 4),
        ({"token_limit": 1}, 4),
        ({"max_tokens": 9}, 4),
    ],
    ids=str,
)
def test_replies_that_inspect_eval_left_in_the_folder_are_used(site, reports, options, calls):
    options = {"log_dir": str(site.logs), **options}
    log = run_repsum(get_model(MODEL, memoize=False), options, data=reports, metrics="rougeL")
    before = Path(log.location).read_bytes()
    assert site.run("mimic_repsum", "-T", f"data={reports}", "-T", "metrics=rougeL") == calls
    # Another budget is another arm, which the report shows beside this command's.
    row, *others = site.results("rougeL")
    assert [x["arm"] for x in others] == [f"{MODEL} (max_tokens=9)"] * ("max_tokens" in options)
    assert (row["n"], float(row["value"])) == ("4", pytest.approx(4 / 7))
    assert Path(log.location).read_bytes() == before
