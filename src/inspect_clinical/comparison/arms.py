"""Joining logs into arms, and arms that can be compared into sections: the score table."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

from inspect_clinical._files import digest
from inspect_clinical._messages import listed
from inspect_clinical.comparison import identity
from inspect_clinical.comparison.identity import Generation
from inspect_clinical.comparison.logs import Log, known_servers, reread
from inspect_clinical.comparison.question import Aim
from inspect_clinical.comparison.results import Result
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.answer import Answer, Measure
from inspect_clinical.scorers.faults import faults
from inspect_clinical.scorers.judged import judges_part
from inspect_clinical.scorers.rows import Row
from inspect_clinical.tasks.index import TASKS


@dataclass(frozen=True)
class Listing:
    """An arm's labels in the CSV files' first columns, which go by its logs' signatures."""

    model: str  # The model's name, with the settings that tell it from namesakes in this variant.
    variant: str  # What tells the signature from the task's others; empty if there are none.
    signature: str


@dataclass(frozen=True, eq=False)
class Arm:
    """One model, asked in one way, from all its shards and attempts."""

    label: str  # Its study's name for it; else its model's, with whatever sets the arm apart.
    generation: Generation
    results: Sequence[Result]  # One for each sample and epoch, in a fixed order.
    rows: Sequence[Row]  # Their rows, with the clusters that the run asked to resample.
    logs: Sequence[Log] = ()
    listings: Sequence[Listing] = ()
    unfinished: bool = False  # Whether samples that it set out to score have no score.
    notes: Sequence[str] = ()  # What a reader must know of its coverage.
    automatic: bool = False  # Whether it is a quick baseline that nobody asked about.

    @property
    def is_baseline(self) -> bool:
        return self.generation.is_baseline

    @cached_property
    def ids(self) -> frozenset[str]:
        return frozenset(row.id for row in self.rows)

    @property
    def by_patient(self) -> list[Row]:
        """The rows with their own clusters, whatever the run resamples."""
        return [result.row for result in self.results]


@dataclass(frozen=True)
class Section:
    """The arms that share their items and their scoring."""

    task: str
    variant: str  # What tells it from the task's other sections; empty if there are none.
    facts: dict[str, Any]  # The latest log's metadata.
    answer: Answer
    restricted: bool  # Whether any of its runs took the data to be restricted.
    arms: Sequence[Arm]
    empty: Sequence[Arm] = ()  # Arms that have no scored sample yet.
    aim: Aim = field(default_factory=Aim)
    reference: Arm | None = None

    @property
    def name(self) -> str:
        return self.aim.name or (f"{self.task} ({self.variant})" if self.variant else self.task)

    @property
    def leading(self) -> list[Measure]:
        """The measures whose verdicts are given in words. The first decides."""
        primary = [x for x in self.answer.measures if x.name == self.aim.primary]
        return [*primary, *(x for x in self.answer.leading if x not in primary)]

    @property
    def margins(self) -> dict[str, float]:
        """The margin, by the name of the measure that it is for."""
        name = self.aim.primary or self.leading[0].name
        return {name: self.aim.margin} if self.aim.margin and self.reference else {}

    @property
    def synthetic(self) -> bool:
        return bool(self.facts["data"]["synthetic"])

    @property
    def notes(self) -> list[str]:
        """The arms' notes as sentences. What holds for all of several is said once."""
        arms = [*self.arms, *self.empty]
        shared = [x for x in arms[0].notes if all(x in arm.notes for arm in arms) and len(arms) > 2]
        own = (f"{arm.label} {note}." for arm in arms for note in arm.notes if note not in shared)
        return [*(f"Each arm {note}." for note in shared), *own]


