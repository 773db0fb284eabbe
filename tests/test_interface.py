"""Programs and logs of every release keep working. Add to the fixtures; never take from them."""

import csv
import inspect
import json
import shutil
from importlib import import_module

import click
import polars as pl
import pytest
from click.testing import CliRunner
from inspect_ai.log import read_eval_log, recompute_metrics
from polars.testing import assert_frame_equal
from support.needs import FIXTURES
from support.runs import LEXICAL, figures, run

import inspect_clinical
from inspect_clinical import _registry, _settings
from inspect_clinical.baselines.icu.catalog import BASELINES
from inspect_clinical.baselines.icu.fitting import fitted
from inspect_clinical.cli import main
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.scorers.text_metrics import METRICS
from inspect_clinical.study.file import ArmEntry, StudyEntries, TaskEntry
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
        options["metrics"] = [*LEXICAL, "findings"]
    elif entry.suite == "clinicbench" and "lead" not in entry.baselines:
        options["confidence"] = True
    log = run(entry.name, "baseline/constant", {"limit": 3}, **options)
    found = figures(log)
    assert next(iter(found)) == log.eval.metadata["headline"]
    return found


def test_the_tasks_and_python_names_remain():
    assert set(PROMISED["tasks"]) == set(_registry.FUNCTIONS) == set(TASKS)
    assert issubclass(inspect_clinical.ClinicalError, Exception)


@pytest.mark.parametrize("name", PROMISED["python"])
def test_python_names_keep_their_parameters(name):
    module, _, member = f"inspect_clinical.{name}".rpartition(".")
    found = [
        x.name
        if x.default is x.empty
        else f"{x.name}={getattr(x.default, '__name__', x.default)!r}"
        for x in inspect.signature(getattr(import_module(module), member)).parameters.values()
    ]
    promised = PROMISED["python"][name].split()
    assert found[: len(promised)] == promised


def test_every_public_name_is_promised():
    assert set(inspect_clinical.__all__) <= {"ClinicalError", *PROMISED["python"]}


@pytest.mark.parametrize("task", PROMISED["tasks"])
def test_arguments_keep_their_order_and_defaults(task):
    promised = PROMISED["tasks"][task]["arguments"].split()
    assert arguments(task)[: len(promised)] == promised


@pytest.mark.slow
@pytest.mark.parametrize("entry", [e for e in TASKS.values() if e.generates], ids=lambda e: e.name)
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


def test_every_argument_flag_and_key_of_a_study_is_promised():
    assert {x: arguments(x) for x in TASKS} == {
        name: task["arguments"].split() for name, task in PROMISED["tasks"].items()
    }
    assert {name: {*flags} for name, flags in commands()} == {
        name: {*flags.split()} for name, flags in PROMISED["commands"].items()
    }
    entries = {"study": StudyEntries, "task": TaskEntry, "arm": ArmEntry}
    assert {name: {*entry.model_fields} for name, entry in entries.items()} == {
        name: {*keys.split()} for name, keys in PROMISED["study keys"].items()
    }


@pytest.mark.slow
def test_calibrated_figures_keep_their_names(tmp_path):
    task = {
        "task": "icu_decompensation",
        "args": {"data": "sample", "rows": 900},
        "calibrate": True,
    }
    arms = ["baseline/logistic", {"name": "Score", "predictions": "bedside_score"}]
    study = {"tasks": [task], "arms": arms, "reference": "Score", "baselines": False}
    found = inspect_clinical.run_study(study | {"log_dir": tmp_path}).results["metric"]
    promised = {key: names.split() for key, names in PROMISED["calibrated figures"].items()}
    each = [*promised["at each threshold"], *promised["by stay"]]
    assert {*promised["once"], *(f"{x}({y})" for x in each for y in promised["thresholds"])} <= {
        *found
    }


@pytest.mark.parametrize(
    "folder", sorted({path.parent for path in STORED_LOGS}), ids=lambda x: x.name
)
def test_stored_logs_still_report_their_figures(folder, tmp_path):
    result = CliRunner().invoke(main, ["report", str(folder), "--out", str(tmp_path)])
    assert result.exit_code == 0
    with (tmp_path / "results.csv").open(encoding="utf-8") as handle:
        rows = {(row["task"], row["metric"]): row for row in csv.DictReader(handle)}
    logs = list(map(read_eval_log, folder.glob("*.eval")))
    assert len(logs) >= 4
    for log in logs:
        stored, name = figures(log), log.eval.metadata["headline"]
        row = rows[log.eval.metadata["task"], name]
        expected = [stored[name + end] for end in ("", "_ci_low", "_ci_high")]
        assert [float(row[c]) for c in ("value", "ci_low", "ci_high")] == pytest.approx(expected)
        assert row["signature"] == log.eval.metadata["signature"]
    for name, columns in PROMISED["report columns"].items():
        header = (tmp_path / name).read_text("utf-8").partition("\n")[0]
        assert f"{header},".startswith(f"{columns},")


@pytest.mark.parametrize("path", STORED_LOGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_stored_logs_still_rescore_and_recompute(path, tmp_path):
    log, out = read_eval_log(path), tmp_path / "again.eval"
    # Format 1 kept the reasons for undefined figures as figures.
    before = {name: x for name, x in figures(log).items() if " undefined: " not in name}
    assert CliRunner().invoke(main, ["rescore", str(path), "--out", str(out)]).exit_code == 0
    recompute_metrics(log)
    for after in (figures(read_eval_log(out)), figures(log)):
        assert {name: after[name] for name in before} == pytest.approx(before, nan_ok=True)


def test_a_stored_study_is_done_already_and_its_logs_keep_their_names(tmp_path):
    stored = FIXTURES / "stored/study_v1"
    folder = shutil.copytree(stored, tmp_path / "study")
    before = set(folder.rglob("*.eval"))
    assert set(inspect_clinical.scores(folder / "logs")["arm"]) == {"Bedside score", "Prevalence"}
    found = inspect_clinical.run_study(folder / "study.yaml").comparisons
    assert set(folder.rglob("*.eval")) == before
    with (stored / "comparisons.csv").open(encoding="utf-8") as handle:
        rows = list(csv.DictReader(handle))
    assert found["arm_a", "arm_b"].rows() == [(row["arm_a"], row["arm_b"]) for row in rows]
    assert found["difference"].to_list() == pytest.approx([float(x["difference"]) for x in rows])


def test_a_stored_calibrated_study_keeps_its_thresholds_and_token_risks(tmp_path):
    stored = FIXTURES / "stored/ward_v1"
    for n, path in enumerate(sorted(stored.rglob("*.eval"))):
        words = ["rescore", str(path), "--out", str(tmp_path / f"{n}.eval")]
        assert CliRunner().invoke(main, words).exit_code == 0
    expected = pl.read_csv(stored / "figures.csv")
    for logs in (stored / "logs", tmp_path):
        asked = {"reference": "baseline/predictions", "alert_budget": 0.2, "sensitivity": 0.7}
        found = inspect_clinical.compare(logs, **asked).results.select(expected.columns)
        assert_frame_equal(
            expected.select("model", "metric").join(found, ["model", "metric"]),
            expected,
            check_row_order=False,
        )


def test_a_stored_model_with_demographics_keeps_its_predictions():
    stored, cohort = FIXTURES / "stored/ward_v1", load_cohort("sample").with_demographics()
    model = fitted("logistic", "mortality", cohort, {"load": stored / "model"})
    found = model.predict("mortality", cohort, cohort.samples("mortality", "test")[:8])
    assert found == pytest.approx(json.loads((stored / "predictions.json").read_text("utf-8")))
