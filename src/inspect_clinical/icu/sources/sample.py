"""The `sample` cohort: invented patients whose vital signs foretell their outcomes.

One hidden course of illness drives each stay. It falls as discharge nears and climbs before a
death, and each phenotype shifts a few signs. The links are simple and are not medicine.
"""

import numpy as np
import polars as pl

from inspect_clinical.data.sources import Origin
from inspect_clinical.icu import terms
from inspect_clinical.icu.build.draft import STAY_COLUMNS, CohortSource, Draft
from inspect_clinical.icu.terms import Split
from inspect_clinical.metrics import Floats

PATIENT_PREFIX = "synthetic"
_SEED = 2019
_PATIENTS = 440
_SPLITS: tuple[Split, ...] = ("train", "test", "train", "validation", "train", "test", "train")

# Value in health, change per unit of illness, spread, hours between readings, limits, decimals.
_SIGNS = {
    "Heart Rate": (78, 14, 5, 1, (30, 190), 0),
    "Systolic blood pressure": (128, -13, 6, 1, (55, 220), 0),
    "Diastolic blood pressure": (68, -7, 4, 1, (25, 120), 0),
    "Respiratory rate": (15, 4, 1.6, 1, (6, 50), 0),
    "Oxygen saturation": (98, -2.2, 0.8, 1, (70, 100), 0),
    "Temperature": (36.8, 0.4, 0.22, 4, (34, 41), 1),
    "Glucose": (115, 20, 13, 6, (45, 500), 0),
    "pH": (7.42, -0.045, 0.018, 9, (6.9, 7.6), 2),
    "Fraction inspired oxygen": (0.25, 0.14, 0.04, 6, (0.21, 1), 2),
    "Glascow coma scale total": (15.5, -2.6, 0.7, 4, (3, 15), 0),
}
# For each phenotype, its prevalence and the shift of each sign above, in spreads.
_EFFECTS = np.array(
    [
        (0.22, 0, 0, 0, 1, 0, 0, 0, -3, 0, 0),
        (0.12, -1, 3, 0, 0, 0, 0, 0, 0, 0, -4),
        (0.12, 2, -1, 2, 0, 0, 0, 1, 0, 0, 0),
        (0.30, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0),
        (0.15, 0, 2, -1, 0, 0, -1, 0, -1, 0, 0),
        (0.15, 0, 0, 0, 1, -4, 0, 0, -1, 0, 0),
        (0.20, 1, 0, 0, 0, 0, 2, 0, 0, 0, 0),
        (0.12, -4, 0, 0, 0, 0, 0, 0, 0, 0, 0),
        (0.25, 0, -2, 1, 2, -1, 0, 0, 0, 0, 0),
        (0.30, -1, 0, -2, 0, 0, 0, 0, 0, 0, 0),
        (0.12, 0, 0, 0, 0, 0, 0, 7, -1, 0, 0),
        (0.20, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0),
        (0.28, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0),
        (0.40, 0, 3, 2, 0, 0, 0, 0, 0, 0, 0),
        (0.26, 0, 0, 0, 0, 0, 0, 0, 2, 0, -1),
        (0.12, 2, -1, -2, 0, 0, -1, 0, 0, 0, 0),
        (0.14, 0, 4, 3, 0, 0, 0, 0, 0, 0, 0),
        (0.12, 0, 0, -1, 0, 0, -1, -2, 1, 0, -1),
        (0.12, 0, 0, 0, 2, -1, 0, 0, 0, 1, 0),
        (0.12, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0),
        (0.12, 0, 0, 0, 1, -2, 0, 0, 0, 2, 0),
        (0.15, 0, 0, 0, 2, -1, 3, 0, 0, 1, 0),
        (0.18, 0, 0, 0, 2, -1, 0, 0, -1, 5, -1),
        (0.15, 2, -1, -1, 1, 0, 4, 0, 0, 0, 0),
        (0.12, 2, -4, -3, 0, 0, 0, 0, -1, 0, 0),
    ]
)
# Eye, motor and verbal scores that add up to each total from 3 to 15.
_COMA_PARTS = np.array(
    [
        (1, 1, 1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4),
        (1, 2, 3, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6),
        (1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 4, 4, 5),
    ]
)
_Series = dict[str, tuple[Floats, Floats]]


