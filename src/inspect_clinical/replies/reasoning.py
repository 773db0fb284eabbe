"""What a chat template leaves in a reply."""

import re

_OPEN = re.compile(r"<(?:think|thinking|reasoning)(?:\s[^<>]{0,200})?>|\[THINK\]", re.IGNORECASE)
_CLOSE = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]", re.IGNORECASE)


def without_reasoning(reply: str) -> str:
    """Drop everything up to the end of the reasoning, and any reasoning that never ends.

    Some chat templates write the opening tag themselves, so a closing tag alone counts.
    """
    ends = [match.end() for match in _CLOSE.finditer(reply)]
    answer = reply[ends[-1] :].lstrip() if ends else reply
    opened = _OPEN.search(answer)
    return answer[: opened.start()].rstrip() if opened else answer
