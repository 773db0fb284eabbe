"""Where each provider's requests and each log's bytes go. No test here opens a connection."""

import os
import socket
from types import SimpleNamespace

import pytest
from inspect_ai.model import GenerateConfig, Model, get_model
from inspect_ai.util import RegistryInfo

from inspect_clinical import ClinicalError
from inspect_clinical.solvers import guard
from inspect_clinical.solvers.destinations import endpoint
from inspect_clinical.solvers.guard import Destination, check

HOSTS = "INSPECT_CLINICAL_ALLOW_HOSTS"
GEMINI = "https://generativelanguage.googleapis.com/"


@pytest.fixture(autouse=True)
def no_connections(monkeypatch, tmp_path):
    attempts = []

    def refuse(*args, **kwargs):
        attempts.append(args)
        raise OSError("this test opens no connection")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_BASE_URL")) or name.startswith("AWS_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws"))
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-2")
    yield
    assert not attempts


def real(name, **arguments):
    return get_model(name, api_key="x", memoize=False, **arguments)


def stand_in(provider, **attributes):
    """A provider whose SDK is optional, with the attributes that the real one has."""
    api = SimpleNamespace(**{"model_name": "m", "base_url": None, "model_args": {}, **attributes})
    api.__registry_info__ = RegistryInfo(type="modelapi", name=f"inspect_ai/{provider}")
    return Model(api, GenerateConfig(), api.model_args)


def google(url=GEMINI):
    return stand_in("google", is_vertex=lambda: url != GEMINI, _client_endpoint=lambda: url)


def assert_needs(model, host, monkeypatch):
    """The provider's name does not clear the model, and the line that is printed does."""
    provider = str(model).split("/")[0]
    monkeypatch.setenv(HOSTS, provider)
    with pytest.raises(ClinicalError) as caught:
        check(model, "restricted")
    assert f"\n{HOSTS}={provider},{host}\n" in str(caught.value)
    monkeypatch.setenv(HOSTS, host)
    assert check(model, "restricted") == Destination(host, HOSTS)


@pytest.mark.parametrize("provider", ["ollama", "openai-api/x", "openai", "anthropic", "vllm"])
@pytest.mark.parametrize("name", ["big:Cloud", "gpt-oss:120B-CLOUD"])
def test_ollamas_cloud_through_any_provider(provider, name, monkeypatch):
    model = real(f"{provider}/{name}", base_url="http://localhost:9")
    assert_needs(model, "ollama.com", monkeypatch)


@pytest.mark.parametrize("cleared", ["gpu.invalid", "ollama.com"])
def test_a_cloud_model_on_another_daemon_needs_both_hosts(cleared, monkeypatch):
    monkeypatch.setenv(HOSTS, cleared)
    with pytest.raises(ClinicalError):
        check(real("ollama/big:cloud", base_url="http://gpu.invalid/v1"), "restricted")
    assert check(real("ollama/cloudy:7b"), "restricted").permission == "loopback"


@pytest.mark.parametrize(
    ("make", "host"),
    [
        (lambda: stand_in("azureai", endpoint_url="https://a.invalid/models"), "a.invalid"),
        (lambda: stand_in("mistral", model_args={"server_url": "https://a.invalid"}), "a.invalid"),
        (lambda: stand_in("mistral", model_args={"server": "us"}), "api.us.mistral.ai"),
        (lambda: google("https://aiplatform.googleapis.com/"), "aiplatform.googleapis.com"),
        (lambda: real("sagemaker/m", endpoint_url="https://a.invalid"), "a.invalid"),
    ],
)
def test_a_providers_name_does_not_clear_another_endpoint(make, host, monkeypatch):
    assert_needs(make(), host, monkeypatch)


