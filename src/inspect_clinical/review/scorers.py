"""The scorers whose agreement with people is measured, and their scores in a row's statistics."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from inspect_clinical._files import digest
from inspect_clinical.scorers import scripts
from inspect_clinical.scorers.text_metrics import METRICS


class Scorer(NamedTuple):
    """A statistic, and the judge or the metric's model behind it. Two judges are never pooled."""

    name: str
    model: str = ""


Scores = dict[Scorer, float | None]
"""Higher is better. None where the scorer failed."""

ROUGE = Scorer("rougeL")
# Present where it stands in for ROUGE-L, which reads no other script than the Latin.
ANY_SCRIPT = Scorer(scripts.NAME)
JUDGED = "judged_score"
# In the order in which they are shown.
NAMES = tuple(dict.fromkeys((ROUGE.name, "finding_score", JUDGED, "judged_errors", *METRICS)))


def scores_in(stats: Mapping[str, Any], metric_models: Mapping[str, str]) -> Scores:
    """Every score that a row stores."""
    scores: Scores = {}
    for name in ("finding_score", *METRICS):
        if name in stats:
            model = digest(metric_models[name])[:6] if name in metric_models else ""
            scores[Scorer(name, model)] = stats[name]
    if ANY_SCRIPT.name in stats:
        scores[ROUGE] = scores[ANY_SCRIPT] = stats[ANY_SCRIPT.name]
    if "judge" in stats:
        for name, sign in ((JUDGED, 1), ("judged_errors", -1)):
            # A jury that lacks a member is another jury.
            failed = stats["judge_failed"] or stats.get("judged_errors") is None
            scores[Scorer(name, stats["judge"])] = None if failed else sign * stats[name]
    return scores
