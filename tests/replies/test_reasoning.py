import pytest

from inspect_clinical.replies.reasoning import without_reasoning


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>a\n\nb</think>\n\nClear.", "Clear."),
        ("maybe 0.9</think>0.2", "0.2"),
        ("<think>maybe 0.9", ""),
        ("[THINK]a[/THINK]B", "B"),
        ("\n\nNo tags, so nothing is stripped. ", "\n\nNo tags, so nothing is stripped. "),
    ],
)
def test_reasoning_is_dropped(reply, answer):
    assert without_reasoning(reply) == answer
