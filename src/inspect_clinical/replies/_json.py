"""Rewriting the JSON in a reply as the lines that a model would otherwise have written.

A strict parser would lose single quotes, trailing commas, `35%` and objects that were cut off.
"""

import re
from dataclasses import dataclass

_START = re.compile(r"""\{\s{0,40}["']|\[\s{0,40}(?:["'{]|\](?= ?(?:\n|`|\Z)))""")
_TOKEN = re.compile(
    r"""\s*+(?:(?://|\#)[^\n]*+
    |(?P<mark>[][{}:,])
    |(?P<text>"(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.|'(?=\w))*+'|[^][{}:,"'\n]++))""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|([nt])(?!ext|imes)|(["'/\\]))""")
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z][a-z])")
_COMMENTARY = re.compile(
    r"explanation|reason|rationale|justification|analysis|thought|\bnotes?\b|evidence|comment"
    r"|question|^(?:options|choices|sentence|abstract)$",
    re.IGNORECASE,
)
_NAME = re.compile(
    r"(?:name|text|mention|entity|disease|drug|medication|phenotype)$", re.IGNORECASE
)


@dataclass
class _Container:
    is_array: bool
    muted: bool
    first_line: int
    row: list[str] | None = None
    """The cells of an object inside an array, which becomes a table's row."""
    is_named: bool = False
    key: str = ""


def without_json(text: str) -> str:
    """Turn fields into `key: value` lines, arrays into bullets and records into table rows.

    Fields that explain the answer are dropped, since they may argue for others.
    """
    parts, position = [], 0
    while start := _START.search(text, position):
        parts.append(text[position : start.start()])
        lines, position = _flatten(text, start.start())
        parts.append("\n".join(["", *lines]))
    return "".join([*parts, text[position:]])


def _flatten(text: str, position: int) -> tuple[list[str], int]:
    lines: list[str] = []
    stack: list[_Container] = []
    while token := _TOKEN.match(text, position):
        position, mark = token.end(), token["mark"]
        if mark in ("[", "{"):
            stack.append(_open(mark == "[", stack[-1] if stack else None, lines))
        elif mark in ("]", "}"):
            _close(stack.pop(), lines)
            if not stack:
                return [*lines, ""], position
        elif token["text"]:
            _add(_unquoted(token["text"]), stack[-1], lines)
    return lines, position


def _open(is_array: bool, parent: _Container | None, lines: list[str]) -> _Container:
    if parent is None:
        return _Container(is_array, muted=False, first_line=0)
    muted = parent.muted or bool(_COMMENTARY.search(parent.key))
    if parent.key and not muted:
        lines.append(f"{parent.key}:")
    parent.key = ""
    return _Container(is_array, muted, len(lines), [] if parent.is_array and not is_array else None)


def _close(container: _Container, lines: list[str]) -> None:
    if container.row:
        lines.append(f"| {' | '.join(container.row)} |")
    elif container.is_array and not container.muted and len(lines) == container.first_line:
        lines.append("None")


def _add(value: str, container: _Container, lines: list[str]) -> None:
    if container.muted:
        return
    if container.is_array:
        lines.append(f"- {value}")
    elif not container.key:
        container.key = _WORD_BREAK.sub(" ", value)
    else:
        key, container.key = container.key, ""
        if _COMMENTARY.search(key):
            return
        if container.row is None or key.lower() == "confidence":
            lines.append(f"{key}: {value}")
        elif _NAME.search(key) and not container.is_named:
            container.row.insert(0, value)
            container.is_named = True
        else:
            container.row.append(value)


def _unquoted(token: str) -> str:
    if token[0] not in "\"'":
        return token.strip()
    return _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else m[3] or " ", token[1:-1])
