"""`index.html`: one file, with no script and nothing to fetch."""

import io
import math
import re
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from inspect_clinical.comparison.analysis import Analysis, Report
from inspect_clinical.comparison.suppression import HIDDEN_NOTE, SMALLEST_GROUP
from inspect_clinical.comparison.views import STAY_BINS, Plot
from inspect_clinical.report import tables, wording
from inspect_clinical.report.committee import committee
from inspect_clinical.report.methods import methods
from inspect_clinical.scorers.figures import Figure

# Okabe and Ito's colours; with the dashes they survive colour blindness and a grey printer.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ((), (5, 2), (1.5, 1.5), (6, 2, 1.5, 2))


def _interval_plot(analysis: Analysis) -> tuple[list[dict[str, Any]], list[tuple[float, str]]]:
    """The bars, best first, and the axis's ticks. Places are percentages of the plot's width."""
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

    bars = []
    for summary, x in shown:
        dot = None if math.isnan(x.value) else place(x.value)
        ends = None if math.isnan(x.low + x.high) else (place(x.low), place(x.high))
        bars.append({"summary": summary, "figure": x, "dot": dot, "ends": ends})
    return bars, [(place(tick), f"{round(tick, 9):zg}") for tick in ticks]


def page(report: Report, framed: bool = False) -> str:
    """The page, or one for a notebook's frame. The template escapes all but our own plots."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("index.html").render(
        report=report,
        framed=framed,
        committee=committee(report),
        drawn=drawn,
        methods=methods(report),
        interval_plot=_interval_plot,
        svg=svg,
        style=style,
        tables=tables,
        wording=wording,
        stay_bins=STAY_BINS,
        smallest=SMALLEST_GROUP,
        hidden_note=HIDDEN_NOTE,
    )


def drawn(analysis: Analysis) -> list[int]:
    """The arms whose curves are drawn, by their index: as many as colours can tell apart."""
    arms, count = analysis.section.arms, len(COLOURS)
    chosen = analysis.foremost(count, baselines=1) if len(arms) > count else arms
    return [index for index in sorted(analysis.views.counts) if arms[index] in chosen]


def style(index: int) -> tuple[str, tuple[float, ...]]:
    """The colour and dashes of a plot's line."""
    return COLOURS[index % len(COLOURS)], DASHES[index % len(DASHES)]


def svg(plot: Plot, name: str, arms: Sequence[int]) -> str:
    """Draw these arms' lines, without names. `name` keeps its ids apart from the others'."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure as Picture

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": name, "font.size": 9}):
        figure = Picture(figsize=(3.1, 2.9))
        axes = figure.add_axes((0.2, 0.16, 0.75, 0.74))
        for guide in plot.guides:
            axes.plot(*guide, color="#aab0b7", linewidth=0.9)
        for index in (index for index in arms if index in plot.lines):
            (xs, ys), (colour, dashes) = plot.lines[index], style(arms.index(index))
            marker = "o" if plot.marked and len(xs) < 40 else None
            axes.plot(xs, ys, color=colour, dashes=dashes, linewidth=1.4, marker=marker, ms=3.5)
        axes.set(xlabel=plot.x_label, ylabel=plot.y_label, title=plot.title)
        low, high = plot.y_range
        axes.set_ylim(low - 0.02 * high, 1.02 * high)
        if not plot.guides:
            axes.set_xlim(0, 1.02)
        axes.spines[["top", "right"]].set_visible(False)
        picture = io.StringIO()
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(picture, format="svg", metadata=blank)
    text = picture.getvalue()
    # Inline SVG needs no prologue or namespaces, and its groups' ids would repeat on the page.
    return re.sub(r' xmlns(:\w+)?="[^"]*"|(?<=<g) id="[^"]*"', "", text[text.index("<svg") :])
