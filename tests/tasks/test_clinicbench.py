import json

import pytest
from support.clinicbench import headline, load
from support.runs import figures, output, run, scores, scripted, write_rows

import inspect_clinical
from inspect_clinical import ClinicalError
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.study.rescore import rescore
from inspect_clinical.tasks.clinicbench import DATASETS
from inspect_clinical.tasks.index import TASKS


def build(name, **arguments):
    return getattr(inspect_clinical, f"clinicbench_{name}")(**arguments)


def prompts(name, **arguments):
    return {s.id: [turn.text for turn in s.input] for s in build(name, **arguments).dataset}


def test_all_17_are_listed():
    listed = [name for name, task in TASKS.items() if task.suite == "clinicbench"]
    assert listed == [f"clinicbench_{name}" for name in DATASETS]
    assert len(listed) == 17


@pytest.mark.parametrize("name", DATASETS)
def test_gold_scores_one_on_each_sample_with_five_shots(name):
    answer, measure = DATASETS[name].answer, headline(name)
    samples = build(name, data="sample", shots=5).dataset
    assert {len(sample.input) for sample in samples} == {11}
    gold = {sample.input[-1].text: answer.write(sample.target) for sample in samples}
    log = run(f"clinicbench_{name}", scripted(gold.get), {"limit": 4}, data="sample", shots=5)
    found = figures(log)
    assert found[measure] == found[f"{measure}_ci_low"] == found["answered"] == 1
    assert log.eval.metadata["data"]["synthetic"]


@pytest.mark.parametrize(
    ("name", "baseline"), [("hoc", "nearest"), ("medqa", "constant"), ("patient_education", "lead")]
)
def test_baselines_run(name, baseline):
    sure = not isinstance(DATASETS[name].answer, Summary)
    found = figures(
        run(f"clinicbench_{name}", f"baseline/{baseline}", data="sample", confidence=sure)
    )
    assert found["answered"] == found.get("confidence_stated", 1) == 1
    assert ("brier_ci_low" in found) == sure


def test_every_failure_is_counted_and_rescoring_changes_nothing(tmp_path):
    outcomes = {
        "answered": "**Answer:** B",
        "abstained": "ANSWER: Don't know",
        "unreadable": "A or B",
        "refused": output("B", "content_filter"),
        "truncated": output("Option B might", "max_tokens"),
        "overflowed": output("B", "model_length"),
        "errored": RuntimeError("B"),
    }
    rows = [
        {
            "id": name,
            "question": f"<{name}>",
            "options": ["x", "y"],
            "answer": "B",
            "language": "de",
        }
        for name in outcomes
    ]
    model = scripted(lambda prompt: outcomes[prompt.split("<")[1].split(">")[0]])
    log = run("clinicbench_medqa", model, data=write_rows(tmp_path / "a.jsonl", rows))
    found = figures(log)
    assert {name: s.metadata["status"] for name, s in scores(log).items()} == {x: x for x in Status}
    assert [found[x] for x in ("accuracy", *Status)] == pytest.approx([1 / 7] * 8)
    assert (found["accuracy_answered"], found["n(language=de)"]) == (1, 7)
    again, _ = rescore(tmp_path / log.location, tmp_path / "again.eval", {})
    assert figures(again) == found


def test_rescoring_keeps_the_excluded_count(tmp_path):
    rows = [{"findings": "Left mass.", "impression": text} for text in ("A mass.", "Mass.", "")]
    log = run(
        "clinicbench_iu_xray",
        scripted(lambda _: "Right mass."),
        data=write_rows(tmp_path / "a.jsonl", rows),
    )
    found = figures(rescore(tmp_path / log.location, tmp_path / "again.eval", {})[0])
    assert found == figures(log)
    assert (found["excluded"], found["unsupported_number_or_side"]) == (1, 1)


@pytest.mark.slow
def test_epochs_neither_narrow_an_interval_nor_average_labels():
    model = scripted(lambda prompt: "effect")
    once, thrice = (
        figures(run("clinicbench_ddi", model, {"epochs": n}, data="sample")) for n in (1, 3)
    )
    assert thrice == pytest.approx(once, nan_ok=True)
    seen = []
    model = scripted(lambda p: seen.append(p) or ("effect", "false")[seen.count(p) - 1])
    mixed = figures(run("clinicbench_ddi", model, {"epochs": 2}, data="sample"))
    assert mixed["micro_f1"] == pytest.approx(once["micro_f1"] / 2)


@pytest.mark.slow
def test_columns_that_give_the_answer_away_stay_out(real_data):
    records = json.loads((real_data / "pubmedqa/ori_pqal.json").read_text())
    hidden = prompts("pubmedqa", evidence=False)
    for pmid, (prompt,) in prompts("pubmedqa").items():
        record = records[pmid]
        assert "\n".join(record["CONTEXTS"]) in prompt
        assert record["LONG_ANSWER"] not in prompt
        assert record["CONTEXTS"][0] not in hidden[pmid][0]
    assert "recurring severe panic" not in prompts("treatment_recommendation")["0"][0]
    assert "solution stable" not in prompts("pharmacology_qa")["1"][0]
    shown = prompts("pharmacology_qa", evidence=True)["1"][0]
    assert "solution stable" in shown
    assert "produced using biotechnology" not in shown


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gad", "drug_interaction"])
def test_a_limit_is_a_fair_sample_of_sorted_labels(real_data, name):
    assert 15 < [sample.target for sample in build(name).dataset[:50]].count("yes") < 35


@pytest.mark.slow
def test_shots_avoid_the_items_drug_and_depend_on_the_seed_alone(real_data):
    arguments = {"shots": 5, "evidence": True}
    whole = prompts("pharmacology_qa", **arguments)
    for item in load("pharmacology_qa").items:
        assert not any(
            f"Description: {item.fields['description']}\n\n" in x for x in whole[item.id][:-1]
        )
    assert prompts("pharmacology_qa", shard="2/3", **arguments).items() <= whole.items()
    assert prompts("pharmacology_qa", seed=1, **arguments)["1"] != whole["1"]


def test_requests_follow_a_template_and_change_the_signature(tmp_path):
    (path := tmp_path / "t.txt").write_text("{abstract} | {question}")
    arguments = {"data": "sample", "template": str(path), "shots": 1}
    example, _, asked = prompts("pubmedqa", abstain=True, confidence=True, **arguments)["s07"]
    assert asked.startswith("Of 1,100 adults")
    assert all(x in asked and x not in example for x in ("decline", 'not "maybe"', "Confidence:"))
    with pytest.raises(ClinicalError, match=r"has \{abstract\}"):
        build("pubmedqa", evidence=False, **arguments)
    variants = [{}, {"abstain": True}, {"confidence": True}, {"evidence": False}, {"shots": 1}]
    assert len({build("pubmedqa", data="sample", **x).metadata["signature"] for x in variants}) == 5


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("gad", {"options": 4}, "options= does not apply.*only to MedQA"),
        ("medqa", {"options": 3}, "options=3.*4.*5"),
        ("medqa", {"evidence": False}, "evidence= does not apply"),
        ("iu_xray", {"confidence": True}, "confidence= does not apply"),
        ("gad", {"abstain": "perhaps"}, "abstain=perhaps.*true or false"),
        ("gad", {"shots": 6}, "only 5 rows"),
        ("gad", {"columns": "sentence=x"}, "your own table"),
        ("gad", {"data": "medqa"}, "no such file"),
    ],
)
def test_arguments_that_make_no_sense_are_refused(name, arguments, message):
    with pytest.raises(ClinicalError, match=message):
        build(name, **{"data": "sample", **arguments})
