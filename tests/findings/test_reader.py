"""The reader's interface, its vocabulary, and properties that hold of any text."""

import random
import subprocess
import sys
import textwrap
import tomllib
from importlib.resources import files

import pytest

from inspect_clinical import ClinicalError, read_findings
from inspect_clinical.findings.reader import Finding
from inspect_clinical.findings.vocabulary import Vocabulary, vocabulary

TEXT = files("inspect_clinical.findings").joinpath("vocabulary.toml").read_text("utf-8")
TABLE = tomllib.loads(TEXT)
PHRASES = [
    (name, phrase)
    for name, finding in TABLE["findings"].items()
    for kind in (finding, *finding.get("kinds", {}).values())
    for phrase in kind.get("phrases", [])
]
STATEMENTS = {
    "There is a small left pleural effusion.": Finding(
        "pleural effusion", "present", "left", "mild"
    ),
    "No evidence of a pneumothorax.": Finding("pneumothorax", "absent"),
    "The heart is severely enlarged.": Finding("cardiomegaly", "present", None, "severe"),
    "Right lower lobe pneumonia cannot be excluded.": Finding("pneumonia", "uncertain", "right"),
    "The pulmonary edema has resolved.": Finding("edema", "absent"),
    "There is scarring in both apices.": Finding("scarring", "present", "bilateral"),
    "A rib fracture is not seen.": Finding("fracture", "absent"),
}
LAYOUTS = {
    "prose": " ".join,
    "capitals": lambda xs: " ".join(xs).upper(),
    "wrapped": lambda xs: textwrap.fill(" ".join(xs), 60),
    "wrapped capitals": lambda xs: textwrap.fill(" ".join(xs).upper(), 60),
    "windows": lambda xs: textwrap.fill(" ".join(xs), 72).replace("\n", "\r\n "),
    "bullets": lambda xs: "\n".join(f"* **{x[:-1]}**" for x in xs),
    "numbers": lambda xs: "\n".join(f"{n}. {x[:-1]}" for n, x in enumerate(xs, 1)),
    "lines": lambda xs: "\n".join(x[:-1] for x in xs),
    "semicolons": lambda xs: "; ".join(x[:-1] for x in xs),
}


def statuses(text):
    return {finding.name: finding.status for finding in read_findings(text)}


@pytest.mark.parametrize("text", [None, 3, float("nan"), b"effusion", ["effusion"]])
def test_only_text_is_read(text):
    with pytest.raises(ClinicalError, match=f"not from {type(text).__name__}"):
        read_findings(text)


@pytest.mark.parametrize("text", ["", " \n", "No acute cardiopulmonary abnormality.", "...", "?"])
def test_a_text_without_findings_has_none(text):
    assert read_findings(text) == []


def test_mentions_of_one_finding_are_merged():
    text = "No large effusion. Possible small left effusion. Moderate right effusion."
    assert read_findings(text) == [Finding("pleural effusion", "present", "bilateral", "moderate")]
    assert statuses("No effusion. Possible effusion.") == {"pleural effusion": "uncertain"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Left nodule, not visualized on prior.", Finding("lung lesion", "present", "left")),
        ("The nodule is not seen on this study.", Finding("lung lesion", "absent")),
        (
            "XXXX right and XXXX left effusions.",
            Finding("pleural effusion", "present", "bilateral"),
        ),
        ("A lung nodule projects over the breast.", Finding("lung lesion", "present")),
        ("Chest wall edema. No pneumothorax.", Finding("pneumothorax", "absent")),
        (
            "The heart is hidden by a large left effusion.",
            Finding("pleural effusion", "present", "left", "severe"),
        ),
        ("The heart is obscured by prominent tissue. No edema.", Finding("edema", "absent")),
        ("The opacity behind the heart is increased.", Finding("lung opacity", "present")),
        ("Lung volumes have increased. No edema.", Finding("edema", "absent")),
        ("Cardiomegaly - the lungs are clear.", Finding("cardiomegaly", "present")),
        ("Acute abnormality:\nNo.\nEmphysema.", Finding("emphysema", "present")),
        ("The heart is slightly large.", Finding("cardiomegaly", "present", None, "mild")),
        ("Atelectasis in the lung bases.", Finding("atelectasis", "present", "bilateral")),
        (
            "Vascular engorgement is within normal limits.",
            Finding("pulmonary congestion", "absent"),
        ),
        ("Enlarged cardiomediastinal silhouette.", Finding("cardiomegaly", "present")),
    ],
)
def test_wordings_that_are_easily_misread(text, expected):
    assert read_findings(text) == [expected]


