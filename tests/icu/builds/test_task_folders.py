import shutil

import pytest
from polars.testing import assert_frame_equal
from support.icu_sources import charted, contents, edit
from support.needs import FIXTURES

from inspect_clinical import ClinicalError
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.export import export_cohort
from inspect_clinical.icu.load import build_cohort

SERIES = "train/900001_episode1_timeseries.csv"
HOURLY = "decompensation/train_listfile.csv"


def test_folders_of_mimic_are_credentialed_and_export_as_they_came(edge_expected, tmp_path):
    cohort = build_cohort(edge_expected, tmp_path / "cohort")
    assert (cohort.origin.name, cohort.origin.credentialed) == ("mimic_iii", True)
    for folder in export_cohort(cohort, tmp_path / "out"):
        ours, theirs = contents(folder), contents(edge_expected / folder.name)
        assert ours.keys() == theirs.keys()
        assert all(ours[name] == theirs[name] for name in ours if "timeseries" in name)


def test_without_the_last_step_the_references_validation_set_is_used(
    edge_input, edge_expected, tmp_path
):
    for path in edge_expected.glob("*/*_listfile.csv"):
        path.unlink()
    stays = build_cohort(edge_expected, tmp_path / "cohort").stays
    assert stays.filter(split="validation")["patient"].to_list() == ["900005"]


def test_other_variables_survive_a_round_trip(tmp_path):
    cohort = Cohort(FIXTURES / "stored" / "cohort_v1")
    export_cohort(cohort, tmp_path / "out")
    back = build_cohort(tmp_path / "out", tmp_path / "back")
    assert (back.origin.name, back.origin.access) == ("own", "restricted")
    for task in cohort.tasks:
        assert_frame_equal(*(c.samples(task)["file", "hours", "label"] for c in (back, cohort)))
    for name in ("Heart rate", "Rhythm"):
        assert charted(back, "p3_episode1", name) == charted(cohort, "C", name)


@pytest.mark.slow
def test_the_sample_is_still_synthetic_after_a_round_trip(sample_cohort, tmp_path):
    [mortality, *_] = export_cohort(sample_cohort, tmp_path / "out")
    origin = build_cohort(mortality, tmp_path / "back").origin
    assert (origin.synthetic, origin.credentialed) == (True, False)


def test_an_export_overwrites_nothing(sample_cohort, tmp_path):
    (tmp_path / "phenotyping").mkdir()
    with pytest.raises(ClinicalError, match="phenotyping exists"):
        export_cohort(sample_cohort, tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["phenotyping"]


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        (HOURLY, "900001_episode1_timeseries.csv,99,maybe", "y_true is blank or is not a flag"),
        (HOURLY, "900001_episode1_timeseries.csv,-1,0", "period_length is not a possible time"),
        (HOURLY, "900001_episode1_timeseries.csv,5,0", "this sample is listed twice"),
        (HOURLY, "../x_episode1_timeseries.csv,5,0", "stay is not a name like"),
        (HOURLY, "900001_episode1_times", "the row has 1 fields"),
        (
            "phenotyping/test_listfile.csv",
            "900001_episode2_timeseries.csv,5" + ",0" * 25,
            "this patient is in another split",
        ),
    ],
)
def test_a_faulty_listfile_row_is_named(edge_expected, tmp_path, name, row, message):
    text = (edge_expected / name).read_text()
    (edge_expected / name).write_text(f"{text}{row}\n")
    with pytest.raises(ClinicalError, match=f"{name}, line {text.count(chr(10)) + 1}: {message}"):
        build_cohort(edge_expected, tmp_path / "cohort")


def test_a_faulty_series_is_named(edge_expected, tmp_path):
    path = edge_expected / "decompensation" / SERIES
    edit(path, "\n0.25,", "\nnoon,")
    with pytest.raises(ClinicalError, match=f"decompensation/{SERIES} and .* differ"):
        build_cohort(edge_expected, tmp_path / "cohort")
    with pytest.raises(ClinicalError, match=f"{SERIES}, line 2: Hours is not a possible time"):
        build_cohort(path.parents[1], tmp_path / "cohort")
    shutil.move(path, tmp_path)
    with pytest.raises(ClinicalError, match=f"{SERIES} does not exist"):
        build_cohort(edge_expected, tmp_path / "cohort")
