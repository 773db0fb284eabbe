"""Checking `-T` arguments. Inspect hands over whatever YAML makes of them, split at commas."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from inspect_clinical._errors import ClinicalError, listed

T = TypeVar("T", bound=str)
S = TypeVar("S")

Columns = str | list[str] | dict[str, str] | None

DEFAULT_SEED = 1234

_ACCESS: tuple[Literal["open", "restricted"], ...] = ("open", "restricted")


def one_of(name: str, value: object, choices: Sequence[T]) -> T:
    """One of a few words."""
    for choice in choices:
        if str(value).lower() == choice:
            return choice
    raise ClinicalError(f"{name}={text(value)} is not a choice. Use {listed(choices)}.")


def flag(name: str, value: object) -> bool:
    """True or false."""
    spelled = {"1": "true", "0": "false"}.get(str(value), value)
    return one_of(name, spelled, ("true", "false")) == "true"


def whole(name: str, value: object, least: int = 0) -> int:
    """A whole number."""
    if not re.fullmatch(r"[0-9]{1,18}", str(value)) or int(str(value)) < least:
        raise ClinicalError(f"{name}={text(value)} must be a whole number, {least} or more.")
    return int(str(value))


def text(value: object) -> str | None:
    """A name or path, put back together if it had commas."""
    if isinstance(value, list):
        return ",".join(map(str, value))
    return None if value is None else str(value)


def names(value: object) -> list[str] | None:
    """A list of names, however it was given."""
    joined = text(list(value) if isinstance(value, tuple) else value)
    return None if joined is None else [name.strip() for name in joined.split(",") if name.strip()]


def column_map(value: Columns) -> dict[str, str]:
    """`findings=Body,impression=Conclusion`: our name, then the user's."""
    if isinstance(value, Mapping):
        return {str(ours): str(theirs) for ours, theirs in value.items()}
    mapping = {}
    for entry in names(value) or ():
        ours, _, theirs = (part.strip() for part in entry.partition("="))
        if not ours or not theirs:
            raise ClinicalError(
                f"columns={entry} is not OUR_NAME=YOUR_COLUMN. Example: columns=findings=Body."
            )
        mapping[ours.lower()] = theirs
    return mapping


@dataclass(frozen=True)
class Shard:
    """One of `count` slices, numbered from 1."""

    number: int
    count: int

    def of(self, items: Sequence[S]) -> Sequence[S]:
        """Every `count`-th item, so that each slice is a fair sample."""
        if self.number > len(items):
            raise ClinicalError(
                f"Shard {self.number}/{self.count} of {len(items)} samples is empty. Use fewer."
            )
        return items[self.number - 1 :: self.count]


def _shard(value: object) -> Shard:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", "1/1" if value is None else str(value))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ClinicalError(
            f"shard={text(value)} must be like 2/8: a slice from 1 up to the total."
        )
    return Shard(int(match[1]), int(match[2]))


@dataclass(frozen=True)
class Shared:
    """The arguments that every task has."""

    data: str | None
    columns: dict[str, str]
    access: Literal["open", "restricted"] | None
    split: Literal["test", "validation"]
    shots: int
    seed: int
    template: str | None
    shard: Shard


def shared(
    data: object = None,
    columns: Columns = None,
    access: object = None,
    split: object = "test",
    shots: object = 0,
    seed: object = DEFAULT_SEED,
    template: object = None,
    shard: object = None,
) -> Shared:
    """Check the shared arguments."""
    return Shared(
        text(data),
        column_map(columns),
        None if access is None else one_of("access", access, _ACCESS),
        one_of("split", split, ("test", "validation")),
        whole("shots", shots),
        whole("seed", seed),
        text(template),
        _shard(shard),
    )
