"""The wording of the ICU tasks, and each sample's messages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageUser

from inspect_clinical.baselines.icu.answering import write_reply
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.render import Format, number, render
from inspect_clinical.icu.terms import Task
from inspect_clinical.tasks.sampling import draw_shots
from inspect_clinical.tasks.template import Template

_SO_FAR = "Below is the record of a patient's first {hours} hours in an intensive care unit (ICU)."
_PROBABILITY = (
    'End your reply with one line: "Probability: " and then your best estimate, a number from 0 '
    "to 1."
)

QUESTIONS: dict[Task, Template] = {
    "mortality": Template(
        f"{_SO_FAR}\n\n{{record}}\n\n"
        "What is the probability that this patient dies before discharge from hospital?\n"
        f"{_PROBABILITY}"
    ),
    "decompensation": Template(
        f"{_SO_FAR}\n\n{{record}}\n\n"
        "What is the probability that this patient dies within the next 24 hours?\n"
        f"{_PROBABILITY}"
    ),
    "length_of_stay": Template(
        f"{_SO_FAR}\n\n{{record}}\n\n"
        "How many more hours will this patient stay in the ICU, until discharge or death?\n"
        'End your reply with one line: "Remaining hours: " and then your best estimate, one number.'
    ),
    "phenotyping": Template(
        "Below is the record of a patient's whole stay in an intensive care unit (ICU), which "
        "lasted {hours} hours.\n\n{record}\n\n"
        "For each of these conditions, what is the probability that it is among the diagnoses of "
        "this hospital admission? A patient may have several, or none.\n\n{phenotypes}\n\n"
        "Reply with one line for every condition: its name, a colon, and your best estimate, a "
        "number from 0 to 1."
    ),
}

EXAMPLES = (
    "The earlier records are of other patients, and each is answered with what really happened. "
    "For the last record the outcome is unknown, so give your best estimate."
)


@dataclass(frozen=True)
class Prompts:
    """Makes prompts from windows, so nothing after the time of prediction can reach one.

    Attributes:
        template: The user's wording, which replaces all of ours but the record's.
        pool: The training samples that examples are drawn from.
    """

    task: Task
    cohort: Cohort
    format: Format
    budget: int
    template: Template | None
    pool: pl.DataFrame
    shots: int
    seed: int

    def messages(self, sample: Mapping[str, Any]) -> list[ChatMessage]:
        """The prompt for a sample's `id`, `patient`, `stay` and `hours`."""

        def allowed(row: int) -> bool:
            return bool(self.pool["patient"][row] != sample["patient"])

        turns: list[ChatMessage] = []
        if self.shots and not self.template:
            turns.append(ChatMessageSystem(content=EXAMPLES))
        for row in draw_shots(range(len(self.pool)), self.shots, self.seed, sample["id"], allowed):
            example = self.pool.row(row, named=True)
            label = (
                round(example["label"], 1) if self.task == "length_of_stay" else example["label"]
            )
            answer = write_reply(self.task, label, self.cohort.phenotypes)
            turns += [self._question(example), ChatMessageAssistant(content=answer)]
        return [*turns, self._question(sample)]

    def _question(self, sample: Mapping[str, Any]) -> ChatMessageUser:
        window = self.cohort.window(sample["stay"], sample["hours"])
        text = (self.template or QUESTIONS[self.task]).fill(
            record=render(window, self.format, self.budget),
            hours=number(round(window.hours, 1)),
            phenotypes="\n".join(self.cohort.phenotypes),
        )
        return ChatMessageUser(content=text)
