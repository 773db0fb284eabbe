"""From a baseline's name to a model: fitted once and cached, or loaded from a folder.

The folder holds `model.json` and `weights.safetensors`, so loading runs no code.
"""

import hashlib
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from inspect_clinical import _settings
from inspect_clinical._files import atomic_folder, digest, locked, read_versioned, write_versioned
from inspect_clinical._messages import ClinicalError, listed, notice, notice_once
from inspect_clinical.baselines.icu.catalog import BASELINES, names_for
from inspect_clinical.baselines.icu.trainer import Arrays, Settings, Setup, overridden
from inspect_clinical.data.sources import Origin
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.demographics import DEMOGRAPHICS
from inspect_clinical.icu.load import load_cohort
from inspect_clinical.icu.shifts import caution, database
from inspect_clinical.icu.sources import NAMES
from inspect_clinical.icu.terms import CLEAN_VARIABLES, VARIABLES, Task, Variable
from inspect_clinical.metrics import Floats

CARD = "model.json"
WEIGHTS = "weights.safetensors"
FORMAT = "inspect_clinical ICU baseline"
VERSION = 1
ELSEWHERE = ("fitted_on", "load")
"""The `-M` arguments that bring a model from another cohort."""

# As in the reference's files. Rounding here makes a reply and a prediction file agree exactly.
_DECIMALS = 6


@dataclass(frozen=True)
class Home:
    """A model's figures on the test split of the cohort that it was fitted on."""

    samples: int
    figures: dict[str, list[float | None]]  # The value and its interval; None where undefined.


@dataclass(frozen=True)
class Card:
    """What a model is, and what it was fitted on."""

    name: str
    trainer_version: int  # Its trainer's `VERSION`.
    tasks: tuple[Task, ...]
    settings: dict[str, Any]
    chosen: dict[str, Any]  # What was chosen on validation.
    cohort: str  # The name of the training cohort's source.
    fingerprint: str  # That cohort's fingerprint.
    synthetic: bool
    variables: tuple[Variable, ...]
    phenotypes: tuple[str, ...]
    seconds: float  # How long the fit took.
    home: dict[Task, Home] | None = None  # In a saved model, unless an earlier release saved it.


def _write_model(folder: Path, card: Card, arrays: Arrays) -> None:
    """Replace the folder, whole or not at all. The caller holds `locked(folder)`."""
    # Safetensors writes memory as it lies, so a transposed array would come back scrambled.
    content = safetensors.save({key: np.asarray(a, order="C") for key, a in arrays.items()})
    checksum = hashlib.sha256(content).hexdigest()
    body = {"sha256": checksum, **TypeAdapter(Card).dump_python(card, mode="json")}
    with atomic_folder(folder) as scratch:
        (scratch / WEIGHTS).write_bytes(content)
        write_versioned(scratch / CARD, FORMAT, VERSION, body)


def _read_model(folder: Path) -> tuple[Card, Arrays]:
    """A model stored by this or an earlier version."""
    if not (folder / CARD).is_file():
        raise ClinicalError(
            f"{folder} is not a saved baseline: it has no {CARD}. "
            "Make one with `inspect-clinical icu train ... --save FOLDER`."
        )
    try:
        body = read_versioned(folder / CARD, FORMAT, VERSION, "model")
        content = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(content).hexdigest() != body["sha256"]:
            raise ValueError
        return TypeAdapter(Card).validate_python(body), safetensors.load(content)
    except (OSError, ValueError, KeyError, SafetensorError):
        raise ClinicalError(
            f"The model in {folder} is unreadable, cut short or changed. Copy it again, or "
            "delete that folder and fit it again."
        ) from None


