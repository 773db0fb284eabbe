"""Prompts that are made only when their sample runs, for tasks with very many or long ones."""

from collections.abc import Callable, Iterable

from inspect_ai.dataset import Dataset, MemoryDataset, Sample
from inspect_ai.model import ChatMessage, ChatMessageUser
from inspect_ai.solver import Generate, Solver, TaskState, solver

Prompter = Callable[[str], list[ChatMessage]]
"""From a sample's id to its prompt."""


class LazyDataset(MemoryDataset):
    """Samples whose `input` only describes them. `render` puts the prompt in its place."""

    def __init__(self, samples: Iterable[Sample], name: str, prompter: Prompter) -> None:
        super().__init__(list(samples), name=name)
        self.prompter = prompter


def prompt_of(dataset: Dataset, sample: Sample) -> list[ChatMessage]:
    """What a model would be sent for a sample of any task."""
    if isinstance(dataset, LazyDataset):
        return dataset.prompter(str(sample.id))
    text = sample.input
    return [ChatMessageUser(content=text)] if isinstance(text, str) else text


@solver
def render(prompter: Prompter) -> Solver:
    """Make the prompt. As a task's setup, it runs even when the solver has been replaced."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.messages = prompter(str(state.sample_id))
        return state

    return solve
