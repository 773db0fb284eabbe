"""What a task is. The registry, the commands and the report all read this one record."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from inspect_ai.model import Model
from inspect_ai.scorer import Scorer
from inspect_ai.solver import Solver

from inspect_clinical._messages import ClinicalError
from inspect_clinical.baselines.provider import IMPORTED, Fit, Fitter
from inspect_clinical.data.items import Item, TextData
from inspect_clinical.data.sources import Origin
from inspect_clinical.replies.text import long_enough
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.summary import Summary
from inspect_clinical.tasks.arguments import Arguments
from inspect_clinical.tasks.imported import Importer
from inspect_clinical.tasks.prompt import Prompt
from inspect_clinical.tasks.scorer import clinical

if TYPE_CHECKING:
    from inspect_clinical.data.tables import Table

DEMOGRAPHICS = "demographics"
"""The one argument that an arm may have for itself, and that changes what baselines read."""


@dataclass(frozen=True, kw_only=True)
class Content:
    """What a task's loader makes of one run's arguments.

    Attributes:
        items: Those of all shards, in the order in which they are asked.
        answer: The declared type, with the options of this run.
        describe: Gives the text that stands for an item in the viewer's list. With it, each
            prompt is made only when its sample runs.
        fit: Fits the baselines.
        fitted_on: From a baseline's name and arguments, the fingerprint of any other data that it
            learns from.
        importer: Reads the suite's own forms of predictions that were made elsewhere.
        table: The user's own table that the items came from, if they did.
        groups: The names of the groups that the user asked for, which no fingerprint covers.
        excluded: How many rows are never sent, because their reference cannot be scored.
        settings: The suite's own arguments that can change a reply or what it is worth.
        tokens: In place of the answer type's budget.
        listed: If a risk is read from log-probabilities, how many to ask for at each token.
        solver: In place of generating an answer.
        check: A further check of a model, before any call. It returns further settings.
        facts: More metadata for the log.
    """

    origin: Origin
    items: Sequence[Item]
    answer: Answer
    prompt: Prompt | None = None
    describe: Callable[[Item], str] | None = None
    fit: Fitter | None = None
    fitted_on: Callable[[str, Mapping[str, Any]], str | None] = lambda name, given: None
    importer: Importer = lambda given, as_replies: as_replies()
    table: "Table | None" = None
    groups: Sequence[str] = ()
    excluded: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    tokens: int | None = None
    listed: int | None = None
    solver: Solver | None = None
    check: Callable[[Model], dict[str, Any]] = lambda model: {}
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Declaration:
    """One task.

    Attributes:
        citation: The benchmark that it follows, for a methods section.
        sources: Gives the names that `data` takes beside `sample`, the default first.
        load: Takes this record and the checked arguments.
        prompt: Our wording, which the loader completes.
        scorer: Takes the answer type's stored fields. Its name is the score's in a log.
        baselines: All that can answer it. Any task that generates has `predictions` too.
        slow_baselines: Those that no comparison adds unasked: the slow, and `predictions`.
        baseline_version: Of the code that fits a baseline, by its name.
        omits: The shared arguments that it lacks.
        refuses: The suite's arguments that it has only to refuse, each with where it applies.
            Inspect merely warns of an argument that a task lacks.
        generates: False if it needs log-probabilities, which most providers lack.
        version: Raised whenever a change to its scoring can move a figure.
        prompt_version: Raised whenever our wording changes.
    """

    name: str
    suite: str
    title: str
    citation: str
    sources: Callable[[], Sequence[str]]
    load: Callable[["Declaration", Any], Content]
    prompt: str
    answer: Answer
    scorer: Callable[..., Scorer] = clinical
    baselines: Sequence[str] = ()
    slow_baselines: Sequence[str] = ()
    baseline_version: Callable[[str], int] = lambda name: 1
    arguments: type[Arguments] = Arguments
    omits: Sequence[str] = ()
    refuses: Mapping[str, str] = field(default_factory=dict)
    generates: bool = True
    version: int = 1
    prompt_version: int = 1

    def __post_init__(self) -> None:
        for name in ("baselines", "slow_baselines") if self.generates else ():
            object.__setattr__(self, name, [*dict.fromkeys([*getattr(self, name), IMPORTED])])

    @property
    def defaults(self) -> dict[str, Any]:
        """Its arguments, in order."""
        fields = self.arguments.model_fields
        return {name: fields[name].default for name in fields if name not in self.omits}


def text_baselines(answer: Answer, data: TextData, needs: str | None = None) -> Fitter:
    """Fit on the pool or else on the evaluated items, unless `needs` says how to give a pool.

    No baseline sees an item's target when it answers it.
    """

    def fit(name: str, model_args: Mapping[str, Any]) -> Fit:
        if model_args:
            raise ClinicalError(f"baseline/{name} takes no -M arguments on this task. Remove them.")
        pool = data.pool or (() if needs else data.items)
        if isinstance(answer, Summary):
            pool = [item for item in pool if long_enough(item.target)]
        # Every item needs something in the pool besides its own cluster.
        clusters = {item.cluster for item in pool}
        if name not in ("lead", "copy") and len(clusters) < (1 if data.pool else 2):
            fix = needs or "Add rows marked train in a split column."
            raise ClinicalError(f"baseline/{name} has nothing to learn from. {fix}")
        reply = answer.baseline(name, pool)
        questions = {x.id: Item(x.id, x.fields, None, x.cluster) for x in data.items}
        return Fit(lambda row: reply(questions[row]))

    return fit
