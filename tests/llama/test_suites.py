"""Each suite through each of the server's three APIs, and answers under a schema."""

import re

import pytest
from inspect_ai.model import GenerateConfig, get_model
from support.llama import MODELS
from support.runs import LEXICAL, figures, run, scores

from inspect_clinical.icu.terms import PHENOTYPES

pytestmark = pytest.mark.slow

# An hourly record would take the server twice as long, and might not fit its window.
ICU = {"format": "summary"}


@pytest.mark.parametrize(
    ("task", "arguments"),
    [("mimic_repsum", {"metrics": LEXICAL}), ("icu_mortality", ICU), ("clinicbench_medqa", {})],
    ids=["repsum", "icu", "clinicbench"],
)
def test_a_suite_runs(llama, provider, task, arguments):
    log = llama.run(task, provider, {"limit": 2, "max_tokens": 16}, data="sample", **arguments)
    found = figures(log)
    assert (found["n"], found["errored"], found["overflowed"], found["refused"]) == (2, 0, 0, 0)
    assert all(sample.output.completion.strip() for sample in log.samples)
    file = "distilgpt2.gguf" if llama.has_stand_in else "smollm2.gguf"
    assert {score.metadata["served_by"] for score in scores(log).values()} == {file}


def short_numbers(llama):
    """A bias that ends a number at its first digit, where the model would write zero after zero."""
    ends = (llama.request("/tokenize", {"content": mark}).json()["tokens"][0] for mark in ",}")
    return {"logit_bias": dict.fromkeys(ends, 15)}


def stand_in_bias(llama):
    """The stand-in would write -1, which is no answer, and spend the cap on spaces and letters."""
    weights = dict.fromkeys(PHENOTYPES, 10) | dict.fromkeys("0,}", 15)
    weights |= dict.fromkeys([" ", "\n", "\n\n"], -15)
    bias = {
        token: weight
        for text, weight in weights.items()
        for token in llama.request("/tokenize", {"content": text}).json()["tokens"]
    }
    return {"logit_bias": bias}


@pytest.mark.parametrize(
    ("task", "arguments", "limit"),
    [
        pytest.param("clinicbench_medqa", {}, 3, id="choice"),
        pytest.param("clinicbench_gad", {}, 3, id="label"),
        # Without examples, the model seldom ends a list.
        pytest.param("clinicbench_bc5_disease", {"shots": 3}, 3, id="list"),
        pytest.param("icu_mortality", ICU, 2, id="probability"),
        pytest.param("icu_length_of_stay", ICU, 1, id="hours"),
        pytest.param("icu_phenotyping", ICU, 1, id="phenotyping"),
    ],
)
def test_a_structured_reply_is_read_by_its_schema(llama, task, arguments, limit):
    options = {"limit": limit, "max_tokens": 700 if task == "icu_phenotyping" else 64}
    if task in ("icu_length_of_stay", "icu_phenotyping"):
        options |= short_numbers(llama)
    if llama.has_stand_in and task.startswith("icu_"):
        options |= stand_in_bias(llama)
    # Only Chat Completions applies a schema. The server's other two APIs ignore it.
    log = llama.run(task, "openai-api", options, data="sample", structured=True, **arguments)
    whole = [sample.id for sample in log.samples if sample.output.stop_reason == "stop"]
    assert whole, [sample.output.completion for sample in log.samples]
    for metadata in (scores(log)[name].metadata for name in whole):
        assert (metadata["status"], metadata.get("rule")) == ("answered", "schema")


def test_a_judge_is_asked_under_its_schema_and_billed_apart(llama):
    judge = get_model(MODELS["openai-api"], config=GenerateConfig(max_tokens=48), memoize=False)
    options = {"limit": 1, "model_roles": {"grader": judge}}
    log = run("clinicbench_iu_xray", "baseline/lead", options, data="sample")
    (call,) = (x for x in log.samples[0].events if x.event == "model" and x.role == "grader")
    assert not call.error
    assert re.match(r'\s*\{\s*"matched"\s*:\s*\[', call.output.completion)
    (score,) = scores(log).values()
    stats = score.metadata["stats"]
    assert stats["judge_input_tokens"] > 300
    assert stats["judge_output_tokens"] == call.output.usage.output_tokens
    # So small a model may give no verdict, which must then be a failure and not a score.
    assert (stats["judged_score"] is None) == (figures(log)["judge_failed"] == 1)
