import pytest
import torch
import transformers
from support import tiny
from support.needs import missing
from support.runs import oracle

from inspect_clinical import ClinicalError
from inspect_clinical.data import weights
from inspect_clinical.metrics.neural.encoders import BertScore, Bleurt
from inspect_clinical.metrics.neural.f1_radgraph import F1Radgraph, partial_reward

PAIRS = [("no effusion", "small left effusion"), ("clear lungs, normal heart", "lungs are clear")]


@pytest.mark.slow
def test_bert_score_with_roberta_large_equals_lm_eval():
    folder = weights.find_weights(weights.BERT_SCORE) or missing("roberta-large: `make models`")
    rows = [row for row in oracle("metrics.jsonl") if not row["too_short"]]
    values, clipped = zip(
        *BertScore(folder)([(row["prediction"], row["reference"]) for row in rows]), strict=True
    )
    assert values == pytest.approx([row["bert_score"] for row in rows], abs=1e-5)
    mean = oracle("aggregate.json")["bert_score"]["mean"]
    assert sum(values) / len(values) == pytest.approx(mean, abs=1e-5)
    assert all(flag for flag, row in zip(clipped, rows, strict=True) if "512" in row["case"])


def test_bert_score_on_a_folder_without_a_length_limit(tmp_path):
    scorer = BertScore(tiny.bert(tmp_path, transformers.BertModel))
    long = "effusion " * 3000
    assert scorer([(long, long), ("     ", "effusion")]) == [(pytest.approx(1), True), (0, False)]
    alone = [scorer([pair])[0][0] for pair in PAIRS]
    assert [value for value, _ in scorer(PAIRS)] == pytest.approx(alone, abs=1e-6)


def test_bleurt_puts_the_reference_first(tmp_path):
    folder = tiny.bert(tmp_path, transformers.BertForSequenceClassification)
    model = transformers.BertForSequenceClassification.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    expected = [
        model(**tokenizer(reference, prediction, return_tensors="pt")).logits.item()
        for prediction, reference in PAIRS
    ]
    scorer = Bleurt(folder)
    assert [value for value, _ in scorer(PAIRS)] == pytest.approx(expected, abs=1e-5)
    assert scorer([PAIRS[0][::-1]])[0][0] != pytest.approx(expected[0], abs=1e-3)


def test_bleurt_keeps_255_pieces_of_the_reference_and_254_of_the_prediction(tmp_path):
    folder = tiny.bert(tmp_path, transformers.BertForSequenceClassification)
    model = transformers.BertForSequenceClassification.from_pretrained(folder).eval()
    pieces = ["[CLS]", *["r"] * 255, "[SEP]", *["p"] * 254, "[SEP]"]
    expected = model(
        torch.tensor([[tiny.VOCABULARY.index(piece) for piece in pieces]]),
        token_type_ids=torch.tensor([[0] * 257 + [1] * 255]),
    ).logits.item()
    assert Bleurt(folder)([("p " * 400, "r " * 300)]) == [(pytest.approx(expected, abs=1e-6), True)]


def test_bleurt_refuses_an_encoder_without_its_head(tmp_path):
    with pytest.raises(ClinicalError, match="no weights for classifier"):
        Bleurt(tiny.bert(tmp_path, transformers.BertModel))


def test_radgraph_reward_equals_lm_eval():
    rows = oracle("radgraph_reward.jsonl")
    ours = [partial_reward(row["hypothesis"], row["reference"]) for row in rows]
    assert ours == pytest.approx([row["partial"] for row in rows], abs=1e-12)


def test_radgraph_equals_the_package_on_a_tiny_model(tmp_path, capsys):
    from radgraph import F1RadGraph

    pairs = [*PAIRS, ("mild left basal opacity and tube", "mild left basal opacity or line")]
    with weights.radgraph_root(tiny.radgraph(tmp_path)) as root:
        ours = [value for value, _ in F1Radgraph(root)(pairs)]
    assert capsys.readouterr().out == ""
    package = F1RadGraph("partial", model_type="radgraph-xl", model_cache_dir=str(tmp_path))
    predictions, references = map(list, zip(*pairs, strict=True))
    assert ours == package(refs=references, hyps=predictions)[1]
    assert any(0 < value < 1 for value in ours)


def published(entry):
    # Not `missing`: the test machines cannot download these, so no run is promised them.
    return weights.find_weights(entry) or pytest.skip(f"run `inspect-clinical fetch {entry.name}`")


@pytest.mark.slow
def test_bleurt_gives_the_values_on_its_model_card(any_data):
    pairs = [("hi universe", "hello world"), ("bye world", "hello world")]
    values = [value for value, _ in Bleurt(published(weights.BLEURT))(pairs)]
    assert values == pytest.approx([1.0327, 0.2055], abs=1e-3)


@pytest.mark.slow
def test_radgraph_gives_the_value_in_its_readme(any_data):
    pairs = [
        ("no acute cardiopulmonary abnormality",) * 2,
        (
            "et tube terminates 2 cm above the carina and bibasilar opacities",
            "endotracheal tube is present and bibasilar opacities likely represent mild "
            "atelectasis",
        ),
    ]
    with weights.radgraph_root(published(weights.RADGRAPH)) as root:
        values = [value for value, _ in F1Radgraph(root)(pairs)]
    assert sum(values) / 2 == pytest.approx(2 / 3)
