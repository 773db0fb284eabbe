"""`constant`, `lead` and `nearest` for text tasks."""

import random
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspect_clinical._errors import ClinicalError
from inspect_clinical.baselines.provider import Answerer, Reference
from inspect_clinical.data.catalog import load_text
from inspect_clinical.data.items import Item, TextData
from inspect_clinical.metrics.lexical import rouge_l_matrix
from inspect_clinical.replies.summary import long_enough

LEAD_SENTENCES = 2

# The best constant is sought among this many answers, on this many training items.
_CANDIDATES = 500
_JUDGES = 3000

Predictor = Callable[[Item], str]


def fit(name: str, reference: Reference, **model_args: Any) -> Answerer:
    """Fit a baseline. It never learns from the cluster of the item that it answers."""
    data = checked_data(name, reference, model_args)
    questions = {item.id: replace(item, answer="") for item in data.items}
    if name == "lead":
        return lambda row: lead(questions[row].text)
    pool = [item for item in data.pool or data.items if long_enough(item.answer)]
    predict = {"constant": constant, "nearest": nearest}[name](checked_pool(name, data, pool))
    return lambda row: predict(questions[row])


def checked_data(name: str, reference: Reference, model_args: Mapping[str, Any]) -> TextData:
    """The data that the task loaded."""
    if model_args:
        raise ClinicalError(f"baseline/{name} takes no -M arguments on this task. Remove them.")
    data = load_text(reference.dataset, reference.options)
    if data.origin.fingerprint != reference.fingerprint:
        raise ClinicalError("The data has changed since the task loaded it. Start the run again.")
    return data


def checked_pool(name: str, data: TextData, pool: Sequence[Item]) -> Sequence[Item]:
    """The pool, if every item has something in it besides its own cluster."""
    if len({item.cluster for item in pool}) < (1 if data.pool else 2):
        raise ClinicalError(
            f"baseline/{name} has nothing to learn from. Add rows marked train in a split column."
        )
    return pool


def lead(text: str) -> str:
    """The first sentences. A list's `1.` and a decimal point do not end one."""
    sentences = re.split(r"(?<=[.!?])(?<!^\d\.)(?<![.:] \d\.) ", " ".join(text.split()))
    return " ".join(sentences[:LEAD_SENTENCES])


def constant(pool: Sequence[Item]) -> Predictor:
    """The training answer with the highest mean ROUGE-L against the training answers."""
    judges = random.Random(0).sample(pool, min(len(pool), _JUDGES))
    counts = Counter(item.answer for item in judges)
    candidates = [answer for answer, _ in counts.most_common(_CANDIDATES)]
    scores = rouge_l_matrix(candidates, [item.answer for item in judges])
    totals = scores.sum(axis=1)
    members = _members(judges)

    def predict(item: Item) -> str:
        own = members.get(item.cluster, [])
        theirs = Counter(judges[index].answer for index in own)
        allowed = [counts[answer] > theirs[answer] for answer in candidates]
        merit = np.where(allowed, totals - scores[:, own].sum(axis=1), -1)
        return candidates[int(merit.argmax())] if any(allowed) else ""

    return predict


def nearest(pool: Sequence[Item]) -> Predictor:
    """The answer of the most similar item."""
    find = neighbour(pool)
    return lambda item: other.answer if (other := find(item)) else ""


def neighbour(pool: Sequence[Item], apart: bool = False) -> Callable[[Item], Item | None]:
    """Finds the item of another cluster that is most alike, by TF-IDF over words and word pairs.

    Args:
        pool: The items to choose from.
        apart: Pass over items with the very same wording too.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True)
    try:
        index = vectorizer.fit_transform(map(_words, pool)).T.tocsr()
    except ValueError:
        raise ClinicalError("baseline/nearest found no words in the training texts.") from None
    members = _members(pool)
    twins = _members(pool, Item.wording) if apart else {}

    def find(item: Item) -> Item | None:
        similarity = (vectorizer.transform([_words(item)]) @ index).toarray()[0]
        similarity[members.get(item.cluster, []) + twins.get(item.wording(), [])] = -1
        # Rounded, so that the first of equals wins on every machine.
        best = int(similarity.round(9).argmax())
        return pool[best] if similarity[best] >= 0 else None

    return find


def _words(item: Item) -> str:
    return f"{item.text} {item.evidence}"


def _members(
    pool: Sequence[Item], key: Callable[[Item], str] = lambda item: item.cluster
) -> dict[str, list[int]]:
    members: dict[str, list[int]] = {}
    for index, item in enumerate(pool):
        members.setdefault(key(item), []).append(index)
    return members
