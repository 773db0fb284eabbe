"""What a model's server has shown that it rejects, so that later requests fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from inspect_ai.model import ChatMessage, Model, ModelAPI

from inspect_clinical.scorers.prompt_size import fewest_tokens
from inspect_clinical.solvers.budget import count_tokens
from inspect_clinical.solvers.failures import Cause, Failure

# With less room than this for a reply, the prompt counts as too long.
SMALLEST_CAP = 16
# The least that is asked for on a guess, and by how much a guess at a prompt's size may be short.
_SMALLEST_GUESS = 256
_MARGIN, _TEMPLATE_TOKENS = 1.05, 64


@dataclass
class Limits:
    """One model's, kept from task to task."""

    rejects_temperature: bool = False
    rejects_max_tokens: bool = False  # Whether the cap must go by its other name.
    output_cap: int | None = None
    window: int | None = None  # Of the prompt and the cap together.
    fitted: int | None = None  # The largest cap that worked where a rejection gave no figure.
    # The sizes of prompts so far: as the server counted them, and as we had estimated them.
    counted: int = 0
    estimated: int = 0

    def count(self, prompt: Sequence[ChatMessage], tokens: int) -> None:
        """Note a prompt's true size."""
        self.counted += tokens
        self.estimated += count_tokens(prompt)

    def cap_for(self, prompt: Sequence[ChatMessage], budget: int) -> int:
        """As much of a budget as the server is expected to allow."""
        cap = min(budget, self.output_cap or budget, self.fitted or budget)
        if self.window is None:
            return cap
        scale = self.counted / self.estimated if self.counted else 1.5
        room = self.window - int(count_tokens(prompt) * scale * _MARGIN) - _TEMPLATE_TOKENS
        return min(cap, max(room, _SMALLEST_GUESS))

    def room(self, tokens: int, budget: int) -> int:
        """As much of a budget as the server's own figures leave a prompt of this true size."""
        cap = min(budget, self.output_cap or budget)
        return min(cap, self.window - tokens) if self.window else cap

    def worked(self, cap: int, failure: Failure, rejected: int) -> None:
        """Note that a cap was taken after another was not. Until then a reading may be wrong."""
        if failure.cause is Cause.CAP and failure.limit_below(rejected) == cap:
            self.output_cap = cap
        elif not failure.window or failure.cause is Cause.CAP:
            self.fitted = max(cap, self.fitted or cap)

    def smaller_cap(self, prompt: Sequence[ChatMessage], cap: int, failure: Failure) -> int:
        """The cap to try after one was rejected, by the server's figures or else by halving."""
        if failure.cause is Cause.CAP:
            stated = failure.limit_below(cap) or 0
            return stated if stated >= SMALLEST_CAP else cap // 2
        self.window = failure.window or self.window
        if failure.window and (tokens := failure.prompt_tokens):
            self.count(prompt, tokens)
            room = failure.window - tokens
            # Some servers want a token to spare.
            return room if room < cap else cap * 9 // 10
        guess = self.cap_for(prompt, cap)
        return guess if guess < cap else cap // 2


def is_too_long(prompt: Sequence[ChatMessage], failure: Failure) -> bool:
    """Whether a server's words show that no cap would make room for this prompt."""
    window = failure.window
    if window and (tokens := failure.prompt_tokens):
        return tokens > window - SMALLEST_CAP
    if window and fewest_tokens(prompt) >= window:
        return True
    return not failure.mentions_cap and "too long" in failure.said


_LEARNT: WeakKeyDictionary[ModelAPI, Limits] = WeakKeyDictionary()


def limits_of(model: Model) -> Limits:
    """What has been learnt of a model."""
    return _LEARNT.setdefault(model.api, Limits())
