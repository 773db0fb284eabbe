"""The four ICU tasks of Harutyunyan et al. (2019). They take the same arguments."""

from collections.abc import Callable

from inspect_ai import Task, task

from inspect_clinical._inspect import plain_errors
from inspect_clinical.icu import terms
from inspect_clinical.scorers.icu import scorer  # noqa: F401  Registered, so that logs rescore.
from inspect_clinical.tasks import arguments

_ARGUMENTS = """

    Args:
        data: A cohort, anything that `icu build` takes, `challenge_2012`, `mimic_iii_demo` or
            `sample`. By default the MIMIC-III in the data folder.
        columns: For your own tables: our name, then yours, as in `stay=EncounterID`.
        access: `open` lets your own data go to any model. It is `restricted` otherwise.
        split: `test`, or `validation` for tuning prompts.
        shots: How many training examples go before each question.
        seed: Chooses the examples.
        template: A file with your own wording, with `{record}` in it.
        shard: One slice of the samples, such as `2/8`.
        rows: How many samples, or `all`. By default 10,000 for decompensation, 5,000 for length
            of stay, and otherwise all. Every model gets the same ones.
        format: `hourly`, or `summary` for each variable's statistics and trend.
        budget: The most characters in an hourly record, by default 8,000. A longer stay keeps
            its recent hours in full and has the rest summarised.
        resample: What the intervals draw: `patient`, or `row` as in the paper.
    """


def _task(name: terms.Task, summary: str) -> Callable[..., Task]:
    def define(
        data: str | None = None,
        columns: arguments.Columns = None,
        access: str | None = None,
        split: str = "test",
        shots: int = 0,
        seed: int = arguments.DEFAULT_SEED,
        template: str | None = None,
        shard: str | None = None,
        rows: int | str | None = None,
        format: str = "hourly",
        budget: int | None = None,
        resample: str = "patient",
    ) -> Task:
        from inspect_clinical.tasks.icu.build import build

        shared = arguments.shared(data, columns, access, split, shots, seed, template, shard)
        return build(name, shared, rows, format, budget, resample)

    define.__name__ = define.__qualname__ = f"icu_{name}"
    define.__doc__ = summary + _ARGUMENTS
    return task(plain_errors()(define))


icu_mortality = _task("mortality", "From a stay's first 48 hours, the risk of death in hospital.")
icu_decompensation = _task("decompensation", "At each hour, the risk of death within 24 hours.")
icu_length_of_stay = _task("length_of_stay", "At each hour, the hours left in the ICU.")
icu_phenotyping = _task("phenotyping", "From a whole stay, the probability of 25 conditions.")
