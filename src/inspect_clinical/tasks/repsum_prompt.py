"""lm-eval's prompt and few-shot draws for `mimic_repsum`."""

import random
from collections.abc import Sequence

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageUser

from inspect_clinical.data.items import Item, TextData
from inspect_clinical.replies.summary import long_enough
from inspect_clinical.tasks.sampling import draw_shots, too_few
from inspect_clinical.tasks.template import Template

# Protocol constants from EleutherAI/lm-evaluation-harness (MIT), task mimic_repsum 1.4, at commit
# 4e7e0d47f33bc71070c1d38394bafbb52b117163.
DESCRIPTION = (
    "Instructions: The following text is from a collection of medical records. Summarize the "
    "findings into diagnostic statements. Do not omit relevant information and avoid using "
    "abbreviations or jargon unless they appear in the original text.\n"
)
QUESTION = Template("Given the findings: {findings}.\nSummarize the findings.")


def shots_by_id(data: TextData, shots: int, seed: int, protocol: str) -> dict[str, list[Item]]:
    """Each item's examples."""
    if protocol == "lm-eval" and data.pool:
        if shots > len(data.pool):
            raise too_few(shots, len(data.pool))
        # One generator serves every row in order, unscorable ones too.
        generator = random.Random(seed)
        return {item.id: generator.sample(data.pool, shots) for item in data.items}
    pool = [item for item in data.pool or data.items if long_enough(item.answer)]

    def examples(item: Item) -> list[Item]:
        return draw_shots(pool, shots, seed, item.id, item.is_apart_from)

    return {item.id: examples(item) for item in data.items if long_enough(item.answer)}


def messages(
    item: Item, shots: Sequence[Item], chat: bool, template: Template | None = None
) -> list[ChatMessage]:
    """The prompt. A user's template replaces both the description and the question."""
    description = "" if template else DESCRIPTION
    question = template or QUESTION
    if not chat:
        examples = "".join(
            question.fill(findings=shot.text) + (shot.answer and f" {shot.answer}\n\n")
            for shot in shots
        )
        return [ChatMessageUser(content=description + examples + question.fill(findings=item.text))]
    turns: list[ChatMessage] = [ChatMessageSystem(content=description)] if description else []
    for shot in shots:
        turns.append(ChatMessageUser(content=question.fill(findings=shot.text)))
        if shot.answer:
            turns.append(ChatMessageAssistant(content=shot.answer))
    return [*turns, ChatMessageUser(content=question.fill(findings=item.text))]
