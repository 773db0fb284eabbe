"""Prompt wording with `{name}` places, ours or from the user's file."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from inspect_clinical._errors import ClinicalError, listed

_PLACE = re.compile(r"\{([A-Za-z_]+)\}")


@dataclass(frozen=True)
class Template:
    """Other braces are literal, and the text that fills a place is never read as a template."""

    wording: str

    def fill(self, **values: str) -> str:
        """The prompt for one item."""
        return _PLACE.sub(lambda match: values[match[1]], self.wording)


def read_template(path: str, required: Collection[str], optional: Collection[str] = ()) -> Template:
    """A user's template, checked against the places that the task can fill."""
    from inspect_clinical.data.tables import open_text

    file = Path(path).expanduser()
    if len(path) > 250 or not file.is_file():
        raise ClinicalError(
            f"template={path[:80]} is not a file. Save the wording in one, and give its path."
        )
    with open_text(file) as handle:
        wording = re.sub(r"\r\n?", "\n", handle.read()).removesuffix("\n")
    places = set(_PLACE.findall(wording))
    known = listed((f"{{{name}}}" for name in (*required, *optional)), "and")
    if unknown := sorted(places - {*required, *optional}):
        raise ClinicalError(f"{path} has {{{unknown[0]}}}, but this task fills only {known}.")
    if missing := [name for name in required if name not in places]:
        raise ClinicalError(f"{path} has no {{{missing[0]}}}. Put it where that text should go.")
    return Template(wording)
