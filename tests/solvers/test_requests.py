"""Our cap and temperature give way to a server. The user's never do."""

from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError
from inspect_ai import eval_retry
from inspect_ai.model import GenerateConfig, get_model
from support.chat import MODEL, case_of, chat, rejection
from support.runs import figures

from inspect_clinical._inspect import ModelGenerateError
from inspect_clinical.solvers import budget
from inspect_clinical.solvers.failures import Cause, failure_of

# Model-written, after the servers' own: {w} is the window, {p} the prompt, {c} the cap, {t} both.
WINDOW_ERRORS = {
    "vllm": "'max_tokens' or 'max_completion_tokens' is too large: {c}. This model's maximum "
    "context length is {w} tokens and your request has {p} input tokens ({c} > {w} - {p}).",
    "openai": "This model's maximum context length is {w} tokens. However, you requested {t} "
    "tokens ({p} in the messages, {c} in the completion).",
    "openrouter": "This endpoint's maximum context length is {w} tokens. However, you requested "
    "about {t} tokens ({p} of text input, {c} in the output).",
    "sglang": "Requested token count exceeds the model's maximum context length of {w} tokens. You "
    "requested a total of {t} tokens: {p} tokens from the input messages and {c} tokens for the "
    "completion.",
    "tgi": "Input validation error: `inputs` tokens + `max_new_tokens` must be <= {w}. Given: {p} "
    "`inputs` tokens and {c} `max_new_tokens`",
    "anthropic": "input length and `max_tokens` exceed context limit: {p} + {c} > {w}",
    "openvino": "Number of prompt tokens: {p} + max tokens value: {c} exceeds model max "
    "length: {w}",
    "no prompt size": "This model's maximum context length is {w} tokens. However, you requested "
    "{c} output tokens and your prompt contains at least 1 input tokens.",
    "no figures": "The request exceeds the context window.",
}
CAP_ERRORS = [
    "max_tokens is too large: {c}. This model supports at most 1000 completion tokens.",
    "max_tokens: {c} > 1000, which is the maximum allowed number of output tokens for m-0613",
    "The maximum tokens you requested exceeds the model limit of 1,000.",
    "Invalid max_tokens value, the valid range of max_tokens is [1, 1000]",
    "`max_tokens` must be less than or equal to `1000`, which is less than the `context_window`",
    "maxOutputTokens is {c} but the supported range is from 1 (inclusive) to 1001 (exclusive).",
    "Values above 1000 are not allowed for max_tokens",
]


def windowed(words, window, size_of):
    def script(request):
        cap, size = request["max_tokens"], size_of(case_of(request))
        if size + cap > window:
            return rejection(words.format(w=window, p=size, c=cap, t=size + cap))
        return chat("Answer: A", read=size)

    return script


@pytest.mark.parametrize("name", WINDOW_ERRORS)
def test_only_a_prompt_that_does_not_fit_is_overflowed(name, server):
    server.script = windowed(WINDOW_ERRORS[name], 2048, lambda n: 3000 if n == 7 else 70)
    log = server.run(data=server.questions(8, lambda n: 2930 if n == 7 else 0))
    found = figures(log)
    assert (log.status, found["accuracy"], found["overflowed"]) == ("success", 7 / 8, 1 / 8)
    # The window is learnt once, not for each sample.
    assert sum(case_of(request) != 7 for request in server.requests) <= 7 + 2
    assert 900 < log.eval.metadata["adjusted"]["max_tokens"] < 2048


@pytest.mark.parametrize("model", ["vllm/m", "openai/gpt-4o", "openrouter/a/m"])
def test_every_provider_fits_the_window(model, server):
    server.script = windowed(WINDOW_ERRORS["vllm"], 2048, lambda n: 3000 if n else 90)
    found = figures(server.run(model=model, data=server.questions(2)))
    assert (found["accuracy"], found["overflowed"]) == (0.5, 0.5)


