"""What a plan would send, where to, and at what price, without a call."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from inspect_ai import Task
from inspect_ai.model import ChatMessage, Model, get_model_info

from inspect_clinical._errors import ClinicalError
from inspect_clinical.runs import folders
from inspect_clinical.runs.folders import Extent
from inspect_clinical.runs.models import Entrant
from inspect_clinical.runs.plan import Plan, Row, admit
from inspect_clinical.solvers import guard
from inspect_clinical.solvers.budget import starting_budget
from inspect_clinical.solvers.render import LazyDataset, prompt_of

# Tokenizers take common words whole and numbers in pieces, so characters alone would put an ICU
# record at a fraction of its size.
_TOKEN = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,3}| (?=[0-9])|\n+|[^\sA-Za-z0-9]")
_TOKENS_PER_MESSAGE = 4
# Of prompts that must be rendered first, only so many are measured.
_RENDERED = 200


@dataclass(frozen=True)
class Cell:
    """One language model on one task.

    Attributes:
        done: Samples that an earlier command finished. Tokens and cost are for the others.
        longest: The longest prompt's tokens.
        budget: The most tokens in one reply.
        cost: In dollars: the prompts alone, and with every reply at its budget.
    """

    task: str
    model: str
    samples: int
    done: int
    tokens: int
    longest: int
    window: int | None
    budget: int
    cost: tuple[float, float] | None


@dataclass
class Estimate:
    """A dry run's findings.

    Attributes:
        destinations: The tasks with restricted data, by model, host and permission.
        problems: What would stop the real run.
    """

    cells: list[Cell] = field(default_factory=list)
    destinations: dict[tuple[str, str, str], list[str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def estimate(plan: Plan, extent: Extent) -> Estimate:
    """Go on past a refusal or a missing key, so that the user sees them all."""
    found = Estimate()
    entrants = {entrant.name: entrant for row in plan.rows for entrant in row.entrants}
    models = {name: _light_model(entrant, found) for name, entrant in entrants.items()}
    for row in plan.rows:
        sizes = _sizes(row.task, extent)
        for entrant in row.entrants:
            model = models[entrant.name]
            host, permission = _check(row, entrant, model, found) if model else ("unknown",) * 2
            if is_restricted(row.task):
                who = "baselines" if entrant.is_baseline else entrant.name
                tasks = found.destinations.setdefault((who, host, permission), [])
                if row.job.entry.name not in tasks:
                    tasks.append(row.job.entry.name)
            if not entrant.is_baseline:
                found.cells.append(_cell(row, entrant, model, sizes, extent))
    found.problems = list(dict.fromkeys(found.problems))
    return found


def is_restricted(task: Task) -> bool:
    """Whether the guard applies to a task's data."""
    return bool((task.metadata or {})["data"]["access"] != "open")


def count_tokens(prompt: list[ChatMessage]) -> int:
    """An estimate that needs no tokenizer."""
    return sum(len(_TOKEN.findall(message.text)) + _TOKENS_PER_MESSAGE for message in prompt)


def _is_heavy(entrant: Entrant) -> bool:
    """Whether merely making the model would load its weights, here or in a server it starts."""
    if entrant.provider == "sglang":
        served = {"base_url", "port"} & entrant.arguments.keys() or os.getenv("SGLANG_BASE_URL")
        return not served
    return entrant.provider in ("hf", "transformer_lens")


def _light_model(entrant: Entrant, found: Estimate) -> Model | None:
    if _is_heavy(entrant):
        # It stands in for any model on this machine: the guard and the budget treat them alike.
        return Entrant("mockllm/model", config=entrant.config).load()
    try:
        return entrant.load()
    except ClinicalError as error:
        found.problems.append(str(error))
        with suppress(ClinicalError):
            return entrant.load(api_key="never-sent")
        return None


def _check(row: Row, entrant: Entrant, model: Model, found: Estimate) -> tuple[str, str]:
    """The destination and its permission."""
    try:
        destination = guard.check(model, "restricted" if is_restricted(row.task) else "open")
    except ClinicalError as error:
        destination = replace(guard.check(model, "open"), permission="REFUSED")
        found.problems.append(str(error))
    else:
        # The task's other checks would fit a baseline, or fetch perplexity's tokenizer.
        if row.job.entry.generates and not entrant.is_baseline:
            try:
                admit(row.task, model)
            except ClinicalError as error:
                found.problems.append(str(error))
    host = "this machine" if destination.permission == "in-process" else destination.host
    return host, destination.permission


def _sizes(task: Task, extent: Extent) -> list[int]:
    count = extent.limit_for(task) or len(task.dataset)
    # The order is a shuffle, so the first samples stand for all.
    count = min(count, _RENDERED) if isinstance(task.dataset, LazyDataset) else count
    return [count_tokens(prompt_of(task.dataset, task.dataset[index])) for index in range(count)]


def _cell(
    row: Row, entrant: Entrant, model: Model | None, sizes: list[int], extent: Extent
) -> Cell:
    folder = extent.folder(row.job, row.task, entrant)
    earlier = folders.latest(folder).get(entrant.name) or folders.pilot_of(folder, entrant.name)
    samples, done = extent.calls(row.task, entrant), folders.kept(earlier[0]) if earlier else 0
    tokens = round(sum(sizes) / len(sizes) * (samples - done))
    budget = 1
    if row.job.entry.generates:
        budget = entrant.config.max_tokens or starting_budget(
            model, row.task.config.max_tokens or 0
        )
    cost = None
    if price := entrant.price:
        prompts = tokens * price.input / 1e6
        cost = (prompts, prompts + (samples - done) * budget * price.output / 1e6)
    window = _window(entrant, model) if model else None
    name = row.job.entry.name
    return Cell(name, entrant.name, samples, done, tokens, max(sizes), window, budget, cost)


def _window(entrant: Entrant, model: Model) -> int | None:
    if not _is_heavy(entrant):
        # A server of the user's own may have a shorter window than the model that it is named for.
        hosted = guard.check(model, "open").permission == "open data"
        known = hosted or entrant.provider in ("openai", "anthropic")
        info = get_model_info(model) if known else None
        return info.input_tokens if info else None
    from huggingface_hub import try_to_load_from_cache

    name = str(entrant.arguments.get("model_path") or entrant.name.partition("/")[2])
    with suppress(OSError, ValueError):
        local = Path(name).expanduser() / "config.json"
        path = local if local.is_file() else Path(str(try_to_load_from_cache(name, "config.json")))
        config = json.loads(path.read_bytes())
        config = config.get("text_config", config)
        window: int | None = config.get("n_positions") or config.get("max_position_embeddings")
        return window
    return None
