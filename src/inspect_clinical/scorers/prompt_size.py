"""Whether a server read the whole prompt. Some drop its start, and say so only in their usage."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import isclose
from typing import NamedTuple

from inspect_ai.model import ChatMessage, ModelUsage

# Words, numbers and runs of marks. Tokenizers split these further, and hardly ever join them.
_PIECE = re.compile(r"[^\W\d_]++|\d++|[^\w\s]++(?![^\W\d_])")
_FEWEST_TOKENS_A_PIECE = 0.9
# Windows are multiples of this. A lower count is of a server that counts only a part.
WINDOW_STEP = 256
# A window that someone typed, such as 2000, is a multiple of this.
_TYPED_STEP = 500
# A cut prompt may keep a few tokens more or fewer than the window, or than its half.
_SLACK = 4
# What makes a ceiling: so many prompts, this unlike in length, at one count and few near it.
_AT_CEILING, _UNLIKE, _NEAR = 4, 1.1, 10
# No tokenizer gives this many times `fewest_tokens` for a prompt of ours.
_MOST = 3


class PromptSize(NamedTuple):
    """In tokens: what the server read, and the fewest that the prompt can be."""

    read: int = 0
    fewest: int = 0

    @property
    def is_cut(self) -> bool:
        return WINDOW_STEP <= self.read < self.fewest


def prompt_tokens(usage: ModelUsage) -> int:
    """The tokens that a server read, those of a cached prefix included."""
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    return usage.input_tokens + cached


def fewest_tokens(prompt: Sequence[ChatMessage]) -> int:
    """A count that no tokenizer gets under."""
    pieces = sum(len(_PIECE.findall(message.text)) for message in prompt)
    return int(pieces * _FEWEST_TOKENS_A_PIECE)


def size_of(prompt: Sequence[ChatMessage], usage: ModelUsage | None) -> PromptSize:
    """A call's. It is all zeros if the server counted nothing."""
    read = prompt_tokens(usage) if usage else 0
    # Some gateways report a quarter of the characters, which is too few for a text of numbers.
    is_estimate = isclose(read, sum(len(message.text) for message in prompt) / 4, rel_tol=0.03)
    fewest = fewest_tokens(prompt) if read else 0
    return PromptSize(read, min(read, fewest) if is_estimate else fewest)


def ceilings(sizes: Iterable[PromptSize]) -> set[int]:
    """The counts to which a run's prompts were cut, where no one prompt would show it.

    A tokenizer may give twice `fewest_tokens`, but not one count for prompts of unlike lengths.
    """
    lengths = defaultdict(set)
    for size in sizes:
        lengths[size.read].add(size.fewest)
    prompts = Counter({read: len(fewest) for read, fewest in lengths.items()})

    def is_ceiling(read: int) -> bool:
        shortest, longest = min(lengths[read]), max(lengths[read])
        near = sum(
            prompts[other] for other in range(read - _NEAR, read + _NEAR + 1) if other != read
        )
        return (
            read >= WINDOW_STEP - _SLACK
            and any((read + _SLACK) % step <= 2 * _SLACK for step in (WINDOW_STEP, _TYPED_STEP))
            and prompts[read] >= max(_AT_CEILING, near)
            and longest > max(shortest * _UNLIKE, read / _MOST)
        )

    return set(filter(is_ceiling, lengths))
