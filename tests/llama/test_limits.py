"""The server's window, its token cap and its cache, as each of its APIs reports them."""

import pytest
from support.llama import write_questions
from support.runs import LEXICAL, figures, scores, write_rows

pytestmark = pytest.mark.slow


def test_a_prompt_beyond_the_window_is_overflowed(llama, provider, tmp_path):
    data = write_questions(tmp_path / "exam.jsonl", ["Which drug?", "Fever. " * llama.window])
    log = llama.run("clinicbench_medqa", provider, {"max_tokens": 2}, data=data)
    short, long = sorted(log.samples, key=lambda sample: len(sample.messages[0].text))
    assert scores(log)[long.id].metadata["status"] == "overflowed"
    assert scores(log)[short.id].metadata["status"] not in ("overflowed", "errored")
    assert figures(log)["overflowed"] == 0.5


def test_an_answer_that_the_cap_ended_is_truncated(llama, provider):
    # Through `openai/` the server reports `stop`, so only the usage shows the cap.
    log = llama.run("clinicbench_medqa", provider, {"limit": 2, "max_tokens": 1}, data="sample")
    assert [sample.output.usage.output_tokens for sample in log.samples] == [1, 1]
    assert figures(log)["truncated"] == 1


def test_a_summary_that_the_cap_ended_is_noted(llama, provider):
    options = {"limit": 2, "max_tokens": 3}
    log = llama.run("mimic_repsum", provider, options, data="sample", metrics=LEXICAL)
    assert [sample.output.usage.output_tokens for sample in log.samples] == [3, 3]
    assert figures(log)["capped"] == 1


def test_a_budget_beyond_the_window_is_no_overflow(llama, provider, tmp_path):
    if llama.has_stand_in:
        pytest.skip("needs an instruction-tuned model, which answers a question and then stops")
    # With no cap to stop it, the model needs a question that it is sure to answer in a few words.
    question = "What is the capital of France? Answer in one word."
    data = write_rows(tmp_path / "notes.jsonl", [{"findings": question, "impression": "Paris."}])
    (template := tmp_path / "template.txt").write_text("{findings}")
    log = llama.run("clinicbench_iu_xray", provider, data=data, template=str(template))
    assert log.plan.config.max_tokens > llama.window
    assert "Paris" in log.samples[0].output.completion
    assert (figures(log)["answered"], figures(log)["capped"]) == (1, 0)


def test_a_reply_that_the_window_ended_is_noted(llama, provider, tmp_path):
    (template := tmp_path / "template.txt").write_text("{findings}")

    def run(words, **options):
        # After a list of one word, the model would say nothing at all.
        notes = (
            "Notes:" + " The patient has a fever and a cough." * (words // 9) + " Yes" * (words % 9)
        )
        row = {"findings": f"{notes}\n\nExplain what pneumonia is.", "impression": "One."}
        data = write_rows(tmp_path / "notes.jsonl", [row])
        return llama.run(
            "clinicbench_iu_xray", provider, options, data=data, template=str(template)
        )

    overhead = run(0, max_tokens=1).samples[0].output.usage.total_tokens
    log = run(llama.window - overhead - 2)
    assert log.samples[0].output.usage.total_tokens == llama.window
    assert figures(log)["capped"] == 1


def test_a_cached_prompt_is_not_taken_for_a_cut_one(llama, provider, tmp_path):
    question = "The patient has a fever, a cough and pain in the chest. " * 40 + "Which drug?"
    data = write_questions(tmp_path / "exam.jsonl", [question])
    log = llama.run("clinicbench_medqa", provider, {"epochs": 3, "max_tokens": 2}, data=data)
    usages = [sample.output.usage for sample in log.samples]
    cached = min(usages, key=lambda usage: usage.input_tokens)
    assert cached.input_tokens < 10
    assert cached.input_tokens_cache_read > 500
    assert figures(log)["prompt_cut"] == 0
