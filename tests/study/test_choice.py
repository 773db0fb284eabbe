import pytest
from hypothesis import given
from hypothesis import strategies as st
from inspect_ai._util.config import parse_cli_args

from inspect_clinical import ClinicalError
from inspect_clinical._files import digest
from inspect_clinical.study.choice import choose, parse_value


def takers(names, given):
    return {task.name: task.arguments for task in choose(names, given) if task.arguments}


def test_suites_and_tasks_are_each_run_once():
    tasks = choose(["icu_mortality", "repsum,icu", "inspect_clinical/clinicbench_gad"], {})
    assert len(tasks) == len({task.name for task in tasks}) == 7
    assert len(choose(["repsum", "icu", "clinicbench"], {})) == 23


def test_an_argument_goes_to_the_tasks_that_take_it():
    assert takers(["repsum", "clinicbench"], {"options": "4", "chat": "false"}) == {
        "mimic_repsum": {"chat": False},
        "clinicbench_medqa": {"options": 4},
    }
    assert "clinicbench_iu_xray" not in takers(["clinicbench"], {"confidence": "true"})


def test_a_source_goes_to_the_tasks_that_read_it():
    suites = ["repsum", "icu", "clinicbench"]
    assert len(takers(suites, {"data": "sample"})) == 23
    assert {name[:4] for name in takers(suites, {"data": "challenge_2012"})} == {"icu_"}
    assert set(takers(["repsum", "icu"], {"data": "iu_xray"})) == {
        "mimic_repsum",
        "mimic_repsum_perplexity",
    }


def test_the_narrower_scope_wins_in_any_order():
    given = {"icu_mortality:shots": "3", "icu:shots": "2", "shots": "1"}
    shots = {name: found["shots"] for name, found in takers(["repsum", "icu"], given).items()}
    assert [shots[name] for name in ("mimic_repsum", "icu_phenotyping", "icu_mortality")] == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("names", "given", "message"),
    [
        (["medqa"], {}, "Did you mean clinicbench_medqa"),
        (["icu"], {"shot": "1"}, "takes -T shot. Choose from .*shots"),
        (["clinicbench_gad"], {"options": "4"}, "takes -T options"),
        (["icu"], {"data": "iu_xray"}, "reads that source"),
        (["icu"], {"repsum:data": "sample"}, "does not run"),
        ([","], {}, "Name a suite"),
    ],
)
def test_words_that_fit_nothing_are_refused(names, given, message):
    with pytest.raises(ClinicalError, match=message):
        choose(names, given)


@pytest.mark.parametrize("text", ["3", "true", "a,b", "a=B,c=D", "2/8", "{a: B}", "null", "0.5"])
def test_values_are_read_as_inspect_reads_them(text):
    assert parse_value(text) == parse_cli_args([f"x={text}"])["x"]


@given(
    st.text("[]{}:,-!*&@'\" 012ab", max_size=12) | st.sampled_from(["2024-01-01", "[2024-01-01]"])
)
def test_any_value_can_name_a_folder(text):
    assert digest(parse_value(text))
