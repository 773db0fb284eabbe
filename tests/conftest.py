"""Keeps every test off the user's files and off the network."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from support.chat import chat_server
from support.needs import missing

from inspect_clinical import _settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Read before `isolated` hides them from the code under test.
_DATA = os.environ.get("INSPECT_CLINICAL_DATA")
_CACHE = _settings.cache_folder()
_ORACLE = os.environ.get("INSPECT_CLINICAL_TEST_ORACLE")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("INSPECT_", "OPENAI_", "ANTHROPIC_")):
                patch.delenv(name)
        patch.setenv("INSPECT_CLINICAL_OFFLINE", "1")
        patch.setenv("INSPECT_CLINICAL_CACHE", str(home / "cache"))
        patch.setenv("INSPECT_LOG_DIR", str(home / "logs"))
        patch.setenv("INSPECT_DISPLAY", "none")
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        yield


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real data, for fixtures that outlive one test."""
    if not _DATA or not Path(_DATA).is_dir():
        missing("real data: set INSPECT_CLINICAL_DATA")
    return Path(_DATA).resolve()


@pytest.fixture
def real_data(data_folder, monkeypatch):
    """Lets the code under test see the real data."""
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(data_folder))
    return data_folder


@pytest.fixture(scope="session")
def real_oracle():
    """The reference programs' outputs on real records, which cannot be committed."""
    if not _ORACLE or not Path(_ORACLE).is_dir():
        missing("the reference's outputs: set INSPECT_CLINICAL_TEST_ORACLE")
    return Path(_ORACLE).resolve()


@pytest.fixture
def any_data(monkeypatch):
    """Lets the code under test see whatever the user has fetched."""
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", _DATA or "")
    monkeypatch.setenv("INSPECT_CLINICAL_CACHE", str(_CACHE))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A scripted chat server, at which the providers are pointed."""
    with chat_server(tmp_path, monkeypatch) as found:
        yield found
