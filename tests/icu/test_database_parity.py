"""The demos of MIMIC-IV, eICU and MEDS, against two other implementations."""

import json
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from support.icu_sources import unpack

from inspect_clinical.data.sources import find_in, sources
from inspect_clinical.icu.load import build_cohort, load_cohort
from inspect_clinical.icu.terms import FOLDERS, LISTFILES

pytestmark = pytest.mark.slow
NEWER = "mimic_iv_demo_meds_etl_0_2_0"
ORACLES = {x: x for x in ("mimic_iv_demo", "eicu_demo", NEWER)} | {
    "mimic_iv_demo_meds": "mimic_iv_demo"
}


@pytest.fixture(scope="module")
def demos(data_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demos")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INSPECT_CLINICAL_DATA", str(data_folder))
        return {x: build_cohort(data_folder / x if x == NEWER else x, folder / x) for x in ORACLES}


@pytest.mark.parametrize("name", ORACLES)
def test_every_stay_equals_the_independent_build(demos, real_oracle, name):
    cohort, folder = demos[name], real_oracle / "icu-sources/independent" / ORACLES[name]
    assert (cohort.origin.access, cohort.origin.pinned) == ("open", name != NEWER)
    texts = dict.fromkeys(("stay", "patient", "phenotypes"), pl.String)
    expected = pl.read_csv(folder / "stays.csv", schema_overrides=texts)
    events = pl.concat(cohort.stored_events())
    ours = cohort.stays.with_columns(pl.col("phenotypes").cast(pl.List(pl.String)).list.join(""))
    parts = [
        events.group_by("stay").agg(readings=pl.len(), first=pl.min("hours")),
        cohort.samples("mortality").group_by("stay").len("mortality_sample"),
        cohort.samples("length_of_stay").group_by("stay").len("length_of_stay_samples"),
        cohort.samples("decompensation")
        .group_by("stay")
        .agg(decompensation_samples=pl.len(), decompensation_positives=pl.sum("label")),
    ]
    for part in parts:
        ours = ours.join(part, "stay", "left").with_columns(pl.col(part.columns[1:]).fill_null(0))
    ours = ours.select(expected.columns).sort("stay")
    assert_frame_equal(ours, expected.sort("stay"), check_dtypes=False, rel_tol=0, abs_tol=1e-6)

    totals = json.loads((folder / "summary.json").read_text())
    assert len(cohort.samples("phenotyping")) == totals["phenotyping"]
    for index, variable in enumerate(cohort.variables):
        values, known = events.filter(variable=index)["value"], totals["variables"][variable.name]
        assert len(values) == known["readings"]
        assert values.mean() == pytest.approx(known["mean"], abs=5e-5)


@pytest.mark.parametrize("task", ["mortality", "decompensation", "length_of_stay"])
def test_mimic_iv_has_medfuses_rows_in_each_split(demos, real_oracle, task):
    for split, name in LISTFILES.items():
        theirs = pl.read_csv(real_oracle / "icu-sources/medfuse" / FOLDERS[task] / name)
        hours = pl.lit(48.0) if task == "mortality" else pl.col("period_length")
        theirs = theirs.select("stay", pl.col("stay_id").cast(pl.String), hours, "y_true")
        ours = demos["mimic_iv_demo"].samples(task, split)["file", "stay", "hours", "label"]
        assert sorted(ours.rows()) == sorted(theirs.rows())


def test_medfuses_task_folders_are_a_source(demos, real_oracle, real_data, tmp_path):
    folders = unpack(real_oracle / "icu-sources/medfuse/task_folders.tar.gz", tmp_path / "theirs")
    theirs, ours = build_cohort(folders, tmp_path / "cohort"), demos["mimic_iv_demo"]
    assert theirs.origin.name.startswith("mimic_iv")
    columns = "file", "split", "label"
    assert theirs.samples("mortality")[columns].equals(ours.samples("mortality")[columns])


def test_the_meds_demo_and_the_tables_give_one_cohort(demos):
    """Each has its own split."""
    tables, meds = demos["mimic_iv_demo"], demos["mimic_iv_demo_meds"]
    assert_frame_equal(
        tables.stays.drop("split"), meds.stays.drop("split"), rel_tol=1e-12, abs_tol=0
    )
    assert tables.admitted().equals(meds.admitted())
    for task in tables.tasks:
        assert tables.samples(task).drop("split").equals(meds.samples(task).drop("split"))
    first, second = (pl.concat(x.stored_events()).sort(pl.all()) for x in (tables, meds))
    assert len(first) == 81_342
    assert first.equals(second)
    assert meds.stays["split"].value_counts(sort=True)["count"].to_list() == [91, 12, 9]


@pytest.mark.parametrize("name", ["mimic_iv_demo", "mimic_iv_demo_meds"])
def test_a_demo_is_downloaded_on_first_use(demos, data_folder, tmp_path, monkeypatch, name):
    """With the maps and the split that it needs, from a server on this machine."""
    handler = partial(SimpleHTTPRequestHandler, directory=data_folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for entry in list(sources().values()):
            files = []
            for file in entry.files:
                here = find_in(data_folder / entry.name, file.name) or data_folder / "none"
                url = f"http://127.0.0.1:{server.server_port}/{here.relative_to(data_folder)}"
                files.append(replace(file, url=url, sha256=(file.sha256, *file.copies)[-1]))
            monkeypatch.setitem(sources(), entry.name, replace(entry, files=tuple(files)))
        monkeypatch.delenv("INSPECT_CLINICAL_OFFLINE")
        monkeypatch.setenv("INSPECT_CLINICAL_CACHE", str(tmp_path))
        try:
            assert load_cohort(name).origin == demos[name].origin
        finally:
            server.shutdown()
    assert {name, "ahrq_ccs"} <= {path.name for path in (tmp_path / "data").iterdir()}


def test_apache_iva_on_the_mortality_stays(demos):
    cohort = demos["eicu_demo"]
    scored = cohort.stays.select("stay", risk=cohort.score("APACHE IVa")).drop_nulls()
    rows = cohort.samples("mortality").join(scored, "stay")
    assert (len(rows), round(roc_auc_score(rows["label"], rows["risk"]), 3)) == (647, 0.799)
