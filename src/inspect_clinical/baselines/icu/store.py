"""A fitted baseline on disk: `model.json` and `weights.safetensors`. Loading runs no code."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from inspect_clinical._errors import ClinicalError
from inspect_clinical._files import atomic_folder, read_versioned, write_versioned
from inspect_clinical.icu.terms import Task, Variable

CARD = "model.json"
WEIGHTS = "weights.safetensors"
FORMAT = "inspect_clinical ICU baseline"
VERSION = 1

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Card:
    """What a model is, and what it was fitted on.

    Attributes:
        trainer_version: Its trainer's `VERSION`.
        chosen: What was chosen on validation.
        cohort: The name of the cohort's source.
        fingerprint: The cohort's.
        seconds: How long the fit took.
    """

    name: str
    trainer_version: int
    tasks: tuple[Task, ...]
    settings: dict[str, Any]
    chosen: dict[str, Any]
    cohort: str
    fingerprint: str
    synthetic: bool
    variables: tuple[Variable, ...]
    phenotypes: tuple[str, ...]
    seconds: float


def is_model(folder: Path) -> bool:
    """Whether a folder was written as a model, sound or not."""
    return (folder / CARD).is_file()


def write_model(folder: Path, card: Card, arrays: Arrays) -> None:
    """Replace the folder, whole or not at all. The caller holds `locked(folder)`."""
    # Safetensors writes memory as it lies, so a transposed array would come back scrambled.
    content = safetensors.save({key: np.asarray(a, order="C") for key, a in arrays.items()})
    checksum = hashlib.sha256(content).hexdigest()
    body = {"sha256": checksum, **TypeAdapter(Card).dump_python(card, mode="json")}
    with atomic_folder(folder) as scratch:
        (scratch / WEIGHTS).write_bytes(content)
        write_versioned(scratch / CARD, FORMAT, VERSION, body)


def read_model(folder: Path) -> tuple[Card, Arrays]:
    """A model stored by this or an earlier version."""
    if not is_model(folder):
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
