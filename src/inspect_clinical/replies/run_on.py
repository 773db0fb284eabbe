"""A model that answers, and then invents another case and answers that too."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from inspect_clinical.replies._rules import pattern
from inspect_clinical.replies.status import FORMAT, Reading, Status

Reader = Callable[[str], Reading[Any]]
Start = tuple[int, bool]
"""Where another case may start, and whether that is sure or could be a model's own aside."""

# These bound the time: the starts of each kind that are tried, and the characters read in all.
_MOST_STARTS = 20
_MOST_READ = 1_200_000
# These rules find an answer in prose, which may be only a step on the way.
_TENTATIVE = ("conclusion", "verdict", "described", "survival", "restated question")

_TURN = re.compile(
    r"(?:^[#*>\[ ]{0,6}(?:\d{1,3}[.)] )?|(?<=[.!)] ))(?:(?:Next|New|Another) )?"
    r"(?:[Qq]uestion|QUESTION|Q|User|USER|Human|Instruction|Input|Problem(?= ?\d)|Sentence|Abstract)"
    r" ?\d{0,3}[*\]]{0,2}:[* \n]{0,4}(?P<content>.{0,200})|^(?:user|\[INST\])$",
    re.MULTILINE,
)
_ANOTHER_CASE = pattern(
    r"^(?P<heading>[#* ]{0,6})(?:(?:case|patient|example|question) #?\d{1,3}|(?:next|new|another) (?:case|patient))"
    r"\**(?:[:.]|$)",
    r"^the following (?:are|is an?) .{0,30}questions?\b",
    r"^.{0,60}\b(?:another|next|other|previous|given) (?:questions|question\b(?=.{0,20}:$))",
    r"^(?:\d\d?\. )?the answer is \W?(?P<first>\w)\b.{0,200}\n+(?:\d\d?\. )?the answer is \W?(?!(?P=first))\w\b",
)
_OPTIONS = pattern(
    r"^(?:options: )?\(?A[.)] (.{1,200})\n+\(?B[.)] (.{1,200})\n+\(?C[.)] (.{1,200})"
)
_LINE = pattern(r"^[#*> ]{0,6}(.{8,})")
_FIELD = pattern(r"([^:]{1,40}?)\**:\** ?(.*)")


def without_run_on(reply: str, prompt: str, read: Reader) -> str:
    """A reply up to where, having answered, it starts on another case.

    Args:
        reply: Without its reasoning.
        prompt: The last user message, or "" if that is not known.
        read: The reader of this kind of answer. It tells a reply that has answered from one that
            restates its question first.
    """
    finders = (_turns, _other_cases, _other_options, _echoes)
    starts = [x for find in finders for x in islice(find(reply, prompt, read), _MOST_STARTS)]
    budget = _MOST_READ
    for position, is_sure in sorted(starts):
        budget -= position + 30_000
        if budget < 0:
            break
        reading = read(reply[:position])
        if reading.status is not Status.UNREADABLE and (is_sure or reading.rule not in _TENTATIVE):
            return reply[:position].rstrip()
    return reply


def _turns(reply: str, prompt: str, _read: Reader) -> Iterator[Start]:
    """A new "Question:" or "User:". With the prompt's own text, it may only be a reminder."""
    for found in _TURN.finditer(reply):
        yield found.start(), not found["content"] or found["content"].strip("* ") not in prompt


def _other_cases(reply: str, _prompt: str, _read: Reader) -> Iterator[Start]:
    """A heading such as "Case 2:", a preamble to more questions, or a run of their answers."""
    for found in _ANOTHER_CASE.finditer(reply):
        yield found.start(), found["heading"] is None


def _other_options(reply: str, _prompt: str, read: Reader) -> Iterator[Start]:
    """A list of options that are not the question's, with no explanation beside them."""
    for found in islice(_OPTIONS.finditer(reply), _MOST_STARTS):
        are_explained = all(re.search(r"[:\u2013\u2014]| - |\.\s*\Z", x) for x in found.groups())
        are_ours = all(read(f"Answer: {x}").status is Status.ANSWERED for x in found.groups())
        if not (are_explained or are_ours):
            yield found.start(), True


def _echoes(reply: str, prompt: str, read: Reader) -> Iterator[Start]:
    """A sentence of the prompt, with any numbers, or one of its headings over a new value."""
    lines = _LINE.findall(prompt)
    fields = [found for found in map(_FIELD.match, lines) if found and found[1].count(" ") < 5]
    headings = {found[1] for found in fields}
    sentences = {_shape(x) for x in lines if x.endswith((".", "?", ":")) and x.count(" ") > 3}
    sentences -= {_shape(found[0]) for found in fields}
    tried = 0
    for line in _LINE.finditer(reply) if lines else ():
        if (shape := _shape(line[1])) in sentences and not re.match(r"[A-Z]\. ", shape):
            yield line.start(), shape == _shape(lines[0])
        elif reply.endswith("\n\n", 0, line.start()) and (field := _FIELD.match(line[1])):
            if field[1] in headings and (tried := tried + 1) <= _MOST_STARTS:
                reading = read(line[1])
                is_answer = reading.status is Status.ANSWERED and reading.rule == FORMAT
                if not is_answer and field[2] not in prompt:
                    yield line.start(), False


def _shape(line: str) -> str:
    return re.sub(r"[\d*]+", "", line[:300]).strip()
