import json
import math

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai.model import get_model
from support.needs import hub_model
from support.runs import figures, oracle, run, scores, write_rows
from support.server import Turn, model_server, serve

from inspect_clinical import ClinicalError
from inspect_clinical.metrics.pooled import rolling_windows

TASK = "mimic_repsum_perplexity"
NAMES = ("word_perplexity", "byte_perplexity", "bits_per_byte")


@pytest.fixture(scope="module")
def gpt2():
    return str(hub_model("distilbert/distilgpt2"))


@pytest.fixture
def data(tmp_path):
    docs = oracle("perplexity.json")["max_length_32"]["docs"]
    # Reports from which the parser gives each target back, the empty ones too.
    texts = ["FINDINGS: " * (len(doc["target"]) > 1) + doc["target"] for doc in docs]
    rows = [{"id": d["parser_id"], "report": text} for d, text in zip(docs, texts, strict=True)]
    return write_rows(tmp_path / "a.jsonl", rows)


def assert_equals_lm_eval(log, length):
    expected = oracle("perplexity.json")[f"max_length_{length}"]
    assert [figures(log)[n] for n in NAMES] == pytest.approx([expected[n] for n in NAMES], rel=1e-4)
    for doc in expected["docs"]:
        stats = scores(log)[str(doc["parser_id"])].metadata["stats"]
        assert stats == pytest.approx({name: doc[name] for name in stats}, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("argument", "length"), [(None, 1024), (32, 32)])
def test_a_local_model_equals_lm_eval(gpt2, data, argument, length):
    model = get_model("hf/gpt2", model_path=gpt2, memoize=False)
    assert_equals_lm_eval(run(TASK, model, data=data, max_length=argument), length)


@pytest.fixture
def vllm(gpt2):
    """A server with vLLM's prompt_logprobs, backed by the real model."""
    network = transformers.AutoModelForCausalLM.from_pretrained(gpt2)
    tokenizer = transformers.AutoTokenizer.from_pretrained(gpt2)

    def respond(handler):
        prompt = json.loads(handler.rfile.read(int(handler.headers["content-length"])))["prompt"]
        ids = tokenizer.encode(prompt) if isinstance(prompt, str) else prompt
        with torch.inference_mode():
            table = network(torch.tensor([ids])).logits[0].log_softmax(-1)
        found = [{str(t): {"logprob": table[i, t].item()}} for i, t in enumerate(ids[1:])]
        choice = {"index": 0, "text": "", "finish_reason": "length"}
        usage = {"prompt_tokens": len(ids), "completion_tokens": 1, "total_tokens": len(ids) + 1}
        choices = [{**choice, "prompt_logprobs": [None, *found]}]
        handler.send(200, {"id": "1", "model": "m", "choices": choices, "usage": usage})

    with serve(respond) as address:
        yield get_model("openai-api-completions/local/m", base_url=address, api_key="x")


@pytest.mark.slow
def test_a_server_with_the_tokenizer_equals_lm_eval(vllm, gpt2, data):
    assert_equals_lm_eval(run(TASK, vllm, data=data, tokenizer=gpt2, max_length=32), 32)


@pytest.mark.slow
def test_a_server_that_tokenises_is_marked_as_different(vllm, gpt2):
    own, exact = (run(TASK, vllm, {"limit": 2}, data="sample", tokenizer=t) for t in (None, gpt2))
    assert math.isfinite(figures(own)["word_perplexity"])
    assert own.eval.metadata["settings"]["first_token_scored"] is False
    assert own.eval.metadata["signature"] != exact.eval.metadata["signature"]


def test_other_providers_get_an_error_and_no_figure(monkeypatch):
    with model_server(lambda _: Turn("x"), monkeypatch) as requests:
        with pytest.raises(ClinicalError, match="has no perplexity"):
            run(TASK, get_model("openai/gpt-4o", memoize=False), data="sample")
        assert not requests
        log = run(TASK, get_model("openai-api-completions/local/m", memoize=False), data="sample")
    assert log.status == "error"
    assert "did not return a log-probability" in log.error.message
    assert not (log.results and log.results.scores)


@given(st.integers(0, 40), st.integers(1, 12))
def test_each_token_is_scored_once_within_the_window(size, length):
    windows = list(rolling_windows(range(size), -1, length))
    assert [token for ids, n in windows for token in ids[-n:]] == list(range(size))
    assert all(n < len(ids) <= length + 1 for ids, n in windows)
