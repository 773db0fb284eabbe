"""Answers as JSON objects, which a provider's schema can enforce."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

SCHEMA = "schema"
"""The key of a sample's schema in its metadata, and the name of the rule that reads by it."""

NUMBER, TEXT = {"type": "number"}, {"type": "string"}

_FENCED = re.compile(r"```(?:json)?(.*?)(?:```)?", re.DOTALL)


@dataclass(frozen=True)
class Member:
    """The object's member that holds an answer.

    Attributes:
        schema: Without ranges, which many providers drop or reject. The reader checks those.
        meaning: What the prompt says of its value.
    """

    name: str
    schema: Mapping[str, Any]
    meaning: str


CONFIDENCE = Member(
    "confidence", NUMBER, "the chance, from 0 to 1, that your answer is entirely correct"
)


def one_of(values: list[str]) -> dict[str, Any]:
    """The schema of a closed set."""
    return {**TEXT, "enum": values}


def list_of(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of a list."""
    return {"type": "array", "items": schema}


def object_of(schemas: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of an object with these members and no other, as strict modes demand."""
    members = {"properties": dict(schemas), "required": list(schemas)}
    return {"type": "object", **members, "additionalProperties": False}


def or_null(member: Member) -> Member:
    """A member that a model may leave empty, to decline."""
    schema = {"anyOf": [member.schema, {"type": "null"}]}
    return Member(member.name, schema, f"{member.meaning}; or null if you do not know")


def sentence(members: list[Member]) -> str:
    """What asks for the object. Some providers show a model no schema, and some enforce none."""
    meanings = " ".join(f"Its {json.dumps(x.name)} is {x.meaning}." for x in members)
    return f"Reply with a JSON object and nothing else. {meanings}"


def parse(text: str, cut_short: bool = False) -> dict[str, Any]:
    """The object that a whole reply is, if any. Of one that was `cut_short`, what there is."""
    fenced = _FENCED.fullmatch(text := text.strip())
    partial: Any = cut_short and "trailing-strings"
    with suppress(ValueError, TypeError):
        if isinstance(
            value := from_json(fenced[1] if fenced else text, allow_partial=partial), dict
        ):
            return value
    return {}


def number_in(value: Any, most: float) -> float | None:
    """A number from 0 to `most`, or None."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return abs(float(value)) if is_number and 0 <= value <= most else None


def texts_in(value: Any) -> tuple[str, ...] | None:
    """A list's texts, each on one line and without blanks or repeats, or None."""
    if not isinstance(value, list) or not all(isinstance(text, str) for text in value):
        return None
    texts = tuple(dict.fromkeys(" ".join(text.split()) for text in value if text.strip()))
    # Models write "None" for nothing, even in a list.
    return () if [text.casefold() for text in texts] == ["none"] else texts
