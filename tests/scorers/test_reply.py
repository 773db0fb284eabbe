import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.clinicbench import answer_of, load, mark
from support.runs import figures, output, run, scores, scripted

from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.reply import MAX_REPLY, reply_of
from inspect_clinical.tasks.clinicbench import DATASETS


@pytest.mark.parametrize(
    ("task", "arguments"),
    [
        ("mimic_repsum", {"metrics": "rougeL"}),
        ("clinicbench_medqa", {}),
        ("icu_mortality", {}),
        ("icu_phenotyping", {}),
    ],
)
def test_a_reply_past_the_limit_is_unreadable_and_says_why(task, arguments):
    reply = output("Answer: B\nProbability: 0.2\n".ljust(MAX_REPLY + 1), "max_tokens")
    log = run(task, scripted(lambda _: reply), {"limit": 1}, data="sample", **arguments)
    [score] = scores(log).values()
    assert figures(log)["unreadable"] == 1
    assert "longer than 1,000,000 characters" in score.explanation


def test_reasoning_does_not_count_towards_the_limit():
    answer = "x" * MAX_REPLY
    assert reply_of(output(f"<think>{answer}</think>{answer}")).text == answer


@pytest.fixture(scope="module")
def items():
    kinds = {type(dataset.answer): name for name, dataset in DATASETS.items()}
    return {name: load(name, data="sample").items[0] for name in kinds.values()}


PIECES = st.sampled_from(
    ["<think>", "</think>", "I cannot ", "Sorry, ", "Impression:", "Answer: ", "\n", "1.", "\ud83d"]
)


@pytest.mark.slow
@given(st.lists(PIECES | st.text(max_size=8)).map("".join), st.sampled_from(["stop", "max_tokens"]))
def test_any_text_is_scored_as_every_kind_of_answer(items, text, stop_reason):
    reply = reply_of(output(text, stop_reason))
    for name, item in items.items():
        found = mark(answer_of(name, confidence=True), item, reply)
        assert 0 <= found.value <= 1
        assert found.status is Status.ANSWERED or found.value == 0
