"""Reading replies: the time for a hostile megabyte, and accuracy on models' published replies.

Accuracy needs INSPECT_CLINICAL_DATA, with the replies in its folder `real_replies`.
"""

import os
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from _timing import target, timed

from inspect_clinical.icu.terms import PHENOTYPE_ALIASES, PHENOTYPES
from inspect_clinical.replies.choice import read_choice
from inspect_clinical.replies.labels import read_label, read_label_set
from inspect_clinical.replies.lists import read_list
from inspect_clinical.replies.named import read_probabilities
from inspect_clinical.replies.prose import read_prose
from inspect_clinical.replies.quantities import read_confidence, read_hours, read_probability
from inspect_clinical.replies.run_on import without_run_on
from inspect_clinical.tasks.clinicbench.vocabulary import ASSOCIATION, HALLMARKS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import real_replies

MEGABYTE = 1_000_000
PROMPT = "Below is the record of a patient's first 48 hours.\n\nPulse: 80\n\nWhat is the risk?"
READERS = {
    "choice": partial(read_choice, options=["Aspirin", "Heparin", "Warfarin", "Insulin"]),
    "label": partial(read_label, vocabulary=ASSOCIATION),
    "label set": partial(read_label_set, vocabulary=HALLMARKS),
    "list": partial(read_list, source="He has asthma and gout ."),
    "probability": read_probability,
    "hours": read_hours,
    "confidence": read_confidence,
    "named": partial(read_probabilities, names=PHENOTYPES, aliases=PHENOTYPE_ALIASES),
    "prose": read_prose,
}
# Each is repeated to fill a reply. They make careless patterns backtrack, or keep setting off cues.
# A "%d" differs from one repeat to the next.
SHAPES = [
    *" \n9a*_(.-#'\\{,:é",
    *[
        "a\n",
        "a ",
        "A. ",
        "1 ",
        "1,",
        "- ",
        "\n\n-",
        "**a** ",
        "<a ",
        "<ab>",
        "\\boxed{",
        '["',
        "~~",
    ],
    *['{"a":"', '"answer":[', ",'a", "%d\n", "a%d\n", "- a%d: b (c, d - e\n  f\n", "**a%d**\n"],
    *["Answer: ", "Answer: z%d\n", "Probability: x%d\n", "Shock: %d\n", "1. Shock ( | 0.2, "],
    *["The answer is not A, so the best option may be\nB. Heparin or\n", "so A, B is best; "],
    *["yes or no, wait, ", "no no ", "not inducing angiogenesis, metastasis and ", "metastasis, "],
    *["survival risk of 1-2, is ", "stay so far: 2 days or ", "confidence 1 1 ", "sure 1 "],
    *["drugs are the ", "Question: %d\n", "A. x\nB. y\nC. z\n", "Pulse: %d\n\n", "I cannot "],
    *["Is it the number %d?\nAnswer: ", "Shock\nProbability: ", "a | drug |\n|-|\n", "\n# abcd"],
    *["<a " * 60 + "\n", "not a " * 100 + "\n", "so " + "(A) " * 40 + "\n", "a - b, " * 90 + "\n"],
]


def hostile(shape, size):
    """A reply of one shape. Letters at its ends keep white space from a trim."""
    count = size // len(shape)
    body = "".join(shape % n for n in range(count)) if "%d" in shape else shape * count
    return f"x{body[:size]}x"


def read_as_a_task_does(read, reply):
    return read(without_run_on(reply, PROMPT, read))


def speed():
    """Fallbacks read 20,000 characters, so a reply of that size can be as slow as a megabyte."""
    replies = [(x, hostile(x, size)) for x in SHAPES for size in (19_000, MEGABYTE)]
    # The worst for a run-on: everything before it must be read twice.
    replies += [(x, hostile(x, MEGABYTE - 200) + "\nQuestion: x") for x in ("a\n", "**sure** é\n")]
    met = []
    for name, read in READERS.items():
        times = [(timed(partial(read_as_a_task_does, read, y))[0], x) for x, y in replies]
        seconds, shape = max(times)
        detail = f"the slowest of {len(replies)} replies repeats {shape!r}"
        met.append(target(f"{name}, seconds", seconds, at_most=2, detail=detail))
    return all(met)


def accuracy(data_folder):
    met, by_rule = [], Counter()
    for group, (names, right, misread) in real_replies.GROUPS.items():
        rows = real_replies.load(data_folder, *names)
        for part, held_out in (("development", [False]), ("held out", [True]), ("all", [0, 1])):
            some = [row for row in rows if real_replies.is_held_out(row) in held_out]
            shares = real_replies.shares(some)
            figures = ", ".join(f"{100 * share:.2f}% {name}" for name, share in shares.items())
            print(f"       {group}, {part}: {figures} (n = {len(some):,})")
        met.append(target(f"{group}, % right", 100 * shares["right"], at_least=right))
        met.append(target(f"{group}, % misread", 100 * shares["misread"], at_most=misread))
        for row in rows:
            if (reading := real_replies.read(row)).answer is not None:
                by_rule[reading.rule, real_replies.outcome(row, reading)] += 1
    for rule in sorted({rule for rule, _ in by_rule}):
        print(f"       {rule}: {by_rule[rule, 'right']} right, {by_rule[rule, 'misread']} misread")
    return all(met)


def main():
    data_folder = os.environ.get("INSPECT_CLINICAL_DATA")
    is_accurate = accuracy(Path(data_folder)) if data_folder else True
    return speed() and is_accurate


if __name__ == "__main__":
    sys.exit(not main())
