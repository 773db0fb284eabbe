"""Telling an English chest X-ray report from texts that the reader would misread."""

from inspect_clinical.findings.vocabulary import vocabulary

# A text with more words than this is a note or a letter.
_MOST_WORDS = 800
_LEAST_KNOWN, _MOST_FOREIGN = 0.4, 0.1
# How many words of the chest it takes to outweigh one that a chest film gives no cause to use.
_NEVER_WEIGHT = 2


def is_english_chest_report(reference: str, source: str) -> bool:
    """Whether the reader can be trusted on a case, given its impression and its findings."""
    words = vocabulary().words(f"{reference}\n{source}")
    # Marks, initials and the XXXX of de-identification are in no language.
    words = [word for word in words if len(word) > 1 and word.strip("x")]
    return 0 < len(words) <= _MOST_WORDS and _is_english(words) and _is_of_the_chest(set(words))


def _is_english(words: list[str]) -> bool:
    known, foreign = vocabulary().english, vocabulary().scope["foreign"]
    is_known = sum(word in known for word in words) >= _LEAST_KNOWN * len(words)
    return is_known and sum(word in foreign for word in words) <= _MOST_FOREIGN * len(words)


def _is_of_the_chest(words: set[str]) -> bool:
    scope = vocabulary().scope
    against = len(words & scope["elsewhere"]) + _NEVER_WEIGHT * len(words & scope["never"])
    if not against and (words & scope["likely_chest"] or words <= scope["terse"]):
        return True
    return len(words & scope["chest"]) > against
