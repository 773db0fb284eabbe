"""From a model's output to its text, or to the reason that it has none."""

from dataclasses import dataclass

from inspect_ai.model import ContentReasoning, ContentText, ModelOutput

from inspect_clinical.replies.reasoning import without_reasoning
from inspect_clinical.replies.status import Status

# About twice the longest reply that a model of 128,000 output tokens can write.
MAX_REPLY = 1_000_000


@dataclass(frozen=True)
class Reply:
    """A reply without its reasoning."""

    text: str = ""  # Empty if there is a failure.
    failure: Status | None = None  # Why there is nothing to read.
    capped: bool = False  # Whether the token cap ended it, so that its last words may be cut short.
    reasoned: bool = False  # Whether the model spent tokens on reasoning.
    too_long: bool = False  # Whether it was left unread for its length.

    def why(self, status: Status) -> str:
        """The explanation of a score without an answer."""
        cause = f" The reply is longer than {MAX_REPLY:,} characters." if self.too_long else ""
        return f"No answer: {status}.{cause}"


def reply_of(output: ModelOutput) -> Reply:
    """Read an output. After an overflow or a filter its text is the API's error, not an answer."""
    if not output.choices:
        return Reply(failure=Status.ERRORED)
    parts = [] if isinstance(output.message.content, str) else output.message.content
    if output.stop_reason == "model_length":
        return Reply(failure=Status.OVERFLOWED)
    if output.stop_reason == "content_filter" or any(
        isinstance(part, ContentText) and part.refusal for part in parts
    ):
        return Reply(failure=Status.REFUSED)
    if output.error:
        return Reply(failure=Status.ERRORED)
    text = without_reasoning(output.completion)
    if len(text) > MAX_REPLY:
        return Reply(failure=Status.UNREADABLE, too_long=True)
    reasoned = (
        text != output.completion
        or any(isinstance(part, ContentReasoning) for part in parts)
        or bool(output.usage and output.usage.reasoning_tokens)
    )
    if reasoned:
        # Servers that split the reasoning off leave the blank line that followed it.
        text = text.lstrip()
    capped = output.stop_reason == "max_tokens"
    if capped and not text.strip():
        return Reply(failure=Status.TRUNCATED, capped=True, reasoned=reasoned)
    return Reply(text, None, capped, reasoned)
