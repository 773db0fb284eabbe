"""The four ICU tasks of Harutyunyan et al. (2019). They take the same arguments."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

from inspect_ai.scorer import Metric, metric
from pydantic import BeforeValidator, Field

from inspect_clinical.baselines.icu.catalog import BASELINES, names_for
from inspect_clinical.icu.terms import DECOMPENSATION_HOURS, RISK_TASKS, Task
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.hours import Hours
from inspect_clinical.scorers.prediction import Prediction
from inspect_clinical.scorers.probability import Probabilities, Probability
from inspect_clinical.scorers.token_risk import TokenRisk
from inspect_clinical.tasks.arguments import GROUPS, STRUCTURED, AnyCase, Arguments, Names
from inspect_clinical.tasks.declaration import Content, Declaration
from inspect_clinical.tasks.scorer import answer_scorer, figures_metric

_SO_FAR = (
    "Below is the record of a patient's first {hours} hours in an intensive care unit (ICU).\n\n"
    "{record}\n\n"
)

# The numbers of resamples are the benchmark's.
ANSWERS: dict[Task, Prediction] = {
    "mortality": Probability(),
    "decompensation": Probability(replicates=1000, horizon=DECOMPENSATION_HOURS),
    "length_of_stay": Hours(key="Remaining hours", replicates=1000),
    "phenotyping": Probabilities(),
}
# With risk=tokens.
YES_OR_NO: dict[Task, str] = {
    "mortality": _SO_FAR + "Will this patient die before discharge from hospital?\n",
    "decompensation": _SO_FAR + "Will this patient die within the next 24 hours?\n",
}
_DEFAULT_ROWS: dict[Task, int] = {"decompensation": 10_000, "length_of_stay": 5_000}
# The synthetic cohort is for trying things out, and the demo runs on it.
SYNTHETIC_ROWS = 200


def default_rows(task: Task, synthetic: bool) -> int | None:
    """How many samples are scored unless the user says. None is all."""
    return SYNTHETIC_ROWS if synthetic and task in _DEFAULT_ROWS else _DEFAULT_ROWS.get(task)


def _rows(value: object) -> object:
    if value is None or str(value).lower() == "all":
        return value and "all"
    if not str(value).isdecimal() or not int(str(value)):
        raise ValueError("must be a whole number, 1 or more and without commas, or rows=all")
    return int(str(value))


class IcuArguments(Arguments):
    """Those of the four tasks."""

    rows: Annotated[int | Literal["all"] | None, BeforeValidator(_rows)] = Field(
        None,
        description="How many samples, or `all`. By default 10,000 for decompensation, 5,000 for "
        "length of stay, and otherwise all. Every model gets the same ones.",
    )
    format: Annotated[Literal["hourly", "summary"], AnyCase] = Field(
        "hourly", description="`summary` gives each variable's statistics and trend."
    )
    budget: int | None = Field(
        None,
        description="The most characters in an hourly record, by default 8,000. A longer stay "
        "keeps its recent hours in full and has the rest summarised.",
    )
    resample: Annotated[Literal["patient", "row"], AnyCase] = Field(
        "patient", description="What the intervals draw: `patient`, or `row` as in the paper."
    )
    structured: bool = STRUCTURED
    groups: Names = GROUPS
    risk: Annotated[Literal["stated", "tokens"], AnyCase] = Field(
        "stated", description="`tokens` asks yes or no, and takes those words' probabilities."
    )
    demographics: bool = Field(False, description="Give age and sex to the prompt and baselines.")


@answer_scorer
def icu(task: Task, **options: Any) -> Answer:
    """The scorer of the four tasks."""
    answer = ANSWERS[task].with_options(options)
    return TokenRisk.like(answer) if options.get("kind") == TokenRisk.__name__ else answer


@metric(scores="unreduced")
def icu_figures(task: Task, resample: str = "patient") -> Metric:
    """The metric that these tasks' logs of format 1 name."""
    return figures_metric(ANSWERS[task].with_options({"resample": resample}).joined, None)


def _sources() -> Sequence[str]:
    from inspect_clinical.icu.sources import NAMES

    return list(dict.fromkeys(["mimic_iii", *NAMES]))


def _declare(
    task: Task, title: str, question: str, version: int = 3, wording: int = 1
) -> Declaration:
    def load(declaration: Declaration, arguments: IcuArguments) -> Content:
        from inspect_clinical.tasks.icu.load import load_task

        return load_task(task, declaration, arguments)

    baselines = names_for(task)
    return Declaration(
        name=f"icu_{task}",
        suite="icu",
        title=title,
        citation="the ICU benchmark of Harutyunyan et al. 2019 (doi:10.1038/s41597-019-0103-9)",
        sources=_sources,
        load=load,
        prompt=question + ANSWERS[task].instruction(),
        answer=ANSWERS[task],
        scorer=partial(icu, task=task),
        baselines=baselines,
        slow_baselines=[name for name in baselines if name not in names_for(task, quick=True)],
        baseline_version=lambda name: BASELINES[name].trainer().VERSION,
        arguments=IcuArguments,
        refuses={} if task in RISK_TASKS else {"risk": "mortality and decompensation"},
        version=version,
        prompt_version=wording,
    )


DECLARATIONS = (
    _declare(
        "mortality",
        "From a stay's first 48 hours, the risk of death in hospital",
        _SO_FAR
        + "What is the probability that this patient dies before discharge from hospital?\n",
    ),
    _declare(
        "decompensation",
        "At each hour, the risk of death within 24 hours",
        _SO_FAR + "What is the probability that this patient dies within the next 24 hours?\n",
    ),
    _declare(
        "length_of_stay",
        "At each hour, the hours left in the ICU",
        # A database may record the discharge hours after a death, and the label runs until then.
        _SO_FAR + "How many more hours will pass until the recorded end of this patient's ICU "
        "stay, whether the patient is then alive or dead?\n",
        version=4,
        wording=2,
    ),
    _declare(
        "phenotyping",
        "From a whole stay, the probability of 25 conditions",
        "Below is the record of a patient's whole stay in an intensive care unit (ICU), which "
        "lasted {hours} hours.\n\n{record}\n\n"
        "For each of these conditions, what is the probability that it is among the diagnoses of "
        "this hospital admission? A patient may have several, or none.\n\n{phenotypes}\n\n",
    ),
)
