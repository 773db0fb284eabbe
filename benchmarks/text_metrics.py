"""ROUGE-L and BERTScore against the packages that define them. It needs roberta-large."""

import json
import random
import sys
from pathlib import Path

import torch
from _timing import target, timed
from bert_score import BERTScorer
from rouge_score.rouge_scorer import RougeScorer
from transformers import AutoTokenizer

from inspect_clinical.data import weights
from inspect_clinical.metrics.lexical import rouge_l
from inspect_clinical.metrics.neural.encoders import BertScore, quiet_transformers
from inspect_clinical.tasks.repsum.reports import load_reports

ORACLE = Path(__file__).parents[1] / "tests/fixtures/repsum/metrics.jsonl"

# As many pairs as the scorer gathers into one batch.
PAIRS = 128


def rouge():
    words = " ".join(item.text for item in load_reports("sample").items).split()
    generator = random.Random(0)
    pairs = [[" ".join(generator.choices(words, k=500)) for _ in range(2)] for _ in range(30)]
    scorer = RougeScorer(["rougeL"])
    slow, expected = timed(lambda: [scorer.score(b, a)["rougeL"].fmeasure for a, b in pairs])
    fast, found = timed(lambda: [rouge_l(a, b) for a, b in pairs], repeats=3)
    assert max(abs(a - b) for a, b in zip(found, expected, strict=True)) < 1e-12
    detail = f"{slow / len(pairs) * 1e3:.1f} ms to {fast / len(pairs) * 1e3:.2f} ms a pair"
    return [target("ROUGE-L, times faster", slow / fast, at_least=50, detail=detail)]


def distinct_pairs():
    """Invented pairs in which no text recurs, so that none is saved by being encoded once."""
    seen, pairs = set(), []
    for row in map(json.loads, ORACLE.read_text("utf-8").strip().split("\n")):
        pair = row["prediction"], row["reference"]
        if row["case"] == "composed" and len({*pair} - seen) == 2:
            seen.update(pair)
            pairs.append(pair)
    return pairs[:PAIRS]


def bert_score():
    folder = weights.find_weights(weights.BERT_SCORE) or weights.fetch_weights(weights.BERT_SCORE)
    with quiet_transformers():
        package = BERTScorer(model_type=str(folder), num_layers=17, device="cpu")
    # Without this the package's values shift on transformers 5.
    package._tokenizer = AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
    pairs = distinct_pairs()
    package.score(["Warm up."], ["Warming up."])
    slow, expected = timed(lambda: [float(package.score([a], [b])[2]) for a, b in pairs])
    results = []
    for dtype, goal, tolerance in (("float32", 1.3, 1e-5), ("bfloat16", 4, 5e-3)):
        if dtype == "bfloat16" and not torch.cpu._is_avx512_bf16_supported():
            print("skipped bfloat16: this processor does not have it")
            continue
        ours = BertScore(folder, dtype=dtype)
        ours(pairs[:2])
        fast, found = timed(lambda scorer=ours: scorer(pairs))
        error = max(abs(a - b) for (a, _), b in zip(found, expected, strict=True))
        assert error < tolerance, error
        detail = f"{slow:.1f} s to {fast:.1f} s for {len(pairs)} pairs, differing by {error:.0e}"
        name = f"BERTScore in {dtype}, times faster"
        results.append(target(name, slow / fast, at_least=goal, detail=detail))
    return results


if __name__ == "__main__":
    torch.set_num_threads(1)
    sys.exit(not all(rouge() + bert_score()))
