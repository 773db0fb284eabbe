"""`constant` and `nearest` for ClinicBench's choices, labels and lists."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from string import ascii_uppercase
from typing import Any

from inspect_clinical.baselines import text
from inspect_clinical.baselines.provider import Answerer, Reference
from inspect_clinical.data.clinicbench.cells import members
from inspect_clinical.data.clinicbench.datasets import DATASETS, Dataset
from inspect_clinical.data.items import Item
from inspect_clinical.metrics.matching import drug_key, generic_name, mention_key
from inspect_clinical.replies.writing import write_confidence, write_list

# A baseline's confidence is its share of right answers on at most this many training items.
_TRIALS = 500


def fit(name: str, reference: Reference, **model_args: Any) -> Answerer:
    """Fit a baseline on the pool or, without one, on the evaluated items."""
    dataset, options = DATASETS[reference.dataset], dict(reference.options)
    confidence = options.pop("confidence")
    reference = replace(reference, options=options)
    if dataset.kind == "summary":
        return text.fit(name, reference, **model_args)
    data = text.checked_data(name, reference, model_args)
    pool = text.checked_pool(name, data, data.pool or data.items)
    if name == "constant":
        fixed = best_fixed(dataset, pool)
        predict: text.Predictor = lambda item: fixed  # noqa: E731
    else:
        predict = nearest(pool)
    ending = f"\n{write_confidence(_hit_rate(predict, pool))}" if confidence else ""
    questions = {item.id: replace(item, answer="") for item in data.items}
    return lambda row: dataset.written(predict(questions[row])) + ending


def best_fixed(dataset: Dataset, pool: Sequence[Item]) -> str:
    """The one answer that scores best on the pool, by the dataset's own measure.

    It is not chosen again without each item: on a balanced set, that would always pick the label
    that the item does not have.
    """
    if dataset.kind in ("choice", "label"):
        # With one label for all, F1 too grows with the label's count, unless F1 ignores the label.
        counts = Counter(item.answer for item in pool)
        return min(counts, key=lambda answer: (answer == dataset.negative, -counts[answer], answer))
    drugs = dataset.kind == "drugs"
    names = [generic_name(x) if drugs else x for item in pool for x in members(item.answer)]
    key = drug_key if drugs else mention_key
    spellings = {key(name): name for name in sorted(names)}
    ranked = Counter(sorted(map(key, names))).most_common()
    # The best set of any size holds the commonest names, so only the size is to be found.
    hits = accumulate(count for _, count in ranked)
    scores = [2 * tp / (size * len(pool) + len(names)) for size, tp in enumerate(hits, 1)]
    size = scores.index(max(scores)) + 1 if scores else 0
    return write_list(spellings[name] for name, _ in ranked[:size])


def nearest(pool: Sequence[Item]) -> text.Predictor:
    """The answer of the most similar item that has another cluster and another wording."""
    find = text.neighbour(pool, apart=True)

    def predict(item: Item) -> str:
        other = find(item)
        if other is None or not item.options:
            return other.answer if other else ""
        # A letter means little in another question, so the option's text goes first.
        index = ascii_uppercase.index(other.answer)
        options = [option.casefold() for option in item.options]
        if (answer := other.options[index].casefold()) in options:
            index = options.index(answer)
        return ascii_uppercase[index % len(options)]

    return predict


def _hit_rate(predict: text.Predictor, pool: Sequence[Item]) -> float:
    trials = random.Random(0).sample(pool, min(len(pool), _TRIALS))
    hits = sum(
        set(predict(replace(item, answer="")).split("\n")) == set(item.answer.split("\n"))
        for item in trials
    )
    return round(hits / len(trials), 3)
