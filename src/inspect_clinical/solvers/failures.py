"""Why a call failed, in our own words, since a server's may quote the prompt."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from json import JSONDecodeError
from typing import Any

from inspect_clinical._inspect import AttemptTimeoutError, ModelGenerateError


class Cause(StrEnum):
    """Each value is what the user is told."""

    KEY = "the provider refused the key. Check the API key, in the environment or in .env"
    ACCESS = "the provider denied access. Check that the key may use this model"
    MODEL = "the provider does not know the model. Check its name and the address"
    RATE = "the rate limit or quota was reached. Lower --max-connections, or check the account"
    TEMPERATURE = "the model does not take this temperature. Leave --temperature out"
    CAP_NAME = "the model does not take max_tokens. Reach it through openai/ or openai-api/"
    CAP = "the model cannot write as many tokens as were allowed. Lower --max-tokens"
    WINDOW = "the prompt fits the window, but not with the reply's cap. Lower --max-tokens"
    THINKING = "the cap leaves no room after the thinking budget. Raise --max-tokens"
    SCHEMA = "the provider does not take this JSON schema. Leave -T structured out"
    LOGPROBS = (
        "the server gives no log-probabilities. Use -T risk=stated, which any model can answer; "
        "or, if it lists under 20 for a token, lower top_logprobs"
    )
    REASONS = (
        "the model reasons first, so its first token is not its answer. Turn its reasoning off, "
        "or use -T risk=stated"
    )
    SETTING = "the model does not take one of the settings. The log has the server's words"
    CREDIT = "the account has no credit. Check its billing"
    FILTER = "the provider's filter blocked the prompt"
    REQUEST = "the provider rejected the request. Check the model's settings, and the log"
    SERVER = "the provider could not answer"
    EMPTY = "the server reported success, but sent an error or no reply"
    MALFORMED = "the response is not in this provider's format. Check the address, and the log"
    UNREACHED = "the server could not be reached, or hung up. Check the address and the network"
    TIMEOUT = "no reply came in time. If the server is only slow, raise --timeout"


# No other sample would fare better.
FATAL = {Cause.KEY, Cause.ACCESS, Cause.MODEL, Cause.TEMPERATURE, Cause.CAP_NAME, Cause.CAP}
FATAL |= {Cause.THINKING, Cause.SETTING, Cause.CREDIT, Cause.SCHEMA}
# One such reply is enough to tell.
CERTAIN = {Cause.LOGPROBS, Cause.REASONS}
FATAL |= CERTAIN

_BY_STATUS = {401: Cause.KEY, 403: Cause.ACCESS, 404: Cause.MODEL, 413: Cause.WINDOW}
_BY_STATUS |= {402: Cause.CREDIT, 429: Cause.RATE}
_CAP = r"max(?:imum)?[_ ]?(?:completion|output|new|gen)?[_ ]?(?:tokens|len\b)"
_UNSUPPORTED = r"unsupported|not supported|not support|not take|not allowed|unrecognized"
# What a rejection says, in the order in which the phrases are tried.
_BY_WORDS = [
    (Cause.FILTER, r"content.?filter|content management policy|responsibleai|content.policy"),
    (Cause.FILTER, r"data_inspection_failed"),
    (Cause.LOGPROBS, r"log.?probs"),
    (Cause.KEY, r"api.?key not valid|(?:invalid|incorrect|no).(?:x-)?api.?key|security token"),
    (Cause.CREDIT, r"credit balance|insufficient.(?:balance|credit)"),
    (Cause.MODEL, r"model_not_(?:found|supported)|(?:invalid|unknown|not a valid).model"),
    (Cause.MODEL, r"deploymentnotfound|model.{0,80}(?:not exist|not found|identifier is inv)"),
    # A bound on the cap alone, whatever else the message speaks of.
    (Cause.CAP, rf"(?<!\+ `)\b{_CAP}\W* must be (?:less|at most|<=)|above \d+ .{{0,30}}{_CAP}"),
    (Cause.WINDOW, r"context.(?:length|size|window|limit)|max_model_len|reduce the length of the"),
    (Cause.WINDOW, r"max(?:imum)? (?:model|prompt) length|model (?:max length|token limit)"),
    (Cause.WINDOW, r"(?:prompt|input)(?: tokens?| is)?(?: count| length| exceed| too long|: \d)"),
    (Cause.WINDOW, r"`inputs` (?:tokens|must have less)|too many (?:input )?tokens"),
    (Cause.WINDOW, r"must be at least 1, got"),
    (Cause.THINKING, r"budget_tokens|thinking.budget"),
    (Cause.CAP_NAME, rf"(?:{_UNSUPPORTED}).{{0,30}}max_tokens\b|use .?max_completion_tokens"),
    (Cause.TEMPERATURE, r"temperature\W.{0,80}(?:support|allow|deprecat|only|valid|range)"),
    (Cause.TEMPERATURE, r"temperature\W.{0,80}(?:must|should|has to|cannot)"),
    (Cause.TEMPERATURE, rf"(?:{_UNSUPPORTED}|invalid|must|should).{{0,80}}temperature"),
    (Cause.CAP, _CAP),
    (Cause.SCHEMA, r"json.?schema|response_format|output_format|structured output"),
    (Cause.SETTING, rf"reasoning.effort|(?:{_UNSUPPORTED}|unknown).(?:request )?(?:param|arg)"),
]
_WINDOW = re.compile(
    r"(?:context (?:length|size|window)|max_model_len|model (?:max )?length|token limit|must be <="
    r"|\d (?:tokens )?>)[^\d.]{0,24}(\d+)"
)
_PROMPT = re.compile(
    r"(?<!at least )\b(\d+) (?:`?(?:inputs?|prompt)`? tokens|(?:tokens )?(?:in|from|of) "
    r"(?:the |your )?(?:messages|prompt|input|text))"
    r"|(?:request \(|resulted in |too long: |context limit: |prompt tokens: "
    r"|(?:input|count|length) \()(\d+)"
)
_ABOUT_REPLY = re.compile(rf"{_CAP}|completion|output")
_NUMBER = re.compile(r"(?<![\w.-])(\d+)(?![\w-]|\.\d)( \(exclusive)?")
_CODE = re.compile(r"[A-Za-z_.]{1,40}")


@dataclass(frozen=True)
class Failure:
    """A failed call.

    Attributes:
        said: The server's words in lower case. They belong in the log, and in no message.
        codes: The HTTP status and the names that the server gave its error.
    """

    cause: Cause
    said: str = field(default="", repr=False)
    codes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.cause} ({', '.join(self.codes)})" if self.codes else self.cause

    @property
    def window(self) -> int | None:
        """The context window's size, if the server gave it."""
        found = _WINDOW.search(self.said)
        return int(found[1]) if found else None

    @property
    def prompt_tokens(self) -> int | None:
        """The prompt's size, if the server gave it."""
        found = _PROMPT.search(self.said)
        return int(found[1] or found[2]) if found else None

    @property
    def mentions_cap(self) -> bool:
        return bool(_ABOUT_REPLY.search(self.said))

    def limit_below(self, cap: int) -> int | None:
        """The largest number under a rejected cap, which is the one that the server allows."""
        numbers = (
            int(x) - 1 if exclusive else int(x) for x, exclusive in _NUMBER.findall(self.said)
        )
        return max((number for number in numbers if number < cap), default=None)


