import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from support.server import serve

from inspect_clinical import ClinicalError
from inspect_clinical._messages import MissingDataError
from inspect_clinical.cli import main
from inspect_clinical.data.hub import fetch_hub_set
from inspect_clinical.data.sources import File, Source, is_pinned, locate, sources

BODY = b"a,b\n1,2\n3,4\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Registers a source `toy` on a loopback server, whose behaviour the test may change."""
    state = {"status": 200, "body": BODY, "headers": {}, "requests": 0}

    def respond(handler):
        state["requests"] += 1
        handler.send(state["status"], state["body"], **state["headers"])

    monkeypatch.delenv("INSPECT_CLINICAL_OFFLINE")
    monkeypatch.setenv("INSPECT_CLINICAL_CACHE", str(tmp_path / "cache"))
    with serve(respond) as address:
        files = (
            File("a.csv", f"{address}/a", hashlib.sha256(BODY).hexdigest()),
            File("b.csv", f"{address}/b", records=2),
        )
        monkeypatch.setitem(sources(), "toy", Source("toy", "Toy", "MIT", "", "open", files))
        yield state


def test_a_file_is_downloaded_once_even_by_several_at_a_time(served):
    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(lambda _: locate("toy", "a.csv"), range(4)))
    assert [path.read_bytes() for path in paths] == [BODY]
    assert served["requests"] == 1


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("a.csv", {"body": b"other"}, "checksum"),
        ("a.csv", {"status": 404}, "404"),
        ("a.csv", {"headers": {"content-length": 999}}, "failed"),
        ("b.csv", {"body": b"a,b\n1,2\n"}, "1 records, not 2"),
    ],
)
def test_a_failed_download_leaves_nothing(served, tmp_path, name, fault, message):
    served.update(fault)
    with pytest.raises(MissingDataError, match=f"{message}.*INSPECT_CLINICAL_DATA"):
        locate("toy", name)
    assert not list(tmp_path.rglob("*.csv"))


def test_a_full_disk_leaves_nothing(served, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(MissingDataError, match="No space left"):
        locate("toy", "a.csv")
    assert not list(tmp_path.rglob("*.csv"))


def test_offline_opens_no_connection(served, monkeypatch):
    monkeypatch.setenv("INSPECT_CLINICAL_OFFLINE", "1")
    with pytest.raises(MissingDataError, match="fetch toy --to"):
        locate("toy", "a.csv")
    assert served["requests"] == 0


def test_a_hub_set_that_cannot_be_had_is_missing_data(tmp_path, monkeypatch):
    def refuse(*args, **options):
        raise OSError("refused")

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)
    entry = Source("toy", "Toy", "MIT", "", "open", hub="lab/toy")
    with pytest.raises(MissingDataError, match="not on this machine"):
        fetch_hub_set(entry, tmp_path / "toy")
    monkeypatch.delenv("INSPECT_CLINICAL_OFFLINE")
    with pytest.raises(MissingDataError, match="could not be downloaded"):
        fetch_hub_set(entry, tmp_path / "toy")


def test_a_damaged_cache_is_refused_and_fetch_repairs_it(served):
    locate("toy", "a.csv").write_text("damaged")
    with pytest.raises(ClinicalError, match="fails its checksum"):
        locate("toy", "a.csv")
    assert CliRunner().invoke(main, ["fetch", "toy"]).exit_code == 0
    assert locate("toy", "a.csv").read_bytes() == BODY


def test_fetch_fills_a_folder_that_serves_offline(served, tmp_path, monkeypatch):
    assert CliRunner().invoke(main, ["fetch", "toy", "--to", tmp_path / "site"]).exit_code == 0
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path / "site"))
    monkeypatch.setenv("INSPECT_CLINICAL_OFFLINE", "1")
    assert locate("toy", "b.csv") == tmp_path / "site/toy/b.csv"


def test_a_credentialed_source_is_never_downloaded():
    with pytest.raises(MissingDataError, match=r"never downloaded.*physionet\.org"):
        locate("mimic_iii", "PATIENTS.csv")


@pytest.mark.slow
def test_every_open_file_has_a_check_and_the_real_copies_pass_it(real_data):
    for entry in sources().values():
        for file in entry.files if entry.access == "open" else ():
            assert file.url
            assert file.sha256 or file.records
            assert is_pinned(file, locate(entry.name, file.name)), (entry.name, file.name)
