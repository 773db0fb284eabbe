"""Providers that fail, and processes that are killed. Nothing is lost, and no figure moves."""

import errno
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from inspect_ai import eval as run_eval
from inspect_ai.log import read_eval_log
from inspect_ai.log._recorders.eval import EvalRecorder
from inspect_ai.model import get_model
from support.chat import MODEL as LOCAL
from support.chat import case_of, chat
from support.running import saved
from support.runs import figures, run, scripted
from support.server import UNKNOWN_MODEL, WRONG_KEY, Turn

from inspect_clinical import _files, clinicbench_medqa
from inspect_clinical.study import execute

MODEL = "openai/gpt-4o"


def undisturbed(exam):
    log = run("clinicbench_medqa", get_model(MODEL, memoize=False), data=str(exam.path))
    exam.asked()
    return figures(log)


def start(program, *words):
    command = [Path(sys.executable).with_name(program), *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def kill_after(count, exam, program, *words):
    """Answer so many calls, hang on the rest, and kill. Returns the questions answered."""
    answered, hung, release, lock = [], [], threading.Event(), threading.Lock()

    def hang(number):
        with lock:
            calls = answered if len(answered) < count else hung
            calls.append(number)
        if calls is hung:
            release.wait()

    exam.faults = hang
    process = start(program, *words, "--max-connections", 2)
    try:
        while len(hung) < 2 or buffered(exam) < count:
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.1)
    finally:
        process.kill()
        process.communicate()
        release.set()
    exam.faults = lambda number: None
    assert len(exam.asked()) == count + 2
    return answered


def buffered(exam):
    """How many samples the running process has finished."""
    path = max(exam.logs.rglob("[!.]*.eval"), key=lambda path: path.name)
    header, samples = saved(path)
    began = header.eval.created[:19]
    return len({s.id for s in samples if s.scores and (s.completed_at or "") >= began})


@pytest.mark.slow
def test_a_run_killed_twice_repeats_no_finished_call(exam, command):
    exam.write(36)
    expected = undisturbed(exam)
    answered = kill_after(13, exam, "inspect-clinical", *exam.words())
    answered += kill_after(4, exam, "inspect-clinical", *exam.words())
    result = command(exam.words())
    assert sorted(answered + exam.asked()) == list(range(36))
    assert figures(result.logs[MODEL]) == expected
    assert set(exam.logs.rglob("*.eval")) == set(result.paths)
    buffers = Path(os.environ["XDG_DATA_HOME"]).rglob("*.db")
    assert not [path for path in buffers if b"which drug" in path.read_bytes()]


@pytest.mark.slow
def test_eval_retry_carries_on_after_a_kill(exam):
    exam.write(36)
    expected = undisturbed(exam)
    task = ["inspect_clinical/clinicbench_medqa", "-T", f"data={exam.path}", "--model", MODEL]
    answered = kill_after(13, exam, "inspect", "eval", *task, "--log-dir", exam.logs)
    retry = start("inspect", "eval-retry", *exam.logs.glob("*.eval"), "--log-dir", exam.logs / "b")
    output = retry.communicate()[0]
    assert retry.returncode == 0, output
    assert sorted(answered + exam.asked()) == list(range(36))
    assert figures(read_eval_log(*exam.logs.glob("b/*.eval"))) == expected


@pytest.mark.slow
@pytest.mark.parametrize("model", [MODEL, "anthropic/claude-sonnet-4-5"])
def test_rate_limits_errors_and_dropped_connections_move_no_figure(model, exam, command):
    expected, tries = undisturbed(exam), Counter()

    def fail_once(number):
        tries[number] += 1
        return tries[number] == 1 and Turn(end=[429, 500, 503, "drop", 429, "drop"][number])

    exam.faults = fail_once
    assert figures(command(exam.words(model=model)).logs[model]) == expected
    assert exam.asked() == sorted([*range(6)] * 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("end", "cause"),
    [(500, "the provider could not"), (429, "the rate limit"), ("drop", "the server could not")],
)
def test_an_outage_fails_the_command_and_the_next_one_mends_it(end, cause, exam, command):
    expected = undisturbed(exam)
    exam.faults = lambda number: number > 3 and Turn(end=end)
    result = command(exam.words("--max-retries", 0), 1)
    assert f"2 calls failed: {cause}" in result.output
    assert figures(result.logs[MODEL])["errored"] == pytest.approx(2 / 6)
    exam.asked()
    exam.faults = lambda number: None
    assert figures(command(exam.words()).logs[MODEL]) == expected
    assert exam.asked() == [4, 5]


@pytest.mark.slow
def test_a_wrong_key_stops_soon_and_plainly(exam, monkeypatch):
    exam.write(2000)
    monkeypatch.setenv("OPENAI_API_KEY", WRONG_KEY)
    process = start("inspect-clinical", *exam.words("clinicbench_gad", "-T", "data=sample"))
    output = process.communicate()[0]
    assert process.returncode == 1
    assert "refused the key" in output
    assert len(output.splitlines()) < 15, output
    assert "Traceback" not in output
    assert len(exam.asked()) == 2


