"""Fetching metric weights, with a folder in place of the Hub."""

import io
import json
import shutil
import tarfile
import tomllib
from pathlib import Path

import pytest
import transformers
from support import tiny

from inspect_clinical._messages import MissingDataError
from inspect_clinical.data.fetch import fetch
from inspect_clinical.data.weights import radgraph_root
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


@pytest.fixture
def no_links(monkeypatch):
    def refuse(*args, **options):
        raise OSError("A required privilege is not held by the client")

    monkeypatch.setattr("os.symlink", refuse)


@pytest.fixture
def fetch_archive(tmp_path, monkeypatch):
    """Fetches RadGraph from an archive of a configuration and these `(name, type, link)`."""
    packed = tmp_path / "packed.tar.gz"
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *args, **options: packed)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *args, **options: tmp_path)
    monkeypatch.delenv("INSPECT_CLINICAL_OFFLINE")
    # As on Python 3.11.2, neither takes `filter=`.
    monkeypatch.delattr("tarfile.TarFile.extractall")
    monkeypatch.delattr("tarfile.TarFile.extract")
    bert = {"bert": {"model_name": str(tmp_path)}}
    config = {"dataset_reader": {"token_indexers": bert}}
    content = json.dumps({**config, "model": {"embedder": {"token_embedders": bert}}}).encode()

    def run(*members):
        with tarfile.open(packed, "w:gz") as archive:
            for name, kind, link in (("./config.json", tarfile.REGTYPE, ""), *members):
                member = tarfile.TarInfo(name)
                member.type, member.linkname = kind, link
                member.size = len(content) if member.isfile() else 0
                archive.addfile(member, io.BytesIO(content))
        fetch("radgraph", tmp_path / "site")
        return tmp_path / "site/radgraph"

    return run


@pytest.mark.slow
@pytest.mark.parametrize("links", [True, False], ids=["links", "no links"])
def test_fetched_weights_run_offline_from_a_moved_folder(
    hub, tmp_path, monkeypatch, request, links
):
    if not links:
        request.getfixturevalue("no_links")
    for name in ("bleurt", "radgraph"):
        fetch(name, tmp_path / "site")
    shutil.rmtree(hub)
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str((tmp_path / "site").rename(tmp_path / "moved")))
    monkeypatch.setenv("INSPECT_CLINICAL_OFFLINE", "1")
    assert plan_metrics(["bleurt", "radgraph"], ModelChoice())["metrics"] == [
        "bleurt",
        "F1-Radgraph",
    ]


def test_an_archive_is_unpacked_and_used_without_links(fetch_archive, no_links):
    folder = fetch_archive(
        (".", tarfile.DIRTYPE, ""),
        ("vocabulary/labels.txt", tarfile.REGTYPE, ""),
        ("weights.th", tarfile.SYMTYPE, "config.json"),
        ("pipe", tarfile.FIFOTYPE, ""),
    )
    model = folder / "radgraph-xl"
    assert {path.name for path in model.iterdir()} == {"config.json", "vocabulary", "weights.th"}
    with radgraph_root(folder) as root:
        for name in ("vocabulary/labels.txt", "weights.th"):
            assert (root / "radgraph-xl" / name).read_text() == (model / "config.json").read_text()
    assert (model / "vocabulary/labels.txt").exists()


@pytest.mark.parametrize(
    "members",
    [
        [("../../../escaped.txt", tarfile.REGTYPE, "")],
        [("{outside}/escaped.txt", tarfile.REGTYPE, "")],
        [("door", tarfile.SYMTYPE, "{outside}"), ("door/escaped.txt", tarfile.REGTYPE, "")],
        [("weights.th", tarfile.LNKTYPE, "{outside}/packed.tar.gz")],
    ],
    ids=["parent", "absolute", "symbolic link", "hard link"],
)
def test_an_archive_cannot_reach_outside_its_folder(fetch_archive, tmp_path, members):
    members = [
        (name.format(outside=tmp_path), kind, link.format(outside=tmp_path))
        for name, kind, link in members
    ]
    with pytest.raises(MissingDataError, match="could not be downloaded"):
        fetch_archive(*members)
    assert not list(tmp_path.rglob("escaped.txt"))
    assert not (tmp_path / "site/radgraph").exists()


@pytest.mark.parametrize("package", ["openai", "anthropic"])
def test_inspect_accepts_the_oldest_client_that_we_allow(package, monkeypatch):
    from inspect_ai.model._providers import providers

    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    floors = dict(line.partition(">=")[::2] for line in project["project"]["dependencies"])
    monkeypatch.setattr("inspect_ai._util.version.version", lambda name: floors[name])
    getattr(providers, f"validate_{package}_client")(package)
