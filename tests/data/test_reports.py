"""Whole reports and report columns as hospitals export them. Every text is invented."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspect_clinical.data.markup import without_markup
from inspect_clinical.data.missing import is_missing
from inspect_clinical.data.sections import OTHER_SECTIONS, clean_sections, read_report, read_row

F = "The left base is opaque. The heart is of normal size."
I = "Left basal pneumonia."  # noqa: E741
PAPERWORK = [
    "Critical result communicated to Dr. X at 14:02.",
    "Critical result communicated to Dr. X",
    "These findings were discussed with Dr. A. Okafor by Dr. Lind by telephone at 3:15 p.m. on "
    "1/2/2020, 5 minutes after discovery.",
    "Findings were relayed to\n Dr. ___ by ___ at 10:30 on ___.",
    "Dr. Okafor was notified at the time of dictation. Read back was confirmed.",
    "I discussed the findings with the referring physician.",
    "Results called to the ED at 0915.",
    "At 10:20, the above was phoned to the ward.",
    "The ordering provider was paged and acknowledged receipt.",
    "FINDINGS WERE COMMUNICATED TO DR. OKAFOR AT 9:00 AM.",
    "NOTE: Results were faxed to the office of Dr. Lind.",
    "(Discussed with Dr. Lind, 09:40)",
    "COMMENT: Result phoned to the ward at noon.",
    "Comments: Limited by rotation.",
    "NOTIFICATION: None needed.",
    "COMMUNICATION: Routine.",
    "CRITICAL RESULT: No.",
    "ADDENDUM: There is also a rib fracture.",
    "ATTESTATION: I agree.",
    "I have personally reviewed the images and agree with the resident's report.",
    "I, the attending radiologist, have reviewed the images and edited the report.",
    "As the teaching physician, I personally reviewed this study.",
    "The study and the report were reviewed by the staff radiologist.",
    "Electronically signed by: Ann Lind, MD on 01/02/2020 10:11",
    "This report has been electronically signed by Ann Lind.",
    "*** Electronically Signed ***\nAnn Lind",
    "Signed by Ann Lind",
    "Reported by: Dr A Lind, Consultant Radiologist, GMC 0000000",
    "Dictated by Ann Lind on 1/2/20\nTranscribed by BK",
    "Dictated on 01/02/2020 at 10:11",
    "Reviewed and approved by Ann Lind",
    "D: 01/02/2020 T: 01/03/2020",
    "Radiologist: Ann Lind",
    "Ann B. Lind, M.D.",
    "DR. ANN LIND",
    "Dr A Lind, Consultant Radiologist",
    "/es/ ANN LIND",
    "Workstation ID: RAD12",
    "END OF IMPRESSION",
    "**** Final Report ****",
    "______________________\nSigned by: Ann Lind",
    "Thank you for this referral.",
    "This document was created using voice recognition software.",
]
CLINICAL = [
    "Recommend that this be discussed with the surgical team.",
    "This should be discussed with the chest physician.",
    "Scarring, as discussed above, which the surgeon has seen.",
    "No cause for the pain reported by the referring physician.",
    "The so-called tram lines were seen at 10:00.",
    "Mass at 10:00 in the left breast.",
    "Tube at 5 cm. Comparison: none available. No effusion.",
    "NO CHANGE FROM THE PRIOR STUDY: STABLE EFFUSION.",
    "Verified by ultrasound. Reviewed: prior films. No mass.",
    "I reviewed the prior study. The mass has grown.",
    "DD: tumour. TR: mild. CC: no mass.",
    "Chest PA: unchanged.",
    "Hepatitis B. Cirrhosis.",
    "Nodule <3 cm and >1 cm, ~5 mm deep, 3~5 mm wide, at C3~C5.",
    "PA&lateral views, left\\right and R&D; <a few mm>.",
    "Air <b mm, measuring ~ 5 mm (~50%), mild~moderate.",
]


@pytest.mark.parametrize("paperwork", PAPERWORK)
@pytest.mark.parametrize("gap", [" ", "\n", "\r\n \r\n "])
def test_paperwork_is_no_part_of_a_reference(paperwork, gap):
    assert clean_sections(f"FINDINGS: {F}\nIMPRESSION: {I}{gap}{paperwork}") == (F, I)
    assert read_row({"findings": F, "impression": I + gap + paperwork}, None)[:2] == (F, I)


@pytest.mark.parametrize("sentence", CLINICAL)
def test_what_looks_like_paperwork_or_markup_stays(sentence):
    both = (f"{F} {sentence}", f"{I}\n{sentence}")
    assert clean_sections("FINDINGS: {}\nIMPRESSION: {}".format(*both)) == both
    assert read_row(dict(zip(("findings", "impression"), both, strict=True)), None)[:2] == both


@pytest.mark.parametrize(
    ("impression", "expected"),
    [
        ("Tension pneumothorax, discussed with Dr. Lind at 10:00.", "Tension pneumothorax."),
        ("Free air, which was communicated to Dr. Lind.", "Free air."),
        ("Free air (findings phoned to Dr. Lind).", "Free air."),
        ("Findings of free air were phoned to Dr. Lind.", "Findings of free air."),
        ("Free air\nCritical result communicated to Dr. X", "Free air"),
        ("Free air. Discussed with Dr. X. Cardiomegaly.", "Free air. Cardiomegaly."),
        ("1. Air. Dr. A. Lind was told by phone and notified.\n2. Edema.", "1. Air.\n2. Edema."),
        ("1. Free air.\n2. Findings discussed with Dr. Lind.", "1. Free air."),
        ("Total DLP: 300 mGy-cm. Air.\nPage 1 of 2\nEdema.", "Air.\nEdema."),
        ("Findings discussed with Dr. Lind; free air.", "free air."),
    ],
)
def test_a_note_of_a_call_takes_no_finding_with_it(impression, expected):
    assert clean_sections(f"FINDINGS: {F}\nIMPRESSION: {impression}").impression == expected


@pytest.mark.parametrize(
    "findings",
    [
        f"Comparison: none available. {F}",
        f"Lines are stable. Comparison: none available. {F}",
        f"Lines are stable.\nCOMPARISON: None\n{F}",
        f"Lines are stable. Technique: portable. {F}",
        f"Lines are stable. Comment: rotated film. {F}",
        f"Lines are stable.\nABDOMEN FINDINGS: {F}",
    ],
)
def test_an_aside_does_not_end_the_findings(findings):
    assert clean_sections(f"FINDINGS: {findings}\nIMPRESSION: {I}") == (findings, I)
    assert read_row({"findings": findings, "impression": I}, None).findings == findings


@pytest.mark.parametrize(
    "report",
    [
        " HISTORY:  Cough.\n \n CHEST, TWO VIEWS:  {F}\n \n IMPRESSION:  {I}\n",
        "CHEST (PA AND LAT):\nINDICATION: Cough.\nPA AND LATERAL CHEST:\n{F}\nIMPRESSION: {I}",
        "COMPARISON: None.\nPORTABLE AP CHEST, ___ AT 5:10 A.M.: {F}\nIMPRESSION: {I}",
        "HISTORY: Cough. Frontal and lateral views of the chest: {F} IMPRESSION: {I}",
        "CT CHEST WITHOUT CONTRAST: {F}\nCONCLUSION: {I}",
        "CHEST, TWO VIEWS: Taken upright.\nFINDINGS: {F}\nIMPRESSION: {I}",
        "Clinical details: Cough.\nReport: {F}\nConclusion: {I}",
        "HISTORY: Cough.\nCOMMENT: {F}\nIMPRESSION: {I}",
        "FINDINGS: {F}\nOPINION: {I}\nReported by Dr Lind",
        "FINDINGS - {F}\nIMPRESSION - {I}",
        "FINDINGS {F}\nIMPRESSION {I}",
        "WET READ: Fluid.\nPROVISIONAL FINDINGS IMPRESSION (PFI): Fluid.\nFINAL REPORT\n"
        "FINDINGS: {F}\nIMPRESSION: {I}",
        "WET READ:\nIMPRESSION: Fluid.\nFINDINGS: {F}\nIMPRESSION: {I}",
        "PRELIMINARY IMPRESSION: Fluid.\nFINDINGS: {F}\nFINAL IMPRESSION: {I}",
        "FINDINGS: {F}\nPROVISIONAL IMPRESSION: Fluid.\nIMPRESSION: {I}",
        "PRELIMINARY REPORT\nFINDINGS: Hazy.\nIMPRESSION: Fluid.\n*** FINAL REPORT ***\n"
        "FINDINGS: {F}\nIMPRESSION: {I}",
        "FINAL ADDENDUM\nIMPRESSION: Fluid.\n____\nFINAL REPORT\nFINDINGS: {F}\nIMPRESSION: {I}",
        "FINDINGS: {F}\nIMPRESSION: {I}\nADDENDUM:\nFINDINGS: Rib.\nIMPRESSION: Fracture.",
        "IMPRESSION: {I}\nFINDINGS: {F}\nADDENDUM:\nIMPRESSION: Fracture.",
        "HISTORY: Cough. Clinical impression: flu.\nFINDINGS: {F}\nIMPRESSION: {I}",
        "COMPARISON: CT. Findings: nodule. Impression: benign.\nFINDINGS: {F}\nIMPRESSION: {I}",
        "IMPRESSION: {I}\nHISTORY: Cough. Fever.\nFINDINGS: {F}\nElectronically signed by A",
        "FINDINGS: {F}\nTECHNIQUE: Two views. Upright.\n\nIMPRESSION: {I}",
        "FINDINGS: {F}\n-----------\nIMPRESSION: {I}\n===========",
        r"FINDINGS:\.br\{F}\.br\\.br\\H\IMPRESSION:\N\\.sp2\{I}\.br\Signed by A",
        r"FINDINGS:\X0D\\X0A\{F}\X0D0A\Impression\X0D\{I}",
        "Findings~{F}~~Impression~{I}~",
        "OBX|1|TX|R||FINDINGS:||||F\rOBX|2|TX|R||{F}||||F\rOBX|3|TX|R||IMPRESSION: {I}||||F",
        "<html><head><style>p {color: red}</style></head><body><h2>Findings</h2><p>{F}</p>"
        '<p class="a"><b>Impression:</b>&nbsp;{I}</p></body></html>',
        "FINDINGS:&lt;br&gt;{F}&lt;br /&gt;IMPRESSION:&#13;&#10;{I}",
        r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\b FINDINGS:\b0\par {F}\par\b Impression\b0\par {I}}",
        r"{\E\rtf1\E\ansi FINDINGS:\E\par {F}\E\par IMPRESSION:\E\tab {I}}",
        r"Findings\n{F}\r\n\r\nImpression:\t{I}\n",
        "Findings_x000D_\n{F}_x000D__x000A_Impression_x000D_{I}",
        "Findings:\u00a0{F}\u00a0Impression\u00a0:\u00a0{I}\x00",
    ],
)
def test_a_report_gives_its_own_findings_and_impression(report):
    assert clean_sections(report.replace("{F}", F).replace("{I}", I)) == (F, I)


@pytest.mark.parametrize(
    "report",
    [
        f"WET READ: {I}\nFINDINGS: {F}",
        f"FINDINGS: {F}\nPRELIMINARY IMPRESSION: {I}",
        f"FINDINGS: {F}\nIMPRESSION: As above.\nSigned by Ann Lind",
        f"FINDINGS: See impression.\nIMPRESSION: {I}",
        f"FINDINGS: N/A\nCOMPARISON: None.\nIMPRESSION: {I}",
        f"COMPARISON:\nCT chest: 1/2/2020\nIMPRESSION: {I}",
        r"{\rtf1\uc FINDINGS: Clear. IMPRESSION: Normal.}",
    ],
)
def test_a_report_without_both_sections_has_no_reference(report):
    assert read_row({"report": report}, "report").impression == ""


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        (r"PA \T\ lateral, \R\5 mm \F\ 2\S\3 \XB0\ \XC2B5\m", "PA & lateral, ~5 mm | 2^3 ° µm"),
        ("&lt;3 cm &amp;amp; &gt;1 cm<sup>3</sup>", "<3 cm & >1 cm3"),
        ("Clear.~Nodule of ~5 mm.~2. Scar~tissue", "Clear.\nNodule of ~5 mm.\n2. Scar\ntissue"),
        (r"Clear.\nno mass\tleft\right", "Clear.\nno mass\\tleft\\right"),
        (r"{\rtf1 \'e9 \u-10179?\u-8704?}", "é \U0001f600"),
    ],
)
def test_escapes_give_their_characters(written, plain):
    assert without_markup(written) == plain


def test_a_whole_report_in_a_column_of_findings_does_not_show_its_impression():
    report = f"HISTORY: Cough.\nFINDINGS: {F}\nIMPRESSION: {I}"
    assert read_row({"findings": report, "impression": report}, None)[:2] == (F, I)


def test_placeholders_are_told_from_short_sections():
    marks = "nan|NaN|NULL|(null)|None.|N/A|n.a.|#N/A|<NA>|#VALUE!|\\N|-|--|?|0|[]|nil|___| |XXXX"
    pointers = "See above.|As above|1. As described above.|Please see findings.|Not available."
    assert [x for x in f"{marks}|{pointers}".split("|") if not is_missing(x)] == []
    real = "Normal.|NAD|Negative.|No change.|No findings.|None acute.|Nil acute|Норма|正常|Na 128"
    assert [x for x in [*real.split("|"), "As above, with new edema."] if is_missing(x)] == []


def test_the_other_sections_come_from_headings_and_hold_no_opinion():
    report = (
        "EXAM: Chest, two views\nREASON FOR EXAM: Cough\nfor a week.\n"
        "CLINICAL HISTORY: Smoker. Clinical impression: pneumonia.\nTECHNIQUE: nan\n"
        f"COMPARISON: None.\n\nA likely pneumonia.\nFINDINGS: {F}\nIMPRESSION: {I}"
    )
    assert read_report(report).others == {
        "examination": "Chest, two views",
        "indication": "Cough\nfor a week.",
        "history": "Smoker.",
        "comparison": "None.",
    }
    row = {"report": report, "history": "History: Fall.<br>IMPRESSION: Flu.", "comparison": "NULL"}
    others = read_row(row, "report", OTHER_SECTIONS).others
    assert (others["history"], others["comparison"]) == ("Fall.", "None.")


WORDS = st.sampled_from(["no", "left", "effusion", "<3", "~5", "cm", "and", "T2", "5.", "mass,"])
PROSE = st.lists(WORDS, max_size=12).map(lambda words: " ".join(["Mild", *words, "edema."]))


@settings(derandomize=True, max_examples=60)
@given(PROSE, PROSE, st.sampled_from(["\n", "\r\n", "\\.br\\", "<br/>", "\\n", "~", "_x000D_"]))
def test_the_sections_do_not_depend_on_how_lines_end(findings, impression, end):
    lines = ["HISTORY: Cough.", "FINDINGS:", findings, "IMPRESSION:", impression, "Signed by A"]
    assert clean_sections(end.join(lines)) == (findings, impression)


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [
        *(" ", "\n", "~", "\\", "<p a=b ", "&", "A", "A. ", "Dr. ", "1. ", "OBX|", "\\X00", "-"),
        *("FINDINGS:", "IMPRESSION: nan\n", "Comparison: a. b. ", "AP: ", "was discussed Dr, "),
    ],
)
def test_a_hostile_report_takes_linear_time(unit):
    def seconds(size):
        started = time.process_time()
        filler = unit * (size // len(unit))
        read_report(f"FINDINGS: a{filler}x\nIMPRESSION: b{filler}x")
        read_report(f"{filler}\nIMPRESSION: b")
        return time.process_time() - started

    assert seconds(200_000) < 30 * seconds(20_000) + 0.2