def _read() -> Draft:
    """The same few hundred stays every time."""
    rng = np.random.default_rng(_SEED)
    stays: list[tuple[object, ...]] = []
    events, severities = [], []
    for index in range(_PATIENTS):
        patient = f"{PATIENT_PREFIX}{index + 1:03}"
        age, female = round(float(np.clip(rng.normal(64, 15), 18, 90))), rng.random() < 0.45
        for episode in (1, 2):
            flags = rng.random(len(terms.PHENOTYPES)) < _EFFECTS[:, 0]
            severity = rng.normal() + (age - 64) / 45 + 0.6 * flags[-3:].sum() - 0.3
            dies = rng.random() < 1 / (1 + np.exp(2.4 - 1.9 * severity))
            los = round(float(np.clip(np.exp(rng.normal(4.15 + 0.3 * severity, 0.35)), 9, 300)), 2)
            death = los + (0 if rng.random() < 0.8 else rng.integers(2, 60)) if dies else None
            series = _chart(rng, severity, los, death, flags @ _EFFECTS[:, 1:])
            series["Height"] = np.zeros(1), rng.normal(163 if female else 177, 7, 1).round()
            series["Weight"] = np.zeros(1), rng.normal(70 if female else 84, 10, 1).round(1)
            for position, variable in enumerate(terms.CLEAN_VARIABLES):
                hours, values = series[variable.name]
                ids = np.full((2, len(hours)), [[len(stays)], [position]])
                scores = [level.number for level in variable.levels]
                levels = np.searchsorted(scores, values) if scores else np.full(len(values), -1)
                events.append(np.vstack([ids, hours, values, levels]))
            stay = f"{patient}_episode{episode}"
            names = stay, stay + terms.FILE_SUFFIX, patient, _SPLITS[index % len(_SPLITS)]
            outcomes = los, int(dies), death, flags.astype(int).tolist()
            stays.append((*names, age, "F" if female else "M", *outcomes))
            severities.append(severity)
            if dies or rng.random() > 0.12:
                break
    columns = ["number", "variable", "hours", "value", "level"]
    return Draft(
        origin=Origin("sample", "", "open", synthetic=True),
        variables=terms.CLEAN_VARIABLES,
        stays=pl.DataFrame(stays, STAY_COLUMNS, orient="row"),
        events=[pl.DataFrame(np.hstack(events).T, columns)],
        tasks=terms.TASKS,
        exclusions={"invented": len(stays)},
        phenotypes=terms.PHENOTYPES,
        scores=_bedside_score(np.array(severities)).to_frame(),
    )


def _bedside_score(severities: Floats) -> pl.Series:
    """Whole points that follow the illness loosely, and are now and then not filled in."""
    rng = np.random.default_rng(_SEED + 1)
    points = np.clip(12 + 3 * (severities + rng.normal(0, 1.5, len(severities))), 0, 30).round()
    points[rng.random(len(points)) < 0.04] = np.nan
    return pl.Series("bedside_score", points, nan_to_null=True)


def _chart(
    rng: np.random.Generator, severity: float, los: float, death: float | None, shifts: Floats
) -> _Series:
    whole = np.arange(int(los))
    hours = (whole + rng.integers(1, 12, len(whole)) * 5 / 60).round(2)
    illness = 0.3 * severity + 0.75 * np.log1p((los - hours) / 24) - 0.3
    if death is not None:
        illness = 0.3 * severity + 0.85 + 1.9 * np.exp((hours - death) / 22)
    illness += rng.normal(0, 0.15) + 0.15 * np.sin(hours / 7 + rng.uniform(0, 7))
    charted = rng.random(len(whole)) < 0.9
    charted[0] = True
    series = {}
    for (name, sign), shift in zip(_SIGNS.items(), shifts, strict=True):
        healthy, slope, spread, gap, limits, decimals = sign
        noise = shift * 0.8 + rng.normal(0, 0.5) + rng.normal(0, 0.8, len(whole))
        values = np.clip(healthy + slope * illness + spread * noise, *limits).round(decimals)
        taken = charted & (whole % gap == 0)
        series[name] = hours[taken], values[taken]
    when, systolic = series["Systolic blood pressure"]
    diastolic = np.minimum(series["Diastolic blood pressure"][1], systolic - 15)
    series["Diastolic blood pressure"] = when, diastolic
    series["Mean blood pressure"] = when, ((systolic + 2 * diastolic) / 3).round()
    series["Capillary refill rate"] = when[::12], (systolic[::12] < 95).astype(float)
    when, total = series["Glascow coma scale total"]
    parts = _COMA_PARTS[:, total.astype(int) - 3]
    for name, part in zip(("eye opening", "motor response", "verbal response"), parts, strict=True):
        series[f"Glascow coma scale {name}"] = when, part
    return series


SOURCE = CohortSource("the synthetic sample", lambda *_: _read(), names={"sample": "synthetic"})
