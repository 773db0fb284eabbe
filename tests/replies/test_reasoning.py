import pytest
from support.runs import output

from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.reply import reply_of

THOUGHT, ANSWER = "Maybe 0.9.\n\nAnswer: A", "Small effusion.\n\nNo change."
TEMPLATES = [
    ("<think>", "</think>\n\n"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>\n"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<unused94>thought\n", "<unused95>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|im_start|>think\n", "<|im_end|>\n<|im_start|>answer\n"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel|>analysis<|message|>", "<|end|>\n<|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ('<details type="reasoning" done="true">\n', "\n</details>\n"),
    ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n"),
    ("Okay, so I need to ", "</think>"),  # The template wrote the opening mark.
    ("## Thinking\n\n", "\n\n## Final Response\n\n"),
    ("Here is my thought process:\n", "\nHere is my response:\n"),
]
TURN_ENDS = ["<|im_end|>", "<|eot_id|>", "<end_of_turn>", "</s>", "<|return|>", "<|endoftext|>"]
TURN_ENDS += ["<｜end▁of▁sentence｜>", "<|end|>", "\n<|im_start|>user\n", "[INST]"]


@pytest.mark.parametrize(("opening", "closing"), TEMPLATES)
def test_reasoning_is_dropped_and_unfinished_reasoning_is_no_answer(opening, closing):
    reply = reply_of(output(opening + THOUGHT + closing + ANSWER))
    assert (reply.text, reply.reasoned) == (ANSWER, True)
    unfinished = reply_of(output(opening + THOUGHT, "max_tokens"))
    assert (unfinished.text, unfinished.failure, unfinished.ran_out) == ("", Status.TRUNCATED, True)


@pytest.mark.parametrize("end", TURN_ENDS)
def test_a_reply_ends_with_its_turn_even_if_the_server_went_on(end):
    reply = reply_of(output(f"{ANSWER}{end}Next case <think>x</think>Answer: C", "max_tokens"))
    assert (reply.text, reply.capped) == (ANSWER, False)


@pytest.mark.parametrize(
    "text",
    [
        f"maybe 0.9</think>{ANSWER}",
        f"<|im_start|>assistant\n{ANSWER}",
        f"<|start_header_id|>assistant<|end_header_id|>\n\n{ANSWER}<|eot_id|>",
        f"<|start_of_role|>assistant<|end_of_role|>{ANSWER}<|end_of_text|>",
        f"<Thought>a</Thought>\n<Output>\n{ANSWER}\n</Output>",
        f"[BEGIN FINAL RESPONSE]\n{ANSWER}\n[END FINAL RESPONSE]",
        f"assistant\n\n{ANSWER}",
        f"<s> {ANSWER}</s>",
        f"<think>a</think>\n<answer>\n{ANSWER}\n</answer>",
        f"<|begin_of_box|>{ANSWER}<|end_of_box|>",
        f"<|channel|>final<|message|>{ANSWER}<|return|>",
    ],
)
def test_other_leavings_of_a_template_are_dropped(text):
    assert reply_of(output(text)).text == ANSWER


@pytest.mark.parametrize(
    "text",
    [
        "\n\nNo tags, so nothing is stripped. ",
        "Analysis of the film shows an effusion.",
        "analysis of fluid is advised; finally, a CT.",
        "The physician assistant\n\nwas told.",
        "Answer: <s>A</s> B",
        "Okay, so I would give heparin.\n\nAnswer: B",
        "## Thinking\n\nHeparin is reversed by protamine.\n\nAnswer: B",
        "A nodule of <5 mm, or > 3 | 4 ribs.\n\n## Final Answer\n\nB",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert reply_of(output(text)).text == text
