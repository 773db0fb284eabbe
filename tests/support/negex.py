"""NegEx's test kit, read through `read_findings` by putting a finding in each concept's place."""

import csv
import re
import zlib
from dataclasses import dataclass

from inspect_clinical import read_findings

# Each with what would show that a sentence speaks of it already.
STAND_INS = {
    "pneumothorax": "pneumothora|ptx|pleural",
    "atelectasis": "atelect|atx|collaps",
    "fracture": "fractur|fx|broken",
}


@dataclass(frozen=True)
class Row:
    concept: str
    sentence: str
    is_negated: bool

    @property
    def is_held_out(self):
        """Half of the distinct sentences. The kit marks a concept by its case."""
        return zlib.crc32(self.sentence.lower().encode()) % 2 == 1


def rows(data_folder):
    path = data_folder / "negex/Annotations-1-120-random.txt"
    with path.open(newline="", encoding="utf-8") as file:
        return [
            Row(" ".join(concept.split()), " ".join(sentence.split()), label == "Negated")
            for _, concept, sentence, label in csv.reader(file, delimiter="\t")
        ]


def locate(row):
    """Where the concept is, in capitals if it is there in capitals."""
    concept = re.escape(row.concept.upper())
    return re.search(concept, row.sentence) or re.search(concept, row.sentence, re.I)


def is_read_as_negated(row):
    """A concept that is not in its sentence counts as not negated."""
    found = locate(row)
    if not found:
        return False
    name = next(x for x, signs in STAND_INS.items() if not re.search(signs, row.sentence, re.I))
    text = f"{row.sentence[: found.start()]} {name} {row.sentence[found.end() :]}"
    return any(x.name == name and x.status == "absent" for x in read_findings(text))