@pytest.mark.parametrize(
    ("text", "present", "absent"),
    [
        ("No effusion, heart enlarged.", "cardiomegaly", "pleural effusion"),
        ("The opacity is unlikely to represent pneumonia.", "lung opacity", "pneumonia"),
        ("Cardiomegaly, otherwise negative. No edema.", "cardiomegaly", "edema"),
        ("Small effusion and the pneumothorax has resolved.", "pleural effusion", "pneumothorax"),
        ("Pneumothorax since the chest tube was removed.", "pneumothorax", "support devices"),
        ("The NG tube tip is not seen. No edema.", "support devices", "edema"),
        ("No effusion, old rib fractures.", "fracture", "pleural effusion"),
        ("No pneumothorax, low lung volumes.", "low lung volumes", "pneumothorax"),
        ("Scarring. Unlikely pneumonia.", "scarring", "pneumonia"),
    ],
)
def test_a_denial_reaches_one_finding_and_not_the_other(text, present, absent):
    assert statuses(text) == {present: "present", absent: "absent"}


def test_a_denial_gives_no_side_or_grade():
    text = "Pneumothorax is present. No large right pneumothorax."
    assert read_findings(text) == [Finding("pneumothorax", "present")]
    assert read_findings("No large right pneumothorax.") == [Finding("pneumothorax", "absent")]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_and_order_change_nothing(layout):
    rng = random.Random(0)
    for _ in range(100):
        chosen = rng.sample(list(STATEMENTS), rng.randint(1, len(STATEMENTS)))
        assert read_findings(LAYOUTS[layout](chosen)) == [STATEMENTS[x] for x in chosen]


@pytest.mark.parametrize(
    ("frame", "status"),
    [
        ("There is {}.", "present"),
        ("No change in the {}.", "present"),
        ("No {}.", "absent"),
        ("{} is not seen.", "absent"),
        ("Cannot exclude {}.", "uncertain"),
        ("Evaluate for {}.", None),
    ],
)
def test_every_phrase_takes_the_status_of_its_cue(frame, status):
    assert [x for name, x in PHRASES if statuses(frame.format(x)).get(name) != status] == []


def test_there_are_twenty_findings_and_their_relations_name_real_things():
    words = vocabulary()
    assert len(words.findings) == 20
    assert set().union(*words.said_by.values()) <= {*words.said_by, *TABLE["signs"]}
    assert set().union(*words.implied_by.values()) <= set(words.said_by)


def test_a_phrase_cannot_have_two_meanings():
    table = tomllib.loads(TEXT)
    table["cues"]["breaks"].append("Effusions")
    with pytest.raises(ValueError, match="'effusion' as finding and as breaks"):
        Vocabulary(table)


def test_importing_loads_no_vocabulary_and_no_library():
    code = """import sys
before = set(sys.modules)
import inspect_clinical.findings.errors as errors
from inspect_clinical.findings.vocabulary import vocabulary
added = {name.partition(".")[0] for name in set(sys.modules) - before}
assert added - sys.stdlib_module_names == {"inspect_clinical"}, added
assert vocabulary.cache_info().currsize == 0"""
    subprocess.run([sys.executable, "-c", code], check=True)
