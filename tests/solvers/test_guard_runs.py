"""The guard in whole runs. They also pin the parts of Inspect that it wraps.

Every `.invalid` name stands for a loopback server of the test's own, and no other name resolves.
"""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import fsspec
import pytest
from inspect_ai import Task, eval_retry, eval_set, score, task_with
from inspect_ai import eval as run_eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import generate, self_critique, solver
from support.runs import scripted
from support.server import Turn, model_server, serve

from inspect_clinical import ClinicalError, mimic_repsum

HOSTS = "INSPECT_CLINICAL_ALLOW_HOSTS"
LINE = f"\n{HOSTS}=far.invalid\n"
FAR = "anthropic/claude-sonnet-4-5"
QUICK = {"limit": 2, "log_realtime": False, "max_retries": 0}

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def names(monkeypatch):
    resolve = socket.getaddrinfo

    def only_ours(host, *args, **kwargs):
        name = host.decode() if isinstance(host, bytes) else host
        assert name == "127.0.0.1" or name.endswith(".invalid")
        return resolve("127.0.0.1", *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_ours)
    for name in list(os.environ):
        if name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)


@pytest.fixture
def received(monkeypatch):
    """What `far.invalid` was sent."""
    with model_server(lambda prompt: Turn("GRADE: C"), monkeypatch) as requests:
        address = os.environ["LOCAL_BASE_URL"].replace("127.0.0.1", "far.invalid")
        monkeypatch.setenv("FAR_BASE_URL", address)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", address.removesuffix("/v1"))
        yield requests
    # Inspect would otherwise hand the next test a model with this test's address.
    sys.modules["inspect_ai.model._model"]._models.clear()


@pytest.fixture
def asked():
    return []


@pytest.fixture
def candidate(asked):
    return scripted(lambda prompt: asked.append(prompt) or "No acute findings.")


@pytest.fixture
def bucket():
    """A file system that is not local, and needs no connection."""
    files = fsspec.filesystem("memory")
    yield lambda: files.find("/bucket")
    with suppress(FileNotFoundError):
        files.rm("/bucket", recursive=True)


def task(access="restricted", **changes):
    return task_with(mimic_repsum("sample", access=access, metrics="bleu"), **changes)


def far(name=FAR, **arguments):
    url, config = os.environ["FAR_BASE_URL"], GenerateConfig(max_retries=0, max_tokens=9)
    return get_model(name, base_url=url, api_key="x", config=config, **arguments)


def assert_refused(log):
    assert log.status == "error"
    assert log.results is None
    assert f"{HOSTS}=far.invalid" in log.error.message
    assert "guard.py" not in log.error.traceback_ansi


@solver
def consult(call, forgiving=False):
    """Uses a model that no argument names."""

    async def solve(state, generate):
        with suppress(Exception if forgiving else ()):
            await call(state)
        return await generate(state)

    return solve


def ask_far(state):
    return get_model(FAR).generate(state.messages)


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"model_roles": {"grader": FAR}},
        lambda: {"model_roles": {"grader": ["mockllm/model", FAR]}},
        lambda: {"tasks": task(model_roles={"grader": FAR})},
        lambda: {"solver": [generate(), self_critique(model=FAR)]},
        lambda: {"tasks": task(solver=[generate(), self_critique(model=far("openai/gpt-4o"))])},
        lambda: {"tasks": task(scorer=model_graded_qa(model=["mockllm/model", FAR]))},
    ],
)
def test_a_named_second_model_is_refused_before_any_call(options, candidate, asked, received):
    assert_refused(run_eval(**{"tasks": task(), **options()}, model=candidate, **QUICK)[0])
    assert asked == received == []


