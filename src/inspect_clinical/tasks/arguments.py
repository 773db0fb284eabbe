"""A task's `-T` arguments. Inspect hands over whatever YAML makes of them, split at commas."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from inspect_clinical._messages import ClinicalError


class Shard(NamedTuple):
    """One of `total` slices, numbered from 1."""

    number: int
    total: int

    def of(self, size: int) -> range:
        """Every `total`-th place, so that each slice is a fair sample."""
        if self.number > size:
            raise ClinicalError(
                f"Shard {self.number}/{self.total} of {size} samples is empty. Use fewer."
            )
        return range(self.number - 1, size, self.total)


def rejoined(value: Any) -> Any:
    """A name or a path as text, put back together if it had commas."""
    if isinstance(value, list | tuple) and all(isinstance(x, str | int | float) for x in value):
        return ",".join(map(str, value))
    return str(value) if isinstance(value, int | float | os.PathLike) else value


def _names(value: Any) -> Any:
    text = rejoined(value)
    return [x.strip() for x in text.split(",") if x.strip()] if isinstance(text, str) else text


def column_map(value: Any) -> dict[str, str]:
    """Our names for columns, each with the user's."""
    if isinstance(value, Mapping):
        return {str(ours): str(theirs) for ours, theirs in value.items()}
    pairs = [[part.strip() for part in str(x).split("=", 1)] for x in _names(value) or ()]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise ValueError("is not OUR_NAME=YOUR_COLUMN. Example: columns=findings=Body")
    return {ours.lower(): theirs for ours, theirs in pairs}


def _shard(value: Any) -> Shard:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", "1/1" if value is None else str(value))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("must be like 2/8: a slice from 1 up to the total")
    return Shard(int(match[1]), int(match[2]))


AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Text = Annotated[str | None, BeforeValidator(rejoined)]
Names = Annotated[list[str] | None, BeforeValidator(_names)]
ColumnMap = Annotated[Any, BeforeValidator(column_map)]
# Not among those of `Arguments`, since they must come after each suite's own.
GROUPS = Field(None, description="Columns of your own table to break the figures down by.")
STRUCTURED = Field(False, description="Ask for a JSON object, through the provider's schema.")


class Checked(BaseModel):
    """Arguments that a user gave."""

    model_config = ConfigDict(frozen=True, validate_default=True)

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> Self:
        """The arguments, or an error that names the first bad one."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
        name, context = str(fault["loc"][0]), fault.get("ctx", {})
        # Anything else could be the user's records.
        value = rejoined(given[name])
        shown = f"{name}={value[:80]}" if isinstance(value, str) else name
        choices = "true or false" if fault["type"].startswith("bool") else context.get("expected")
        if choices:
            raise ClinicalError(f"{shown} is not a choice. Use {choices}.".replace("'", ""))
        problem = context.get("error") or fault["msg"].removeprefix("Input ").partition(",")[0]
        raise ClinicalError(f"{shown} {problem}.")


class Arguments(Checked):
    """Those that every task has. A suite adds its own in a subclass; the order is public."""

    data: Annotated[Any, BeforeValidator(rejoined)] = Field(
        None, description="A source's name, `sample`, a path or, in Python, a data frame."
    )
    columns: ColumnMap = Field(
        None, description="Our name, then yours: `findings=Body,impression=Conclusion`."
    )
    access: Annotated[Literal["open", "restricted"] | None, AnyCase] = Field(
        None, description="`open` lets your own data go to any model."
    )
    split: Annotated[Literal["test", "validation"], AnyCase] = Field(
        "test", description="`test`, or `validation` for tuning prompts."
    )
    shots: int = Field(0, ge=0, description="How many examples go before each question.")
    seed: int = Field(1234, ge=0, description="Chooses the examples. The default is lm-eval's.")
    template: Text = Field(None, description="A file with your own wording.")
    shard: Annotated[Any, BeforeValidator(_shard)] = Field(
        None, description="One slice of the samples, such as `2/8`."
    )
