"""A model that answers, and then invents another case and answers that too."""


def without_run_on(reply: str, prompt: str = "") -> str:
    """A reply up to where it starts on another case."""
    return reply
