"""Programs and logs of every release keep working. Add to the fixtures; never take from them."""

import csv
import inspect
import json

import click
import pytest
from click.testing import CliRunner
from inspect_ai.log import read_eval_log
from support.needs import FIXTURES
from support.runs import LEXICAL, figures, run

import inspect_clinical
from inspect_clinical import _registry, _settings
from inspect_clinical.baselines.icu.catalog import BASELINES
from inspect_clinical.cli import main
from inspect_clinical.scorers.metric_models import METRICS
from inspect_clinical.tasks.index import TASKS

PROMISED = json.loads((FIXTURES / "interface.json").read_text("utf-8"))
STORED_LOGS = sorted((FIXTURES / "stored").glob("logs_*/*.eval"))


def arguments(task):
    parameters = inspect.signature(getattr(inspect_clinical, task)).parameters
    return [f"{name}={json.dumps(each.default)}" for name, each in parameters.items()]


def commands(group=main, prefix=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, [flag for option in command.params for flag in option.opts]


def figure_names(entry):
    """Those of a small run, with every optional figure on, and without groups and intervals."""
    options = {"data": "sample"}
    if entry.name == "mimic_repsum":
        options["metrics"] = LEXICAL
    elif entry.suite == "clinicbench" and "lead" not in entry.baselines:
        options["confidence"] = True
    log = run(entry.name, "baseline/constant", {"limit": 3}, **options)
    found = figures(log)
    assert next(iter(found)) == log.eval.metadata["headline"]
    return found


def test_the_tasks_and_python_names_remain():
    assert set(PROMISED["tasks"]) == set(_registry.__all__) == {entry.name for entry in TASKS}
    assert issubclass(inspect_clinical.ClinicalError, Exception)


@pytest.mark.parametrize("task", PROMISED["tasks"])
def test_arguments_keep_their_order_and_defaults(task):
    promised = PROMISED["tasks"][task]["arguments"].split()
    assert arguments(task)[: len(promised)] == promised


@pytest.mark.parametrize("entry", [e for e in TASKS if e.generates], ids=lambda e: e.name)
def test_figures_keep_their_names(entry):
    found, promised = figure_names(entry), PROMISED["tasks"][entry.name]
    expected = [*PROMISED["every generating task"].split(), *promised["counts"].split()]
    expected += [
        n + end for n in promised["figures"].split() for end in ("", "_ci_low", "_ci_high")
    ]
    assert set(expected) <= set(found)


def test_commands_baselines_metrics_and_variables_remain():
    found = dict(commands())
    for name, flags in PROMISED["commands"].items():
        assert set(flags.split()) <= set(found[name]), name
    assert set(PROMISED["icu baselines"].split()) <= set(BASELINES)
    assert set(PROMISED["text metrics"].split()) <= set(METRICS)
    assert set(PROMISED["variables"].split()) <= {
        v for v in vars(_settings).values() if isinstance(v, str)
    }


def test_stored_logs_still_report_their_figures(tmp_path):
    result = CliRunner().invoke(main, ["report", *map(str, STORED_LOGS), "--out", str(tmp_path)])
    assert result.exit_code == 0
    with (tmp_path / "results.csv").open(encoding="utf-8") as handle:
        rows = {(row["task"], row["metric"]): row for row in csv.DictReader(handle)}
    assert len(STORED_LOGS) >= 4
    for log in map(read_eval_log, STORED_LOGS):
        stored, name = figures(log), log.eval.metadata["headline"]
        row = rows[log.eval.metadata["task"], name]
        expected = [stored[name + end] for end in ("", "_ci_low", "_ci_high")]
        assert [float(row[c]) for c in ("value", "ci_low", "ci_high")] == pytest.approx(expected)


@pytest.mark.parametrize("path", STORED_LOGS, ids=lambda path: path.stem)
def test_stored_logs_still_rescore(path, tmp_path):
    out = tmp_path / "again.eval"
    assert CliRunner().invoke(main, ["rescore", str(path), "--out", str(out)]).exit_code == 0
    before, after = figures(read_eval_log(path)), figures(read_eval_log(out))
    assert {name: after[name] for name in before} == pytest.approx(before, nan_ok=True)
