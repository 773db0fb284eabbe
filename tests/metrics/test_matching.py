import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspect_clinical.metrics.matching import mention_key, occurs_in, tally_drugs

SHARED = ["Buprenorphine (Suboxone)", "Naloxone (Suboxone)"]


@pytest.mark.parametrize(
    ("predicted", "gold", "expected"),
    [
        (["ALPRAZOLAM"], ["Alprazolam (Xanax)"], (1, 0, 0)),
        (["Xanax (alprazolam)"], ["Alprazolam (Xanax)"], (1, 0, 0)),
        (["Ibuprofen (Advil)"], ["Ibuprofen"], (1, 0, 0)),
        (["Alprazolam", "alprazolam", "Xanax"], ["Alprazolam (Xanax)"], (1, 1, 0)),
        (["Suboxone"], SHARED, (1, 0, 1)),
        (["Suboxone", "Buprenorphine"], SHARED, (2, 0, 0)),
        (["Obsolete", "Other (Obsolete)"], ["Felbamate (Obsolete)"], (0, 2, 1)),
        (["Rho(D) immune globulin"], ["Rho(D) Immune Globulin (Rhogam)"], (1, 0, 0)),
        (["vitamin B12"], ["Vitamin B 12"], (1, 0, 0)),
        (["Hydrocortisone"], ["Hydrocortisone Topical"], (0, 1, 1)),
        (["Aspirin (oral)"], ["Heparin (Oral)"], (0, 1, 1)),
        ([], ["Aspirin"], (0, 0, 1)),
    ],
)
def test_drugs(predicted, gold, expected):
    assert tally_drugs(predicted, gold) == dict(zip(("tp", "fp", "fn"), expected, strict=True))


@given(st.lists(st.text("aB1-é,'", min_size=1), min_size=1), st.data())
def test_any_run_of_words_occurs_in_its_sentence(words, data):
    start = data.draw(st.integers(0, len(words) - 1))
    end = data.draw(st.integers(start + 1, len(words)))
    assert occurs_in(mention_key("".join(words[start:end])), " ".join(words))


def test_part_of_a_word_does_not_occur():
    assert not occurs_in("tension", "Severe hypotension .")