@dataclass(frozen=True)
class Fitted:
    """A model that is ready to predict."""

    card: Card
    settings: Settings
    arrays: Arrays
    cohort: Cohort | None = None  # That it was fitted on, unless it was loaded.

    def predict(self, task: Task, cohort: Cohort, samples: pl.DataFrame) -> Floats:
        """Each sample's probability, hours left, or row of probabilities. It sees no label."""
        # What is assumed before a first reading must be what was assumed in training. A model that
        # an earlier release saved goes on assuming what this cohort does.
        if self.cohort or self.card.home is not None:
            cohort = cohort.with_variables(self.card.variables)
        setup = Setup(self.card.name, self.card.tasks, cohort, self.settings)
        trainer = BASELINES[setup.name].trainer()
        values = trainer.predict(setup, self.arrays, task, samples.select("stay", "hours"))
        if not np.isfinite(values).all():
            raise ClinicalError(
                f"baseline/{self.card.name} predicted something that is not a number. Look for "
                "absurd readings in the cohort, or fit it with other settings."
            )
        return np.maximum(np.asarray(values, np.float64), 0).round(_DECIMALS)

    def save(self, folder: Path) -> None:
        """Write a copy that `-M load=FOLDER` can use, on this cohort or another."""
        check_save_folder(folder)
        with locked(folder.resolve()):
            _write_model(folder.resolve(), self.card, self.arrays)


def check_save_folder(folder: Path) -> None:
    """Stop if saving a model there would replace anything but a model."""
    ours = {folder / CARD, folder / WEIGHTS}
    if folder.exists() and not (folder.is_dir() and set(folder.iterdir()) in (set(), ours)):
        raise ClinicalError(f"{folder} holds other things. Save the model to a new folder.")


def fitted(name: str, task: Task, cohort: Cohort, given: Mapping[str, Any] | None = None) -> Fitted:
    """A baseline that is fitted on a cohort, unless `given`, the `-M` arguments, name another.

    They may do so with `fitted_on`, or give a saved model with `load`.
    """
    if name not in names_for(task):
        raise ClinicalError(f"{name} cannot be fitted for {task}. Use {listed(names_for(task))}.")
    source = source_of(name, task, cohort, given or {})
    given = {key: value for key, value in (given or {}).items() if key not in ELSEWHERE}
    trainer = BASELINES[name].trainer()
    if isinstance(source, Cohort):
        tasks = source.tasks if BASELINES[name].multitask else (task,)
        settings = overridden(trainer.defaults(name, tasks), given, name)
        card, arrays = _read_model(_cached(Setup(name, tasks, source, settings)))
        # The cache goes by content, which may first have come under another name.
        card, home = replace(card, cohort=source.origin.name), source
    else:
        (card, arrays), home = source, None
    settings = overridden(trainer.defaults(name, card.tasks), card.settings | given, name)
    for key, value in settings.model_dump(mode="json").items():
        if key in given and value != card.settings.get(key):
            raise ClinicalError(f"-M {key} cannot change a model that is loaded. Leave one out.")
    return Fitted(card, settings, arrays, home)


def source_of(
    name: str, task: Task, cohort: Cohort, given: Mapping[str, Any]
) -> Cohort | tuple[Card, Arrays]:
    """The cohort that a baseline is to learn from, or its saved model. Either is checked."""
    if given.keys() >= {*ELSEWHERE}:
        raise ClinicalError("-M fitted_on and -M load each say where a model comes from. Give one.")
    if "load" in given:
        card, arrays = _read_model(folder := as_path(given["load"]))
        _check_suits(card, folder, name, task, cohort)
        _warn(name, card, cohort)
        return card, arrays
    home, subject = cohort, "The cohort"
    fix = ", or use a model fitted elsewhere with -M fitted_on=COHORT or -M load=FOLDER"
    if "fitted_on" in given:
        where = as_path(given["fitted_on"])
        home, subject, fix = (
            load_cohort(str(where) if given["fitted_on"] in NAMES else where),
            str(where),
            "",
        )
        home = home.with_demographics() if cohort.demographics else home
        _check_alike(home, cohort, task, f"A model from {where} would be fitted on")
        _warn(name, home, cohort)
    if home.labels(task, "train").is_empty():
        raise ClinicalError(
            f"{subject} has no training samples for {task}. Build it with some stays marked "
            f"train, or with a smaller --test-share{fix}."
        )
    return home


def as_path(value: object) -> Path:
    """A path from `-M`, which Inspect splits at commas."""
    return Path(",".join(map(str, value)) if isinstance(value, list) else str(value)).expanduser()


