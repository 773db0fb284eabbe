"""A judge's figures, which are computed here from the facts and errors that it listed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from inspect_clinical.metrics import Floats, Indices, Statistic
from inspect_clinical.scorers.answer import Measure, MissingRule
from inspect_clinical.scorers.checks import Check, Parts
from inspect_clinical.scorers.rows import Row, floats

Judgement = dict[str, Any]
"""One juror's on one summary: `matched` and `errors`, or else a `failure`; and what it spent."""

SPENT = ("input_tokens", "output_tokens", "cost")
_NO_SUMMARY = {"judged_score": 0.0, "judged_significant_error": 1.0, "judge_failed": 0.0}


def judged_stats(judgements: Sequence[Judgement]) -> dict[str, Any]:
    """A row's statistics. With no judgement at all, there was no summary to judge.

    A jury's score is the mean of those of its jurors that gave a verdict. It finds a significant
    error if most of them do, and a tie counts as half.
    """
    if not judgements:
        return dict(_NO_SUMMARY)
    verdicts = [x for x in judgements if "failure" not in x]
    stats: dict[str, Any] = {
        "judge": judgements[0]["panel"],
        **dict.fromkeys(("judged_score", "judged_significant_error", "judged_errors")),
        "judge_failed": 1 - len(verdicts) / len(judgements),
    }
    for name in SPENT:
        known = [x[name] for x in judgements if x[name] is not None]
        stats[f"judge_{name}"] = sum(known) if known else None
    if failures := [x["failure"] for x in judgements if "failure" in x]:
        stats["judge_failure"] = failures[0]
    if not verdicts:
        return stats
    grave = [[e["kind"] for e in x["errors"] if e["significant"]] for x in verdicts]
    counts = [(len(x["matched"]), len(kinds)) for x, kinds in zip(verdicts, grave, strict=True)]
    votes = fmean(map(bool, grave))
    by_kind = Counter(kind for kinds in grave for kind in kinds)
    return stats | {
        "judged_score": fmean(a / (a + b) if a + b else 1.0 for a, b in counts),
        "judged_significant_error": votes if votes == 0.5 else float(votes > 0.5),
        "judged_errors": fmean(map(len, grave)),
        "judge_dropped": sum(x["dropped"] for x in verdicts),
        "judged_kinds": {kind: count / len(verdicts) for kind, count in sorted(by_kind.items())},
    }


def explain(judgement: Judgement) -> str:
    """A judgement, for the log viewer."""
    if "failure" in judgement:
        return f"The judge {judgement['judge']} failed: {judgement['failure']}."
    errors = [
        f'{x["kind"].replace("_", " ")}{"" if x["significant"] else " (minor)"}: "{x["quote"]}"'
        for x in judgement["errors"]
    ]
    dropped = judgement["dropped"]
    left_out = f" Left out for a quote that is not in the texts: {dropped}." if dropped else ""
    return f"The judge {judgement['judge']} found {'; '.join(errors) or 'no error'}.{left_out}"


def judges_part(stats: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a row's statistics that came from a judge."""
    return {name: value for name, value in stats.items() if "judge" in name}


def judges(rows: Sequence[Row]) -> list[str]:
    """The labels of the judges or juries of some rows."""
    return sorted({row.stats["judge"] for row in rows if "judge" in row.stats})


class Judged(Check):
    """A failed judgement is in no figure but `judge_failed`."""

    figures = tuple(_NO_SUMMARY)

    def __init__(self) -> None:
        rule = MissingRule("A missing answer scores zero, and counts as a significant error.")
        self.leading = [Measure("judged_score", "the judge's score", rule, clinical=True)]
        title = "the share in which the judge finds a significant error"
        error = Measure(
            "judged_significant_error", title, rule, lower_is_better=True, clinical=True
        )
        self.measures = [*self.leading, error]

    def covers(self, row: Row) -> bool:
        return "judge" in row.stats

    def parts(self, stats: Mapping[str, Any]) -> Parts:
        return {name: (stats[name], 1) for name in self.figures if stats.get(name) is not None}

    def statistic(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        """The judged summaries stand for the unjudged, or missing answers would gain in weight."""
        import numpy as np

        from inspect_clinical.metrics.pooled import ratios

        written = floats("judged_errors" in row.stats for row in rows)
        shares = ratios({"": (written, floats(map(self.covers, rows)))}, indices, clusters)
        parts = [self.parts(x.stats) if "judged_errors" in x.stats else {} for x in rows]
        means = self.pooled(parts, indices, clusters)

        def measure(counts: Floats) -> dict[str, Floats]:
            share, found = shares(counts)[""], means(counts)
            return {
                name: share * np.where(share == 0, 0, found[name]) + (1 - share) * missing
                for name, missing in _NO_SUMMARY.items()
            }

        return measure

    def failed(self, row: Row) -> bool:
        # A jury without its strictest member is another jury.
        return bool(row.stats.get("judge_failed", 1))

    def objection(self, rows: Sequence[Row]) -> str:
        return "they were checked by different judges" if len(judges(rows)) > 1 else ""

    def cautions(self, rows: Sequence[Row]) -> list[str]:
        found = []
        if any(row.stats.get("self_judged") for row in rows):
            found.append("is its own judge, and models favour their own text: choose another")
        if causes := Counter(filter(None, (row.stats.get("judge_failure") for row in rows))):
            found.append(
                f"has {causes.total():,} of {len(rows):,} summaries left unjudged, at no cost to "
                f"it, until `run` or `rescore` is given --model-role again: "
                f"{causes.most_common(1)[0][0]}"
            )
        if dropped := sum(bool(row.stats.get("judge_dropped")) for row in rows):
            found.append(
                f"has {dropped:,} of {len(rows):,} summaries on which an entry of the judge's is "
                "left out, since its quote is not in the texts"
            )
        if len(judges(rows)) > 1:
            found.append("was checked by several judges, whose scores its figures mix")
        if 0 < (judged := sum(map(self.covers, rows))) < len(rows):
            found.append(f"had only {judged:,} of {len(rows):,} summaries sent to the judge")
        return found

    def undefined(self, rows: Sequence[Row]) -> dict[str, str]:
        counts = [row.stats["judged_errors"] for row in rows if "judged_errors" in row.stats]
        if not counts or any(count is not None for count in counts):
            return {}
        return {measure.name: "the judge failed on every summary" for measure in self.measures}


JUDGED = Judged()
