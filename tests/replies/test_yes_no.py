import pytest

from inspect_clinical.replies.status import FORMAT, Status
from inspect_clinical.replies.yes_no import ONE_WORD, OTHER_WORD, Step, offer_in, read_offer


def read(*places):
    """Each place lists tokens with their probabilities, the one that was written first."""
    return read_offer(offer_in([Step(*next(iter(x.items())), list(x.items())) for x in places]))


@pytest.mark.parametrize(
    ("places", "risk", "rule"),
    [
        ([{"No": 0.6, "Yes": 0.2, "The": 0.1}], 0.25, FORMAT),
        (
            [{"Yes": 0.4, " yes": 0.1, "YES": 0.1, "No": 0.1, " no": 0.05, "NO.": 0.05}],
            0.75,
            FORMAT,
        ),
        ([{"\u0120Yes": 0.5, "\u2581yes": 0.1, "\u0120No": 0.1, "\u2581no": 0.1}], 0.75, FORMAT),
        ([{"No": 0.3, "Not": 0.2, "None": 0.2, "Now": 0.1, "Yes": 0.1, "Yet": 0.1}], 0.25, FORMAT),
        ([{"No": 1.0, "Yes": 1e-12}, {"Yes": 0.9, "No": 0.1}], 1e-12, FORMAT),
        ([{"**": 0.6, "No": 0.4}, {"Yes": 0.75, "No": 0.25}], 0.45, FORMAT),
        ([{"Answer": 1}, {":": 1}, {" No": 0.9, " Yes": 0.1}], 0.1, FORMAT),
        (
            [{"<think>": 1}, {"\u010a\u010a": 1}, {"</think>": 1}, {"No": 0.8, "Yes": 0.2}],
            0.2,
            FORMAT,
        ),
        ([{"Based": 0.7, "No": 0.15, "Yes": 0.05}, {"Yes": 1}], 0.25, OTHER_WORD),
        ([{"No": 0.99, "The": 0.005}], 0, ONE_WORD),
        ([{"Yes": 0.99, "The": 0.005}], 1, ONE_WORD),
        ([{"The": 0.7, "Yes": 0.29, "A": 0.0001}], 1, ONE_WORD),
    ],
)
def test_the_risk_is_yes_over_yes_and_no(places, risk, rule):
    found = read(*places)
    assert (found.answer, found.rule) == (pytest.approx(risk, rel=1e-9, abs=0), rule)


@pytest.mark.parametrize(
    "places",
    [
        [],
        [{"Maybe": 0.6, "Unsure": 0.3}],
        [{"Probability": 0.9, "0": 0.1}, {"Yes": 0.5, "No": 0.5}],
        [{"The": 1.0, "Yes": 0.0, "No": 0.0}],
        # Yes may be next in the list, and almost as likely.
        [{"The": 0.6, "A": 0.011, "No": 0.01}],
        # The cap came before the answer.
        [{"**": 0.98, "Yes": 0.01, "No": 0.01}],
    ],
)
def test_without_either_word_there_is_no_risk(places):
    found = read(*places)
    assert (found.status, found.answer) == (Status.UNREADABLE, None)
