"""A loopback server that speaks enough of OpenAI's and Anthropic's APIs, and serves files."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WRONG_KEY = "wrong-key"
UNKNOWN_MODEL = "no-such-model"


@dataclass
class Turn:
    """What the model does: stop, length, refusal, overflow, drop, or an HTTP status."""

    text: str = ""
    end: str | int = "stop"
    thinking: int = 0


@contextmanager
def serve(respond, keep_alive=False):
    """Yield the address of a server that calls `respond(handler)` for every request."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1" if keep_alive else "HTTP/1.0"
        disable_nagle_algorithm = True

        def do_GET(self):
            respond(self)

        do_POST = do_HEAD = do_GET  # noqa: N815

        def send(self, status, body, kind="application/json", **headers):
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {
                "content-type": kind,
                "content-length": len(body),
                **headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

        def handle_error(self, request, address):
            pass  # Clients that were killed or cancelled hang up.

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def model_server(script, monkeypatch):
    """Point the real providers at `script(prompt) -> Turn`, and yield the requests they make."""
    requests = []

    def respond(handler):
        body = json.loads(handler.rfile.read(int(handler.headers["content-length"])))
        route = handler.path.split("?")[0].rsplit("/", 1)[1]
        if route == "count_tokens":
            return handler.send(200, {"input_tokens": 5})
        prompt = _last_text(body.get("messages") or body.get("input") or body["prompt"])
        if "hello, world" in prompt:
            return handler.send(200, _responses(Turn("hello")))
        requests.append({**body, "route": route, "asked": prompt})
        turn = Turn(end=401) if WRONG_KEY in str(handler.headers) else script(prompt)
        turn = Turn(end=404) if body["model"] == UNKNOWN_MODEL else turn
        names = ("max_tokens", "max_output_tokens", "max_completion_tokens")
        if turn.thinking >= (cap := next(body[name] for name in names if name in body)):
            turn = Turn("", "length", cap)
        if turn.end == "drop":
            handler.close_connection = True
            return None
        if turn.end == "overflow":
            message = "prompt is too long: 9 tokens > 8 maximum"
            error = {"type": "invalid_request_error", "code": "context_length_exceeded"}
            return handler.send(400, {"type": "error", "error": {**error, "message": message}})
        if isinstance(turn.end, int):
            error = {"type": "api_error", "message": "failed"}
            return handler.send(turn.end, {"error": error}, **{"retry-after-ms": 1})
        if route == "messages" and body.get("stream"):
            return handler.send(200, _stream(_messages(turn)), "text/event-stream")
        if route == "completions" and body.get("top_logprobs"):
            return handler.send(200, _yes_or_no())
        writer = {"completions": _chat, "responses": _responses, "messages": _messages}[route]
        return handler.send(200, writer(turn))

    # Real services keep connections open, and a client may then carry one into its next run.
    with serve(respond, keep_alive=True) as address:
        for name, url in (("OPENAI", "/v1"), ("LOCAL", "/v1"), ("ANTHROPIC", "")):
            monkeypatch.setenv(f"{name}_BASE_URL", address + url)
            monkeypatch.setenv(f"{name}_API_KEY", "not-a-key")
        yield requests


def _last_text(value):
    while not isinstance(value, str):
        value = value[-1] if isinstance(value, list) else value.get("content") or value["text"]
    return value


def _chat(turn):
    message = {"role": "assistant", "content": turn.text}
    reason = {"refusal": "content_filter"}.get(turn.end, turn.end)
    usage = {"prompt_tokens": 9, "completion_tokens": 5, "total_tokens": 14}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": "stub",
        "choices": [{"index": 0, "message": message, "text": turn.text, "finish_reason": reason}],
        "usage": {**usage, "completion_tokens_details": {"reasoning_tokens": turn.thinking}},
    }


def _yes_or_no():
    listed = [{"token": "No", "logprob": -0.25}, {"token": "Yes", "logprob": -1.6}]
    response = _chat(Turn("No"))
    response["choices"][0]["logprobs"] = {"content": [listed[0] | {"top_logprobs": listed}]}
    return response


def _responses(turn):
    part = {"type": "output_text", "text": turn.text, "annotations": []}
    if turn.end == "refusal":
        part = {"type": "refusal", "refusal": turn.text}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    thought = {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "x"}
    return {
        "id": "1",
        "object": "response",
        "created_at": 0,
        "model": "stub",
        "status": "incomplete" if turn.end == "length" else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if turn.end == "length" else None,
        "output": [thought] * bool(turn.thinking)
        + [{**message, "content": [part]}] * bool(turn.text),
        "parallel_tool_calls": False,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 9,
            "output_tokens": 5 + turn.thinking,
            "total_tokens": 14 + turn.thinking,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": turn.thinking},
        },
    }


def _messages(turn):
    thought = {"type": "thinking", "thinking": "Perhaps\n\npneumonia.", "signature": "x"}
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "stub",
        "content": [thought] * bool(turn.thinking)
        + [{"type": "text", "text": turn.text}] * bool(turn.text),
        "stop_reason": {"stop": "end_turn", "length": "max_tokens"}.get(turn.end, turn.end),
        "usage": {"input_tokens": 9, "output_tokens": 5 + turn.thinking},
    }


def _stream(message):
    events = [{"type": "message_start", "message": {**message, "content": []}}]
    for index, block in enumerate(message["content"]):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events.append({"type": "message_delta", "delta": delta, "usage": message["usage"]})
    events.append({"type": "message_stop"})
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()
