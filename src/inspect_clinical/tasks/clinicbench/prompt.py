"""The wording that all ClinicBench prompts share, and one item's messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageUser

from inspect_clinical._errors import listed
from inspect_clinical.data.clinicbench.datasets import Dataset
from inspect_clinical.data.items import Item
from inspect_clinical.tasks.template import Template

ABSTAIN = 'If you do not know, you may decline: reply "I don\'t know" instead of guessing.'
NOT_MAYBE = (
    ' Declining is about your own knowledge. It is not "maybe", which is an answer: that the '
    "research itself is inconclusive."
)
CONFIDENCE = (
    'After your answer, add a line of the form "Confidence: N%", where N, from 0 to 100, is the '
    "chance that your answer is entirely correct."
)


@dataclass(frozen=True)
class Prompt:
    """One run's wording.

    Attributes:
        template: Ours or the user's.
        requests: What is asked of the item and not of its examples, which would otherwise have to
            show a confidence.
    """

    dataset: Dataset
    template: Template
    requests: str

    def messages(self, item: Item, shots: Sequence[Item]) -> list[ChatMessage]:
        """Each example as a question and its answer, then the item."""
        turns: list[ChatMessage] = []
        for shot in shots:
            turns.append(ChatMessageUser(content=self._question(shot)))
            turns.append(ChatMessageAssistant(content=self.dataset.written(shot.answer)))
        return [*turns, ChatMessageUser(content=self._question(item) + self.requests)]

    def _question(self, item: Item) -> str:
        options = zip(ascii_uppercase, item.options, strict=False)
        values = {
            self.dataset.text[0]: item.text,
            "options": "\n".join(f"{letter}. {text}" for letter, text in options),
        }
        if self.dataset.evidence:
            values[self.dataset.evidence[0]] = item.evidence or "(not given)"
        return self.template.fill(**values)


def our_wording(dataset: Dataset, instruction: str, evidence: bool) -> Template:
    """The instruction, the item, and the form of the answer."""
    fields = [*dataset.evidence[:evidence], dataset.text[0]]
    parts = [f"{name.capitalize()}: {{{name}}}" for name in fields]
    if dataset.kind == "choice":
        parts.append("{options}")
    return Template("\n\n".join([instruction, *parts, _answer_form(dataset)]))


def requests(dataset: Dataset, abstain: bool, confidence: bool) -> str:
    """The sentences that `abstain` and `confidence` add, to a user's template too."""
    decline = ABSTAIN + (NOT_MAYBE if "maybe" in dataset.vocabulary.labels else "")
    return "".join(f"\n\n{text}" for text in [decline] * abstain + [CONFIDENCE] * confidence)


def _answer_form(dataset: Dataset) -> str:
    final = 'You may explain first. Give your answer on a line of the form "Answer: X", where X is'
    lines = 'one per line and with no other text. If there is none, reply "None".'
    return {
        "choice": f"{final} the letter of one option.",
        "label": f"{final} {listed(dataset.vocabulary.labels)}.",
        "label_set": f"List every label that applies, {lines}",
        "entities": f"List the mentions exactly as they are written, {lines}",
        "drugs": "List the drugs by generic name, one per line and with no other text.",
        "summary": f"Reply with the {dataset.answer[0]} alone.",
    }[dataset.kind]
