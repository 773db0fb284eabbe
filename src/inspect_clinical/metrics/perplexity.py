"""Rolling windows and corpus perplexity, as lm-eval defines them."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from inspect_clinical.metrics.bootstrap import Floats, Indices, Statistic, cluster_sums, ratio


def rolling_windows(
    tokens: Sequence[int], prefix: int, length: int
) -> Iterator[tuple[list[int], int]]:
    """Yield (ids, n): score the last n ids, each given all before it. Every token is scored once.

    The model reads `ids[:-1]`, at most `length` tokens; a short last block gets extra context.
    """
    sequence = [prefix, *tokens]
    for start in range(0, len(tokens), length):
        end = min(start + length, len(tokens))
        yield sequence[max(0, end - length) : end + 1], end - start


def count_words(text: str) -> int:
    """Pieces between runs of whitespace. lm-eval counts the empty ones at either end too."""
    return len(re.split(r"\s+", text))


def perplexities(sums: Floats, indices: Indices, clusters: int) -> Statistic:
    """Corpus figures from each sample's (log-likelihood, words, bytes)."""
    totals = cluster_sums(sums, indices, clusters)

    def measure(counts: Floats) -> dict[str, Floats]:
        likelihood, words, size = (counts @ totals).T
        per_byte = ratio(-likelihood, size)
        with np.errstate(over="ignore"):
            return {
                "word_perplexity": np.exp(ratio(-likelihood, words)),
                "byte_perplexity": np.exp(per_byte),
                "bits_per_byte": per_byte / math.log(2),
            }

    return measure
