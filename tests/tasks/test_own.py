"""`clinical_task`: a question of the user's own."""

import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from inspect_ai import eval as run_eval
from inspect_ai.model import get_model
from sklearn.metrics import f1_score, roc_auc_score
from support.notes import PROMPT, good_guess, notes, readmission
from support.runs import figures, output, scripted

from inspect_clinical import (
    Choice,
    ClinicalError,
    Entities,
    Hours,
    Item,
    Label,
    LabelSet,
    Probability,
    Summary,
    clinical_task,
)
from inspect_clinical.cli import main
from inspect_clinical.scorers.answer import Case, load_answer
from inspect_clinical.scorers.reply import reply_of

SECRET = "ZQXSECRET"
LEVELS = ["low", "medium", "high"]
# Each type's targets, a reply that gives each, and the headline.
TYPES = {
    "choice": (Choice(), ["Heparin", "a"], ["Answer: B", "Answer: A"], "accuracy"),
    "label": (Label(LEVELS), ["Low", "high"], ["Answer: low", "Answer: high"], "accuracy"),
    "set": (LabelSet(LEVELS), [{"high", "low"}, []], ["low\nhigh", "None"], "micro_f1"),
    "entities": (Entities(), [["gout"], ["gout", "asthma"]], ["Gout", "asthma\ngout"], "entity_f1"),
    "summary": (
        Summary(),
        ["Gout flare.", "Asthma now."],
        ["Gout flare.", "Asthma now."],
        "rougeL",
    ),
    "risk": (Probability(), [True, 0.0], ["Probability: 0.9", "Probability: 0.2"], "auroc"),
    "hours": (Hours(), [12, 30.5], ["Hours: 12", "Hours: 30.5"], "mae"),
}


def run(task, model, **options):
    return run_eval(task, model=model, log_realtime=False, **options)[0]


def report(logs, out):
    result = CliRunner().invoke(main, ["report", str(logs), "--out", str(out)])
    assert result.exit_code == 0, (result.output, result.exception)
    with (out / "results.csv").open(encoding="utf-8") as handle:
        return result.output, list(csv.DictReader(handle))


def typed(kind, numbers):
    options = {"options": ["Aspirin", "Heparin"]}
    return [
        Item(n, {"note": f"{n} kind{n % 2} gout asthma", **options}, TYPES[kind][1][n % 2])
        for n in numbers
    ]


@pytest.mark.parametrize("kind", TYPES)
def test_each_type_goes_from_items_to_a_report(kind, tmp_path):
    answer, _, replies, headline = TYPES[kind]
    train = typed(kind, range(10, 14))
    task = clinical_task("q", typed(kind, range(4)), prompt="{note}", answer=answer, train=train)
    perfect, logs = 0 if kind == "hours" else 1, tmp_path / "logs"
    models = [scripted(lambda p: replies["kind1" in p]), "baseline/nearest", "baseline/constant"]
    right, nearest, constant = (figures(run(task, x, log_dir=str(logs))) for x in models)
    assert next(iter(right)) == headline
    assert right[headline] == nearest[headline] == perfect != constant[headline]
    assert right["answered"] == nearest["answered"] == constant["answered"] == 1
    rows = {x["arm"]: x for x in report(logs, tmp_path)[1] if x["metric"] == headline}
    assert float(rows["mockllm/model"]["value"]) == perfect
    assert float(rows["baseline/constant"]["value"]) == pytest.approx(constant[headline])


@pytest.mark.parametrize("kind", TYPES)
def test_a_capped_abstention_is_truncated_for_every_type_as_stored(kind):
    built = clinical_task("q", typed(kind, [0]), prompt="{note}", answer=TYPES[kind][0])
    answer, sample = load_answer(built.metadata["answer"]), built.dataset[0]
    assert answer.dump() == built.metadata["answer"]
    for end, status in (("stop", "abstained"), ("max_tokens", "truncated")):
        reply = reply_of(output("Answer: I don't know.", end))
        assert answer.mark(Case(reply, [sample.target], sample.metadata)).status == status


