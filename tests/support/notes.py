"""A ward's invented notes, as a task outside the package."""

from inspect_clinical import Item, Probability, clinical_task

PROMPT = "{note}\n\nReadmitted within 30 days?"

FILE = """
from inspect_ai import task
from support.notes import readmission as build

@task
def readmission(shots=0, access="restricted"):
    return build(shots=shots, access=access)
"""


def notes(numbers):
    """Every third patient is frail, and comes back."""
    return [
        Item(
            id=n,
            fields={"note": f"Case {n}: {'well' if n % 3 else 'frail'}.", "age": 60 + n % 30},
            target=int(n % 3 == 0),
            cluster=f"patient-{n // 2}",
            groups={"ward": "AB"[n % 2]},
        )
        for n in numbers
    ]


def readmission(size=24, **options):
    options = {
        "prompt": PROMPT,
        "answer": Probability(),
        "train": notes(range(100, 112)),
        **options,
    }
    return clinical_task("readmission", notes(range(size)), **options)


def good_guess(prompt):
    return f"Probability: {0.8 if 'frail' in prompt else 0.1}"
