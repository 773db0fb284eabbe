import socket

import pytest
from inspect_ai import eval as run_eval
from inspect_ai import task_with
from inspect_ai.model import get_model
from inspect_ai.solver import generate
from support.runs import run_repsum

from inspect_clinical import ClinicalError, mimic_repsum
from inspect_clinical.solvers.guard import Destination, check

HOSTS = "INSPECT_CLINICAL_ALLOW_HOSTS"


@pytest.fixture(autouse=True)
def no_connections(monkeypatch):
    attempts = []

    def refuse(*args, **kwargs):
        attempts.append(args)
        raise OSError("this test opens no connection")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    yield
    assert not attempts


def hosted(url="https://llm.invalid/v1", name="openai/gpt-4o"):
    return get_model(name, base_url=url, api_key="x", memoize=False)


@pytest.mark.parametrize("name", ["openai/gpt-5", "anthropic/claude-sonnet-4-5", "vllm/m"])
def test_an_unlisted_host_is_stopped_with_the_line_to_add(name):
    with pytest.raises(ClinicalError, match=rf"(?s)physionet\.org.*\n{HOSTS}=llm\.invalid\n"):
        run_repsum(hosted(name=name), access="restricted")


def test_an_address_from_the_environment_is_seen(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://other.invalid/v1")
    with pytest.raises(ClinicalError, match=r"send it to other\.invalid"):
        check(hosted(None), "restricted")


def test_a_task_built_without_a_model_and_given_another_solver_is_stopped():
    task = task_with(mimic_repsum("sample", access="restricted", metrics="bleu"), solver=generate())
    log = run_eval(task, model=hosted())[0]
    assert log.status == "error"
    assert HOSTS in log.error.message
    assert not log.samples


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "127.8.0.1", "[::1]"])
def test_loopback_needs_no_permission(host):
    assert check(hosted(f"http://{host}:9/v1"), "restricted").permission == "loopback"


@pytest.mark.parametrize(
    "url",
    [
        "http://localhost.llm.invalid",
        "http://127.0.0.1.invalid",
        "http://localhost@other.invalid",
        "https://sub.llm.invalid",
    ],
)
def test_lookalikes_and_provider_names_clear_nothing(url, monkeypatch):
    monkeypatch.setenv(HOSTS, "llm.invalid,openai")
    with pytest.raises(ClinicalError, match=f"{HOSTS}=llm.invalid,openai,"):
        check(hosted(url), "restricted")


def test_a_listed_host_and_open_data_pass(monkeypatch):
    assert check(hosted(), "open") == Destination("llm.invalid", "open data")
    monkeypatch.setenv(HOSTS, "a.invalid, https://LLM.invalid/v1")
    assert check(hosted(), "restricted") == Destination("llm.invalid", HOSTS)


def test_loopback_through_a_proxy_is_not_loopback(monkeypatch):
    model = hosted("http://localhost:9/v1")
    monkeypatch.setenv("http_proxy", "http://proxy.invalid:3128")
    with pytest.raises(ClinicalError, match=r"proxy\.invalid"):
        check(model, "restricted")
    monkeypatch.setenv("no_proxy", "localhost")
    assert check(model, "restricted").permission == "loopback"
