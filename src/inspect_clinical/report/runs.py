"""Joining logs into runs, and runs that can be compared into sections."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from inspect_clinical._errors import listed
from inspect_clinical._files import digest
from inspect_clinical.replies.status import Status
from inspect_clinical.report import names
from inspect_clinical.report.logs import Part, Result
from inspect_clinical.scorers.icu.measures import clustered
from inspect_clinical.scorers.rows import Row
from inspect_clinical.tasks.index import TASKS


@dataclass(frozen=True, eq=False)
class Run:
    """One model on one task, from all its shards and attempts.

    Attributes:
        label: The model's name, with the settings that tell it from its namesakes.
        results: One for each sample and epoch, in a fixed order.
        unfinished: Whether samples that it set out to score have no score.
        notes: What a reader must know of its coverage.
    """

    label: str
    settings: dict[str, Any]
    parts: Sequence[Part]
    results: Sequence[Result]
    unfinished: bool
    notes: Sequence[str]

    @property
    def is_baseline(self) -> bool:
        return self.label.startswith("baseline/")

    @cached_property
    def rows(self) -> list[Row]:
        """The rows, with the clusters that the run asked to resample."""
        rows = [result.row for result in self.results]
        return list(clustered(rows, _metadata(self.parts[0]).get("resample", "patient")))

    @cached_property
    def ids(self) -> frozenset[str]:
        return frozenset(row.id for row in self.rows)


@dataclass(frozen=True)
class Section:
    """Runs of one task with one signature.

    Attributes:
        variant: What tells it from the task's other sections; empty if there are none.
        facts: The logs' metadata.
        restricted: Whether any of its runs took the data to be restricted.
        empty: Runs that have no scored sample yet.
    """

    task: str
    variant: str
    facts: dict[str, Any]
    restricted: bool
    runs: Sequence[Run]
    empty: Sequence[Run]

    @property
    def synthetic(self) -> bool:
        return bool(self.facts["data"]["synthetic"])


def sections_of(parts: Iterable[Part]) -> list[Section]:
    """The sections, in the order in which the tasks are listed."""
    tasks: dict[str, dict[tuple[str, str], list[Part]]] = {}
    for part in sorted(parts, key=_age):
        facts = _metadata(part)
        key = facts["signature"], facts.get("resample", "")
        tasks.setdefault(facts["task"], {}).setdefault(key, []).append(part)
    sections = []
    for task, groups in tasks.items():
        labels = _variants([_metadata(group[0]) for group in groups.values()])
        for label, group in zip(labels, groups.values(), strict=True):
            runs = _runs(group)
            sections.append(
                Section(
                    task,
                    label or "defaults" * (len(groups) > 1),
                    _metadata(group[-1]),
                    any(_metadata(part)["data"]["access"] != "open" for part in group),
                    [run for run in runs if run.results],
                    [run for run in runs if not run.results],
                )
            )
    order = {entry.name: place for place, entry in enumerate(TASKS)}
    return sorted(sections, key=lambda s: (order.get(s.task, len(order)), s.variant))


def _metadata(part: Part) -> dict[str, Any]:
    return part.header.eval.metadata or {}


def _age(part: Part) -> tuple[datetime, bool, float]:
    created = datetime.fromisoformat(part.header.eval.created).astimezone()
    return created, "rescored_by" in _metadata(part), part.path.stat().st_mtime


def _variants(every: Sequence[dict[str, Any]]) -> list[str]:
    """What tells a task's sections apart. The fingerprint is named only where nothing else does."""
    plain = [_signed(facts) for facts in every]
    return names.differences(
        [
            signed
            | {"fingerprint": facts["data"]["fingerprint"][:8] if plain.count(signed) > 1 else None}
            for signed, facts in zip(plain, every, strict=True)
        ]
    )


def _signed(facts: dict[str, Any]) -> dict[str, Any]:
    models = {name: digest(model)[:6] for name, model in facts["metric_models"].items()}
    return {
        "data": facts["data"]["name"],
        **facts["settings"],
        "resample": facts.get("resample"),
        "task_version": facts["task_version"],
        "prompt_version": facts["prompt_version"],
        **models,
    }


