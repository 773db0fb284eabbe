"""Inspect's real API providers against a loopback server."""

import re

import pytest
from inspect_ai.model import GenerateConfig, get_model
from support.runs import figures, run_repsum, scores, write_rows
from support.server import Turn, model_server

from inspect_clinical.tasks.repsum import DESCRIPTION

ROUTES = {
    "openai/gpt-4o": "completions",
    "openai/gpt-5": "responses",
    "anthropic/claude-sonnet-4-5": "messages",
}


@pytest.fixture
def data(tmp_path):
    rows = [{"findings": f"case {n}", "impression": "Normal chest."} for n in range(7)]
    return write_rows(tmp_path / "a.jsonl", rows)


def budgets(requests):
    return [next(v for k, v in r.items() if re.fullmatch("max_.*tokens", k)) for r in requests]


@pytest.mark.parametrize("name", ROUTES)
def test_each_kind_of_reply_gets_its_status(name, data, monkeypatch):
    turns = [
        ("answered", Turn("Normal chest.\n\nMore.")),
        ("answered", Turn("Normal chest", "length")),
        ("refused", Turn("I cannot help with a normal chest.", "refusal")),
        ("overflowed", Turn(end="overflow")),
        ("truncated", Turn(end="length")),
        ("unreadable", Turn("ok")),
        ("errored", Turn(end=500)),
    ]
    with model_server(lambda p: turns[int(re.search(r"\d", p)[0])][1], monkeypatch) as requests:
        log = run_repsum(get_model(name, memoize=False), {"max_retries": 0}, data=data)
    assert [s.metadata["status"] for s in scores(log).values()] == [status for status, _ in turns]
    found = figures(log)
    assert [found["rougeL"], found["rougeL_n"], found["n"], found["cut"]] == [1, 2, 7, 1 / 7]
    assert {request["route"] for request in requests} == {ROUTES[name]}
    assert not any({"stop", "stop_sequences", "top_p"} & request.keys() for request in requests)
    assert "fingerprint" not in str(requests)
    assert log.eval.metadata["destination"] == {"host": "127.0.0.1", "permission": "loopback"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("openai/gpt-5", [16_640]),
        ("openai/o3", [16_640]),
        ("openai-api/local/unheard-of", [256, 4352]),
        ("anthropic/claude-sonnet-4-5", [256, 4352]),
    ],
)
def test_a_model_that_thinks_first_is_scored_on_its_answer(name, expected, data, monkeypatch):
    with model_server(lambda _: Turn("Normal chest.", thinking=2000), monkeypatch) as requests:
        log = run_repsum(get_model(name, memoize=False), {"limit": 1}, data=data)
    assert budgets(requests) == expected
    assert (figures(log)["rougeL"], figures(log)["budget_extended"]) == (1, len(expected) - 1)
    assert "reason" in log.eval.metadata["token_budget"]


@pytest.mark.parametrize("cap", [100, 256])
def test_the_users_budget_is_never_raised(cap, data, monkeypatch):
    with model_server(lambda _: Turn("Normal chest.", thinking=2000), monkeypatch) as requests:
        log = run_repsum(f"openai-api/local/m{cap}", {"limit": 1, "max_tokens": cap}, data=data)
    assert budgets(requests) == [cap]
    assert figures(log)["truncated"] == 1


def test_a_plain_model_gets_lm_evals_settings(data, monkeypatch):
    with model_server(lambda _: Turn("Normal ch", "length"), monkeypatch) as requests:
        run_repsum(get_model("openai/gpt-4o", memoize=False), {"limit": 1}, data=data)
    assert (budgets(requests), requests[0]["temperature"]) == ([256], 0)
    assert [(message["role"], message["content"]) for message in requests[0]["messages"]] == [
        ("system", DESCRIPTION),
        ("user", "Given the findings: case 0.\nSummarize the findings."),
    ]


@pytest.mark.slow
def test_a_wrong_key_stops_the_run_early(tmp_path, monkeypatch):
    rows = [{"findings": f"case {n}", "impression": "Normal chest."} for n in range(3000)]
    with model_server(lambda _: Turn(end=401), monkeypatch) as requests:
        model = get_model("openai/gpt-4o", memoize=False)
        log = run_repsum(model, data=write_rows(tmp_path / "a.jsonl", rows))
    assert log.status == "error"
    assert "Check the API key" in log.error.message
    assert len(requests) == 2


def test_a_short_window_gets_a_budget_that_fits(data, monkeypatch):
    def turn(_):
        fits = budgets(requests)[-1] <= 3000
        return Turn("Normal chest.", thinking=2000) if fits else Turn(end="overflow")

    with model_server(turn, monkeypatch) as requests:
        log = run_repsum(
            get_model("openai-api/local/short", memoize=False), {"limit": 1}, data=data
        )
    assert (budgets(requests), figures(log)["rougeL"]) == ([256, 4352, 3328, 2560], 1)


def test_a_models_own_settings_hold(data, monkeypatch):
    config = GenerateConfig(max_tokens=2000, temperature=0.7)
    with model_server(lambda _: Turn("Normal chest."), monkeypatch) as requests:
        run_repsum(
            get_model("openai/gpt-4o", config=config, memoize=False), {"limit": 1}, data=data
        )
    assert (budgets(requests), requests[0]["temperature"]) == ([2000], 0.7)