@pytest.mark.slow
def test_a_wrong_key_on_resuming_loses_nothing(exam, command):
    exam.write(36)
    command(exam.words("--limit", 6))
    kept = exam.asked()
    assert "refused the key" in command(exam.words("-M", f"api_key={WRONG_KEY}"), 1).output
    exam.asked()
    assert figures(command(exam.words()).logs[MODEL])["accuracy"] == pytest.approx(2 / 3)
    assert sorted(kept + exam.asked()) == list(range(36))


@pytest.mark.slow
def test_a_model_that_never_answers_is_dropped_and_the_others_go_on(exam, command):
    absent = f"openai-api/local/{UNKNOWN_MODEL}"
    words = exam.words("clinicbench_gad", "-T", "data=sample", model=f"{absent},{MODEL}")
    result = command(words, 1)
    assert "does not know the model" in result.output
    assert list(result.not_run) == [f"clinicbench_gad with {absent}"]
    # The same client, with its open connections, served both tasks without a retry.
    assert figures(result.cells["clinicbench_gad", MODEL])["errored"] == 0
    assert sum(request["model"] == "gpt-4o" for request in exam.requests) == 6 + 5


def test_models_that_share_a_task_object_and_a_name_are_supervised_apart(exam, monkeypatch):
    monkeypatch.setattr("inspect_clinical.solvers.supervisor.ERRORS_IN_A_ROW", 3)
    exam.write(20)
    models = [scripted(lambda _: RuntimeError("down")), scripted(lambda _: "Answer: A")]
    task = clinicbench_medqa(data=str(exam.path))
    logs = run_eval(task, model=models, max_samples=2, max_tasks=2, log_realtime=False)
    bad, good = sorted(logs, key=lambda log: log.status)
    assert "in a row" in bad.error.message
    assert "Traceback" not in bad.error.traceback_ansi
    assert len(bad.samples) <= 3 + 2
    assert figures(good)["accuracy"] == 1


def test_silence_is_explained(exam, command, monkeypatch):
    said, heard = threading.Event(), []
    monkeypatch.setattr(execute, "_SILENT_SECONDS", 1)
    monkeypatch.setattr(execute, "notice", lambda text: "no reply" in text and said.set())
    exam.faults = lambda number: heard.append(said.wait(60))
    command(exam.words("--limit", 1))
    assert heard == [True]


@pytest.mark.slow
def test_ctrl_c_costs_no_reply_that_the_server_has_sent(exam, command):
    exam.write(200)
    process = start("inspect-clinical", *exam.words())
    while len(exam.requests) < 70:
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert "Interrupted" in process.communicate()[0]
    before = exam.asked()
    assert len(before) < 200
    found = figures(command(exam.words()).logs[MODEL])
    assert sorted(before + exam.asked()) == list(range(200))
    assert (found["answered"], found["accuracy"]) == (1, pytest.approx(133 / 200))


@pytest.mark.slow
def test_ctrl_c_costs_no_reply_that_ran_out_while_reasoning(server, command, tmp_path):
    def script(request):
        if len(server.requests) == 12:
            process.send_signal(signal.SIGINT)
        time.sleep(0.2)
        cap = request["max_tokens"]
        return chat("<think>Hm", used=cap) if cap < 3000 else "<think>Hm</think>Answer: A"

    server.script = script
    words = ["run", "clinicbench_medqa", "-T", f"data={server.questions(20)}", "--model", LOCAL]
    words += ["--log-dir", str(tmp_path / "logs"), "--max-connections", "2"]
    process = start("inspect-clinical", *words)
    assert "Interrupted" in process.communicate()[0]
    assert server.caps().count(2048) > server.caps().count(6144) + 3
    assert figures(command(words).logs[LOCAL])["accuracy"] == 1
    asked = sorted((case_of(request), request["max_tokens"]) for request in server.requests)
    assert asked == [(number, cap) for number in range(20) for cap in (2048, 6144)]


@pytest.mark.slow
def test_a_call_that_hangs_is_tried_once_more_and_then_fails_alone(exam, command):
    release = threading.Event()
    exam.faults = lambda number: number == 4 and release.wait(120) and None
    try:
        result = command(exam.words("--timeout", 3), 1)
    finally:
        release.set()
    assert "1 call failed: no reply came in time" in result.output
    assert exam.asked() == [0, 1, 2, 3, 4, 4, 5]


def test_a_call_has_a_time_limit_and_a_temperature_by_default(exam, command):
    for more, temperature in (((), 0), (("--temperature", 0.7), 0.7)):
        log = command(exam.words("--limit", 1, *more)).logs[MODEL]
        (call,) = (event for event in log.samples[0].events if event.event == "model")
        assert (call.config.attempt_timeout, exam.requests[-1]["temperature"]) == (600, temperature)


def test_a_full_disk_is_named(exam, command, monkeypatch):
    async def flush(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(EvalRecorder, "log_finish", flush)
    assert "No space left on device. Free some space" in command(exam.words(), 1).output


def test_a_wait_for_another_command_is_announced(tmp_path, monkeypatch):
    waiting = threading.Event()
    monkeypatch.setattr(_files, "notice", lambda text: "Waiting for" in text and waiting.set())

    def second():
        with _files.locked(tmp_path / "logs"):
            pass

    with _files.locked(tmp_path / "logs"):
        (thread := threading.Thread(target=second)).start()
        assert waiting.wait(30)
    thread.join()
