import hashlib
import re

import polars as pl
import pytest
from support.runs import oracle, write_rows
from support.server import serve

from inspect_clinical import ClinicalError
from inspect_clinical.tasks.repsum.reports import load_reports

DOCUMENTS = oracle("parser.jsonl")


def hub_folder(folder):
    """The Hub set's layout, with invented text."""
    (folder / "data").mkdir(parents=True)
    shards = {
        "train-00001-of-00002-aa": DOCUMENTS[5:10],
        "train-00000-of-00002-ff": DOCUMENTS[:5],
        "validation-00000-of-00001-bb": DOCUMENTS[10:12],
        "test-00000-of-00001-cc": DOCUMENTS[12:],
    }
    for name, rows in shards.items():
        records = [
            {
                "subject_id": row["id"] // 2,
                "hadm_id": 100.0 + row["id"],
                "extractive_notes_summ": row["extractive_notes_summ"],
                "notes": [{"row_id": 1, "text": "unused"}],
            }
            for row in rows
        ]
        pl.DataFrame(records).write_parquet(folder / "data" / f"{name}.parquet")
    return folder


def assert_is_the_hub_set(data):
    assert [item.target for item in data.items] == [row["target"] for row in DOCUMENTS[12:]]
    assert [item.target for item in data.pool] == [row["target"] for row in DOCUMENTS[:10]]
    assert data.items[0].cluster == data.items[1].cluster != data.items[2].cluster
    with pytest.raises(ClinicalError, match="access=open cannot apply"):
        data.origin.access_as("open")


def test_the_hub_layout_in_the_data_folder_or_by_path(tmp_path, monkeypatch):
    folder = hub_folder(tmp_path / "mimic_hospital_course")
    assert_is_the_hub_set(load_reports(str(folder)))
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path))
    assert_is_the_hub_set(load_reports())


@pytest.mark.parametrize("status", [200, 404])
def test_the_hub_download(tmp_path, monkeypatch, status):
    folder = hub_folder(tmp_path / "remote")
    files = {f"data/{path.name}": path.read_bytes() for path in folder.glob("data/*")}
    commit = "a" * 40

    def respond(handler):
        if status != 200:
            handler.send(status, {"error": "no"})
        elif match := re.search(r"/resolve/\w+/(.*)", handler.path):
            body = files[match[1]]
            etag = f'"{hashlib.sha256(body).hexdigest()}"'
            handler.send(200, body, **{"x-repo-commit": commit, "etag": etag})
        elif "/tree/" in handler.path:
            tree = [{"type": "file", "path": n, "size": len(b), "oid": n} for n, b in files.items()]
            handler.send(200, tree)
        else:
            siblings = [{"rfilename": name} for name in files]
            handler.send(200, {"id": "x/y", "sha": commit, "siblings": siblings})

    monkeypatch.delenv("INSPECT_CLINICAL_OFFLINE")
    monkeypatch.setenv("INSPECT_CLINICAL_CACHE", str(tmp_path / "cache"))
    with serve(respond) as address:
        monkeypatch.setenv("HF_ENDPOINT", address)
        if status == 200:
            assert_is_the_hub_set(load_reports())
            monkeypatch.setenv("INSPECT_CLINICAL_OFFLINE", "1")
            assert_is_the_hub_set(load_reports())
        else:
            with pytest.raises(
                ClinicalError, match=r"not be downloaded.*data=iu_xray.*data=sample"
            ):
                load_reports()


@pytest.mark.slow
def test_iu_xray_has_the_documented_splits(real_data):
    test, validation = load_reports("iu_xray"), load_reports("iu_xray", split="validation")
    usable = [item for item in test.items if item.target]
    assert (len(usable), sum(bool(item.target) for item in validation.items)) == (657, 340)
    assert len(test.pool) == 3331 - 657 - 340
    seen = {(item.text, item.target) for item in test.pool}
    assert sum((item.text, item.target) in seen for item in usable) == 152
    assert test.origin.pinned


def test_a_changed_local_copy_is_not_pinned(tmp_path, monkeypatch):
    (tmp_path / "iu_xray").mkdir()
    (tmp_path / "iu_xray/indiana_reports.csv").write_text("uid,findings,impression\n5,a,Normal.\n")
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path))
    assert load_reports("iu_xray").origin.pinned is False


def test_the_fingerprint_follows_the_records_and_not_the_file(tmp_path):
    (tmp_path / "a.csv").write_text("Body;Conclusion\nClear.;Normal.\n")
    mapped = load_reports(str(tmp_path / "a.csv"), {"findings": "Body", "impression": "Conclusion"})
    same = write_rows(tmp_path / "b.jsonl", [{"findings": "Clear.", "impression": "Normal."}])
    other = write_rows(tmp_path / "c.jsonl", [{"findings": "Clear.", "impression": "Normal!"}])
    assert mapped.origin == load_reports(same).origin != load_reports(other).origin


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"body": "x"}], "needs the columns findings and impression.*Its columns are body"),
        ([{"report": "x", "split": "SECRET"}], "record 1: the split is not"),
        ([{"report": "x", "id": 1}, {"report": "y", "id": 1}], "record 2: the id is used twice"),
        ([{"report": "x", "split": "train"}], "has no test rows"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, rows, message):
    with pytest.raises(ClinicalError, match=message) as error:
        load_reports(write_rows(tmp_path / "a.jsonl", rows))
    assert "SECRET" not in str(error.value)


def test_ids_and_keywords_survive_a_spreadsheet(tmp_path):
    (tmp_path / "a.csv").write_text(
        "id,patient,language,split,findings,impression\n"
        "1.0,007,\uff25\uff2e,Test.,a,Normal.\n2.0,7,en.,test,b,Normal.\n3.0,NULL,,TEST,c,Normal.\n",
        "utf-8",
    )
    items = load_reports(str(tmp_path / "a.csv")).items
    assert [(item.id, item.cluster, item.groups["language"]) for item in items] == [
        ("1", "patient 007", "en"),
        ("2", "patient 7", "en"),
        ("3", "test 3", "unknown"),
    ]
