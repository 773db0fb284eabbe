"""No argument opens a hospital's own tables if they came from MIMIC or eICU."""

from dataclasses import replace

import polars as pl
import pytest
from support.runs import run

from inspect_clinical import ClinicalError
from inspect_clinical._files import digest
from inspect_clinical.data.tables import Table
from inspect_clinical.icu import load, sources
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.load import build_cohort, load_cohort
from inspect_clinical.icu.sources import mimic_iii

WRITERS = {"csv": "write_csv", "jsonl": "write_ndjson", "parquet": "write_parquet"}


def tables(folder, stay_ids, event_ids, suffix="csv"):
    """One stay, with the id 7 in each of these columns."""
    rest = {
        "stays": (stay_ids, {"mortality": 1, "split": "test"}),
        "events": (event_ids, {"hours": 1, "variable": "HR", "value": 80}),
    }
    for name, (ids, cells) in rest.items():
        frame = pl.DataFrame([dict.fromkeys(ids.split(","), 7) | cells])
        getattr(frame, WRITERS[suffix])(folder / f"{name}.{suffix}")
    return folder


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(
    ("stay_ids", "event_ids", "columns", "credentialed"),
    [
        ("stay,subject_id,hadm_id", "stay", {}, True),
        ("icustay_id,subject_id", "icustay_id", {}, True),
        ("stay,SUBJECT_ID,Hadm ID", "stay", {}, True),
        ("stay", "stay,subject_id,hadm_id", {}, True),
        ("stay,subject_id", "ICUSTAY_ID", {}, True),
        ("HADM_ID,SUBJECT_ID", "HADM_ID", {"stay": "hadm_id", "patient": "subject_id"}, True),
        ("stay", "subject_id,hadm_id", {"events.stay": "hadm_id"}, True),
        ("stay_id,subject_id", "stay_id", {}, True),
        ("patientunitstayid,uniquepid", "patientunitstayid", {}, True),
        ("stay,patientHealthSystemStayID", "stay", {}, True),
        ("stay_id,patient_id", "stay_id", {}, False),
        ("stay,subject_id", "stay,subject_id", {}, False),
        ("stay,patient,hadm_id", "stay", {}, False),
    ],
)
def test_mimics_identifiers_make_a_cohort_credentialed(
    tmp_path, stay_ids, event_ids, columns, credentialed, suffix
):
    origin = load_cohort(tables(tmp_path, stay_ids, event_ids, suffix), columns).origin
    assert (origin.name, origin.access, origin.credentialed) == ("own", "restricted", credentialed)


@pytest.mark.slow
def test_access_open_is_refused_for_such_tables(tmp_path):
    data = str(tables(tmp_path, "stay,subject_id,hadm_id", "stay"))
    with pytest.raises(ClinicalError, match="access=open cannot apply"):
        run("icu_mortality", "mockllm/model", data=data, access="open")


def test_a_cohort_cached_by_the_first_release_is_not_reused(tmp_path, monkeypatch):
    tables(tmp_path, "stay,subject_id,hadm_id", "stay")
    with monkeypatch.context() as patch:
        patch.setattr(load, "_BUILD", 1)
        patch.setattr(Table, "had", lambda *_: False)
        assert not load_cohort(tmp_path).origin.credentialed
    assert load_cohort(tmp_path).origin.credentialed


def test_events_from_a_credentialed_folder_count_as_its_stays_would(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path))
    (tmp_path / "mimic_iii").mkdir()
    events = tables(tmp_path / "mimic_iii", "stay", "stay") / "events.csv"
    stays = tables(tmp_path, "stay", "stay") / "stays.csv"
    assert build_cohort(stays, tmp_path / "cohort", Options(events=events)).origin.credentialed


@pytest.mark.parametrize(
    ("ids", "access"), [("stay", "open"), ("stay,subject_id,hadm_id", "restricted")]
)
def test_the_demos_stays_do_not_open_such_tables(tmp_path, monkeypatch, ids, access):
    stays = {digest(["7_episode1_timeseries.csv"]): mimic_iii.DEMO}
    demo = replace(mimic_iii.SOURCE, open_stays=stays)
    monkeypatch.setattr(
        sources, "SOURCES", (demo, *(x for x in sources.SOURCES if x.names != demo.names))
    )
    assert load_cohort(tables(tmp_path, ids, "stay")).origin.access == access
