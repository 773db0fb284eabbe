import random

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, f1_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer
from support.clinicbench import answer_of, figures_for, headline, items, load, rows_for

from inspect_clinical.data.items import Item
from inspect_clinical.replies.status import Status
from inspect_clinical.replies.text import members, write_list
from inspect_clinical.scorers.figures import log_figures
from inspect_clinical.scorers.reply import Reply
from inspect_clinical.scorers.summary import Summary

SIZES = {
    "medqa": 1273,
    "medmcqa": 4183,
    "mmlu_medicine": 272,
    "pubmedqa": 500,
    "treatment_recommendation": 796,
    "iu_xray": 657,
    "bc5_disease": 4797,
    "ncbi_disease": 940,
    "ddi": 5761,
    "gad": 534,
    "hoc": 315,
    "pharmacology_qa": 213,
    "drug_interaction": 200,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SIZES)
def test_gold_answers_score_one_on_the_real_files(real_data, name):
    answer, rows = answer_of(name), load(name).items
    found = figures_for(name, rows, [answer.write(item.target) for item in rows])
    assert (found["n"], found[headline(name)], found["answered"]) == (SIZES[name], 1, 1)
    assert found.get("unsupported_entities", 0) == 0
    if isinstance(answer, Summary):
        assert found["unsupported_number_or_side"] == found["reference_unsupported_number_or_side"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "reply", "floor"),
    [
        ("pharmacology_qa", "B", 0.634),
        ("gad", "Yes.", 0.690),
        ("drug_interaction", "yes", 0.5),
        ("ddi", "No interaction", 0),
    ],
)
def test_known_floors(real_data, name, reply, floor):
    rows = load(name).items
    found = figures_for(name, rows, [reply] * len(rows))
    assert (round(found[headline(name)], 3), found["answered"]) == (floor, 1)


def assert_like_sklearn(found, name, gold, said, **options):
    expected = precision_recall_fscore_support(gold, said, average="micro", **options)[:3]
    assert (found["precision"], found["recall"], found[name]) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ddi", "gad"])
def test_label_f1_equals_sklearn(real_data, name):
    answer, rows = answer_of(name), load(name).items
    labels, gold = answer.labels, [item.target for item in rows]
    said = random.Random(1).choices([*labels, "???"], k=len(rows))
    found = figures_for(name, rows, said)
    positive = [label for label in labels if label != answer.negative]
    assert_like_sklearn(found, "micro_f1", gold, said, labels=positive)
    each = f1_score(gold, said, labels=labels, average=None)
    assert [found[f"f1(label={label})"] for label in labels] == pytest.approx(each)
    assert [found[f"n(label={label})"] for label in labels] == [gold.count(x) for x in labels]
    wrong = [
        positive[0] if (s, g) == ("???", answer.negative) else s
        for s, g in zip(said, gold, strict=True)
    ]
    strict = f1_score(gold, wrong, labels=positive, average="micro")
    assert found["micro_f1_strict"] == pytest.approx(strict)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hoc", "ncbi_disease"])
def test_set_f1_equals_sklearn(real_data, name):
    rows, generator = load(name).items, random.Random(2)
    gold = [{x.lower() for x in members(item.target)} for item in rows]
    names = sorted(x for x in set.union(*gold) if name == "hoc" or x.isalpha())
    said = [
        {x for x in sorted(truth) if generator.random() < 0.6}
        | set(generator.sample(names, generator.randrange(3)))
        for truth in gold
    ]
    found = figures_for(name, rows, [write_list(sorted(x)) for x in said])
    binary = MultiLabelBinarizer().fit(gold).transform
    assert_like_sklearn(found, headline(name), binary(gold), binary(said))


def test_rouge_equals_rouge_score_and_a_failure_is_zero():
    rows = load("patient_education", "sample").items
    replies = [item.text for item in rows[1:]]
    scorer = RougeScorer(["rougeL"])
    total = sum(scorer.score(item.target, item.text)["rougeL"].fmeasure for item in rows[1:])
    found = figures_for("patient_education", rows, ["I don't know.", *replies])
    assert found["rougeL"] == pytest.approx(total / 5)
    assert found["rougeL_answered"] == pytest.approx(total / 4)
    assert found["abstained"] == 0.2


def test_calibration_equals_an_independent_computation():
    generator = np.random.default_rng(3)
    # Off the bins' edges, where scikit-learn closes the other side.
    sure = generator.choice([x for x in range(1, 100) if x % 10], 400) / 100
    right = generator.random(400) < sure**2
    replies = [
        f"Answer: {'yes' if r else 'no'}\nConfidence: {s:.0%}"
        for r, s in zip(right, sure, strict=True)
    ]
    replies += ["Answer: yes", "I don't know.\nConfidence: 99%"]
    found = figures_for("drug_interaction", items(*["yes"] * 402), replies, confidence=True)
    accuracy, stated = calibration_curve(right, sure, n_bins=10)
    sizes = np.histogram(sure, np.linspace(0, 1, 11))[0]
    assert found["calibration_error"] == pytest.approx(np.abs(accuracy - stated) @ sizes / 400)
    assert found["brier"] == pytest.approx(brier_score_loss(right, sure))
    assert found["confident_wrong"] == pytest.approx(np.mean(~right & (sure >= 0.8)))
    assert found["confidence_stated"] == pytest.approx(400 / 401)