def join_logs(logs: Iterable[Log]) -> list[Section]:
    """The sections, in the order in which the tasks are listed, with arms named by their models."""
    sections = []
    for of_task in _grouped(sorted(logs, key=lambda x: x.age), lambda x: x.metadata["task"]):
        comparable = _grouped(of_task, lambda log: [log.identity.items, shared_rules(log)])
        groups = [pair for group in comparable for pair in _by_scoring(_in_step(group))]
        variants = _variants([log for _, group in groups for log in group])
        labels = _apart([(group[-1], shared_rules(group[-1]) | rules) for rules, group in groups])
        for label, (_, group) in zip(labels, groups, strict=True):
            arms, latest = _arms(group, variants), group[-1]
            section = Section(
                latest.metadata["task"],
                label,
                latest.metadata,
                latest.answer.joined([row for arm in arms for row in arm.rows]),
                any(log.metadata["data"]["access"] != "open" for log in group),
                [arm for arm in arms if arm.results],
                [arm for arm in arms if not arm.results],
            )
            sections.append(section)
    order = {name: place for place, name in enumerate(TASKS)}
    return sorted(sections, key=lambda s: (order.get(s.task, len(order)), s.task, s.variant))


def _grouped(members: Iterable[Log], key: Callable[[Log], object]) -> list[list[Log]]:
    groups: dict[str, list[Log]] = {}
    for member in members:
        groups.setdefault(digest(key(member)), []).append(member)
    return list(groups.values())


def shared_rules(log: Log) -> dict[str, Any]:
    """What logs of the same items must agree on to be compared."""
    return log.answer.shared_rules(log.metadata["settings"])


def _versions(log: Log) -> dict[str, Any]:
    scoring = log.identity.scoring
    return {"task_version": scoring["task_version"], "reader_version": scoring["version"]}


def _in_step(logs: list[Log]) -> list[Log]:
    """Logs of several versions, read again under today's, unless that would need a metric model."""
    if len(_grouped(logs, _versions)) == 1:
        return logs
    version = max(identity.current_version(log.metadata) for log in logs)
    today = {"task_version": version, "reader_version": logs[-1].answer.version}
    return [
        log if _versions(log) == today or log.metadata["metric_models"] else reread(log, version)
        for log in logs
    ]


def _by_scoring(logs: list[Log]) -> list[tuple[dict[str, Any], list[Log]]]:
    """Apart if the rules differ, or a metric's model. Merely having other metrics is no bar."""
    pairs = {pair for log in logs for pair in log.metadata["metric_models"].items()}
    disputed = sorted({a[0] for a in pairs for b in pairs if a[0] == b[0] and a != b})

    def rules(log: Log) -> dict[str, Any]:
        models = _metric_models(log)
        return _versions(log) | {name: models.get(name) for name in disputed}

    return [(rules(group[0]), group) for group in _grouped(logs, rules)]


def _metric_models(log: Log) -> dict[str, str]:
    return {name: digest(model)[:6] for name, model in log.metadata["metric_models"].items()}


def _apart(members: Sequence[tuple[Log, dict[str, Any]]]) -> list[str]:
    """Labels from logs' data and these facts. The fingerprint is named if nothing else differs."""
    plain = [
        {"data": log.metadata["data"]["name"], "split": log.identity.items[2], **facts}
        for log, facts in members
    ]
    marks = [
        {**facts, "fingerprint": log.identity.items[1][:8] if plain.count(facts) > 1 else None}
        for facts, (log, _) in zip(plain, members, strict=True)
    ]
    return [x or ("defaults" if len(members) > 1 else "") for x in identity.distinctions(marks)]


def _signed(log: Log) -> tuple[str, str | None]:
    return log.metadata["signature"], log.metadata.get("resample")


def _variants(logs: Sequence[Log]) -> dict[tuple[str, str | None], str]:
    """What tells each of a task's signatures from the others."""
    firsts = [group[0] for group in _grouped(logs, _signed)]
    shown = ("resample", "task_version", "prompt_version")
    facts = [
        {**x.metadata["settings"], **{k: x.metadata.get(k) for k in shown}, **_metric_models(x)}
        for x in firsts
    ]
    return dict(zip(map(_signed, firsts), _apart([*zip(firsts, facts, strict=True)]), strict=True))


