"""From one reply to its statistics.

Every sample stores `measure`, the name of its task's headline figure. The rest go by kind:

- all but summaries: `correct`, and `confidence` where it was asked for;
- F1 tasks: `tp`, `fp` and `fn`; drugs add the row's own `f1`, and entities `unsupported`;
- labels: the `gold` and `predicted` ones, as lists;
- summaries: `rougeL`, `capped`, and `unsupported` for the summary and for its `reference`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from inspect_clinical.data.clinicbench.cells import members
from inspect_clinical.data.clinicbench.datasets import Dataset
from inspect_clinical.data.sections import without_heading
from inspect_clinical.metrics.matching import mention_key, occurs_in, tally, tally_drugs
from inspect_clinical.metrics.unsupported import states_unsupported
from inspect_clinical.replies.choice import read_choice
from inspect_clinical.replies.labels import read_label, read_label_set
from inspect_clinical.replies.lists import read_list
from inspect_clinical.replies.prose import read_prose
from inspect_clinical.replies.quantities import read_confidence
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.replies.writing import write_list
from inspect_clinical.scorers.reply import Reply


@dataclass(frozen=True)
class Judgement:
    """What was read from a reply, and its worth from 0 to 1 for the log viewer."""

    status: Status
    answer: str | None
    value: float
    stats: dict[str, Any]


def judge(
    dataset: Dataset, reply: Reply, gold: str, metadata: Mapping[str, Any], confidence: bool = False
) -> Judgement:
    """Score one reply. `metadata` is the sample's, with its `options` or its `source`."""
    reading = Reading[Any](reply.failure) if reply.failure else _read(dataset, reply, metadata)
    answered = reading.status is Status.ANSWERED
    status = Status.TRUNCATED if reply.capped and not answered else reading.status
    stats: dict[str, Any] = {"measure": dataset.headline}
    if dataset.kind == "summary":
        stats |= _summary(reading.answer, gold, metadata["source"]) | {"capped": reply.capped}
        return Judgement(status, reading.answer, stats["rougeL"], stats)
    if dataset.kind in ("choice", "label"):
        answer = reading.answer
        stats["correct"] = value = float(answer == gold)
        if dataset.kind == "label":
            stats |= _labels(dataset, [answer] if answer else [], [gold])
    else:
        items = list(reading.answer or ())
        answer = write_list(items) if answered else None
        stats |= _items(dataset, items, members(gold), metadata)
        # No answer is an empty set, but it is not the answer "none".
        errors = stats["fp"] + stats["fn"]
        stats["correct"] = float(answered and not errors)
        value = 2 * stats["tp"] / (2 * stats["tp"] + errors) if errors else stats["correct"]
        if dataset.kind == "drugs":
            stats["f1"] = value
    if confidence:
        stated = read_confidence(reply.text, cut_short=reply.capped).answer
        stats["confidence"] = stated if answered else None
    return Judgement(status, answer, value, stats)


def _read(dataset: Dataset, reply: Reply, metadata: Mapping[str, Any]) -> Reading[Any]:
    match dataset.kind:
        case "choice":
            return read_choice(reply.text, metadata["options"], cut_short=reply.capped)
        case "label":
            return read_label(reply.text, dataset.vocabulary, cut_short=reply.capped)
        case "label_set":
            return read_label_set(reply.text, dataset.vocabulary, cut_short=reply.capped)
        case "entities" | "drugs":
            return read_list(reply.text, source=metadata.get("source", ""), cut_short=reply.capped)
        case "summary":
            return read_prose(without_heading(reply.text))


def _labels(dataset: Dataset, predicted: list[str], gold: list[str]) -> dict[str, Any]:
    stats: dict[str, Any] = {"predicted": predicted, "gold": gold}
    if dataset.headline != "accuracy":
        counted = ({label for label in x if label != dataset.negative} for x in (predicted, gold))
        stats |= tally(*counted)._asdict()
    return stats


def _items(
    dataset: Dataset, predicted: list[str], gold: list[str], metadata: Mapping[str, Any]
) -> dict[str, Any]:
    if dataset.kind == "label_set":
        return _labels(dataset, predicted, gold)
    if dataset.kind == "drugs":
        return tally_drugs(predicted, gold)._asdict()
    ours, theirs = ({mention_key(mention) for mention in x} for x in (predicted, gold))
    unsupported = sum(not occurs_in(key, metadata["source"]) for key in ours)
    return tally(ours, theirs)._asdict() | {"unsupported": unsupported}


def _summary(summary: str | None, reference: str, source: str) -> dict[str, Any]:
    from inspect_clinical.metrics.lexical import rouge_l

    return {
        "rougeL": rouge_l(summary, reference) if summary else 0.0,
        "unsupported": states_unsupported(summary, source) if summary else None,
        "reference": states_unsupported(reference, source),
    }
