import csv
import gzip
import json
import random
import shutil
from collections import Counter

import openpyxl
import pytest
from support.clinicbench import load
from support.runs import write_rows

from inspect_clinical import ClinicalError
from inspect_clinical.replies.text import members


def keys(data):
    return Counter(item.target for item in data.items)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("medqa", {"A": 273, "B": 277, "C": 252, "D": 269, "E": 202}),
        ("medmcqa", {"A": 1348, "B": 1085, "C": 925, "D": 825}),
        ("mmlu_medicine", {"A": 50, "B": 55, "C": 45, "D": 122}),
        ("pubmedqa", {"yes": 276, "no": 169, "maybe": 55}),
        ("pharmacology_qa", {"A": 32, "B": 135, "C": 40, "D": 6}),
        ("gad", {"yes": 281, "no": 253}),
        ("drug_interaction", {"yes": 100, "no": 100}),
    ],
)
def test_real_keys(real_data, name, counts):
    data = load(name)
    assert keys(data) == counts
    assert (data.origin.name, data.origin.pinned, data.origin.access) == (name, True, "open")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "total", "empty"),
    [
        ("bc5_disease", 4271, 1955),
        ("ncbi_disease", 921, 401),
        ("hoc", 478, 0),
        ("treatment_recommendation", 8326, 0),
    ],
)
def test_real_lists(real_data, name, total, empty):
    sizes = [len(members(item.target)) for item in load(name).items]
    assert (sum(sizes), sizes.count(0)) == (total, empty)


@pytest.mark.slow
def test_ddi_clusters_are_documents_and_the_pool_has_no_test_sentence(real_data):
    data = load("ddi")
    assert sorted(keys(data).values()) == [96, 221, 302, 360, 4782]
    assert {item.cluster for item in data.items} == {x.id.rsplit(".", 2)[0] for x in data.items}
    assert not {item.text for item in data.items} & {item.text for item in data.pool}


@pytest.mark.slow
def test_gad_pool_has_no_header_and_no_test_sentence(real_data):
    data = load("gad")
    assert data.pool[0].text.startswith("this study proposes")
    assert not {item.text for item in data.items} & {item.text for item in data.pool}


@pytest.mark.slow
def test_known_damage_is_repaired(real_data):
    assert not any("&lt;" in item.text for item in load("hoc").items)
    drugs = load("pharmacology_qa", evidence=True).items
    assert len({item.cluster for item in drugs}) == 88
    assert not any("[L4" in item.fields["description"] for item in drugs)
    assert {item.groups["type"] for item in drugs} == {"biotech", "small molecule", "unknown"}


@pytest.mark.slow
def test_medqa_variants_hold_the_same_questions_and_answers(real_data):
    five, four = load("medqa"), load("medqa", options=4)
    assert {len(item.options) for item in (*four.items, *four.pool)} == {4}
    quoted = [
        text
        for x in five.items
        for text in (x.fields["question"], *x.options)
        if text.endswith('"')
    ]
    assert {text.count('"') % 2 for text in quoted} == {0}
    for part in ("items", "pool"):
        texts = [
            [(x.id, x.options["ABCDE".index(x.target)]) for x in getattr(data, part)]
            for data in (five, four)
        ]
        assert texts[0] == texts[1]


@pytest.mark.slow
def test_pubmedqa_test_set_is_its_ids_whatever_the_order(real_data, tmp_path):
    records = list(json.loads((real_data / "pubmedqa/ori_pqal.json").read_text()).items())
    random.Random(0).shuffle(records)
    (tmp_path / "ori_pqal.json").write_text(json.dumps(dict(records)))
    truth = shutil.copy(real_data / "pubmedqa/test_ground_truth.json", tmp_path)
    data = load("pubmedqa", str(tmp_path / "ori_pqal.json"))
    with open(truth) as handle:  # noqa: PTH123
        assert {item.id: item.target for item in data.items} == json.load(handle)
    assert not {item.id for item in data.items} & {item.id for item in data.pool}
    assert data.origin.fingerprint == load("pubmedqa").origin.fingerprint