@pytest.mark.parametrize("words", CAP_ERRORS)
def test_an_output_cap_is_learnt_once_for_a_model(words, server):
    server.script = lambda x: (
        rejection(words.format(c=x["max_tokens"])) if x["max_tokens"] > 1000 else "Answer: A"
    )
    model = get_model(MODEL, memoize=False)
    for _ in range(2):
        log = server.run(model=model, data=server.questions(3))
        assert (figures(log)["accuracy"], log.eval.metadata["adjusted"]) == (
            1,
            {"max_tokens": 1000},
        )
    assert server.caps() == [2048] + [1000] * 6


@pytest.mark.parametrize("words", ["Lower max_tokens.", WINDOW_ERRORS["no figures"]])
def test_a_guess_from_a_long_prompt_cuts_no_other_reply(words, server):
    def script(request):
        cap, size = request["max_tokens"], (9000, 4000, 50)[min(len(seen), 2)]
        if size + cap > 4096:
            return rejection(words)
        return chat("Answer: A", used=min(cap, 400), read=size)

    server.script, seen = script, []
    model = get_model(MODEL, memoize=False)
    for _ in range(3):
        seen.append(figures(server.run(model=model)))
    assert [x["answered"] for x in seen] == [0, 0, 1]
    assert seen[1]["truncated"] == 1


@pytest.mark.parametrize(
    ("status", "words", "cause"),
    [
        (400, "Your request exceeded model token limit: 8192", Cause.WINDOW),
        (400, "prompt token count of 9000 exceeds the limit of 8192", Cause.WINDOW),
        (400, "Prompt exceeds max length", Cause.WINDOW),
        (500, "Context size has been exceeded.", Cause.WINDOW),
        (500, "Out of memory. Try reducing the context size.", Cause.SERVER),
        (400, "`temperature` (=0.0) has to be a strictly positive float", Cause.TEMPERATURE),
        (400, "Unrecognized request argument supplied: reasoning_effort", Cause.SETTING),
    ],
)
def test_other_servers_words(status, words, cause):
    error = Exception(words)
    error.status_code = status
    assert failure_of(error).cause is cause


def test_a_model_that_reasons_gets_all_that_its_server_allows(server):
    def script(request):
        if (cap := request["max_tokens"]) > 8192:
            return rejection("The maximum tokens you requested exceeds the model limit of 8192.")
        return "<think>.</think>Answer: A" if cap > 7000 else chat("<think>Hm", used=cap)

    server.script = script
    assert figures(server.run())["accuracy"] == 1
    assert server.caps() == [2048, 6144, 18_432, 8192]


def reasoning_deployment(request):
    if "max_tokens" in request:
        words = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return rejection(words, param="max_tokens", code="unsupported_parameter")
    if request.get("temperature", 1) != 1:
        words = "Unsupported value: 'temperature' does not support 0 with this model."
        return rejection(words, param="temperature", code="unsupported_value")
    return "Answer: A"


def test_a_rejected_temperature_and_name_are_learnt_once_and_recorded(server):
    server.script = reasoning_deployment
    log = server.run(data=server.questions(20))
    assert (figures(log)["accuracy"], len(server.requests)) == (1, 20 + 2)
    assert log.eval.metadata["adjusted"] == {"max_completion_tokens": 2048, "temperature": None}


def test_eval_retry_does_not_take_our_settings_for_the_users(server):
    server.script = lambda request: rejection("Try later.")
    log = server.run()
    server.script = reasoning_deployment
    assert figures(eval_retry(log, log_realtime=False)[0])["accuracy"] == 1


