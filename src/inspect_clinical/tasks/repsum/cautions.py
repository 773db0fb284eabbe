"""What lm-eval's protocol does to a user's own reports, which its figures do not show."""

from collections.abc import Sequence

from inspect_clinical.data.markup import without_markup
from inspect_clinical.data.missing import is_missing
from inspect_clinical.data.sections import Report, Sections, without_heading
from inspect_clinical.data.sign_off import without_sign_off

_FIX = "Pass -T protocol=clean unless you need lm-eval's own figures."


def lm_eval_cautions(rows: Sequence[tuple[Sections, Report]], whole: bool) -> list[str]:
    """Sentences of counts, from each row as lm-eval reads it and as the clean protocol does.

    Args:
        rows: Those of the evaluated split.
        whole: Whether the table holds whole reports.
    """
    differ = signed = placeholders = other_findings = 0
    for theirs, clean in rows:
        findings, reference = map(without_heading, theirs)
        given = [text for text in (findings, reference) if text]
        if len(given) == 2 and any(is_missing(without_markup(text)) for text in given):
            placeholders += 1
        elif reference.split() != clean.impression.split() and (whole or reference):
            # lm-eval's reference for a report with no impression is its last character.
            differ += len(theirs.impression) > 1 or bool(clean.impression)
            plain = without_markup(reference).strip()
            signed += without_sign_off(plain) != plain
        elif reference and findings.split() != clean.findings.split():
            other_findings += 1
    counts = (
        f"{differ:,} of {len(rows):,} references differ from the impression that the clean "
        f"protocol takes, {signed:,} of them with a signature or a note of who was told."
    )
    if other_findings:
        counts += f" In {other_findings:,} more, the findings differ."
    found = []
    if whole and rows:
        found.append(
            "These whole reports were split by lm-eval's parser, which keeps headings and "
            f"whatever follows the impression: {counts} {_FIX}"
        )
    elif differ or other_findings:
        found.append(
            "lm-eval's protocol scores each cell as it is, with any markup or signature: "
            f"{counts} {_FIX}"
        )
    if placeholders:
        found.append(
            f"{placeholders:,} of {len(rows):,} rows have a placeholder such as nan or NULL for a "
            "section, which lm-eval's protocol takes as text. -T protocol=clean excludes them."
        )
    return found
