"""A yes-or-no answer's probability, from the tokens that a model could have begun with."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from inspect_clinical.replies.status import FORMAT, Reading, Status

OTHER_WORD, ONE_WORD = "other word", "one word"
"""The fallbacks: the reply began with neither word, or only one of them was listed."""

# What may stand before the answer, as in "**Answer:** Yes" or after an empty `<think>` block.
_LEAD_IN = ("", "answer", "think")
# Raw vocabularies spell white space with the last four.
_MARKS = re.compile(r"<0x0A>|[\W_\u0120\u010a\u0109\u2581]")
# A word that is not listed counts as 0 only if the other is known to be this many times likelier.
_CERTAIN = 100


class Step(NamedTuple):
    """One token of a reply, its probability, and the likeliest tokens in its place with theirs."""

    token: str
    probability: float
    listed: Sequence[tuple[str, float]]


class Offer(NamedTuple):
    """The probabilities of the two answers, and the most that one unlisted token can have."""

    yes: float
    no: float
    unlisted: float
    word: str | None  # The reply's own first word. None if it ended before one.


def bare(token: str) -> str:
    """A token without its case, its spaces and its marks."""
    return _MARKS.sub("", token).casefold()


def offer_in(steps: Sequence[Step]) -> Offer:
    """Sum each word's spellings, up to the reply's first word.

    A spelling may take several tokens, as `**Yes` does. It then has the product of theirs.
    """
    yes, no, reach = 0.0, 0.0, 1.0
    for step in steps:
        words = [(bare(token), probability) for token, probability in step.listed]
        yes += reach * sum(probability for word, probability in words if word == "yes")
        no += reach * sum(probability for word, probability in words if word == "no")
        if bare(step.token) not in _LEAD_IN:
            shares = [probability for _, probability in words]
            return Offer(yes, no, reach * min([1 - sum(shares), *shares]), bare(step.token))
        reach *= step.probability
    return Offer(yes, no, reach, None)


def read_offer(offer: Offer) -> Reading[float]:
    """The probability of Yes over that of Yes and No."""
    total, is_said = offer.yes + offer.no, offer.word in ("yes", "no")
    has_both = offer.yes > 0 and offer.no > 0
    # Otherwise the length of the list, or the token cap, would decide the risk.
    is_known = is_said or (offer.word and has_both) or total >= _CERTAIN * offer.unlisted
    if not (total > 0 and is_known):
        return Reading(Status.UNREADABLE)
    rule = ONE_WORD if not has_both else FORMAT if is_said else OTHER_WORD
    return Reading(Status.ANSWERED, offer.yes / total, rule)
