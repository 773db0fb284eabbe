import pytest
from support.icu_sources import edit

from inspect_clinical import ClinicalError
from inspect_clinical._messages import MissingDataError, NoLabelsError
from inspect_clinical.icu.load import build_cohort, load_cohort


def test_with_no_data_the_open_choices_are_named():
    with pytest.raises(
        MissingDataError, match=r"physionet.*challenge_2012.*mimic_iii_demo.*sample"
    ):
        load_cohort()


def test_the_default_is_mimic_from_the_data_folder_built_once(edge_input, tmp_path, capsys):
    tables = edge_input.rename(tmp_path / "data" / "mimic_iii")
    cohort = load_cohort()
    assert "with no transfer" in capsys.readouterr().err
    assert (cohort.origin.name, cohort.origin.credentialed) == ("mimic_iii", True)
    assert load_cohort("mimic_iii") is cohort is load_cohort(str(cohort.folder))
    assert capsys.readouterr().err == ""
    edit(tables / "CHARTEVENTS.csv", ",79,", ",179,")
    assert load_cohort().origin.fingerprint != cohort.origin.fingerprint


def test_own_tables_are_built_with_the_users_columns(tmp_path):
    (tmp_path / "stays.csv").write_text("stay,a,b\nx,1,0\n")
    (tmp_path / "events.csv").write_text("stay,hours,variable,value\nx,1,HR,80\n")
    cohorts = [load_cohort(str(tmp_path), {"mortality": column}) for column in "ab"]
    assert [cohort.samples("mortality")["label"].item() for cohort in cohorts] == [1, 0]
    with pytest.raises(NoLabelsError, match="no samples for phenotyping, only for mortality"):
        cohorts[0].samples("phenotyping")


def test_tables_in_a_credentialed_folder_stay_credentialed(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path))
    folder = tmp_path / "mimic_iii" / "extract"
    folder.mkdir(parents=True)
    (folder / "stays.csv").write_text("stay,mortality\nx,1\n")
    (folder / "events.csv").write_text("stay,hours,variable,value\nx,1,HR,80\n")
    assert load_cohort(folder).origin.credentialed


def test_a_wrong_name_or_folder_says_what_would_do(tmp_path):
    with pytest.raises(ClinicalError, match=r"does not exist.*challenge_2012"):
        load_cohort("challenge2012")
    with pytest.raises(ClinicalError, match="holds nothing to build a cohort from"):
        load_cohort(tmp_path)


def test_a_source_that_is_never_downloaded_is_missing_for_a_build_too(tmp_path):
    with pytest.raises(MissingDataError, match="MIMIC-III is not on this machine"):
        build_cohort("mimic_iii", tmp_path / "cohort")