def test_figures_agree_with_scikit_learn_and_a_failure_takes_the_training_prevalence():
    def reply(prompt):
        number = int(prompt.split()[1].rstrip(":"))
        return "No idea, sorry" if number == 3 else f"Probability: {number * 7 % 10 / 10}"

    found = figures(run(readmission(), scripted(reply)))
    risks = [4 / 12 if n == 3 else n * 7 % 10 / 10 for n in range(24)]
    assert found["auroc"] == pytest.approx(roc_auc_score([n % 3 == 0 for n in range(24)], risks))
    assert (found["n"], found["filled"]) == (24, 1 / 24)

    gold, said = np.random.default_rng(0).choice(LEVELS, (2, 20))
    items = [Item(n, {"n": n}, label) for n, label in enumerate(gold)]
    task = clinical_task("q", items, prompt="{n}", answer=Label(LEVELS, negative="low"))
    found = figures(run(task, scripted(lambda p: f"Answer: {said[int(p.split()[0])]}")))
    expected = f1_score(gold, said, labels=["medium", "high"], average="micro")
    assert found["micro_f1"] == pytest.approx(expected)


def test_the_prompt_has_the_examples_the_fields_and_the_format_and_text_stays_text():
    item = Item("a", {"note 1": "BP {age} \\1", "age": np.int64(71), "outcome": SECRET}, 1)
    prompt = 'Note: {note 1}\nAge {age}. JSON such as {"a": 1} is literal.'
    train = [Item("b", {"note 1": "Other", "age": 5.0}, 0)]
    task = clinical_task("q", [item], prompt=prompt, answer=Probability(), train=train, shots=1)
    end = ' JSON such as {"a": 1} is literal.\n\n' + Probability().instruction()
    assert [(x.role, x.text) for x in task.dataset[0].input] == [
        ("user", f"Note: Other\nAge 5.{end}"),
        ("assistant", "Probability: 0"),
        ("user", f"Note: BP {{age}} \\1\nAge 71.{end}"),
    ]
    assert SECRET not in task.dataset[0].model_dump_json()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Probability: 0.3", 0.3),
        ("Frail, at high risk of falls.\n\n**Probability:** 30%", 0.3),
        ("Probability of readmission: 0.3", 0.3),
        ("The probability of readmission within 30 days is about 0.3.", 0.3),
        ("There is a 30% chance of readmission.", 0.3),
        ("Probability of survival: 0.9", None),
        ("Probability of death: 0.1", None),
        ("Probability of no readmission: 0.7", None),
        ("The probability that they are not readmitted is 0.7.", None),
    ],
)
def test_a_probability_is_read_only_for_the_event_that_was_asked(reply, expected):
    assert Probability(question=PROMPT).read(reply, {}, False).answer == expected


def test_a_question_on_survival_is_not_turned_into_one_on_death():
    answer = Probability(question="{note} Will the patient survive?")
    assert answer.read("Probability of survival: 0.9", {}, False).answer == 0.9


GOOD = Item("fine", {"note": SECRET, "options": ["x", "y"]}, 1)


