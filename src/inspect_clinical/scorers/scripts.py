"""Overlap for references in other scripts, of which ROUGE would read only the digits."""

from collections.abc import Mapping, Sequence
from typing import Any

from inspect_clinical.scorers.answer import Measure, MissingRule
from inspect_clinical.scorers.checks import Check, Parts
from inspect_clinical.scorers.rows import Row

NAME = "rougeL_unicode"
NOT_LATIN = "the references are not in the Latin script"
_LARGE_SHARE = 0.1


def script_stats(summary: str, reference: str) -> dict[str, float]:
    """A row's figure, if its reference is in another script."""
    from inspect_clinical.metrics.lexical import is_other_script, unicode_rouge_l

    return {NAME: unicode_rouge_l(summary, reference)} if is_other_script(reference) else {}


class OtherScripts(Check):
    """Where only some references are in another script, the others bring their ROUGE-L."""

    figures = (NAME,)

    def __init__(self) -> None:
        rule = MissingRule("A missing answer scores zero.")
        self.measures = self.leading = [Measure(NAME, "ROUGE-L for any script", rule)]

    def covers(self, row: Row) -> bool:
        return NAME in row.stats

    def parts(self, stats: Mapping[str, Any]) -> Parts:
        name = NAME if NAME in stats else "rougeL"
        return {NAME: (stats[name] or 0, 1)} if name in stats else {}

    def failed(self, row: Row) -> bool:
        return not self.parts(row.stats)

    def are_many(self, rows: Sequence[Row]) -> bool:
        """Whether there are enough such references to spoil a verdict on the usual overlap."""
        return sum(map(self.covers, rows)) >= _LARGE_SHARE * len(rows) > 0

    def cautions(self, rows: Sequence[Row]) -> list[str]:
        return [
            f"has {sum(map(self.covers, rows)):,} of {len(rows):,} references in a script that "
            f"ROUGE and the English metrics cannot read: go by {NAME}"
        ]


OTHER_SCRIPTS = OtherScripts()
