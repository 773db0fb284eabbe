"""Against what the reference itself produced."""

import gzip
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.icu_sources import charted, contents

from inspect_clinical.icu import verify
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.discretize import columns, discretize
from inspect_clinical.icu.export import export_cohort, listfile, side_samples
from inspect_clinical.icu.features import features
from inspect_clinical.icu.load import build_cohort
from inspect_clinical.icu.terms import FOLDERS, TASKS


def differences(ours, theirs):
    """The files that differ: series by their bytes, listfiles by their header and rows."""
    found = set()
    for name in FOLDERS.values():
        a, b = contents(ours / name), contents(theirs / name)
        assert a.keys() == b.keys()
        for file in a:
            if file.endswith("listfile.csv"):
                a[file], b[file] = (
                    (x.splitlines()[0], sorted(x.splitlines())) for x in (a[file], b[file])
                )
            if a[file] != b[file]:
                found.add(file)
    return found


@pytest.mark.slow
def test_the_demo_exports_to_the_references_bytes(demo_cohort, demo_folders, tmp_path):
    export_cohort(demo_cohort, tmp_path)
    assert differences(tmp_path, demo_folders) == set()
    assert len(list(tmp_path.rglob("*_timeseries.csv"))) == 396
    assert list(demo_cohort.manifest.exclusions.values())[:5] == [136, 126, 126, 115, 114]
    assert demo_cohort.stays["age"].max() == 90
    origin = demo_cohort.origin
    assert (origin.name, origin.access, origin.credentialed) == ("mimic_iii_demo", "open", False)
    assert origin.pinned


@pytest.mark.parametrize("files", ["stand-ins", pytest.param("real", marks=pytest.mark.slow)])
def test_the_edge_cases_match_but_for_one(edge_input, edge_expected, tmp_path, request, files):
    if files == "real":
        request.getfixturevalue("real_data")
    else:
        for flags in (tmp_path / "data").rglob("*set.csv"):
            flags.write_text("900001,0\n")
    cohort = build_cohort(edge_input, tmp_path / "cohort")
    export_cohort(cohort, tmp_path / "out")
    assert differences(tmp_path / "out", edge_expected) == {"train/900013_episode1_timeseries.csv"}
    assert cohort.origin.credentialed


@pytest.mark.slow
def test_the_demo_matches_every_published_hash(demo_cohort, real_data):
    checks = verify.verify_cohort(demo_cohort)
    assert [(check.matched, check.faults) for check in checks] == [(57, []), (113, [])]


@pytest.mark.slow
def test_the_full_database_must_have_every_series_and_label(demo_cohort, real_data):
    cohort = Cohort(demo_cohort.folder)
    cohort.origin = replace(cohort.origin, name="mimic_iii")
    checks = verify.verify_cohort(cohort)
    totals = [(check.matched, check.matched + len(check.faults)) for check in checks]
    assert totals == [(57, 21_139), (113, 41_902), (0, 6)]


@pytest.mark.slow
def test_listfiles_hash_as_the_references_do(demo_cohort, real_oracle):
    lines = (real_oracle / "icu/demo/hashes_listfiles.csv").read_text().split()
    published = dict(line.split(",") for line in lines)
    for task in TASKS:
        for side in ("test", "train") if task in ("mortality", "phenotyping") else ("test",):
            rows = list(listfile(demo_cohort, task, side_samples(demo_cohort, task, side)))
            assert verify.table_hash(rows) == published[f"./{FOLDERS[task]}/{side}/listfile.csv"]


@pytest.mark.slow
def test_features_and_discretizer_equal_the_references(demo_cohort, real_oracle):
    packed = (real_oracle / "icu/demo/features_and_discretizer.json.gz").read_bytes()
    oracle = json.loads(gzip.decompress(packed))
    assert list(columns(demo_cohort.variables).names) == oracle["discretizer_columns"]
    cases = oracle["samples"]
    samples = pl.DataFrame(
        {
            "stay": [case["stay"].removesuffix("_timeseries.csv") for case in cases],
            "hours": [float(case["period_length"]) for case in cases],
        }
    )
    expected = np.array([case["features"] for case in cases], float)
    assert expected.shape == (24, 714)
    np.testing.assert_allclose(features(demo_cohort, samples), expected, rtol=1e-5, atol=1e-6)
    for case, grid in zip(cases, discretize(demo_cohort, samples, np.float64), strict=True):
        np.testing.assert_array_equal(grid, case["discretized"])


@pytest.mark.slow
def test_importing_the_references_folders_gives_the_same_cohort(
    demo_cohort, demo_folders, tmp_path
):
    imported = build_cohort(demo_folders, tmp_path / "cohort")
    for task in TASKS:
        assert_frame_equal(imported.samples(task), demo_cohort.samples(task), check_exact=True)
    assert imported.origin.fingerprint == demo_cohort.origin.fingerprint
    assert imported.origin.access == "open"


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_one_task_folder_is_enough(demo_cohort, demo_folders, tmp_path, task):
    imported = build_cohort(demo_folders / FOLDERS[task], tmp_path / "cohort")
    samples = imported.samples(task)
    assert imported.tasks == (task,)
    assert imported.origin.access == "open"
    assert_frame_equal(samples, demo_cohort.samples(task), check_exact=True)
    stay, hours = samples.select("stay", "hours").row(-1)
    assert charted(imported, stay, "pH", hours) == charted(demo_cohort, stay, "pH", hours)
    np.testing.assert_array_equal(features(imported, samples), features(demo_cohort, samples))
