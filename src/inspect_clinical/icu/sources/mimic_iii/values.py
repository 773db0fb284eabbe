"""MIMIC-III's charted text as values: by the reference's rules, or by the corrected ones."""

import numpy as np
import polars as pl

from inspect_clinical.data.locate import locate
from inspect_clinical.data.tables import read_table
from inspect_clinical.icu.build.draft import UNREADABLE, Skipped
from inspect_clinical.icu.build.readings import names_of, plain_number
from inspect_clinical.icu.reference import CLEAN_VARIABLES, RESOURCES, VARIABLES

(
    _REFILL, _DIASTOLIC, _OXYGEN, _EYES, _MOTOR, _TOTAL, _VERBAL, _GLUCOSE, _HEART_RATE, _HEIGHT,
    _MEAN_PRESSURE, _SATURATION, _BREATHS, _SYSTOLIC, _TEMPERATURE, _WEIGHT, _PH,
) = range(len(VARIABLES))  # fmt: skip
_INDICES = {variable.name.lower(): index for index, variable in enumerate(VARIABLES)}
_SCALES = [_EYES, _MOTOR, _VERBAL]
# The reference carries these through as text.
_UNTOUCHED = [*_SCALES, _TOTAL, _HEART_RATE, _MEAN_PRESSURE, _BREATHS]

# What pandas 1.2 read as missing. `None` is not among them: it is a level of eye opening.
_MISSING = [
    "", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "-NaN", "-nan", "<NA>", "#NA", "#N/A",
    "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
]  # fmt: skip
_REFILLS = {"Normal <3 secs": 0.0, "Brisk": 0.0, "Abnormal >3 secs": 1.0, "Delayed": 1.0}
_PLAIN = r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)$"
_SPELLINGS = pl.DataFrame(
    [
        (index, level.text, kept.text)
        for index in _SCALES
        for level in VARIABLES[index].levels
        for kept in CLEAN_VARIABLES[index].levels
        if kept.label == level.label
    ],
    {"variable": pl.Int16, "text": pl.String, "spelling": pl.String},
    orient="row",
)


def read_items() -> pl.DataFrame:
    """`itemid`, `variable`, and the lower-cased `label` and `fluid` of every item in use."""
    frame = _resource("itemid_to_variable_map.csv", "level2 status itemid mimic_label count fluid")
    ready = (pl.col("status") == "ready") & (pl.col("count").cast(pl.Float64, strict=False) > 0)
    return frame.filter(ready, pl.col("variable").is_not_null()).select(
        pl.col("itemid").cast(pl.Int64),
        "variable",
        label=pl.col("mimic_label").str.to_lowercase(),
        fluid=pl.col("fluid").str.to_lowercase(),
    )


def read_ranges() -> pl.DataFrame:
    """`variable`, with `outlier_low`, `valid_low`, `valid_high` and `outlier_high`."""
    limits = "outlier_low valid_low valid_high outlier_high"
    frame = _resource("variable_ranges.csv", f"level2 {limits}").drop_nulls("variable")
    return frame.select("variable", pl.col(limits.split()).cast(pl.Float64))


def _resource(name: str, columns: str) -> pl.DataFrame:
    table = read_table(locate(RESOURCES, f"mimic3benchmark/resources/{name}"), columns.split())
    table.require(*columns.split())
    # The ranges spell heart rate in another case than the map does.
    names = pl.col("level2").str.to_lowercase()
    return table.frame.with_columns(
        variable=names.replace_strict(_INDICES, default=None, return_dtype=pl.Int16)
    )


