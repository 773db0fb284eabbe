"""The scorers whose agreement with people is measured, and their scores in a row's statistics."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from inspect_clinical._files import digest
from inspect_clinical.scorers.text_metrics import METRICS


class Scorer(NamedTuple):
    """A statistic, and the judge or the metric's model behind it. Two judges are never pooled."""

    name: str
    model: str = ""


Scores = dict[Scorer, float | None]
"""Higher is better. None where the scorer failed."""

ROUGE = Scorer("rougeL")
JUDGED = "judged_score"
# In the order in which they are shown.
NAMES = tuple(
    dict.fromkeys(("rougeL", "finding_score", JUDGED, "judged_errors", "rougeL_unicode", *METRICS))
)


def scores_in(stats: Mapping[str, Any], metric_models: Mapping[str, str]) -> Scores:
    """Every score that a row stores."""
    scores: Scores = {}
    for name in filter(stats.__contains__, NAMES):
        model, value = "", stats[name]
        if name in (JUDGED, "judged_errors"):
            model = stats["judge"]
        elif name in metric_models:
            model = digest(metric_models[name])[:6]
        if name == "judged_errors" and value is not None:
            value = -value
        scores[Scorer(name, model)] = value
    return scores
