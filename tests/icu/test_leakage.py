"""Nothing that happens after a prediction, and no outcome, can reach a sample's input."""

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.databases import WRITERS, Stay, built
from support.icu_sources import as_csv, charted, own_cohort

from inspect_clinical.icu.discretize import discretize
from inspect_clinical.icu.features import features
from inspect_clinical.icu.load import build_cohort

few = settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
values = st.integers(1, 300)


def inputs(cohort, task, stay, until):
    """Everything a model gets for a stay's samples up to a time, worked out beside later ones."""
    samples = cohort.samples(task)
    rows = ((samples["stay"] == stay) & (samples["hours"] <= until)).arg_true().to_list()
    matrix, grids = features(cohort, samples), discretize(cohort, samples)
    return {
        samples["id"][row]: (
            [
                a.tobytes()
                for a in vars(cohort.window(stay, samples["hours"][row]).readings).values()
            ],
            matrix[row].tobytes(),
            grids[row].tobytes(),
            samples.select("age", "sex").row(row),
        )
        for row in rows
    }


@pytest.mark.slow
@few
@given(
    hour=st.sampled_from([5, 6, 23, 48]),
    later=st.lists(st.tuples(st.sampled_from([1, 2, 3600, 20_000]), values), min_size=1),
    item=st.sampled_from([211, 52, 811, 678, 3420]),
    dies=st.booleans(),
)
def test_mimic_inputs_ignore_later_events_and_labels(edge_input, tmp_path, hour, later, item, dies):
    original = {path: path.read_text() for path in edge_input.iterdir()}
    before = build_cohort(edge_input, tmp_path / "before")
    start = np.datetime64("2150-01-01 08:00:00") + hour * 3600
    rows = [
        [0, 900001, 9000011, 90000101, item, str(start + seconds).replace("T", " "), value, "", ""]
        for seconds, value in later
    ]
    path = edge_input / "CHARTEVENTS.csv"
    path.write_text(original[path] + as_csv(rows))
    if dies:
        path = edge_input / "ADMISSIONS.csv"
        path.write_text(original[path].replace("02:00:00,,", "02:00:00,2150-01-03 21:00:00,", 1))
        path = edge_input / "DIAGNOSES_ICD.csv"
        path.write_text(original[path].replace("4280", "4019"))
    after = build_cohort(edge_input, tmp_path / "after")
    for path, text in original.items():
        path.write_text(text)

    stay = "900001_episode1"
    assert after.origin.fingerprint != before.origin.fingerprint
    assert after.stays.filter(stay=stay)["mortality"].item() == dies
    assert inputs(after, "decompensation", stay, hour)
    for task in ("mortality", "decompensation", "length_of_stay"):
        assert inputs(after, task, stay, hour) == inputs(before, task, stay, hour)


@pytest.mark.slow
@few
@given(
    events=st.lists(st.tuples(st.integers(0, 6000), st.sampled_from("ab"), values, values)),
    hour=st.integers(5, 55),
    los=st.integers(56, 90),
)
def test_own_inputs_ignore_later_events_and_labels(tmp_path, events, hour, los):
    def build(changed):
        stays = [
            ["stay", "split", "los_hours", "mortality", "death_hours"],
            ["x", "test", *([los, 1, los] if changed else [60, 0, ""])],
            ["y", "train", 60, 0, ""],
        ]
        rows = [["stay", "hours", "variable", "value"], ["x", 0, "a", 1], ["y", 1, "a", 5]]
        rows += [["y", 1, "b", 7], *([["x", hour + 0.01, "b", 9]] if changed else [])]
        for ticks, name, value, other in events:
            late = changed and ticks > hour * 100
            rows.append(["x", ticks / 100, name, other if late else value])
        return own_cohort(tmp_path, as_csv(stays), as_csv(rows))

    before, after = build(False), build(True)
    assert len(inputs(before, "decompensation", "x", hour)) == hour - 4
    assert inputs(after, "decompensation", "x", 56) != inputs(before, "decompensation", "x", 56)
    for task in after.tasks:
        assert inputs(after, task, "x", hour) == inputs(before, task, "x", hour)


@pytest.mark.slow
@pytest.mark.parametrize("source", WRITERS)
@few
@given(
    readings=st.lists(st.tuples(st.integers(1, 3600), st.integers(0, 5), values, values)),
    hour=st.sampled_from([5, 6, 23, 48]),
    later=st.lists(st.tuples(st.sampled_from([1, 2, 59, 60]), st.integers(0, 5)), min_size=1),
    los=st.integers(56, 90),
)
def test_database_inputs_ignore_later_events_and_labels(
    resources, tmp_path, source, readings, hour, later, los
):
    # A coma total is derived, and a monitor's reading depends on what else its hour has.
    names = [
        "rate",
        "eyes",
        "motor",
        "verbal",
        "glucose",
        "monitor" if source == "eicu" else "rate",
    ]
    end = hour * 60

    def value(kind, number):
        return 1 + number % 4 if 1 <= kind <= 3 else number

    first = [(0, "rate", 80), (end, "eyes", 4), (end, "motor", 6), (end - 1, names[5], 70)]
    old = [(at, names[kind], value(kind, a)) for at, kind, a, _ in readings]
    new = [(at, names[kind], value(kind, b if at > end else a)) for at, kind, a, b in readings]
    new += [(end + minutes, names[kind], value(kind, 50)) for minutes, kind in later]
    before = built(source, tmp_path / "before", [Stay(1, first + old), Stay(2, death=60)])
    changed = Stay(1, first + new, hours=los + 0.5, death=los + 0.5, codes=("4280",))
    after = built(source, tmp_path / "after", [changed, Stay(2, death=60)])

    stay = after.stays["stay"][0]
    assert [x.stays["mortality"][0] for x in (before, after)] == [0, 1]
    assert len(inputs(after, "decompensation", stay, hour)) == hour - 4
    for task in ("mortality", "decompensation", "length_of_stay"):
        assert inputs(after, task, stay, hour) == inputs(before, task, stay, hour)


def test_a_window_holds_its_last_moment_and_nothing_after(tmp_path):
    events = "stay,hours,variable,value\nx,-0.5,a,9\nx,48,a,1\nx,48.01,a,2\n"
    cohort = own_cohort(tmp_path, "stay,los_hours,mortality\nx,60,1\n", events)
    assert charted(cohort, "x", "a", 48) == [(48, 1)]
    assert cohort.window("x", 48).readings.hours.base is None


@pytest.mark.parametrize("compute", [features, discretize])
def test_part_of_an_hour_is_not_filled_from_a_later_sample(tmp_path, compute):
    events = "stay,hours,variable,value\nx,2.2,a,1\nx,2.8,a,2\n"
    cohort = own_cohort(tmp_path, "stay,los_hours\nx,60\n", events)
    samples = pl.DataFrame({"stay": ["x", "x"], "hours": [2.5, 10.0]})
    np.testing.assert_array_equal(compute(cohort, samples)[0], compute(cohort, samples[:1])[0])
