"""What `compare` reports, and properties that hold of any three texts."""

import random
import re

import pytest

from inspect_clinical import read_findings
from inspect_clinical.findings.errors import KINDS, Check, Error, compare
from inspect_clinical.findings.vocabulary import vocabulary

WORDS = [
    *("no", "not seen", "resolved", "possible", "likely", "cannot be excluded", "history of"),
    *("left", "right", "bilateral", "small", "large", "moderate", "upper", "base", "borderline"),
    *("effusion", "opacity", "consolidation", "pneumonia", "edema", "congestion", "infiltrate"),
    *("nodule", "calcified", "granuloma", "density", "ETT", "PICC", "tube", "fracture", "acute"),
    *("heart", "normal", "top normal", "enlarged", "is", "in", "to", "old", "new", "Zebedee"),
    *(",", ".", ".", ".", ":", "\n", "\n- ", "(", ")", "?", "and", "or", "with", "but", "due to"),
]


def salads(count):
    rng = random.Random(0)
    for _ in range(count):
        yield [" ".join(rng.choices(WORDS, k=rng.randint(0, 25))) for _ in range(3)]


def test_each_kind_of_error_is_named_and_described():
    reference = "Small left effusion. Right pneumothorax. Mild edema. Cardiomegaly. No fracture."
    reply = "Left pneumothorax. Severe edema. Heart size normal. Fracture. Right upper lobe mass."
    check = compare(reply, reference, reference)
    assert [f"{error.kind}: {error.text}" for error in check.errors] == [
        "missed: left pleural effusion",
        "wrong_side: pneumothorax (left, not right)",
        "wrong_severity: edema (severe, not mild)",
        "contradicted: cardiomegaly (the reply denies it)",
        "contradicted: fracture (the reference denies it)",
        "invented: right lung lesion",
    ]
    assert check.reference == ("pleural effusion", "pneumothorax", "edema", "cardiomegaly")
    assert check.reply == ("pneumothorax", "edema", "fracture", "lung lesion")
    assert (check.matched, check.score) == (2, 2 / 8)


def test_an_empty_reply_misses_everything():
    missed = (Error("missed", "edema", "edema"), Error("missed", "emphysema", "emphysema"))
    check = compare("", "Edema. Emphysema.", "There is edema.")
    assert check == Check(("edema", "emphysema"), (), 0, missed, unstated=1, called_normal=True)
    assert check.score == 0


def test_two_normal_texts_score_one():
    check = compare("Normal chest.", "No acute disease.", "No effusion.")
    assert check == Check((), (), 0, (), 0, None)
    assert check.score == 1


def test_a_rewording_is_matched_but_keeps_its_own_name():
    check = compare("Left consolidation.", "Left airspace disease.", "")
    assert check == Check(("lung opacity",), ("consolidation",), 1, (), 0, False)


def test_a_missed_finding_is_not_unstated_if_the_source_has_other_words_for_it():
    assert compare("", "Left airspace disease.", "Left consolidation.").unstated == 0


@pytest.mark.parametrize(
    ("reply", "reference", "expected"),
    [
        ("Normal.", "Right PICC.", None),
        ("Right PICC.", "Right PICC. Edema.", True),
        ("Possible fracture.", "Edema.", False),
        ("No edema.", "Possible edema.", True),
    ],
)
def test_devices_do_not_make_a_film_abnormal(reply, reference, expected):
    assert compare(reply, reference, "").called_normal is expected


def test_a_limit_on_a_denial_spreads_only_within_one_finding():
    assert not compare("No suspicious mass or nodule.", "", "Calcified nodule.").errors
    errors = compare("No large effusion or pneumothorax.", "", "Small pneumothorax.").errors
    assert [(x.kind, x.name) for x in errors] == [("contradicted", "pneumothorax")]


def test_a_reply_that_loops_is_still_read_to_its_end():
    check = compare("Left effusion. " * 500 + "Right effusion.", "Left effusion.", "")
    assert [error.text for error in check.errors] == ["pleural effusion (bilateral, not left)"]


def test_a_reply_that_is_the_reference_has_no_error():
    for text, source, _ in salads(1200):
        check = compare(text, text, source)
        assert (check.errors, check.matched) == ((), len(check.reference)), (text, source)


def test_every_check_adds_up_and_quotes_no_text():
    allowed = {word for name in vocabulary().findings for word in name.split()}
    allowed |= {"left", "right", "bilateral", "mild", "moderate", "severe", "not", "on", "the"}
    allowed |= {"reply", "reference", "denies", "it"}
    seen = set()
    for texts in salads(1200):
        check = compare(*texts)
        claimed = [{x.name for x in read_findings(y) if x.status != "absent"} for y in texts]
        assert [set(check.reply), set(check.reference)] == claimed[:2]
        whole = [x for x in check.errors if x.kind in KINDS[:3]]
        assert len({x.name for x in whole}) == len(whole), texts
        assert check.matched + sum(x.name in check.reference for x in whole) == len(check.reference)
        assert check.unstated <= sum(x.kind == "missed" for x in whole)
        for error in check.errors:
            assert set(re.findall(r"\w+", error.text)) <= allowed, texts
            assert not re.search(r"\b(\w+), not \1", error.text), texts
            assert error.kind != "invented" or error.name not in claimed[1] | claimed[2]
            seen.add(error.kind)
    assert seen == set(KINDS)