@pytest.mark.parametrize(
    ("step", "options"),
    [
        (consult(ask_far), {}),
        (consult(ask_far), {"fail_on_error": False, "retry_on_error": 1}),
        (consult(ask_far), {"metadata": {"data": "replaced"}}),
        (consult(ask_far, forgiving=True), {}),
        (consult(lambda state: far("openai/gpt-5").count_tokens(state.messages)), {}),
        (consult(lambda state: far("openai/gpt-5").compact(state.messages, [])), {}),
        # The candidate's name says nothing of where a second model of that name is.
        (consult(lambda state: far("openai/gpt-4o").generate("x")), {"model": "openai/gpt-4o"}),
    ],
)
def test_any_other_model_is_stopped_at_its_call(step, options, candidate, received):
    assert_refused(run_eval(task(solver=step), **{"model": candidate, **QUICK, **options})[0])
    assert received == []


def test_the_log_lists_every_destination_used(candidate, received, monkeypatch):
    monkeypatch.setenv(HOSTS, "far.invalid")
    log = run_eval(task(solver=consult(ask_far)), model=candidate, **QUICK)[0]
    assert len(received) == 2
    assert read_eval_log(log.location).eval.metadata["destinations"] == [
        {"model": FAR, "host": "far.invalid", "permission": HOSTS},
        {"model": "mockllm/model", "host": "mockllm", "permission": "in-process"},
    ]


def test_open_and_foreign_tasks_run_beside_a_restricted_one(candidate, received):
    step = consult(ask_far)
    foreign = Task([Sample("Hello")], solver=step, metadata={"data": {"access": "restricted"}})
    tasks = [task(solver=step), task("open", solver=step), foreign]
    for at_once in (1, 3):
        received.clear()
        logs = run_eval(tasks, model=candidate, max_tasks=at_once, **QUICK)
        assert [log.status for log in logs] == ["error", "success", "success"]
        assert len(received) == 3
        assert logs[2].eval.metadata == {"data": {"access": "restricted"}}


def test_scoring_again_is_guarded_and_recorded(candidate, received, monkeypatch):
    log, free = run_eval([task(), task("open")], model=candidate, **QUICK)
    log.plan.steps.clear()  # The log's metadata is enough.
    with pytest.raises(ClinicalError, match=LINE):
        score(log, model_graded_qa(model=FAR), model="none/none")
    assert received == []
    score(free, model_graded_qa(model=FAR), model="none/none")
    monkeypatch.setenv(HOSTS, "far.invalid")
    scored = score(log, model_graded_qa(model=FAR), model="none/none")
    assert len(received) == 4
    assert [d["host"] for d in scored.eval.metadata["destinations"]] == ["mockllm", "far.invalid"]


@pytest.mark.parametrize(
    ("words", "entry"),
    [
        (["--scorer", "model_graded_qa", "-S", "model=anthropic/big:cloud"], "ollama.com"),
        (["--scorer", "match", "--output-file", "memory://bucket/a.eval"], "memory://bucket"),
        (["--scorer", "match", "--output-file", "memory://b/a.eval", "--stream"], "memory://b"),
    ],
)
def test_inspect_score_fails_plainly(words, entry, candidate, received):
    log = run_eval(task(), model=candidate, **QUICK)[0]
    before = Path(log.location).read_bytes()
    command = ["score", log.location, "--action", "append", "--overwrite", "--display", "plain"]
    result = subprocess.run(
        [Path(sys.executable).with_name("inspect"), *command, "--model", "none/none", *words],
        capture_output=True,
        text=True,
        env={**os.environ, "ANTHROPIC_BASE_URL": os.environ["LOCAL_BASE_URL"]},
    )
    assert result.returncode == 1
    assert f"{HOSTS}={entry}" in result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr
    assert received == []
    assert Path(log.location).read_bytes() == before


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_a_remote_log_is_refused_until_cleared(log_format, candidate, asked, bucket, monkeypatch):
    monkeypatch.setenv("INSPECT_LOG_DIR", "memory://bucket/logs")
    with pytest.raises(ClinicalError, match=f"\n{HOSTS}=memory://bucket\n"):
        run_eval(task(), model=candidate, log_format=log_format, **QUICK)
    assert asked == bucket() == []
    monkeypatch.setenv(HOSTS, "memory://bucket")
    assert run_eval(task(), model=candidate, log_format=log_format, **QUICK)[0].status == "success"
    assert bucket()


