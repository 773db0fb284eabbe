"""Who may see a user's table, and tables that come as data frames."""

import pandas as pd
import polars as pl
import pytest
from inspect_ai.model import get_model
from support.runs import figures, run, write_rows

from inspect_clinical import (
    ClinicalError,
    clinicbench_bc5_disease,
    clinicbench_pharmacology_qa,
    icu_mortality,
    mimic_repsum,
)

SECRET = "ZQXSECRET"
ROW = {"sentence": "He has gout.", "entities": "gout"}
REPORTS = [{"name": SECRET, "Body": f"Case {n}.", "impression": f"Normal {n}."} for n in range(3)]


@pytest.mark.parametrize(
    "column",
    [
        *("NHS number", "NHSNumber", "nhs_no", "Patient name", "PatientName", "Patient's name"),
        *("MRN", "Medical Record Number", "Hospital No.", "Chart #", "PAT_ID", "Encounter ID"),
        *("Name", "Surname", "First name", "DOB", "Date of Birth", "birthdate", "SSN", "E-mail"),
        *("Home address", "Postcode", "Phone", "AccessionNumber", "subject_id", "Geburtsdatum"),
    ],
)
def test_a_column_that_identifies_a_person_makes_a_table_restricted(column, tmp_path):
    data = write_rows(tmp_path / "a.jsonl", [{column: "7", **ROW}])
    assert clinicbench_bc5_disease(data).access == "restricted"
    assert clinicbench_bc5_disease(data, columns={"id": column}).access == "restricted"
    assert clinicbench_bc5_disease(data, access="open").access == "open"


def test_any_other_table_is_open_with_a_notice_if_it_leaves_the_machine(tmp_path, capsys):
    others = ("id", "PMID", "source", "Drug name", "gene_name", "subject", "question_id", "pathway")
    task = clinicbench_bc5_disease(write_rows(tmp_path / "a", [dict.fromkeys(others, "7") | ROW]))
    assert task.access == "open"
    for host, noticed in (("localhost", False), ("tables.invalid", True)):
        task.check(get_model("openai/gpt-4o", base_url=f"http://{host}", api_key="x"))
        assert (f"Your table goes to {host}" in capsys.readouterr().err) == noticed
    drugs = [{"Name": "Aspirin", "question": "Use?", "options": ["a", "b"], "answer": "A"}]
    assert clinicbench_pharmacology_qa(write_rows(tmp_path / "b", drugs)).access == "open"


def test_a_folder_laid_out_like_a_release_is_checked_too(tmp_path):
    from inspect_clinical import clinicbench_gad

    for name in ("test.tsv", "train.tsv"):
        (tmp_path / name).write_text(f"NHS number\tsentence\tlabel\n7\tIn {name}.\t1\n")
    assert clinicbench_gad(str(tmp_path)).access == "restricted"


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_data_frame_is_read_like_its_file_and_never_logged_as_an_argument(frame, tmp_path):
    options = {"columns": "findings=Body", "metrics": "rougeL"}
    saved = mimic_repsum(write_rows(tmp_path / "a.jsonl", REPORTS), **options)
    log = run("mimic_repsum", "baseline/nearest", data=frame(REPORTS), **options)
    assert log.eval.metadata["data"] == saved.metadata["data"]
    assert figures(log)["rougeL"] == 0.5
    assert SECRET not in log.eval.model_dump_json()
    assert clinicbench_bc5_disease(frame([{"MRN": 7, **ROW}])).access == "restricted"


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame({"note": [SECRET]}),
        pd.DataFrame({"name": [SECRET]}),
        pl.DataFrame({"note": [SECRET]}).lazy(),
        [{"note": SECRET}],
        {"note": [SECRET]},
        f"note\n{SECRET}\n",
    ],
)
@pytest.mark.parametrize("task", [mimic_repsum, clinicbench_bc5_disease, icu_mortality])
def test_records_given_as_data_are_not_printed(task, data):
    with pytest.raises(ClinicalError) as caught:
        task(data)
    assert SECRET not in str(caught.value)
