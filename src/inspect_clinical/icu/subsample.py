"""The samples that a run uses, the same for every model."""

import hashlib

import numpy as np
import polars as pl

from inspect_clinical._errors import ClinicalError
from inspect_clinical.icu.cohort import Cohort
from inspect_clinical.icu.terms import Split, Task


def samples_to_score(cohort: Cohort, task: Task, split: Split) -> pl.DataFrame:
    """A split's samples, of which there must be some."""
    samples = cohort.samples(task, split)
    if samples.is_empty():
        raise ClinicalError(
            f"The cohort has no {split} samples for {task}. Choose another split, or build it "
            f"with some stays marked {split}."
        )
    return samples


def subsample(samples: pl.DataFrame, rows: int | None) -> pl.DataFrame:
    """The first `rows` samples, or all, in the order that every task uses: by a hash of the id.

    So a smaller subsample is the start of a larger one, and neither depends on any label.
    """
    hashes = (hashlib.sha256(name.encode()).digest()[:8] for name in samples["id"])
    order = np.argsort(np.fromiter(map(int.from_bytes, hashes), np.uint64), kind="stable")
    return samples[order[:rows]]
