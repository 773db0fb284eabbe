"""A window as text that a clinician could read: one line for each variable."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from inspect_clinical.icu.terms import EPS, Variable
from inspect_clinical.icu.windows import Readings, Window
from inspect_clinical.metrics import Floats, Indices

Format = Literal["hourly", "summary"]

_CAVEAT = "Values are as charted, and may hold errors."
_HOURLY = (
    "h1 is the first hour after ICU admission, and h{last} the latest. Each hour shows its last "
    'reading: "h3-5: a, b, c" gives hours 3, 4 and 5. An hour that is not listed has no reading.'
)
_EARLIER = "Hours 1 to {hours} are summarised, in square brackets."
_SUMMARY = "Each line summarises all readings so far. h1 is the first hour after ICU admission."

# A list restarts with its hours this often, so that nobody has to count far along it.
_STRETCH = 12
# What to try, in turn, for a stay that does not fit: recent hours in full, and earlier periods.
_CUTS = ((168, 4), (120, 4), (96, 4), (72, 4), (48, 4), (24, 4), (24, 2), (12, 2), (6, 1), (1, 1))
_COMMONEST = 3
# The most characters in a number, and in the words and hours of a variable's shortest line.
_NUMBER, _FRAME = 10, 60


@dataclass(frozen=True)
class _Series:
    variable: Variable
    bins: Indices
    values: Floats
    labels: list[str] | None

    def shown(self, index: int) -> str:
        return self.labels[index] if self.labels else number(self.values[index])


def render(window: Window, format: Format, budget: int) -> str:
    """The record's text.

    Args:
        window: What the model may see.
        format: Hour by hour, or each variable's statistics and trend.
        budget: The most characters in an hourly record, from `least_budget` up. A longer one
            keeps its recent hours in full and summarises the rest.
    """
    last = max(int(window.hours + 1 - EPS), 1)
    series = [_series(variable, readings, last) for variable, readings in window.series()]
    if format == "summary":
        return _record([_SUMMARY], series, [_summary(each) for each in series])
    for edges in _layouts(last):
        notes = [_HOURLY.format(last=last)]
        if len(edges) > 1:
            notes.append(_EARLIER.format(hours=edges[-1]))
        text = _record(notes, series, [_hourly(each, edges) for each in series])
        if len(text) <= budget:
            break
    return text


def least_budget(variables: Sequence[Variable]) -> int:
    """A number of characters into which any stay with these variables can be fitted."""
    lines = 0
    for variable in variables:
        widest = max([_NUMBER, *(len(level.label) + 10 for level in variable.levels)])
        lines += len(_title(variable)) + _FRAME + 4 * widest
    return len(_HOURLY + _EARLIER + _CAVEAT) + _FRAME + lines


def number(value: float) -> str:
    """Four significant digits, or a whole number, with no exponent in any plausible reading."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"


def _layouts(last: int) -> Iterator[list[int]]:
    """Ever shorter layouts, each as the edges of its summarised periods."""
    if last <= 2 * _CUTS[0][0]:
        yield [0]
    for recent, periods in _CUTS:
        if recent < last:
            yield sorted({(last - recent) * step // periods for step in range(periods + 1)})


def _series(variable: Variable, readings: Readings, last: int) -> _Series:
    # The discretizer's bins: a reading at exactly 1:00 belongs to the first hour.
    bins = np.clip((readings.hours - EPS).astype(np.intp), 0, last - 1) + 1
    # A scale whose levels are all plain numbers, such as the coma total, reads best as a number.
    named = any(level.label != number(level.number) for level in variable.levels)
    labels = [variable.levels[level].label for level in readings.level.tolist()] if named else None
    return _Series(variable, bins, readings.value, labels)


def _record(notes: list[str], series: Sequence[_Series], bodies: Sequence[str]) -> str:
    lines = [
        f"{_title(each.variable)}: {body or 'not recorded'}"
        for each, body in zip(series, bodies, strict=True)
    ]
    return "\n".join([" ".join([*notes, _CAVEAT]), "", *lines])


def _title(variable: Variable) -> str:
    return f"{variable.label} ({variable.unit})" if variable.unit else variable.label


def _span(first: int, last: int) -> str:
    return f"h{first}" if first == last else f"h{first}-{last}"


def _hourly(series: _Series, edges: list[int]) -> str:
    if series.variable.static and len(series.bins):
        return series.shown(-1)
    cuts = np.searchsorted(series.bins, edges, side="right").tolist()
    parts = [
        f"[{_span(low + 1, high)}: {_statistics(series, start, stop)}]"
        for (low, high), (start, stop) in zip(pairwise(edges), pairwise(cuts), strict=True)
        if stop > start
    ]
    latest = {hour: index for index, hour in enumerate(series.bins[cuts[-1] :].tolist(), cuts[-1])}
    stretches: list[list[int]] = []
    for hour in latest:
        if hour - 1 not in latest or hour % _STRETCH == 1:
            stretches.append([])
        stretches[-1].append(hour)
    for hours in stretches:
        values = ", ".join(series.shown(latest[hour]) for hour in hours)
        parts.append(f"{_span(hours[0], hours[-1])}: {values}")
    return "; ".join(parts)


def _statistics(series: _Series, start: int, stop: int) -> str:
    if series.labels:
        counts = Counter(series.labels[start:stop])
        common = [f"{label} (x{count})" for label, count in counts.most_common(_COMMONEST)]
        return ", ".join([*common, "others"] if len(counts) > _COMMONEST else common)
    values = series.values[start:stop]
    low, high = number(values.min()), number(values.max())
    if low == high:
        return low if len(values) == 1 else f"{low} (x{len(values)})"
    return f"min {low}, mean {number(values.mean())}, max {high}"


def _summary(series: _Series) -> str:
    count = len(series.bins)
    if not count or series.variable.static:
        return _hourly(series, [0])
    first, latest = (f"{series.shown(i)} at h{series.bins[i]}" for i in (0, -1))
    if count == 1:
        return f"1 reading; {latest}"
    parts = [f"{count} readings", f"first {first}, last {latest}", _statistics(series, 0, count)]
    return "; ".join(parts if series.labels else [*parts, _trend(series.values)])


def _trend(values: Floats) -> str:
    half = len(values) // 2
    before, after = values[:half].mean(), values[-half:].mean()
    if abs(after - before) <= values.std() / 2 or number(before) == number(after):
        return "no clear trend"
    direction = "rising" if after > before else "falling"
    return f"{direction} (earlier half {number(before)}, later half {number(after)})"