@pytest.mark.slow
def test_validation_comes_from_the_pool_or_is_refused(real_data):
    test, tuning = load("hoc"), load("hoc", split="validation")
    ids = [{item.id for item in part} for part in (test.items, tuning.items, tuning.pool)]
    assert sum(map(len, ids)) == len(set.union(*ids)) == len(test.items) + len(test.pool)
    assert len(load("iu_xray", split="validation").items) == 340
    for name in ("medmcqa", "mmlu_medicine"):
        with pytest.raises(ClinicalError, match="too few rows"):
            load(name, split="validation")


def medmcqa(tmp_path, *cops):
    options = {"opa": "1", "opb": "2", "opc": "3", "opd": "4"}
    rows = [{"question": f"Q{i}", **options, "cop": cop} for i, cop in enumerate(cops)]
    return [x.target for x in load("medmcqa", write_rows(tmp_path / "a.jsonl", rows)).items]


def test_numbered_keys_count_from_what_the_file_shows(tmp_path):
    assert medmcqa(tmp_path, 1, 4) == ["A", "D"]
    assert medmcqa(tmp_path, 0, 3) == ["A", "D"]
    for unclear in ((1, 2), (0, 4)):
        with pytest.raises(ClinicalError, match="0 or 1"):
            medmcqa(tmp_path, *unclear)
    with pytest.raises(ClinicalError, match=r"record 2.*hidden"):
        medmcqa(tmp_path, 0, -1)


@pytest.mark.parametrize(
    "row",
    [
        {"options": ["Rest", "Ice, then heat"], "answer": "b"},
        {"choices": "Rest | Ice, then heat", "answer": "ice, then heat"},
        {"options": "A. Rest\nB. Ice, then heat", "answer": "B. Ice, then heat"},
        {"options": {"B": "Ice, then heat", "A": "Rest"}, "answer": "(B)"},
        {"options": "['Rest', 'Ice, then heat']", "answer": 2},
        {"Option A": "Rest", "Option B": "Ice, then heat", "Option C": "", "Answer": "B"},
        {"A": "Rest", "B": "Ice, then heat", "answer": "B"},
    ],
)
def test_options_in_any_layout(tmp_path, row):
    (item,) = load("medqa", write_rows(tmp_path / "a.jsonl", [{"question": "Q", **row}])).items
    assert (item.options, item.target) == (("Rest", "Ice, then heat"), "B")


def test_options_that_start_with_an_initial_are_kept(tmp_path):
    row = {"question": "Q", "options": ["A. fumigatus", "E. coli"], "answer": "E. coli"}
    (item,) = load("medqa", write_rows(tmp_path / "a.jsonl", [row])).items
    assert (item.options, item.target) == (("A. fumigatus", "E. coli"), "B")


def test_a_group_has_one_spelling(tmp_path):
    rows = [
        {"sentence": x, "label": 1, "specialty": x} for x in ("Skin care", "skin\xa0CARE.", "Eye")
    ]
    items = load("gad", write_rows(tmp_path / "a.jsonl", rows)).items
    assert [item.groups["specialty"] for item in items] == ["Skin care", "Skin care", "Eye"]


