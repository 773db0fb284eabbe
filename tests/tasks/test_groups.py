"""`-T groups=` and `icu build --groups`."""

import pytest
from support.icu_ward import icu_command, ward, ward_rows
from support.runs import write_rows

import inspect_clinical
from inspect_clinical import ClinicalError

SITES = ["North", " north", "", "South", "NA", "South"]
ROWS = [
    {
        "id": 10 - n,
        "findings": f"Finding number {n}.",
        "impression": f"Impression {n}.",
        "question": f"Question {n}?",
        "options": ["x", "y"],
        "answer": "B",
        "Site Name": site,
        "Scanner": n % 2,
        "language": "EN",
        "MRN": n,
        "split": "train" if n == 5 else "test",
    }
    for n, site in enumerate(SITES)
]


def groups(task):
    return {sample.id: sample.metadata["groups"] for sample in task.dataset}


@pytest.mark.parametrize(
    "name", ["mimic_repsum", "mimic_repsum_perplexity", "clinicbench_medqa", "clinicbench_iu_xray"]
)
def test_columns_become_groups_of_the_same_items(name, tmp_path):
    given = {"data": write_rows(tmp_path / "a.jsonl", ROWS)}
    given |= {"metrics": "rougeL"} if name == "mimic_repsum" else {}
    make = getattr(inspect_clinical, name)
    plain, grouped = make(**given), make(**given, groups="site_name,Scanner,Language")
    assert groups(grouped) == {
        str(10 - n): {"language": "en", "Site Name": site, "Scanner": str(n % 2)}
        for n, site in enumerate(["North", "North", "unknown", "South", "unknown"])
    }
    assert {**plain.metadata, "groups": grouped.metadata["groups"]} == grouped.metadata


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": "Ward"}, "has no column Ward, which groups names"),
        ({"groups": "MRN"}, "identifies a case or a patient"),
        ({"groups": "question"}, "has 60 different values"),
        ({"groups": "note"}, "record 1: note is over 80 characters"),
        ({"groups": "Site", "data": "sample"}, "applies to your own table"),
    ],
)
def test_bad_groups(tmp_path, arguments, message):
    rows = [ROWS[0] | {"id": n, "question": f"Q{n}?", "note": "x" * 81} for n in range(60)]
    with pytest.raises(ClinicalError, match=message):
        inspect_clinical.clinicbench_medqa(
            **{"data": write_rows(tmp_path / "a.jsonl", rows), **arguments}
        )


def test_a_cohort_s_groups_leave_its_fingerprint(tmp_path):
    stays, events = ward_rows(patients=12)
    stays = [stay | {"Unit": f"U{n % 3}"} for n, stay in enumerate(stays)][::-1]
    plain = ward(tmp_path, stays, events)
    source = next(tmp_path.rglob("stays.csv")).parent
    said = icu_command("build", source, tmp_path / "grouped", "--groups", "unit,sex")
    assert f"Fingerprint: {plain.origin.fingerprint[:16]}" in said
    expected = {stay["stay"]: stay["Unit"] for stay in stays if stay["split"] == "test"}
    for given in ({"data": str(tmp_path / "grouped")}, {"data": str(source), "groups": "Unit"}):
        found = groups(inspect_clinical.icu_mortality(**given))
        assert {name: each["Unit"] for name, each in found.items()} == expected
    with pytest.raises(ClinicalError, match="Build it again with --groups Unit"):
        inspect_clinical.icu_mortality(data=str(plain.folder), groups="Unit")
