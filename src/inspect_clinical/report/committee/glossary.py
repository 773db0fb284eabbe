"""The measures and the baselines, for a reader who has not met them."""

from inspect_clinical.comparison.arms import Arm
from inspect_clinical.scorers.answer import Measure

_WORDS_SHARED = "the wording shared with the original text, from 0 to 1"
_RANKING = (
    "how often a patient with the outcome is ranked above one without: 0.5 is chance, 1 perfect"
)
_FOUND = "right answers weighed against missed and wrong ones, from 0 to 1"
_MEANINGS = {
    "finding_f1": "how well a draft's abnormal findings match the original's, from 0 to 1",
    "finding_score": "a draft's right findings as a share of those and its errors",
    "finding_precision": "the share of stated findings that the original has too",
    "finding_recall": "the share of the original's findings that are stated",
    "judged_score": "a draft's right facts as a share of those and its serious errors",
    "accuracy": "the share of right answers",
    "average_precision": "how many of the highest-ranked patients have the outcome, from 0 to 1",
    "brier": "the mean squared gap between the stated risk and what happened; lower is better",
    "kappa": "agreement with the true stay beyond chance, from 0 to 1",
    "bert_score": "likeness in meaning to the original text, as a model sees it",
    **dict.fromkeys(("rougeL", "rouge1", "rouge2", "bleu"), _WORDS_SHARED),
    **dict.fromkeys(("auroc", "macro_auroc", "micro_auroc", "weighted_auroc"), _RANKING),
}
_BASELINES = {
    "baseline/constant": "one fixed answer",
    "baseline/lead": "the first sentences",
    "baseline/copy": "the findings copied whole, which is no summary",
    "baseline/nearest": "the most similar past case",
    "baseline/logistic": "logistic regression",
    "baseline/linear": "linear regression",
    "baseline/boosting": "boosted trees",
}


def meaning(measure: Measure) -> str:
    """A measure's title, with what it means."""
    direction = f"{'lower' if measure.lower_is_better else 'higher'} is better"
    usual = _FOUND if measure.name.endswith("_f1") else direction
    return f"{measure.title} ({_MEANINGS.get(measure.name, usual)})"


def plain_name(arm: Arm) -> str:
    """An arm's name, or what an automatic baseline does."""
    method = _BASELINES.get(arm.label, arm.label)
    return f"a simple baseline ({method})" if arm.automatic else arm.label
