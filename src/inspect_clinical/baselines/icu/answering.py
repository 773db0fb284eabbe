"""A baseline's predictions as replies, in the form that is asked of language models."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import file_sha256
from inspect_clinical.baselines.icu.catalog import IMPORTED
from inspect_clinical.baselines.icu.fitting import as_path, fitted
from inspect_clinical.baselines.provider import Described, Reference
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.predictions import read_predictions
from inspect_clinical.icu.subsample import subsample
from inspect_clinical.icu.terms import TASKS, Task
from inspect_clinical.icu.window import Floats
from inspect_clinical.replies.writing import write_hours, write_probabilities, write_probability

_FACTS = ("cohort", "fingerprint", "synthetic", "trainer_version", "settings", "chosen", "seconds")


def answerer(name: str, reference: Reference, model_args: Mapping[str, Any]) -> Described:
    """The reply to each sample of the run."""
    options, task = reference.options, TASKS[TASKS.index(reference.dataset)]
    cohort = load_cohort(Path(options["data"]))
    if cohort.origin.fingerprint != reference.fingerprint:
        raise ClinicalError("The cohort has changed since the task loaded it. Start the run again.")
    samples = subsample(cohort.samples(task, options["split"]), options["rows"])
    if name == IMPORTED:
        values = _imported(task, samples, model_args)
        facts = {"sha256": file_sha256(as_path(model_args["file"]))}
    else:
        model = fitted(name, task, cohort, model_args)
        values = model.predict(task, cohort, samples)
        facts = {key: getattr(model.card, key) for key in _FACTS}
    places = {sample: place for place, sample in enumerate(samples["id"])}
    return Described(lambda row: write_reply(task, values[places[row]], cohort.phenotypes), facts)


def write_reply(task: Task, value: Any, phenotypes: Sequence[str]) -> str:
    """One sample's prediction, or an example's label, as a reply."""
    if task == "phenotyping":
        return write_probabilities(dict(zip(phenotypes, value, strict=True)))
    return write_hours(value) if task == "length_of_stay" else write_probability(value)


def _imported(task: Task, samples: pl.DataFrame, given: Mapping[str, Any]) -> Floats:
    decimal = given.get("decimal")
    if given.keys() - {"decimal"} != {"file"} or decimal not in (None, "point", "comma"):
        raise ClinicalError(
            f"baseline/{IMPORTED} needs -M file=PATH, a prediction file. Its only other argument "
            "is -M decimal=point or -M decimal=comma."
        )
    risks = task != "length_of_stay"
    found = read_predictions(as_path(given["file"]), task, samples, decimal, probabilities=risks)
    # A negative stay is no answer in a reply, and the measures raise it to 0 in any case.
    return np.maximum(found.values, 0)
