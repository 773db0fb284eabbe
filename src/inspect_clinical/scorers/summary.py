"""`Summary`: free text, scored against a reference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from inspect_clinical._messages import BadItemError
from inspect_clinical.baselines.text import best_summary, lead, nearest
from inspect_clinical.data.items import Item
from inspect_clinical.data.sections import without_heading
from inspect_clinical.metrics import Floats, Indices, Statistic
from inspect_clinical.metrics.unsupported import states_unsupported
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.scorers import structured
from inspect_clinical.scorers.answer import Answer, Case, Measure, MissingRule
from inspect_clinical.scorers.checks import Check
from inspect_clinical.scorers.findings import FINDINGS, finding_stats
from inspect_clinical.scorers.judged import JUDGED
from inspect_clinical.scorers.rows import Mark, Row, column, count, floats
from inspect_clinical.scorers.scripts import NOT_LATIN, OTHER_SCRIPTS, script_stats
from inspect_clinical.scorers.structured import SCHEMA, TEXT, Member
from inspect_clinical.scorers.text_metrics import METRICS

_CHECKS: tuple[Check, ...] = (FINDINGS, JUDGED, OTHER_SCRIPTS)
_CHECK_OF = {name: check for check in _CHECKS for name in check.figures}


@dataclass(frozen=True, kw_only=True)
class Summary(Answer):
    """Free text, scored by ROUGE-L against the target. A missing answer scores zero.

    A row also stores whether the reply was `unwrapped`, and whether the summary (`unsupported`)
    and its `reference` state a number or a side that the source does not.

    Attributes:
        noun: What the format's sentence calls the text.
        findings: Whether it is a chest X-ray's impression, to be checked finding by finding.
        checks: Those that the rows at hand have been through.
        unfit: Those of them that suit the rows too badly to lead a report; None stands for overlap.
    """

    version = 3
    flags: ClassVar[tuple[str, ...]] = ("capped", "unwrapped")

    noun: str = field(default="summary", compare=False)
    findings: bool = False
    checks: Sequence[Check] = field(default=(), repr=False)
    unfit: Sequence[Check | None] = field(default=(), repr=False)

    def instruction(self) -> str:
        return f"Reply with the {self.noun} alone."

    def member(self, context: Mapping[str, Any]) -> Member:
        return Member("summary", TEXT, f"the {self.noun} alone")

    def target(self, item: Item) -> str:
        if not isinstance(item.target, str) or not has_words(without_heading(item.target)):
            raise BadItemError("its target must be a text with letters or digits")
        return without_heading(item.target)

    def context(self, item: Item) -> dict[str, Any]:
        return {"source": item.text}

    def source(self, case: Case) -> str:
        """What was to be summarised."""
        return str(case.context["source"])

    @property
    def baselines(self) -> tuple[str, ...]:
        return ("constant", "lead", "nearest", *(["copy"] if self.findings else []))

    def baseline(self, name: str, pool: Sequence[Item]) -> Callable[[Item], str]:
        if name == "copy":
            return lambda item: item.text
        if name == "lead":
            return lambda item: lead(item.text)
        # Radiologists reuse whole reports, so an equal text is an ordinary neighbour.
        return best_summary(pool) if name == "constant" else nearest(pool, apart=False)

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        return _read_prose(text)

    def own_part(self, case: Case) -> Case:
        return case  # Any text is a summary, so nothing shows that one has ended.

    def reading(self, case: Case) -> Reading[Any]:
        return self.read(case.reply.text, case.context, case.reply.capped)

    def written(self, case: Case) -> str | None:
        """All that the model wrote of its own case, or None if it gave no summary."""
        from inspect_clinical.replies.unwrap import own_case

        reply = self._unpacked(case).reply
        return own_case(reply.text) if _read_prose(reply.text).answer else None

    def _unpacked(self, case: Case) -> Case:
        """Under a schema, the summary is the object's text, finished or not."""
        reply, name = case.reply, self.member(case.context).name
        given = structured.parse(reply.text, reply.capped) if SCHEMA in case.context else {}
        if name not in given:
            return case
        if isinstance(given[name], str):
            return replace(case, reply=replace(reply, text=given[name]))
        status = Status.ABSTAINED if given[name] is None else Status.UNREADABLE
        return replace(case, reply=replace(reply, text="", failure=status))

    def mark(self, case: Case) -> Mark:
        mark = self.mark_text(unpacked := self._unpacked(case))
        if unpacked is not case:
            mark.rule = mark.rule and SCHEMA
        if mark.stats.get("unwrapped"):
            mark.notes.append("Overlap is scored without the reply's wrapper and list marks.")
        if self.findings:
            stats, errors = finding_stats(
                written := self.written(case), case.target, self.source(case)
            )
            if not written and mark.status is Status.ANSWERED:
                mark.notes.append("The reply gives no summary, which counts as a clinical error.")
            mark.stats |= stats
            mark.notes += [errors] if errors else []
        return mark

    def mark_text(self, case: Case) -> Mark:
        """Mark the overlap of a reply that is the summary itself."""
        return super().mark(case)

    def grade(self, answer: Any, case: Case) -> Mark:
        from inspect_clinical.replies.unwrap import as_scored, unwrap

        source, reference = self.source(case), as_scored(case.target, self.findings)
        summary, unwrapped = unwrap(case.reply.text, self.findings) if answer else ("", False)
        other = script_stats(summary, reference)
        overlap = None if other else METRICS["rougeL"].of(summary, reference)
        stats = {
            "measure": "rougeL",
            "rougeL": overlap,
            "unsupported": states_unsupported(summary, source) if answer else None,
            "reference": states_unsupported(case.target, source),
            "capped": case.reply.capped,
            "unwrapped": unwrapped,
        }
        return Mark(summary or None, next(iter(other.values()), overlap), stats | other)

    @cached_property
    def overlaps(self) -> Sequence[Measure]:
        """The measures of overlap with the reference."""
        rule = MissingRule("A missing answer scores zero.")
        return [Measure("rougeL", METRICS["rougeL"].title, rule)]

    @property
    def measures(self) -> Sequence[Measure]:
        checks = dict.fromkeys([*([] if self.overlaps else [FINDINGS]), *self.checks])
        return [*self.overlaps, *(measure for check in checks for measure in check.measures)]

    @property
    def leading(self) -> Sequence[Measure]:
        """Clinical errors, then overlap."""
        fit = [check for check in self.checks if check not in self.unfit]
        usual = [] if None in self.unfit else self.overlaps[:1]
        return [*(x for check in fit for x in check.leading), *usual] or [self.headline]

    def statistic(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        parts = [self.overlap(rows, indices, clusters)] if self.overlaps else []
        parts += [check.statistic(rows, indices, clusters) for check in self.checks]

        def measure(counts: Floats) -> dict[str, Floats]:
            return {name: x for part in parts for name, x in part(counts).items()}

        return measure

    def overlap(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        """The `Estimator` of the figures that need no check."""
        from inspect_clinical.metrics.pooled import ratios

        every, answered = floats(1 for _ in rows), floats(row.answered for row in rows)
        latin = floats(row.stats["rougeL"] is not None for row in rows)
        rouge = floats(row.stats["rougeL"] or 0 for row in rows)
        unsupported = floats(row.stats["unsupported"] or 0 for row in rows)
        parts = {
            "rougeL": (rouge, latin),
            "rougeL_answered": (rouge, latin * answered),
            "unsupported_number_or_side": (unsupported, answered),
            "reference_unsupported_number_or_side": (column(rows, "reference"), every),
        }
        return ratios(parts, indices, clusters)

    def size(self, name: str, rows: Sequence[Row]) -> int:
        if check := _CHECK_OF.get(name):
            return count(row for row in rows if name in check.parts(row.stats))
        metric = name.removesuffix("_answered")
        return super().size(name, [x for x in rows if metric not in METRICS or _has(metric, x)])

    def support(self, name: str, rows: Sequence[Row]) -> int:
        if check := _CHECK_OF.get(name):
            rows = [row for row in rows if check.parts(row.stats).get(name, (0, 0))[1]]
        return self.units(rows)

    def has(self, name: str, row: Row) -> bool:
        if check := _CHECK_OF.get(name):
            return check.covers(row)
        return name in row.stats or name not in METRICS

    def failed(self, name: str, row: Row) -> bool:
        if check := _CHECK_OF.get(name):
            return check.failed(row)
        return row.answered and not _has(name, row)

    def outcome(self, name: str, row: Row) -> object:
        if check := _CHECK_OF.get(name):
            return check.parts(row.stats).get(name)
        return super().outcome(name, row)

    def objection(self, measure: Measure, ahead: Sequence[Row], behind: Sequence[Row]) -> str:
        if check := _CHECK_OF.get(measure.name):
            left_out = {row.id for row in (*ahead, *behind) if check.failed(row)}
            return check.objection([row for row in (*ahead, *behind) if row.id not in left_out])
        return NOT_LATIN if OTHER_SCRIPTS.are_many(ahead) else ""

    def undefined(self, rows: Sequence[Row]) -> dict[str, str]:
        found = {name: why for check in self.checks for name, why in check.undefined(rows).items()}
        if all(map(OTHER_SCRIPTS.covers, rows)):
            names = (measure.name for measure in self.overlaps)
            found |= {name: NOT_LATIN for name in names if not any(_has(name, x) for x in rows)}
        return found

    def cautions(self, rows: Sequence[Row]) -> list[str]:
        made = (check for check in _CHECKS if any(map(check.covers, rows)))
        return [caution for check in made for caution in check.cautions(rows)]

    def joined(self, rows: Sequence[Row]) -> Self:
        checks = [check for check in _CHECKS if any(map(check.covers, rows))]
        unfit: list[Check | None] = [None if OTHER_SCRIPTS.are_many(rows) else OTHER_SCRIPTS]
        if FINDINGS.objection(rows):
            unfit.append(FINDINGS)
        if JUDGED.undefined(rows):
            unfit.append(JUDGED)
        return replace(self, checks=checks, unfit=unfit)


def has_words(text: str) -> bool:
    """Whether a text has a letter or a digit, of any script."""
    return any(map(str.isalnum, text))


def _read_prose(text: str) -> Reading[str]:
    from inspect_clinical.replies.prose import read_prose

    return read_prose(without_heading(text))


def _has(name: str, row: Row) -> bool:
    return row.stats.get(name) is not None
