"""`--model baseline/NAME`: classic models that answer as a language model is asked to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    GenerateConfig,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    modelapi,
)
from inspect_ai.tool import ToolChoice, ToolInfo

from inspect_clinical._files import digest
from inspect_clinical._messages import ClinicalError

IMPORTED = "predictions"
"""The baseline that replays answers which were made elsewhere."""
READ_NO_RECORD = ("baseline/constant", f"baseline/{IMPORTED}")

# In an output's metadata, which a model's text cannot imitate: that the source has no answer; and
# that the answers are scores, with the one that stands in for a missing one.
NO_PREDICTION, SCORE_FILL = "no_prediction", "score_fill"
READ = "read"
"""In the metadata of every baseline's output: what it read."""


@dataclass(frozen=True)
class Fit:
    """A baseline that is ready to answer one task."""

    reply: Callable[[str], str | None]  # From a sample's id to the reply, if there is one.
    # What the log keeps of the fit, as `baseline`.
    facts: Mapping[str, Any] = field(default_factory=dict)
    output: Mapping[str, Any] = field(default_factory=dict)  # What each output's metadata says.


Fitter = Callable[[str, Mapping[str, Any]], Fit]
"""Fits the baseline of this name, with these `-M` arguments, to one task's data."""


class BaselineAPI(ModelAPI):
    """Answers by row, from the fits that tasks have prepared."""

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
        self._fits: dict[str, Fit] = {}

    def prepare(self, key: str, fit: Fitter) -> Fit:
        """Fit once for a task, before its samples, so that a failure stops the run."""
        if key not in self._fits:
            self._fits[key] = fit(self.model_name, self._model_args)
        return self._fits[key]

    def replay(self, key: str, fit: Fit) -> Fit:
        """Answer a task from a file's contents as they are now."""
        self._fits[key] = fit
        return fit

    def stamp(self, message: ChatMessage) -> None:
        """Name the fit in a prompt. Inspect's `--cache` ignores `-M`, and would mix up files."""
        metadata = message.metadata or {}
        if (fit := self._fits.get(metadata.get("baseline", ""))) and fit.facts:
            message.metadata = {**metadata, "fit": digest(dict(fit.facts))[:16]}

    async def generate(
        self,
        input: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
    ) -> ModelOutput:
        metadata = input[-1].metadata or {}
        if metadata.get("baseline") not in self._fits:
            raise ClinicalError("baseline/ models answer only the tasks of inspect_clinical.")
        fit = self._fits[metadata["baseline"]]
        reply = fit.reply(metadata["row"])
        output = ModelOutput.from_content(self.model_name, reply or "")
        output.usage = ModelUsage()
        output.metadata = {READ: "the dataset, not the prompt", **fit.output}
        if reply is None:
            output.metadata[NO_PREDICTION] = True
        return output

    def max_connections(self) -> int:
        return 128


@modelapi(name="baseline")
def baseline() -> type[ModelAPI]:
    """Register the provider."""
    return BaselineAPI
