"""`risk=tokens`, from the request to the report."""

from pathlib import Path

import pytest
from inspect_ai.model import get_model
from support.chat import MODEL, chat, rejection
from support.icu_ward import ward
from support.needs import hub_model
from support.runs import figures, run, scores
from support.token_risks import forward_risk, with_listed

import inspect_clinical
from inspect_clinical import ClinicalError, compare, run_study
from inspect_clinical.report.export import export_scores
from inspect_clinical.study.rescore import rescore

TOKENS = {"data": "sample", "risk": "tokens"}


def risk_of(request):
    return (len(request["messages"][-1]["content"]) % 97 + 1) / 100


def either_way(request):
    risk = risk_of(request)
    if not request.get("logprobs"):
        return f"Probability: {round(risk, 1)}"
    return with_listed({"No": (1 - risk) / 2, " no": (1 - risk) / 4, "Yes": risk * 3 / 4})


@pytest.mark.parametrize("task", ["icu_mortality", "icu_decompensation"])
def test_one_short_call_gives_the_risk_and_it_can_be_scored_again(server, task):
    server.script = either_way
    log = server.run(task, options={"limit": 6}, shots=2, **TOKENS)
    assert len(server.requests) == 6
    for request in server.requests:
        assert (request["logprobs"], request["top_logprobs"], request["max_tokens"]) == (
            True,
            20,
            5,
        )
        *examples, question = request["messages"][1:]
        assert question["content"].endswith("?\nReply with one word: Yes or No.")
        assert {x["content"] for x in examples[1::2]} <= {"Yes", "No"}
    found = {name: x.metadata["stats"]["prediction"] for name, x in scores(log).items()}
    assert sorted(found.values()) == pytest.approx(sorted(map(risk_of, server.requests)))
    assert (figures(log)["answered"], figures(log)["fallback"]) == (1, 0)
    again, _ = rescore(Path(log.location), None, {})
    assert {k: x.metadata["stats"]["prediction"] for k, x in scores(again).items()} == found


@pytest.mark.parametrize(
    ("response", "status"),
    [
        (with_listed({"Maybe": 0.7, "The": 0.2}), "unreadable"),
        (with_listed({"Based": 0.7, "The": 0.2}, "Based on the", "length"), "unreadable"),
        (with_listed({"Probability": 0.9, "The": 0.1}, "Probability: 0.7"), "unreadable"),
        (with_listed({"**": 0.9, "The": 0.1}, finish="length"), "truncated"),
        (chat("", "content_filter"), "refused"),
    ],
)
def test_a_reply_without_either_word_is_a_missing_answer(server, response, status):
    server.script = lambda request: response
    (score,) = scores(server.run("icu_mortality", options={"limit": 1}, **TOKENS)).values()
    assert (score.metadata["status"], score.answer, len(server.requests)) == (status, None, 1)
    assert score.metadata["stats"]["prediction"] == pytest.approx(50 / 187, abs=1e-6)


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (chat("Yes"), "gives no log-probabilities"),
        (
            chat(
                "Yes", logprobs={"content": [{"token": "Yes", "logprob": -1, "top_logprobs": []}]}
            ),
            "gives no log-probabilities",
        ),
        (rejection("logprobs is not supported"), "gives no log-probabilities"),
        (rejection("You are not allowed to request logprobs", 403), "gives no log-probabilities"),
        (with_listed({"<think>": 0.9, "Yes": 0.1}, "<think>Okay, so", "length"), "reasons first"),
        (with_listed({"So": 0.8, "Yes": 0.1, "No": 0.1}, "<think>So</think>No"), "reasons first"),
    ],
)
def test_a_server_that_cannot_give_them_is_refused_at_its_first_reply(server, response, words):
    server.script = lambda request: response
    log = server.run("icu_mortality", options={"limit": 20}, **TOKENS)
    assert (log.status, len(server.requests)) == ("error", 1)
    assert words in log.error.message
    assert "risk=stated" in log.error.message