def read_values(events: pl.DataFrame, skipped: Skipped, *, clean: bool) -> pl.DataFrame:
    """Give each event a `value` in the variable's unit, or leave it its `text`, or drop it.

    Args:
        events: With `variable`, `text`, `valueuom` and the item's `label`.
        skipped: Where dropped events are counted.
        clean: Whether to keep a fraction of oxygen that is already a fraction.
    """
    variable, text = pl.col("variable"), pl.col("text")
    events = events.filter(~text.is_in(_MISSING))
    untouched = events.filter(variable.is_in(_UNTOUCHED)).with_columns(value=None)
    events = events.filter(~variable.is_in(_UNTOUCHED))
    pair = r"^([0-9]+)/([0-9]+)$"
    events = events.with_columns(
        value=pl.when(variable == _REFILL)
        .then(text.replace_strict(_REFILLS, default=None))
        .when(variable.is_in([_SATURATION, _GLUCOSE, _PH]) & ~text.str.contains(_PLAIN))
        .then(None)
        .otherwise(plain_number(text))
    )
    pairs = events["text"].str.contains("/", literal=True)
    if pairs.any():
        half = (
            pl.when(variable == _SYSTOLIC)
            .then(text.str.extract(pair, 1))
            .when(variable == _DIASTOLIC)
            .then(text.str.extract(pair, 2))
        )
        halves = events.filter(pairs).with_columns(value=plain_number(half))
        events = pl.concat([events.filter(~pairs), halves])
    events = _without(events, pl.col("value").is_null(), UNREADABLE, skipped)
    events = events.with_columns(value=_converted(events, clean), text=None)
    return pl.concat([untouched, events], how="vertical_relaxed")


def correct(events: pl.DataFrame, ranges: pl.DataFrame, skipped: Skipped) -> pl.DataFrame:
    """Apply `--clean` to the result of `read_values`, which must also have each item's `fluid`."""
    variable, value, text = pl.col("variable"), pl.col("value"), pl.col("text")
    events = _without(events, ~pl.col("fluid").is_in(["", "blood"]), "not blood", skipped)
    events = events.join(_SPELLINGS, on=["variable", "text"], how="left").with_columns(
        value=pl.when(~variable.is_in(_SCALES)).then(pl.coalesce(value, plain_number(text))),
        text="spelling",
    )
    events = _without(events, value.is_null() & text.is_null(), UNREADABLE, skipped)
    events = events.join(ranges, on="variable", how="left")
    outlier = (value < pl.col("outlier_low")) | (value > pl.col("outlier_high"))
    events = _without(events, outlier.fill_null(False), "out of range", skipped)
    return events.with_columns(value.clip(pl.col("valid_low"), pl.col("valid_high")))


def _converted(events: pl.DataFrame, clean: bool) -> pl.Series:
    # In numpy, because polars divides by multiplying, which changes the last digit.
    values = events["value"].to_numpy(writable=True)
    variable = events["variable"].to_numpy()

    def rows(index: int, word: str, *columns: str) -> np.ndarray:
        own = np.flatnonzero(variable == index)
        said = pl.col(columns).str.to_lowercase().str.contains(word).fill_null(False)
        found = events.select(columns)[own].select(pl.any_horizontal(said)).to_series()
        return own[np.flatnonzero(found)]

    percent = variable == _OXYGEN
    percent[rows(_OXYGEN, "torr", "valueuom")] = False
    values[percent & (values > 1) if clean else percent] /= 100
    values[(variable == _SATURATION) & (values <= 1)] *= 100
    fahrenheit = (variable == _TEMPERATURE) & (values >= 79)
    values[fahrenheit] = (values[fahrenheit] - 32) * 5 / 9
    values[rows(_WEIGHT, "oz", "valueuom", "label")] /= 16
    values[rows(_WEIGHT, "oz|lb", "valueuom", "label")] *= 0.453592
    inches = rows(_HEIGHT, "in", "valueuom", "label")
    values[inches] = np.round(values[inches] * 2.54)
    return pl.Series(values)


def _without(events: pl.DataFrame, faulty: pl.Expr, reason: str, skipped: Skipped) -> pl.DataFrame:
    skipped.count(
        reason, names_of(events.select(pl.col("variable").filter(faulty))["variable"], VARIABLES)
    )
    return events.filter(~faulty)
