"""JSON and JSON Lines."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from inspect_clinical._errors import ClinicalError
from inspect_clinical.data.tables._header import Grid, squeezed
from inspect_clinical.data.tables._text import open_text

_BETWEEN_VALUES = re.compile(r"(?:\s+|```\w*|//[^\n]*)*+")


def read_json(path: Path, encoding: str, expect: Collection[str]) -> Grid:
    """Read objects: one a line, in a list, keyed by their id, or column by column."""
    with open_text(path, encoding) as handle:
        values = list(_values(handle.read(), path))
    records = _records(values[0], expect) if len(values) == 1 else values
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise ClinicalError(
                f"{path}, record {number}: this is not a JSON object. "
                'Give one object for each row, such as {"column": "value"}.'
            )
    header = list(dict.fromkeys(key for record in records for key in record))
    rows = (
        (number, [cell_text(record.get(key)) for key in header])
        for number, record in enumerate(records, 1)
    )
    return Grid(header, rows, "record")


def cell_text(value: object) -> str:
    """A typed cell as the text that a CSV would hold; lists and objects become JSON."""
    if value is None or value != value:
        return ""
    if isinstance(value, str):
        # JSON can spell half a surrogate pair, which no UTF-8 file can hold.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return str(value)


def _values(text: str, path: Path) -> Iterator[Any]:
    decoder = json.JSONDecoder(strict=False)
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise ClinicalError(
                f"{path}, line {error.lineno}, column {error.colno}: this is not valid JSON "
                f"({error.msg}). Check that the file is whole, or export it again."
            ) from None
        except (RecursionError, ValueError):
            raise ClinicalError(
                f"{path} holds JSON that is nested too deeply or has a number too long to read. "
                "Export it as one flat object for each row."
            ) from None
        yield value


def _records(value: Any, expect: Collection[str]) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    members = list(value.values())
    if {squeezed(key) for key in value} & {squeezed(name) for name in expect}:
        if all(isinstance(member, dict) for member in members):
            keys = dict.fromkeys(key for member in members for key in member)
            return [{name: cells.get(key) for name, cells in value.items()} for key in keys]
        if all(isinstance(m, list) and len(m) == len(members[0]) for m in members):
            return [dict(zip(value, row, strict=True)) for row in zip(*members, strict=True)]
        return [value]
    if members and all(isinstance(member, dict) for member in members):
        return [{"id": key, **record} for key, record in value.items()]
    lists = [m for m in members if isinstance(m, list) and m and isinstance(m[0], dict)]
    return lists[0] if len(lists) == 1 else [value]
