"""A label given by restating the question, in a reply that names no answer."""

import re

from inspect_clinical.replies._phrases import CORRECTION, DOUBT, pattern
from inspect_clinical.replies.vocabulary import Vocabulary

_SENTENCE_ENDS = re.compile(r"(?<=[.!])\s|\n")
_CONCLUDES = pattern(r"(?:so|therefore|thus|hence|overall),? ")
_HEDGED = pattern(r"\?|\b(?:but|however|although|if|unless|whether|or not|may|might)\b")
_CODE = pattern(r"\bDDI-\w+")


def restated(text: str, vocabulary: Vocabulary, cut_short: bool) -> str | None:
    """The label that a reply's first or last sentence states, if nothing else in it disagrees."""
    if not vocabulary.statements or "answer" in text.lower():
        return None
    if DOUBT.search(text) or CORRECTION.search(text) or len(set(_CODE.findall(text))) > 1:
        return None
    sentences = [part for part in map(str.strip, _SENTENCE_ENDS.split(text)) if part]
    labels = [_stated(sentence, vocabulary) for sentence in sentences]
    openings = map(vocabulary.pattern.match, sentences)
    named = {vocabulary.label(found) for found in openings if found}
    if len({*labels, *named} - {None}) != 1:
        return None
    # In a reply that was cut off, only a first sentence that had ended is more than a step.
    places = ([0] if sentences[1:] else []) if cut_short else [0, -1]
    return next((labels[i] for i in places if labels[i] and not _HEDGED.search(sentences[i])), None)


def _stated(sentence: str, vocabulary: Vocabulary) -> str | None:
    lead_in = _CONCLUDES.match(sentence)
    sentence = sentence[lead_in.end() :] if lead_in else sentence
    statements = vocabulary.statements.items()
    return next((x for x, source in statements if re.match(source, sentence, re.IGNORECASE)), None)
