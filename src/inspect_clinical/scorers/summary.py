"""`Summary`: free text, scored against a reference. `LmEvalSummary` keeps lm-eval's rules."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from inspect_clinical._messages import BadItemError, notice_once
from inspect_clinical.baselines.text import best_summary, lead, nearest
from inspect_clinical.data.items import Item
from inspect_clinical.data.sections import without_heading
from inspect_clinical.metrics import Indices, Statistic
from inspect_clinical.metrics.unsupported import states_unsupported
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.replies.text import first_paragraph, long_enough
from inspect_clinical.scorers import structured, text_metrics
from inspect_clinical.scorers.answer import Answer, Case, Marker, Measure, MissingRule
from inspect_clinical.scorers.rows import Mark, Row, column, count, floats
from inspect_clinical.scorers.structured import SCHEMA, TEXT, Member
from inspect_clinical.scorers.text_metrics import METRICS, Batcher, ModelChoice

_LARGE_CUT_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Summary(Answer):
    """Free text, scored by ROUGE-L against the target. A missing answer scores zero.

    A row also stores whether the summary (`unsupported`) and its `reference` state a number or a
    side that the source does not.

    Attributes:
        noun: What the format's sentence calls the text.
    """

    baselines = ("constant", "lead", "nearest")
    flags: ClassVar[tuple[str, ...]] = ("capped",)

    noun: str = field(default="summary", compare=False)

    def instruction(self) -> str:
        return f"Reply with the {self.noun} alone."

    def member(self, context: Mapping[str, Any]) -> Member:
        return Member("summary", TEXT, f"the {self.noun} alone")

    def target(self, item: Item) -> str:
        if not isinstance(item.target, str) or not has_words(without_heading(item.target)):
            raise BadItemError("its target must be a text with Latin letters or digits, for ROUGE")
        return without_heading(item.target)

    def context(self, item: Item) -> dict[str, Any]:
        return {"source": item.text}

    def baseline(self, name: str, pool: Sequence[Item]) -> Callable[[Item], str]:
        if name == "lead":
            return lambda item: lead(item.text)
        # Radiologists reuse whole reports, so an equal text is an ordinary neighbour.
        return best_summary(pool) if name == "constant" else nearest(pool, apart=False)

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        from inspect_clinical.replies.prose import read_prose

        return read_prose(without_heading(text))

    def own_part(self, case: Case) -> Case:
        return case  # Any text is a summary, so nothing shows that one has ended.

    def reading(self, case: Case) -> Reading[Any]:
        return self.read(case.reply.text, case.context, case.reply.capped)

    def mark(self, case: Case) -> Mark:
        """Under a schema, the summary is the object's text, finished or not."""
        reply, name = case.reply, self.member(case.context).name
        given = structured.parse(reply.text, reply.capped) if SCHEMA in case.context else {}
        if name not in given:
            return self.mark_text(case)
        if isinstance(given[name], str):
            reply = replace(reply, text=given[name])
        else:
            status = Status.ABSTAINED if given[name] is None else Status.UNREADABLE
            reply = replace(reply, text="", failure=status)
        mark = self.mark_text(replace(case, reply=reply))
        return replace(mark, rule=mark.rule and SCHEMA)

    def mark_text(self, case: Case) -> Mark:
        """Mark a reply that is the summary itself."""
        return super().mark(case)

    def grade(self, answer: Any, case: Case) -> Mark:
        source = case.context["source"]
        overlap = METRICS["rougeL"].of(answer, case.target) if answer else 0.0
        stats = {
            "measure": "rougeL",
            "rougeL": overlap,
            "unsupported": states_unsupported(answer, source) if answer else None,
            "reference": states_unsupported(case.target, source),
            "capped": case.reply.capped,
        }
        return Mark(answer, overlap, stats)

    @cached_property
    def measures(self) -> Sequence[Measure]:
        rule = MissingRule("A missing answer scores zero.")
        return [Measure("rougeL", METRICS["rougeL"].title, rule)]

    def statistic(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        from inspect_clinical.metrics.pooled import ratios

        every, answered = floats(1 for _ in rows), floats(row.answered for row in rows)
        unsupported = floats(row.stats["unsupported"] or 0 for row in rows)
        parts = {
            "rougeL": (column(rows, "rougeL"), every),
            "rougeL_answered": (column(rows, "rougeL"), answered),
            "unsupported_number_or_side": (unsupported, answered),
            "reference_unsupported_number_or_side": (column(rows, "reference"), every),
        }
        return ratios(parts, indices, clusters)


@dataclass(frozen=True, kw_only=True)
class LmEvalSummary(Summary):
    """A summary under lm-eval's metrics, each a nanmean that leaves out missing answers.

    A row stores each metric, whether the reply was `cut` at a blank line, the metrics that read a
    `clipped` text, and the `failures` of any metric.

    Attributes:
        protocol: `lm-eval` cuts a reply at its first blank line; `clean` drops its heading.
        models: The user's choices for the neural metrics, as the fields of `ModelChoice`.
        metric_models: Each neural metric's model and checksum.
        metrics_left_out: Why each other metric does not run.
        floors: Each metric's worst score where that is below zero, as BLEURT's can be.
    """

    run_options = ("protocol", "metrics", "models", "metric_models", "metrics_left_out")
    adjustable = ("metrics", *ModelChoice._fields)
    flags = ("cut", "capped")

    protocol: str = "lm-eval"
    metrics: Sequence[str] = ("rougeL",)
    models: Mapping[str, Any] = field(default_factory=dict, compare=False)
    metric_models: Mapping[str, str] = field(default_factory=dict)
    metrics_left_out: Mapping[str, str] = field(default_factory=dict, compare=False)
    floors: Mapping[str, float] = field(default_factory=dict, repr=False)

    def context(self, item: Item) -> dict[str, Any]:
        return {}

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        if long_enough(text) and text.strip():
            return Reading(Status.ANSWERED, text)
        return Reading(Status.UNREADABLE)

    def mark_text(self, case: Case) -> Mark:
        reply, clean = case.reply, self.protocol == "clean"
        text = without_heading(reply.text) if clean else first_paragraph(reply.text)
        cut = not clean and bool(reply.text[len(text) :].strip())
        # Where the cut came first, the token cap did not end what is scored.
        kept = replace(reply, text=text, capped=reply.capped and not cut)
        mark = super().mark_text(replace(case, reply=kept))
        mark.stats |= {"cut": cut, "capped": reply.capped}
        if cut:
            mark.notes.append("Scored up to the reply's first blank line.")
        return mark

    def grade(self, answer: Any, case: Case) -> Mark:
        # lm-eval goes by length alone, so it scores a blank reply of five spaces too.
        stats: dict[str, Any] = {**dict.fromkeys(self.metrics), "clipped": [], "failures": {}}
        mark = Mark(case.reply.text, dict.fromkeys(self.metrics, math.nan), stats)
        for name in self._due(mark, case):
            if not METRICS[name].weights:
                try:
                    _record(mark, name, (METRICS[name].of(case.reply.text, case.target), False))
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
                _record(made, name, await batchers[name]((made.answer or "", case.target)))
            return made

        return mark

    def _due(self, mark: Mark, case: Case) -> Sequence[str]:
        return self.metrics if long_enough(mark.answer or "") and long_enough(case.target) else ()

    @cached_property
    def measures(self) -> Sequence[Measure]:
        def penalised(rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
            filled = [row if row.answered else at_worst(row) for row in rows]
            return self.statistic(filled, indices, clusters)

        def at_worst(row: Row) -> Row:
            return replace(row, stats={x: self.floors.get(x, 0) for x in row.stats if x in METRICS})

        sentence = (
            "As in lm-eval, a model's own figures leave out its missing answers. "
            "In comparisons a missing answer takes the worst score."
        )
        rule = MissingRule(sentence, penalised=penalised)
        return [Measure(name, METRICS[name].title, rule) for name in self.metrics]

    def statistic(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        from inspect_clinical.metrics.pooled import nanmeans

        return nanmeans({name: column(rows, name) for name in self.metrics}, indices, clusters)

    def size(self, name: str, rows: Sequence[Row]) -> int:
        return count(row for row in rows if row.stats.get(name) is not None)

    def has(self, name: str, row: Row) -> bool:
        return name in row.stats

    def failed(self, name: str, row: Row) -> bool:
        return row.answered and row.stats.get(name) is None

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

    def warnings(self, rows: Sequence[Row], figures: Mapping[str, float]) -> list[str]:
        found = []
        if figures["cut"] >= _LARGE_CUT_SHARE:
            found.append(
                f"The cut at the first blank line shortened {figures['cut']:.0%} of the replies, "
                "so these figures may score a heading or a lead-in. -T protocol=clean cuts nothing."
            )
        if figures["answered"] < 1:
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
        return replace(self, metrics=names, floors=floors)

    def adjusted(self, arguments: Mapping[str, Any]) -> Self:
        """Plan the metrics afresh, so that weights fetched since a run are used."""
        models = {name: arguments[name] for name in ModelChoice._fields if name in arguments}
        plan = text_metrics.plan_metrics(arguments.get("metrics"), ModelChoice(**models))
        for name, reason in {} if arguments.get("metrics") else plan["metrics_left_out"].items():
            notice_once(f"{name} is left out: {reason}")
        return replace(self, models=models, **plan)

    def facts(self) -> dict[str, Any]:
        own = {"metric_models": self.metric_models, "metrics_left_out": self.metrics_left_out}
        return super().facts() | own


def has_words(text: str) -> bool:
    """Whether ROUGE finds a token in a text."""
    return bool(re.search("[A-Za-z0-9]", text))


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
