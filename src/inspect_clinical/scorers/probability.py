"""`Probability` and `Probabilities`: the risk of one outcome, or of each of several."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Self

from inspect_clinical._messages import BadItemError
from inspect_clinical.data.items import Item
from inspect_clinical.icu.terms import PHENOTYPE_ALIASES
from inspect_clinical.metrics import Floats, Indices, Statistic
from inspect_clinical.replies.status import Reading, Status
from inspect_clinical.replies.text import exact
from inspect_clinical.scorers.answer import Case, Measure
from inspect_clinical.scorers.prediction import ArrayMetrics, Prediction, arrays
from inspect_clinical.scorers.rows import Mark, Row, column, count_clusters, epochs, of_group
from inspect_clinical.scorers.structured import NUMBER, Member, number_in, object_of

SCORE = "Score: "
# The statistic of an answer that only ranks the cases, and the figures that need no more.
IS_SCORE = "is_score"
_RANKING = ("auroc", "auprc", "average_precision", "min_se_ppv")
CALIBRATION = ("calibration_slope", "calibration_intercept")
_SCORE = re.compile(rf"{SCORE}(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)")


def write_score(value: float) -> str:
    """A score that is not a probability, as a reply."""
    return SCORE + exact(value)


@dataclass(frozen=True, kw_only=True)
class Probability(Prediction):
    """The probability of a yes-or-no outcome, scored by AUROC. A target is 1 or 0.

    Attributes:
        question: The wording that names the outcome. Without one, the outcome is death.
        horizon: For a risk that is given at each hour of a stay, the hours that it looks ahead.
            Its samples' ids are then like `STAY_h12`.
    """

    question: str | None = field(default=None, compare=False)
    horizon: int | None = field(default=None, compare=False, repr=False)

    def instruction(self) -> str:
        return (
            'End your reply with one line: "Probability: " and then your best estimate, a number '
            "from 0 to 1."
        )

    def member(self, context: Mapping[str, Any]) -> Member:
        return Member("probability", NUMBER, "your best estimate, a number from 0 to 1")

    def from_json(self, value: Any, context: Mapping[str, Any]) -> Any:
        return number_in(value, 1)

    def target(self, item: Item) -> str:
        spellings = {"1": "1", "1.0": "1", "True": "1", "0": "0", "0.0": "0", "False": "0"}
        if str(item.target) not in spellings:
            raise BadItemError("its target must be 1 if the outcome occurred, and 0 if not")
        return spellings[str(item.target)]

    def for_task(self, wording: str, train: Sequence[Item]) -> Self:
        return replace(super().for_task(wording, train), question=wording)

    def write(self, value: Any) -> str:
        return f"Probability: {exact(value)}"

    def best_constant(self, pool: Sequence[Item]) -> Any:
        return round(fmean(float(item.target) for item in pool), 6)

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        from inspect_clinical.replies.quantities import read_event_probability, read_probability

        if self.question is None:
            return read_probability(text, cut_short=cut_short)
        return read_event_probability(text, self.question, cut_short=cut_short)

    def reading(self, case: Case) -> Reading[Any]:
        if case.reply.score_fill is None:
            return super().reading(case)
        found = _SCORE.fullmatch(case.reply.text)
        return Reading(Status.ANSWERED, float(found[1])) if found else Reading(Status.UNREADABLE)

    def grade(self, answer: Any, case: Case) -> Mark:
        mark = super().grade(answer, case)
        if case.reply.score_fill is not None:
            mark.stats[IS_SCORE] = True
        return mark

    def has(self, name: str, row: Row) -> bool:
        return IS_SCORE not in row.stats or name.removesuffix("_answered") in _RANKING

    def undefined(self, rows: Sequence[Row]) -> dict[str, str]:
        reasons = super().undefined(rows)
        of_risks = dict.fromkeys(("brier", *CALIBRATION), "the answers are scores")
        return reasons | of_risks if are_scores(rows) else reasons

    def cautions(self, rows: Sequence[Row]) -> list[str]:
        if not are_scores(rows):
            return []
        found = ["gives a score and not a risk, so until recalibrated it has ranking figures only"]
        if filled := next((row for row in rows if row.stats["filled"]), None):
            found.append(f"was given its median, {filled.stats['prediction']:g}, where it had none")
        return found

    def warnings(self, rows: Sequence[Row], figures: Mapping[str, float]) -> list[str]:
        if not are_scores(rows):
            return super().warnings(rows, figures)
        if figures["auroc_ci_high"] < 0.5:
            return ["This score falls as the risk rises. If it is meant to, add -M reverse=true."]
        return []

    @cached_property
    def measures(self) -> Sequence[Measure]:
        # The trapezoid `auprc` is not here: it rewards ties, so a verdict could crown a constant.
        return [
            Measure("auroc", "AUROC", self.missing),
            Measure("average_precision", "average precision", self.missing),
            Measure("min_se_ppv", "the best minimum of sensitivity and PPV", self.missing),
            Measure("brier", "Brier score", self.missing, lower_is_better=True),
        ]

    def array_metrics(self) -> ArrayMetrics:
        from inspect_clinical.metrics.binary import binary, binary_undefined

        return ArrayMetrics(binary, binary_undefined)

    def of_arrays(
        self, labels: Floats, predictions: Floats, indices: Indices, clusters: int
    ) -> Statistic:
        from inspect_clinical.metrics.calibration import calibration

        ranking = super().of_arrays(labels, predictions, indices, clusters)
        fits = calibration(labels, predictions, indices, clusters)
        return lambda counts: ranking(counts) | fits(counts)

    def undefined_on(self, labels: Floats, predictions: Floats, indices: Indices) -> dict[str, str]:
        from inspect_clinical.metrics.calibration import calibration_undefined

        reasons = super().undefined_on(labels, predictions, indices)
        return reasons | calibration_undefined(labels, predictions, indices)

    def worst(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        (labels, scores), binary = _ranked_last(rows), self.array_metrics().statistic
        ranking = binary(labels, scores, indices, clusters)
        error = binary(labels, scores.clip(0, 1), indices, clusters)
        return lambda counts: ranking(counts) | {"brier": error(counts)["brier"]}

    def support(self, name: str, rows: Sequence[Row]) -> int:
        return count_clusters(rows) if name == "brier" else self.units(rows)

    def signal(self, name: str, rows: Sequence[Row]) -> float:
        from inspect_clinical.metrics.paired import ranking_signal

        return super().signal(name, rows) if name == "brier" else ranking_signal(*arrays(rows))

    def counts(self, labels: Floats, predictions: Floats) -> dict[str, float]:
        return super().counts(labels, predictions) | {"positives": float(labels.sum())}

    def units(self, rows: Sequence[Row]) -> int:
        """A ranking of thousands of patients rests on the few who had the outcome."""
        return min(count_clusters(row for row in rows if row.stats["label"] == y) for y in (0, 1))


@dataclass(frozen=True, kw_only=True)
class Probabilities(Prediction):
    """The probability of each phenotype, scored by macro AUROC. A target lists those present.

    A row's `label`, `prediction` and `filled` are lists, in the order of its `phenotypes`.
    """

    run_options = (*Prediction.run_options, "phenotypes")
    tokens = 2048

    phenotypes: Sequence[str] = ()

    def instruction(self) -> str:
        return (
            "Reply with one line for every condition: its name, a colon, and your best estimate, "
            "a number from 0 to 1."
        )

    def member(self, context: Mapping[str, Any]) -> Member:
        meaning = "an object with every condition's name and your best estimate, from 0 to 1"
        return Member("probabilities", object_of(dict.fromkeys(self.phenotypes, NUMBER)), meaning)

    def to_json(self, target: Any) -> Any:
        return dict(zip(self.phenotypes, map(float, target), strict=True))

    def from_json(self, value: Any, context: Mapping[str, Any]) -> Any:
        if not isinstance(value, dict):
            return None
        # As lines, so that a name may be shortened where no schema is enforced.
        valid = {name: number_in(number, 1) for name, number in value.items()}
        lines = _lines({name: number for name, number in valid.items() if number is not None})
        return self.read(lines, context, False).answer

    def write(self, value: Any) -> str:
        return _lines(dict(zip(self.phenotypes, value, strict=True)))

    def read(self, text: str, context: Mapping[str, Any], cut_short: bool) -> Reading[Any]:
        from inspect_clinical.replies.named import read_probabilities

        return read_probabilities(
            text, self.phenotypes, aliases=PHENOTYPE_ALIASES, cut_short=cut_short
        )

    def grade(self, answer: Any, case: Case) -> Mark:
        names, given = list(self.phenotypes), answer or {}
        labels = [int(name in case.targets) for name in names]
        predictions = [given.get(name, fill) for name, fill in zip(names, self.fill, strict=True)]
        filled = [name not in given for name in names]
        brier = sum((p - y) ** 2 for p, y in zip(predictions, labels, strict=True)) / len(names)
        note = f"{sum(filled)} of {len(names)} phenotypes take their training prevalence."
        return Mark(
            _lines(given) or None,
            {"brier": brier, "left_out": sum(filled)},
            {"label": labels, "prediction": predictions, "filled": filled, "phenotypes": names},
            [note] if any(filled) else [],
        )

    @cached_property
    def measures(self) -> Sequence[Measure]:
        kinds = ("macro", "micro", "weighted")
        return [Measure(f"{kind}_auroc", f"{kind} AUROC", self.missing) for kind in kinds]

    def array_metrics(self) -> ArrayMetrics:
        from inspect_clinical.metrics.binary import multilabel, multilabel_undefined

        return ArrayMetrics(multilabel, lambda labels, _: multilabel_undefined(labels))

    def worst(self, rows: Sequence[Row], indices: Indices, clusters: int) -> Statistic:
        return self.of_arrays(*_ranked_last(rows), indices, clusters)

    def counts(self, labels: Floats, predictions: Floats) -> dict[str, float]:
        from inspect_clinical.metrics.binary import defined_labels

        own = {"positives": labels.sum(), "macro_auroc_labels": defined_labels(labels).sum()}
        return super().counts(labels, predictions) | {name: float(own[name]) for name in own}

    def details(self, rows: Sequence[Row]) -> dict[str, float]:
        left_out = sum(sum(row.stats["filled"]) for row in rows if row.answered)
        return super().details(rows) | {"phenotypes_left_out": left_out / len(epochs(rows))}

    def columns(self, stats: Mapping[str, Any]) -> Mapping[str, Any]:
        return {
            name + of_group("phenotype", phenotype): value
            for name in ("prediction", "label", "filled")
            for phenotype, value in zip(stats["phenotypes"], stats[name], strict=True)
        }


def _lines(probabilities: Mapping[str, float]) -> str:
    return "\n".join(f"{name}: {exact(value)}" for name, value in probabilities.items())


def are_scores(rows: Sequence[Row]) -> bool:
    """Whether the answers only rank the cases."""
    return any(IS_SCORE in row.stats for row in rows)


def _ranked_last(rows: Sequence[Row]) -> tuple[Floats, Floats]:
    """Missing answers beyond the wrong end of the scale, so that they do not even tie."""
    (labels, scores), filled = arrays(rows), column(rows, "filled") > 0
    beyond = 2 * abs(scores).max(initial=1)
    scores[filled] = (beyond * (1 - 2 * labels))[filled]
    return labels, scores
