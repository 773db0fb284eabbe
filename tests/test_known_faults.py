"""Faults that users of other tools have reported, where no test of one module covers the check."""

import csv
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
import transformers
from click.testing import CliRunner
from inspect_ai.log import read_eval_log, write_eval_log
from support import tiny
from support.icu_sources import EDGE_CASES, edit, unpack, write_resources
from support.icu_ward import ward, ward_rows
from support.runs import figures, output, run, run_repsum, scores, scripted, write_rows

import inspect_clinical
from inspect_clinical import ClinicalError
from inspect_clinical.cli import main
from inspect_clinical.data.sources import source
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.features import feature_names, features
from inspect_clinical.icu.load import build_cohort
from inspect_clinical.icu.render import render
from inspect_clinical.tasks.index import TASKS


def report(out, *logs):
    result = CliRunner().invoke(main, ["report", *(log.location for log in logs), "--out", out])
    assert result.exit_code == 0, result.output
    return out


def table(path):
    with path.open(encoding="utf-8-sig") as handle:
        return list(csv.DictReader(handle))


def test_a_risk_drafted_in_unfinished_reasoning_is_no_prediction():
    """https://github.com/huggingface/lighteval/issues/869"""
    model = scripted(lambda _: output("<think>maybe 0.9", "max_tokens"))
    [score] = scores(run("icu_mortality", model, {"limit": 1}, data="sample")).values()
    assert (score.metadata["status"], score.answer) == ("truncated", None)
    assert score.metadata["stats"]["filled"]


@pytest.mark.slow
def test_a_half_broken_run_does_not_rank_above_a_whole_one(tmp_path):
    """https://github.com/UKGovernmentBEIS/inspect_ai/issues/4286"""
    rows = [{"question": f"<{n}>", "options": ["x", "y"], "answer": "B"} for n in range(10)]
    data = write_rows(tmp_path / "a.jsonl", rows)

    def answering(name, replies):
        model = scripted(lambda prompt: replies[int(prompt.split("<")[1][0])], name)
        return run("clinicbench_medqa", model, data=data)

    broken = answering("broken", ["B"] * 5 + [RuntimeError("down")] * 3 + [""] * 2)
    whole = answering("whole", ["B"] * 8 + ["A"] * 2)
    expected = {"accuracy": 0.5, "n": 10, "errored": 0.3, "unreadable": 0.2}
    assert {name: figures(broken)[name] for name in expected} == expected
    out = report(tmp_path / "out", broken, whole)
    shown = [row for row in table(out / "results.csv") if row["metric"] == "accuracy"]
    assert {row["model"]: (row["value"], row["n"]) for row in shown} == {
        "mockllm/broken": ("0.5", "10"),
        "mockllm/whole": ("0.8", "10"),
    }
    [pair] = table(out / "comparisons.csv")
    ahead = pair["model_a" if float(pair["difference"]) > 0 else "model_b"]
    assert (pair["metric"], ahead) == ("accuracy", "mockllm/whole")


@pytest.mark.slow
def test_rouge_and_its_interval_are_the_same_in_fresh_processes(tmp_path):
    """https://github.com/huggingface/evaluate/issues/186"""
    log = run_repsum("baseline/lead", {"limit": 12})
    for seed in ("1", "2"):
        subprocess.run(
            [Path(sys.executable).with_name("inspect-clinical"), "rescore", log.location],
            env={**os.environ, "PYTHONHASHSEED": seed},
            capture_output=True,
            check=True,
        )
        again = read_eval_log(log.location.replace(".eval", "-rescored.eval"))
        assert figures(again) == figures(log)
        log.samples.reverse()
        log.location = str(tmp_path / "reversed.eval")
        write_eval_log(log, log.location)


@pytest.mark.slow
def test_no_open_text_task_needs_a_dataset_script_or_a_connection(real_data, monkeypatch):
    """https://github.com/EleutherAI/lm-evaluation-harness/issues/3171"""
    monkeypatch.setitem(sys.modules, "datasets", None)
    names = [name for name, task in TASKS.items() if source(task.sources()[0]).access == "open"]
    assert len(names) == 13
    for name in names:
        assert len(getattr(inspect_clinical, name)(shard="1/20").dataset) > 0