def test_a_provider_that_has_none_is_refused_before_any_call(server, monkeypatch, tmp_path):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    task = {"task": "icu_mortality", "args": TOKENS}
    study = {"tasks": [task], "arms": [MODEL, "anthropic/claude"], "log_dir": str(tmp_path)}
    for dry_run in (True, False):
        with pytest.raises(ClinicalError, match=r"anthropic/ gives no log-prob.*risk=stated"):
            run_study(study, dry_run)
    assert not server.requests


def test_the_responses_api_gets_the_lowest_cap_that_it_takes(server):
    server.script = lambda request: rejection("logprobs is not supported")
    server.run("icu_mortality", "openai/unknown", {"limit": 1}, **TOKENS)
    assert server.requests[-1]["max_output_tokens"] == 16


@pytest.mark.parametrize(
    ("task", "arguments", "words"),
    [
        ("icu_phenotyping", TOKENS, "only to mortality and decompensation"),
        ("icu_length_of_stay", TOKENS, "only to mortality and decompensation"),
        ("icu_mortality", TOKENS | {"structured": True}, "Drop one"),
        ("icu_mortality", {"risk": "token"}, "Use stated or tokens"),
    ],
)
def test_arguments_that_cannot_go_with_it(task, arguments, words):
    with pytest.raises(Exception, match=words):
        getattr(inspect_clinical, task)(**arguments)


def test_it_is_an_arm_of_its_own_and_one_baseline_serves_both(server, tmp_path):
    server.script, options = either_way, {"limit": 40, "log_dir": str(tmp_path / "logs")}
    for risk in ("stated", "tokens"):
        for model in (MODEL, "baseline/constant"):
            log = server.run("icu_mortality", model, options, data="sample", risk=risk)
            assert figures(log)["answered"] == 1
    found = compare(tmp_path / "logs")
    tokens = f"{MODEL} (risk=tokens)"
    assert set(found.results["arm"]) == {MODEL, tokens, "baseline/constant"}
    assert (MODEL, tokens, 40) in found.comparisons["arm_a", "arm_b", "n"].rows()
    distinct = dict(found.results.filter(metric="distinct_scores")["arm", "value"].rows())
    assert distinct[MODEL] <= 11 < distinct[tokens]

    export_scores([tmp_path / "logs"], tmp_path / "scores.csv")
    model = get_model("baseline/predictions", file=str(tmp_path / "scores.csv"), arm=tokens)
    replayed = figures(run("icu_mortality", model, {"limit": 40}, data="sample"))
    assert replayed["brier"] == found.results.filter(arm=tokens, metric="brier")["value"][0]


@pytest.mark.slow
def test_hf_agrees_with_a_forward_pass(tmp_path):
    # A base model takes to Yes and No only after examples.
    (template := tmp_path / "prompt.txt").write_text(
        "{record}\n\nQ: Awake? A: Yes\nQ: Cold? A: No\nQ: Fed? A: No\nQ: Old? A: Yes\nQ: Dies? A:"
    )
    folder, plain = str(hub_model("distilbert/distilgpt2")), "{{ messages[0]['content'] }}"
    model = get_model("hf/gpt2", model_path=folder, chat_template=plain, memoize=False)
    arguments = {"data": str(ward(tmp_path / "ward").folder), "template": str(template)}
    log = run("icu_mortality", model, {"limit": 5}, risk="tokens", **arguments)
    network, tokenizer = model.api.model, model.api.tokenizer
    found = [x.metadata["stats"]["prediction"] for x in scores(log).values()]
    prompts = [sample.messages[0].text for sample in log.samples]
    assert len({*found}) == 5
    assert found == pytest.approx([forward_risk(network, tokenizer, x, 20) for x in prompts], 1e-4)
    assert found == pytest.approx([forward_risk(network, tokenizer, x) for x in prompts], abs=0.005)