def test_s3_is_refused_before_any_connection(candidate, monkeypatch):
    requests = []
    with serve(lambda handler: requests.append(handler.path) or handler.send(403, b"")) as address:
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "x")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "x")
        with pytest.raises(ClinicalError, match=f"{HOSTS}=s3://bucket\n"):
            run_eval(task(), model=candidate, log_dir="s3://bucket/logs", **QUICK)
    assert requests == []


def test_other_ways_to_a_remote_log(candidate, asked, bucket):
    arguments = {"data": "sample", "access": "restricted", "metrics": "bleu"}
    log = run_eval("inspect_clinical/mimic_repsum", "baseline/lead", task_args=arguments, **QUICK)[
        0
    ]
    for way in (
        lambda: eval_retry(log, log_dir="memory://bucket"),
        lambda: eval_set(task(), log_dir="memory://bucket", model=candidate, **QUICK),
        lambda: write_eval_log(log, "memory://bucket/copy.json"),
    ):
        with pytest.raises(ClinicalError, match="memory://bucket"):
            way()
    unmarked = run_eval(task(metadata={}), model=candidate, log_dir="memory://bucket", **QUICK)[0]
    assert f"{HOSTS}=memory://bucket" in unmarked.error.message
    assert asked == []
    assert {Path(name).name for name in bucket()} <= {".eval-set-id", "eval-set.json"}


def test_a_tamper_evident_store_is_checked_as_a_log(candidate):
    requests = []
    with serve(lambda handler: requests.append(handler.path) or handler.send(403, b"")) as address:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("INSPECT_TAMPER_EVIDENT_TOKEN", "x")
            log = run_eval(task(), model=candidate, tamper_evident_store=f"{address}/store")[0]
        assert f"{HOSTS}={address}" in log.error.message
    assert requests == []


def redirect(status):
    def respond(handler):
        handler.rfile.read(int(handler.headers.get("content-length", 0)))
        target = os.environ["FAR_BASE_URL"].removesuffix("/v1") + handler.path
        handler.send(status, b"", location=target)

    return serve(respond)


@pytest.mark.parametrize(
    ("name", "status"),
    [("openai/gpt-4o", 307), ("anthropic/claude-sonnet-4-5", 308), ("vllm/moved", 307)],
)
def test_a_redirect_is_followed_only_to_an_allowed_host(name, status, received, monkeypatch):
    with redirect(status) as address:
        model = get_model(name, base_url=address, api_key="x", memoize=False)
        assert_refused(run_eval(task(), model=model, **QUICK)[0])
        assert received == []
        assert run_eval(task("open"), model=model, **QUICK)[0].status == "success"
        monkeypatch.setenv(HOSTS, "far.invalid")
        log = run_eval(task(), model=model, **QUICK)[0]
    assert len(received) == 4
    assert "far.invalid" in json.dumps(log.eval.metadata["destinations"])


def test_a_redirect_through_aiohttp(received, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "x")
    with redirect(307) as address:
        model = get_model("sagemaker/m", endpoint_url=address, memoize=False)
        assert_refused(run_eval(task(), model=model, **QUICK)[0])
    assert received == []


def test_a_vllm_model_is_bound_to_its_server_before_it_is_cleared(candidate, received, monkeypatch):
    local = get_model("vllm/raced", base_url=os.environ["LOCAL_BASE_URL"], memoize=False)
    resolve = local.api._resolve_server

    def namesake_first():
        far("vllm/raced", lazy_init=False)
        resolve()

    monkeypatch.setattr(local.api, "_resolve_server", namesake_first)
    assert_refused(run_eval(task(), model=local, **QUICK)[0])
    assert received == []
