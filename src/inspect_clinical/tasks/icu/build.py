"""Putting an ICU task together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from inspect_ai import Task as InspectTask
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, get_model

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import digest
from inspect_clinical._inspect import mid_run
from inspect_clinical._progress import notice_once
from inspect_clinical.baselines.icu.catalog import IMPORTED, names_for
from inspect_clinical.baselines.icu.constant import best_constant
from inspect_clinical.baselines.provider import BaselineAPI, Described, Reference
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.render import Format, least_budget
from inspect_clinical.icu.subsample import samples_to_score, subsample
from inspect_clinical.icu.terms import Task
from inspect_clinical.scorers.icu.measures import MEASURES
from inspect_clinical.scorers.icu.scorer import icu, icu_figures
from inspect_clinical.tasks import arguments
from inspect_clinical.tasks.assemble import Recipe, assemble, check_destination
from inspect_clinical.tasks.icu.prompt import Prompts
from inspect_clinical.tasks.template import read_template

DEFAULT_ROWS = {"decompensation": 10_000, "length_of_stay": 5_000}
# The synthetic cohort is for trying things out, and the demo runs on it.
SYNTHETIC_ROWS = 200
DEFAULT_BUDGET = 8_000

_FORMATS: tuple[Format, ...] = ("hourly", "summary")
_AGE_BANDS = {18: "under 18", 45: "18-44", 65: "45-64", 80: "65-79", float("inf"): "80+"}
# For a cohort without training samples, which has no prevalence or median to offer.
_BLIND_PROBABILITY, _BLIND_HOURS = 0.5, 48.0


def build(
    task: Task,
    shared: arguments.Shared,
    rows: object,
    format: object,
    budget: object,
    resample: object,
) -> InspectTask:
    """The task, from its arguments as the user gave them."""
    layout = arguments.one_of("format", format, _FORMATS)
    unit = arguments.one_of("resample", resample, ("patient", "row"))
    places = ["hours", "phenotypes"] if task == "phenotyping" else ["hours"]
    wording = read_template(shared.template, ["record"], places) if shared.template else None
    cohort = load_cohort(shared.data, shared.columns)
    check_destination(cohort.origin, shared)
    characters = _budget(budget, cohort)

    split = samples_to_score(cohort, task, shared.split)
    chosen = subsample(split, _rows(rows, task, cohort))
    if len(chosen) < len(split):
        notice_once(
            f"icu_{task} uses a seeded {len(chosen):,} of the {len(split):,} {shared.split} "
            "samples. -T rows=N or -T rows=all changes that."
        )
    training = cohort.samples(task, "train")
    fill = _fill(task, training, cohort)
    pool = training if shared.shots else training.clear()
    prompts = Prompts(task, cohort, layout, characters, wording, pool, shared.shots, shared.seed)
    options = {"data": str(cohort.folder), "split": shared.split, "rows": len(chosen)}
    reference = Reference("icu", task, options, cohort.origin.fingerprint)
    ours = chosen[shared.shard.of(range(len(chosen)))]
    positions = {name: position for position, name in enumerate(ours["id"])}
    unlabelled = ours.select("id", "patient", "stay", "hours")

    def prompter(name: str) -> list[ChatMessage]:
        messages = prompts.messages(unlabelled.row(positions[name], named=True))
        messages[-1].metadata = reference.metadata(name) | _fit_key(reference)
        return messages

    groups = [name for name in ("age", "sex") if cohort.stays[name].is_not_null().any()]
    recipe = Recipe(
        name=f"icu_{task}",
        version=1,
        prompt_version=1,
        origin=cohort.origin,
        samples=[_sample(task, row, cohort, groups) for row in ours.iter_rows(named=True)],
        prompter=prompter,
        total=len(chosen),
        scorer=icu(task, fill, list(cohort.phenotypes) if task == "phenotyping" else None),
        figures=icu_figures(task, unit),
        headline=MEASURES[task].headline,
        answer_tokens=2048 if task == "phenotyping" else 1024,
        settings={"format": layout, "budget": characters if layout == "hourly" else None},
        template=wording,
        reference=reference,
        baselines=[*names_for(task), IMPORTED],
        extra={
            "resample": unit,
            "replicates": MEASURES[task].replicates,
            "split_samples": len(split),
            "has_training_split": not training.is_empty(),
            "clean": cohort.manifest.clean,
        },
    )
    return assemble(recipe, shared)


def _fit_key(reference: Reference) -> dict[str, str]:
    """Inspect's `--cache` ignores `-M`, and would give one file's predictions for another's."""
    if mid_run() and isinstance(api := get_model().api, BaselineAPI):
        fit = api.prepare(reference)
        if isinstance(fit, Described):
            return {"fit": digest(fit.facts)[:16]}
    return {}


def _rows(given: object, task: Task, cohort: Cohort) -> int | None:
    if given is None:
        few = cohort.origin.synthetic and task in DEFAULT_ROWS
        return SYNTHETIC_ROWS if few else DEFAULT_ROWS.get(task)
    if str(given).lower() == "all":
        return None
    try:
        return arguments.whole("rows", given, least=1)
    except ClinicalError as error:
        raise ClinicalError(f"{error} Write it without commas, or use rows=all.") from None


def _budget(given: object, cohort: Cohort) -> int:
    least = least_budget(cohort.variables)
    return max(DEFAULT_BUDGET, least) if given is None else arguments.whole("budget", given, least)


def _fill(task: Task, training: pl.DataFrame, cohort: Cohort) -> Any:
    """What stands in for a missing answer: the reply of `baseline/constant`."""
    if not training.is_empty():
        return best_constant(task, training).round(6).tolist()
    blind = _BLIND_HOURS if task == "length_of_stay" else _BLIND_PROBABILITY
    notice_once(f"The cohort has no training samples, so a missing answer is scored as {blind:g}.")
    return np.full(len(cohort.phenotypes) if task == "phenotyping" else (), blind).tolist()


def _sample(task: Task, row: Mapping[str, Any], cohort: Cohort, groups: list[str]) -> Sample:
    target: str | list[str] = str(row["label"])
    if task == "phenotyping":
        target = [name for name, has in zip(cohort.phenotypes, row["label"], strict=True) if has]
    bands = (
        band for end, band in _AGE_BANDS.items() if row["age"] is not None and row["age"] < end
    )
    known = {"age": next(bands, None), "sex": row["sex"]}
    return Sample(
        f"Stay {row['stay']}, up to hour {row['hours']:g}. The prompt is in the messages.",
        target=target,
        id=row["id"],
        metadata={
            "cluster": row["patient"],
            "groups": {name: known[name] or "unknown" for name in groups},
        },
    )