def _cached(setup: Setup[Any]) -> Path:
    name, tasks, cohort = setup.name, setup.tasks, setup.cohort
    trainer, stated = BASELINES[name].trainer(), setup.settings.model_dump(mode="json")
    subject = tasks[0] if len(tasks) == 1 else "all"
    # The fingerprint is the same whether or not age and sex are read.
    key = digest([trainer.VERSION, tasks, stated, *cohort.demographics])[:12]
    origin = cohort.origin
    home = _settings.cache_folder() / "baselines" / origin.fingerprint[:16]
    folder = home / f"{name}-{subject}-{key}"
    if (folder / CARD).is_file():
        return folder
    with locked(folder):
        if not (folder / CARD).is_file():
            notice(f"Fitting baseline/{name} for {listed(tasks, 'and')} on {origin.name}, once.")
            started, scratch = time.monotonic(), home / f".{folder.name}.scratch"
            arrays, chosen = trainer.train(setup, scratch)
            model = name, trainer.VERSION, tasks, stated, chosen
            source = origin.name, origin.fingerprint, origin.synthetic
            seconds = round(time.monotonic() - started, 1)
            card = Card(*model, *source, cohort.variables, cohort.phenotypes, seconds)
            _write_model(folder, card, arrays)
            shutil.rmtree(scratch, ignore_errors=True)
    return folder


def _check_suits(card: Card, folder: Path, name: str, task: Task, cohort: Cohort) -> None:
    if card.name != name or task not in card.tasks:
        raise ClinicalError(
            f"{folder} holds baseline/{card.name} for {listed(card.tasks, 'and')}, not "
            f"baseline/{name} for {task}. Change the model, the task or the folder."
        )
    _check_alike(card, cohort, task, f"{folder} was fitted on")


def _check_alike(home: Card | Cohort, cohort: Cohort, task: Task, start: str) -> None:
    fix = "Build both cohorts in the same way, or fit it on this one."
    if {home.variables, cohort.variables} == {VARIABLES, CLEAN_VARIABLES}:
        fix = "Build the MIMIC-III cohort with `inspect-clinical icu build SOURCE COHORT --clean`."
    added = {*DEMOGRAPHICS.values()}
    if added & {*home.variables} and not cohort.demographics:
        fix = "Add -T demographics=true, or --demographics to `icu train`."
    elif added & {*home.variables} != added & {*cohort.variables}:
        fix = "Leave demographics out, or fit it with them on a cohort that has the same ones."
    if difference := _difference(home, cohort):
        raise ClinicalError(f"{start} other variables: {difference}. {fix}")
    if task == "phenotyping" and home.phenotypes != cohort.phenotypes:
        raise ClinicalError(f"{start} other phenotypes, or another order. {fix}")


def _warn(name: str, home: Card | Cohort, cohort: Cohort) -> None:
    origin = (
        home.origin
        if isinstance(home, Cohort)
        else Origin(home.cohort, home.fingerprint, "open", synthetic=home.synthetic)
    )
    if origin.fingerprint == cohort.origin.fingerprint:
        return
    if doubt := caution(origin.name, home if isinstance(home, Cohort) else None, cohort):
        notice_once(f"Warning: baseline/{name} is fitted on {origin.name}. {doubt}")
    elif not (database(origin.name) and database(cohort.origin.name)):
        kind = "synthetic data" if origin.synthetic else f"another cohort ({origin.name})"
        notice_once(
            f"baseline/{name} was fitted on {kind}, whose patients must not be tested here."
        )


def _difference(home: Card | Cohort, cohort: Cohort) -> str | None:
    theirs, ours = ({v.name: v for v in each} for each in (home.variables, cohort.variables))
    if absent := [name for name in theirs if name not in ours]:
        return f"this cohort lacks {absent[0]}"
    if added := [name for name in ours if name not in theirs]:
        return f"the model lacks {added[0]}"
    for name, variable in ours.items():
        if variable.unit != theirs[name].unit:
            return f"{name} has another unit"
        if variable.levels != theirs[name].levels:
            return f"{name} has other categories"
    return None if list(theirs) == list(ours) else "their order differs"
