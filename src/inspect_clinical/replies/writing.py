"""Writing answers in the form that prompts ask for, for baselines and few-shot examples."""

from collections.abc import Iterable, Mapping


def write_answer(answer: str) -> str:
    """Write an option's letter or a label."""
    return f"Answer: {answer}"


def write_list(items: Iterable[str]) -> str:
    """Write an open list or a set of labels, one item a line."""
    return "\n".join(items) or "None"


def members(written: str) -> list[str]:
    """The items of a list that `write_list` wrote."""
    return [] if written == write_list(()) else written.split("\n")


def write_probability(probability: float) -> str:
    """Write a probability so that it reads back exactly."""
    return f"Probability: {_exact(probability)}"


def write_hours(hours: float, key: str = "Remaining hours") -> str:
    """Write a number of hours so that it reads back exactly."""
    return f"{key}: {_exact(hours)}"


def write_probabilities(probabilities: Mapping[str, float]) -> str:
    """Write one `Name: probability` line for each name."""
    return "\n".join(f"{name}: {_exact(value)}" for name, value in probabilities.items())


def write_confidence(confidence: float) -> str:
    """Write the line that follows an answer, for a confidence from 0 to 1."""
    return f"Confidence: {_exact(confidence)}"


def _exact(value: float) -> str:
    # `float` unwraps NumPy's scalars, and adding zero turns -0.0 into 0.0.
    return repr(float(value) + 0.0).removesuffix(".0")
