"""Every gold answer of the open datasets survives being written and read."""

import ast
import csv
import json

import pytest

from inspect_clinical.replies.choice import read_choice
from inspect_clinical.replies.lists import read_list
from inspect_clinical.replies.text import write_list

pytestmark = pytest.mark.slow


def mentions(path):
    for sentence in path.read_text(encoding="utf-8").split("\n\n"):
        found = []
        for token, tag in (line.split("\t") for line in sentence.splitlines() if line):
            if tag.startswith("B"):
                found.append(token)
            elif tag.startswith("I"):
                found[-1] += f" {token}"
        yield tuple(dict.fromkeys(found))


def changed(lists):
    readings = ((items, read_list(write_list(items)).answer) for items in lists)
    return [(items, answer) for items, answer in readings if answer != items]


@pytest.mark.parametrize("source", ["bc5_disease", "ncbi_disease"])
def test_disease_mentions(data_folder, source):
    lists = {x for name in ("train.tsv", "test.tsv") for x in mentions(data_folder / source / name)}
    assert len(lists) > 1000
    assert changed(lists | {(item,) for items in lists for item in items}) == []


def test_drugs(data_folder):
    (path,) = (data_folder / "treatment_recommendation").glob("*.csv")
    with path.open(encoding="utf-8", newline="") as file:
        lists = {tuple(ast.literal_eval(row["commonMedications"])) for row in csv.DictReader(file)}
    assert len(lists) > 700
    assert changed(lists) == []
    # No gold list has one entry. A reply of one line is split at its commas, as an inline list.
    entries = {(item,) for items in lists for item in items}
    with_commas = {entry for entry in entries if ", " in entry[0]}
    assert (len(entries), len(with_commas), min(map(len, lists))) == (1289, 16, 2)
    assert {entry for entry, _ in changed(entries)} == with_commas


def questions(data_folder):
    with (data_folder / "medmcqa" / "dev.json").open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            yield [row[f"op{key}"] for key in "abcd"], row["cop"] - 1
    with (data_folder / "medqa" / "test.tsv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            options = [option["value"] for option in ast.literal_eval(row["options"])]
            yield options, "ABCDE".index(row["answer_idx"])


def test_options_by_letter_and_text(data_folder):
    replies = [(f"Answer: {'ABCDE'[key]}. {x[key]}", x, key) for x, key in questions(data_folder)]
    assert len(replies) == 4183 + 1273
    assert [
        r for r, options, key in replies if read_choice(r, options).answer != "ABCDE"[key]
    ] == []


def test_an_option_by_text_is_never_taken_for_another(data_folder):
    # Where the text is itself one letter, it is read as that letter.
    cases = [(x, key) for x, key in questions(data_folder) if len(x[key].strip()) > 1]
    read = [(read_choice(f"Answer: {x[key]}", x).answer, "ABCDE"[key], x) for x, key in cases]
    assert [(answer, gold, x) for answer, gold, x in read if answer not in (gold, None)] == []
    assert sum(answer is None for answer, _, _ in read) < 0.01 * len(read)