def _arms(logs: Sequence[Log], variants: dict[tuple[str, str | None], str]) -> list[Arm]:
    alike = _grouped(logs, lambda log: log.identity.generation.as_read.request)
    servers, groups = zip(*(pair for group in alike for pair in _by_server(group)), strict=True)
    generations = [group[-1].identity.generation.as_read for group in groups]
    listings: list[list[Listing]] = [[] for _ in groups]
    for signed, variant in variants.items():
        members = [i for i, group in enumerate(groups) if signed in map(_signed, group)]
        models = identity.model_labels(
            [(generations[i], servers[i]) for i in members], prompts=False
        )
        for index, model in zip(members, models, strict=True):
            listings[index].append(Listing(model, variant, signed[0]))
    labels = identity.model_labels([*zip(generations, servers, strict=True)], prompts=True)
    arms = map(_join, labels, generations, groups, listings)
    return sorted(arms, key=lambda arm: (arm.is_baseline, arm.label))


def _by_server(logs: list[Log]) -> list[tuple[str | None, list[Log]]]:
    """Two servers that answer the same samples may be two models of one name. Shards are not."""

    def host(log: Log) -> list[str | None]:
        return [log.header.eval.model_base_url, log.metadata.get("destination", {}).get("host")]

    known = known_servers(logs)

    def address(log: Log) -> str:
        """The host, which is all that format 1 names, unless it is known to have two servers."""
        at_host = {digest(known[x.path]) for x in logs if known[x.path] and host(x) == host(log)}
        return digest([*host(log), known[log.path]] if len(at_host) > 1 else host(log))[:6]

    if len({*map(address, logs)}) == 1:
        return [(None, logs)]
    servers: dict[str, list[Log]] = {}
    replies: dict[tuple[str, int], set[tuple[str, int | None]]] = {}
    for log in logs:
        servers.setdefault(place := address(log), []).append(log)
        for result in log.results:
            if result.row.status is not Status.ERRORED:
                replies.setdefault(result.key, set()).add((place, result.reply))
    # A retry elsewhere holds the earlier replies too, and they are still the same replies.
    if any(a[0] != b[0] and a[1] != b[1] for by in replies.values() for a in by for b in by):
        return list(servers.items())
    return [(None, logs)]


def _join(label: str, generation: Generation, logs: list[Log], listings: list[Listing]) -> Arm:
    """The latest score of each sample, unless that is an error and an earlier one is not."""
    results: dict[tuple[str, int], Result] = {}
    repeated = set()  # The samples that have had two different replies.
    for log in logs:
        for result in log.results:
            key = result.key
            if result.row.status is Status.ERRORED:
                results.setdefault(key, result)
                continue
            earlier = results.get(key)
            if (
                earlier
                and earlier.row.status is not Status.ERRORED
                and earlier.reply != result.reply
            ):
                repeated.add(key)
            elif earlier and earlier.row.status is not Status.ERRORED:
                # The same reply, scored again: it keeps the metrics that this log lacks.
                kept = earlier.row.stats
                replaced = judges_part(kept) if judges_part(result.row.stats) else {}
                stats = {x: kept[x] for x in kept if x not in replaced} | {**result.row.stats}
                result = replace(result, row=replace(result.row, stats=stats))
            results[key] = result
    notes, planned = [], reduce(operator.ior, (log.planned for log in logs))
    if missing := len(planned - results.keys()):
        notes.append(f"is unfinished: {missing:,} of {len(planned):,} samples have no score")
    notes += _missing_shards(logs)
    if repeated and not generation.is_baseline:
        notes.append(f"answered {len(repeated):,} samples in more than one run; the latest is used")
    if errored := sum(result.row.status is Status.ERRORED for result in results.values()):
        notes.append(f"has {errored:,} failed calls, which count as missing answers until retried")
    if any(log.reread for log in logs):
        notes.append("was scored under other rules, so its replies were read again under today's")
    ordered = [results[key] for key in sorted(results)]
    rows = logs[-1].answer.resampled([result.row for result in ordered])
    notes += [*faults(rows), *logs[-1].answer.cautions(rows)]
    return Arm(label, generation, ordered, rows, logs, listings, bool(missing), notes)


def _missing_shards(logs: Sequence[Log]) -> list[str]:
    found: dict[int, set[int]] = {}
    for shard in (log.metadata["shard"] for log in logs):
        found.setdefault(shard["count"], set()).add(shard["number"])
    lacking = ([f"{n}/{of}" for n in range(1, of + 1) if n not in found[of]] for of in found)
    absent = min(lacking, key=len)
    return [f"is missing shard {listed(absent, 'and')}"] if absent else []
