"""When a predicted name is a gold one."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate

_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212", "''\"\"-----")
_TOKEN = re.compile(r"[A-Za-z]+|\d+|\S")
_BRACKETED = re.compile(r"\(([^()]*)\)")

# What the treatment set's brackets hold when it is not a brand.
_NOTES = {"obsolete", "usp", "scheduleisubstance", "estrogenic"}


def tally(predicted: set[str], gold: set[str]) -> dict[str, int]:
    """One sample's true positives, false positives and false negatives."""
    return {"tp": len(predicted & gold), "fp": len(predicted - gold), "fn": len(gold - predicted)}


def mention_key(text: str) -> str:
    """A mention without case or spaces, since the corpora split off what models join."""
    return "".join(_folded(text).split())


def occurs_in(key: str, sentence: str) -> bool:
    """Whether a mention's key is a run of whole words in a sentence: "AS" is not in "was"."""
    tokens = _TOKEN.findall(_folded(sentence))
    edges = {0, *accumulate(map(len, tokens))}
    joined = "".join(tokens)
    return any(start + len(key) in edges and joined.startswith(key, start) for start in edges)


def generic_name(entry: str) -> str:
    """A drug's entry without its last bracket."""
    brackets = list(_BRACKETED.finditer(entry))
    if not brackets:
        return entry
    return " ".join((entry[: brackets[-1].start()] + entry[brackets[-1].end() :]).split()) or entry


def drug_key(name: str) -> str:
    """A drug's name without case, spaces or punctuation."""
    return "".join(filter(str.isalnum, _folded(name)))


def tally_drugs(predicted: Sequence[str], gold: Sequence[str]) -> dict[str, int]:
    """Pair drugs one to one, so that a brand shared by two drugs finds only one of them."""
    from scipy.optimize import linear_sum_assignment

    ours = [_drug_names(name) for name in {drug_key(name): name for name in predicted}.values()]
    theirs = [_drug_names(entry) for entry in gold]
    # Two brackets never match each other: both may only say "oral".
    fits = [
        [bool(names & (accepted | brand) or bracket & accepted) for accepted, brand in theirs]
        for names, bracket in ours
    ]
    pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True) if ours and theirs else ()
    hits = sum(fits[row][column] for row, column in pairs)
    return {"tp": hits, "fp": len(ours) - hits, "fn": len(theirs) - hits}


def _drug_names(entry: str) -> tuple[set[str], set[str]]:
    """An entry with and without its last bracket, and the other name that a final bracket holds."""
    bracket = _BRACKETED.findall(entry)[-1:] if entry.endswith(")") else []
    names = {drug_key(entry), drug_key(generic_name(entry))}
    return names, set(map(drug_key, bracket)) - _NOTES - {""}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN)
