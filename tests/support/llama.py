"""A real llama-server with SmolLM2 or its stand-in, as `.ci/with-llama` starts it.

The model is too small to be right, and the server's arithmetic varies with what it has cached and
with the CPU. So a test may rely on what the server does, but seldom on what the model says.
"""

import os
from dataclasses import dataclass
from pathlib import Path

import httpx
from inspect_ai.model import get_model

from support.needs import missing
from support.runs import run, write_rows

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Served where SmolLM2 cannot be downloaded. It follows no instructions.
STAND_IN = "distilbert/distilgpt2"
# Chat Completions, Messages and, for a name that OpenAI does not have, Responses.
MODELS = {
    "openai-api": "openai-api/local/smollm2",
    "anthropic": "anthropic/smollm2",
    "openai": "openai/smollm2",
}
# Read on import, before the fixture `isolated` hides it.
_ADDRESS = os.environ.get("INSPECT_CLINICAL_TEST_LLAMA")


@dataclass(frozen=True)
class Llama:
    address: str

    @classmethod
    def find(cls):
        if not _ADDRESS:
            missing("a running llama-server: run `make test-llama`")
        return cls(_ADDRESS)

    def request(self, route, body=None):
        method = "GET" if body is None else "POST"
        return httpx.request(method, self.address + route, json=body, timeout=300, trust_env=False)

    @property
    def window(self):
        return self.request("/props").json()["default_generation_settings"]["n_ctx"]

    @property
    def has_stand_in(self):
        return Path(self.request("/props").json()["model_path"]).name == "distilgpt2.gguf"

    def run(self, task, provider, options=None, **task_args):
        """The log of a run that succeeded, with no call that failed."""
        model = get_model(MODELS[provider], memoize=False)
        log = run(task, model, {"max_retries": 0, **(options or {})}, **task_args)
        # An error's text begins with the whole request.
        errors = [sample.error.message[-300:] for sample in log.samples if sample.error]
        assert not errors, errors
        assert log.status == "success", log.error
        return log


def point_providers_at(address, monkeypatch):
    for name, path in (("OPENAI", "/v1"), ("LOCAL", "/v1"), ("ANTHROPIC", "")):
        monkeypatch.setenv(f"{name}_BASE_URL", address + path)
        monkeypatch.setenv(f"{name}_API_KEY", "not-a-key")


def write_questions(path, questions):
    """A table for MedQA, as the value of `data`."""
    options = {"A": "Aspirin", "B": "Heparin"}
    return write_rows(path, [{"question": q, "options": options, "answer": "A"} for q in questions])
