"""The summaries in some logs, case by case, and the opaque code that stands for each in a sheet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from inspect_clinical._files import digest
from inspect_clinical._messages import ClinicalError
from inspect_clinical.comparison.arms import Arm, Section
from inspect_clinical.comparison.logs import Log, read_logs
from inspect_clinical.comparison.results import Result, Texts
from inspect_clinical.comparison.sections import sections_of
from inspect_clinical.judge.blind import blinded
from inspect_clinical.metrics.lexical import rouge_l
from inspect_clinical.replies.prose import read_prose
from inspect_clinical.replies.unwrap import as_scored
from inspect_clinical.review.layout import uniform
from inspect_clinical.review.scorers import ROUGE, Scores, scores_in
from inspect_clinical.scorers import structured
from inspect_clinical.scorers.scripts import script_stats
from inspect_clinical.scorers.summary import Summary

VERSION = 1
"""The workbook's format. Every code starts with it, so that it survives a save as CSV."""

CODE_LETTERS = 12
# No digit for a spreadsheet to take for a number or a date, and no vowel to spell a word.
_ALPHABET = "BCDFGHJKLMNPQRSTVWXZ"


@dataclass(eq=False)
class Case:
    """One item, with every arm's reply in the first epoch."""

    # The task, the data's fingerprint, the split, the protocol and the id.
    key: tuple[str | None, ...]
    cluster: str
    source: str
    reference: str
    # By what the model wrote. Those that a later run replaced stay, since they may be rated.
    replies: dict[str, "Reply"] = field(default_factory=dict)
    by_arm: dict[str, "Reply | None"] = field(default_factory=dict)  # None without an answer.


@dataclass(eq=False)
class Reply:
    """One answered text, however many arms wrote it."""

    case: Case = field(repr=False)
    written: str
    models: set[str] = field(default_factory=set)
    stats: dict[str, Any] = field(default_factory=dict)  # The latest of each.
    scores: Scores = field(default_factory=dict)

    @cached_property
    def shown(self) -> str:
        """What a rater sees. Replies that are shown alike are rated once."""
        member = Summary().member({}).name
        given = structured.parse(self.written, cut_short=True).get(member)
        text = given if isinstance(given, str) else self.written
        for model in sorted(self.models):
            text = blinded(text, model, self.case.source)
        return uniform(text)

    def code(self, random: bool) -> str:
        """A checksum of what no rescoring changes. Trying both tells if the case was random."""
        number = int(digest([self.case.key, self.written, random]), 16)
        base = len(_ALPHABET)
        letters = "".join(_ALPHABET[number // base**n % base] for n in range(CODE_LETTERS))
        return f"R{VERSION}-{letters}"


@dataclass
class Pool:
    """The cases of one task on one set of data."""

    name: str
    synthetic: bool
    arms: dict[str, Arm] = field(default_factory=dict)
    cases: dict[str, Case] = field(default_factory=dict)


def read_pools(paths: Sequence[Path]) -> list[Pool]:
    """The summary tasks in these logs."""
    sections: dict[tuple[str | None, ...], list[Section]] = {}
    for section in sections_of(read_logs(paths, texts=True)[0]):
        if section.arms and isinstance(section.answer, Summary):
            sections.setdefault(_items(section.arms[0].logs[0]), []).append(section)
    if not sections:
        raise ClinicalError(
            "These logs hold no scored summaries, and only a task whose answer is a summary can be "
            "reviewed. Give its .eval files, or the folder that --log-dir named."
        )
    return [_pool(group) for group in sections.values()]


def _items(log: Log) -> tuple[str | None, ...]:
    return *log.identity.items, log.metadata["settings"].get("protocol")


def _pool(sections: Sequence[Section]) -> Pool:
    """Sections that differ only in their scoring hold the same cases, so they are joined."""
    pool = Pool(sections[0].name, sections[0].synthetic)
    for section in sections:
        for arm in section.arms:
            label = f"{arm.label} ({section.variant})" if len(sections) > 1 else arm.label
            pool.arms[label] = arm
            for log in arm.logs:
                for result in (x for x in log.results if x.row.epoch == 1):
                    _add(pool, log, result)
            for result in (x for x in arm.results if x.row.epoch == 1):
                case, written = pool.cases[result.row.id], _written(result)
                case.by_arm[label] = case.replies[written] if written else None
    return pool


def _written(result: Result) -> str | None:
    """The whole reply, which findings and judges read even where overlap is scored on a part."""
    row, reply = result.row, result.texts.reply if result.texts else None
    # Under lm-eval's protocol a refusal in prose counts as answered.
    is_summary = reply and (row.answered or row.stats.get("cut")) and read_prose(reply).answer
    return reply if is_summary else None


def _add(pool: Pool, log: Log, result: Result) -> None:
    row, texts = result.row, result.texts
    assert texts
    fresh = Case((*_items(log), row.id), row.cluster, texts.source or "", texts.target)
    case = pool.cases.setdefault(row.id, fresh)
    if not (written := _written(result)):
        return
    reply = case.replies.setdefault(written, Reply(case, written))
    reply.models.add(log.header.eval.model)
    reply.stats |= {name: value for name, value in row.stats.items() if value is not None}
    stats = row.stats
    if stats.get(ROUGE.name) is None:
        stats = {**stats, **_overlap(texts, log.metadata["settings"].get("protocol"))}
    for scorer, score in scores_in(stats, log.metadata["metric_models"]).items():
        # A failure never replaces a score.
        reply.scores[scorer] = reply.scores.get(scorer) if score is None else score


def _overlap(texts: Texts, protocol: str | None) -> dict[str, float]:
    """ROUGE-L for a run that left it out, since every other scorer is set beside it."""
    reference = texts.target if protocol == "lm-eval" else as_scored(texts.target, True)
    answer = texts.answer or ""
    return {ROUGE.name: rouge_l(answer, reference), **script_stats(answer, reference)}
