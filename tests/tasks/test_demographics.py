"""`demographics=true`: the prompt and the baselines get age and sex together, or neither does."""

import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support.chat import MODEL
from support.icu_ward import icu_command, ward, ward_rows

from inspect_clinical import ClinicalError, compare, icu_mortality, icu_phenotyping, run_study
from inspect_clinical._messages import notice_once
from inspect_clinical.baselines.icu.fitting import fitted
from inspect_clinical.icu.discretize import columns, discretize
from inspect_clinical.icu.features import feature_names, features
from inspect_clinical.solvers.render import prompt_of


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Only age foretells death here."""
    (stays, events), draw = ward_rows(patients=200), random.Random(0)
    for stay in stays:
        age = draw.uniform(20, 89)
        dies = age + draw.gauss(0, 5) > 65
        stay |= {
            "age": age,
            "mortality": int(dies),
            "death_hours": stay["los_hours"] if dies else "",
        }
    stays[1] |= {"age": "", "sex": ""}
    return ward(tmp_path_factory.mktemp("ward"), stays, events)


def prompts(task):
    return {x.id: prompt_of(task.dataset, x)[-1].text for x in task.dataset}


@pytest.mark.parametrize("task", [icu_mortality, icu_phenotyping])
@pytest.mark.parametrize("form", ["hourly", "summary"])
def test_a_prompt_gains_two_lines_and_nothing_else(cohort, task, form):
    arguments = {"data": str(cohort.folder), "format": form}
    plain, given = prompts(task(**arguments)), prompts(task(**arguments, demographics=True))
    for stay, age, sex in cohort.stays.filter(split="test")["stay", "age", "sex"].rows():
        said = {"F": "female", "M": "male", None: "not recorded"}[sex]
        lines = f"\nAge (years): {'not recorded' if age is None else int(age)}\nSex: {said}"
        assert lines in given[stay]
        assert given[stay].replace(lines, "") == plain[stay]


def test_features_and_grids_gain_the_same_values(cohort):
    samples, both = cohort.samples("decompensation", "test")[::40], cohort.with_demographics()
    plain, given = features(cohort, samples), features(both, samples)
    np.testing.assert_array_equal(given[:, : plain.shape[1]], plain)
    named = dict(zip(feature_names(both.variables), given.T, strict=True))
    ages, sexes = samples["age"].floor().to_numpy(), samples["sex"]
    np.testing.assert_array_equal(named["Age on admission: mean of all"], ages)
    np.testing.assert_array_equal(named["Sex on admission: max of all"], (sexes == "M").cast(float))
    last = np.array([grid[-1] for grid in discretize(both, samples)])
    named = dict(zip(columns(both.variables).names, last.T, strict=True))
    np.testing.assert_array_equal(named["Age on admission"], np.nan_to_num(ages, nan=65))
    np.testing.assert_array_equal(named["Sex on admission->unknown"], sexes.is_null())


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("logistic", {}),
        ("boosting", {"min_samples_leaf": 5}),
        pytest.param("lstm", {"epochs": 8, "learning_rate": 0.02}, marks=pytest.mark.slow),
    ],
)
def test_a_baseline_learns_from_them_only_when_asked(cohort, name, settings):
    samples = cohort.samples("mortality", "test")
    with_them, without = (
        roc_auc_score(
            samples["label"],
            fitted(name, "mortality", x, settings).predict("mortality", x, samples),
        )
        for x in (cohort.with_demographics(), cohort)
    )
    assert without < 0.7 < 0.85 < with_them


def test_a_saved_model_needs_the_inputs_that_it_was_fitted_with(cohort, tmp_path):
    words = "train", "mortality", "--data", cohort.folder, "--model", "logistic"
    icu_command(*words, "--demographics", "--save", tmp_path / "with")
    icu_command(*words, "--save", tmp_path / "without")
    assert "--demographics" in icu_command(*words, "-M", f"load={tmp_path}/with", fails=True)
    said = icu_command(*words, "--demographics", "-M", f"load={tmp_path}/without", fails=True)
    assert "Leave demographics out" in said
    icu_command(*words, "--demographics", "-M", f"load={tmp_path}/with")
    icu_command(*words, "--demographics", "-M", f"fitted_on={cohort.folder}")


def test_unused_ones_are_named_and_absent_ones_are_refused(cohort, tmp_path, capsys):
    notice_once.cache_clear()
    icu_mortality(data=str(cohort.folder), demographics=True)
    assert "demographics" not in capsys.readouterr().err
    task = {"task": "icu_mortality", "args": {"data": str(cohort.folder)}}
    run_study({"tasks": [task], "arms": ["baseline/constant"], "log_dir": str(tmp_path)})
    assert "has age and sex, which no model is shown without" in capsys.readouterr().err
    assert "age and sex, which no model was given" in (tmp_path / "report/results.md").read_text()
    stays, events = ward_rows(patients=12)
    bare = ward(tmp_path / "bare", [x | {"age": "", "sex": ""} for x in stays], events)
    with pytest.raises(Exception, match="neither age nor sex"):
        icu_mortality(data=str(bare.folder), demographics=True)


def test_an_arm_that_has_them_meets_baselines_that_have_them(cohort, server, tmp_path):
    server.script = lambda request: "Probability: 0.2"
    task = {"task": "icu_mortality", "args": {"data": str(cohort.folder)}}
    arms = [MODEL, {"model": MODEL, "args": {"demographics": True}}]
    found = run_study({"tasks": [task], "arms": arms, "log_dir": str(tmp_path / "logs")})
    readers = [MODEL, "baseline/logistic", "baseline/boosting"]
    expected = {"baseline/constant", *readers, *(f"{x} (demographics=true)" for x in readers)}
    assert set(found.results["arm"]) == set(compare(tmp_path / "logs").results["arm"]) == expected
    assert "had age and sex, so a difference" in " ".join(found.report.cautions)


@pytest.mark.slow
def test_the_challenge_has_them_already(real_data, tmp_path):
    plain, given = (icu_mortality(data="challenge_2012", demographics=x) for x in (False, True))
    assert plain.metadata == given.metadata
    assert not plain.metadata["demographics_unused"]
    arms = [{"name": "With", "model": "baseline/logistic", "args": {"demographics": True}}]
    study = {"tasks": [{"task": "icu_mortality", "args": {"data": "challenge_2012"}}]}
    with pytest.raises(ClinicalError, match="would be asked just as"):
        run_study(study | {"arms": [*arms, "baseline/logistic"], "log_dir": str(tmp_path)})