@pytest.mark.parametrize(
    ("answer", "changes", "message"),
    [
        (Probability(), {"id": "fine"}, "item 'fine': its id is used twice"),
        (Probability(), {"id": math.nan}, "item number 2 has no id"),
        (Probability(), {"fields": {"text": SECRET}}, "item 'bad': no field fills .*{note}"),
        (Probability(), {"fields": {"note": None}}, "item 'bad': its field note is missing"),
        (Probability(), {"fields": {"note": math.nan}}, "item 'bad': its field note is missing"),
        (Probability(), {"fields": SECRET}, "item 'bad': its fields must be a dict"),
        (Probability(), {"groups": [SECRET]}, "item 'bad': its groups must be a dict"),
        *(
            (Probability(), {"target": x}, "'bad': its target must be 1")
            for x in (0.5, None, SECRET)
        ),
        *(
            (Hours(), {"target": x}, "'bad': its target must be a number")
            for x in (-1, math.inf, True)
        ),
        (Label(["0", "1"]), {"target": SECRET}, "item 'bad': its target has a label other than"),
    ],
)
def test_a_bad_item_is_named_and_not_quoted(answer, changes, message):
    bad = replace(GOOD, **{"id": "bad", **changes})
    for items, train in (([GOOD, bad], []), ([GOOD], [GOOD, bad])):
        with pytest.raises(ClinicalError, match=message) as caught:
            clinical_task("q", items, prompt="{note}", answer=answer, train=train)
        assert SECRET not in str(caught.value)
        assert ("training item" in str(caught.value)) == bool(train)


@pytest.mark.parametrize(
    ("answer", "target", "options"),
    [
        (Choice(), "C", ["x", "y"]),
        (Choice(), 1, ["x", "y"]),
        (Choice(), "A", ["O", "A", "B"]),
        (Choice(), "A", "x or y"),
        (LabelSet(LEVELS), "low", None),
        (LabelSet(LEVELS), ["low", SECRET], None),
        (Entities(), SECRET, None),
        (Summary(), "", None),
        (Summary(), math.nan, None),
    ],
)
def test_a_target_that_does_not_fit_is_refused(answer, target, options):
    item = Item(7, {"note": "x", "options": options}, target)
    with pytest.raises(ClinicalError, match=r"item '7': its (target|options)") as caught:
        clinical_task("q", [item], prompt="{note}", answer=answer)
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "Readmitted?"}, "no place for a field"),
        ({"prompt": "{note} {age:.0f}"}, "no field fills the prompt's {age:.0f}"),
        ({"answer": Probability}, "must be an answer type"),
        ({"answer": Label(["HER2+", "HER2-"])}, "would not be read as it"),
        ({"answer": Label(["yes"])}, "two labels or more"),
        ({"answer": Label(["0", "1"], negative="no")}, "negative must be one of"),
        ({"shots": 99}, "only 12 rows can serve"),
        ({"access": "public"}, "access=public is not a choice"),
    ],
)
def test_a_bad_definition_says_what_to_change(options, message):
    with pytest.raises(ClinicalError, match=message):
        readmission(**options)


def test_it_is_restricted_unless_declared_open():
    hosted = get_model("openai/gpt-4o", base_url="https://llm.invalid", api_key="x", memoize=False)
    with pytest.raises(ClinicalError, match=r"would send it to llm\.invalid"):
        readmission().check(hosted)
    assert readmission(access="open").check(hosted)["destination"]["permission"] == "open data"


def test_baselines_learn_from_train_alone():
    log = run(readmission(train=[]), "baseline/constant")
    assert "nothing to learn from" in log.error.message
    flipped = [replace(item, target=1 - item.target) for item in notes(range(100, 112))]
    assert figures(run(readmission(train=flipped), "baseline/nearest"))["auroc"] == 0


def test_prompts_that_show_other_fields_are_arms_on_the_same_items(tmp_path):
    options = {"log_dir": str(tmp_path / "logs")}
    for prompt in (PROMPT, "Aged {age}. Readmitted?"):
        run(readmission(60, prompt=prompt), scripted(good_guess), **options)
    terminal, rows = report(tmp_path / "logs", tmp_path)
    arms = {row["arm"]: row["value"] for row in rows if row["metric"] == "auroc"}
    assert sorted(arms.values()) == ["0.5", "1.0"]
    assert "fields=note) is best" in terminal
    assert "auroc(ward=A)" in {row["metric"] for row in rows}
    assert "Case" not in (tmp_path / "index.html").read_text()