@pytest.mark.parametrize(
    ("make", "variable"),
    [
        (google, "GOOGLE_GEMINI_BASE_URL"),
        (lambda: real("bedrock/m"), "AWS_ENDPOINT_URL"),
        (lambda: real("bedrock/m"), "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
        (lambda: real("sagemaker/m"), "AWS_ENDPOINT_URL_SAGEMAKER_RUNTIME"),
    ],
)
def test_an_sdks_own_variable_is_seen(make, variable, monkeypatch):
    monkeypatch.setenv(variable, "https://a.invalid")
    assert_needs(make(), "a.invalid", monkeypatch)


def test_an_aws_profiles_endpoint_is_seen(monkeypatch, tmp_path):
    (tmp_path / "aws").write_text("[default]\nendpoint_url=https://a.invalid\ndefaults_mode=auto\n")
    assert_needs(real("bedrock/m"), "a.invalid", monkeypatch)


@pytest.mark.parametrize(
    ("make", "host"),
    [
        (google, "generativelanguage.googleapis.com"),
        (lambda: stand_in("mistral"), "api.mistral.ai"),
        (lambda: real("bedrock/m"), "bedrock-runtime.eu-west-2.amazonaws.com"),
        (lambda: real("sagemaker/m"), "runtime.sagemaker.us-east-1.amazonaws.com"),
    ],
)
def test_a_default_endpoint_is_cleared_by_name_or_by_host(make, host, monkeypatch):
    model = make()
    with pytest.raises(ClinicalError):
        check(model, "restricted")
    for entry in (str(model).split("/")[0], host):
        monkeypatch.setenv(HOSTS, entry)
        assert check(model, "restricted") == Destination(host, HOSTS)


@pytest.mark.parametrize(
    "model", [stand_in("elsewhere"), stand_in("nnterp", model_args={"remote": True})]
)
def test_an_address_that_cannot_be_told_is_refused(model):
    with pytest.raises(ClinicalError, match=f"{HOSTS}={endpoint(model)}\n"):
        check(model, "restricted")


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_a_proxy_on_loopback_is_not_loopback(variable, monkeypatch):
    models = [real("openai/m", base_url="http://localhost:9/v1"), real("vllm/behind-a-proxy")]
    monkeypatch.setenv(variable, "http://user:secret@127.0.0.1:3128")
    for model in models:
        with pytest.raises(ClinicalError, match="add localhost to NO_PROXY") as caught:
            check(model, "restricted")
        assert "secret" not in str(caught.value)
        assert check(model, "open").is_hosted


def test_a_local_vllm_model_that_inherits_a_remote_server(monkeypatch):
    local = real("vllm/inherits")
    assert not check(local, "restricted").is_hosted
    real("vllm/inherits", base_url="https://a.invalid/v1", lazy_init=False)
    assert_needs(local, "a.invalid", monkeypatch)
    assert endpoint(local) == "https://a.invalid/v1"


@pytest.mark.parametrize("provider", ["openai", "anthropic", "together", "sglang", "vllm"])
def test_an_endpoint_has_no_credentials_query_or_trailing_slash(provider):
    model = real(f"{provider}/tidy", base_url="https://me:secret@A.invalid:8443/Models/v1/?key=k")
    assert endpoint(model) == "https://a.invalid:8443/Models/v1"


def test_there_is_no_endpoint_in_process_or_for_a_server_that_inspect_starts():
    started = real("vllm/started")
    assert endpoint(started) is None
    started.api._server.process, started.api._server.base_url = object(), "http://localhost:9/v1"
    assert endpoint(started) is None
    started.api._server.process = None
    assert endpoint(stand_in("sglang", server_found=False)) is None
    assert endpoint(get_model("mockllm/model")) is None


@pytest.mark.parametrize("place", ["logs", "/a/b", "file:///a/b", r"C:\logs", "/a/s3://b"])
def test_a_local_log_needs_no_permission(place):
    assert guard.check_log(place, "restricted") == Destination("this machine", "local")
    assert not guard.check_log(place, "restricted").is_hosted


@pytest.mark.parametrize(
    ("place", "entry"),
    [
        ("s3://bucket/logs", "s3://bucket"),
        ("GS://bucket", "gs://bucket"),
        ("abfs://box@account.invalid/logs", "abfs://box@account.invalid"),
        ("sftp://me:secret@a.invalid/logs", "sftp://a.invalid"),
        ("file://x::az://box/logs", "az://box"),
    ],
)
def test_a_remote_log_needs_its_own_entry(place, entry, monkeypatch):
    assert guard.check_log(place, "open") == Destination(entry, "open data")
    monkeypatch.setenv(HOSTS, "bucket,s3://bucket2")
    with pytest.raises(ClinicalError, match=f"\n{HOSTS}=bucket,s3://bucket2,{entry}\n"):
        guard.check_log(place, "restricted")
    monkeypatch.setenv(HOSTS, f"{entry}/")
    assert guard.check_log(place, "restricted") == Destination(entry, HOSTS)


def test_a_bucket_does_not_clear_a_host(monkeypatch):
    monkeypatch.setenv(HOSTS, "s3://a.invalid")
    with pytest.raises(ClinicalError):
        check(real("openai/m", base_url="https://a.invalid"), "restricted")
