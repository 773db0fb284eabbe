"""lm-eval's two rules for a summary."""

MIN_CHARACTERS = 5


def long_enough(text: str) -> bool:
    """Whether lm-eval scores a prediction or reference of this length. Whitespace counts."""
    return len(text) >= MIN_CHARACTERS


def first_paragraph(reply: str) -> str:
    """A reply up to its first blank line, where lm-eval's stop string would have ended it."""
    return reply.partition("\n\n")[0]
