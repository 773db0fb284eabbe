"""BLEU and ROUGE for one pair of texts, as lm-eval computes them, and for other scripts."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import regex
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist
from rouge_score.tokenize import tokenize
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from inspect_clinical.metrics import Floats

# lm-eval reports this in place of a BLEU of exactly 0.
ZERO_BLEU = 1e-5

_TOKENIZER_13A = Tokenizer13a()
# These scripts put no space between words, so each character is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"(?V1)[[{_UNSPACED}]&&\p{{L}}]\p{{M}}*|(?:[[\p{{L}}\p{{N}}]--[[{_UNSPACED}]&&\p{{L}}]]\p{{M}}*)+"
)
_OTHER_LETTER = regex.compile(r"(?V1)[\p{L}--\p{Latin}]")


def bleu(prediction: str, reference: str) -> float:
    """Case-sensitive sentence BLEU-4 without smoothing; NaN if either text has no token."""
    ours, theirs = (_TOKENIZER_13A(text).split() for text in (prediction, reference))
    if not ours or not theirs:
        return math.nan
    matches = [_matches(ours, theirs, order) for order in range(1, 5)]
    if not all(matches):
        return ZERO_BLEU
    log_precision = sum(math.log(count / (len(ours) - i)) for i, count in enumerate(matches)) / 4
    brevity = min(0.0, 1 - len(theirs) / len(ours))
    return math.exp(log_precision) * math.exp(brevity) or ZERO_BLEU


def rouge_n(prediction: str, reference: str, order: int) -> float:
    """The ROUGE-N F-measure on rouge-score's tokens, without stemming."""
    ours, theirs = _rouge_tokens([prediction, reference])
    sizes = (max(len(tokens) - order + 1, 1) for tokens in (ours, theirs))
    return 2 * _matches(ours, theirs, order) / sum(sizes)


rouge_1, rouge_2 = partial(rouge_n, order=1), partial(rouge_n, order=2)


def rouge_l(prediction: str, reference: str) -> float:
    """The ROUGE-L F-measure on rouge-score's tokens, without stemming."""
    return _lcs_f(*_rouge_tokens([prediction, reference]))


def unicode_rouge_l(prediction: str, reference: str) -> float:
    """ROUGE-L on the words of any script. On ASCII text it equals `rouge_l`."""
    return _lcs_f(*_numbered(map(_words, (prediction, reference))))


def is_other_script(text: str) -> bool:
    """Whether over a third of a text's words are lost on ROUGE. A Greek unit or two are not."""
    if text.isascii():
        return False
    words = [word for word in _words(text) if not word.isdigit()]
    return 3 * sum(bool(_OTHER_LETTER.search(word)) for word in words) > len(words)


def rouge_l_matrix(predictions: Sequence[str], references: Sequence[str]) -> Floats:
    """ROUGE-L of every prediction (rows) against every reference (columns)."""
    tokens = _rouge_tokens([*predictions, *references])
    ours, theirs = tokens[: len(predictions)], tokens[len(predictions) :]
    common = cdist(ours, theirs, scorer=LCSseq.similarity, dtype=np.int32)
    sizes = np.add.outer([len(t) for t in ours], [len(t) for t in theirs])
    return np.asarray(2 * common / np.maximum(sizes, 1), dtype=np.float64)


def _rouge_tokens(texts: Sequence[str]) -> list[list[int]]:
    return _numbered(tokenize(text, None) for text in texts)


def _words(text: str) -> list[str]:
    return list(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def _numbered(texts: Iterable[Sequence[str]]) -> list[list[int]]:
    # Numbers, because rapidfuzz would compare words by their hashes.
    ids: dict[str, int] = {}
    return [[ids.setdefault(word, len(ids)) for word in words] for words in texts]


def _lcs_f(ours: Sequence[int], theirs: Sequence[int]) -> float:
    # rouge-score fills the whole table in Python; rapidfuzz takes 64 cells a step.
    return 2 * LCSseq.similarity(ours, theirs) / max(len(ours) + len(theirs), 1)


def _matches(ours: Sequence[object], theirs: Sequence[object], order: int) -> int:
    first, second = (
        Counter(zip(*(tokens[i:] for i in range(order)), strict=False)) for tokens in (ours, theirs)
    )
    return (first & second).total()
