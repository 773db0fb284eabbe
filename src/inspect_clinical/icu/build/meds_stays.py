"""Stays, outcomes and diagnoses from a MEDS dataset's events, which name only their subject."""

from collections.abc import Mapping

import polars as pl

from inspect_clinical._messages import notice
from inspect_clinical.icu.build import draft
from inspect_clinical.icu.build.shards import Shards

Facts = Mapping[str, pl.DataFrame]
"""The rows of each of a code map's `FACTS`: `subject_id`, `time`, `star`, `stay` and a place."""


def _paired(facts: Facts, place: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each subject's n-th admission to a place with their n-th discharge; and any row left over."""
    sides = []
    for key in (f"{place}_admission", f"{place}_discharge"):
        rows = facts[key].drop_nulls("time").sort("subject_id", "time", "star")
        sides.append(rows.with_columns(turn=pl.int_range(pl.len()).over("subject_id")))
    keys = ["subject_id", "turn"]
    odd = pl.concat([sides[0].join(sides[1], keys, "anti"), sides[1].join(sides[0], keys, "anti")])
    return sides[0].join(sides[1], keys, suffix="_end", maintain_order="left"), odd


def read_stays(facts: Facts, shards: Shards, star_is_unit: bool, partial: bool) -> pl.DataFrame:
    """Every stay, with what `dated.exclude` and `dated.described` read."""
    entries = facts["icu_admission"].sort("file", "row")
    again = entries.filter(~pl.struct("subject_id", "time", "star").is_first_distinct())
    problem = "this admission is on an earlier row too, or in another shard. Remove the copies."
    shards.refuse(again, problem)
    stays, odd_stays = _paired(facts, "icu")
    admissions, odd_admissions = _paired(facts, "hospital")
    unpaired = (
        "this subject's admissions to {} and discharges do not pair up. Add the missing event"
    )
    faults = {
        unpaired.format("the ICU"): odd_stays,
        unpaired.format("hospital"): odd_admissions,
        "this death has no time, so it cannot be placed in an admission. Add its date": (
            facts["death"].filter(pl.col("time").is_null())
        ),
    }
    for problem, rows in faults.items():
        if rows is not odd_stays:  # Those who were never in the ICU do not matter.
            rows = rows.join(entries, "subject_id", "semi")
        if not partial:
            shards.refuse(rows, f"{problem}, or leave such subjects out with --partial.")
        stays = stays.join(rows, "subject_id", "anti")
    if lost := entries["subject_id"].n_unique() - stays["subject_id"].n_unique():
        notice(f"{lost:,} subjects with unpaired admissions or an untimed death are left out.")
    stays = stays.with_columns(los=draft.hours_between(stays["time"], stays["time_end"]))
    backwards = stays.filter(pl.col("los") < 0)
    shards.refuse(backwards, "this ICU stay ends before it begins. Correct its times.")
    endless = stays.filter(pl.col("los") > draft.LONGEST_HOURS)
    shards.refuse(endless, "this ICU stay lasts over five years. Correct its times.")

    stays = stays.join(_admission_of(stays, admissions), ["subject_id", "turn"], "left")
    for name, key in (("born", "birth"), ("died", "death")):
        moments = facts[key].group_by("subject_id").agg(pl.col("time").min().alias(name))
        stays = stays.join(moments, "subject_id", "left")
    sexes = [
        facts[key].select("subject_id", sex=pl.lit(key[0].upper())) for key in ("female", "male")
    ]
    stays = stays.join(
        pl.concat(sexes).unique().unique("subject_id", keep="none"), "subject_id", "left"
    )
    time, born = pl.col("time"), pl.col("born")
    before_birthday = time.dt.strftime("%m%d") < born.dt.strftime("%m%d")
    return stays.select(
        *("subject_id", "stay", "admission", "entered", "discharged", "los", "died", "sex"),
        admitted=time,
        is_transfer=(pl.col("star") != pl.col("star_end")) & star_is_unit,
        age=time.dt.year() - born.dt.year() - before_birthday.cast(pl.Int32),
        # By date, since a death is often recorded some hours after the discharge that it caused.
        mortality=(pl.col("died").dt.date() <= pl.col("discharged").dt.date()).fill_null(False),
    )


def _admission_of(stays: pl.DataFrame, admissions: pl.DataFrame) -> pl.DataFrame:
    """The one that each stay overlaps most: a stay may begin before its admission is recorded."""
    admissions = admissions.select("subject_id", entered="time", discharged="time_end")
    pairs = stays.join(admissions.with_row_index("admission"), "subject_id")
    overlap = pl.min_horizontal("time_end", "discharged") - pl.max_horizontal("time", "entered")
    pairs = pairs.filter(overlap >= pl.duration(seconds=0)).sort(-overlap, "admission")
    best = pairs.unique(["subject_id", "turn"], keep="first")
    return best.select(
        "subject_id", "turn", pl.col("admission").cast(pl.Int64), "entered", "discharged"
    )


def read_diagnoses(facts: Facts, stays: pl.DataFrame) -> pl.DataFrame:
    """Those stamped within each stay's admission, or on the day of its discharge."""
    rows = pl.concat(facts[f"icd{x}"].with_columns(version=pl.lit(x)) for x in (9, 10))
    rows = rows.join(stays.select("subject_id").unique(), "subject_id").with_row_index()
    admissions = _paired(facts, "hospital")[0].with_row_index("admission")
    spans = admissions.select("subject_id", "admission", entered="time", discharged="time_end")
    time, entered, discharged = pl.col("time"), pl.col("entered"), pl.col("discharged")
    placed = rows.join(spans, "subject_id").filter(
        (time >= entered) | (time == discharged), time.dt.date() <= discharged.dt.date()
    )
    # Where one admission ends on the day that the next begins, it takes what falls within it.
    placed = placed.sort(time > discharged, "admission").unique("index", keep="first")
    if lost := len(rows) - len(placed):
        notice(
            f"{lost:,} of {len(rows):,} diagnoses are stamped in no admission, and are left out."
        )
    return placed.select("version", owner="admission", code="star")
