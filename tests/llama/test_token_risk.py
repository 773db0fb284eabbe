"""`risk=tokens` on a real server, against the forward pass of the model that it serves."""

import pytest
import transformers
from inspect_ai.model import get_model
from support.icu_ward import ward
from support.llama import MODELS, REPOSITORY, STAND_IN
from support.needs import hub_model
from support.runs import run, scores
from support.token_risks import forward_risk

pytestmark = pytest.mark.slow


def test_the_servers_risk_is_the_models(llama, tmp_path):
    arguments = {"data": str(ward(tmp_path / "ward").folder), "risk": "tokens"}
    if llama.has_stand_in:
        (template := tmp_path / "prompt.txt").write_text("{record}\nYes or No?")
        arguments["template"] = str(template)
    # The stand-in puts neither word among its 20 likeliest.
    listed = 2000 if llama.has_stand_in else None
    log = llama.run(
        "icu_mortality", "openai-api", {"limit": 3, "top_logprobs": listed}, **arguments
    )
    folder = hub_model(STAND_IN if llama.has_stand_in else REPOSITORY)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    network = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    for sample, score in zip(log.samples, scores(log).values(), strict=True):
        messages = [{"role": "user", "content": sample.messages[0].text}]
        prompt = llama.request("/apply-template", {"messages": messages}).json()["prompt"]
        assert score.metadata["status"] == "answered"
        assert sample.output.usage.output_tokens <= 5
        if not llama.has_stand_in:
            # The served weights have 8 bits.
            expected = forward_risk(network, tokenizer, prompt)
            assert score.metadata["stats"]["prediction"] == pytest.approx(expected, abs=0.05)


def test_its_responses_api_has_none_and_is_refused(llama, tmp_path):
    model, data = get_model(MODELS["openai"], memoize=False), str(ward(tmp_path / "ward").folder)
    log = run("icu_mortality", model, {"limit": 3, "max_retries": 0}, data=data, risk="tokens")
    assert log.status == "error"
    assert "risk=stated" in log.error.message
