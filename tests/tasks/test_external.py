"""A baseline that is fitted on one cohort and tested on another."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from support.databases import START, built, ward, write_eicu
from support.icu_sources import EDGE_CASES, unpack, write_resources
from support.icu_ward import icu_command
from support.needs import FIXTURES

from inspect_clinical import ClinicalError, run_study
from inspect_clinical.baselines.icu.fitting import fitted
from inspect_clinical.icu.build.draft import Options
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.load import build_cohort, load_cohort
from inspect_clinical.icu.shifts import caution, overlap, shifts


@pytest.fixture
def cohorts(tmp_path, monkeypatch):
    """At home a fast heart foretells death. Abroad, some slow ones die too."""
    write_resources(tmp_path / "data")
    monkeypatch.setenv("INSPECT_CLINICAL_DATA", str(tmp_path / "data"))
    abroad = [replace(x, death=x.hours) if x.number % 4 == 0 else x for x in ward(30)]
    return (
        built("eicu", tmp_path / "home", ward(60), test_share=0.4),
        built("mimic_iv", tmp_path / "abroad", abroad, test_share=1),
    )


def studied(folder, data, *arms, task="icu_mortality"):
    study = {"tasks": [{"task": task, "args": {"data": data}}], "arms": arms, "baselines": False}
    (folder / "study.yaml").write_text(json.dumps(study))
    return run_study(folder / "study.yaml")


def figure(comparison, arm, metric):
    return comparison.results.filter(arm=arm, metric=metric)["value", "ci_low", "ci_high", "n"].row(
        0
    )


def arm(name, **model_args):
    return {"name": name, "model": "baseline/logistic", "model_args": model_args}


@pytest.mark.slow
def test_the_report_has_the_figure_at_home_beside_that_abroad(cohorts, tmp_path):
    home, abroad = cohorts
    words = "train", "mortality", "--data", home.folder, "--model", "logistic"
    icu_command(*words, "--save", tmp_path / "saved")
    at_home = figure(studied(tmp_path, "home/cohort", arm("Own")), "Own", "auroc")
    arms = arm("Fitted", fitted_on="home/cohort"), arm("Saved", load="saved")
    found = studied(tmp_path, "abroad/cohort", *arms)

    samples = abroad.samples("mortality")
    risks = fitted("logistic", "mortality", home).predict("mortality", abroad, samples)
    for name in ("Fitted", "Saved"):
        assert figure(found, name, "auroc_at_home") == at_home
        assert figure(found, name, "auroc")[0] == pytest.approx(
            roc_auc_score(samples["label"], risks)
        )
    assert figure(found, "Fitted", "auroc")[0] != at_home[0]
    for name in ("index.html", "results.md"):
        text = (tmp_path / "logs/report" / name).read_text()
        assert "AUROC at home" in text
        assert "capillary refill delayed after two seconds" in text
        assert "billing codes" not in text
        assert "not an external validation" not in text
    resolved = (tmp_path / "logs/report/study.yaml").read_text()
    assert "fitted_on: cohort" in resolved
    assert str(tmp_path) not in resolved


@pytest.mark.slow
def test_a_changed_home_is_another_arm_and_an_overlap_is_a_caution(cohorts, tmp_path):
    before = studied(tmp_path, "abroad/cohort", arm("A", fitted_on="home/cohort"))
    built("meds", tmp_path / "home", ward(45), test_share=0.2)
    after = studied(tmp_path, "abroad/cohort", arm("A", fitted_on="home/cohort"))
    assert [figure(x, "A", "auroc_at_home")[3] for x in (before, after)] == [24, 9]
    page = (tmp_path / "logs/report/index.html").read_text()
    assert "Both cohorts are from MIMIC-IV" in page.partition("<h2 class")[0]


@pytest.mark.slow
def test_a_model_saved_without_its_figures_says_so(cohorts, tmp_path):
    fitted("logistic", "mortality", cohorts[0]).save(tmp_path / "saved")
    found = studied(tmp_path, "abroad/cohort", arm("Old", load="saved"))
    assert found.results.filter(pl.col("metric").str.ends_with("at_home")).is_empty()
    assert "not recorded" in (tmp_path / "logs/report/results.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lstm", "multitask-lstm"])
def test_an_lstm_travels_with_its_own_assumptions(cohorts, name):
    pytest.importorskip("torch")
    home, abroad = cohorts
    model = fitted(
        name, "decompensation", abroad, {"fitted_on": home.folder, "epochs": 1, "dim": 4}
    )
    assert model.card.fingerprint == home.origin.fingerprint
    samples = abroad.samples("decompensation")
    # A hospital's own cohort takes what is normal from its own training stays.
    other = Cohort(abroad.folder)
    other.variables = tuple(x if x.levels else replace(x, normal=1) for x in other.variables)
    expected = model.predict("decompensation", abroad, samples)
    np.testing.assert_array_equal(model.predict("decompensation", other, samples), expected)
    assert len(set(expected)) > 10


@pytest.mark.slow
def test_of_many_hospitals_only_the_larger_are_listed(cohorts, tmp_path):
    folder = write_eicu(tmp_path / "many", ward(90))
    rows = pl.read_csv(folder / "patient.csv", infer_schema=False)
    sites = [*range(100, 160), *[20] * 15, *[9] * 15]
    rows.with_columns(hospitalid=pl.Series(sites)).write_csv(folder / "patient.csv")
    cohort = build_cohort(folder, tmp_path / "sites", Options(test_share=1))
    # As the demo is, so that no group is withheld for privacy.
    replace(cohort.manifest, origin=replace(cohort.origin, access="open")).write(cohort.folder)
    found = studied(tmp_path, "sites", arm("A", fitted_on="home/cohort")).results["metric"]
    assert found.filter(found.str.contains("hospital")).to_list() == [
        *(f"auroc(hospital={x})" for x in (9, 20)),
        *(f"calibration_{y}(hospital={x})" for x in (9, 20) for y in ("slope", "intercept")),
    ]


def test_a_stored_cohort_and_model_keep_their_times_and_figures(tmp_path):
    stored = FIXTURES / "stored" / "external_v1"
    cohort = load_cohort(stored / "cohort")
    assert set(cohort.admitted()) == {START}
    assert cohort.manifest.unmatched == {"U071": 1}
    home = fitted("logistic", "mortality", cohort, {"load": stored / "model"}).card.home[
        "mortality"
    ]
    assert (home.samples, home.figures["auroc"][0]) == (24, pytest.approx(0.8392857))


def test_unlike_cohorts_are_refused_before_a_fit(cohorts, tmp_path):
    unclean = load_cohort(unpack(EDGE_CASES / "input.tar.gz", tmp_path) / "input")
    with pytest.raises(ClinicalError, match=r"would be fitted on other variables.*--clean"):
        fitted("logistic", "mortality", unclean, {"fitted_on": cohorts[0].folder})
    with pytest.raises(ClinicalError, match="Give one"):
        fitted("logistic", "mortality", cohorts[0], {"fitted_on": "sample", "load": "x"})


def test_shared_stays_and_absent_variables_are_cautions(cohorts, tmp_path):
    home, abroad = cohorts
    same = built("meds", tmp_path / "same", ward(30))
    assert "among those that it learnt from" in caution("own", same, abroad)
    assert caution("eicu", home, abroad) == "This cohort has no reading of Height."


def test_a_dry_run_meets_the_faults_of_a_model_from_elsewhere(cohorts, tmp_path):
    task = {"task": "icu_mortality", "args": {"data": str(cohorts[1].folder)}}
    faults = {"load": "is not a saved baseline", "fitted_on": "has no training samples"}
    for key, said in faults.items():
        arms = [arm("A", **{key: str(cohorts[1].folder)})]
        with pytest.raises(ClinicalError, match=said):
            run_study({"tasks": [task], "arms": arms, "log_dir": str(tmp_path)}, dry_run=True)


def test_what_is_said_of_each_pair():
    for pair in (("mimic_iii", "mimic_iv_demo"), ("mimic_iv_meds", "mimic_iii_demo")):
        assert "share patients" in overlap(*pair)
    assert "Both cohorts are from eICU" in overlap("eicu_demo", "eicu")
    assert overlap("eicu", "mimic_iii") is overlap("own", "own") is None
    said = " ".join(shifts("mimic_iv", "eicu_demo", "phenotyping"))
    assert all(x in said for x in ("billing", "hyperglycaemia", "height", "refill", "collection"))
    assert shifts("own", "own", "mortality") == []
