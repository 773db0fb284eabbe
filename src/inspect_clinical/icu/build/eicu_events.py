"""The readings of eICU: what was charted, and the monitors' where nothing was."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from inspect_clinical.data.cells import blank
from inspect_clinical.data.tables import Table
from inspect_clinical.icu import terms
from inspect_clinical.icu.build import draft, dump
from inspect_clinical.icu.build.clean import Charted, Cleaner, Kind, Numbers, Raw
from inspect_clinical.icu.build.draft import Files, Skipped
from inspect_clinical.icu.build.readings import plain_number
from inspect_clinical.icu.build.spill import STAYS_IN_GROUP, ArraySpill
from inspect_clinical.icu.terms import EPS
from inspect_clinical.metrics import Floats, Indices

STAY = "patientunitstayid"


@dataclass(frozen=True)
class Chart:
    """A table with one reading a row, which its `labels` say the kind of."""

    offset: str
    labels: tuple[str, ...]
    value: str
    kinds: Mapping[tuple[str, ...], Kind]


def _labelled(kinds: Mapping[Kind, str]) -> dict[tuple[str, ...], Kind]:
    """From each kind's labels, between semicolons, with `/` between a label and its name."""
    pairs = ((labels, kind) for kind, text in kinds.items() for labels in text.split("; "))
    return {tuple(labels.split(" / ")): kind for labels, kind in pairs}


def _pressure(part: str) -> str:
    return f"Non-Invasive BP / Non-Invasive BP {part}; Invasive BP / Invasive BP {part}"


_COMA = "Glasgow coma score"
_NURSES = {
    Kind.HEART_RATE: "Heart Rate / Heart Rate; Pulse / Value",
    Kind.RESPIRATORY_RATE: "Respiratory Rate / Respiratory Rate",
    Kind.OXYGEN_SATURATION: "O2 Saturation / O2 Saturation; SpO2 / Value",
    Kind.SYSTOLIC_PRESSURE: _pressure("Systolic"),
    Kind.DIASTOLIC_PRESSURE: _pressure("Diastolic"),
    Kind.MEAN_PRESSURE: (
        f"{_pressure('Mean')}; MAP (mmHg) / Value; Arterial Line MAP (mmHg) / Value"
    ),
    # Each is charted in Fahrenheit too.
    Kind.TEMPERATURE: "Temperature / Temperature (C)",
    Kind.GLUCOSE_MG_DL: "Bedside Glucose / Bedside Glucose",
    Kind.COMA_TOTAL: f"{_COMA} / GCS Total; Score (Glasgow Coma Scale) / Value",
    Kind.COMA_EYES: f"{_COMA} / Eyes; Best Eye Response / Value; Eye Opening / Value",
    Kind.COMA_MOTOR: f"{_COMA} / Motor; Best Motor Response / Value; Motor Response / Value",
    Kind.COMA_VERBAL: f"{_COMA} / Verbal; Best Verbal Response / Value; Verbal Response / Value",
}
_LABS = {
    Kind.GLUCOSE_MG_DL: "glucose; bedside glucose",
    Kind.PH: "pH",
    Kind.INSPIRED_OXYGEN: "FiO2",
    Kind.OXYGEN_SATURATION: "O2 Sat (%)",
}
_OXYGEN = "FiO2; FIO2 (%); O2 Percentage; Set Fraction of Inspired Oxygen (FIO2)"
CHARTS = {
    "nurseCharting.csv.gz": Chart(
        "nursingchartoffset",
        ("nursingchartcelltypevallabel", "nursingchartcelltypevalname"),
        "nursingchartvalue",
        _labelled(_NURSES),
    ),
    "lab.csv.gz": Chart("labresultoffset", ("labname",), "labresult", _labelled(_LABS)),
    "respiratoryCharting.csv.gz": Chart(
        "respchartoffset",
        ("respchartvaluelabel",),
        "respchartvalue",
        _labelled({Kind.INSPIRED_OXYGEN: _OXYGEN}),
    ),
    "nurseAssessment.csv.gz": Chart(
        "nurseassessoffset",
        ("celllabel",),
        "cellattributevalue",
        _labelled({Kind.CAPILLARY_REFILL: "Capillary Refill"}),
    ),
}
MONITORS = {
    "vitalPeriodic.csv.gz": {
        "heartrate": Kind.HEART_RATE,
        "respiration": Kind.RESPIRATORY_RATE,
        "sao2": Kind.OXYGEN_SATURATION,
        "temperature": Kind.TEMPERATURE,
        "systemicsystolic": Kind.SYSTOLIC_PRESSURE,
        "systemicdiastolic": Kind.DIASTOLIC_PRESSURE,
        "systemicmean": Kind.MEAN_PRESSURE,
    },
    "vitalAperiodic.csv.gz": {
        "noninvasivesystolic": Kind.SYSTOLIC_PRESSURE,
        "noninvasivediastolic": Kind.DIASTOLIC_PRESSURE,
        "noninvasivemean": Kind.MEAN_PRESSURE,
    },
}
_REFILLS = {"normal": 0.0, "< 2 seconds": 0.0, "> 2 seconds": 1.0}
SIZES = {"admissionheight": Kind.HEIGHT_CM, "admissionweight": Kind.WEIGHT_KG}


