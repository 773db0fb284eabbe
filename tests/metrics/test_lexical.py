import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from support.runs import oracle

from inspect_clinical.metrics.lexical import bleu, rouge_l, rouge_l_matrix, rouge_n

texts = st.lists(st.sampled_from(["no", "No", "left", "2.5", "é", "-", "a", "\n"]), max_size=90)


def test_every_pair_equals_lm_eval():
    rows = [row for row in oracle("metrics.jsonl") if not row["too_short"]]
    assert len(rows) == 220
    for row in rows:
        pair = row["prediction"], row["reference"]
        ours = [bleu(*pair), rouge_n(*pair, 1), rouge_n(*pair, 2), rouge_l(*pair)]
        theirs = [row[name] for name in ("bleu", "rouge1", "rouge2", "rougeL")]
        expected = [math.nan if value is None else value for value in theirs]
        assert ours == pytest.approx(expected, abs=1e-12, nan_ok=True), row["id"]


@given(texts.map(" ".join), texts.map(" ".join))
def test_rouge_equals_rouge_score(prediction, reference):
    expected = RougeScorer(["rouge1", "rouge2", "rougeL"]).score(reference, prediction)
    pair = prediction, reference
    ours = [rouge_n(*pair, 1), rouge_n(*pair, 2), rouge_l(*pair)]
    assert ours == pytest.approx([score.fmeasure for score in expected.values()], abs=1e-12)
    assert rouge_l_matrix([prediction], ["x", reference])[0, 1] == pytest.approx(ours[2])