class EmptyResponseError(Exception):
    """A response that claims success and holds no reply."""


def failure_of(error: BaseException, body: Any = None) -> Failure | None:
    """What a call's error means, given the last body received. None if it is no server's."""
    # Inspect's wrappers hold the request, whose words must not be taken for the server's.
    while error.__cause__ and (
        isinstance(error, ModelGenerateError) or _named(error, "RetryError")
    ):
        error = error.__cause__
    if isinstance(error, AttemptTimeoutError) or _named(error, "Timeout"):
        return Failure(Cause.TIMEOUT)
    if _named(error, "Connect"):
        return Failure(Cause.UNREACHED)
    if status := _status(error):
        return _from_server(status, getattr(error, "body", None) or _aws(error) or str(error))
    if isinstance(body, Mapping) and (inner := body.get("error")):
        code = inner.get("code") if isinstance(inner, Mapping) else None
        found = _from_server(code if isinstance(code, int) else 400, inner)
        cause = Cause.EMPTY if found.cause in (Cause.REQUEST, Cause.SERVER) else found.cause
        return Failure(cause, found.said, ("HTTP 200", *found.codes[1:]))
    if _named(error, "ResponseError"):  # Ours, or Inspect's for a response that says it failed.
        return Failure(Cause.EMPTY)
    # What an SDK, or Inspect, raises on a body that lacks the fields which it expects.
    if isinstance(error, AttributeError | TypeError | JSONDecodeError):
        return Failure(Cause.MALFORMED, codes=(type(error).__name__,))
    return None


def cause_of_status(status: int) -> Cause:
    """What an HTTP status says by itself."""
    return _from_server(status, "").cause


def overflow(message: str) -> Failure:
    """An overflow that Inspect has already recognised, from the text that it kept."""
    return Failure(Cause.WINDOW, _plain(message))


def _from_server(status: int, body: Any) -> Failure:
    if isinstance(body, list) and body:  # Google's compatible API.
        body = body[0]
    while isinstance(body, Mapping) and body.get("error"):
        body = body["error"]
    fields = body if isinstance(body, Mapping) else {"message": body}
    names = [fields.get(name) for name in ("code", "Code", "type", "param")]
    codes = [name for name in names if isinstance(name, str) and _CODE.fullmatch(name)]
    # OpenRouter passes on the error of the service behind it.
    words = [fields.get(name) for name in ("message", "Message", "detail", "metadata")]
    said = _plain(" ".join(str(part) for part in (*words, *codes) if part))
    said = re.sub(rf"^(?:error code: )?{status}\b", "", said)
    found = next((cause for cause, words in _BY_WORDS if re.search(words, said)), None)
    cause = _BY_STATUS.get(status) or found or Cause.REQUEST
    if status >= 500:
        # Some servers give these the status of a fault of their own.
        is_overflow = found is Cause.WINDOW and re.search("exceed|too long", said)
        cause = found if found and (is_overflow or "model_not_found" in codes) else Cause.SERVER
    elif found in (Cause.FILTER, Cause.LOGPROBS):
        cause = found
    return Failure(cause, said, (f"HTTP {status}", *dict.fromkeys(codes)))


def _plain(message: str) -> str:
    """In lower case, and with no commas inside numbers."""
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", message.lower())


def _status(error: BaseException) -> int | None:
    aws = getattr(error, "response", None) if _aws(error) else None
    given = [getattr(error, name, None) for name in ("status_code", "code")]
    given += [aws.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)] if aws else []
    return next((code for code in given if isinstance(code, int) and 400 <= code < 600), None)


def _aws(error: BaseException) -> Any:
    """The `Code` and `Message` of an error from Bedrock or SageMaker."""
    response = getattr(error, "response", None)
    return response.get("Error") if isinstance(response, Mapping) else None


def _named(error: BaseException, word: str) -> bool:
    """Each SDK has its own classes, under much the same names."""
    return word in type(error).__name__
