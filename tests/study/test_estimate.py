"""`run --dry-run`."""

import json
import re

import pytest
from inspect_ai.model import _model_info
from support.runs import write_rows

from inspect_clinical.baselines.provider import BaselineAPI

PRICES = "openai/gpt-4o: {input: 10000, output: 1000}\nopenai-api/local/m: {input: 2, output: 3}"


@pytest.fixture
def prices(tmp_path, monkeypatch):
    monkeypatch.setattr(_model_info, "_custom_models", {})
    monkeypatch.setattr(_model_info, "_result_cache", {})
    (tmp_path / "prices.yaml").write_text(PRICES, "utf-8-sig")
    return ["--model-cost-config", tmp_path / "prices.yaml"]


def cells(output, *start):
    rows = (re.split(" {2,}", line) for line in output.splitlines())
    return next(row[len(start) :] for row in rows if tuple(row[: len(start)]) == start)


def test_it_shows_the_run_and_does_none_of_it(exam, command, prices, monkeypatch):
    monkeypatch.delattr(BaselineAPI, "prepare")
    output = command(exam.words("--dry-run", "--limit", 4, "--epochs", 2, *prices)).output
    calls, tokens, longest, window, cap, cost = cells(output, "clinicbench_medqa", "openai/gpt-4o")
    assert (calls, window, cap) == ("8", "128,000", "2,048")
    assert int(tokens) == 8 * int(longest)
    assert cost == f"${int(tokens) / 100:.2f} to ${int(tokens) / 100 + 8 * 2.048:.2f}"
    assert "which drug?\n\nA. Aspirin" in output
    assert exam.asked() == []
    assert not exam.logs.exists()


@pytest.mark.slow
def test_it_counts_only_what_is_left_and_the_log_has_the_cost(exam, command, prices):
    words = exam.words(*prices, model="openai-api/local/m")
    log = command([*words, "--limit", 2]).logs["openai-api/local/m"]
    assert log.stats.model_usage[log.eval.model].total_cost == pytest.approx(2 * 33e-6)
    row = cells(command([*words, "--dry-run"]).output, "clinicbench_medqa", log.eval.model)
    assert (row[0], row[3]) == ("4 of 6", "unknown")


def test_after_a_pilot_the_cost_goes_by_what_was_measured(exam, command, prices):
    command(exam.words("--limit", 2))
    output = command(exam.words("--dry-run", *prices)).output
    # The server counts 9 tokens in and 5 out, for each of the 4 that are left.
    assert cells(output, "clinicbench_medqa", "openai/gpt-4o")[-1] == "about $0.38"
    assert "with a cap of up to 16,384" in output


def test_the_longest_prompt_is_found_wherever_it_is(exam, command, tmp_path):
    rows = [
        {"findings": "clear " * (5000 if n == 250 else 1), "impression": "Normal."}
        for n in range(260)
    ]
    words = ["run", "mimic_repsum", "-T", f"data={write_rows(tmp_path / 'a.jsonl', rows)}"]
    output = command(
        [*words, "-T", "metrics=rougeL", "--model", "openai/gpt-4o", "--dry-run"]
    ).output
    assert cells(output, "mimic_repsum", "openai/gpt-4o")[2].startswith("5,0")


def test_every_destination_is_listed_whatever_stops_the_run(exam, command, monkeypatch):
    monkeypatch.setenv("OLLAMA_BASE_URL", exam.address)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    models = "ollama/large:cloud,anthropic/claude-sonnet-4-5,nobody/m,openai/gpt-4o"
    words = exam.words("--dry-run", "-T", "access=restricted", model=models)
    output = command(words, 1).output
    assert cells(output, "ollama/large:cloud") == ["ollama.com", "REFUSED", "clinicbench_medqa"]
    assert cells(output, "anthropic/claude-sonnet-4-5")[:2] == ["127.0.0.1", "loopback"]
    assert cells(output, "nobody/m")[0] == "unknown"
    assert cells(output, "baselines")[:2] == ["this machine", "in-process"]
    assert "ANTHROPIC_API_KEY" in output
    assert "INSPECT_CLINICAL_ALLOW_HOSTS=ollama.com" in output
    assert exam.asked() == []


def test_it_needs_no_weights_or_tokenizer(exam, command, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"max_position_embeddings": 64}))
    words = ["run", "repsum", "icu_mortality", "-T", "data=sample", "-T", "metrics=rougeL"]
    words += ["-T", "tokenizer=absent", "--model", f"hf/{tmp_path},openai-api-completions/local/m"]
    output = command([*words, "-T", "chat=false", "--dry-run"]).output
    assert cells(output, "icu_mortality", f"hf/{tmp_path}")[3] == "64 TOO SHORT"
    assert cells(output, "mimic_repsum_perplexity", f"hf/{tmp_path}")[3] == "64"
    assert "Heart rate" in output


@pytest.mark.parametrize("text", ["", "[1]", "a: 3", "a: {input: 1}", "a: {input: -1, output: 1}"])
def test_a_bad_price_file_is_named(text, exam, command, prices):
    prices[1].write_text(text)
    assert "prices.yaml" in command(exam.words("--dry-run", *prices), 1).output
