"""Clinical errors counted by finding and by kind, with small counts held back."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from inspect_clinical.comparison.arms import Section
from inspect_clinical.comparison.summary import too_few
from inspect_clinical.scorers.findings import ERRORS, FINDINGS
from inspect_clinical.scorers.rows import Row

Count = int | None
"""Of summaries, in all epochs. None is so few that it is withheld."""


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
    references, errors, judged = defaultdict(list), defaultdict(list), defaultdict(list)
    checked = [] if FINDINGS.objection(rows) else list(filter(FINDINGS.covers, rows))
    for row in checked:
        for name in row.stats["reference_findings"]:
            references[name].append(row)
        for kind in ERRORS:
            for name in row.stats[kind]:
                errors[name, kind].append(row)
    for row in rows:
        for kind in row.stats.get("judged_kinds", ()):
            judged[kind].append(row)

    def shown(part: Sequence[Row]) -> Count:
        return None if part and too_few(section, part) else len(part)

    return ErrorCounts(
        {name: shown(part) for name, part in references.items()},
        {key: shown(part) for key, part in errors.items()},
        shown([row for row in checked if row.stats["missed_unstated"]]),
        {kind: shown(part) for kind, part in judged.items()},
    )
