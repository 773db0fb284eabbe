"""The package's shape, and the parts of Inspect that it relies on."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from support.runs import figures, run_repsum

import inspect_clinical
from inspect_clinical.metrics import bootstrap
from inspect_clinical.tasks.index import TASKS

ROOT = Path(inspect_clinical.__file__).parent
LAYERS = (
    *("cli", "study", "review", "report", "comparison", "tasks", "judge", "solvers", "scorers"),
    *("baselines", "icu", "data", "findings", "replies", "metrics"),
)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == {*LAYERS, "_inspect"}
    for rank, layer in enumerate(LAYERS):
        banned = [f"inspect_clinical.{higher}." for higher in LAYERS[:rank]]
        if layer in ("findings", "replies", "metrics"):
            banned += ["inspect_ai", "inspect_clinical._inspect"]
        for path in (ROOT / layer).rglob("*.py"):
            assert not [n for n in imports(path) if f"{n}.".startswith(tuple(banned))], path


def test_inspects_private_modules_are_imported_in_one_place():
    users = {
        path.parent.name
        for path in ROOT.rglob("*.py")
        for name in imports(path)
        if name.startswith("inspect_ai") and "._" in name
    }
    assert users == {"_inspect"}


@pytest.mark.slow
def test_the_entry_points_import_no_heavy_library():
    heavy = {"numpy", "pandas", "polars", "scipy", "sklearn", "torch", "transformers", "datasets"}
    code = "import sys, inspect_clinical._registry, inspect_clinical.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert heavy.isdisjoint(loaded.stdout.split())


@pytest.mark.slow
def test_inspect_prints_our_errors_without_a_traceback():
    command = ["eval", "inspect_clinical/mimic_repsum", "--model", "baseline/lead"]
    result = subprocess.run(
        [
            Path(sys.executable).with_name("inspect"),
            *command,
            "-T",
            "data=a[b].csv",
            "--display=plain",
        ],
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0
    assert "data=a[b].csv: there is no such file" in result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr


@pytest.mark.slow
def test_the_bootstrap_runs_once_and_not_for_the_live_display(monkeypatch):
    from inspect_clinical.scorers import figures as module

    calls = []
    for owner, name in ((bootstrap, "resample"), (module, "shares")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, f=real, n=name: calls.append(n) or f(*a))
    log = run_repsum("baseline/lead", {"epochs": 6, "max_samples": 4})
    assert calls.count("shares") > 1
    assert calls.count("resample") == 1
    assert "rougeL_ci_low" in figures(log)


def test_no_module_outside_a_suite_spells_its_tasks_names():
    for path in ROOT.rglob("*.py"):
        texts = {
            node.value
            for node in ast.walk(ast.parse(path.read_text("utf-8")))
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
        }
        for name, declared in TASKS.items():
            if not path.is_relative_to(ROOT / "tasks" / declared.suite):
                assert texts.isdisjoint({name, f"{declared.suite}_"}), path


@pytest.mark.slow
def test_the_entry_point_alone_knows_every_answer_type():
    code = (
        "import inspect_clinical._registry, inspect_clinical.scorers as s, pkgutil\n"
        "known = set(s.answer._KINDS)\n"
        "for m in pkgutil.iter_modules(s.__path__): __import__(f'{s.__name__}.{m.name}')\n"
        "assert 'Hours' in known and known == set(s.answer._KINDS)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
