"""Models' published replies, and how each is read."""

import hashlib
import json
import re
from collections import Counter
from functools import partial

from inspect_clinical.replies.choice import read_choice
from inspect_clinical.replies.lists import read_list
from inspect_clinical.replies.quantities import read_confidence, read_event_probability
from inspect_clinical.replies.reasoning import without_reasoning
from inspect_clinical.replies.run_on import without_run_on

_FORMATTED = ("medarc", "mmlu_pro_health", "mirage", "lievin_pubmedqa", "lifeeval", "forecasts")
# Each group's files, the least percentage that must be right, and the most that may be misread.
GROUPS = {
    "asked for a format": (_FORMATTED, 99.5, 0.15),
    "free prose": (("thoughtsource",), 96, 0.3),
    "explained lists": (("dxgpt_renumbered",), 95, 5),
    "numbered lists": (("phevalllm",), 95, 5),
}


def load(data_folder, *names):
    paths = (data_folder / "real_replies" / f"{name}.jsonl" for name in names)
    texts = (path.read_text(encoding="utf-8") for path in paths)
    return [json.loads(line) for text in texts for line in text.split("\n") if line]


def is_held_out(row):
    """Half of the questions, with every model's reply to each. Rules are written on the others."""
    question = "/".join(str(row["question_id"]).split("/")[:2])
    if row["set"] == "lievin_pubmedqa":
        question = question.partition("/")[0]
    return hashlib.sha256(f"1:{question}".encode()).digest()[0] % 2 == 1


def read_as_a_task_does(reader, reply, prompt="", cut_short=False):
    """Without reasoning, and without a run-on. A reply that ran on had finished its answer."""
    whole = without_reasoning(reply)
    own = without_run_on(whole, prompt, reader)
    return reader(own, cut_short=cut_short and own == whole)


def read(row):
    """Read a published reply, without the prompt that it answered."""
    reader = {
        "choice": partial(read_choice, options=row.get("options")),
        "probability": partial(read_event_probability, question=""),
        "confidence": read_confidence,
        "list": read_list,
    }[row["kind"]]
    return read_as_a_task_does(reader, row["reply"], cut_short=row.get("cut_short", False))


def outcome(row, reading):
    """Whether a reading is "right", "unread" or "misread"."""
    if _comparable(reading.answer) == _comparable(row["expected"]):
        return "right"
    return "unread" if reading.answer is None else "misread"


def shares(rows):
    """The weighted share of each outcome."""
    weights = Counter()
    for row in rows:
        weights[outcome(row, read(row))] += row.get("weight", 1)
    return {name: weights[name] / weights.total() for name in ("right", "unread", "misread")}


def _comparable(answer):
    """Lists are sets, without case, punctuation or what is in brackets."""
    if isinstance(answer, list | tuple):
        return {re.sub(r"\([^()]*\)|\W", "", item.lower()) for item in answer}
    return round(answer, 9) if isinstance(answer, float) else answer