def _runs(parts: Sequence[Part]) -> list[Run]:
    namesakes: dict[str, dict[str, list[Part]]] = {}
    for part in parts:
        key = str(sorted(_identity(part).items()))
        namesakes.setdefault(names.model_name(part.header), {}).setdefault(key, []).append(part)
    runs = []
    for name, same in namesakes.items():
        groups = [pair for group in same.values() for pair in _by_server(group)]
        labels = names.differences([{**_identity(group[0]), "server": x} for x, group in groups])
        for label, (_, group) in zip(labels, groups, strict=True):
            runs.append(_join(f"{name} ({label})" if label else name, group))
    return sorted(runs, key=lambda run: (run.is_baseline, run.label))


def _identity(part: Part) -> dict[str, Any]:
    return {"model": part.header.eval.model, **names.model_settings(part.header)}


def _by_server(parts: list[Part]) -> list[tuple[str | None, list[Part]]]:
    """Two servers that answer the same samples may be two models of one name. Shards are not."""
    servers: dict[str, list[Part]] = {}
    answered: dict[str, set[tuple[str, str]]] = {}
    for part in parts:
        spec, host = part.header.eval, _metadata(part).get("destination", {}).get("host")
        address = digest([spec.model_base_url, host])[:6]
        servers.setdefault(address, []).append(part)
        for row in (result.row for result in part.results if result.row.status != Status.ERRORED):
            answered.setdefault(row.id, set()).add((address, spec.task_id))
    # A retry elsewhere keeps its task's id, and holds the earlier answers too.
    if any(a[0] != b[0] and a[1] != b[1] for by in answered.values() for a in by for b in by):
        return list(servers.items())
    return [(None, parts)]


def _join(label: str, parts: Sequence[Part]) -> Run:
    """The latest score of each sample, unless that is an error and an earlier one is not."""
    results: dict[tuple[str, int], Result] = {}
    makers: dict[tuple[str, int], set[str]] = {}
    planned = set()
    for part in parts:
        spec = part.header.eval
        epochs = range(1, (spec.config.epochs or 1) + 1)
        planned |= {(str(name), e) for name in spec.dataset.sample_ids or () for e in epochs}
        for result in part.results:
            key = result.row.id, result.row.epoch
            failed = result.row.status == Status.ERRORED
            if spec.task_id in makers.get(key, ()) and not failed:
                # The same reply, scored again: it keeps the metrics that this log lacks.
                stats = {**results[key].row.stats, **result.row.stats}
                result = replace(result, row=replace(result.row, stats=stats))
            if not failed or key not in results:
                results[key] = result
            if not failed:
                makers.setdefault(key, set()).add(spec.task_id)
    notes = []
    if missing := len(planned - results.keys()):
        notes.append(f"is unfinished: {missing:,} of {len(planned):,} samples have no score")
    notes += _missing_shards(parts)
    if repeated := sum(len(tasks) > 1 for tasks in makers.values()):
        notes.append(f"answered {repeated:,} samples in more than one run; the latest is used")
    errored = Counter(result.row.status for result in results.values())[Status.ERRORED]
    if errored:
        notes.append(f"has {errored:,} failed calls, which count as missing answers until retried")
    ordered = [results[key] for key in sorted(results)]
    return Run(label, names.model_settings(parts[0].header), parts, ordered, bool(missing), notes)


def _missing_shards(parts: Sequence[Part]) -> list[str]:
    found: dict[int, set[int]] = {}
    for shard in (_metadata(part)["shard"] for part in parts):
        found.setdefault(shard["count"], set()).add(shard["number"])
    absent = min(
        (
            [f"{n}/{count}" for n in range(1, count + 1) if n not in seen]
            for count, seen in found.items()
        ),
        key=len,
    )
    return [f"is missing shard {listed(absent, 'and')}"] if absent else []
