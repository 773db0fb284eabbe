"""Sections as a question sees them: with its names, its order, its reference and its aims."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from inspect_ai.model import ModelCost, ModelUsage

from inspect_clinical._messages import ClinicalError, listed
from inspect_clinical.comparison.arms import Arm, Section, join_logs
from inspect_clinical.comparison.logs import Log
from inspect_clinical.comparison.names import kept_names
from inspect_clinical.comparison.question import Aim, Question
from inspect_clinical.solvers.names import model_name
from inspect_clinical.tasks.index import TASKS


def sections_of(logs: Sequence[Log], question: Question | None = None) -> list[Section]:
    """The sections of some logs: in the question's order, and then as the tasks are listed."""
    question = question or Question()
    places = {path: n for n, path in enumerate(question.aims) if question.from_file}
    names = question.names if question.from_file else kept_names(logs)

    def place(arms: Iterable[Arm]) -> int:
        return min(places.get(log.path, len(places)) for arm in arms for log in arm.logs)

    sections = []
    for section in join_logs(_priced(log, question.prices.get(log.path)) for log in logs):
        arms = _with_groups(_named([*section.arms, *section.empty], names))
        arms.sort(key=lambda arm: (place([arm]), arm.is_baseline, arm.automatic))
        aims = (question.aims.get(log.path) for arm in arms for log in arm.logs)
        aim = next(filter(None, aims), Aim())
        aim = replace(aim, reference=aim.reference or question.reference)
        scored, empty = [x for x in arms if x.results], [x for x in arms if not x.results]
        if reference := _reference(scored, aim.reference, question):
            scored[scored.index(reference)] = reference = replace(reference, automatic=False)
        sections.append(replace(section, arms=scored, empty=empty, aim=aim, reference=reference))
    if question.reference and not question.aims and not any(x.reference for x in sections):
        labels = dict.fromkeys(f'"{arm.label}"' for section in sections for arm in section.arms)
        if labels:
            raise ClinicalError(
                f'The reference "{question.reference}" is not in these logs. They have '
                f"{listed(labels, 'and')}."
            )
    return sorted(sections, key=lambda x: place([*x.arms, *x.empty]))


def cost_of(usage: ModelUsage, price: ModelCost) -> float:
    """In dollars."""
    return (
        usage.input_tokens * price.input
        + usage.output_tokens * price.output
        + (usage.input_tokens_cache_read or 0) * price.input_cache_read
        + (usage.input_tokens_cache_write or 0) * price.input_cache_write
    ) / 1e6


def _priced(log: Log, price: ModelCost | None) -> Log:
    """Prices may be given only after a pilot, whose samples must not then count as free."""
    if price is None:
        return log
    results = [
        replace(x, usage=x.usage.model_copy(update={"total_cost": cost_of(x.usage, price)}))
        if x.usage.total_cost is None
        else x
        for x in log.results
    ]
    return replace(log, results=results)


def _named(arms: Sequence[Arm], names: Mapping[Path, str]) -> list[Arm]:
    """A name that two arms have had goes to the later, and none takes another's label."""
    given = [(log.age, names[log.path], x) for x in arms for log in x.logs if log.path in names]
    owners = {name: arm for _, name, arm in sorted(given, key=lambda x: x[0])}
    labels = {arm: name for name, arm in owners.items()}
    found = []
    for arm in arms:
        label = labels.get(arm) or (f"{arm.label} (earlier)" if arm.label in owners else arm.label)
        found.append(replace(arm, label=label, automatic=arm not in labels and _is_quick(arm)))
    return found


def _is_quick(arm: Arm) -> bool:
    """Whether it is a baseline that `run` adds unasked."""
    log = arm.logs[-1]
    declared = TASKS.get(log.metadata["task"])
    slow = [f"baseline/{name}" for name in (declared.slow_baselines if declared else ())]
    return arm.is_baseline and arm.generation.model not in slow and not log.header.eval.model_args


def _with_groups(arms: Sequence[Arm]) -> list[Arm]:
    """An item's groups are the data's, so an arm that ran before they were asked for has them."""
    groups: dict[str, Mapping[str, str]] = {}
    for arm in sorted(arms, key=lambda arm: arm.logs[-1].age):
        for row in arm.rows:
            if (known := groups.setdefault(row.id, row.groups)) != row.groups:
                groups[row.id] = {**known, **row.groups}
    found = []
    for arm in arms:
        if all(row.groups == groups[row.id] for row in arm.rows):
            found.append(arm)
            continue
        results = [replace(x, row=replace(x.row, groups=groups[x.row.id])) for x in arm.results]
        rows = [replace(row, groups=groups[row.id]) for row in arm.rows]
        found.append(replace(arm, results=results, rows=rows))
    return found


def _reference(arms: Sequence[Arm], name: str | None, question: Question) -> Arm | None:
    """The arm of that name, or else the one arm of that model."""
    found = [arm for arm in arms if arm.label == name] or [
        arm for arm in arms if name in (arm.generation.model, model_name(arm.generation.model))
    ]
    found = [arm for arm in found if any(log.path in question.aims for log in arm.logs)] or found
    if len(found) > 1:
        labels = listed(f'"{arm.label}"' for arm in found)
        raise ClinicalError(f'The reference "{name}" fits several arms. Give {labels}.')
    return found[0] if found else None
