import pytest
from support.icu_sources import EDGE_CASES, unpack, write_resources

from inspect_clinical.icu.load import build_cohort, load_cohort
from inspect_clinical.icu.terms import FOLDERS


@pytest.fixture(scope="session")
def sample_cohort():
    return load_cohort("sample")


@pytest.fixture(scope="session")
def demo_cohort(data_folder, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INSPECT_CLINICAL_DATA", str(data_folder))
        return build_cohort("mimic_iii_demo", tmp_path_factory.mktemp("demo") / "cohort")


@pytest.fixture(scope="session")
def demo_folders(real_oracle, tmp_path_factory):
    """What the reference built from the demo."""
    folder = tmp_path_factory.mktemp("reference")
    for name in (*FOLDERS.values(), "episodes"):
        unpack(real_oracle / "icu" / "demo" / f"{name}.tar.gz", folder)
    return folder


@pytest.fixture
def resources(tmp_path, monkeypatch):
    """A data folder with stand-ins for the published definitions and splits."""
    write_resources(tmp_path / "data")
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def edge_input(tmp_path, resources):
    """The invented MIMIC tables, free to be changed."""
    return unpack(EDGE_CASES / "input.tar.gz", tmp_path) / "input"


@pytest.fixture
def edge_expected(tmp_path):
    return unpack(EDGE_CASES / "expected.tar.gz", tmp_path) / "expected"
