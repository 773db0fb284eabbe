"""A summary is scored on its content, whatever a model wraps it in."""

import json
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.needs import FIXTURES

from inspect_clinical.data.own import sample_path
from inspect_clinical.data.sections import without_heading
from inspect_clinical.replies.unwrap import as_scored, unwrap
from inspect_clinical.tasks.repsum.reports import iu_xray_reports


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def assert_keeps_its_words(reference, impression):
    kept, given = as_scored(reference, impression), without_heading(reference).replace("<BR>", " ")
    assert re.findall("[A-Za-z]{2,}", kept) == re.findall("[A-Za-z]{2,}", given)


@pytest.mark.parametrize(
    "row", rows(FIXTURES / "wrapped_summaries.jsonl"), ids=lambda x: x["style"]
)
def test_model_written_replies_in_chat_styles(row):
    found = unwrap(row["reply"], row["impression"])
    assert found.text.split() == row["text"].split()
    assert found.changed == (row["reply"].split() != row["text"].split())
    assert unwrap(found.text, row["impression"]) == (found.text, False)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("reports", "impression"),
        ("hospitalization_summarization", "summary"),
        ("patient_education", "instructions"),
    ],
)
def test_a_sample_reference_loses_no_word(name, column):
    for row in rows(sample_path(f"{name}.jsonl")):
        assert_keeps_its_words(row[column], name == "reports")


@pytest.mark.slow
def test_an_iu_xray_reference_loses_no_word(real_data):
    splits, _ = iu_xray_reports("clean")
    for reference in {item.target for items in splits.values() for item in items}:
        assert_keeps_its_words(reference, True)


@pytest.mark.parametrize(
    "text",
    [
        "Fracture of rib 1. Fracture of rib 2. No effusion.",
        "BI-RADS: 1. Negative.",
        "Fractures of ribs 6 and\n7. No pneumothorax.",
        "2.5 cm nodule (series 3, image 1) and another (image 2) at T1. Stable.",
        "1 cm nodule.\n> 5 mm of shift.\n-20 HU.\n+ troponin.\n3*4 cm on T2*.",
        "Seen by Dr. ___ on ___.",
        "A. fib.\nB. fragilis in the blood.",
    ],
)
def test_clinical_numbers_and_signs_are_no_marks(text):
    assert as_scored(text, True) == text
    assert unwrap(text, True) == unwrap(text, False) == (text, False)


def test_only_a_bare_heading_is_empty():
    assert unwrap("**Impression:**\n\n", True).text == ""
    assert unwrap("Sure! Here is the summary:", True).text == "Sure! Here is the summary:"


FINDINGS = st.lists(
    st.sampled_from(
        ["No effusion", "3 mm nodule at T4", "Fracture of rib 2", "Edema is mild", "Нет выпота"]
    ),
    min_size=1,
    max_size=4,
)


@settings(derandomize=True, max_examples=150)
@given(
    FINDINGS,
    st.sampled_from(["", "Sure! ", "Here is the summary:\n\n", "Based on the findings, "]),
    st.sampled_from(["", "**Impression:** ", "### Summary\n", "Summary of Findings\n\n"]),
    st.sampled_from(["{x}.", "{n}. {x}.", "{n}) {x}.", "({n}) **{x}**.", "- {x}.", "• *{x}.*"]),
    st.sampled_from([" ", "\n", "\r\n\r\n"]),
    st.sampled_from(["", "\n\nI hope this helps!", " Let me know if you need more detail."]),
    st.booleans(),
)
def test_no_wrapper_changes_the_words(findings, lead_in, heading, form, gap, closing, impression):
    body = gap.join(form.format(n=n, x=x) for n, x in enumerate(findings, 1))
    found = unwrap(lead_in + heading + body + closing, impression)
    assert found.text.split() == " ".join(f"{x}." for x in findings).split()


PIECES = [
    *("Impression", "FINDINGS:", "Summary", "Explanation:", "Disclaimer:", "Sure!", "Here is"),
    *("Let me know.", "Given the findings:", "Summarize the findings.", "[Name]", "<summary>"),
    *("1. ", "2. ", "a) ", "**", "*", "- ", "#", '"', "```", ":", ".", " ", "\n", "{", "</s>"),
]


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from([*PIECES, " edema "]), max_size=12).map("".join), st.booleans())
def test_any_reply_settles_and_keeps_some_of_its_content(reply, impression):
    text = unwrap(reply, impression).text
    assert unwrap(text, impression) == (text, False)
    assert text or "edema" not in reply


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit", [*PIECES, "Impression:\n", "the ", "Note: ", "_a", "| ", "> ", "Dr "]
)
def test_a_hostile_reply_takes_linear_time(unit):
    def seconds(size):
        started = time.process_time()
        unwrap(unit * (size // len(unit)) + "x", True)
        return time.process_time() - started

    assert seconds(200_000) < 30 * seconds(20_000) + 0.2
