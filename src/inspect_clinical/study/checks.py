"""Whether a study's question can be answered, before anything is paid for."""

import re
from collections.abc import Sequence

from inspect_clinical._files import digest
from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.scorers.answer import Answer, Measure
from inspect_clinical.scorers.findings import FINDINGS
from inspect_clinical.scorers.judged import JUDGED
from inspect_clinical.scorers.scripts import OTHER_SCRIPTS
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.study.choice import ChosenTask
from inspect_clinical.study.file import nearest
from inspect_clinical.study.models import PREDICTIONS, Candidate
from inspect_clinical.study.resume import Run
from inspect_clinical.tasks.assemble import ClinicalTask

# The measures that are not confined to 0 to 1, in which a margin of 5 can be meant.
_UNBOUNDED = re.compile(r"mae|mse|mape|.*perplexity|bits_per_byte")


def at(place: str) -> str:
    """The start of a message about what a study file gives at this place, if one does."""
    return f"{place}: " if place else ""


def in_study_terms(error: ClinicalError) -> str:
    """An error's text, with what its flags are called in a study."""
    keys = {"-T": "`args`", "-M": "`model_args` or `predictions`"}
    used = [
        f"{flag} NAME=VALUE is `NAME: VALUE` in {keys[flag]}"
        for flag in keys
        if f"{flag} " in str(error)
    ]
    return f"{error}\nIn a study, {listed(used, 'and')}." if used else str(error)


def check_aim(entry: ChosenTask, task: ClinicalTask, judged: bool) -> None:
    """Stop unless a task has the data, the deciding measure and a margin that its entry means."""
    found, aim = task.content.origin.fingerprint, entry.aim
    if entry.fingerprint and not found.startswith(entry.fingerprint):
        raise ClinicalError(
            f"{entry.places['fingerprint']}: this is not the data that the study was run on: its "
            f"fingerprint is {found[:12]}, not {entry.fingerprint}. To use it anyway, remove this."
        )
    names = [x.name for x in _measures(task.content.answer, judged or bool(task.model_roles))]
    if aim.primary and aim.primary not in names:
        needs = aim.primary in JUDGED.figures and isinstance(task.content.answer, Summary)
        fix = "Add a grader to `roles`." if needs else nearest(aim.primary, names)
        raise ClinicalError(f"{entry.places['primary']}: this run has no {aim.primary}. {fix}")
    measure = aim.primary or names[0]
    if aim.margin and aim.margin >= 1 and not _UNBOUNDED.fullmatch(measure):
        raise ClinicalError(
            f"{entry.places['margin']}: {measure} runs from 0 to 1, so any arm is within a margin "
            f"of {aim.margin:g}. For {aim.margin:g} points, write {aim.margin / 100:g}."
        )


def _measures(answer: Answer, judged: bool) -> list[Measure]:
    """Those that a run can have. Which checks a summary had shows only once it is scored."""
    if not isinstance(answer, Summary):
        return list(answer.measures)
    checks = {FINDINGS: answer.findings, JUDGED: judged}
    clinical = [measure for check in checks if checks[check] for measure in check.measures]
    return [*clinical, *answer.overlaps, *OTHER_SCRIPTS.measures]


def check_calibration(tasks: Sequence[tuple[ChosenTask, bool]]) -> None:
    """Stop if what is asked of risks would do nothing. Each task comes with whether it is one."""
    for entry, is_risk in tasks:
        aim, place = entry.aim, entry.places.get("calibrate", "")
        if is_risk and aim.sensitivities and not aim.calibrate:
            raise ClinicalError(
                f"{at(entry.places.get('sensitivity', ''))}a threshold for a sensitivity is chosen "
                "on the validation split. Add --calibrate, or `calibrate: true` to the task."
            )
        # A flag is for all tasks, and a study's entry for all those of its suite.
        asked = (risk for x, risk in tasks if not place or x.places.get("calibrate") == place)
        if aim.calibrate and not any(asked):
            raise ClinicalError(
                f"{at(place)}only a risk can be calibrated, as in icu_mortality and "
                f"icu_decompensation. Drop {'this' if place else '--calibrate'}."
            )


def check_split(entry: ChosenTask, task: ClinicalTask) -> None:
    """Stop if a task's arms would be calibrated on the split that they are scored on."""
    if (task.metadata or {})["settings"]["split"] != "test":
        raise ClinicalError(
            f"{at(entry.places.get('calibrate', ''))}calibration is fitted on the validation "
            "split, so it cannot be scored there too. Drop split=validation, or do not calibrate."
        )


def check_names(arms: Sequence[Candidate]) -> None:
    """Stop if two arms of a task have one name."""
    for index, arm in enumerate(arms):
        if arm.arm and arm.arm in (other.arm for other in arms[:index]):
            raise ClinicalError(f'{at(arm.place)}two arms are named "{arm.arm}". Rename one.')


def check_distinct(runs: Sequence[Run]) -> None:
    """Stop if two arms of a task are one run, since a report would then show only one of them."""
    firsts: dict[str, Candidate] = {}
    for run in runs:
        asked, arm = run.identity.generation.as_read, run.candidate
        first = firsts.setdefault(digest([asked.request, asked.server]), arm)
        if first is not arm and arm.name == PREDICTIONS:
            raise ClinicalError(
                f"{at(arm.place)}this arm has the very answers of {first.label}. Remove it, or "
                "check its file and column."
            )
        if first is not arm:
            raise ClinicalError(
                f"{at(arm.place)}this arm would be asked just as {first.label} is. Remove it, or "
                "give it other args, config or model_args."
            )


def check_comparable(arm: Candidate, variant: ClinicalTask, task: ClinicalTask) -> None:
    """Stop if an arm's own arguments give it other items, or other rules, than its task's."""
    if _section(variant) != _section(task):
        raise ClinicalError(
            f"{at(arm.place)}with its {listed(arm.task_arguments, 'and')}, this arm has other "
            "items or scoring than the rest, so it cannot be compared. Move that to the task."
        )


def check_apart(entry: ChosenTask, task: ClinicalTask, earlier: Sequence[ClinicalTask]) -> None:
    """Stop if a study lists one task on the same items twice."""
    if entry.place and _section(task) in map(_section, earlier):
        raise ClinicalError(
            f"{entry.place}: {entry.name} is listed twice with the same data. To compare prompts, "
            "list it once, and give each prompt to an arm, as `args: {shots: 3}`."
        )


def _section(task: ClinicalTask) -> object:
    facts = task.metadata or {}
    items = facts["task"], facts["data"]["fingerprint"], facts["settings"]["split"]
    return items, task.content.answer.shared_rules(facts["settings"])


def check_references(chosen: Sequence[ChosenTask], arms: Sequence[Candidate]) -> None:
    """Stop unless each task's reference is one arm."""
    for entry in (entry for entry in chosen if entry.aim.reference):
        name, every = entry.aim.reference, list(dict.fromkeys(arms))
        place = at(entry.places.get("reference", ""))
        found = [x for x in every if x.arm == name] or [x for x in every if x.name == name]
        if not found:
            labels = listed(dict.fromkeys(f'"{x.arm or x.name}"' for x in every))
            raise ClinicalError(f'{place}the reference "{name}" is no arm. Give {labels}.')
        own = [x for x in found if not x.added and (not x.tasks or {*x.tasks} & {*entry.names})]
        if len(own) > 1:
            raise ClinicalError(
                f'{place}the reference "{name}" fits several arms. Give the one that you '
                "mean a name, and use that."
            )
