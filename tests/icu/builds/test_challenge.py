import io
import tarfile

import pytest
from support.icu_sources import charted, edit

from inspect_clinical import ClinicalError
from inspect_clinical.icu.load import build_cohort, load_cohort
from inspect_clinical.icu.sources import challenge_2012

RECORD = (
    "Time,Parameter,Value\n00:00,RecordID,1\n00:00,Age,54\n00:00,Gender,0\n00:00,Height,-1\n"
    "01:30,Urine,40\n01:30,Urine,15\n02:00,,1.9\n48:00,WBC,1.2e+01\n"
)


def pack(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "source"
    (folder / "set-b").mkdir(parents=True)
    pack(folder / "set-a.tar.gz", {"set-a/1.txt": RECORD, "../../2.txt": RECORD, "._1.txt": "x"})
    (folder / "set-b" / "3.txt").write_text(RECORD)
    (folder / "Outcomes-a.txt").write_text("RecordID,In-hospital_death\n1,0\n2,1\n")
    (folder / "Outcomes-b.txt").write_text("RecordID,In-hospital_death\n3,1\n")
    return folder


@pytest.mark.slow
def test_the_real_sets_build_by_name(real_data):
    cohort = load_cohort("challenge_2012")
    assert (cohort.origin.name, cohort.origin.access) == ("challenge_2012", "open")
    assert (cohort.tasks, len(cohort.variables)) == (("mortality",), 41)
    train, validation, test = (
        cohort.samples("mortality", s) for s in ("train", "validation", "test")
    )
    assert (len(train), len(validation), len(test)) == (3400, 600, 4000)
    assert (train["label"].sum() + validation["label"].sum(), test["label"].sum()) == (554, 568)
    assert cohort.manifest.skipped == {}
    assert sum((block["variable"] == 5).sum() for block in cohort.stored_events()) == 457_144


def test_records_are_read_without_being_unpacked(folder, tmp_path):
    cohort = build_cohort(folder, tmp_path / "cohort")
    assert not [*tmp_path.rglob("2.txt"), *tmp_path.parent.glob("2.txt")]
    assert cohort.samples("mortality", "test")["stay", "age", "sex", "label"].rows() == [
        ("3", 54, "F", 1)
    ]
    assert charted(cohort, "2", "Urine") == [(1.5, 15), (1.5, 40)]
    assert charted(cohort, "2", "WBC", 48) == [(48, 12)]
    assert charted(cohort, "2", "Height") == []
    assert cohort.manifest.skipped == {"unreadable": {"unknown parameter": 3}}
    assert cohort.origin.access == "restricted"  # The layout alone does not make it open.


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("set-b/3.txt", "48:00", "48:01", r"3\.txt, line 9: this is not a time"),
        ("set-b/3.txt", ",1.2e+01\n", "", r"3\.txt, line 9"),
        ("Outcomes-a.txt", "2,1", "2,", r"Outcomes-a\.txt, line 3: In-hospital_death is blank"),
        ("Outcomes-a.txt", "2,1\n", "", r"has no outcome for 2\.txt"),
        ("Outcomes-a.txt", "2,1", "9,1", r"line 3: this record is not in .*set-a"),
        ("Outcomes-b.txt", "3,1", "1,1", "line 2: .* both sets"),
    ],
)
def test_a_fault_is_named_with_its_place(folder, tmp_path, name, old, new, message):
    edit(folder / name, old, new)
    with pytest.raises(ClinicalError, match=message):
        build_cohort(folder, tmp_path / "cohort")


def test_a_truncated_or_huge_archive_is_refused(folder, tmp_path, monkeypatch):
    path = folder / "set-a.tar.gz"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ClinicalError, match=r"set-a\.tar\.gz is cut short"):
        build_cohort(folder, tmp_path / "cohort")
    monkeypatch.setattr(challenge_2012, "MAX_UNPACKED", 100_000)
    pack(path, {"1.txt": " " * 200_000})
    with pytest.raises(ClinicalError, match="unpacks to over 100,000 bytes"):
        build_cohort(folder, tmp_path / "cohort")
