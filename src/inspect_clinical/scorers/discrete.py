"""What the answers that are right or wrong share: accuracy, pooled F1 and stated confidence.

A row stores `measure`, the headline's name, and `correct`; `tp`, `fp` and `fn` if there is an F1;
and `confidence` if it was asked for.
"""

import random
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inspect_clinical._messages import BadItemError
from inspect_clinical.data.items import Item
from inspect_clinical.metrics import Indices, Statistic
from inspect_clinical.replies.text import exact, write_list
from inspect_clinical.scorers import structured
from inspect_clinical.scorers.answer import Answer, Case, Estimator, Measure, MissingRule
from inspect_clinical.scorers.rows import Mark, Row, column, floats
from inspect_clinical.scorers.structured import SCHEMA, Member

ANSWER_LINE = (
    'You may explain first. Give your answer on a line of the form "Answer: X", where X is'
)
ONE_PER_LINE = 'one per line and with no other text. If there is none, reply "None".'

# A baseline's confidence is its share of right answers on at most this many training items.
_TRIALS = 500


@dataclass(frozen=True, kw_only=True)
class Discrete(Answer):
    """An answer that is right or wrong."""

    run_options = ("confidence",)
    inputs = ("correct", "tp", "fp", "fn")
    # The headline's name if it is F1, from counts pooled over all samples, and not accuracy.
    f1 = ""

    confidence: bool = False  # Whether the prompt asked how sure the model is.

    @abstractmethod
    def compare(self, answer: Any, case: Case) -> Mark:
        """Grade an answer, or None, whatever its confidence."""

    def other_members(self) -> list[Member]:
        return [structured.CONFIDENCE] if self.confidence else []

    def from_json(self, value: Any, context: Mapping[str, Any]) -> Any:
        # Where no schema is enforced, a value may still be a label in other words, or an option.
        if not isinstance(value, str):
            return None
        return self.read(self.write(value), context, False).answer

    def grade(self, answer: Any, case: Case) -> Mark:
        from inspect_clinical.replies.quantities import read_confidence

        mark = self.compare(answer, case)
        mark.stats["measure"] = self.headline.name
        if self.confidence:
            text = case.reply.text
            if SCHEMA in case.context and (given := structured.parse(text)):
                text = f"Confidence: {given.get(structured.CONFIDENCE.name)}"
            stated = read_confidence(text, cut_short=case.reply.capped).answer
            mark.stats["confidence"] = None if answer is None else stated
        return mark

    def baseline(self, name: str, pool: Sequence[Item]) -> Callable[[Item], str]:
        reply = super().baseline(name, pool)
        if not self.confidence:
            return reply
        trials = random.Random(0).sample(pool, min(len(pool), _TRIALS))
        hits = sum(
            set(reply(item).split("\n")) == set(self.write(item.target).split("\n"))
            for item in trials
        )
        return lambda item: f"{reply(item)}\nConfidence: {exact(round(hits / len(trials), 3))}"

    @cached_property
    def measures(self) -> Sequence[Measure]:
        if not (name := self.f1):
            return [Measure("accuracy", "accuracy", MissingRule("A missing answer scores zero."))]

        def strict(rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
            statistic = self.statistic(rows, indices, clusters)
            return lambda counts: {name: statistic(counts)[f"{name}_strict"]}

        sentence = (
            "A missing answer is an empty set. A verdict must also hold with each of the winner's "
            "missing answers counted as at least one error."
        )
        return [Measure(name, name.replace("_f1", " F1"), MissingRule(sentence, worst=strict))]

    def support(self, name: str, rows: Sequence[Row]) -> int:
        """F1 ignores a sample with nothing to find and nothing found."""
        counted = [x for x in rows if any(x.stats.get(tally) for tally in ("tp", "fp", "fn"))]
        return self.units(counted if name == self.f1 else rows)

    def standing(self, measure: Measure) -> Estimator:
        return measure.missing.worst or self.statistic

    def statistic(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        import numpy as np

        from inspect_clinical.metrics.pooled import calibration, ratios

        stats, name, every = rows[0].stats, self.headline.name, np.ones(len(rows))
        answered, correct = floats(row.answered for row in rows), column(rows, "correct")
        parts = {}
        if "tp" in stats:
            tp, fp, fn = (column(rows, each) for each in ("tp", "fp", "fn"))
            size = 2 * tp + fp + fn
            parts = {
                name: (2 * tp, size),
                "precision": (tp, tp + fp),
                "recall": (tp, tp + fn),
                f"{name}_answered": (2 * tp, size * answered),
                # Where there is nothing to find, a failure costs F1 nothing. Here it is one error.
                f"{name}_strict": (2 * tp, np.maximum(size, 1 - answered)),
            }
            if "f1" in stats:
                parts["mean_f1"] = (column(rows, "f1"), every)
            if "unsupported" in stats:
                parts["unsupported_entities"] = (column(rows, "unsupported"), tp + fp)
        parts |= {"accuracy": (correct, every), "accuracy_answered": (correct, answered)}
        if "confidence" not in stats:
            return ratios(parts, indices, clusters)
        confidence = column(rows, "confidence")
        parts["confidence_stated"] = (1.0 - np.isnan(confidence), answered)
        pooled = ratios(parts, indices, clusters)
        calibrated = calibration(confidence, correct, indices, clusters)
        return lambda counts: pooled(counts) | calibrated(counts)


def list_mark(items: Sequence[str] | None, stats: dict[str, Any]) -> Mark:
    """The mark of a list that has been tallied. Its value is the sample's own F1."""
    errors = stats["fp"] + stats["fn"]
    # No answer is an empty set, but it is not the answer "none".
    correct = float(items is not None and not errors)
    value = 2 * stats["tp"] / (2 * stats["tp"] + errors) if errors else correct
    return Mark(None if items is None else write_list(items), value, {**stats, "correct": correct})


def listed_target(target: object) -> list[str]:
    """The texts of a user's list, each on one line and without repeats."""
    if not isinstance(target, list | tuple | set | frozenset) or not all(
        isinstance(text, str) and text.strip() for text in target
    ):
        raise BadItemError('its target must be a list of texts, such as ["a", "b"], or []')
    texts = target if isinstance(target, list | tuple) else sorted(target)
    return list(dict.fromkeys(" ".join(text.split()) for text in texts))
