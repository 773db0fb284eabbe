"""The score table, its export, and logs that have other scorers too."""

import csv

import polars as pl
import pytest
from click.testing import CliRunner
from inspect_ai import eval as run_eval
from inspect_ai import score, task_with
from inspect_ai.analysis import evals_df
from inspect_ai.log import read_eval_log, recompute_metrics, write_eval_log
from inspect_ai.scorer import model_graded_qa
from openpyxl import load_workbook
from support.needs import FIXTURES
from support.runs import figures, run, run_repsum, scripted

from inspect_clinical import ClinicalError, Item, Summary, clinical_task, mimic_repsum, scores
from inspect_clinical.cli import main

FIRST = "task arm model id epoch cluster status reply answer target".split()  # noqa: SIM905
REPLIES = ["=HYPERLINK(1)", "- 007 \x07 bell", "x " * 2000 + "end", RuntimeError("down")]


def command(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    groups = {"status": "new", "site": "@north"}
    items = [Item(f"00{n}", {"n": n}, f"+ bell {n}", "p", groups) for n in range(4)]
    task = clinical_task("letters", items, prompt="{n}", answer=Summary())
    run_eval(task, model=scripted(lambda p: REPLIES[int(p[0])]), log_dir=str(folder), epochs=2)
    return folder


def test_there_is_a_row_for_each_arm_item_and_epoch(logs):
    table = scores(logs)
    assert table.columns[:12] == [*FIRST, "group(status)", "site"]
    assert table["id", "epoch"].rows() == [(f"00{n}", e) for n in range(4) for e in (1, 2)]
    first = table.filter(epoch=1)
    assert first["reply"].to_list() == [*REPLIES[:3], None]
    assert first["status"].to_list() == [*["answered"] * 3, "errored"]
    assert first["target"][1] == "+ bell 1"
    assert first["rougeL"].to_list() == [0, 0.5, 0, 0]
    (log,) = logs.glob("*.eval")
    assert table["rougeL"].mean() == figures(read_eval_log(log))["rougeL"]
    assert scores([read_eval_log(log)]).equals(table)


def test_logs_of_every_kind_and_format_share_one_table():
    stored = FIXTURES / "stored"
    table = scores(stored / "logs_v1")
    headers = [read_eval_log(path, header_only=True) for path in (stored / "logs_v1").iterdir()]
    assert dict(table["task"].value_counts().rows()) == {
        log.eval.metadata["task"]: log.results.total_samples for log in headers
    }
    risks = table.filter(task="icu_mortality")
    assert risks["prediction"].to_list() == risks["answer"].cast(float).to_list()
    assert sum(name.startswith("prediction(phenotype=") for name in table.columns) == 25


def test_no_logs_is_an_error(tmp_path):
    with pytest.raises(ClinicalError, match="There are no scores"):
        scores(tmp_path)


def test_an_export_says_what_it_holds_and_keeps_text_as_text(logs, tmp_path):
    table = scores(logs)
    for suffix in ("csv", "parquet", "xlsx"):
        assert "patient text" in command("export", logs, "--out", tmp_path / f"a.{suffix}")
    assert pl.read_parquet(tmp_path / "a.parquet").equals(table)
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as handle:
        rows = list(csv.DictReader(handle))
    assert [rows[0][name] for name in ("reply", "target", "site")] == [
        "'=HYPERLINK(1)",
        "'+ bell 0",
        "'@north",
    ]
    header, *cells = load_workbook(tmp_path / "a.xlsx").active.iter_rows()
    assert [cell.value for cell in header] == table.columns
    assert [(cells[0][i].value, cells[0][i].data_type) for i in (3, 4, 7)] == [
        ("000", "s"),
        (1, "n"),
        ("=HYPERLINK(1)", "s"),
    ]
    assert cells[2][7].value == "- 007 _x0007_ bell"
    assert ".csv, .parquet or .xlsx" in command("export", logs, "--out", "a.xls", status=1)


def test_a_workbook_never_cuts_a_reply_short(tmp_path):
    log = run_repsum(scripted(lambda _: "word " * 7000), {"limit": 1}, metrics="rouge1")
    assert "longer than" in command("export", log.location, "--out", tmp_path / "a.xlsx", status=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", ["role", "named", "itself", "afterwards"])
def test_a_second_scorer_is_kept_and_its_tokens_are_its_own(how, tmp_path):
    model, judge = (
        scripted(lambda _: "No change. GRADE: C"),
        scripted(lambda _: "GRADE: C", "judge"),
    )
    task = mimic_repsum("sample", metrics="rougeL")
    second = model_graded_qa(model=judge if how in ("named", "afterwards") else None)
    if how != "afterwards":
        task_with(task, scorer=[second, *task.scorer])
    roles = {"grader": judge} if how == "role" else None
    (log,) = run_eval(task, model=model, model_roles=roles, limit=3, log_dir=str(tmp_path))
    if how == "afterwards":
        write_eval_log(score(log, second, model=model, action="append"), log.location)
    assert scores(log.location)["input_tokens"].to_list() == [1, 1, 1]
    command("rescore", log.location, "-T", "metrics=rouge1", "--out", log.location)
    again = read_eval_log(log.location)
    for _ in range(2):
        found = {each.name: each.metrics for each in again.results.scores}
        assert found["model_graded_qa"]["accuracy"].value == 1
        assert "rouge1" in found["repsum"]
        recompute_metrics(again)
    assert [sorted(x.scores) for x in again.samples] == [["model_graded_qa", "repsum"]] * 3
    assert "rouge1" in command("report", log.location, "--out", tmp_path / "report")


def test_the_reason_for_an_undefined_figure_is_not_a_figure(tmp_path):
    options = {"limit": 1, "log_dir": str(tmp_path)}
    log = run("icu_mortality", "baseline/constant", options, data="sample", format="summary")
    assert "case among the 1 scored" in read_eval_log(log.location).metadata["undefined"]["auroc"]
    assert not [name for name in evals_df(str(tmp_path)).columns if "case among" in name]