@pytest.mark.parametrize("on_model", [False, True])
@pytest.mark.parametrize(
    ("setting", "script", "advice"),
    [
        ({"temperature": 0}, lambda _: rejection("temperature: not supported"), "--temperature"),
        ({"max_tokens": 2048}, lambda _: rejection(CAP_ERRORS[2]), "Lower --max-tokens"),
        ({"max_tokens": 2048}, windowed(WINDOW_ERRORS["vllm"], 2048, lambda n: 9), "prompt fits"),
    ],
    ids=["temperature", "cap", "window"],
)
def test_the_users_values_are_never_changed(setting, script, advice, on_model, server):
    server.script = script
    config = GenerateConfig(**setting if on_model else {})
    log = server.run(
        model=get_model(MODEL, config=config, memoize=False), options={} if on_model else setting
    )
    assert [{name: request[name] for name in setting} for request in server.requests] == [setting]
    assert advice in log.samples[0].error.message


@pytest.mark.parametrize(
    "response",
    [
        rejection("Incorrect API key provided.", 401),
        rejection("The model `m` does not exist.", 404),
        rejection("API key not valid. Please pass a valid API key."),
        rejection("a/m is not a valid model ID"),
        rejection("Authentication Error, No api key passed in."),
        rejection("Not for you.", code="model_not_supported"),
        rejection("Your credit balance is too low."),
    ],
    ids=str,
)
def test_a_wrong_key_or_name_costs_two_calls(response, server):
    server.script = lambda request: response
    log = server.run(data=server.questions(200))
    assert (log.status, len(server.requests)) == ("error", 2)
    assert "No call worked" in log.error.message


@pytest.mark.parametrize(
    ("name", "effort", "cap", "thinking"),
    [
        ("anthropic/claude-sonnet-4-5", None, 2048, None),
        ("anthropic/claude-sonnet-4-5", "xhigh", 34_048, None),
        ("anthropic/claude-opus-4-1", "max", 32_000, 29_952),
        ("anthropic/claude-sonnet-5", None, 18_432, None),
        ("anthropic/claude-sonnet-5", "none", 2048, None),
        ("google/gemini-2.5-pro", "max", 34_048, None),
        ("bedrock/us.meta.llama3-3-70b-instruct-v1:0", "low", 8192, None),
        ("bedrock/amazon.nova-pro-v1:0", "low", 10_000, None),
        ("openai/gpt-4", "low", 4096, None),
    ],
)
def test_a_budget_is_valid_for_its_model(name, effort, cap, thinking, monkeypatch):
    # A stand-in, since two of these providers need SDKs that are not installed.
    provider, _, own = name.partition("/")
    model = SimpleNamespace(name=own, config=GenerateConfig(reasoning_effort=effort))
    info = budget.get_model_info(name)
    monkeypatch.setattr(budget, "ModelName", lambda _: SimpleNamespace(api=provider))
    monkeypatch.setattr(budget, "get_model_info", lambda _: info)
    config = budget.starting_config(model, 2048)
    assert (config.max_tokens, config.reasoning_tokens) == (cap, thinking)


class AzureError(Exception):
    status_code = 400


def bedrock(code, message, status=400):
    body = {"Error": {"Code": code, "Message": message}}
    return ClientError(body | {"ResponseMetadata": {"HTTPStatusCode": status}}, "Converse")


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (bedrock("ValidationException", "The provided model identifier is invalid."), Cause.MODEL),
        (bedrock("ValidationException", CAP_ERRORS[2]), Cause.CAP),
        (bedrock("AccessDeniedException", "No access.", 403), Cause.ACCESS),
        (bedrock("ValidationException", "Malformed: Case 1"), Cause.REQUEST),
        (AzureError("(content_filter) The response was filtered."), Cause.FILTER),
        (AzureError("(invalid_request) Case 1"), Cause.REQUEST),
    ],
)
def test_a_wrapped_error_is_explained_by_the_servers_words_and_not_the_prompts(error, cause):
    wrapper = ModelGenerateError("Request: Case 1, whose temperature is not valid; context length")
    wrapper.__cause__ = error
    failure = failure_of(wrapper)
    assert failure.cause is cause
    assert "HTTP 40" in str(failure)
    assert "case" not in f"{failure} {failure!r}".lower().replace("cause", "")
