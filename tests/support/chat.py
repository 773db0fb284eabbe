"""A chat server whose every response is scripted from the whole request."""

import json
import re
from contextlib import contextmanager

from inspect_ai.model import get_model

from support.runs import run, write_rows
from support.server import serve

MODEL = "openai-api/local/m"


def chat(text, finish="stop", used=5, read=20, **choice):
    """A response's status and body."""
    message = {"role": "assistant", "content": text}
    usage = {"prompt_tokens": read, "completion_tokens": used, "total_tokens": read + used}
    choices = [{"index": 0, "finish_reason": finish, "message": message, **choice}]
    return 200, {"id": "1", "object": "chat.completion", "created": 0, "model": "stub"} | {
        "choices": choices,
        "usage": usage,
    }


def rejection(message, status=400, **fields):
    return status, {"error": {"message": message, **fields}}


def case_of(request):
    return int(re.findall(r"Case (\d+)", str(request["messages"]))[-1])


class Chat:
    """`script(request)` gives a reply's text, or a status and a body."""

    def __init__(self, folder):
        self.folder, self.requests = folder, []
        self.script = lambda request: "Answer: A"

    def respond(self, handler):
        if handler.command != "POST":
            return handler.send(404, {})
        request = json.loads(handler.rfile.read(int(handler.headers["content-length"])))
        self.requests.append(request)
        response = self.script(request)
        return handler.send(*(chat(response) if isinstance(response, str) else response))

    def questions(self, size, words=lambda number: 0):
        """A table for MedQA whose every answer is A."""
        texts = [f"Case {n}: {'fever ' * words(n)}which drug?" for n in range(size)]
        rows = [{"question": x, "options": ["Aspirin", "Heparin"], "answer": "A"} for x in texts]
        return write_rows(self.folder / "exam.jsonl", rows)

    def run(self, task="clinicbench_medqa", model=MODEL, options=None, **arguments):
        model = get_model(model, memoize=False) if isinstance(model, str) else model
        arguments = arguments or {"data": self.questions(1)}
        return run(task, model, {"max_retries": 0, **(options or {})}, **arguments)

    def caps(self):
        return [x.get("max_tokens", x.get("max_completion_tokens")) for x in self.requests]


@contextmanager
def chat_server(folder, monkeypatch):
    server = Chat(folder)
    with serve(server.respond, keep_alive=True) as address:
        for name in ("LOCAL", "OPENAI", "VLLM", "OPENROUTER"):
            monkeypatch.setenv(f"{name}_BASE_URL", f"{address}/v1")
            monkeypatch.setenv(f"{name}_API_KEY", "not-a-key")
        yield server
