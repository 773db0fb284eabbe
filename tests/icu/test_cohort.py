import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.icu_sources import charted, edit
from support.needs import FIXTURES

from inspect_clinical import ClinicalError
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.features import features
from inspect_clinical.icu.load import build_cohort
from inspect_clinical.icu.terms import SPLITS, TASKS

STORED = FIXTURES / "stored" / "cohort_v1"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED, tmp_path / "cohort")


def test_a_version_1_cohort_still_opens():
    cohort = Cohort(STORED)
    assert cohort.tasks == TASKS
    assert cohort.phenotypes == ("sepsis", "shock")
    assert [(v.name, bool(v.levels), v.unit) for v in cohort.variables] == [
        ("Heart rate", False, "/min"),
        ("Rhythm", True, ""),
    ]
    assert cohort.samples("mortality", "test").rows() == [
        ("C", "C", "p3_episode1_timeseries.csv", "p3", "test", 80, "F", 48, 1)
    ]
    dying = cohort.samples("decompensation", "test").filter(label=1)
    assert dying["id"].to_list() == [f"C_h{hour}" for hour in range(27, 51)]
    assert cohort.samples("length_of_stay", "validation")["label"].to_list() == [1.5, 0.5]
    assert cohort.samples("phenotyping")["label"].to_list() == [[0, 0], [1, 0], [1, 1]]
    assert charted(cohort, "C", "Heart rate", 48) == [(0.5, 110), (47, 131)]


def test_a_later_version_asks_for_an_upgrade(copy):
    edit(copy / "manifest.json", '"version": 1', '"version": 2')
    with pytest.raises(ClinicalError, match=r"version 2 cohort.*Upgrade"):
        Cohort(copy)


@pytest.mark.parametrize("name", sorted(path.name for path in STORED.iterdir()))
def test_a_file_cut_short_is_named(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:-20])
    with pytest.raises(ClinicalError, match=f"{name} is missing, cut short or changed"):
        Cohort(copy)


def test_a_changed_reading_is_caught(copy):
    content = bytearray((copy / "events.parquet").read_bytes())
    content[content.index(np.float64(131).tobytes()[-3:])] ^= 1
    (copy / "events.parquet").write_bytes(content)
    with pytest.raises(ClinicalError, match=r"events\.parquet is missing, cut short or changed"):
        Cohort(copy).window("C", 48)


def test_a_window_reads_one_block_of_many(sample_cohort):
    cohort = Cohort(sample_cohort.folder)
    assert len(cohort.window(cohort.stays["stay"][200], 24).readings)
    assert cohort._block.cache_info().misses == 1
    assert len(list(cohort.stored_events())) > 10


def test_threads_can_share_a_cohort(sample_cohort):
    cohort, stays = Cohort(sample_cohort.folder), sample_cohort.stays["stay"].shuffle(0)[:100]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda stay: charted(cohort, stay, "pH"), stays))
    assert found == [charted(sample_cohort, stay, "pH") for stay in stays]


def test_the_sample_is_seeded_marked_and_split_by_patient(sample_cohort, tmp_path):
    assert build_cohort("sample", tmp_path / "again").origin == sample_cohort.origin
    assert sample_cohort.origin.synthetic
    stays = sample_cohort.stays
    assert stays["patient"].n_unique() == stays.n_unique(["patient", "split"]) < len(stays)
    for task in TASKS:
        assert sample_cohort.samples(task)["id"].is_unique().all()
        assert all(len(sample_cohort.samples(task, split)) for split in SPLITS)


@pytest.mark.parametrize("task", TASKS)
def test_the_sample_has_signal(sample_cohort, task):
    train, test = (sample_cohort.samples(task, split) for split in ("train", "test"))
    train = train.sample(min(len(train), 3000), seed=0)
    model = make_pipeline(StandardScaler(), Ridge(1000))
    model.fit(np.nan_to_num(features(sample_cohort, train)), train["label"].to_numpy())
    pair = test["label"].to_numpy(), model.predict(np.nan_to_num(features(sample_cohort, test)))
    assert r2_score(*pair) > 0.15 if task == "length_of_stay" else roc_auc_score(*pair) > 0.75
