"""`structured=true`: what is sent, and how the object is read."""

import json

import jsonschema
import pytest
from inspect_ai import eval as run_eval
from support.chat import chat
from support.runs import figures, scores, scripted

import inspect_clinical
from inspect_clinical import Item, LabelSet, clinical_task
from inspect_clinical.solvers.render import prompt_of
from inspect_clinical.tasks.index import TASKS

STAY = {"data": "sample", "rows": 1, "format": "summary", "structured": True}


def built(name, **arguments):
    own = {"metrics": "rougeL"} if name == "mimic_repsum" else {}
    return getattr(inspect_clinical, name)(data="sample", **own, **arguments)


@pytest.mark.parametrize("name", [name for name, task in TASKS.items() if task.generates])
def test_examples_keep_to_the_schema_and_the_usual_format_is_not_asked_for(name):
    task = built(name, structured=True, shots=1)
    sample = task.dataset[0]
    *_, asked, example, last = prompt_of(task.dataset, sample)
    jsonschema.validate(json.loads(example.text), sample.metadata["schema"])
    for message in (asked, last):
        assert "Reply with a JSON object" in message.text
        assert task.content.answer.instruction() not in message.text
    assert task.metadata["settings"]["structured"] is True


@pytest.mark.parametrize("name", ["medqa", "ddi", "hoc", "bc5_disease", "iu_xray"])
def test_the_right_object_scores_one(name):
    task = built(f"clinicbench_{name}", structured=True)
    answer, replies = task.content.answer, {}
    for sample in task.dataset:
        value = {answer.member(sample.metadata).name: answer.to_json(sample.target)}
        replies[prompt_of(task.dataset, sample)[-1].text] = json.dumps(value, indent=1)
    (log,) = run_eval(task, model=scripted(replies.get), log_realtime=False)
    assert figures(log)[answer.headline.name] == 1
    assert {score.metadata["rule"] for score in scores(log).values()} == {"schema"}
    assert figures(log)["fallback"] == 0


def test_the_provider_gets_each_questions_own_schema(server):
    server.script = lambda request: '{"answer": null, "confidence": 0.2}'
    log = server.run(data=server.questions(1), structured=True, abstain=True, confidence=True)
    sent = server.requests[0]["response_format"]["json_schema"]
    assert sent["strict"]
    assert sent["schema"]["required"] == ["answer", "confidence"]
    assert sent["schema"]["properties"]["answer"]["anyOf"][0]["enum"] == ["A", "B"]
    assert figures(log)["abstained"] == 1
    server.script = lambda request: '{"answer": "A", "confidence": 0.8}'
    log = server.run(data=server.questions(1), structured=True, confidence=True)
    assert [x.metadata["stats"]["confidence"] for x in scores(log).values()] == [0.8]


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ('{"probability": 0.2}', ("answered", "0.2", "schema")),
        ('```json\n{"probability": 0}\n```', ("answered", "0", "schema")),
        (chat('{"probability": 0.2}', "length"), ("answered", "0.2", "schema")),
        (chat('{"probability": 0.2', "length"), ("truncated", None, "")),
        ('{"probability": 35}', ("unreadable", None, "")),
        ('{"probability": true}', ("unreadable", None, "")),
        ('{"probability": NaN}', ("unreadable", None, "")),
        ('{"probability": "20%"}', ("answered", "0.2", "json")),
        ("Probability: 0.2", ("answered", "0.2", "format")),
    ],
    ids=lambda value: str(value)[-30:] if isinstance(value, str) else "",
)
def test_a_value_is_checked_and_a_schema_that_was_ignored_costs_nothing(response, expected, server):
    server.script = lambda request: response
    (score,) = scores(server.run("icu_mortality", **STAY)).values()
    assert (score.metadata["status"], score.answer, score.metadata["rule"]) == expected


def test_a_summary_that_the_cap_ended_is_scored_without_its_wrapper(server):
    server.script = lambda request: chat('{"summary": "Small left\\neffus', "length")
    arguments = {"data": "sample", "metrics": "rougeL", "structured": True}
    (score,) = scores(server.run("mimic_repsum", options={"limit": 1}, **arguments)).values()
    assert (score.answer, score.metadata["stats"]["capped"]) == ("Small left\neffus", True)


def test_a_task_of_ones_own_and_its_baselines():
    items = [Item(str(n), {"note": f"Note {n}"}, ["falls"]) for n in range(3)]
    arguments = {"prompt": "{note}", "answer": LabelSet(["falls", "pain"]), "train": items}
    task = clinical_task("risks", items, structured=True, **arguments)
    assert '["falls", "pain"]' in task.dataset[0].input[-1].text
    for model in (scripted(lambda _: '{"labels": ["Falls"]}'), "baseline/constant"):
        assert figures(run_eval(task, model=model, log_realtime=False)[0])["micro_f1"] == 1
