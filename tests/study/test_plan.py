"""What stops a command before its first call, and what is only left out."""

import pytest
from support.runs import figures, write_rows
from support.server import serve

from inspect_clinical.data import sources
from inspect_clinical.study.choice import choose
from inspect_clinical.study.plan import NO_LIKELIHOOD, make_plan
from inspect_clinical.tasks.index import TASKS

# The guard knows that the local daemon passes such a model on. Its address here is the test's own.
HOSTED = "ollama/large:cloud"


def test_every_tasks_missing_data_is_a_reason_without_a_path(monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECT_CLINICAL_CACHE", str(tmp_path))
    plan = make_plan(choose(["repsum", "icu", "clinicbench"], {}), [])
    assert not plan.tasks
    assert plan.not_run.pop("mimic_repsum_perplexity") == NO_LIKELIHOOD
    assert list(plan.not_run) == [name for name, task in TASKS.items() if task.generates]
    assert all("not on this machine" in why and "/" not in why for why in plan.not_run.values())


def test_a_failed_download_is_missing_data(monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECT_CLINICAL_CACHE", str(tmp_path))
    monkeypatch.delenv("INSPECT_CLINICAL_OFFLINE")
    with serve(lambda handler: handler.send(404, b"")) as address:
        files = tuple(sources.File(f.name, address) for f in sources.source("gad").files)
        entry = sources.Source("gad", "GAD", "", "", "open", files)
        monkeypatch.setitem(sources.sources(), "gad", entry)
        plan = make_plan(choose(["clinicbench_gad"], {}), [])
    assert "could not be downloaded" in plan.not_run["clinicbench_gad"]


@pytest.mark.slow
def test_real_data_without_an_outcome_or_a_split_is_left_out(real_data):
    given = {"icu_phenotyping:data": "challenge_2012", "clinicbench:split": "validation"}
    plan = make_plan(choose(["icu_phenotyping", "clinicbench_pharmacology_qa"], given), [])
    assert list(plan.not_run.values()) == [
        "the cohort has no labels for this task",
        "its data has no validation split",
    ]


def test_the_rest_runs_when_a_task_cannot(exam, command):
    result = command(exam.words("icu_mortality", "mimic_repsum_perplexity"))
    assert set(result.logs) == {"openai/gpt-4o", "baseline/constant", "baseline/nearest"}
    assert figures(result.logs["openai/gpt-4o"])["accuracy"] == pytest.approx(4 / 6)
    assert set(result.not_run) == {"icu_mortality", "mimic_repsum_perplexity"}
    assert result.out == exam.logs / "report"


def test_nothing_to_run_is_a_failure(command, tmp_path):
    result = command(["run", "icu", "--model", "mockllm/model", "--log-dir", tmp_path / "x"], 1)
    assert "Nothing could run" in result.output
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--model", HOSTED, "-T", "access=restricted"], "would send it to ollama.com"),
        (["--model", "openai-api/keyless/m"], "KEYLESS_API_KEY"),
        (["--model", "nobody/m"], "not recognized"),
        (["--model", "gpt-4o"], "PROVIDER/MODEL"),
        (["--model", "baseline/boosting"], "not a baseline of the chosen tasks"),
        (["-M", "openai/other:x=1"], "but --model is openai/gpt-4o"),
        (["icu_mortality", "-T", "format=weekly"], "format=weekly is not a choice"),
        (["clinicbench_gad", "-T", "clinicbench_gad:data=absent.csv"], "no such file"),
        (["--log-dir", "s3://bucket"], "on this machine"),
    ],
)
def test_a_fault_anywhere_stops_everything_first(more, message, exam, command, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", exam.address)
    assert message in command(exam.words(*more), 1).output
    assert exam.asked() == []
    assert not exam.logs.exists()


@pytest.mark.slow
def test_each_model_gets_its_own_budget_and_guard(exam, command, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", exam.address)
    monkeypatch.setenv("INSPECT_EVAL_MODEL", HOSTED)
    models = "openai/gpt-5,openai/gpt-4o,anthropic/claude-sonnet-4-5"
    words = exam.words("-T", "access=restricted", "--limit", 1, model=models)
    logs = command(words).logs
    assert exam.budgets() == {"gpt-5": 2048 + 16_384, "gpt-4o": 2048, "claude-sonnet-4-5": 2048}
    assert logs["openai/gpt-5"].eval.metadata["destination"]["permission"] == "loopback"
    assert logs["baseline/nearest"].eval.metadata["destination"]["permission"] == "in-process"
    assert (
        "set by the user"
        in command([*words, "--max-tokens", 99]).logs["openai/gpt-5"].eval.metadata["token_budget"]
    )
    assert set(exam.budgets().values()) == {99}


def test_reasoning_effort_widens_the_budget(exam, command):
    command(exam.words("--reasoning-effort", "low", "--limit", 1, model="openai-api/local/m"))
    assert exam.requests[0]["reasoning_effort"] == "low"
    assert exam.budgets() == {"m": 2048 + 16_384}


def test_a_baseline_with_nothing_to_learn_from_is_left_out(exam, command, tmp_path):
    one = write_rows(tmp_path / "a.jsonl", [{"findings": "Clear.", "impression": "Normal chest."}])
    words = ["run", "repsum", "-T", f"data={one}", "-T", "metrics=rougeL", "--log-dir", exam.logs]
    result = command([*words, "--model", "openai/gpt-4o"])
    assert set(result.logs) == {"openai/gpt-4o", "baseline/lead", "baseline/copy"}
    assert "fitted" in result.not_run["mimic_repsum with baseline/nearest"]
    assert "nothing to learn from" in command([*words, "--model", "baseline/nearest"], 1).output


def test_perplexity_is_for_the_models_that_give_it(tmp_path):
    from inspect_ai.model import GenerateConfig

    from inspect_clinical.study.models import candidates

    names = f"hf/a,vllm-completions/b,vllm/{tmp_path}/weights"
    chosen = choose(["mimic_repsum_perplexity"], {"data": "sample"})
    plan = make_plan(chosen, candidates([names], {}, GenerateConfig()))
    assert [candidate.name for candidate in plan.tasks[0].candidates] == [
        "hf/a",
        "vllm-completions/b",
    ]
    assert plan.not_run == {"mimic_repsum_perplexity with vllm/weights": NO_LIKELIHOOD}
