"""The models behind `constant`, `lead` and `nearest`. None learns from its item's own cluster."""

import random
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate
from string import ascii_uppercase

from inspect_clinical._messages import ClinicalError
from inspect_clinical.data.items import Item

LEAD_SENTENCES = 2
# The best summary is sought among this many, on this many training items.
_CANDIDATES = 500
_REFERENCES = 3000

Predictor = Callable[[Item], str]
"""From an item to its predicted target; empty if there is nothing to go by."""


def lead(text: str) -> str:
    """The first sentences. A list's `1.` and a decimal point do not end one."""
    sentences = re.split(r"(?<=[.!?])(?<!^\d\.)(?<![.:] \d\.) ", " ".join(text.split()))
    return " ".join(sentences[:LEAD_SENTENCES])


def best_summary(pool: Sequence[Item]) -> Predictor:
    """The training target with the highest mean ROUGE-L against the training targets."""
    from inspect_clinical.metrics.lexical import rouge_l_matrix

    references = random.Random(0).sample(pool, min(len(pool), _REFERENCES))
    counts = Counter(item.target for item in references)
    candidates: list[str] = [target for target, _ in counts.most_common(_CANDIDATES)]
    scores = rouge_l_matrix(candidates, [item.target for item in references])
    totals = scores.sum(axis=1)
    clusters = _places(references, lambda item: item.cluster)

    def predict(item: Item) -> str:
        own = clusters.get(item.cluster, [])
        theirs = Counter(references[index].target for index in own)
        allowed = [i for i, target in enumerate(candidates) if counts[target] > theirs[target]]
        overlap = totals - scores[:, own].sum(axis=1)
        return candidates[max(allowed, key=lambda i: overlap[i])] if allowed else ""

    return predict


def best_list(targets: Sequence[Sequence[str]], key: Callable[[str], str]) -> list[str]:
    """The one list with the highest micro F1 against these lists. Equal keys are one name."""
    names = [name for target in targets for name in target]
    spellings = {key(name): name for name in sorted(names)}
    ranked = Counter(sorted(map(key, names))).most_common()
    # The best set of any size holds the commonest names, so only the size is to be found.
    hits = accumulate(count for _, count in ranked)
    scores = [2 * tp / (size * len(targets) + len(names)) for size, tp in enumerate(hits, 1)]
    size = scores.index(max(scores)) + 1 if scores else 0
    return [spellings[name] for name, _ in ranked[:size]]


def nearest(pool: Sequence[Item], apart: bool) -> Predictor:
    """The target of the item that is most alike, by TF-IDF over words and word pairs.

    With `apart`, items of the very same wording are passed over too.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectorizer = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True)
    try:
        index = vectorizer.fit_transform(item.text for item in pool).T.tocsr()
    except ValueError:
        raise ClinicalError("baseline/nearest found no words in the training texts.") from None
    clusters = _places(pool, lambda item: item.cluster)
    twins = _places(pool, Item.wording) if apart else {}

    def predict(item: Item) -> str:
        similarity = (vectorizer.transform([item.text]) @ index).toarray()[0]
        similarity[clusters.get(item.cluster, []) + twins.get(item.wording(), [])] = -1
        # Rounded, so that the first of equals wins on every machine.
        best = int(similarity.round(9).argmax())
        if similarity[best] < 0:
            return ""
        return _same_option(item, pool[best]) if item.options else str(pool[best].target)

    return predict


def _same_option(item: Item, other: Item) -> str:
    """A letter means little in another question, so the option's text goes first."""
    index = ascii_uppercase.index(other.target)
    options = [option.casefold() for option in item.options]
    if (text := other.options[index].casefold()) in options:
        index = options.index(text)
    return ascii_uppercase[index % len(options)]


def _places(pool: Sequence[Item], key: Callable[[Item], Hashable]) -> dict[Hashable, list[int]]:
    places: dict[Hashable, list[int]] = {}
    for index, item in enumerate(pool):
        places.setdefault(key(item), []).append(index)
    return places
