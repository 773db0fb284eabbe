"""What a plan would send, where to, and at what price, without a call."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from inspect_ai.model import Model, ModelUsage, get_model_info

from inspect_clinical._messages import ClinicalError, GuardError, progress
from inspect_clinical.judge.juror import TOKENS
from inspect_clinical.judge.panel import ROLE
from inspect_clinical.judge.prompt import Texts, messages
from inspect_clinical.judge.scoring import warn_if_own_judge
from inspect_clinical.scorers.prompt_size import prompt_tokens
from inspect_clinical.solvers import guard
from inspect_clinical.solvers.budget import count_tokens, largest_budget, starting_budget
from inspect_clinical.solvers.render import LazyDataset, prompt_of
from inspect_clinical.study.attempts import judged
from inspect_clinical.study.checks import at, check_distinct, in_study_terms
from inspect_clinical.study.models import PREDICTIONS, Candidate
from inspect_clinical.study.plan import Plan
from inspect_clinical.study.resume import Run, RunOptions
from inspect_clinical.tasks.assemble import ClinicalTask

# An ICU prompt takes milliseconds to render, and a whole split can have half a million.
_RENDERED = 20_000


@dataclass(frozen=True)
class TokenEstimate:
    """One language model on one task.

    Attributes:
        done: Samples that an earlier command finished. Tokens and cost are for the others.
        longest: The longest prompt's tokens.
        all_measured: Whether that is the longest of all the prompts.
        budget: The cap on a reply.
        reachable: The cap on a sample that is asked again, having run out while reasoning.
        cost: In dollars: the prompts alone, and with every reply at its budget.
        likely_cost: At what the samples that are done took, if there are any.
    """

    task: str
    model: str
    samples: int
    done: int
    tokens: int
    longest: int
    all_measured: bool
    window: int | None
    budget: int
    reachable: int
    cost: tuple[float, float] | None
    likely_cost: float | None
    is_judge: bool = False  # A judge's samples are the summaries of all models and baselines.

    @property
    def label(self) -> str:
        return f"{self.model} ({ROLE})" if self.is_judge else self.model


@dataclass
class Estimate:
    """A dry run's findings."""

    cells: list[TokenEstimate] = field(default_factory=list)
    # The tasks with restricted data, by recipient, host and permission.
    destinations: dict[tuple[str, str, str], list[str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # What would stop the real run.
    runs: list[list[Run]] = field(default_factory=list)  # For each task of the plan.


def estimate(plan: Plan, options: RunOptions) -> Estimate:
    """Go on past a refusal or a missing key, so that the user sees them all."""
    found = Estimate()
    candidates = {x.key: x for planned in plan.tasks for x in planned.candidates}
    models = {key: _light_model(candidate, found) for key, candidate in candidates.items()}
    judges = [(judge, _light_model(judge, found)) for judge in plan.judges]
    plan.bind_judges([model for _, model in judges if model])
    for planned in plan.tasks:
        runs, recipients, sizes = [], [], dict[ClinicalTask, dict[str, int]]()
        for candidate in planned.candidates:
            task, model = planned.task_for(candidate), models[candidate.key]
            recipients.append(("baselines" if candidate.is_baseline else candidate.name, model))
            if model and _passes(task, candidate, model, found):
                runs.append(Run(task, candidate, model, options))
            if not candidate.is_baseline:
                sizes[task] = sizes.get(task) or _sizes(task, options)
                cell = _tokens(task, candidate, model, sizes[task], options)
                found.cells.append(replace(cell, task=planned.name))
        task = planned.task
        found.runs.append(runs)
        try:
            check_distinct([run for run in runs if not run.candidate.added])
        except ClinicalError as error:
            found.problems.append(str(error))
        if judges and planned.is_summary:
            found.cells += [replace(x, task=planned.name) for x in _judging(task, judges, runs)]
        if task.access != "open":
            log = guard.check_log(str(options.log_dir), task.access)
            everyone = [*recipients, *task.other_models().items()]
            places = [(who, *_destination(model, found)) for who, model in everyone]
            for place in dict.fromkeys([*places, ("logs", log.host, log.permission)]):
                found.destinations.setdefault(place, []).append(planned.name)
    found.problems = list(dict.fromkeys(found.problems))
    return found


def _passes(task: ClinicalTask, candidate: Candidate, model: Model, found: Estimate) -> bool:
    """Make the checks that need no fit, and say whether the run can be described at all."""
    try:
        # Perplexity's checks would fetch its tokenizer.
        if task.declaration.generates:
            task.check(model)
    except GuardError as error:
        found.problems.append(str(error))
    except ClinicalError as error:
        problem = in_study_terms(error) if candidate.place else error
        found.problems.append(f"{at(candidate.place)}{problem}")
        return candidate.name != PREDICTIONS
    return True


def _is_heavy(candidate: Candidate) -> bool:
    """Whether merely making the model would load its weights, here or in a server it starts."""
    if candidate.provider == "sglang":
        served = {"base_url", "port"} & candidate.arguments.keys() or os.getenv("SGLANG_BASE_URL")
        return not served
    return candidate.provider in ("hf", "transformer_lens")


def _light_model(candidate: Candidate, found: Estimate) -> Model | None:
    if _is_heavy(candidate):
        # It stands in for any model on this machine: the guard and the budget treat them alike.
        return Candidate("mockllm/model", config=candidate.config).load()
    try:
        return candidate.load()
    except ClinicalError as error:
        found.problems.append(str(error))
        with suppress(ClinicalError):
            return candidate.load(api_key="never-sent")
        return None


def _destination(model: Model | None, found: Estimate) -> tuple[str, str]:
    """Where a model would send restricted data, and with what permission."""
    if model is None:
        return "unknown", "unknown"
    try:
        destination = guard.check(model, "restricted")
    except GuardError as error:
        found.problems.append(str(error))
        return guard.check(model, "open").host, "REFUSED"
    host = "this machine" if destination.permission == "in-process" else destination.host
    return host, destination.permission


def _sizes(task: ClinicalTask, options: RunOptions) -> dict[str, int]:
    """Each prompt's tokens. The order is a shuffle, so the first samples can stand for all."""
    count, sizes = options.samples(task), {}
    count = min(count, _RENDERED) if isinstance(task.dataset, LazyDataset) else count
    with progress(f"Measuring the prompts of {task.declaration.name}", count) as advance:
        for sample in (task.dataset[index] for index in range(count)):
            sizes[str(sample.id)] = count_tokens(prompt_of(task.dataset, sample))
            advance(1)
    return sizes


def _tokens(
    task: ClinicalTask,
    candidate: Candidate,
    model: Model | None,
    sizes: dict[str, int],
    options: RunOptions,
) -> TokenEstimate:
    samples, spent, window = options.samples(task) * options.epochs, {}, None
    if model:
        run = Run(task, candidate, model, options)
        spent, window = run.spent(run.earlier()), _window(candidate, model)
    left, mean = samples - len(spent), fmean(sizes.values())
    done = sum(sizes.get(name, mean) for name, _ in spent)
    tokens = round(mean * samples - done)
    budget = reachable = 1
    if task.declaration.generates:
        budget = candidate.config.max_tokens or task.config_for(model).max_tokens or 0
        may_grow = budget == task.tokens and not task.content.listed
        reachable = largest_budget(model, task.tokens) if may_grow else budget
    cost = likely = None
    if price := candidate.price:
        prompts = tokens * price.input / 1e6
        cost = (prompts, prompts + left * budget * price.output / 1e6)
        used = sum(spent.values(), ModelUsage())
        if used.output_tokens:
            replies = left * used.output_tokens / len(spent) * price.output / 1e6
            likely = prompts * prompt_tokens(used) / done + replies
    return TokenEstimate(
        task=task.declaration.name,
        model=candidate.label,
        samples=samples,
        done=len(spent),
        tokens=tokens,
        longest=max(sizes.values()),
        all_measured=len(sizes) == options.samples(task),
        window=window,
        budget=budget,
        reachable=reachable,
        cost=cost,
        likely_cost=likely,
    )


def _judging(
    task: ClinicalTask, judges: Sequence[tuple[Candidate, Model | None]], runs: Sequence[Run]
) -> Iterator[TokenEstimate]:
    """A summary that is not yet written is taken to be as long as its reference."""
    sizes = {
        str(x.id): count_tokens(messages(Texts((x.metadata or {})["source"], text, text)))
        for x in task.dataset
        for text in ["".join(x.target)]
    }
    left: list[int] = []
    replies: list[float] = []
    for run in (run for run in runs if run.panel):
        assert run.panel
        warn_if_own_judge(run.panel, run.candidate.name)
        done = {k: v for log in run.earlier() for k, v in judged(log, run.panel).items()}
        left += [sizes[name] for name, _ in run.wanted - done.keys()]
        replies += [tokens / len(judges) for tokens in done.values() if tokens]
    samples = sum(len(run.wanted) for run in runs)
    for judge, model in judges:
        budget, cost, likely = starting_budget(model, TOKENS), None, None
        if price := judge.price:
            prompts, a_token = sum(left) * price.input / 1e6, len(left) * price.output / 1e6
            cost = (prompts, prompts + budget * a_token)
            likely = prompts + fmean(replies) * a_token if replies else None
        yield TokenEstimate(
            task=task.declaration.name,
            model=judge.name,
            samples=samples,
            done=samples - len(left),
            tokens=sum(left),
            longest=max(left, default=0),
            all_measured=True,
            window=_window(judge, model) if model else None,
            budget=budget,
            reachable=largest_budget(model, TOKENS),
            cost=cost,
            likely_cost=likely,
            is_judge=True,
        )


def _window(candidate: Candidate, model: Model) -> int | None:
    if not _is_heavy(candidate):
        # A server of the user's own may have a shorter window than the model that it is named for.
        hosted = guard.check(model, "open").permission == "open data"
        known = hosted or candidate.provider in ("openai", "anthropic")
        info = get_model_info(model) if known else None
        return info.input_tokens if info else None
    from huggingface_hub import try_to_load_from_cache

    name = str(candidate.arguments.get("model_path") or candidate.name.partition("/")[2])
    with suppress(OSError, ValueError):
        local = Path(name).expanduser() / "config.json"
        path = local if local.is_file() else Path(str(try_to_load_from_cache(name, "config.json")))
        config = json.loads(path.read_bytes())
        config = config.get("text_config", config)
        window: int | None = config.get("n_positions") or config.get("max_position_embeddings")
        return window
    return None
