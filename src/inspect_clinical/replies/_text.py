"""Taking the decoration off a reply: markdown, LaTeX, tags, JSON and unusual characters."""

import re
from dataclasses import dataclass

from inspect_clinical.replies._phrases import without_confidence
from inspect_clinical.replies.reasoning import without_reasoning

_CHARACTERS = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width forms
    | dict.fromkeys("\u00a0\u2002\u2003\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff\ufe0f", "")
    | dict.fromkeys("\u2010\u2011\u2212", "-")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d\u300c\u300d", '"')
    | {"\u3002": ". ", "\u3001": ", ", "\u3010": "[", "\u3011": "]", "\u2026": "..."}
)
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]{0,30})(?: [^<>\n]{0,100})?/?>|<\|\w{1,30}\|>")
_CLOSING_TAG = re.compile(r"</([\w-]{1,31})>")
_STYLE_TAGS = frozenset({"b", "i", "u", "s", "em", "strong", "span", "code", "mark", "sub", "sup"})
_BLOCK_TAGS = frozenset({"p", "br", "div", "ul", "ol", "response", "output"})

_FRACTION = re.compile(r"\\[dt]?frac\{([\d.]{1,20})\}\{([\d.]{1,20})\}")
_BOX = re.compile(r"(?i)(confidence\W{0,10})?\\(?:boxed|fbox)([^\n]*)")
_COMMAND = re.compile(r"\\([A-Za-z]+|[^'])|[{}]")
_SYMBOLS = {"approx": "≈", "sim": "~", "times": "x", "pm": "±", "le": "≤", "leq": "≤", "ge": "≥"}
_SYMBOLS |= {"geq": "≥", "%": "%", "_": "_", ".": ".", "-": "-", "\\": "\n"}
_SYMBOLS |= dict.fromkeys([" ", ",", ";", ":", "quad"], " ")

_FENCE = re.compile(r"```(?:[a-z]{2,12}(?=\n))?")
_STAR_BULLET = re.compile(r"^( *+)\* ", re.MULTILINE)
_BOLD_THEN_DASH = re.compile(r"(?<=\S)\*\* -{1,2} ")
_HEADING = re.compile(r"^ *+#{1,6} ++([^\n]*)", re.MULTILINE)
_MARKS = re.compile(r"[*`$]+|(?<![^\W_])_++|(?<!_)_++(?![^\W_])|^> (?!\d)", re.MULTILINE)
_STRUCK = re.compile(r"~~[^~\n]{1,200}~~")
_SPACES = re.compile(r"(?<=\S) {2,}+|(?<= {8}) ++")
_DECORATED = re.compile(r"[][<{}\\*`$_#>~\r\t]|  | \n|\n\n\n")

_NEXT_QUESTION = re.compile(r"\n(?:Question|Q|Sentence|Abstract|User|Human)(?: \d{1,3})?:")
_ANSWER_LINE = re.compile(r"(?im)^(?:answer|probability|remaining hours): ?\S|\A[^\n]{1,12}$")

_JSON_START = re.compile(r"""\{\s{0,40}["']|\[\s{0,40}(?:["'{]|\](?= ?(?:\n|`|\Z)))""")
_JSON_TOKEN = re.compile(
    r"""\s*+(?:(?://|\#)[^\n]*+
    |(?P<mark>[][{}:,])
    |(?P<text>"(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.|'(?=\w))*+'|[^][{}:,"'\n]++))""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|([nt])(?!ext|imes)|(["'/\\]))""")
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z][a-z])")
_COMMENTARY_KEY = re.compile(
    r"explanation|reason|rationale|justification|analysis|thought|\bnotes?\b|evidence|comment"
    r"|question|^(?:options|choices|sentence|abstract)$",
    re.IGNORECASE,
)
_NAME_KEY = re.compile(
    r"(?:name|text|mention|entity|disease|drug|medication|phenotype)$", re.IGNORECASE
)


def answer_text(reply: str) -> str:
    """The plain text in which to look for an answer, so without any statement of confidence."""
    return without_confidence(plain(reply))


def plain(reply: str) -> str:
    """What a reply says, without its reasoning and its decoration.

    Runs of spaces and of blank lines come out short, which keeps later patterns linear.
    """
    text = undecorated(without_reasoning(reply))
    # Base models go on to invent the next question, and answer that too.
    if _NEXT_QUESTION.search(text) and (answer := _ANSWER_LINE.search(text)):
        runs_on = _NEXT_QUESTION.search(text, answer.end())
        if runs_on and (answer[0].count(":") or len(answer[0].rstrip(".")) < 4):
            return text[: runs_on.start() + 1]
    return text


