"""`LmEvalSummary`: an impression under lm-eval's rules, or under the clean protocol."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from inspect_clinical._messages import notice_once
from inspect_clinical.metrics import Indices, Statistic
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.replies.text import first_paragraph, long_enough
from inspect_clinical.scorers import findings, scripts, text_metrics
from inspect_clinical.scorers.answer import Case, Marker, Measure, MissingRule
from inspect_clinical.scorers.rows import Mark, Row, column
from inspect_clinical.scorers.scripts import script_stats
from inspect_clinical.scorers.summary import Summary, has_words
from inspect_clinical.scorers.text_metrics import METRICS, Batcher, ModelChoice

# A protocol constant from EleutherAI/lm-evaluation-harness (MIT), task mimic_repsum 1.4, at commit
# 4e7e0d47f33bc71070c1d38394bafbb52b117163.
QUESTION = "Given the findings: {findings}.\nSummarize the findings."

_LARGE_CUT_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class LmEvalSummary(Summary):
    """A summary under lm-eval's metrics, each a nanmean that leaves out missing answers.

    A row stores each metric, whether the reply was `cut` at a blank line, the metrics that read a
    `clipped` text, and the `failures` of any metric.

    Attributes:
        protocol: `lm-eval` cuts a reply at its first blank line; `clean` unwraps it.
        models: The user's choices for the neural metrics, as the fields of `ModelChoice`.
        metric_models: Each neural metric's model and checksum.
        metrics_left_out: Why each other metric does not run.
        floors: Each metric's worst score where that is below zero, as BLEURT's can be.
    """

    run_options = ("protocol", "metrics", "models", "metric_models", "metrics_left_out", "findings")
    adjustable = ("protocol", "metrics", *ModelChoice._fields)
    flags = ("cut", "capped", "unwrapped")

    findings: bool = True
    protocol: str = "lm-eval"
    metrics: Sequence[str] = ("rougeL",)
    models: Mapping[str, Any] = field(default_factory=dict, compare=False)
    metric_models: Mapping[str, str] = field(default_factory=dict)
    metrics_left_out: Mapping[str, str] = field(default_factory=dict, compare=False)
    floors: Mapping[str, float] = field(default_factory=dict, repr=False)

    def source(self, case: Case) -> str:
        """A log from before version 3 has it only in its prompt."""
        if "source" in case.context:
            return super().source(case)
        before, _, after = QUESTION.partition("{findings}")
        return case.reply.question.rpartition(before)[2].partition(after)[0]

    def can_score(self, text: str) -> bool:
        """Whether a reply or a reference is one. "NAD" is too short for lm-eval."""
        return has_words(text) if self.protocol == "clean" else long_enough(text)

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        if self.protocol == "clean":
            return super().read(text, context, cut_short)
        if long_enough(text) and text.strip():
            return Reading(Status.ANSWERED, text)
        return Reading(Status.UNREADABLE)

    def mark(self, case: Case) -> Mark:
        mark = super().mark(case)
        if self.findings:
            mark.value["finding_score"] = mark.stats["finding_score"]
        return mark

    def mark_text(self, case: Case) -> Mark:
        from inspect_clinical.replies.unwrap import unwrap

        reply, seen = case.reply, {"cut": False, "capped": case.reply.capped}
        if self.protocol == "clean":
            text, seen["unwrapped"] = unwrap(reply.text, impression=True)
        else:
            text = first_paragraph(reply.text)
            seen["cut"] = bool(reply.text[len(text) :].strip())
        # Where the cut came first, the token cap did not end what is scored.
        kept = replace(reply, text=text, capped=reply.capped and not seen["cut"])
        mark = super().mark_text(replace(case, reply=kept))
        mark.stats |= seen
        if seen["cut"]:
            mark.notes.append("Overlap is scored up to the reply's first blank line.")
        return mark

    def grade(self, answer: Any, case: Case) -> Mark:
        # lm-eval goes by length alone, so it scores a blank reply of five spaces too.
        stats: dict[str, Any] = {**dict.fromkeys(self.metrics), "clipped": [], "failures": {}}
        reference = self._reference(case)
        stats |= script_stats(case.reply.text, reference) if self.metrics else {}
        mark = Mark(case.reply.text, dict.fromkeys(self.metrics, math.nan), stats)
        for name in self._due(mark, case):
            if not METRICS[name].weights:
                try:
                    _record(mark, name, (METRICS[name].of(case.reply.text, reference), False))
                except Exception as error:  # A scorer that raises would drop the sample unseen.
                    _record(mark, name, error)
        return mark

    def marker(self) -> Marker:
        choice = ModelChoice(**self.models)
        neural = [name for name in self.metrics if METRICS[name].weights]
        batchers = {name: Batcher(text_metrics.load_metric(name, choice)[0]) for name in neural}

        async def mark(case: Case) -> Mark:
            made = self.mark(case)
            for name in filter(batchers.__contains__, self._due(made, case)):
                _record(
                    made, name, await batchers[name]((made.answer or "", self._reference(case)))
                )
            return made

        return mark

    def _reference(self, case: Case) -> str:
        from inspect_clinical.replies.unwrap import as_scored

        return as_scored(case.target, True) if self.protocol == "clean" else case.target

    def _due(self, mark: Mark, case: Case) -> Sequence[str]:
        if self.protocol == "clean" and scripts.NAME in mark.stats:
            return ()
        return self.metrics if all(map(self.can_score, (mark.answer or "", case.target))) else ()

    @cached_property
    def overlaps(self) -> Sequence[Measure]:
        def penalised(rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
            filled = [row if row.answered else at_worst(row) for row in rows]
            return self.overlap(filled, indices, clusters)

        def at_worst(row: Row) -> Row:
            return replace(row, stats={x: self.floors.get(x, 0) for x in row.stats if x in METRICS})

        sentence = (
            "As in lm-eval, a model's own figures leave out its missing answers. "
            "In comparisons a missing answer takes the worst score."
        )
        rule = MissingRule(sentence, penalised=penalised)
        return [Measure(name, METRICS[name].title, rule) for name in self.metrics]

    def overlap(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        from inspect_clinical.metrics.pooled import nanmeans

        return nanmeans({name: column(rows, name) for name in self.metrics}, indices, clusters)

    def details(self, rows: Sequence[Row]) -> dict[str, float]:
        from inspect_clinical.metrics.bootstrap import cluster_indices
        from inspect_clinical.metrics.pooled import standard_error

        indices, _ = cluster_indices([row.cluster for row in rows])
        result: dict[str, float] = {}
        for name in self.metrics:
            result[f"{name}_n"] = self.size(name, rows)
            result[f"{name}_stderr"] = standard_error(column(rows, name), indices)
            if METRICS[name].clips:
                clipped = sum(name in row.stats["clipped"] for row in rows)
                result[f"{name}_clipped"] = clipped / len(rows)
        return result | {"metric_failures": sum(len(row.stats["failures"]) for row in rows)}

    def objection(self, measure: Measure, ahead: Sequence[Row], behind: Sequence[Row]) -> str:
        if not measure.clinical and _cut_share(behind) >= _LARGE_CUT_SHARE:
            return "the cut at a blank line shortened many replies of the one that trails"
        return super().objection(measure, ahead, behind)

    def cautions(self, rows: Sequence[Row]) -> list[str]:
        found = super().cautions(rows)
        if self.metrics and (share := _cut_share(rows)) >= _LARGE_CUT_SHARE:
            found.append(
                f"was cut at the first blank line, which shortened {share:.0%} of its replies. Its "
                "overlap may be that of a heading or a lead-in, so no overlap verdict goes "
                "against it: -T protocol=clean cuts nothing, in `run` or in `rescore`"
            )
        return found

    def warnings(self, rows: Sequence[Row], figures: Mapping[str, float]) -> list[str]:
        found = []
        if self.metrics and figures["answered"] < 1:
            found.append(
                f"{1 - figures['answered']:.1%} of the samples have no answer. As in lm-eval, the "
                "means leave them out, which can flatter a model."
            )
        if failed := sorted({name for row in rows for name in row.stats["failures"]}):
            found.append(
                f"{', '.join(failed)} failed on some samples, which its mean leaves out. The "
                "replies are in the log, with each cause: `inspect-clinical rescore LOG` tries "
                "again."
            )
        return found

    def shared_rules(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {"protocol": self.protocol}

    def joined(self, rows: Sequence[Row]) -> Self:
        names = [name for name in METRICS if any(name in row.stats for row in rows)]
        floors = {name: min(0, *(row.stats.get(name) or 0 for row in rows)) for name in names}
        return replace(super().joined(rows), metrics=names, floors=floors)

    def adjusted(self, arguments: Mapping[str, Any]) -> Self:
        """Plan the metrics afresh, so that weights fetched since a run are used."""
        models = {name: arguments[name] for name in ModelChoice._fields if name in arguments}
        asked = [name.lower() for name in arguments.get("metrics") or ()]
        plan = text_metrics.plan_metrics(arguments.get("metrics"), ModelChoice(**models))
        plan["findings"] = not asked or not {findings.NAME, "all"}.isdisjoint(asked)
        for name, reason in {} if asked else plan["metrics_left_out"].items():
            notice_once(f"{name} is left out: {reason}")
        protocol = arguments.get("protocol", self.protocol)
        return replace(self, protocol=protocol, models=models, **plan)

    def facts(self) -> dict[str, Any]:
        own = {"metric_models": self.metric_models, "metrics_left_out": self.metrics_left_out}
        return super().facts() | own


def _cut_share(rows: Sequence[Row]) -> float:
    return sum(bool(row.stats.get("cut")) for row in rows) / max(len(rows), 1)


def _record(mark: Mark, name: str, outcome: tuple[float, bool] | Exception) -> None:
    """Add a metric's value and whether its text was clipped, or else its failure."""
    if isinstance(outcome, Exception):
        cause = mark.stats["failures"][name] = f"{type(outcome).__name__}: {outcome}"[:500]
        mark.notes.append(f"{name} failed: {cause}")
        return
    value, clipped = outcome
    mark.value[name], mark.stats[name] = value, None if math.isnan(value) else value
    if clipped:
        mark.stats["clipped"].append(name)
        mark.notes.append(f"{name} read only the start of a long text.")
