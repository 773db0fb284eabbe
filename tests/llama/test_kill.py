"""A command that is killed part way, and given again."""

import json
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from inspect_ai.log import read_eval_log
from support.llama import MODELS, point_providers_at, write_questions
from support.running import saved
from support.runs import figures
from support.server import serve

pytestmark = pytest.mark.slow

CASES, BEFORE_KILL = 8, 3


class Relay:
    """Passes calls to the server, but holds those after the first few until it is opened.

    So the kill comes at the same point however fast the machine is.
    """

    def __init__(self, llama):
        self.llama, self.passed = llama, []
        self.holding, self.opened = threading.Event(), threading.Event()

    def __call__(self, handler):
        body = json.loads(handler.rfile.read(int(handler.headers["content-length"])))
        if len(self.passed) == BEFORE_KILL and not self.opened.is_set():
            self.holding.set()
            self.opened.wait()
            return
        self.passed.append(int(re.findall(r"Case (\d+)", str(body))[-1]))
        response = self.llama.request(handler.path, body)
        handler.send(response.status_code, response.content)


def model_logs(folder):
    """The model's logs, without the baselines', each with its saved samples."""
    logs = {path: saved(path) for path in folder.rglob("[!.]*.eval")}
    model = MODELS["openai-api"]
    return {path: samples for path, (log, samples) in logs.items() if log.eval.model == model}


def finished(folder):
    """How many samples the running command has scored and saved."""
    (samples,) = model_logs(folder).values()
    return len({sample.id for sample in samples if sample.scores})


def test_a_killed_run_resumes_and_repeats_no_finished_sample(llama, tmp_path, monkeypatch):
    data = write_questions(tmp_path / "exam.jsonl", [f"Case {n}: which?" for n in range(CASES)])
    logs, relay = tmp_path / "logs", Relay(llama)
    command = [Path(sys.executable).with_name("inspect-clinical"), "run", "clinicbench_medqa"]
    command += ["-T", f"data={data}", "--model", MODELS["openai-api"], "--log-dir", logs]
    command += ["--max-tokens", "8", "--max-connections", "1"]
    with serve(relay) as address:
        point_providers_at(address, monkeypatch)
        process, deadline = subprocess.Popen(command), time.monotonic() + 180
        try:
            while not relay.holding.is_set() or finished(logs) < BEFORE_KILL:
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
        finally:
            process.kill()
            process.wait()
            relay.opened.set()
        assert (process.returncode, len(relay.passed)) == (-signal.SIGKILL, BEFORE_KILL)
        subprocess.run(command, check=True, timeout=300)
    assert sorted(relay.passed) == list(range(CASES))
    (log,) = map(read_eval_log, model_logs(logs))
    assert (log.status, figures(log)["n"], figures(log)["errored"]) == ("success", CASES, 0)
    assert all(sample.output.usage.output_tokens for sample in log.samples)