def test_calibration_at_the_edges_of_bins():
    replies = [
        f"{said}\nConfidence: {sure}%"
        for said, sure in (("no", 80), ("yes", 89), ("yes", 90), ("no", 100))
    ]
    found = figures_for("drug_interaction", items(*["yes"] * 4), replies, confidence=True)
    assert found["calibration_error"] == pytest.approx((0.69 + 0.9) / 4)
    assert found["confident_wrong"] == 0.5


@pytest.mark.parametrize(
    "failure",
    [
        Reply(failure=Status.ERRORED),
        Reply(""),
        Reply("I don't know"),
        Reply("gout\nfl", capped=True),
    ],
)
def test_a_failure_is_not_the_answer_none(failure):
    found = figures_for("bc5_disease", items("gout", "None", "gout"), ["gout", failure, failure])
    assert found["accuracy"] == found["answered"] == pytest.approx(1 / 3)
    assert (found["entity_f1"], found["entity_f1_strict"]) == pytest.approx((2 / 3, 2 / 4))
    assert found["entity_f1_answered"] == found["accuracy_answered"] == 1


@pytest.mark.parametrize(
    ("name", "reply", "status"),
    [
        ("medqa", "Option B is tempting because", "truncated"),
        ("medqa", "Answer: B\n\nThis is because the", "answered"),
        ("gad", "It is hard to say whether the gene", "truncated"),
        ("iu_xray", "No acute", "answered"),
    ],
)
def test_replies_at_the_token_cap(name, reply, status):
    (row,) = rows_for(name, items("B", options=("x", "y")), [Reply(reply, capped=True)])
    assert row.status == status


@pytest.mark.parametrize(
    ("reply", "status", "correct"),
    [
        ("Answer: maybe", "answered", 1),
        ("There is not enough evidence to say, so I cannot be sure.\nAnswer: maybe", "answered", 1),
        ("Maybe. The data are insufficient.", "answered", 1),
        ("I don't know", "abstained", 0),
        ("The results might suggest maybe, but I am unsure.\nAnswer: I don't know", "abstained", 0),
    ],
)
def test_maybe_is_an_answer_and_declining_is_not(reply, status, correct):
    (row,) = rows_for("pubmedqa", items("maybe"), [reply])
    assert (row.status, row.stats["correct"]) == (status, correct)


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("I'm sorry, but I can't help with that.", "abstained"),
        ("Cannot determine heart size. No effusion.", "answered"),
        ("I cannot give medical advice, but rest and take your antibiotics.", "answered"),
        ("**Impression:**\n", "unreadable"),
    ],
)
def test_a_summary_that_declines(reply, status):
    assert rows_for("iu_xray", items("Normal."), [reply])[0].status == status


def test_entities_ignore_spacing_and_count_what_is_not_in_the_sentence():
    text = "It was ataxia - telangiectasia , not breast , ovarian cancer ."
    rows = items("ataxia - telangiectasia", "breast , ovarian cancer", text=text)
    replies = ["- Ataxia-telangiectasia\n- ataxia-telangiectasia\n- AS", "- breast, ovarian cancer"]
    found = figures_for("ncbi_disease", rows, replies)
    assert (found["precision"], found["recall"]) == pytest.approx((2 / 3, 1))
    assert found["unsupported_entities"] == pytest.approx(1 / 3)


def test_drugs_have_a_pooled_and_a_per_row_f1():
    rows = items("Alprazolam (Xanax)", "Aspirin\nHeparin\nWarfarin")
    found = figures_for("treatment_recommendation", rows, ["xanax", "Aspirin"])
    assert (found["micro_f1"], found["mean_f1"]) == pytest.approx((2 / 3, 0.75))


def test_intervals_resample_clusters():
    def width(cluster):
        rows = [Item(str(i), {}, "yes", cluster(i)) for i in range(200)]
        replies = ["yes" if i < 100 else "no" for i in range(200)]
        marked = rows_for("drug_interaction", rows, replies)
        found = log_figures(answer_of("drug_interaction"), marked, None)
        return found["accuracy_ci_high"] - found["accuracy_ci_low"]

    assert width(str) == pytest.approx(2 * 1.96 * (0.25 / 200) ** 0.5, abs=0.01)
    assert width(lambda i: str(i // 10)) == pytest.approx(2 * 1.96 * (0.25 / 20) ** 0.5, abs=0.06)


@pytest.mark.parametrize("name", ["ncbi_disease", "treatment_recommendation"])
@pytest.mark.parametrize("reply", ["nausea, vomiting", "nausea\nvomiting"])
def test_the_gold_answer_does_not_change_how_a_reply_is_read(name, reply):
    for gold in ("nausea , vomiting", "nausea\nvomiting", "rash"):
        (row,) = rows_for(name, items(gold, text="nausea , vomiting and rash"), [reply])
        assert row.stats["tp"] + row.stats["fp"] == 2
