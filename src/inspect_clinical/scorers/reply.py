"""What a response really was, from all its evidence: its text, or the reason that it has none."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from inspect_ai.event import Event, ModelEvent
from inspect_ai.model import (
    ChatMessage,
    ContentReasoning,
    ContentText,
    GenerateConfig,
    ModelOutput,
)

from inspect_clinical.baselines.provider import NO_PREDICTION, READ, SCORE_FILL
from inspect_clinical.replies.reasoning import first_turn, without_reasoning, without_tokens
from inspect_clinical.replies.status import Status
from inspect_clinical.replies.yes_no import Step
from inspect_clinical.scorers.prompt_size import PromptSize, prompt_tokens, size_of

# About twice the longest reply that a model of 128,000 output tokens can write.
MAX_REPLY = 1_000_000
# The name of the cap at servers that reject `max_tokens`.
COMPLETION_CAP = "max_completion_tokens"
# Where an output's metadata keeps what only its call could see.
ENDING, WINDOW = "ending", "window"

# Servers' own words for how a reply ended, which Inspect takes for `stop` or `unknown`.
_ENDINGS = {
    Status.ERRORED: "error|fail|abort|cancel|timeout|insufficient|in_progress|queued",
    Status.REFUSED: "filter|safety|sensitive|recitation|refus|guardrail|prohibited|blocklist",
    Status.TRUNCATED: "length|max_?(?:\\w+_)?tokens|token_limit|context_window|incomplete",
}
# A gateway that counts with a tokenizer of its own may find a few more tokens than the cap.
_RECOUNTED = 1.05


@dataclass(frozen=True)
class Reply:
    """A reply without its reasoning and its template's tokens."""

    text: str = ""  # Empty if there is a failure.
    failure: Status | None = None  # Why there is nothing to read.
    capped: bool = False  # Whether the token cap ended it, so that its last words may be cut short.
    reasoned: bool = False  # Whether the model spent tokens on reasoning.
    too_long: bool = False  # Whether it was left unread for its length.
    prompt_size: PromptSize = field(default_factory=PromptSize)
    question: str = ""  # The prompt's last message.
    blank: bool = False  # Whether predictions that were made elsewhere have nothing for the sample.
    score_fill: float | None = None  # If those are scores, what stands in for a missing one.
    by_baseline: bool = False
    steps: Sequence[Step] = ()  # Its tokens, if their probabilities were asked for and given.

    @property
    def ran_out(self) -> bool:
        """Whether the cap came while the model reasoned, or before it had said anything."""
        return self.capped and bool(self.reasoned or self.failure)

    def why(self, status: Status) -> str:
        """The explanation of a score without an answer."""
        if self.blank:
            return "No answer: the predictions have none for this sample."
        cause = f" The reply is longer than {MAX_REPLY:,} characters." if self.too_long else ""
        return f"No answer: {status}.{cause}"


def reply_in(
    output: ModelOutput, messages: Sequence[ChatMessage], events: Iterable[Event]
) -> Reply:
    """A sample's reply, with the prompt and the cap of the call that gave it."""
    calls = (x for x in events if isinstance(x, ModelEvent) and x.output.choices)
    for call in calls if output.choices else ():
        if call.output.message.id == output.message.id:
            # An event's own copy of a long text may be only a reference to it.
            ids = {message.id for message in call.input}
            return reply_of(output, [x for x in messages if x.id in ids], cap_of(call.config))
    return reply_of(output)


def reply_of(
    output: ModelOutput, prompt: Sequence[ChatMessage] = (), cap: int | None = None
) -> Reply:
    """Read an output. After an overflow or a filter its text is the API's error, not an answer."""
    if failure := _failure(output):
        return Reply(failure=failure)
    told = output.metadata or {}
    if told.get(NO_PREDICTION):
        return Reply(failure=Status.ABSTAINED, blank=True, score_fill=told.get(SCORE_FILL))
    if SCORE_FILL in told:
        return Reply(output.completion, score_fill=told[SCORE_FILL], by_baseline=True)
    turn, has_ended = first_turn(output.completion)
    capped = not has_ended and _is_capped(output, cap)
    answer = without_reasoning(turn, capped)
    reasoned = (
        answer != turn
        or any(isinstance(part, ContentReasoning) for part in output.message.content_list)
        or bool(output.usage and output.usage.reasoning_tokens)
    )
    # Servers that split the reasoning off leave the blank line that followed it.
    text = without_tokens(answer.lstrip() if reasoned else answer)
    question = prompt[-1].text if prompt else ""
    reply = Reply(
        prompt_size=size_of(prompt, output.usage),
        reasoned=reasoned,
        question=question,
        by_baseline=READ in told,
        steps=_steps(output),
    )
    if len(text) > MAX_REPLY:
        return replace(reply, failure=Status.UNREADABLE, too_long=True)
    if capped and not text.strip():
        return replace(reply, failure=Status.TRUNCATED, capped=True)
    return replace(reply, text=text, capped=capped)


