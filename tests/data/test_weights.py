"""Fetching metric weights, with a folder in place of the Hub."""

import json
import shutil
import tarfile

import pytest
import transformers
from support import tiny

from inspect_clinical._messages import MissingDataError
from inspect_clinical.data.fetch import fetch
from inspect_clinical.scorers.text_metrics import ModelChoice, plan_metrics


@pytest.fixture
def hub(tmp_path, monkeypatch):
    remote = tmp_path / "remote"
    tiny.bert(remote / "Elron/bleurt-base-512", transformers.BertForSequenceClassification)
    model = tiny.radgraph(tmp_path / "made") / "radgraph-xl"
    # As in the real archive, the encoder is a Hub name.
    config = json.dumps(json.loads((model / "config.json").read_text()))
    (model / "config.json").write_text(config.replace(str(tmp_path / "made"), "lab"))
    tiny.bert(remote / "lab/tiny-bert")
    with tarfile.open(remote / "radgraph-xl.tar.gz", "w:gz") as archive:
        archive.add(model, ".")

    def snapshot(repository, local_dir, **options):
        return shutil.copytree(remote / repository, local_dir, dirs_exist_ok=True)

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, name, **k: remote / name)
    monkeypatch.delenv("INSPECT_CLINICAL_OFFLINE")
    return remote


@pytest.mark.slow
def test_fetched_weights_run_offline_from_a_moved_folder(hub, tmp_path, monkeypatch):
    for name in ("bleurt", "radgraph"):
        fetch(name, tmp_path / "site")
    shutil.rmtree(hub)
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str((tmp_path / "site").rename(tmp_path / "moved")))
    monkeypatch.setenv("INSPECT_CLINICAL_OFFLINE", "1")
    assert plan_metrics(["bleurt", "radgraph"], ModelChoice())["metrics"] == [
        "bleurt",
        "F1-Radgraph",
    ]


@pytest.mark.slow
def test_an_archive_cannot_write_outside_its_folder(hub, tmp_path):
    with tarfile.open(hub / "radgraph-xl.tar.gz", "w:gz") as archive:
        archive.add(hub / "lab/tiny-bert/vocab.txt", "../../../escaped.txt")
    with pytest.raises(MissingDataError, match="could not be downloaded"):
        fetch("radgraph", tmp_path / "site")
    assert not list(tmp_path.rglob("escaped.txt"))
    assert not (tmp_path / "site/radgraph").exists()
