"""A summary's clinical errors, by the findings that rules read in it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from inspect_clinical.metrics import Indices, Statistic
from inspect_clinical.scorers.answer import Measure, MissingRule
from inspect_clinical.scorers.checks import Check, Parts
from inspect_clinical.scorers.rows import Row

NAME = "findings"
"""What `-T metrics=` calls these figures."""

ERRORS = {
    "missed": "a missed finding",
    "invented": "an invented finding",
    "contradicted": "a contradicted finding",
    "wrong_side": "a wrong side",
    "wrong_severity": "a wrong severity",
}
NOT_CHEST = "the references are not English chest reports"
# The rules know 20 findings of the chest, and would take any other report for a normal one.
_CHEST_SHARE = 0.8
_STRAY_SHARE = 0.02  # Up to this many may be chest reports that are too terse to tell.


def finding_stats(summary: str | None, reference: str, source: str) -> tuple[dict[str, Any], str]:
    """A row's statistics, and the sentence that names its errors. None is a missing answer."""
    from inspect_clinical.findings.errors import compare, is_english_chest_report, with_impression
    from inspect_clinical.replies.unwrap import headed_impression

    found = compare(summary or "", reference, source)
    if impression := headed_impression(summary or ""):
        found = with_impression(found, impression, reference, source)
    stats = {
        "finding_score": found.score if summary else 0.0,
        "any_error": bool(found.errors) or not summary,
        **{kind: [x.name for x in found.errors if x.kind == kind] for kind in ERRORS},
        "missed_unstated": found.unstated,
        "called_normal": found.called_normal,
        "reference_findings": list(found.reference),
        "reply_findings": list(found.reply) if summary else None,
        "chest": is_english_chest_report(reference, source),
    }
    named = "; ".join(f"{x.kind.replace('_', ' ')}: {x.text}" for x in found.errors)
    return stats, f"Clinical errors: {named}." if named else ""


class Findings(Check):
    """Precision and recall go by the reference alone. An error must also go against the source."""

    figures = (
        *("finding_f1", "finding_precision", "finding_recall", "finding_score", "any_error"),
        *ERRORS,
        "called_normal",
    )

    def __init__(self) -> None:
        sentence = "A missing answer misses every finding, and counts as a summary with an error."
        score = partial(Measure, missing=MissingRule(sentence, worst=self._at_worst), clinical=True)
        share = partial(score, lower_is_better=True)
        self.leading = [
            score("finding_f1", "finding F1"),
            share("any_error", "the share with a clinical error"),
        ]
        self.measures = [
            *self.leading,
            score("finding_score", "finding score"),
            score("finding_precision", "finding precision", minor=True),
            score("finding_recall", "finding recall", minor=True),
            *(share(x, f"the share with {words}", minor=True) for x, words in ERRORS.items()),
            share("called_normal", "the share of abnormal studies called normal", minor=True),
        ]

    def covers(self, row: Row) -> bool:
        return "finding_score" in row.stats

    def parts(self, stats: Mapping[str, Any]) -> Parts:
        if "finding_score" not in stats:
            return {}
        due, said = {*stats["reference_findings"]}, {*(stats["reply_findings"] or ())}
        hits, normal = len(due & said), stats["called_normal"]
        return {
            "finding_f1": (2 * hits, len(due) + len(said)),
            "finding_precision": (hits, len(said)),
            "finding_recall": (hits, len(due)),
            "finding_score": (stats["finding_score"], 1),
            **{name: (bool(stats[name]), 1) for name in ("any_error", *ERRORS)},
            **({} if normal is None else {"called_normal": (normal, 1)}),
        }

    def _at_worst(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        """Silence invents nothing, so here a missing answer has an error of every kind."""
        wrong = {"reply_findings": [""], **dict.fromkeys(ERRORS, True)}
        stats = [
            {**x.stats, **wrong} if x.stats.get("reply_findings") is None else x.stats for x in rows
        ]
        return self.pooled(list(map(self.parts, stats)), indices, clusters)

    def objection(self, rows: Sequence[Row]) -> str:
        chest = [row.stats["chest"] for row in rows if self.covers(row)]
        return NOT_CHEST if sum(chest) < _CHEST_SHARE * len(chest) else ""

    def cautions(self, rows: Sequence[Row]) -> list[str]:
        chest = [row.stats["chest"] for row in rows if self.covers(row)]
        if chest.count(False) <= _STRAY_SHARE * len(chest):
            return []
        effect = "its errors on those are misread"
        if self.objection(rows):
            effect = "its finding figures mean little and get no verdict"
        return [
            f"has references that are not English chest reports ({chest.count(False):,} of "
            f"{len(chest):,}), so {effect}: check such summaries with --model-role grader=MODEL"
        ]

    def undefined(self, rows: Sequence[Row]) -> dict[str, str]:
        found = {}
        if not any(row.stats.get("reply_findings") for row in rows):
            found["finding_precision"] = "no reply states a finding"
        if not any(row.stats.get("reference_findings") for row in rows):
            names = ["finding_recall", *(["finding_f1"] if found else [])]
            found |= dict.fromkeys(names, "no reference states a finding")
        if all(row.stats.get("called_normal") is None for row in rows):
            found["called_normal"] = "no reference is abnormal"
        return found


FINDINGS = Findings()