@pytest.mark.parametrize("clean", [False, True])
def test_outliers_reach_the_prompt_and_the_features_alike(tmp_path, monkeypatch, clean):
    """https://github.com/YerevaNN/mimic3-benchmarks/issues/25"""
    write_resources(tmp_path / "data")
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path / "data"))
    tables = unpack(EDGE_CASES / "input.tar.gz", tmp_path) / "input"
    # It also has 98.6 labelled Celsius. A prompt shows an hour's last reading, so this one moves.
    edit(tables / "CHARTEVENTS.csv", "19:06:00,9999", "18:06:00,9999")
    cohort = build_cohort(tables, tmp_path / "cohort", Options(clean=clean))
    sample = cohort.samples("mortality").filter(stay="900001_episode1")
    prompt = render(cohort.window("900001_episode1", 48), "hourly", 8000)
    found = dict(zip(feature_names(cohort.variables), features(cohort, sample)[0], strict=True))
    assert ("9999" in prompt) == (9999 in found.values()) == (not clean)
    assert "h22-24: 37, 37, 37" in prompt
    assert found["Temperature: max of all"] == pytest.approx(37 if clean else 78.9)
    assert ("78.9" in prompt) == (not clean)
    assert cohort.stays.filter(patient="900007")["age"].item() == 90


def test_a_subgroup_with_one_class_has_no_auroc(tmp_path):
    """https://github.com/sunlabuiuc/PyHealth/pull/551"""
    stays, events = ward_rows()
    for stay in stays:
        stay["sex"] = "M" if stay["mortality"] else stay["sex"]
    data = str(ward(tmp_path, stays, events).folder)
    log = run("icu_mortality", "baseline/constant", data=data, access="open")
    text = (report(tmp_path / "out", log) / "results.md").read_text("utf-8")
    assert "| F | 5 | 0 | undefined |" in text
    assert "undefined in a group that has no cases, or only cases" in text


def test_a_radgraph_that_fails_on_import_costs_that_metric_alone(tmp_path, monkeypatch):
    """https://github.com/Stanford-AIMI/radgraph/pull/7"""
    folder = tmp_path / "weights" / "radgraph-xl"
    folder.mkdir(parents=True)
    (folder / "weights.th").touch()
    (tmp_path / "radgraph.py").write_text("from transformers import NoSuchClass\n")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("radgraph", "inspect_clinical.metrics.neural.f1_radgraph"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    assert "mimic_repsum" in CliRunner().invoke(main, ["list"], catch_exceptions=False).output
    assert figures(run_repsum("baseline/lead", {"limit": 1}))["answered"] == 1
    calls = []
    with pytest.raises(ClinicalError, match=r"NoSuchClass.*pip install.*\[neural\]"):
        run_repsum(scripted(calls.append), metrics="radgraph", radgraph_model=str(folder))
    assert not calls


@pytest.mark.slow
def test_bert_score_leaves_out_an_empty_reply_and_reports_a_clipped_one(tmp_path):
    """https://github.com/huggingface/evaluate/issues/739
    https://github.com/Tiiiger/bert_score/issues/47
    """
    replies = {"empty": "", "long": "effusion " * 3000}
    rows = [{"id": name, "findings": f"<{name}>", "impression": "Effusion."} for name in replies]
    log = run_repsum(
        scripted(lambda prompt: replies["long" if "<long>" in prompt else "empty"]),
        data=write_rows(tmp_path / "a.jsonl", rows),
        metrics="bert_score",
        bert_score_model=str(tiny.bert(tmp_path / "bert", transformers.BertModel)),
    )
    assert math.isnan(scores(log)["empty"].value["bert_score"])
    assert "read only the start" in scores(log)["long"].explanation
    expected = {"bert_score_n": 1, "bert_score_clipped": 0.5, "metric_failures": 0}
    assert {name: figures(log)[name] for name in expected} == expected
