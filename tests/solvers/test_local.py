import pytest
import transformers
from inspect_ai.model import get_model
from support.needs import hub_model
from support.runs import figures, run_repsum, scores, write_rows


@pytest.fixture(scope="module")
def folder():
    return str(hub_model("distilbert/distilgpt2"))


@pytest.mark.slow
def test_a_local_model_decodes_the_plain_prompt_greedily(folder, tmp_path):
    rows = [{"findings": text, "impression": "Normal."} for text in ("Clear", "long " * 1100)]
    model = get_model("hf/gpt2", model_path=folder, memoize=False)
    data = write_rows(tmp_path / "a.jsonl", rows)
    log = run_repsum(model, {"max_tokens": 8}, data=data, chat=False)

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer(log.samples[0].messages[0].text, return_tensors="pt")
    ids = model.api.model.generate(**prompt, do_sample=False, max_new_tokens=8)[0, -8:]
    assert log.samples[0].output.completion == tokenizer.decode(ids)
    assert scores(log)["2"].metadata["status"] == "overflowed"
    assert figures(log)["capped"] == 0.5
    assert model.api.do_sample, "the model that other tasks share is unchanged"
