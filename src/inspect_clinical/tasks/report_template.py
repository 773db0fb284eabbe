"""A user's template for a radiology report, which may show its other sections too."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspect_clinical._files import digest
from inspect_clinical._messages import ClinicalError, notice_once
from inspect_clinical.data.items import Item, ReportItem, TextData
from inspect_clinical.data.sections import OTHER_SECTIONS
from inspect_clinical.tasks.prompt import NOT_GIVEN, Template, read_template


@dataclass(frozen=True)
class ReportTemplate:
    """The user's wording, or None if there is none."""

    template: Template | None

    @classmethod
    def read(cls, path: str | None) -> "ReportTemplate":
        return cls(read_template(path, ["findings"], OTHER_SECTIONS, answer="impression"))

    @property
    def others(self) -> list[str]:
        """The sections that it shows beside the findings."""
        places = self.template.places if self.template else []
        return [name for name in OTHER_SECTIONS if name in places]

    def values(self, item: Item) -> dict[str, str]:
        """What fills its places."""
        return {**dict.fromkeys(self.others, NOT_GIVEN), **_others(item), **item.fields}

    def settings(self, data: TextData, items: Sequence[Item]) -> dict[str, str]:
        """Check that the data has its sections, and make them part of the template's checksum.

        The fingerprint leaves them out, so only this tells a run from one with other contents.
        """
        for name in self.others:
            lacking = sum(name not in _others(item) for item in items)
            if lacking == len(items):
                fix = "Remove it from the template"
                if data.origin.name == "own":
                    fix += (
                        f", add a column named {name}, or map yours with columns={name}=YOUR_COLUMN"
                    )
                raise ClinicalError(
                    f"The template has {{{name}}}, but no report to be scored has that section. "
                    f"{fix}."
                )
            if lacking:
                notice_once(
                    f"{lacking:,} of {len(items):,} reports have no {name}, so their prompts "
                    f"say {NOT_GIVEN}."
                )
        if not (self.template and self.others):
            return {}
        shown = [[_others(item) for item in part] for part in (items, data.pool or ())]
        return {"template": digest([self.template.wording, shown])[:12]}


def _others(item: Item) -> dict[str, str]:
    return dict(item.others) if isinstance(item, ReportItem) else {}
