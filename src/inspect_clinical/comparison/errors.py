"""Clinical errors counted by finding and by kind, with small counts held back."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from inspect_clinical.comparison.arms import Section
from inspect_clinical.comparison.summary import too_few
from inspect_clinical.comparison.suppression import total_gives_away, withheld_cells
from inspect_clinical.scorers.findings import ERRORS, FINDINGS
from inspect_clinical.scorers.rows import Row

Count = int | None
"""Of summaries, in all epochs. None is withheld: it is small, or would give a small one away."""

UNNAMED = "not named"
"""Stands for the findings of a kind of error so rare that naming them would give their counts."""


@dataclass(frozen=True)
class ErrorCounts:
    """One arm's. What did not occur has no entry.

    Attributes:
        references: By finding, the references that have it.
        errors: By finding and kind, the summaries with that error.
        unstated: The summaries that missed a finding which their source lacked too.
        judged: By kind, the summaries in which a judge found a significant error.
    """

    references: Mapping[str, Count]
    errors: Mapping[tuple[str, str], Count]
    unstated: Count
    judged: Mapping[str, Count]


def error_counts(section: Section, rows: Sequence[Row]) -> ErrorCounts:
    """An arm's counts. Findings are not counted where the rules do not suit the references."""
    checked = [] if FINDINGS.objection(rows) else list(filter(FINDINGS.covers, rows))

    def counts(cells: Mapping[str, list[Row]], also: Collection[str] = ()) -> dict[str, Count]:
        hidden = withheld_cells(cells, also) if section.restricted else ()
        return {name: None if name in hidden else len(part) for name, part in cells.items()}

    references = counts(_by_name(checked, "reference_findings"))
    errors: dict[tuple[str, str], Count] = {}
    # An arm that says nothing misses a finding as often as the references have it.
    rare = {"missed": [name for name, count in references.items() if count is None]}
    for kind in ERRORS:
        cells = _by_name(checked, kind)
        # The arm's own figures say how many summaries have this kind of error.
        unnamed = section.restricted and total_gives_away(cells.values())
        found = {UNNAMED: None} if unnamed else counts(cells, rare.get(kind, ()))
        errors |= {(name, kind): count for name, count in found.items()}
    unstated = [row for row in checked if row.stats["missed_unstated"]]
    shown = None if unstated and too_few(section, unstated) else len(unstated)
    return ErrorCounts(references, errors, shown, counts(_by_name(rows, "judged_kinds")))


def _by_name(rows: Sequence[Row], statistic: str) -> dict[str, list[Row]]:
    """The rows under each name that a statistic lists."""
    found = defaultdict(list)
    for row in rows:
        for name in row.stats.get(statistic, ()):
            found[name].append(row)
    return dict(sorted(found.items()))
