"""Features and the discretizer against plain loops over one window at a time."""

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.stats import skew
from support.icu_sources import as_csv, own_cohort

from inspect_clinical.icu import cohort as cohort_module
from inspect_clinical.icu.discretize import columns, discretize, scale_of
from inspect_clinical.icu.features import feature_names, features
from inspect_clinical.icu.terms import VARIABLES


def plain_features(window):
    for _, own in window.series():
        if not len(own):
            yield from [np.nan] * 42
            continue
        a, b = own.hours[0], own.hours[-1]
        spans = [(a, a + (b - a) * p / 100) for p in (100, 10, 25, 50)]
        for low, high in spans + [(b - (b - a) * p / 100, b) for p in (10, 25, 50)]:
            x = own.value[(own.hours > low - 1e-6) & (own.hours < high + 1e-6)]
            yield from (x.min(), x.max(), x.mean(), x.std(), skew(x) if np.ptp(x) else 0, len(x))


def plain_grid(window):
    grid = []
    for hour in range(1, int(np.ceil(window.hours)) + 1):
        values, masks = [], []
        for variable, own in window.series():
            own = own[own.hours <= hour]
            if variable.levels:
                level = own.level[-1] if len(own) else variable.normal
                values += [index == level for index in range(len(variable.levels))]
            else:
                values.append(own.value[-1] if len(own) else variable.normal)
            masks.append(len(own) > 0 and (hour == 1 or own.hours[-1] > hour - 1))
        grid.append(values + masks)
    return np.array(grid, float)


def check(cohort, samples):
    found = zip(features(cohort, samples), discretize(cohort, samples, np.float64), strict=True)
    for (stay, hours), (row, grid) in zip(samples["stay", "hours"].rows(), found, strict=True):
        window = cohort.window(stay, hours)
        np.testing.assert_allclose(row, list(plain_features(window)), rtol=1e-5, atol=1e-5)
        np.testing.assert_array_equal(grid, plain_grid(window))


@pytest.mark.slow
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    events=st.lists(
        st.tuples(
            st.sampled_from("xy"),
            st.integers(0, 40).map(lambda quarters: quarters / 4),
            st.sampled_from("ab"),
            st.sampled_from([0, 0.1, 7.4, -3, 98.6, 9_999_999]),
        ),
        max_size=40,
    ),
    asked=st.lists(st.tuples(st.sampled_from("xy"), st.sampled_from([1.0, 2.5, 5.0, 9.0, 10.0]))),
)
def test_any_variables_in_any_order_of_samples(tmp_path, events, asked):
    rows = [("stay", "hours", "variable", "value"), ("x", 3, "c", "on"), ("y", 3, "c", "off")]
    cohort = own_cohort(tmp_path, "stay,los_hours\nx,10\ny,10\n", as_csv(rows + events))
    check(cohort, pl.DataFrame(asked, {"stay": pl.String, "hours": pl.Float64}, orient="row"))


def test_small_batches_change_nothing(sample_cohort, monkeypatch):
    monkeypatch.setattr(cohort_module, "_BATCH_READINGS", 500)
    samples = sample_cohort.samples("decompensation").sample(12, seed=0, shuffle=True)
    assert len(list(sample_cohort.batches(samples, 100))) > 2
    check(sample_cohort, samples)


def test_a_whole_stay_begins_with_each_of_its_hourly_inputs(sample_cohort):
    stay = sample_cohort.stays[3]
    [whole] = discretize(sample_cohort, stay)
    for sample in (
        sample_cohort.samples("length_of_stay").filter(stay=stay["stay"][0]).iter_slices(1)
    ):
        [grid] = discretize(sample_cohort, sample)
        np.testing.assert_array_equal(grid, whole[: int(sample["hours"][0])])


def test_standardization_covers_only_the_numbers(sample_cohort):
    samples = sample_cohort.samples("mortality", "validation")
    hours = np.vstack(discretize(sample_cohort, samples, np.float64))
    numbers = list(columns(sample_cohort.variables).continuous)
    mean, deviation = scale_of(sample_cohort, samples).values()
    assert mean[numbers] == pytest.approx(hours[:, numbers].mean(axis=0))
    assert deviation[numbers] == pytest.approx(hours[:, numbers].std(axis=0, ddof=1))
    assert set(np.delete(mean, numbers)) == {0}
    assert set(np.delete(deviation, numbers)) == {1}


def test_the_benchmark_has_714_features_and_76_columns():
    layout = columns(VARIABLES)
    assert (len(feature_names(VARIABLES)), len(layout.names)) == (714, 76)
    assert len(layout.continuous) == 12
    assert sorted(sum(layout.channels, ())) == list(range(76))
    assert [layout.names[i] for i in layout.channels[8]] == ["Heart Rate", "mask->Heart Rate"]