def test_own_columns_patients_and_languages(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("Satz;Gold;MRN;Language\nEins;1;7;DE\nZwei;No;7;de\nThree;TRUE;8;en\n")
    data = load("gad", str(path), {"sentence": "Satz", "label": "Gold"})
    assert [item.target for item in data.items] == ["yes", "no", "yes"]
    assert [item.groups["language"] for item in data.items] == ["de", "de", "en"]
    assert len({item.cluster for item in data.items}) == 2
    assert data.origin.access == "restricted"


@pytest.mark.parametrize(
    ("name", "text", "answers"),
    [
        ("mmlu_medicine", '"Q, one",w,x,y,z,D\r\nQ two,w,x,y,z,A', ["D", "A"]),
        ("mmlu_medicine", "Question,Answer,A,B,C,D\nQ,B,w,x,y,z\n", ["B"]),
        ("bc5_disease", "-DOCSTART-\tO\n\nflu\tB-Disease\n", ["flu"]),
        ("gad", "One.\t1\nTwo.\t0\n", ["yes", "no"]),
        (
            "bc5_disease",
            'null\tO\n"\tO\nflu\tB-Disease\nA\tI-Disease\n\nok\tO\n',
            ["flu A", "None"],
        ),
        ("bc5_disease", "flu\tB-Disease\ngout\tB-Disease\nFlu\tB-Disease\n", ["flu\ngout"]),
        (
            "ncbi_disease",
            'sentence,entities\nS,"a, b; c"\nT,\nU,none\n',
            ["a, b\nc", "None", "None"],
        ),
        ("ncbi_disease", "sentence\tentities\nS\tHepatitis B\n", ["Hepatitis B"]),
        ("hoc", "text,labels\nS,Inducing Angiogenesis\n", ["inducing angiogenesis"]),
        ("ddi", "sentence,label\nS,advice\nT,DDI-false\n", ["DDI-advise", "DDI-false"]),
    ],
)
def test_own_files(tmp_path, name, text, answers):
    (tmp_path / "own.txt").write_text(text)
    assert [item.target for item in load(name, str(tmp_path / "own.txt")).items] == answers


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("gad", "sentence,label\nSECRET,yes\nSECRET,\n", "line 3: label is blank"),
        ("gad", "sentence,label\nSECRET,SECRET\n", "line 2: label is blank or unknown"),
        ("gad", "sentence,label\n,yes\n", "line 2: sentence is blank"),
        ("gad", "body,gold\nSECRET,yes\n", "no column sentence or label"),
        ("medqa", "question,options,answer\nSECRET,a|b,C\n", "line 2: the answer"),
        ("medqa", "question,a,b,c,answer\nSECRET,x,,z,A\n", "line 2: a question needs"),
        ("medqa", "question,a,b,d,answer\nSECRET,x,y,z,A\n", "no column option_c"),
        ("hoc", "abstract,labels\nSECRET,SECRET\n", "line 2: one of the labels"),
        ("bc5_disease", "SECRET\tO\nSECRET\tB-Chemical\n", "line 2: this is not a token"),
        ("treatment_recommendation", "disease,drugs\nx,['SECRET\n", "line 2: drugs starts like"),
        ("treatment_recommendation", "disease,drugs\nSECRET,\n", "line 2: drugs is blank"),
        ("iu_xray", "findings,impression\nSECRET,\n", "none of the 1 rows"),
    ],
)
def test_bad_rows_are_placed_and_not_quoted(tmp_path, name, text, message):
    (tmp_path / "own.txt").write_text(text)
    with pytest.raises(ClinicalError, match=message) as caught:
        load(name, str(tmp_path / "own.txt"))
    assert "SECRET" not in str(caught.value)


