"""The models of a command: their names, arguments, settings and prices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
from rich.text import Text

from inspect_clinical._errors import ClinicalError, listed
from inspect_clinical._inspect import PrerequisiteError
from inspect_clinical._progress import notice_once
from inspect_clinical.data.tables import open_text
from inspect_clinical.study.choice import parse_value, split_key


@dataclass(frozen=True)
class Candidate:
    """A model before it is loaded.

    Attributes:
        arguments: Its `-M` arguments.
        config: The user's settings, which baselines do without.
        added: Whether it is a quick baseline that the user did not name.
    """

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    config: GenerateConfig = field(default_factory=GenerateConfig)
    price: ModelCost | None = None
    added: bool = False

    @property
    def provider(self) -> str:
        """The name's first part."""
        return self.name.partition("/")[0]

    @property
    def is_baseline(self) -> bool:
        """Whether it is a classic model."""
        return self.provider == "baseline"

    @property
    def label(self) -> str:
        """The name without any folders of this machine, for the page that is shared."""
        rest = self.name.partition("/")[2]
        local = Path(rest).is_absolute() or Path(rest).expanduser().exists()
        return f"{self.provider}/{Path(rest).name}" if local else self.name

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
    """The user's models.

    Args:
        names: Each is a model, or several with commas between.
        given: The `-M` arguments. A key is `NAME`, or `MODEL:NAME` for one model.
        config: Settings for all but baselines.
        prices: A file in the format of Inspect's `--model-cost-config`.
    """
    words = (word.strip() for name in names for word in name.split(","))
    arguments: dict[str, dict[str, Any]] = {word: {} for word in words if word}
    if not arguments or any("/" not in name for name in arguments):
        raise ClinicalError("Give each model as PROVIDER/MODEL, such as --model openai/gpt-4o.")
    for key in sorted(given, key=lambda key: ":" in key):
        scope, name = split_key(key)
        if scope and scope not in arguments:
            raise ClinicalError(
                f"-M {key} is for {scope}, but --model is {listed(arguments, 'and')}."
            )
        for model in [scope] if scope else arguments:
            arguments[model][name] = parse_value(given[key])
    costs = _read_prices(prices) if prices else {}
    found = []
    for name, own in arguments.items():
        candidate = Candidate(name, own)
        found.append(
            candidate if candidate.is_baseline else Candidate(name, own, config, costs.get(name))
        )
        if prices and name not in costs and not candidate.is_baseline:
            notice_once(f"{prices} has no price for {name}.")
    return found


def cause_of(error: Exception) -> str:
    """An error of Inspect's or a provider's, as plain text."""
    if isinstance(error, ClinicalError):
        return str(error)
    if isinstance(error, PrerequisiteError):
        return " ".join(Text.from_markup(str(error.message)).plain.removeprefix("ERROR:").split())
    return f"{type(error).__name__}: {error}"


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
