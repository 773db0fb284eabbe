"""A judge against MTS-Dialog: 400 summaries of 100 visits, whose facts people checked."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inspect_clinical._files import digest
from inspect_clinical._messages import ClinicalError, notice, progress
from inspect_clinical.data.cells import Cells
from inspect_clinical.data.sources import is_pinned, locate, source
from inspect_clinical.data.tables import read_table
from inspect_clinical.judge.journal import journal
from inspect_clinical.judge.panel import Panel
from inspect_clinical.metrics.lexical import rouge_l
from inspect_clinical.review.measure import Rated, agreements
from inspect_clinical.review.results import Subset, write_results
from inspect_clinical.review.scorers import ROUGE, scores_in
from inspect_clinical.scorers.judged import judged_stats

SOURCE = "mts_dialog"

_TEXTS = ("ID", "Dialogue", "Reference Summary", "Automatic Summary")
# Each rating, with the sign that makes higher better.
_RATINGS = {"FactualF1": 1, "HallucinationRate": -1, "OmissionRate": -1}
_MISSING = -1


@dataclass(frozen=True)
class Note:
    """One system's summary of a visit. Its cluster is the visit."""

    dialogue: str
    reference: str
    summary: str
    rated: Rated


class _FailedJudgementsError(Exception):
    """Leaves the journal in place, so that another try pays only for what failed."""


def measure_judge(panel: Panel | None, limit: int | None, out: Path) -> list[Subset]:
    """Measure ROUGE-L and any judge, and write the result. An interruption loses no judgement."""
    notes, pinned = load_notes(limit)
    ratings = "MTS-Dialog's ratings" if pinned else "an altered copy of MTS-Dialog's ratings"
    with suppress(_FailedJudgementsError), journal(out.with_name(f".{out.name}.journal")):
        failures = asyncio.run(_judge(panel, notes)) if panel else Counter()
        found = list(agreements([note.rated for note in notes], list(_RATINGS)))
        subsets = [Subset(ratings, "slice" if limit else "all", found, decides="FactualF1")]
        write_results(subsets, out)
        if failures:
            causes = "; ".join(f"{cause} ({count})" for cause, count in failures.most_common())
            notice(f"Failed judgements: {causes}. The same command asks for only those again.")
            raise _FailedJudgementsError
    return subsets


def load_notes(limit: int | None = None) -> tuple[list[Note], bool]:
    """The rated summaries, and whether their files are the pinned ones.

    A limit is rounded up to whole dialogues, in a fixed order: a larger slice holds a smaller one.
    """
    paths = {file: locate(SOURCE, file.name) for file in source(SOURCE).files}
    texts, people = map(read_table, paths.values(), (_TEXTS, list(_RATINGS)))
    fix = f"Delete it, and run `inspect-clinical fetch {SOURCE}`."
    texts.require(*_TEXTS, fix=fix)
    people.require(*_RATINGS, fix=fix)
    if len(texts) != len(people):
        raise ClinicalError(
            f"{people.path} has {len(people)} rows for {len(texts)} summaries, and only their "
            f"order joins them. {fix}"
        )
    columns = {name: Cells().numbers(people, name) for name in _RATINGS}
    notes = []
    for n, (visit, dialogue, reference, summary) in enumerate(texts.frame.select(_TEXTS).rows()):
        given = {name: x[n] for name, x in columns.items() if x[n] not in (None, _MISSING)}
        ratings = {name: _RATINGS[name] * value for name, value in given.items()}
        rated = Rated(visit, ratings, {ROUGE: rouge_l(summary, reference)})
        notes.append(Note(dialogue, reference, summary, rated))
    visits = sorted({note.rated.cluster for note in notes}, key=digest)
    kept = visits[: math.ceil(limit * len(visits) / len(notes))] if limit else visits
    pinned = all(is_pinned(file, path) for file, path in paths.items())
    return [note for note in notes if note.rated.cluster in kept], pinned


async def _judge(panel: Panel, notes: Sequence[Note]) -> Counter[str]:
    """Add the judge's scores to each note's, and count each cause of failure."""
    notice(f"Judging {len(notes)} summaries with {panel.label}.")
    failures: Counter[str] = Counter()

    async def judge(note: Note) -> None:
        judgements = await panel.judge(note.dialogue, note.reference, note.summary)
        note.rated.scores.update(scores_in(judged_stats(judgements), {}))
        failures.update(x["failure"] for x in judgements if "failure" in x)
        advance(1)

    with progress("Judging", len(notes)) as advance:
        await asyncio.gather(*map(judge, notes))
    return failures
