import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.runs import oracle

from inspect_clinical.data.sections import clean_sections, lm_eval_sections, without_heading
from inspect_clinical.tasks.prompt import Template
from inspect_clinical.tasks.repsum import QUESTION

pieces = st.sampled_from(["FINDINGS", "Impression", ":", "\n", "     ", "**", ". ", "İ", "HISTORY"])


def test_every_document_is_parsed_as_lm_eval_parses_it():
    for row in oracle("parser.jsonl"):
        findings, target = lm_eval_sections(row["extractive_notes_summ"])
        assert (Template(QUESTION).fill({"findings": findings}), target) == (
            row["prompt"],
            row["target"],
        )


@pytest.mark.parametrize(
    "report",
    [
        "FINDINGS: Clear. IMPRESSION: Normal.",
        "Findings: Clear. Impression: Normal.",
        "IMPRESSION:     Normal.\r\nFINDINGS:\r\n\r\n  Clear.",
        "Findings\nClear.\n\nConclusion\nNormal.\n",
        "**Findings:** Clear.\n**Impression:** Normal.",
        "FINDINGS: Clear.\nIMPRESSION AND RECOMMENDATIONS: Normal.",
        "FINDINGS: Clear.\nIMPRESSION/PLAN: Normal.\nCONCLUSION: Done.",
        "## Findings\nClear.\n## Impression\nNormal.",
        "HISTORY: Prior findings: none.\nFINDINGS: Clear.\nIMPRESSION: Normal.\nNOTIFICATION: No.",
        "CLINICAL IMPRESSION: Flu.\nFINDINGS: Clear.\nIMPRESSION: Normal. Electronically signed X",
        "FINDINGS: Clear.\nCOMPARISON: None.\nIMPRESSION(S): Normal.\nRECOMMENDATION(S): None.",
    ],
)
def test_clean_sections_follow_real_headings(report):
    assert clean_sections(report) == ("Clear.", "Normal.")


def test_prose_and_organ_headings_do_not_end_a_clean_section():
    findings = "LUNGS: An impression on the trachea.\nOTHER FINDINGS: None.     Normal heart."
    impression = "These findings suggest goitre.\n\nNo pneumonia."
    assert clean_sections(f"FINDINGS: {findings}\nIMPRESSION: {impression}") == (
        findings,
        impression,
    )
    assert clean_sections("FINDINGS AND IMPRESSION: Normal.") == ("", "")
    items = "CT HEAD FINDINGS: No change since the last\nexamination\nin May."
    assert clean_sections(f"FINDINGS: Clear.\nIMPRESSION:\n{items}").impression == items
    assert clean_sections("Pathfinding left a good impression.") == ("", "")


@pytest.mark.parametrize(
    "heading",
    ["", "IMPRESSION: ", "**Impression:**\n\n", "### Summary\n", "Summary:\nImpression: "],
)
def test_a_reply_loses_its_heading_only(heading):
    assert without_heading(heading + "Findings suggest edema.") == "Findings suggest edema."


@given(st.lists(pieces | st.text(max_size=5)).map("".join))
def test_any_text_parses_into_parts_of_itself(text):
    for part in (*lm_eval_sections(text), *clean_sections(text), without_heading(text)):
        assert part in text


@pytest.mark.parametrize(
    ("impression", "expected"),
    [
        ("Left effusion, discussed with Dr. X at 10:00, and cardiomegaly.", None),
        ("Dr. Smith was notified of the right pneumothorax at 10:00. Rib fracture.", None),
        ("Pneumothorax. Dr. Smith was notified of the pneumothorax at 10:00.", "Pneumothorax."),
    ],
)
def test_a_note_of_a_call_stays_if_it_alone_names_a_finding(impression, expected):
    found = clean_sections(f"FINDINGS: As follows below the line.\nIMPRESSION: {impression}")
    assert found.impression == (expected or impression)
