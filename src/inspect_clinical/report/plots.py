"""Curves as inline SVG. Model names stay in the page's own legend, and never enter a picture."""

import io
import re

from inspect_clinical.compare.views import Plot

# Okabe and Ito's colours; with the dashes they survive colour blindness and a grey printer.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ((), (5, 2), (1.5, 1.5), (6, 2, 1.5, 2))


def style(index: int) -> tuple[str, tuple[float, ...]]:
    """The colour and dashes of a section's arm."""
    return COLOURS[index % len(COLOURS)], DASHES[index % len(DASHES)]


def svg(plot: Plot, name: str) -> str:
    """Draw one plot. `name` keeps its ids apart from the others' on the page."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": name, "font.size": 9}):
        figure = Figure(figsize=(3.1, 2.9))
        axes = figure.add_axes((0.2, 0.16, 0.75, 0.74))
        for guide in plot.guides:
            axes.plot(*guide, color="#aab0b7", linewidth=0.9)
        for index, (xs, ys) in sorted(plot.lines.items()):
            colour, dashes = style(index)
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
