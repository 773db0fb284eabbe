"""What MIMIC-IV and MEDS share: stays on a calendar, and readings that name only a patient."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from inspect_clinical._messages import notice
from inspect_clinical.icu.build import draft
from inspect_clinical.icu.build.clean import Cleaner, Raw
from inspect_clinical.icu.build.draft import Skipped
from inspect_clinical.metrics import Indices

NO_TRANSFER = "with no transfer"


def exclude(stays: pl.DataFrame, first_step: str) -> tuple[pl.DataFrame, dict[str, int]]:
    """The stays that pass the benchmark's exclusions, and how many were left after each.

    They have `is_transfer`, `los`, `age`, and `admission`, null if it or the patient is unknown.
    """
    steps = {
        NO_TRANSFER: ~pl.col("is_transfer"),
        "with a known admission and patient": pl.col("admission").is_not_null(),
        "the only stay of its admission": pl.col("admission").is_unique(),
        "aged 18 or over": pl.col("age") >= 18,
        "with a length of stay": pl.col("los").is_not_null(),
    }
    return draft.exclude(stays, first_step, steps)


def described(stays: pl.DataFrame) -> pl.DataFrame:
    """A draft's stays, from `subject_id`, `admitted`, `los`, `mortality` and the time `died`."""
    stays = stays.sort("subject_id", "admitted", "los", "stay")
    death = draft.hours_between(stays["admitted"], stays["died"])
    # Midnight would move the last 24 hours by up to a day, unless the stay did end then.
    doubtful = draft.padded_times(stays["died"]) & ((death - stays["los"]).abs() > 1 / 60)
    died = stays["mortality"].cast(pl.Boolean)
    if (untimed := died & (death.is_null() | doubtful)).any():
        notice(f"{untimed.sum():,} deaths have no time of day: decompensation omits those stays.")
    stays = stays.with_columns(
        patient=pl.col("subject_id").cast(pl.String),
        age=pl.col("age").clip(upper_bound=90),
        death=death.set(~died, None).set(untimed, float("nan")),
    )
    return draft.with_episodes(stays)


def first_stays(stays: pl.DataFrame, subjects: pl.Series) -> Indices:
    """The row of each subject's first stay, or -1. `stays` is as `described` gives it."""
    known, wanted = stays["subject_id"].to_numpy(), subjects.to_numpy()
    rows = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    return np.where(known.take(rows) == wanted, rows, -1)


def events(
    groups: Iterable[Sequence[NDArray[Any]]], stays: pl.DataFrame, skipped: Skipped
) -> Iterator[pl.DataFrame]:
    """A draft's events, from whole patients' readings.

    Those are four arrays: the patient's `first_stays`, the time in microseconds, kind and value.
    """
    cleaner, admitted = Cleaner(stays["los"], skipped), stays["admitted"].dt.epoch("us").to_numpy()
    returns = stays["subject_id"].is_duplicated().to_numpy()
    # Complex numbers sort by one part and then the other.
    starts = first_stays(stays, stays["subject_id"]) + 1j * admitted
    for first, time, kind, value in groups:
        # A reading is in the last of the patient's stays to have begun, or else in their first.
        number, again = first.astype(np.uint32), np.flatnonzero(returns.take(first))
        latest = np.searchsorted(starts, first.take(again) + 1j * time.take(again), "right") - 1
        number[again] = np.maximum(latest, first.take(again))
        hours = draft.as_hours(time - admitted.take(number))
        yield cleaner.settled(cleaner.cleaned(Raw(number, hours, kind, value)))
