"""A model that answers and does not stop: it invents another case, or repeats itself."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from inspect_clinical.replies._rules import DOUBT, pattern
from inspect_clinical.replies.status import FORMAT, Reading, Status

Reader = Callable[[str], Reading[Any]]
Start = tuple[int, int]
"""Where another case may start, and the least firm answer before it that makes it one."""

# An answer that a rule inferred from prose is tentative: it may be only a step on the way.
_NO_ANSWER, _TENTATIVE, _FIRM, _WELL_FORMED = range(4)
_INFERRED = ("conclusion", "verdict", "described", "survival", "restated question")
# These bound the time: the starts of each kind that are tried, and the characters read for them.
_MOST_STARTS, _MOST_READ, _COST_OF_READING = 20, 1_100_000, 100_000

_SPEAKER = "(?:Question|QUESTION|Q|User|USER|Human|Instruction|Input|Sentence|Abstract)"
_TURN = re.compile(
    rf"(?:^[#*>\[ ]{{0,6}}(?:\d{{1,3}}\. )?|(?<=[.!)] )|(?<= )(?=Question)){_SPEAKER}"
    r" ?\d{0,3}[*\]]{0,2}(?::|\r?$)[*\s]{0,6}(?P<content>.{0,200})|^(?:user|\[INST\])\r?$",
    re.MULTILINE,
)
_MORE_CASES = pattern(
    r"^(?P<heading>[#* ]{0,6}(?:case|patient|example|problem) #?\d{1,3})\**(?:[:.\r]|$)",
    r"^(?=.{9}).{0,60}\b(?:another|next|new) (?:question|case|patient)\W{0,3}:\W*$",
    r"^(?=.{9})(?:the following are .{0,30}|.{0,60}\b(?:other|previous|given) )questions\b",
    r"^(?:\d\d?\. )?the answer is \W?(\w)\b.{0,200}\n+(?:\d\d?\. )?the answer is \W?(?!\2)\w\b",
)
_OPTIONS = pattern(r"^(?:options: )?\(?A[.)] (.{1,200})\n+\(?B[.)] (.{1,200})\n+\(?C[.)] (.+)")
# A question, any options, and at once an answer line.
_ASKED = pattern(
    r"^([^?\n]{15,1000}+)\?(?: \(?A[.)] .*+)?(?:\s{1,4}\(?[A-J][.)] .*+){0,10}"
    r"\s{1,4}\W{0,4}(?:answer|probability|(?:remaining )?hours)\W{0,2}:"
)
_SAME_CASE = pattern(
    r"\A\W*(?:so|but|then)\b|answer|final|adjust|overall|revis|updat|really|instead"
)
_LINE = pattern(r"^[#*> ]{0,6}(.{6,})")
_ENTRY_END = re.compile(r'(?<=\n)|(?<=",)')  # Of a line, or of a text in a JSON array.
_REPEATS = 5
_BLANK_LINES = ("\n\n", "\n\r\n")
_NUMBERS = re.compile(r"\*|\.?\d+")


def without_run_on(reply: str, prompt: str, read: Reader) -> str:
    """A reply up to where, having answered, it starts on another case.

    Args:
        reply: Without its reasoning.
        prompt: The last user message, or "" if that is not known.
        read: The reader of this kind of answer. It tells a reply that has answered from one that
            restates its question first.
    """
    kinds = (_new_turns(reply, prompt), _other_options(reply, read), _echoes(reply, prompt, read))
    starts = [start for kind in kinds for start in islice(kind, _MOST_STARTS)]
    for found in islice(_MORE_CASES.finditer(reply), _MOST_STARTS):
        starts.append((found.start(), _FIRM if found["heading"] else _TENTATIVE))
    for found in islice(_ASKED.finditer(reply), _MOST_STARTS):
        if not (DOUBT.search(found[1]) or _SAME_CASE.search(found[1])):
            starts.append((found.start(), _WELL_FORMED))
    spent = 0
    for position, needed in sorted(starts):
        if (spent := spent + position + _COST_OF_READING) > _MOST_READ:
            break
        if needed <= _firmness(read(reply[:position])):
            return reply[:position].rstrip()
    return reply


def without_loop(reply: str) -> str:
    """A reply that the cap ended, less its unfinished entry if the last few were all repeats."""
    entries = _ENTRY_END.split(reply)[:-1]
    texts = [text for entry in entries if (text := entry.strip("0123456789.)-* \r\n"))]
    is_loop = texts[_REPEATS:] and set(texts[-_REPEATS:]) <= set(texts[:-_REPEATS])
    return "".join(entries) if is_loop else reply


def without_fields(reply: str, prompt: str) -> str:
    """A reply without the lines that repeat one of the prompt's, of the form "Heading: value"."""
    fields = {line.strip() for line in prompt.lower().split("\n") if ": " in line[:30]}
    lines = reply.split("\n")
    return "\n".join(x for x in lines if x.lower().replace("*", "").strip("# \r") not in fields)


def _firmness(reading: Reading[Any]) -> int:
    if reading.status is Status.UNREADABLE:
        return _NO_ANSWER
    if reading.rule == FORMAT:
        return _WELL_FORMED
    return _TENTATIVE if reading.rule in _INFERRED else _FIRM


def _new_turns(reply: str, prompt: str) -> Iterator[Start]:
    """A new "Question:" or "User:". With the prompt's own text, it may only be a reminder."""
    for found in _TURN.finditer(reply):
        is_reminder = found["content"] and found["content"].strip("* \r") in prompt
        yield found.start(), _FIRM if is_reminder else _TENTATIVE


def _other_options(reply: str, read: Reader) -> Iterator[Start]:
    """Options that are not the question's. Under a heading of their own, they need no answer."""
    for found in islice(_OPTIONS.finditer(reply), _MOST_STARTS):
        texts = [text[:200].strip("* \r") for text in found.groups()]
        are_ours = [read(f"Answer: {text}").status is Status.ANSWERED for text in texts]
        if not all(are_ours) and not all(x.endswith(".") or ":" in x or " - " in x for x in texts):
            is_headed = "Question:" in reply[max(0, found.start() - 2000) : found.start()]
            yield found.start(), _NO_ANSWER if is_headed and not any(are_ours) else _TENTATIVE


def _echoes(reply: str, prompt: str, read: Reader) -> Iterator[Start]:
    """A sentence of the prompt, with any numbers, or one of its headings over a new value."""
    lines = [_NUMBERS.sub("", line).strip() for line in _LINE.findall(prompt)]
    headings = {line.partition(":")[0] for line in lines if ":" in line[:30]}
    sentences = {x for x in lines if x.endswith((".", "?", ":")) and x[1:2] != "." and x[30:]}
    tried = 0
    for found in _LINE.finditer(reply if lines else ""):
        line = _NUMBERS.sub("", found[1]).strip()
        heading, colon, _ = line.partition(":")
        if heading not in headings and line in sentences:
            yield found.start(), _TENTATIVE if line == lines[0] else _FIRM
        is_field = colon and heading in headings and reply.endswith(_BLANK_LINES, 0, found.start())
        if is_field and (tried := tried + 1) <= _MOST_STARTS:
            # With examples in the prompt, the answer's own line has one of its headings.
            reading = read(found[1][:200])
            is_answer = reading.status is Status.ANSWERED and reading.rule == FORMAT
            if not is_answer and found[1].replace("*", "").strip() not in prompt:
                yield found.start(), _FIRM
