"""A build that fails, is killed or has a rival leaves a whole cohort or none."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest
from support.icu_sources import contents, edit

from inspect_clinical import ClinicalError
from inspect_clinical.icu import load
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.load import build_cohort


@pytest.fixture
def earlier(edge_input, tmp_path):
    """A built cohort, alone in its folder, whose source has since changed."""
    target = build_cohort(edge_input, tmp_path / "out" / "cohort").folder
    edit(edge_input / "CHARTEVENTS.csv", ",79,", ",97,")
    return target


def folders(target):
    return [path.name for path in target.parent.iterdir() if path.is_dir()]


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@pytest.mark.parametrize("step", ["write_cohort", "identify"])
def test_an_interruption_harms_nothing(edge_input, earlier, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = contents(earlier)
    monkeypatch.setattr(load, step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        build_cohort(edge_input, earlier)
    assert (contents(earlier), folders(earlier)) == (before, ["cohort"])


def test_a_failed_swap_puts_the_earlier_cohort_back(edge_input, earlier, monkeypatch):
    def rename(path, target):
        if path.suffix == ".part":
            raise OSError(errno.ENOSPC, "No space left on device")
        path.replace(target)

    before = contents(earlier)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(ClinicalError, match=r"Cannot write .*No space left"):
        build_cohort(edge_input, earlier)
    assert (contents(earlier), folders(earlier)) == (before, ["cohort"])


@pytest.mark.slow
def test_a_write_that_the_system_refuses_is_reported(earlier):
    pytest.importorskip("resource")
    before = contents(earlier)
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000));"
        "from inspect_clinical.cli import main; main()"
    )
    output, _ = python(code, "icu", "build", "sample", earlier).communicate()
    assert output.startswith("Error: Cannot write")
    assert "Traceback" not in output
    assert (contents(earlier), folders(earlier)) == (before, ["cohort"])


@pytest.mark.slow
def test_a_killed_build_is_cleared_by_the_next(edge_input, earlier):
    before = Cohort(earlier).origin
    code = (
        "import os, sys, pathlib; from inspect_clinical.icu import load;"
        "load.identify = lambda *_: os._exit(9);"
        "load.build_cohort(*map(pathlib.Path, sys.argv[1:]))"
    )
    process = python(code, edge_input, earlier)
    process.communicate()
    assert process.returncode == 9
    assert Cohort(earlier).origin == before
    assert build_cohort(edge_input, earlier).origin != before
    assert folders(earlier) == ["cohort"]


@pytest.mark.slow
def test_processes_that_want_one_cohort_build_it_once(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_CLINICAL_CACHE", str(tmp_path))
    code = "from inspect_clinical.icu.load import load_cohort; print(load_cohort('sample').origin)"
    outputs = [process.communicate()[0] for process in [python(code), python(code)]]
    assert sum("Building" in output for output in outputs) == 1
    assert all("synthetic=True" in output for output in outputs)


def test_an_open_cohort_is_not_mixed_with_its_successor(edge_input, earlier):
    cohort = Cohort(earlier)
    build_cohort(edge_input, earlier)
    assert 79 in cohort.window("900001_episode1", 1).readings.value


def test_nothing_but_a_cohort_is_replaced(edge_input, earlier):
    (earlier / "notes.txt").write_text("mine")
    for target in (edge_input, earlier, earlier / "notes.txt"):
        with pytest.raises(ClinicalError, match="something other than a cohort"):
            build_cohort(edge_input, target)


def test_an_option_is_never_ignored(tmp_path):
    with pytest.raises(ClinicalError, match="--clean does not apply to the synthetic sample"):
        build_cohort("sample", tmp_path, Options(clean=True))
