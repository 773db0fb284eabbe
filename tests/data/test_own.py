import polars as pl
import pytest
from support.runs import write_rows

from inspect_clinical import ClinicalError
from inspect_clinical.tasks.repsum.reports import load_reports

ROWS = [{"SUBJECT_ID": 1, "study_id": n, "Findings": "a", "impression": "Normal."} for n in (1, 2)]


@pytest.mark.parametrize("columns", [{}, {"patient": "subject_id"}, {"id": "study_id"}])
def test_mimic_is_recognised_whatever_its_columns_are_mapped_to(tmp_path, columns):
    assert load_reports(write_rows(tmp_path / "a.jsonl", ROWS), columns).origin.credentialed


def test_a_parquet_folder_is_read_like_its_file(tmp_path):
    pl.DataFrame(ROWS).write_parquet(tmp_path / "test.parquet")
    data = load_reports(str(tmp_path))
    assert data == load_reports(str(tmp_path / "test.parquet"))
    assert data.origin.credentialed
    assert {item.cluster for item in data.items} == {"patient 1"}


def test_sections_saved_as_lists_of_sentences_are_joined(tmp_path):
    rows = [{"findings": ["Clear.", "No fluid."], "impression": "[**2101**] Normal."}]
    (item,) = load_reports(write_rows(tmp_path / "a.jsonl", rows)).items
    assert (item.text, item.target) == ("Clear. No fluid.", "[**2101**] Normal.")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Accession,Name,Section,Body\nA991,Jane Roe,Findings,Mass.\nA2,Jo,,\n"),
        ("a.json", '{"Roe4471": "FINDINGS: Mass.", "Roe4472": "FINDINGS: None."}'),
    ],
)
def test_a_row_mistaken_for_the_header_is_not_quoted(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(ClinicalError, match="needs the columns") as error:
        load_reports(str(tmp_path / name))
    assert "Roe" not in str(error.value)


def test_a_databases_null_is_not_an_id(tmp_path):
    with pytest.raises(ClinicalError, match="record 1: id is blank"):
        load_reports(write_rows(tmp_path / "a.jsonl", [{**ROWS[0], "id": "NULL"}]))
