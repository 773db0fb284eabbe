"""What MIMIC-IV and MEDS share: stays on a calendar, and readings that name only a patient."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from inspect_clinical._messages import notice
from inspect_clinical.icu.build import draft
from inspect_clinical.icu.build.clean import Cleaner, Raw
from inspect_clinical.icu.build.draft import Skipped


def exclude(stays: pl.DataFrame, first_step: str) -> tuple[pl.DataFrame, dict[str, int]]:
    """The stays that pass the benchmark's exclusions, and how many were left after each.

    They have `is_transfer`, `los`, `age`, and `admission`, null if it or the patient is unknown.
    """
    steps = {
        "with no transfer": ~pl.col("is_transfer"),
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


def events(
    groups: Iterable[pl.DataFrame], stays: pl.DataFrame, skipped: Skipped
) -> Iterator[pl.DataFrame]:
    """A draft's events, from whole patients' rows of `subject_id`, `time`, `kind` and `value`.

    The stays are in the order that `described` gives.
    """
    cleaner = Cleaner(stays["los"], skipped)
    firsts = stays.with_row_index("first").select(
        "subject_id", pl.col("first").min().over("subject_id")
    )
    admitted = stays["admitted"]
    starts = _keys(firsts["first"], admitted)
    for rows in groups:
        rows = rows.join(firsts.unique(), on="subject_id")
        # The last of the patient's stays to have begun, or else their first.
        latest = np.searchsorted(starts, _keys(rows["first"], rows["time"]), "right") - 1
        number = np.maximum(latest, rows["first"].to_numpy()).astype(np.uint32)
        hours = draft.hours_between(admitted.gather(number), rows["time"])
        placed = Raw(number, hours.to_numpy(), rows["kind"].to_numpy(), rows["value"].to_numpy())
        yield cleaner.settled(cleaner.cleaned(placed))


def _keys(patients: pl.Series, times: pl.Series) -> NDArray[np.complex128]:
    """Complex numbers sort by one part and then the other."""
    return np.asarray(patients.to_numpy() + 1j * times.dt.epoch("us").fill_null(0).to_numpy())
