"""What a reader must know before trusting a recalibration or a threshold."""

from collections.abc import Iterator

from inspect_clinical._messages import listed
from inspect_clinical.comparison.arms import Section
from inspect_clinical.comparison.ward import SUBSAMPLE, ArmOnWard, Ward
from inspect_clinical.scorers.probability import Probability

_ENOUGH_CASES = 100


def ward_cautions(section: Section, ward: Ward) -> list[str]:
    """Sentences. What holds for several arms is said once."""
    said: dict[str, list[str]] = {}
    for arm, own in zip(section.arms, ward.arms, strict=True):
        for sentence in _of_arm(section, own):
            said.setdefault(sentence, []).append(arm.label)
    every = len(section.arms)
    return [
        sentence.replace("{arms}", "each arm" if len(arms) == every > 1 else listed(arms, "and"))
        for sentence, arms in said.items()
    ]


def _of_arm(section: Section, own: ArmOnWard) -> Iterator[str]:
    policy = own.policy
    if policy.lacking:
        yield f"recalibration and alerts are undefined for {{arms}}: {policy.lacking}."
        return
    if policy.unfitted:
        yield f"recalibration is undefined for {{arms}}: {policy.unfitted}."
    if policy.recalibration and policy.recalibration.slope < 0:
        yield (
            "on the validation split, the risk falls as the answers of {arms} rise, so "
            "recalibration reverses their order."
        )
    if policy.patients < _ENOUGH_CASES:
        yield (
            f"the fit and thresholds of {{arms}} rest on under {_ENOUGH_CASES} patients with the "
            "outcome, so another validation sample would give others."
        )
    if policy.is_partial:
        yield (
            "the validation run of {arms} is unfinished or has failed calls, so the fit and "
            "thresholds may change when it is run again."
        )
    if policy.is_cut:
        yield "a server cut validation prompts of {arms}: enlarge its window, and run it again."
    if isinstance(section.answer, Probability) and section.answer.horizon and not own.by_stay:
        yield (
            "alerts for 100 patient-days, deaths caught and hours of warning are undefined for "
            f"{{arms}}: {SUBSAMPLE}."
        )
