"""Numbers in words, the same in every format."""

import math

from inspect_clinical.report.analysis import Analysis
from inspect_clinical.report.families import LOWER_IS_BETTER
from inspect_clinical.report.resampling import Figure

MEASURES = {
    "accuracy": "accuracy",
    "auroc": "AUROC",
    "entity_f1": "entity F1",
    "f1": "F1",
    "macro_auroc": "macro AUROC",
    "mae": "mean absolute error in hours",
    "micro_f1": "micro F1",
    "rougeL": "ROUGE-L",
    "word_perplexity": "word perplexity",
}


def number(value: float) -> str:
    """Three decimals for a share, and fewer as the number grows."""
    if math.isnan(value):
        return "undefined"
    size = abs(value)
    digits = ".3f" if size < 10 else ".1f" if size < 1000 else ",.0f" if size < 1e7 else ".2e"
    return format(value, "z" + digits)


def span(figure: Figure) -> str:
    """An interval; empty if there is none."""
    return "" if math.isnan(figure.low) else f"{number(figure.low)} to {number(figure.high)}"


def with_span(figure: Figure | None) -> str:
    """A value and its interval."""
    if figure is None:
        return "not computed"
    return number(figure.value) + (f" ({span(figure)})" if span(figure) else "")


def p_text(p: float) -> str:
    """A p-value."""
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def share(value: float) -> str:
    """A share that rounds neither a few to none nor most to all."""
    return f"{value:.0%}" if value in (0, 1) else f"{min(max(value, 0.001), 0.999):.1%}"


def one_line(text: str) -> str:
    """Text without line breaks or the control characters that steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def scope(analysis: Analysis) -> str:
    """What a section was measured on."""
    facts, headline = analysis.section.facts, analysis.family.headline
    data = {"own": "the site's own data"}.get(facts["data"]["name"], facts["data"]["name"])
    direction = "lower" if headline in LOWER_IS_BETTER else "higher"
    measure = MEASURES.get(headline, headline)
    return (
        f"{measure[0].upper()}{measure[1:]} ({direction} is better) on {data}, "
        f"{facts['settings']['split']} split."
    )