def undecorated(text: str) -> str:
    """Keep the words, lines and list markers of a text."""
    if not text.isascii():
        text = text.translate(_CHARACTERS)
    if _DECORATED.search(text):
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\t", "  ")
        text = _without_markdown(_without_latex(_without_json(_without_tags(text))))
        text = "\n".join(line.rstrip() for line in _SPACES.sub(" ", text).split("\n"))
        text = re.sub(r"\n{3,}", "\n\n", text)
    return text.lstrip()


def _without_tags(text: str) -> str:
    if "<" not in text:
        return text
    closed = {*_CLOSING_TAG.findall(text), "answer", "br"}

    def rewrite(tag: re.Match[str]) -> str:
        name = tag[2]
        if name and name not in closed:
            return tag[0]  # not markup, as in `Answer: <B>`
        if not name or name in _STYLE_TAGS:
            return ""
        if tag[1] or name in _BLOCK_TAGS:
            return "\n"
        return "\n- " if name in ("li", "item") else f"\n{name.replace('_', ' ')}: "

    return _TAG.sub(rewrite, text)


def _without_latex(text: str) -> str:
    if "\\" not in text:
        return text.replace("{", "").replace("}", "")
    # A box marks the answer. Further boxes on its line are alternatives to it.
    text = _BOX.sub(lambda box: (box[1] or " Answer: ") + box[2], _FRACTION.sub(r"\1/\2", text))
    return _COMMAND.sub(lambda command: _SYMBOLS.get(command[1], ""), text)


def _without_markdown(text: str) -> str:
    text = _STAR_BULLET.sub(r"\1- ", _FENCE.sub("", text))
    text = _BOLD_THEN_DASH.sub(" \u2014 ", _STRUCK.sub("", text))
    return _MARKS.sub("", _HEADING.sub(_heading, text))


def _heading(heading: re.Match[str]) -> str:
    """End a heading with a colon, unless it has content of its own."""
    title = heading[1].rstrip("* ")
    return title if ":" in title or len(title) < 4 or "." in title else f"{title}:"


@dataclass
class _Container:
    is_array: bool
    muted: bool
    first_line: int
    row: list[str] | None = None
    """The cells of an object inside an array, which becomes a table's row."""
    is_named: bool = False
    key: str = ""


def _without_json(text: str) -> str:
    """Turn fields into `key: value` lines, arrays into bullets and records into table rows.

    Fields that explain the answer are dropped, since they may argue for others. A strict parser
    would lose single quotes, trailing commas, `35%` and objects that were cut off.
    """
    parts, position = [], 0
    while start := _JSON_START.search(text, position):
        parts.append(text[position : start.start()])
        lines, position = _json_lines(text, start.start())
        parts.append("\n".join(["", *lines]))
    return "".join([*parts, text[position:]])


def _json_lines(text: str, position: int) -> tuple[list[str], int]:
    lines: list[str] = []
    stack: list[_Container] = []
    while token := _JSON_TOKEN.match(text, position):
        position, mark = token.end(), token["mark"]
        if mark in ("[", "{"):
            stack.append(_open_container(mark == "[", stack[-1] if stack else None, lines))
        elif mark in ("]", "}"):
            _close_container(stack.pop(), lines)
            if not stack:
                return [*lines, ""], position
        elif token["text"]:
            _add_value(_unquoted(token["text"]), stack[-1], lines)
    return lines, position


def _open_container(is_array: bool, parent: _Container | None, lines: list[str]) -> _Container:
    if parent is None:
        return _Container(is_array, muted=False, first_line=0)
    muted = parent.muted or bool(_COMMENTARY_KEY.search(parent.key))
    if parent.key and not muted:
        lines.append(f"{parent.key}:")
    parent.key = ""
    return _Container(is_array, muted, len(lines), [] if parent.is_array and not is_array else None)


def _close_container(container: _Container, lines: list[str]) -> None:
    if container.row:
        lines.append(f"| {' | '.join(container.row)} |")
    elif container.is_array and not container.muted and len(lines) == container.first_line:
        lines.append("None")


def _add_value(value: str, container: _Container, lines: list[str]) -> None:
    if container.muted:
        return
    if container.is_array:
        lines.append(f"- {value}")
    elif not container.key:
        container.key = _WORD_BREAK.sub(" ", value)
    else:
        key, container.key = container.key, ""
        if _COMMENTARY_KEY.search(key):
            return
        if container.row is None or key.lower() == "confidence":
            lines.append(f"{key}: {value}")
        elif _NAME_KEY.search(key) and not container.is_named:
            container.row.insert(0, value)
            container.is_named = True
        else:
            container.row.append(value)


def _unquoted(token: str) -> str:
    if token[0] not in "\"'":
        return token.strip()
    return _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else m[3] or " ", token[1:-1])
