"""`--batch`, against a loopback server that speaks Anthropic's batch API."""

import json
import os
import signal
import threading

import pytest
from inspect_ai.model._providers.util import batch as inspects
from support.needs import FIXTURES
from support.runs import figures
from support.server import WRONG_KEY, Turn, _messages, serve

from inspect_clinical.study.batches import PendingBatches

MODEL = "anthropic/claude-sonnet-4-5"


class Batches:
    def __init__(self):
        self.sent, self.calls, self.are_done, self.rejects = [], 0, True, False
        self.checked = threading.Event()

    def __call__(self, handler):
        self.calls += 1
        body = handler.rfile.read(int(handler.headers.get("content-length", 0)))
        if WRONG_KEY in str(handler.headers):
            return handler.send(401, {"error": {"type": "authentication_error", "message": "No."}})
        path = handler.path.partition("?")[0].removeprefix("/v1/messages/batches")
        if self.rejects:
            return handler.send(400, {"error": {"message": f"Invalid: {body.decode()}"}})
        if handler.command == "POST":
            assert not path, "A live call was made."
            self.sent.append([request["custom_id"] for request in json.loads(body)["requests"]])
        number = int(path.split("/")[1]) if path else len(self.sent) - 1
        if path.endswith("/results"):
            result = {"type": "succeeded", "message": _messages(Turn("Answer: A"))}
            lines = [json.dumps({"custom_id": x, "result": result}) for x in self.sent[number]]
            return handler.send(200, "\n".join(lines).encode(), "application/binary")
        if path:
            self.checked.set()
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        state = {
            "id": str(number),
            "type": "message_batch",
            "processing_status": "ended" if self.are_done else "in_progress",
            "request_counts": counts,
            "created_at": "2026-01-01T00:00:00Z",
            "results_url": f"{self.address}/v1/messages/batches/{number}/results",
        }
        return handler.send(200, state)


@pytest.fixture
def batches(exam, monkeypatch):
    monkeypatch.setattr(inspects, "DEFAULT_BATCH_TICK", 0.2)
    monkeypatch.setattr(inspects, "DEFAULT_SEND_DELAY", 2)
    server = Batches()
    with serve(server) as server.address:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.address)
        yield server


@pytest.mark.slow
def test_a_batch_that_ctrl_c_left_is_collected_and_not_sent_again(exam, command, batches):
    def interrupt():
        while sum(map(len, batches.sent)) < 6 or not batches.checked.wait(0.1):
            batches.checked.clear()
            threading.Event().wait(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    words, batches.are_done = exam.words("--batch", model=MODEL), False
    threading.Thread(target=interrupt, daemon=True).start()
    command(words, 130)
    (kept,) = exam.logs.rglob(".batches.json")
    assert "which drug" not in kept.read_text()
    assert "refused the key" in command([*words, "-M", f"api_key={WRONG_KEY}"], 1).output
    batches.are_done = True
    assert figures(command(words).logs[MODEL])["accuracy"] == 1
    assert sum(map(len, batches.sent)) == 6
    assert not kept.exists()


@pytest.mark.slow
def test_a_wrong_key_ends_a_batch_plainly(exam, command, batches):
    output = command(exam.words("--batch", "-M", f"api_key={WRONG_KEY}", model=MODEL), 1).output
    assert "refused the key" in output
    # Inspect prints a line at each tick.
    assert len({*output.splitlines()}) < 15, output
    assert batches.calls <= 3


@pytest.mark.slow
def test_a_rejected_batch_prints_no_prompt(exam, command, batches):
    batches.rejects = True
    output = command(exam.words("--batch", model=MODEL), 1).output
    assert "rejected the request" in output
    assert "which drug" not in output.lower()


def test_a_provider_without_batches_is_not_called_live(exam, command):
    output = command(exam.words("--batch", model="openai-api/local/m"), 1).output
    assert "--batch works only with openai" in output
    assert exam.asked() == []


def test_a_stored_list_of_batches_still_finds_its_request():
    pending = PendingBatches(FIXTURES / "stored" / "batches_v1" / "batches.json")
    messages = [{"role": "user", "content": "Which drug?"}]
    checksum = pending.checksum({"model": "m", "max_tokens": 16, "messages": messages})
    assert [pending.claim(checksum) for _ in range(2)] == [("batch_1", "request_1"), None]
