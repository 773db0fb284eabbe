"""Models' published replies are read as they are labelled."""

import pytest
from inspect_ai import eval as run_eval
from support import real_replies
from support.runs import figures, scripted

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("group", real_replies.GROUPS)
def test_accuracy(data_folder, group):
    names, right, misread = real_replies.GROUPS[group]
    shares = real_replies.shares(real_replies.load(data_folder, *names))
    assert 100 * shares["right"] >= right
    assert 100 * shares["misread"] <= misread


@pytest.mark.parametrize(("model", "correct"), [("gpt-4-32k", 1055), ("gpt-35-turbo-16k", 819)])
def test_published_medqa_replies_replayed_through_the_task(real_data, model, correct):
    def letters(text):
        return "".join(filter(str.isalpha, text))

    rows = real_replies.load(real_data, f"complete/medqa-{model}")
    replies = {letters(row["question"]): row["reply"] for row in rows}

    def reply(prompt):
        return replies[letters(prompt.partition("Question: ")[2].rpartition("\n\nA. ")[0])]

    task, arguments = "inspect_clinical/clinicbench_medqa", {"options": 4}
    (log,) = run_eval(
        task, scripted(reply), task_args=arguments, log_realtime=False, log_samples=False
    )
    assert figures(log)["accuracy"] == pytest.approx(correct / 1273)
