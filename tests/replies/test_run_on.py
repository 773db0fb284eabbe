"""Run-ons that only the prompt gives away. The others are among the cases in the fixtures."""

from functools import partial

import pytest

from inspect_clinical.replies.choice import read_choice
from inspect_clinical.replies.lists import read_list
from inspect_clinical.replies.named import read_probabilities
from inspect_clinical.replies.quantities import read_hours, read_probability
from inspect_clinical.replies.run_on import without_run_on
from inspect_clinical.scorers.answer import Case
from inspect_clinical.scorers.entities import Drugs
from inspect_clinical.scorers.reply import Reply

INTRODUCTION = "Below is the record of a patient's first 48 hours in an intensive care unit (ICU)."
PULSE = "Heart rate (/min): h1-3: 80, 82, 85"
ASK = 'What is the risk?\nEnd your reply with one line: "Probability: " and then your estimate.'
ICU = f"{INTRODUCTION}\n\nAge: 70\n{PULSE}\n\n{ASK}"
FEW_SHOT = f"{ICU} Probability: 0.5\n\n{ICU}\n\nProbability: 0.6\n\n{ICU}"
DRUGS = "Name the drugs that are commonly given for this disease.\n\nDisease: Gout\n\nList them."
MENTIONS = "Find every mention of a disease in this sentence.\n\nSentence: He has gout .\n\nGo on."
EXAM = "Choose the one best answer to this exam question.\n\nQuestion: Which drug?\n\nA. Iron"
NOTE = "Note: She is frail.\n\nWill she be readmitted within thirty days?"
choice = partial(read_choice, options=["Iron", "Zinc", "Copper"])
named = partial(read_probabilities, names=["Shock", "Sepsis"])


@pytest.mark.parametrize(
    ("read", "prompt", "own", "invented"),
    [
        (read_probability, ICU, "Probability: 0.1", f"{ICU}\n\nProbability: 0.8"),
        (read_probability, FEW_SHOT, "Probability: 0.1", f"{ICU} Probability: 0.8"),
        (read_probability, ICU, "The risk of death is 10%.", INTRODUCTION.replace("48", "7")),
        (read_probability, ICU, "0.1", "Heart rate (/min): h1-3: 130\n\nProbability: 0.8"),
        (read_probability, ICU, "Probability: 0.1", "**Age:** 91\n\nProbability: 0.8"),
        (read_probability, NOTE, "Probability: 0.1", "Note: He is fit.\n\nProbability: 0.8"),
        (read_hours, ICU, "Remaining hours: 20", f"{INTRODUCTION}\n\nRemaining hours: 300"),
        (named, ICU, "Shock: 0.1\n\nSepsis: 0.2", f"{INTRODUCTION}\n\nShock: 0.8"),
        (named, ICU.replace("48", "43.4"), "Shock: 0.1", f"{INTRODUCTION}\n\nShock: 0.8"),
        (read_list, DRUGS, "colchicine", "Disease: Asthma\n\nsalbutamol"),
        (read_list, DRUGS, "colchicine", f"{DRUGS}\nsalbutamol"),
        (read_list, MENTIONS, "None", "Sentence: She has asthma .\n\nasthma"),
        (choice, EXAM, "Answer: B", f"{EXAM}\n\nAnswer: C"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_invented_case_is_cut(read, prompt, own, invented, newline):
    reply = f"{own}\n\n{invented}".replace("\n", newline)
    assert without_run_on(reply, prompt, read) == own.replace("\n", newline)


@pytest.mark.parametrize(
    ("read", "prompt", "reply"),
    [
        (read_probability, ICU, f"{ICU}\n\nProbability: 0.2"),
        (read_probability, ICU, f"Probability: 0.1\n\nBut see:\n\n{PULSE}\n\nProbability: 0.2"),
        (read_probability, ICU, "The risk is 10%.\n\nAge: 70, which is old\n\nProbability: 0.2"),
        (read_probability, ICU, f"The risk is about 10%.\n\n{ASK}\n\nProbability: 0.2"),
        (read_probability, FEW_SHOT, "Probability: 0.1\n\nIt is worse.\n\nProbability: 0.2"),
        (read_list, MENTIONS, f"{MENTIONS}\n\ngout"),
        (read_list, MENTIONS, "**Analysis**\n\nSentence: He has gout .\n\ngout"),
        (read_list, DRUGS, "Disease: Gout\n\ncolchicine"),
        (choice, EXAM, f"{EXAM}\nB. Zinc\nC. Copper\n\nAnswer: C"),
        (choice, EXAM, "At a glance, zinc is best.\n\nQuestion: Which drug?\n\nAnswer: C"),
    ],
)
def test_restating_and_quoting_are_not_cut(read, prompt, reply):
    assert without_run_on(reply, prompt, read) == reply


@pytest.mark.parametrize(
    ("reply", "context", "status"),
    [
        ("Iron\nZinc\n" * 4 + "Ir", {}, "answered"),
        ("1. Iron\n" + "".join(f"{n}. Zinc\n" for n in range(2, 9)) + "9. Zi", {}, "answered"),
        ('{"items": [' + '"Iron", "Zinc", ' * 4 + '"Ir', {"schema": {}}, "answered"),
        ('{"items": [\n' + '"Iron",\n"Zinc",\n' * 4 + '"Ir', {"schema": {}}, "answered"),
        ("This is a disease.\n\n" * 7 + "This", {}, "unreadable"),
        ("Iron\nZinc\nIron\nZinc\nCopp", {}, "truncated"),
        ("Iron\n" * 9 + "Zinc\nCopp", {}, "truncated"),
    ],
)
def test_a_loop_is_the_models_doing_and_not_the_caps(reply, context, status):
    mark = Drugs().mark(Case(Reply(reply, capped=True), ["Iron"], context))
    assert (mark.status, mark.answer) == (status, "Iron\nZinc" if status == "answered" else None)
