"""Each distinct text is encoded once in a command, counted at the models themselves."""

import errno
import tempfile
import tracemalloc

import pytest
import transformers
from click.testing import CliRunner
from inspect_ai.log import read_eval_log
from support import tiny
from support.runs import scores

from inspect_clinical.cli import main
from inspect_clinical.data import weights
from inspect_clinical.metrics.neural import encoders, once
from inspect_clinical.metrics.neural.f1_radgraph import F1Radgraph
from inspect_clinical.metrics.neural.once import encoding_once, encodings

REFERENCES = ["small left effusion", "lungs are clear", "mild left basal opacity or line"]
ARMS = [
    list(zip(replies, REFERENCES, strict=True))
    for replies in (["no effusion"] * 3, ["no effusion", "lungs are clear", "left basal opacity"])
]


@pytest.fixture
def encoded(monkeypatch):
    """Every row of tokens that has gone through BERTScore's or BLEURT's model."""
    outputs, seen = encoders._outputs, []

    def counted(model, rows, *args, **kwargs):
        seen.extend(map(tuple, rows))
        return outputs(model, rows, *args, **kwargs)

    monkeypatch.setattr(encoders, "_outputs", counted)
    return seen


def values(metric):
    return [value for pairs in ARMS for value, _ in metric(pairs)]


@pytest.mark.parametrize(
    ("metric", "architecture"),
    [(encoders.BertScore, "BertModel"), (encoders.Bleurt, "BertForSequenceClassification")],
)
def test_arms_share_encodings_only_inside_the_block(metric, architecture, encoded, tmp_path):
    model = metric(tiny.bert(tmp_path, getattr(transformers, architecture)))
    with encoding_once():
        shared = values(model)
    # Five distinct texts, and as it happens five distinct pairs.
    assert len(encoded) == len(set(encoded)) == 5
    encoded.clear()
    assert shared == pytest.approx(values(model), abs=1e-6)
    assert len(encoded) > len(set(encoded)) == 5


def test_radgraph_annotates_each_text_once(tmp_path):
    with weights.radgraph_root(tiny.radgraph(tmp_path)) as root:
        metric = F1Radgraph(root)
    seen = []
    metric._model.register_forward_pre_hook(lambda _, given: seen.extend(given[0]))
    with encoding_once():
        shared = values(metric)
    assert len(seen) == len(set(seen)) == 5
    assert shared == values(metric)
    assert len(seen) == 10


def test_models_do_not_share_and_an_inner_block_keeps_the_outer_ones():
    with encoding_once():
        with encoding_once():
            encodings("first", ["a"], lambda new: [1])
        assert encodings("second", ["a"], lambda new: [2]) == {"a": 2}
        assert encodings("first", ["a"], lambda new: [3]) == {"a": 1}


def test_memory_is_bounded_and_the_rest_is_kept_on_disk(monkeypatch):
    monkeypatch.setattr(once, "_IN_MEMORY", 1_000_000)
    tracemalloc.start()
    with encoding_once():
        for n in range(200):
            encodings("model", [str(n)], lambda new, n=n: [bytes([n]) * 100_000])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        kept = encodings("model", ["0", "199"], pytest.fail)
    assert kept == {"0": b"\0" * 100_000, "199": bytes([199]) * 100_000}
    assert peak < 4_000_000


@pytest.mark.parametrize("disk", ["small", "full"])
def test_what_finds_no_room_is_encoded_again(disk, monkeypatch):
    def full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(once, "_IN_MEMORY", 1500)
    if disk == "small":
        monkeypatch.setattr(once, "_OF_FREE_SPACE", 0)
    else:
        monkeypatch.setattr(tempfile, "TemporaryFile", full)
    seen = []

    def encode(new):
        seen.extend(new)
        return [text * 1000 for text in new]

    with encoding_once():
        for _ in range(2):
            assert encodings("model", "ab", encode) == {"a": "a" * 1000, "b": "b" * 1000}
    assert "".join(seen) == {"small": "abb", "full": "abab"}[disk]


def test_one_command_encodes_each_text_once(encoded, tmp_path):
    folder = tiny.bert(tmp_path / "bert", transformers.BertModel)
    words = ["run", "mimic_repsum", "--model", "baseline/lead", "--limit", "4", "-T", "data=sample"]
    words += ["-T", "metrics=bert_score", "-T", f"bert_score_model={folder}"]
    result = CliRunner().invoke(main, [*words, "--log-dir", str(tmp_path / "logs")])
    assert result.exit_code == 0, result.output
    logs = [read_eval_log(path) for path in tmp_path.glob("logs/*/*.eval")]
    assert len(logs) == 4
    texts = {x.target for log in logs for x in log.samples}
    texts |= {x.answer for log in logs for x in scores(log).values()}
    # Loading the metric tries it on two texts of its own.
    assert len(encoded) == len(texts) + 2
    assert not once.is_keeping()
