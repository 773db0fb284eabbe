"""The models of a command: their names, arguments, settings and prices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml
from inspect_ai.model import (
    GenerateConfig,
    Model,
    ModelCost,
    ModelInfo,
    get_model,
    get_model_info,
    set_model_info,
)

from inspect_clinical._inspect.errors import cause_of
from inspect_clinical._messages import ClinicalError, listed, notice_once
from inspect_clinical.baselines.provider import IMPORTED
from inspect_clinical.comparison.identity import shown
from inspect_clinical.data.decoding import open_text
from inspect_clinical.judge.panel import named_graders
from inspect_clinical.solvers.destinations import IN_PROCESS
from inspect_clinical.solvers.names import model_name
from inspect_clinical.study.batches import BATCHING
from inspect_clinical.study.choice import parse_value, split_key

PREDICTIONS = f"baseline/{IMPORTED}"


@dataclass(frozen=True, eq=False)
class Candidate:
    """An arm, or a judge, before its model is loaded.

    Attributes:
        arguments: Its `-M` arguments.
        config: The user's settings, which baselines do without.
        added: Whether it is a quick baseline that the user did not name.
        arm: Its name in a study.
        task_arguments: Its own, such as `shots`, beside those of each task.
        tasks: The names of the tasks that it is for. By default it is for all.
        place: Where a study file gives it.
    """

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    config: GenerateConfig = field(default_factory=GenerateConfig)
    price: ModelCost | None = None
    added: bool = False
    arm: str | None = None
    task_arguments: dict[str, Any] = field(default_factory=dict)
    tasks: Sequence[str] = ()
    place: str = ""

    @property
    def label(self) -> str:
        """What the terminal calls it."""
        own = [shown(name, value) for name, value in self.task_arguments.items()]
        return self.arm or (f"{self.name} ({', '.join(own)})" if own else self.name)

    @property
    def public_label(self) -> str:
        """The label without a path, for a report."""
        return self.arm or self.label.replace(self.name, model_name(self.name), 1)

    @property
    def key(self) -> str:
        """The same for arms that can share one loaded model."""
        return repr([self.name, sorted(self.arguments.items()), self.config])

    @property
    def provider(self) -> str:
        return self.name.partition("/")[0]

    @property
    def is_baseline(self) -> bool:
        return self.provider == "baseline"

    def load(self, **more: Any) -> Model:
        """Make the model. This needs its key, and reads a local model's weights."""
        try:
            arguments = {**self.arguments, **more}
            model = get_model(self.name, config=self.config, memoize=False, **arguments)
        except Exception as error:  # Each provider has its own ways to fail.
            raise ClinicalError(f"{self.name} cannot be used. {cause_of(error)}") from None
        if self.price:
            _record_price(model, self.price)
        return model


def candidates(
    names: Sequence[str],
    given: Mapping[str, str],
    config: GenerateConfig,
    prices: Path | None = None,
) -> list[Candidate]:
    """The user's models, given `-M` arguments as `[MODEL:]NAME`. A name may list several.

    `config` and `prices`, a file like Inspect's `--model-cost-config`, are not for baselines.
    """
    words = (word.strip() for name in names for word in name.split(","))
    arguments: dict[str, dict[str, Any]] = {word: {} for word in words if word}
    if not arguments or any("/" not in name for name in arguments):
        raise ClinicalError("Give each model as PROVIDER/MODEL, such as --model openai/gpt-4o.")
    for key in sorted(given, key=lambda key: ":" in key):
        scope, name = split_key(key)
        if scope and scope not in arguments:
            raise ClinicalError(f"-M {key} is for {scope}, but --model is {','.join(arguments)}.")
        for model in [scope] if scope else arguments:
            arguments[model][name] = parse_value(given[key])
    return priced([Candidate(name, own, config) for name, own in arguments.items()], prices)


def priced(found: Sequence[Candidate], prices: Path | None) -> list[Candidate]:
    """Candidates with their prices, and with only the settings that they can take."""
    costs = _costs(prices, list(dict.fromkeys(x.name for x in found if not x.is_baseline)))
    return [
        replace(x, config=GenerateConfig())
        if x.is_baseline
        else replace(x, config=_config_for(x), price=costs.get(x.name))
        for x in found
    ]


def judges(specs: Sequence[str], config: GenerateConfig, prices: Path | None) -> list[Candidate]:
    """The models of `--model-role` options. Of `config` they take only how a call travels."""
    travel = config.model_dump(include={"max_retries", "max_connections", "attempt_timeout"})
    named = named_graders(specs)
    costs = _costs(prices, [grader.name for grader in named])
    return [
        Candidate(name, arguments, GenerateConfig(**travel).merge(own), costs.get(name))
        for name, arguments, own in named
    ]


def _costs(prices: Path | None, names: Sequence[str]) -> dict[str, ModelCost]:
    costs = _read_prices(prices) if prices else {}
    if prices and (free := [name for name in names if name not in costs]):
        notice_once(f"{prices} has no price for {listed(free)}.")
    return costs


def _config_for(candidate: Candidate) -> GenerateConfig:
    config = candidate.config
    if config.batch and config.attempt_timeout:
        raise ClinicalError(
            "A batch can take a day, so --timeout cannot go with --batch. Drop one."
        )
    if not config.batch or candidate.provider in BATCHING:
        return config
    if candidate.provider in IN_PROCESS:
        return config.model_copy(update={"batch": None})
    raise ClinicalError(
        f"--batch works only with {listed(BATCHING, 'and')}, so {candidate.name} would be called "
        "at the full price. Run it in a command without --batch, with the same --log-dir."
    )


def _read_prices(path: Path) -> dict[str, ModelCost]:
    try:
        with open_text(path) as handle:
            # JSON is YAML, but for its tabs.
            entries = yaml.safe_load(handle.read().expandtabs(2))
        prices = {
            name: ModelCost(
                **{"input_cache_write": cost["input"], "input_cache_read": cost["input"], **cost}
            )
            for name, cost in entries.items()
        }
        if not all(x >= 0 for cost in prices.values() for x in cost.model_dump().values()):
            raise ValueError
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        raise ClinicalError(
            f"{path} is not a list of prices. Give dollars for a million tokens, a model to a "
            "line:\n\nopenai/gpt-4o: {input: 2.5, output: 10}"
        ) from None
    return prices


def _record_price(model: Model, price: ModelCost) -> None:
    """Have Inspect put costs in the log. Its own option refuses a model that it does not know."""
    info = get_model_info(model)
    # Other providers shape their requests by whether Inspect knows the model.
    if info or str(model).startswith("openai"):
        set_model_info(str(model), (info or ModelInfo()).model_copy(update={"cost": price}))
    else:
        notice_once(f"Inspect does not know {model}, so its logs will hold tokens but no cost.")
