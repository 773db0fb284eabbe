"""What is written around a reply's words: markdown, LaTeX, tags and JSON."""

import re
from typing import NamedTuple

REACH = 20_000
"""Fallbacks read at most this many characters of a reply, which bounds their time."""

_CHARACTERS = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width forms
    | dict.fromkeys("\u00a0\u2002\u2003\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff\ufe0f", "")
    | dict.fromkeys("\u2010\u2011\u2212", "-")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d\u300c\u300d", '"')
    | {"\u3002": ". ", "\u3001": ", ", "\u3010": "[", "\u3011": "]", "\u2026": "..."}
    | {"\r": "\n", "\t": "  ", "⇒": "→"}
)
# Applied in order. Each begins with a fixed character, for which `re` searches quickly.
_REWRITES = {
    r"\\[dt]?frac\{([\d.]{1,20})\}\{([\d.]{1,20})\}": r"\1/\2",
    r"\\(?:boxed|fbox)\b": "⇒ ",  # a box points out the answer, and nothing else gives this arrow
    r"\\(?:[lg]eq?|[lg]t|times)\b": "≤",  # with a bound or a factor, a number is not exact
    r"\\(?!')(?:[A-Za-z]+|[][(),;:])?": "",  # any other LaTeX
    r"<(answer|probability|hours|confidence)>": r"\n\1: ",
    r"<li>": "\n- ",
    r"<(?:/?(?:b|i|u|em|strong|span|code|sub|sup)|\|\w{1,30}\|)>": "",
    r"<(?:/\w{1,30}>|(?:p|br|[uo]l) ?/?>|(\w{2,30})>(?=[^<]{0,2000}+</\1>|\s?<))": "\n",
    r"\* (?<![^\n ]\* )(?<![^\n ] \* )": "- ",  # a star as a bullet
    r"\*\* -{1,2} ": " \u2014 ",  # a hyphen after bold type joins no words
    r"```[a-z]{2,12}$|~~[^~\n]{1,200}~~|\*+|`|\$|\{|\}|_(?<![^\W_]_)_*|_(?<!__)_*+(?![^\W_])": "",
    r"\n {0,3}#{1,6} ++([^\n:.]{4,200}+)$": r"\n\1:",  # a heading introduces what follows
    r"\n(?: {0,3}#{1,6} ++|> (?!\d))": "\n",
    # Runs of spaces and of blank lines come out short, which keeps later patterns quick.
    r" (?:(?<!  ) *+$|(?<=\S ) *(?= )|(?<= {9}) *)": "",
    r"\n\n\n+": "\n\n",
}

# Atomic groups, since Python 3.11.2 mishandles a possessive repeat of a group.
_STRING = r""""(?>(?:[^"\\]|\\.)*)"|'(?>(?:[^'\\\n]|\\.|'(?=\w))*)'"""
_ARRAY = rf"""\[(?>(?:{_STRING}|[^][{{}}"'])*)\]"""
_FIELD = re.compile(
    rf"""(?:[{{,]|^)\s{{0,40}}["'](?P<key>[^"\n]{{1,120}}?)["'] ?:\s{{0,40}}"""
    rf"""(?P<value>{_STRING}|{_ARRAY}|[^][{{}},"\n]++(?=[,}}\n]))?"""
    rf"""|^(?P<array>(?=\[\s{{0,40}}["'\]]){_ARRAY})""",
    re.MULTILINE | re.DOTALL,
)
_VALUE = re.compile(rf"""{_STRING}|[^][,"'\s][^][,]*""", re.DOTALL)
_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|[nt](?!ext|imes)|(["'/\\]))""")
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z][a-z])")


class Field(NamedTuple):
    """A JSON field. An array without a name has an empty key."""

    key: str
    values: list[str]
    is_array: bool = False


def plain(text: str) -> str:
    """The words, lines and list markers of a text, without their decoration."""
    text = "\n" + text.replace("\r\n", "\n").translate(_CHARACTERS)
    for decoration, replacement in _REWRITES.items():
        text = re.sub(decoration, replacement, text, flags=re.MULTILINE)
    return text.lstrip()


def json_fields(reply: str) -> list[Field]:
    """The fields that hold a value or an array of values, at any depth and in order.

    A strict parser would lose single quotes, stray quotes, `35%` and objects that were cut off.
    """
    fields = []
    for found in _FIELD.finditer(reply[-REACH:].strip()):
        key, value = _WORD_BREAK.sub(" ", found["key"] or ""), found["value"] or found["array"]
        if value:
            values = _VALUE.findall(value) if value[0] == "[" else [value]
            fields.append(Field(key, list(map(_unquoted, values)), value[0] == "["))
    return fields


def _unquoted(value: str) -> str:
    if value[0] in "\"'":
        value = _ESCAPE.sub(lambda x: chr(int(x[1], 16)) if x[1] else x[2] or " ", value[1:-1])
    return plain(value)