def read_events(
    paths: Files, stays: pl.DataFrame, release: dump.Release, skipped: Skipped, scratch: Path
) -> Iterator[pl.DataFrame]:
    """Read every table now, into `scratch`. The result gives some whole stays at a time."""
    spill = ArraySpill(scratch)
    cleaner = Cleaner(stays["los"], skipped)

    def keep(readings: Charted, is_monitor: bool) -> None:
        columns = [*readings.columns(), np.full(len(readings), is_monitor)]
        spill.add(columns, readings.number // STAYS_IN_GROUP)

    charts = (_charted(paths[name], chart, stays, release) for name, chart in CHARTS.items())
    for readings in chain(_sizes(stays), *charts):
        keep(cleaner.cleaned(readings), is_monitor=False)
    for name, kinds in MONITORS.items():
        for readings in _monitored(paths[name], kinds, stays, release):
            keep(_last_of_hours(cleaner.cleaned(readings)), is_monitor=True)
    return (cleaner.settled(_with_gaps_filled(Charted(*x[:-1]), x[-1])) for x in spill)


def _placed(table: Table, offset: str, stays: pl.DataFrame) -> tuple[Indices, Numbers, Floats]:
    """Which of a table's rows are of the cohort's stays; and their `number` and `hours`."""
    ids, minutes = (dump.whole_numbers(table, name).to_numpy() for name in (STAY, offset))
    known = stays[STAY].to_numpy()
    number = np.searchsorted(known, ids).clip(max=len(known) - 1).astype(np.uint32)
    rows = np.flatnonzero(known.take(number) == ids)
    return rows, number.take(rows), minutes.take(rows) / 60


def _sizes(stays: pl.DataFrame) -> Iterator[Raw]:
    for name, kind in SIZES.items():
        number = (~blank(stays[name])).arg_true().to_numpy()
        value = stays.select(plain_number(pl.col(name))).to_series().to_numpy()[number]
        yield Raw(number, np.zeros(len(number)), np.full(len(number), kind, np.int8), value)


def _charted(path: Path, chart: Chart, stays: pl.DataFrame, release: dump.Release) -> Iterator[Raw]:
    labels = [sorted({key[place] for key in chart.kinds}) for place in range(len(chart.labels))]
    kinds = np.full([len(known) + 1 for known in labels], -1, np.int8)
    for key, kind in chart.kinds.items():
        kinds[tuple(known.index(x) for known, x in zip(labels, key, strict=True))] = kind

    def wanted(batch: pa.RecordBatch) -> pa.RecordBatch:
        places = (_places(batch[x], known) for x, known in zip(chart.labels, labels, strict=True))
        kind = kinds[tuple(places)]
        batch = batch.drop_columns(list(chart.labels)).append_column("kind", pa.array(kind))
        return batch.filter((kind >= 0) & (pc.binary_length(batch[chart.value]).to_numpy() > 0))

    columns = (STAY, chart.offset, *chart.labels, chart.value)
    for table in dump.scan(path, columns, wanted, release):
        rows, number, hours = _placed(table, chart.offset, stays)
        value = _numbers(table.frame[chart.value], table.frame["kind"]).to_numpy()
        yield Raw(number, hours, table.frame["kind"].to_numpy()[rows], value[rows])


def _places(cells: pa.Array, known: list[str]) -> Indices:
    """Where each cell is among some labels, whatever its spacing; or -1."""
    coded = cells.dictionary_encode()
    said = (" ".join(x.decode(errors="replace").split()) for x in coded.dictionary.to_pylist())
    places = np.array([known.index(x) if x in known else -1 for x in said], np.intp)
    return np.asarray(places.take(coded.indices.to_numpy()))


def _numbers(text: pl.Series, kind: pl.Series) -> pl.Series:
    """Such as `97%`, or `4-->(E4) spontaneous`. Null for any other text."""
    numbers = text.cast(pl.Float64, strict=False).set(kind == Kind.CAPILLARY_REFILL.value, None)
    if not len(rows := numbers.is_null().arg_true()):
        return numbers
    rest, said = pl.DataFrame({"text": text[rows], "kind": kind[rows]}), pl.col("text")
    refill = said.str.strip_chars().str.to_lowercase().replace_strict(_REFILLS, default=None)
    number = plain_number(said.str.replace(r"(?s)%?\s*(-->.*)?$", ""))
    is_refill = pl.col("kind") == Kind.CAPILLARY_REFILL.value
    found = rest.select(pl.when(is_refill).then(refill).otherwise(number))
    return numbers.scatter(rows, found.to_series())


def _monitored(
    path: Path, kinds: Mapping[str, Kind], stays: pl.DataFrame, release: dump.Release
) -> Iterator[Raw]:
    def as_numbers(batch: pa.RecordBatch) -> pa.RecordBatch:
        for name in kinds:
            batch = batch.set_column(
                batch.schema.names.index(name), name, _monitor_values(batch[name])
            )
        return batch

    for table in dump.scan(path, (STAY, "observationoffset", *kinds), as_numbers, release):
        rows, number, hours = _placed(table, "observationoffset", stays)
        # Once for all the columns, so that `_last_of_hours` need not sort each.
        order = np.argsort(number * float(2 * draft.LONGEST_HOURS) + hours)
        rows, number, hours = rows.take(order), number.take(order), hours.take(order)
        for name, kind in kinds.items():
            value = table.frame[name].to_numpy().take(rows)
            own = np.flatnonzero(~np.isnan(value))
            yield Raw(
                number.take(own), hours.take(own), np.full(len(own), kind, np.int8), value.take(own)
            )


def _monitor_values(cells: pa.Array) -> pa.Array:
    """NaN for a blank, and infinity for what is not a number. Each distinct cell is read once."""
    coded = cells.dictionary_encode()
    distinct = np.fromiter(
        map(_monitor_value, coded.dictionary.to_numpy(zero_copy_only=False)), float
    )
    return pa.array(distinct.take(coded.indices.to_numpy()))


@lru_cache(maxsize=100_000)
def _monitor_value(cell: bytes) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan if cell.strip() in (b"", b"NA", b"NULL") else np.inf


def _hour_keys(readings: Charted) -> NDArray[np.int64]:
    """One number for each stay, variable and hour."""
    series = readings.number.astype(np.int64) * len(terms.VARIABLES) + readings.variable
    return np.asarray(series * (draft.LONGEST_HOURS + 1) + (readings.hours - EPS).astype(np.int64))


def _last_of_hours(readings: Charted) -> Charted:
    """Those of each stay, variable and hour that no other is later than."""
    keys = _hour_keys(readings)
    if (np.diff(keys) < 0).any():
        order = np.argsort(keys, kind="stable")  # Quick on runs that are in order.
        readings, keys = readings[order], keys[order]
    if not len(starts := np.flatnonzero(np.diff(keys, prepend=-1))):
        return readings
    latest = np.maximum.reduceat(readings.hours, starts)
    return readings[readings.hours == np.repeat(latest, np.diff(starts, append=len(keys)))]


def _with_gaps_filled(every: Charted, is_monitor: NDArray[np.bool_]) -> Charted:
    """The monitors give an hour's last reading where nothing else was charted in that hour.

    All their readings would be six times the rest, and swamp any count. Without any, a tenth of
    stays would have no heart rate.
    """
    charted, monitored = every[~is_monitor], _last_of_hours(every[is_monitor])
    taken = pl.Series(_hour_keys(monitored)).is_in(pl.Series(_hour_keys(charted)).implode())
    return charted + monitored[~taken.to_numpy()]
