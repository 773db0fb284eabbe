"""From a cohort to an ICU task's items, prompts and baselines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from inspect_clinical._messages import ClinicalError, listed, notice_once
from inspect_clinical.baselines.icu.constant import best_constant
from inspect_clinical.baselines.icu.fitting import ELSEWHERE, fitted, source_of
from inspect_clinical.baselines.provider import Fit
from inspect_clinical.data.items import Item
from inspect_clinical.data.own import resolve_data
from inspect_clinical.data.tables import is_frame
from inspect_clinical.icu import demographics
from inspect_clinical.icu.cohort import Cohort, demographic, samples_to_score, subsample
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.render import least_budget, number, render
from inspect_clinical.icu.shifts import caution, shifts
from inspect_clinical.icu.terms import Task
from inspect_clinical.scorers import token_risk
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.tasks.assemble import check_destination
from inspect_clinical.tasks.declaration import DEMOGRAPHICS, Content, Declaration
from inspect_clinical.tasks.icu import ANSWERS, YES_OR_NO, IcuArguments, default_rows
from inspect_clinical.tasks.icu.home import with_home
from inspect_clinical.tasks.icu.imported import import_predictions
from inspect_clinical.tasks.prompt import Prompt, Template, draw_examples, read_template

EXAMPLES = (
    "The earlier records are of other patients, and each is answered with what really happened. "
    "For the last record the outcome is unknown, so give your best estimate."
)
DEFAULT_BUDGET = 8_000

_AGE_BANDS = {18: "under 18", 45: "18-44", 65: "45-64", 80: "65-79", float("inf"): "80+"}
_FACTS = ("cohort", "fingerprint", "synthetic", "trainer_version", "settings", "chosen", "seconds")


@dataclass(frozen=True)
class _Items(Sequence[Item]):
    """A table's rows as items, made when they are asked for: a split can have millions."""

    rows: pl.DataFrame
    item: Callable[[dict[str, Any]], Item]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self.item(self.rows.row(range(len(self.rows))[index], named=True))


def load_task(task: Task, declaration: Declaration, arguments: IcuArguments) -> Content:
    """A task's samples, prompt and baselines, from the cohort that `data` names."""
    places = ["hours", "phenotypes"] if task == "phenotyping" else ["hours"]
    theirs = read_template(arguments.template, ["record"], places)
    by_tokens = arguments.risk == token_risk.TOKENS
    if by_tokens and arguments.structured:
        raise ClinicalError("risk=tokens asks for one word, and structured for JSON. Drop one.")
    if is_frame(arguments.data):
        raise ClinicalError(
            "An ICU task needs two tables, so data cannot be a data frame. Save them as "
            "stays.parquet and events.parquet in one folder, and give its path."
        )
    data = resolve_data(arguments.data, declaration.sources(), arguments.columns)
    cohort = load_cohort(data, arguments.columns, arguments.groups)
    check_destination(cohort.origin, arguments)
    cohort = demographic(cohort) if arguments.demographics else cohort
    if unused := demographics.unused(cohort.stays, cohort.variables):
        notice_once(
            f"The cohort has {listed(unused, 'and')}, which no model is shown without "
            "-T demographics=true."
        )
    least = least_budget(cohort.variables)
    if arguments.budget is not None and arguments.budget < least:
        raise ClinicalError(f"budget={arguments.budget} must be a whole number, {least} or more.")
    form, budget = arguments.format, arguments.budget or max(DEFAULT_BUDGET, least)
    split = samples_to_score(cohort, task, arguments.split)
    rows = arguments.rows or default_rows(task, cohort.origin.synthetic)
    chosen = subsample(split, None if rows == "all" else rows)
    if len(chosen) < len(split):
        notice_once(
            f"{declaration.name} uses a seeded {len(chosen):,} of the {len(split):,} "
            f"{arguments.split} samples. -T rows=N or -T rows=all changes that."
        )
    training = cohort.samples(task, "train")
    options = {"fill": _fill(task, training, cohort), "phenotypes": list(cohort.phenotypes)}
    answer = declaration.answer.with_options(options).adjusted(dict(arguments))
    wording = declaration.prompt
    settings: dict[str, Any] = {"format": form, "budget": budget if form == "hourly" else None}
    # These only where they are on, so that a plain run keeps the identity that it has always had.
    if by_tokens:
        answer = token_risk.TokenRisk.like(answer)
        wording, settings[token_risk.RISK] = YES_OR_NO[task] + answer.instruction(), arguments.risk
    if cohort.demographics:
        settings[DEMOGRAPHICS] = True
    pool = _Items(training if arguments.shots else training.clear(), partial(_example, task))

    def examples(item: Item) -> list[Item]:
        key = f"{arguments.seed}:{item.id}"
        return draw_examples(pool, arguments.shots, key, lambda x: x.cluster != item.cluster)

    def values(item: Item) -> dict[str, str]:
        # From a window, so nothing after the time of prediction can reach a prompt.
        window = cohort.window(item.fields["stay"], item.fields["hours"])
        return {
            "record": render(window, form, budget),
            "hours": number(round(window.hours, 1)),
            "phenotypes": "\n".join(cohort.phenotypes),
        }

    groups = demographics.recorded(cohort.stays)
    system = EXAMPLES if arguments.shots and not theirs else ""
    template = theirs or Template(wording)
    described = "Stay {stay}, up to hour {hours:g}. The prompt is in the messages."
    return Content(
        origin=cohort.origin,
        items=_Items(chosen, partial(_item, task, cohort, groups)),
        answer=answer,
        prompt=Prompt(
            template, answer, examples, system, values=values, structured=arguments.structured
        ),
        describe=lambda item: described.format_map(item.fields),
        fit=partial(_fit, task, cohort, chosen, answer),
        fitted_on=partial(_fitted_on, task, cohort),
        importer=partial(import_predictions, task, cohort, chosen, answer),
        groups=cohort.manifest.groups,
        settings=settings,
        tokens=token_risk.CAP if by_tokens else None,
        listed=token_risk.LISTED if by_tokens else None,
        facts={
            "split_samples": len(split),
            "has_training_split": not training.is_empty(),
            "clean": cohort.manifest.clean,
            "demographics_unused": unused,
        },
    )


