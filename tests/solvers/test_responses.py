"""Responses that are not what they claim to be."""

import random

import pytest
from inspect_ai import score
from inspect_ai.model import ChatMessageUser, ModelUsage
from support.chat import MODEL, case_of, chat, rejection
from support.runs import figures, scores

from inspect_clinical.scorers.prompt_size import PromptSize, ceilings, fewest_tokens, size_of
from inspect_clinical.scorers.reply import ending_in
from inspect_clinical.tasks.scorer import SCORERS

STAY = {"data": "sample", "rows": 1, "format": "summary"}


def outcome(log):
    (found,) = scores(log).values()
    return found.metadata["status"], found.answer


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ({"used": 1024}, "truncated"),
        ({"used": 1026}, "truncated"),
        ({"native_finish_reason": "MAX_TOKENS"}, "truncated"),
        ({"finish": "max_output_tokens"}, "truncated"),
        ({"finish": "error"}, "errored"),
        ({"finish": "abort"}, "errored"),
        ({"error": {"message": "The upstream hung up."}}, "errored"),
        ({"finish": "sensitive"}, "refused"),
        ({"used": 1023}, "answered"),
        ({"used": 3000}, "answered"),
        ({"finish": None}, "answered"),
        ({"finish": "eos_token"}, "answered"),
    ],
    ids=str,
)
def test_a_reply_that_its_own_fields_show_to_be_incomplete(response, expected, server):
    server.script = lambda request: chat("A long wean.\nRemaining hours: 1", **response)
    log = server.run("icu_length_of_stay", **STAY)
    assert outcome(log) == (expected, "1" if expected == "answered" else None)
    assert bool(log.samples[0].error) == (expected == "errored")


def test_a_hidden_cap_is_still_seen_when_the_log_is_scored_again(server):
    server.script = lambda request: chat("Remaining hours: 1", used=request["max_tokens"])
    log = server.run("icu_length_of_stay", **STAY)
    scorer = SCORERS["icu"](**log.eval.scorers[0].options)
    again = score(log, scorer, model="none/none", action="overwrite", display="none")
    assert outcome(again) == ("truncated", None)


@pytest.mark.parametrize(
    "body",
    [
        chat("")[1] | {"choices": []},
        {"error": {"message": "Case 0 failed upstream", "code": 502}},
        {"error": "Case 0 failed"},
        chat(None, used=0)[1],
        chat("", None, used=0)[1],
    ],
    ids=["no choices", "an error", "an error as text", "no content", "no finish"],
)
def test_success_with_no_reply_is_an_error_and_is_not_cached(body, server, monkeypatch, tmp_path):
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / "cache"))
    server.script = lambda request: (200, body)
    log = server.run(options={"cache": True})
    assert (log.status, outcome(log)) == ("error", ("errored", None))
    assert "reported success" in log.samples[0].error.message
    assert "Case" not in log.samples[0].error.message
    server.script = lambda request: "Answer: A"
    assert outcome(server.run(options={"cache": True})) == ("answered", "A")


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        ({"status": "completed", "output": [], "usage": {"output_tokens": 0}}, "errored"),
        ({"stop_reason": None, "content": []}, "errored"),
        ({"status": "completed", "output": [{"status": "incomplete"}]}, "truncated"),
        ({"stop_reason": "end_turn", "content": [], "usage": {"output_tokens": 2}}, None),
        ({"stop_reason": "refusal", "content": []}, "refused"),
        (chat("", used=0)[1], None),
        (chat(None, "length", used=0)[1], "truncated"),
    ],
)
def test_a_model_that_said_nothing_is_told_from_a_server_that_sent_nothing(body, ending):
    assert ending_in(body) == ending


def test_empty_fields_for_faults_are_no_faults(server):
    body = chat("Answer: A")[1] | {"error": {"code": 0, "message": ""}}
    body["choices"][0]["message"]["refusal"] = ""
    server.script = lambda request: (200, body)
    assert outcome(server.run()) == ("answered", "A")


@pytest.mark.parametrize("body", [b"", b'{"id": "Case 0', chat("A")[1] | {"usage": {}}], ids=str)
def test_a_body_that_cannot_be_parsed_is_explained(body, server):
    server.script = lambda request: (200, body)
    assert "not in this provider's format" in server.run().samples[0].error.message


def test_a_filter_that_inspect_does_not_know_is_a_refusal(server):
    words = "The prompt triggered Azure OpenAI's content management policy. Answer: A"
    server.script = lambda request: rejection(words)
    log = server.run()
    assert (log.status, outcome(log)) == ("success", ("refused", None))


@pytest.mark.parametrize("cached", [0, 590])
def test_a_prompt_is_cut_only_if_its_cached_tokens_do_not_make_up_for_it(cached, server, caplog):
    def script(request):
        status, body = chat("Answer: A", read=300 + cached)
        body["usage"]["prompt_tokens_details"] = {"cached_tokens": cached}
        return status, body

    server.script = script
    log = server.run(data=server.questions(2, lambda number: 800 * number))
    assert figures(log)["prompt_cut"] == (0 if cached else 0.5)
    assert ("neither win nor lose" in caplog.text) == (not cached)


def test_a_gateways_estimate_from_characters_is_no_cut():
    prompt = [ChatMessageUser(content="80, 7, " * 400)]
    assert not size_of(prompt, ModelUsage(input_tokens=700)).is_cut
    assert size_of(prompt, ModelUsage(input_tokens=512)).is_cut


@pytest.mark.parametrize("window", [512, 500])
def test_prompts_cut_to_one_ceiling_are_seen_where_each_alone_would_pass(window, server):
    """The tokenizer gives two tokens a word, so a cut prompt still has more tokens than words."""
    server.script = lambda x: chat("Answer: A", read=min(window, 2 * (230 + 10 * case_of(x)) - 4))
    log = server.run(model=MODEL, data=server.questions(10, lambda number: 200 + 10 * number))
    assert not any(PromptSize(**x.metadata["prompt_size"]).is_cut for x in scores(log).values())
    assert figures(log)["prompt_cut"] == 0.7


@pytest.mark.parametrize(("samples", "spread"), [(20, 0.2), (200, 0.02), (3000, 0.3)])
def test_whole_prompts_have_no_ceiling(samples, spread):
    generator = random.Random(0)
    for _ in range(100):
        lengths = [generator.gauss(340, 340 * spread) for _ in range(samples)]
        assert not ceilings(PromptSize(int(x * generator.gauss(1.5, 0.1)), int(x)) for x in lengths)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "arguments"),
    [("icu_mortality", {"data": "challenge_2012"}), ("clinicbench_pubmedqa", {})],
)
def test_a_real_tokenizer_never_gets_under_the_fewest_tokens(task, arguments, real_data):
    from support.needs import hub_model
    from transformers import AutoTokenizer

    import inspect_clinical
    from inspect_clinical.solvers.render import prompt_of

    tokenizer = AutoTokenizer.from_pretrained(hub_model("distilbert/distilgpt2"))
    dataset = getattr(inspect_clinical, task)(**arguments).dataset
    for sample in list(dataset)[:100]:
        text = prompt_of(dataset, sample)[-1].text
        tokens = len(tokenizer.encode(text, verbose=False))
        assert tokens / 2 < fewest_tokens([ChatMessageUser(content=text)]) < tokens
