"""`--model baseline/NAME`: classic models that answer as a language model is asked to."""

import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from importlib import import_module
from typing import Any

import anyio.to_thread
from inspect_ai.model import (
    ChatMessage,
    GenerateConfig,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    modelapi,
)
from inspect_ai.tool import ToolChoice, ToolInfo

from inspect_clinical._errors import ClinicalError

Answerer = Callable[[str], str]
"""From a sample's id to the reply."""


@dataclass(frozen=True)
class Described:
    """An `Answerer` with facts about its fit, which the log keeps as `baseline`."""

    answer: Answerer
    facts: Mapping[str, Any]

    def __call__(self, row: str) -> str:
        return self.answer(row)


@dataclass(frozen=True)
class Reference:
    """Where a baseline finds its item and what it may learn from. It holds no label.

    Attributes:
        family: The module of this package whose `fit(name, reference, **model_args)` serves it.
        dataset: The dataset or task.
        options: What its loader needs, `data` among them.
        fingerprint: The data's, so that neither a fit nor a cached reply outlives the data.
    """

    family: str
    dataset: str
    options: dict[str, Any]
    fingerprint: str

    def metadata(self, row: str) -> dict[str, Any]:
        """A message's metadata for one row. API providers do not send it."""
        return {"baseline": asdict(self), "row": row}


class BaselineAPI(ModelAPI):
    """Fits once for each dataset, then answers by row."""

    def __init__(
        self,
        model_name: str,
        base_url: str | None = None,
        api_key: str | None = None,
        config: GenerateConfig = GenerateConfig(),  # noqa: B008
        **model_args: Any,
    ) -> None:
        super().__init__(model_name, base_url, api_key, [], config)
        self._model_args = model_args
        self._fitted: dict[str, Answerer] = {}
        self._lock = threading.Lock()

    def prepare(self, reference: Reference) -> Answerer:
        """Fit now. A task calls this first, so that a failure stops the run and not each sample."""
        key = _key(reference)
        with self._lock:
            if key not in self._fitted:
                family = import_module(f"{__package__}.{reference.family}")
                self._fitted[key] = family.fit(self.model_name, reference, **self._model_args)
        return self._fitted[key]

    async def generate(
        self,
        input: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
    ) -> ModelOutput:
        metadata = input[-1].metadata or {}
        if "baseline" not in metadata:
            raise ClinicalError("baseline/ models answer only the tasks of inspect_clinical.")
        reference = Reference(**metadata["baseline"])
        answer = self._fitted.get(_key(reference)) or await anyio.to_thread.run_sync(
            self.prepare, reference
        )
        output = ModelOutput.from_content(self.model_name, answer(metadata["row"]))
        output.usage = ModelUsage()
        output.metadata = {"read": "the dataset, not the prompt"}
        return output

    def max_connections(self) -> int:
        return 128


def _key(reference: Reference) -> str:
    return json.dumps(vars(reference), sort_keys=True)


@modelapi(name="baseline")
def baseline() -> type[ModelAPI]:
    """Register the provider."""
    return BaselineAPI
