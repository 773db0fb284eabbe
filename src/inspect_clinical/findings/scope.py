"""Telling an English chest X-ray report from texts that the reader would misread."""

from inspect_clinical.findings.vocabulary import vocabulary


def is_english_chest_report(reference: str, source: str) -> bool:
    """Whether the reader can be trusted on a case, from its impression and its findings."""
    words, scope = set(vocabulary().words(f"{reference}\n{source}")), vocabulary().scope
    return len(words & scope["chest"]) > len(words & scope["elsewhere"])
