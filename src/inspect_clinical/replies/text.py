"""Plain rules of a reply's text: lm-eval's cut, and how lists and numbers look."""

from collections.abc import Iterable

MIN_CHARACTERS = 5


def long_enough(text: str) -> bool:
    """Whether lm-eval scores a prediction or reference of this length. Whitespace counts."""
    return len(text) >= MIN_CHARACTERS


def first_paragraph(reply: str) -> str:
    """A reply up to its first blank line, where lm-eval's stop string would have ended it."""
    return reply.partition("\n\n")[0]


def write_list(items: Iterable[str]) -> str:
    """Write an open list or a set of labels, one item a line."""
    return "\n".join(items) or "None"


def members(written: str) -> list[str]:
    """The items of a list that `write_list` wrote."""
    return [] if written == write_list(()) else written.split("\n")


def exact(value: float) -> str:
    """A number that reads back exactly."""
    # `float` unwraps NumPy's scalars, and adding zero turns -0.0 into 0.0.
    return repr(float(value) + 0.0).removesuffix(".0")
