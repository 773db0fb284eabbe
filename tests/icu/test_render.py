import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspect_clinical.icu.discretize import columns, discretize
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.render import least_budget, number, render
from inspect_clinical.icu.terms import VARIABLES, Variable
from inspect_clinical.icu.windows import Readings, Window

INDEX = {variable.name: index for index, variable in enumerate(VARIABLES)}
EYES = "Glascow coma scale eye opening"


def window(hours, readings, variables=VARIABLES):
    rows = []
    for time, name, value in sorted(readings, key=lambda reading: reading[0]):
        index = [variable.name for variable in variables].index(name)
        levels = variables[index].levels
        level = [level.text for level in levels].index(value) if levels else -1
        rows.append((time, index, levels[level].number if levels else value, level))
    parts = np.array(rows, float).reshape(-1, 4).T
    kinds = (float, np.int16, float, np.int16)
    return Window(variables, hours, Readings(*map(np.ndarray.astype, parts, kinds)))


def lines(text):
    return dict(line.split(": ", 1) for line in text.split("\n")[2:])


def hourly_values(body):
    """Read a line back as its heading says to."""
    found = {}
    for first, last, values in re.findall(r"(?<!\[)h(\d+)(?:-(\d+))?: ([^;]+)", body):
        found |= zip(range(int(first), int(last or first) + 1), values.split(", "), strict=True)
    return found


def test_hours_show_their_last_reading_and_gaps_stay_gaps():
    rates = [(0, 70), (1, 72), (1.01, 80), (5.5, 9999), (7.2, 62.666698455810547)]
    text = render(window(7.5, [(t, "Heart Rate", v) for t, v in rates]), "hourly", 8000)
    assert lines(text)["Heart rate (/min)"] == "h1-2: 72, 80; h6: 9999; h8: 62.67"
    assert lines(text)["Glucose (mg/dL)"] == "not recorded"
    assert len(lines(text)) == 17
    assert "h8 the latest" in text


def test_both_spellings_of_a_coma_score_read_alike():
    spelt = ["None", "1 No Response", "Spontaneously", "4 Spontaneously"]
    text = render(window(4, [(t + 0.5, EYES, v) for t, v in enumerate(spelt)]), "hourly", 8000)
    expected = "h1-4: 1 none, 1 none, 4 spontaneous, 4 spontaneous"
    assert lines(text)["Glasgow coma scale, eye opening"] == expected


@pytest.mark.parametrize("format", ["hourly", "summary"])
def test_what_is_recorded_once_has_no_hour(format):
    variables = (Variable("Age", "Age", "years", static=True),)
    assert lines(render(window(48, [(0, "Age", 71)], variables), format, 8000)) == {
        "Age (years)": "71"
    }


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (
            [60, 70, 90, 100],
            "4 readings; first 60 at h1, last 100 at h4; min 60, mean 80, max 100; "
            "rising (earlier half 65, later half 95)",
        ),
        (
            [90, 60],
            "2 readings; first 90 at h1, last 60 at h2; min 60, mean 75, max 90; "
            "falling (earlier half 90, later half 60)",
        ),
        ([0.1] * 3, "3 readings; first 0.1 at h1, last 0.1 at h3; 0.1 (x3); no clear trend"),
        ([80], "1 reading; 80 at h1"),
    ],
)
def test_summaries(values, expected):
    readings = [(hour + 0.5, "Heart Rate", value) for hour, value in enumerate(values)]
    assert lines(render(window(9, readings), "summary", 0))["Heart rate (/min)"] == expected


def test_a_long_stay_keeps_recent_hours_and_summarises_all_the_rest():
    readings = [(hour - 0.5, "Heart Rate", hour) for hour in range(1, 2025)]
    text = render(window(2024, readings), "hourly", 1350)
    body = lines(text)["Heart rate (/min)"]
    recent = hourly_values(body)
    start = min(recent)
    assert len(text) <= 1350
    assert recent == {hour: str(hour) for hour in range(start, 2025)}
    assert f"Hours 1 to {start - 1} are summarised" in text
    periods = re.findall(r"\[h(\d+)-(\d+): min (\d+), mean [\d.]+, max (\d+)\]", body)
    assert all(period[:2] == period[2:] for period in periods)
    assert [h for a, b, _, _ in periods for h in range(int(a), int(b) + 1)] == [*range(1, start)]


@given(st.floats(1, 40_000), st.integers(0, 10**6), st.sampled_from([1e-7, 1, -1e8, -1e300]))
def test_any_stay_fits_the_least_budget(hours, seed, scale):
    draw = np.random.default_rng(seed)
    readings = [
        (time, v.name, draw.choice(v.levels).text if v.levels else scale * draw.random())
        for v in VARIABLES
        for time in [*draw.uniform(0, hours, 12), hours]
    ]
    budget = least_budget(VARIABLES)
    assert len(render(window(hours, readings), "hourly", budget)) <= budget


@pytest.mark.slow
def test_a_prompt_shows_what_the_discretizer_gives_the_baselines(real_data):
    cohort = load_cohort("mimic_iii_demo")
    samples, layout = cohort.samples("mortality", "test"), columns(cohort.variables)
    for stay, grid in zip(samples["stay"], discretize(cohort, samples, float), strict=True):
        bodies = lines(render(cohort.window(stay, 48), "hourly", 8000)).values()
        for variable, body, channel in zip(cohort.variables, bodies, layout.channels, strict=True):
            shown = hourly_values(body)
            assert list(shown) == (np.flatnonzero(grid[:, channel[-1]]) + 1).tolist()
            for hour, text in shown.items():
                cells = grid[hour - 1, channel[:-1]]
                if variable.levels:
                    assert text == variable.levels[cells.argmax()].label
                else:
                    assert float(text) == pytest.approx(cells[0], rel=1e-3)


@pytest.mark.parametrize(
    ("value", "text"), [(7.35, "7.35"), (0.004, "0.004"), (12345.6, "12346"), (-0.0, "0")]
)
def test_numbers(value, text):
    assert number(value) == text
