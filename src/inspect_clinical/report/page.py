"""`index.html`: one file, with no script and nothing to fetch."""

import math
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from inspect_clinical.compare.analysis import Analysis, Comparison
from inspect_clinical.compare.groups import SMALLEST_GROUP
from inspect_clinical.compare.summary import ArmSummary
from inspect_clinical.compare.views import STAY_BINS
from inspect_clinical.report import plots, tables, wording
from inspect_clinical.report.methods import methods
from inspect_clinical.scorers.figures import Figure


@dataclass(frozen=True)
class _Bar:
    """An arm's line in an interval plot; places are percentages of its width."""

    summary: ArmSummary
    figure: Figure
    dot: float | None
    ends: tuple[float, float] | None


def _interval_plot(analysis: Analysis) -> tuple[list[_Bar], list[tuple[float, str]]]:
    """The bars, best first, and the axis's ticks."""
    from matplotlib.ticker import MaxNLocator

    headline = analysis.headline.name
    shown = [(s, s.figures.get(headline, Figure(math.nan))) for s in analysis.ranked]
    values = [x for _, f in shown for x in (f.value, f.low, f.high) if math.isfinite(x)] or [0, 1]
    low, high = min(values), max(values)
    if high - low < 1e-6:
        low, high = (0, 1) if 0 <= low <= 1 else (low - 1, high + 1)
    ticks = [float(t) for t in MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)]

    def place(value: float) -> float:
        return round(100 * (min(value, ticks[-1]) - ticks[0]) / (ticks[-1] - ticks[0]), 2)

    bars = [
        _Bar(
            summary,
            figure,
            None if math.isnan(figure.value) else place(figure.value),
            None
            if math.isnan(figure.low + figure.high)
            else (place(figure.low), place(figure.high)),
        )
        for summary, figure in shown
    ]
    return bars, [(place(tick), f"{round(tick, 9):zg}") for tick in ticks]


def page(report: Comparison) -> str:
    """The page. The template escapes everything but our own plots."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("index.html").render(
        report=report,
        methods=methods(report),
        interval_plot=_interval_plot,
        plots=plots,
        tables=tables,
        wording=wording,
        stay_bins=STAY_BINS,
        smallest=SMALLEST_GROUP,
    )
