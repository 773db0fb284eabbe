"""`shuffle=true`, and the other ways of asking that leave the items as they are."""

import re
from collections import Counter

import pytest
from inspect_ai import eval as run_eval
from inspect_ai.model import get_model
from support.runs import figures, scripted

import inspect_clinical
from inspect_clinical import Choice, ClinicalError, Item, Probability, clinical_task, scores
from inspect_clinical.comparison.identity import model_labels
from inspect_clinical.data.option_order import option_order
from inspect_clinical.report.export import export_scores
from inspect_clinical.study.models import Candidate
from inspect_clinical.study.resume import Run, RunOptions
from inspect_clinical.tasks.index import TASKS

DRUGS = ["Aspirin", "Heparin", "Insulin", "Morphine"]


def exam(**arguments):
    items = [Item(n, {"question": f"Case {n}?", "options": DRUGS}, "Heparin") for n in range(12)]
    given = {"train": items[8:], "prompt": "{question}", "answer": Choice(), **arguments}
    return clinical_task("exam", items[:8], **given)


def heparin(prompt):
    return re.search(r"(\w)\. Heparin", prompt)[1]


def orders(options):
    return [option_order(options, str(key)) for key in range(400)]


def test_every_option_comes_to_every_place_equally_often():
    counts = Counter(pair for order in orders(DRUGS) for pair in enumerate(order))
    assert len(counts) == 16
    assert all(70 < count < 130 for count in counts.values())


@pytest.mark.parametrize(
    "text", ["All of the above.", "None of these", "Both", "none of above", "All are true"]
)
def test_no_option_passes_one_that_speaks_of_the_others(text):
    found = {tuple(order) for order in orders(["x", "y", text, "z"])}
    assert found == {(0, 1, 2, 3), (1, 0, 2, 3)}


@pytest.mark.parametrize(
    "text", ["A and B", "Both (a) & (c)", "'B' & 'C'", "Option 1 and 2", "ac", "Both AB", "B only"]
)
def test_a_question_whose_options_name_each_other_keeps_its_order(text):
    assert {tuple(order) for order in orders(["x", "y", "z", text])} == {(0, 1, 2, 3)}


@pytest.mark.parametrize(
    "text", ["Vitamins A and D", "All-trans retinoic acid", "Age above 50", "1/2", "Both kidneys"]
)
def test_other_options_move(text):
    assert {order.index(3) for order in orders(["x", "y", "z", text])} == {0, 1, 2, 3}


def test_answers_are_in_the_item_s_own_letters_whatever_the_order(tmp_path):
    knows, leans = scripted(heparin, "knows"), scripted(lambda prompt: "B", "leans")
    logs = run_eval(exam(shuffle=True), model=[knows, leans]) + run_eval(exam(), model=leans)
    shown = {x.id: heparin(x.input[-1].text) for x in exam(shuffle=True).dataset}
    lucky = list(shown.values()).count("B") / 8
    assert [figures(log)["accuracy"] for log in logs] == [1, lucky, 1]
    assert lucky < 1
    table = scores(logs)
    assert (table["variant"].n_unique(), set(table["target"])) == (1, {"B"})
    knowing = table.filter(arm="mockllm/knows (shuffle=true)")
    assert set(knowing["answer"]) == {"B"}
    assert dict(knowing["id", "answer_as_shown"].rows()) == shown

    export_scores([logs[0].location], tmp_path / "scores.csv")
    replayed = get_model("baseline/predictions", file=str(tmp_path / "scores.csv"), memoize=False)
    assert exam(shuffle=True).check(replayed)["server"]["files"]
    with pytest.raises(ClinicalError, match="another order"):
        exam().check(replayed)
    (tmp_path / "scores.csv").write_text("id,reply\n1,B\n")
    with pytest.raises(ClinicalError, match="shuffle=true to the other arms alone"):
        exam(shuffle=True).check(replayed)


def test_examples_are_shuffled_with_their_answers_and_a_baseline_is_unmoved():
    task = exam(shuffle=True, shots=4)
    messages = [message.text for message in task.dataset[0].input]
    assert messages[1:-1:2] == [f"Answer: {heparin(text)}" for text in messages[:-1:2]]
    assert len(set(messages[1:-1:2])) > 1
    assert figures(run_eval(task, model="baseline/constant")[0])["accuracy"] == 1


def test_the_seed_draws_the_order_and_other_answers_refuse_it():
    def options(**arguments):
        task = inspect_clinical.clinicbench_medqa(data="sample", shuffle=True, **arguments)
        return [sample.metadata["options"] for sample in task.dataset]

    assert options() == options() != options(seed=1)
    with pytest.raises(ClinicalError, match="shuffle= does not apply"):
        inspect_clinical.clinicbench_pubmedqa(data="sample", shuffle=True)
    with pytest.raises(ClinicalError, match="shuffle applies only to Choice"):
        clinical_task(
            "t", [Item(1, {"x": "y"}, 1)], prompt="{x}", answer=Probability(), shuffle=True
        )


@pytest.mark.parametrize("name", ["own", *(name for name in TASKS if TASKS[name].generates)])
def test_ways_of_asking_are_arms_on_the_same_items_with_names_of_their_own(name, tmp_path):
    ways = [{}, {"shots": 1}, {"structured": True}]
    if name == "own":
        make, ways = exam, [*ways, {"shuffle": True}, {"prompt": "Think. {question}"}]
    else:
        given = {"data": "sample"} | ({"metrics": "rougeL"} if name == "mimic_repsum" else {})
        given |= {"rows": 1} if TASKS[name].suite == "icu" else {}

        def make(**more):
            return getattr(inspect_clinical, name)(**given, **more)

        places = " ".join(f"{{{x}}}" for x in make().content.prompt.template.places)
        for number in (1, 2):
            (path := tmp_path / f"{number}.txt").write_text(f"Wording {number}: {places}")
            ways.append({"template": str(path)})
        ways += [{"shuffle": True}] if isinstance(TASKS[name].answer, Choice) else []
    model, options = get_model("mockllm/model"), RunOptions(tmp_path)
    runs = [Run(make(**way), Candidate("mockllm/model"), model, options) for way in ways]
    identities = [run.identity for run in runs]
    assert all(
        (x.items, x.scoring) == (identities[0].items, identities[0].scoring) for x in identities
    )
    labels = model_labels([(x.generation, None) for x in identities], prompts=True)
    assert len({x.generation.request for x in identities}) == len(set(labels)) == len(ways)