def _steps(output: ModelOutput) -> list[Step]:
    def probability(logarithm: float) -> float:
        # Rounding can leave a certain token's logarithm just over 0.
        return 0.0 if math.isnan(logarithm) else math.exp(min(logarithm, 0))

    given = output.choices[0].logprobs
    return [
        Step(
            token.token,
            probability(token.logprob),
            [(x.token, probability(x.logprob)) for x in token.top_logprobs or ()],
        )
        for token in (given.content if given else ())
    ]


def ending_in(body: Any) -> Status | None:
    """What a response's body says went wrong, in the fields that Inspect does not pass on."""
    if not isinstance(body, Mapping):
        return None
    choice = (body.get("choices") or [{}])[0]
    if _is_error(body.get("error") or choice.get("error")) or not body.get("choices", True):
        return Status.ERRORED
    details, output = body.get("incomplete_details") or {}, body.get("output")
    reasons = [choice.get("finish_reason"), choice.get("native_finish_reason")]
    reasons += [body.get("stop_reason"), body.get("status"), details.get("reason")]
    if isinstance(output, list):
        reasons += [part.get("status") for part in output if part.get("status") == "incomplete"]
    said = " ".join(map(str, reasons)).lower()
    found = next((status for status, words in _ENDINGS.items() if re.search(words, said)), None)
    return found or (Status.ERRORED if _is_blank(body, choice) else None)


def _is_error(field: Any) -> bool:
    """Some gateways send an error of code 0 and no message with every reply."""
    return any(field.values()) if isinstance(field, Mapping) else bool(field)


def _is_blank(body: Mapping[str, Any], choice: Mapping[str, Any]) -> bool:
    """Whether no model wrote anything. One that chose to say nothing has finished an empty text."""
    usage, message = body.get("usage") or {}, choice.get("message") or {}
    if usage.get("completion_tokens") or usage.get("output_tokens"):
        return False
    if not choice:
        return [] in (body.get("output"), body.get("content"))
    has_finished = message.get("content") == "" and choice.get("finish_reason")
    return not (has_finished or any(value for name, value in message.items() if name != "role"))


def cap_of(config: GenerateConfig) -> int | None:
    """The token cap in a request, under either of its names."""
    return (config.extra_body or {}).get(COMPLETION_CAP) or config.max_tokens


def _failure(output: ModelOutput) -> Status | None:
    if not output.choices:
        return Status.ERRORED
    ending, parts = (output.metadata or {}).get(ENDING), output.message.content_list
    # A window that fills during the reply is a cap. One that the prompt fills leaves no reply.
    if output.stop_reason == "model_length" and ending != Status.TRUNCATED:
        return Status.OVERFLOWED
    refused = any(isinstance(part, ContentText) and part.refusal for part in parts)
    if refused or output.stop_reason == "content_filter" or ending == Status.REFUSED:
        return Status.REFUSED
    return Status.ERRORED if output.error else None


def _is_capped(output: ModelOutput, cap: int | None) -> bool:
    seen, usage = output.metadata or {}, output.usage
    if output.stop_reason == "max_tokens" or seen.get(ENDING) == Status.TRUNCATED:
        return True
    if usage is None:
        return False
    if seen.get(WINDOW) == prompt_tokens(usage) + usage.output_tokens:
        return True
    # Some providers' caps leave out the reasoning. A count far past the cap shows it was ignored.
    counts = usage.output_tokens, usage.output_tokens - (usage.reasoning_tokens or 0)
    return cap is not None and any(cap <= count <= cap * _RECOUNTED for count in counts)
