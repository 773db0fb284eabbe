"""Reading the cells that hold lists, labels and options."""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from string import ascii_uppercase

from inspect_clinical._errors import listed
from inspect_clinical.replies.vocabulary import Vocabulary

_BINARY = {"1": "yes", "1.0": "yes", "y": "yes", "0": "no", "0.0": "no", "n": "no"}
_NOTHING = ("none", "n/a", "#n/a", "nan", "null", "-")
_SEPARATOR = re.compile(r"[;|\r\n]")
# A comma after a space is a token of a mention, and one before a digit is part of a chemical name.
_COMMA = re.compile(r"\S,(?!\d)")
_LETTERED = re.compile(r"\(?([A-Za-z])[.):]\s+(.*)", re.DOTALL)


class BadCellError(Exception):
    """What is wrong with a cell, and the fix. The reader of the table adds the place."""


def list_in(cell: str, name: str) -> list[str]:
    """A JSON or Python list, or items between semicolons, bars or lines. Never between commas."""
    value = _structure(cell, name) if cell.startswith("[") else _SEPARATOR.split(cell)
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise BadCellError(f'{name} is not a list of texts. Write it as ["a", "b"] or as a; b.')
    items = [" ".join(item.split()) for item in value if item.strip()]
    is_empty = len(items) == 1 and items[0].lower() in _NOTHING
    return [] if is_empty else list(dict.fromkeys(items))


def doubtful_comma(cells: Sequence[str]) -> int | None:
    """The first cell whose commas may separate items, since no cell shows another separator."""
    if any(cell.startswith("[") or _SEPARATOR.search(cell) for cell in cells):
        return None
    return next((index for index, cell in enumerate(cells) if _COMMA.search(cell)), None)


def passage_in(cell: str, separator: str) -> str:
    """A text, which may come as a list of its parts."""
    with suppress(BadCellError):
        value = _structure(cell, "") if cell.startswith(("[", "{")) else None
        value = value.get("contexts") if isinstance(value, dict) else value
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            return separator.join(value)
    return cell


def label_in(cell: str, vocabulary: Vocabulary, name: str) -> str:
    """A label as the vocabulary spells it."""
    if "yes" in vocabulary.labels and len(vocabulary.labels) == 2:
        cell = _BINARY.get(cell.lower(), cell)
    if found := vocabulary.pattern.fullmatch(cell.removesuffix(".")):
        return vocabulary.label(found)
    raise BadCellError(f"{name} is blank or unknown. Use {listed(vocabulary.labels)}.")


def options_in(cell: str) -> list[str]:
    """Options as a list, as an object keyed by letter, or between bars or lines."""
    value = (
        _structure(cell, "options")
        if cell.startswith(("[", "{"))
        else [part.strip() for part in re.split(r"[|\r\n]", cell) if part.strip()]
    )
    if isinstance(value, list) and all(isinstance(option, Mapping) for option in value):
        value = {option.get("key"): option.get("value") for option in value}
    if isinstance(value, dict):
        keyed = {str(key).upper(): text for key, text in value.items() if text is not None}
        value = [keyed.get(letter) for letter in ascii_uppercase[: len(keyed)]]
    if not isinstance(value, list) or not all(isinstance(x, str | int | float) for x in value):
        raise BadCellError(
            'the options cannot be read. Write them as ["first", "second"], or in the columns '
            "option_a, option_b and so on."
        )
    texts = [str(option).strip() for option in value]
    lettered = [found for text in texts if (found := _LETTERED.fullmatch(text))]
    if "".join(found[1].upper() for found in lettered) == ascii_uppercase[: len(texts)]:
        return [found[2] for found in lettered]
    return texts


def letter_in(cell: str, options: tuple[str, ...], first: int | None) -> str:
    """The key's letter. It is given as one, as the option's text, or as a number from `first`."""
    letters = list(ascii_uppercase[: len(options)])
    if first is not None:
        found = [x for i, x in enumerate(letters) if cell.removesuffix(".0") == str(i + first)]
    elif (letter := cell.upper().removeprefix("OPTION ").strip("().")) in letters:
        found = [letter]
    else:
        both = _LETTERED.fullmatch(cell)
        found = [
            letter
            for letter, text in zip(letters, options, strict=True)
            if cell.casefold() == text.casefold()
            or (both and (both[1].upper(), both[2].casefold()) == (letter, text.casefold()))
        ]
    if len(found) != 1:
        raise BadCellError(
            f"the answer does not name one option. Give a letter from A to {letters[-1]}. "
            "Rows whose answer is hidden (blank or -1) cannot be scored."
        )
    return found[0]


def _structure(cell: str, name: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    failures = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    # A stray backslash is only a warning, which says nothing useful here.
    with warnings.catch_warnings(action="ignore"), suppress(*failures):
        return ast.literal_eval(cell)
    raise BadCellError(f'{name} starts like a list but is not one. Write it as ["a", "b"].')