def cxr_tree(folder):
    report = " FINAL REPORT\n INDICATION: Cough.\n\n FINDINGS:\n\n Lungs are\n clear {}.\n\n"
    studies = [("51", "test", 2), ("52", "test", 1), ("53", "test", 1), ("54", "train", 1)]
    lines = ["dicom_id,study_id,subject_id,split"]
    for study, split, images in studies:
        subject = "10000001" if split == "test" else "19000002"
        lines += [f"{study}-{image},{study},{subject},{split}" for image in range(images)]
        path = folder / "files" / f"p{subject[:2]}" / f"p{subject}" / f"s{study}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(report.format(study) + " IMPRESSION: Normal.\n" * (study != "53"))
    (folder / "mimic-cxr-2.0.0-split.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))


def write_release(name, folder):
    folder.mkdir()
    note = 'Name: ___\nAdmitted [**2150-1-1**] with "chest pain".\n' + "Stable. " * 20_000
    if name == "mimic_cxr":
        cxr_tree(folder)
        return folder
    if name == "referral_qa":
        book = openpyxl.Workbook()
        book.active.append(["id", "letter", "question", "choices", "answer"])
        for row in (1, 2):
            book.active.append([row, note[:99], f"Q{row}", '["Aspirin", "Heparin"]', "B"])
        book.save(path := folder / "Referral-QA.xlsx")
    elif name == "patient_education":
        with (path := folder / "Patient-Education.csv").open("w", newline="") as handle:
            header = ["discharge_summary", "discharge_instruction"]
            csv.writer(handle).writerows([header, [note, "Rest."], [note + "!", "Walk."]])
    else:
        rows = [{"instruct": note + end, "answer": "Chest pain.", "other": 1} for end in ".!"]
        (path := folder / "Hospitalization-Summarization.json").write_text(json.dumps(rows))
    return path


@pytest.mark.parametrize(
    "name", ["mimic_cxr", "referral_qa", "hospitalization_summarization", "patient_education"]
)
def test_credentialed_releases(tmp_path, monkeypatch, name):
    monkeypatch.delenv("INSPECT_CLINICAL_OFFLINE")
    with pytest.raises(ClinicalError, match=r"never downloaded.*PhysioNet.*https://"):
        load(name)
    path = write_release(name, tmp_path / name)
    by_path = load(name, str(path))
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path))
    for data in (by_path, load(name)):
        assert len(data.items) == 2
        assert data.origin.access == "restricted"
        with pytest.raises(ClinicalError, match="comes from MIMIC"):
            data.origin.access_as("open")
    if name != "mimic_cxr":
        assert "[**2150-1-1**]" in by_path.items[0].wording()


def test_mimic_cxr_has_one_item_a_study_clustered_by_patient(tmp_path):
    cxr_tree(tmp_path)
    data = load("mimic_cxr", str(tmp_path))
    assert [(x.id, x.text, x.target) for x in data.items] == [
        ("51", "Lungs are clear 51.", "Normal."),
        ("52", "Lungs are clear 52.", "Normal."),
    ]
    assert (data.excluded, [item.id for item in data.pool]) == (1, ["54"])
    assert len({item.cluster for item in data.items}) == 1
    shown = load("mimic_cxr", str(tmp_path), others=["indication"])
    assert (shown.items[0].others, shown.origin) == ({"indication": "Cough."}, data.origin)
    (tmp_path / "files/p10/p10000001/s52.txt").unlink()
    with pytest.raises(ClinicalError, match=r"s52\.txt is in the test split"):
        load("mimic_cxr", str(tmp_path))


def test_own_notes_are_restricted_until_opened(tmp_path):
    path = write_rows(tmp_path / "a.jsonl", [{"record": "Fell.", "summary": "A fall."}])
    origin = load("hospitalization_summarization", path).origin
    assert (origin.access, origin.access_as("open")) == ("restricted", "open")


def gold_of(tmp_path, name, text):
    path = tmp_path / "own.csv"
    path.write_text(text, encoding="utf-8")
    return [item.target for item in load(name, str(path)).items]


@pytest.mark.parametrize(
    ("name", "header"),
    [("treatment_recommendation", "disease,drugs"), ("ncbi_disease", "sentence,entities")],
)
def test_a_list_between_commas_is_not_taken_for_one_name(tmp_path, name, header):
    with pytest.raises(ClinicalError, match=r"line 3: a comma in \w+ could separate"):
        gold_of(tmp_path, name, f'{header}\nx,a\ny,"b, c"\n')
    assert gold_of(tmp_path, name, f'{header}\nx,a; d\ny,"b, c"\n') == ["a\nd", "b, c"]


def test_a_mark_for_nothing_is_not_a_mention(tmp_path):
    assert gold_of(tmp_path, "ncbi_disease", "sentence,entities\nx,N/A\ny,-\n") == ["None"] * 2


def test_a_key_may_come_with_its_text(tmp_path):
    header = "question,A,B,answer\n"
    rows = "q,x,y,B) y\nr,x,y,(a) x\ns,x,y,Option B\n"
    assert gold_of(tmp_path, "medqa", header + rows) == ["B", "A", "B"]
    with pytest.raises(ClinicalError, match="does not name one option"):
        gold_of(tmp_path, "medqa", header + "q,x,y,A) y\n")
