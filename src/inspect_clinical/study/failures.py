"""Saying in a line why calls failed. A provider's own message may quote the prompt."""

import re
from collections import Counter
from dataclasses import dataclass

from inspect_ai.log import read_eval_log_sample_summaries

from inspect_clinical.compare.logs import Log
from inspect_clinical.study.rescore import is_cancelled

_ADVICE = {
    "401": "the provider refused the key. Check the API key, in the environment or in .env",
    "403": "the provider denied access. Check that the key may use this model",
    "404": "the provider does not know the model. Check its name and the address",
    "429": "the rate limit or quota was reached. Lower --max-connections, or check the account",
    "400": "the provider rejected the request. Check the model's settings",
}
_THEIR_FAULT = "the provider could not answer"
_STATUS = re.compile(r"(?:Error code|status(?:[ _]code)?)[:= ]+(\d{3})\b", re.IGNORECASE)
_CONNECTION = re.compile(r"Connect(ion)?Error|Timeout")


@dataclass(frozen=True)
class Failure:
    """What went wrong in one run.

    Attributes:
        hopeless: Whether no call worked, so that the model's other tasks would fare no better.
    """

    message: str
    hopeless: bool


def failure_of(log: Log, kept: int) -> Failure:
    """Explain a run that is not complete. It had `kept` finished samples before this attempt."""
    samples = read_eval_log_sample_summaries(log.path)
    errors = [s.error for s in samples if s.error and not is_cancelled(s.error)]
    if not errors:
        error = log.header.error
        first = error.message.partition("\n")[0] if error else "it was interrupted"
        return Failure(f"the run stopped: {first}", hopeless=False)
    cause = Counter(map(_cause, errors)).most_common(1)[0][0]
    worked = sum(sample.error is None for sample in samples) > kept
    # A few calls that fail again on a retry say nothing about the model's other tasks.
    hopeless = not worked and (not kept or _ADVICE["401"] in cause)
    count = "1 call" if len(errors) == 1 else f"{len(errors):,} calls"
    return Failure(f"{count} failed: {cause}", hopeless)


def _cause(error: str) -> str:
    if match := _STATUS.search(error):
        return f"{_ADVICE.get(match[1], _THEIR_FAULT)} (HTTP {match[1]})"
    if _CONNECTION.search(error):
        return "the server could not be reached, or hung up. Check the address and the network"
    if own := re.match(r"_PlainError\(['\"](.*)['\"]\)", error):
        return own[1].removesuffix(".")
    # Once its retries are spent, Inspect keeps only the name of the error's class.
    if retried := re.match(r"RetryError.* raised (\w+)", error):
        return _ADVICE["429"] if "RateLimit" in retried[1] else f"{_THEIR_FAULT} ({retried[1]})"
    return re.split(r"\W", error, maxsplit=1)[0] or "an unknown error"
