"""`Label` and `LabelSet`: one, or any number, of a closed set of labels.

Their rows also store the `gold` and `predicted` labels, as lists.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from inspect_clinical._messages import BadItemError, ClinicalError, listed
from inspect_clinical.baselines.text import best_list
from inspect_clinical.data.items import Item
from inspect_clinical.metrics import Indices, Statistic
from inspect_clinical.metrics.matching import mention_key, tally
from inspect_clinical.replies.status import Reading
from inspect_clinical.replies.text import members, write_list
from inspect_clinical.replies.vocabulary import Vocabulary
from inspect_clinical.scorers import discrete
from inspect_clinical.scorers.answer import Case, Estimator
from inspect_clinical.scorers.discrete import Discrete
from inspect_clinical.scorers.rows import Mark, Row, count, floats, of_group
from inspect_clinical.scorers.structured import Member, list_of, one_of, texts_in


@dataclass(frozen=True)
class Labelled(Discrete):
    """An answer from a closed set."""

    labels: Sequence[str]
    # The labels with their other names, where a benchmark has those.
    vocabulary: Vocabulary | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.labels, str) or not isinstance(self.labels, Iterable):
            raise ClinicalError(f'Give a list of labels, as in {type(self).__name__}(["a", "b"]).')
        # A set's order changes from one process to the next, and would change the prompt.
        labels = sorted(self.labels) if isinstance(self.labels, set | frozenset) else self.labels
        object.__setattr__(self, "labels", [str(label) for label in labels])

    @cached_property
    def names(self) -> Vocabulary:
        """What a reply may call each label."""
        return self.vocabulary or Vocabulary(dict.fromkeys(self.labels, ()))

    def check(self) -> None:
        """Stop unless a reply that gives any one label is read as that label."""
        if len(set(self.labels)) < max(len(self.labels), 2):
            raise ClinicalError(f"{type(self).__name__} needs two labels or more, each given once.")
        for label in self.labels:
            if self.read(self.write(label), {}, False).answer not in (label, (label,)):
                raise ClinicalError(
                    f"A reply that gives the label {label!r} would not be read as it. Case and "
                    'punctuation do not tell labels apart: spell them in words, as in "A positive".'
                )

    def spelled(self, given: object) -> str:
        """A user's label as `labels` spells it."""
        for label in self.labels:
            if label.casefold() == str(given).strip().casefold():
                return label
        raise BadItemError(f"its target has a label other than {listed(self.labels)}")

    def details(self, rows: Sequence[Row]) -> dict[str, float]:
        from inspect_clinical.scorers.figures import estimates

        result: dict[str, float] = {}
        used = {label for row in rows for label in row.stats["gold"] + row.stats["predicted"]}
        for label in sorted(used):
            found = estimates(rows, label_estimator(label))
            found["n"] = count(row for row in rows if label in row.stats["gold"])
            result |= {name + of_group("label", label): value for name, value in found.items()}
        return result


@dataclass(frozen=True)
class Label(Labelled):
    """One of `labels`, scored by accuracy.

    Attributes:
        negative: A label that means "nothing found". With one, the measure is F1 over the others.
    """

    negative: str | None = field(default=None, kw_only=True)

    @cached_property
    def f1(self) -> str:  # type: ignore[override]
        return "" if self.negative is None else "micro_f1"

    def check(self) -> None:
        super().check()
        if self.negative not in (None, *self.labels):
            raise ClinicalError(f"negative must be one of the labels: {listed(self.labels)}.")

    def instruction(self) -> str:
        return f"{discrete.ANSWER_LINE} {listed(self.labels)}."

    def member(self, context: Mapping[str, Any]) -> Member:
        return Member("answer", one_of(list(self.labels)), listed(self.labels))

    def target(self, item: Item) -> str:
        return self.spelled(item.target)

    def write(self, value: Any) -> str:
        return f"Answer: {value}"

    def best_constant(self, pool: Sequence[Item]) -> Any:
        # With one label for all, F1 too grows with the label's count, unless F1 ignores the label.
        counts = Counter(item.target for item in pool)
        return min(counts, key=lambda label: (label == self.negative, -counts[label], label))

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        from inspect_clinical.replies.labels import read_label

        return read_label(text, self.names, cut_short=cut_short)

    def compare(self, answer: Any, case: Case) -> Mark:
        predicted, correct = [answer] if answer else [], float(answer == case.target)
        stats = {"correct": correct, "predicted": predicted, "gold": [case.target]}
        if self.negative is not None:
            stats |= tally({*predicted} - {self.negative}, {case.target} - {self.negative})
        return Mark(answer, correct, stats)


@dataclass(frozen=True)
class LabelSet(Labelled):
    """Any number of `labels`, scored by micro F1. A target is a list of them.

    Attributes:
        named: Whether the format's sentence lists the labels. If not, the prompt must.
    """

    f1 = "micro_f1"

    named: bool = field(default=True, kw_only=True, compare=False)

    def instruction(self) -> str:
        labels = "\n".join(["The labels are:", *self.labels, "", ""]) if self.named else ""
        return f"{labels}List every label that applies, {discrete.ONE_PER_LINE}"

    def member(self, context: Mapping[str, Any]) -> Member:
        among = f", among {json.dumps(self.labels, ensure_ascii=False)}" if self.named else ""
        meaning = f"the list of every label that applies{among}, and is empty if none does"
        return Member("labels", list_of(one_of(list(self.labels))), meaning)

    def to_json(self, target: Any) -> Any:
        return members(target)

    def from_json(self, value: Any, context: Mapping[str, Any]) -> Any:
        texts = texts_in(value)
        return None if texts is None else self.read(write_list(texts), context, False).answer

    def target(self, item: Item) -> str:
        given = set(map(self.spelled, discrete.listed_target(item.target)))
        return write_list(label for label in self.labels if label in given)

    def best_constant(self, pool: Sequence[Item]) -> Any:
        return write_list(best_list([members(item.target) for item in pool], mention_key))

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        from inspect_clinical.replies.labels import read_label_set

        return read_label_set(text, self.names, cut_short=cut_short)

    def compare(self, answer: Any, case: Case) -> Mark:
        predicted, gold = list(answer or ()), members(case.target)
        counts = tally(set(predicted), set(gold))
        return discrete.list_mark(answer, {"predicted": predicted, "gold": gold, **counts})


def label_estimator(label: str) -> Estimator:
    """One label's `f1`, `precision` and `recall`."""

    def statistic(rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        from inspect_clinical.metrics.pooled import ratios

        gold, said = (floats(label in row.stats[x] for row in rows) for x in ("gold", "predicted"))
        hits = gold * said
        parts = {"f1": (2 * hits, gold + said), "precision": (hits, said), "recall": (hits, gold)}
        return ratios(parts, indices, clusters)

    return statistic
