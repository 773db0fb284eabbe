"""Reading time: linear in the length of a hostile reply, and microseconds for a usual one."""

import sys
from functools import partial

from _timing import target, timed

from inspect_clinical.replies.choice import read_choice
from inspect_clinical.replies.labels import read_label, read_label_set
from inspect_clinical.replies.lists import read_list
from inspect_clinical.replies.named import read_probabilities
from inspect_clinical.replies.quantities import read_confidence, read_hours, read_probability
from inspect_clinical.replies.vocabulary import Vocabulary
from inspect_clinical.tasks.clinicbench.vocabulary import HALLMARKS, YES_NO

MEGABYTE = 1_000_000
# Each reader, a usual reply with its answer, and text that keeps setting off its cues.
READERS = {
    "choice": (
        partial(read_choice, options=["Aspirin", "Heparin", "Warfarin", "Insulin"]),
        ("Answer: B", "B"),
        "The answer is not A, so the best option may be\nB. Heparin or\n",
    ),
    "label": (
        partial(read_label, vocabulary=Vocabulary(YES_NO)),
        ("Answer: yes", "yes"),
        "yes or no, wait, ",
    ),
    "label set": (
        partial(read_label_set, vocabulary=HALLMARKS),
        ("resisting cell death", ("resisting cell death",)),
        "not inducing angiogenesis, metastasis and ",
    ),
    "list": (read_list, ("asthma\ngout", ("asthma", "gout")), "- drugs: a (b, c - d\n  e\n"),
    "probability": (read_probability, ("Probability: 0.35", 0.35), "survival risk of 1-2, is "),
    "hours": (read_hours, ("Remaining hours: 72", 72), "stay so far: 2 days or "),
    "confidence": (read_confidence, ("Answer: B\nConfidence: 80%", 0.8), "confidence 1 1 "),
    "named": (
        partial(read_probabilities, names=["Shock", "Sepsis"]),
        ("Shock: 0.2\nSepsis: 0.4", {"Shock": 0.2, "Sepsis": 0.4}),
        "1. Shock ( | 0.2, ",
    ),
}
# Runs that make careless patterns backtrack. The letter in front keeps white space from a trim.
RUNS = [" ", "\n", "9", "a", "*", "_", "(", "<a ", "\\boxed{", '["']


def growth(read, units):
    """How much longer ten times the text takes, and the seconds for a megabyte."""
    small, large = (
        "".join(f"x{unit * (size // len(units) // len(unit))}x\n" for unit in units)
        for size in (MEGABYTE // 10, MEGABYTE)
    )
    seconds = timed(partial(read, large))[0]
    return seconds / timed(partial(read, small))[0], seconds


def main():
    met = []
    for name, (read, (reply, answer), hostile) in READERS.items():
        seconds, readings = timed(lambda r=read, x=reply: [r(x) for _ in range(1000)], repeats=3)
        assert readings[0].answer == answer
        results = [growth(read, units) for units in ([hostile], RUNS)]
        slowest = max(megabyte for _, megabyte in results)
        detail = f"usual reply {seconds * 1000:.0f} us, hostile megabyte {slowest:.1f} s"
        # Linear time gives 10 and quadratic time 100.
        met.append(
            target(f"{name}, ten times the text", max(results)[0], at_most=30, detail=detail)
        )
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
