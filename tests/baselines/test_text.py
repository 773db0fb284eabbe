import pytest
from rouge_score.rouge_scorer import RougeScorer
from support.runs import run_repsum, scores, write_rows

from inspect_clinical import ClinicalError
from inspect_clinical.tasks.repsum.reports import load_reports


def answers(name, **arguments):
    log = run_repsum(f"baseline/{name}", **arguments)
    return [score.answer for score in scores(log).values()]


def table(tmp_path, *rows, names=("findings", "impression", "split")):
    return write_rows(tmp_path / "a.jsonl", [dict(zip(names, row, strict=False)) for row in rows])


def test_constant_is_the_best_training_answer():
    pool = [item.target for item in load_reports("sample").pool]
    rouge = RougeScorer(["rougeL"])
    best = max(pool, key=lambda a: sum(rouge.score(b, a)["rougeL"].fmeasure for b in pool))
    assert set(answers("constant", options={"limit": 3})) == {best}


def test_nearest_answers_from_the_training_split(tmp_path):
    data = table(
        tmp_path,
        ("left rib fracture", "Fracture.", "train"),
        ("large right effusion", "Effusion.", "train"),
        ("small right effusion", "The label.", "test"),
    )
    assert answers("nearest", data=data) == ["Effusion."]


@pytest.mark.parametrize("name", ["constant", "nearest"])
def test_without_a_training_split_a_baseline_never_sees_its_own_patient(name, tmp_path):
    rows = [("same text", "First.", "a")] * 3 + [("other words", "Second.", "b")]
    data = table(tmp_path, *rows, names=("findings", "impression", "patient"))
    assert answers(name, data=data) == ["Second."] * 3 + ["First."]


def test_lead_is_the_first_two_sentences(tmp_path):
    data = table(tmp_path, ("1. A 2.5 cm mass.\n\n2. No effusion. 3. Clear.", "The label."))
    assert answers("lead", data=data) == ["1. A 2.5 cm mass. 2. No effusion."]


def test_an_unsuitable_baseline_names_the_suitable_ones():
    with pytest.raises(ClinicalError, match="nearest, baseline/copy or baseline/predictions"):
        run_repsum("baseline/logistic")