def _fill(task: Task, training: pl.DataFrame, cohort: Cohort) -> Any:
    if not training.is_empty():
        return best_constant(task, training).round(6).tolist()
    blind = ANSWERS[task].blind
    notice_once(f"The cohort has no training samples, so a missing answer is scored as {blind:g}.")
    return [blind] * len(cohort.phenotypes) if task == "phenotyping" else blind


def _item(task: Task, cohort: Cohort, groups: Sequence[str], row: Mapping[str, Any]) -> Item:
    target: str | list[str] = str(row["label"])
    if task == "phenotyping":
        target = [name for name, has in zip(cohort.phenotypes, row["label"], strict=True) if has]
    age = row["age"]
    bands = (band for end, band in _AGE_BANDS.items() if age is not None and age < end)
    known = {"age": next(bands, None), "sex": row["sex"]}
    own = {name: known[name] or "unknown" for name in groups} | cohort.groups(row["stay"])
    return replace(_example(task, row), target=target, groups=own)


def _example(task: Task, row: Mapping[str, Any]) -> Item:
    label = round(row["label"], 1) if task == "length_of_stay" else row["label"]
    return Item(row["id"], {"stay": row["stay"], "hours": row["hours"]}, label, row["patient"])


def _fitted_on(task: Task, cohort: Cohort, name: str, given: Mapping[str, Any]) -> str | None:
    """A model from elsewhere is checked here too, so that a dry run meets its faults."""
    home = source_of(name, task, cohort, given) if given.keys() & ELSEWHERE else None
    return home.origin.fingerprint[:12] if isinstance(home, Cohort) else None


def _fit(
    task: Task, cohort: Cohort, samples: pl.DataFrame, answer: Answer, name: str, given: Any
) -> Fit:
    """Fit or load a baseline, and predict every sample of the run at once."""
    model = fitted(name, task, cohort, given)
    values = model.predict(task, cohort, samples)
    facts = {key: getattr(model.card, key) for key in _FACTS}
    if model.card.fingerprint != cohort.origin.fingerprint:
        home = (with_home(model, [task]).card.home or {}).get(task)
        pair = model.card.cohort, cohort.origin.name
        facts |= {
            "home": home and asdict(home),
            "caution": caution(model.card.cohort, model.cohort, cohort),
            "shifts": shifts(*pair, task),
        }
    places = {sample: place for place, sample in enumerate(samples["id"])}
    return Fit(lambda row: answer.write(values[places[row]]), facts)
