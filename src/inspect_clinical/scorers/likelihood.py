"""`Likelihood`: no reply, but how probable the model finds the target."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inspect_clinical.metrics import Indices, Statistic
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.scorers.answer import Answer, Case, Measure, MissingRule
from inspect_clinical.scorers.reply import Reply
from inspect_clinical.scorers.rows import Mark, Row, count, floats

_SUMS = ("loglikelihood", "words", "bytes")


@dataclass(frozen=True, kw_only=True)
class Likelihood(Answer):
    """The log-likelihood that the solver left in the sample's metadata, scored by perplexity."""

    version = 1
    tokens = 1
    baselines = ()
    inputs = ("loglikelihood",)

    def instruction(self) -> str:
        return ""

    def mark(self, case: Case) -> Mark:
        return super().mark(Case(Reply(), case.targets, case.context))

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        found = context.get("likelihood")
        return Reading(Status.ANSWERED if found else Status.ERRORED, found)

    def grade(self, answer: Any, case: Case) -> Mark:
        from inspect_clinical.metrics.pooled import count_words

        stats = {"words": count_words(case.target), "bytes": len(case.target.encode())}
        stats |= answer or {}
        return Mark(None, {name: stats[name] if answer else math.nan for name in _SUMS}, stats)

    @cached_property
    def measures(self) -> Sequence[Measure]:
        rule = MissingRule("Every scored sample has a likelihood.")
        names = ("word_perplexity", "byte_perplexity", "bits_per_byte")
        return [Measure(name, name.replace("_", " "), rule, lower_is_better=True) for name in names]

    def statistic(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        from inspect_clinical.metrics.pooled import perplexities

        sums = floats([row.stats[name] if row.answered else 0 for name in _SUMS] for row in rows)
        return perplexities(sums, indices, clusters)

    def size(self, name: str, rows: Sequence[Row]) -> int:
        return count(row for row in rows if row.answered)

    def failed(self, name: str, row: Row) -> bool:
        return not row.answered

    def shared_rules(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: settings.get(name) for name in ("protocol", "first_token_scored")}
