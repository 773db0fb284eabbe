"""Files of one token and its IOB tag a line, with a blank line after each sentence."""

import re
from itertools import groupby, islice
from pathlib import Path

from inspect_clinical._errors import ClinicalError
from inspect_clinical.data.items import Item
from inspect_clinical.data.tables import open_text
from inspect_clinical.replies.writing import write_list

# Not read as a table: a lone quote can be a token, and blank lines carry meaning.
_LINE = re.compile(r"(\S+)[ \t]+(O|[BI](?:-Disease)?)", re.IGNORECASE)
_ANY_TAG = re.compile(r"\S+[ \t]+(?:O|[BI](?:-\S+)?)")


def is_tagged(path: Path) -> bool:
    """Whether a file starts with a token and its tag."""
    if {".parquet", ".xlsx", ".xls", ".pdf"} & {suffix.lower() for suffix in path.suffixes}:
        return False
    with open_text(path) as handle:
        return any(
            _ANY_TAG.fullmatch(line.strip()) for line in islice(filter(str.strip, handle), 1)
        )


def tagged_items(path: Path, split: str = "test") -> list[Item]:
    """One item a sentence. Sentences repeat, so the id is the position, from 0."""
    with open_text(path) as handle:
        lines = [(number, line.strip()) for number, line in enumerate(handle, 1)]
    # CoNLL files mark the start of each document with a line that is no sentence.
    lines = [(number, line) for number, line in lines if not line.startswith("-DOCSTART-")]
    items: list[Item] = []
    for filled, sentence in groupby(lines, key=lambda pair: bool(pair[1])):
        if not filled:
            continue
        tokens: list[str] = []
        mentions: list[list[str]] = []
        previous = "O"
        for number, line in sentence:
            found = _LINE.fullmatch(line)
            if not found:
                raise ClinicalError(
                    f"{path}, line {number}: this is not a token, a tab and one of the tags O, "
                    "B-Disease and I-Disease. Correct the line."
                )
            tokens.append(found[1])
            tag = found[2][0].upper()
            if tag == "B" or (tag == "I" and previous == "O"):
                mentions.append([])
            if tag != "O":
                mentions[-1].append(found[1])
            previous = tag
        distinct: dict[str, str] = {}
        for mention in map(" ".join, mentions):
            distinct.setdefault(mention.casefold(), mention)
        row = str(len(items))
        fields = {"sentence": " ".join(tokens)}
        items.append(Item(row, fields, write_list(distinct.values()), f"{split} {row}"))
    return items
