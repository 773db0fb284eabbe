import json
import math
import tarfile

import pytest
from support.icu_ward import icu_command, ward, ward_rows
from support.needs import FIXTURES
from support.runs import figures, run

from inspect_clinical.icu.cohort import subsample
from inspect_clinical.icu.export import export_cohort, listfile
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.terms import FOLDERS
from inspect_clinical.tasks.icu.prediction_files import reference_name

ORACLE = {
    "ihm": "mortality",
    "decomp": "decompensation",
    "los": "length_of_stay",
    "pheno": "phenotyping",
}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The ward's folder, with the reference's task folders beside it."""
    stays, events = ward_rows(patients=32)
    # Short test stays, since each hour costs a sample in Inspect.
    for number, stay in enumerate(stay for stay in stays if stay["split"] == "test"):
        hours, dies = 48.5 if number < 4 else 7.5, number % 2
        stay |= {"los_hours": hours, "mortality": dies, "death_hours": hours if dies else ""}
    built = ward(tmp_path_factory.mktemp("ward"), stays, events)
    export_cohort(built, built.folder.parent)
    return built.folder


def scored(task, predictions, *arguments):
    out = predictions.with_suffix(".json")
    icu_command("score", task, predictions, "--out", out, *arguments)
    return json.loads(out.read_text())


def assert_agree(log, summary):
    found = figures(log)
    names = [name[:-7] for name in found if name.endswith("_ci_low") and "answered" not in name]
    assert len(names) >= 4
    for name in names:
        theirs = [
            summary[reference_name(name)][k]
            for k in ("value", "2.5% percentile", "97.5% percentile")
        ]
        ours = [found[name + end] for end in ("", "_ci_low", "_ci_high")]
        assert [None if math.isnan(x) else x for x in ours] == theirs, name
    assert (found["n"], found["distinct_scores"]) == (summary["n"], summary["distinct_scores"])


@pytest.mark.parametrize(
    ("task", "model", "resample"),
    [
        ("mortality", "logistic", "row"),
        pytest.param("decompensation", "boosting", "patient", marks=pytest.mark.slow),
        pytest.param("length_of_stay", "linear", "patient", marks=pytest.mark.slow),
        ("phenotyping", "logistic", "patient"),
    ],
)
def test_a_log_and_its_prediction_file_agree_exactly(cohort, tmp_path, task, model, resample):
    path = tmp_path / "p.csv"
    icu_command("train", task, "--data", cohort, "--model", model, "--predictions", path)
    log = run(f"icu_{task}", f"baseline/{model}", data=str(cohort), resample=resample)
    assert_agree(log, scored(task, path, "--data", cohort, "--resample", resample))
    if resample == "patient":
        assert_agree(
            log,
            scored(task, path, "--listfile", cohort.parent / FOLDERS[task] / "test_listfile.csv"),
        )


def test_a_listfile_draws_the_rows_that_a_log_draws(tmp_path):
    cohort, task, path = load_cohort("sample"), "length_of_stay", tmp_path / "p.csv"
    rows = listfile(cohort, task, subsample(cohort.samples(task, "test"), 40))
    (tmp_path / "list.csv").write_text("\n".join(map(",".join, rows)))
    icu_command("train", task, "--data", "sample", "--model", "linear", "--predictions", path)
    options = {"model_args": {"file": str(path)}}
    log = run(
        f"icu_{task}", "baseline/predictions", options, data="sample", rows=40, resample="row"
    )
    assert_agree(log, scored(task, path, "--listfile", tmp_path / "list.csv", "--resample", "row"))


@pytest.mark.parametrize("name", ORACLE)
def test_files_of_the_reference_get_its_values(tmp_path, name):
    with tarfile.open(FIXTURES / "icu_metrics" / "predictions.tar.gz") as archive:
        for file in (f"{name}_ties.csv", f"{name}_listfile.csv"):
            (tmp_path / file).write_bytes(archive.extractfile(file).read())
    expected = json.loads((FIXTURES / "icu_metrics" / "expected.json").read_text())
    labels = tmp_path / f"{name}_listfile.csv"
    summary = scored(ORACLE[name], tmp_path / f"{name}_ties.csv", "--listfile", labels)
    assert summary["n_iters"] == (10_000 if name in ("ihm", "pheno") else 1000)
    for metric, statistics in expected[f"{name}_ties.csv"].items():
        if metric != "n_iters":
            assert summary[metric]["value"] == pytest.approx(statistics["value"], abs=1e-9)
            assert summary[metric].keys() >= statistics.keys()


def test_one_class_and_one_patient_are_undefined_with_reasons(tmp_path):
    path = tmp_path / "p.csv"
    path.write_text("stay,prediction,y_true\n1_episode1,0.5,0\n1_episode2,0.1,0\n")
    summary = scored("mortality", path, "--listfile", path)
    assert summary["AUC of ROC"]["value"] is None
    assert summary["AUC of ROC"]["undefined"] == "there is no positive case among the 2 scored"
    assert (summary["brier"]["value"], summary["brier"]["2.5% percentile"]) == (0.13, None)
    assert "only one patient" in icu_command("score", "mortality", path, "--listfile", path)


def test_unknown_patients_are_never_taken_to_be_apart(tmp_path):
    path = tmp_path / "p.csv"
    path.write_text("stay,prediction,y_true\na,0.5,1\nb,0.1,0\n")
    output = icu_command("score", "mortality", path, "--listfile", path, fails=True)
    assert "patients are unknown" in output
    assert scored("mortality", path, "--listfile", path, "--resample", "row")["clusters"] == 2


def test_a_saved_model_serves_a_run_and_the_log_says_what_it_learnt_from(cohort, tmp_path):
    arguments = ("--model", "baseline/logistic", "-M", "C=0.01", "--save", tmp_path / "model")
    assert '{"C": 0.01}' in icu_command("train", "mortality", "--data", cohort, *arguments)
    other = ward(tmp_path / "other")
    options = {"model_args": {"load": str(tmp_path / "model")}}
    log = run("icu_mortality", "baseline/logistic", options, data=str(other.folder))
    assert figures(log)["auroc"] > 0.8
    assert log.eval.metadata["baseline"]["chosen"] == {"C": 0.01}
    assert log.eval.metadata["baseline"]["fingerprint"] != other.origin.fingerprint


def test_mistakes_on_the_command_line(tmp_path):
    path = tmp_path / "p.csv"
    assert "either --listfile" in icu_command("score", "mortality", path, fails=True)
    assert "p.csv" in icu_command("score", "mortality", path, "--listfile", path, fails=True)
    arguments = ("--listfile", path, "--out", path)
    assert "would replace" in icu_command("score", "mortality", path, *arguments, fails=True)
